/* The device-side call: a prepared model quantizes itself, by running its own methods. */
#include "passes/self_quantizing/helpers.h"
#include "tools/libqcc/handles.h"

static qcc_status run_helper(qcc_model *model, const qcc_options *given, const ir_method *helper,
                             const qcc_arrays *inputs)
{
    /* Whatever the model is to be compiled for, this runs here, and at the inputs' own sizes. */
    qcc_options options = {.method = helper->name,
                           .passes = given->passes,
                           .host_ops = given->host_ops,
                           .threads = given->threads,
                           .interpret = given->interpret};
    qcc_error *error = model->ctx->error;
    qcc_program *program;
    qcc_context *context;
    RT_TRY(qcc_compile(model, &options, &program, error));
    qcc_status status = qcc_context_new(program, &context, error);
    if (status == QCC_OK)
        status = qcc_run(context, inputs ? inputs->list.items : NULL,
                         inputs ? qcc_arrays_count(inputs) : 0, error);
    qcc_context_free(context);
    qcc_program_free(program);
    return status;
}

/* Observing left a copy of each float weight, arranged for kernels that will not run again. */
static void drop_forms(const ir_graph *graph)
{
    IR_EACH_NODE (n, graph) {
        const ir_attribute *read = n->op == &ir_op_get_attr ? ir_attribute_of(n) : NULL;
        rt_tensor *weight = read ? read->slot->tensor : NULL;
        if (weight && weight->references == 1) /* No program is using the forms. */
            rt_tensor_drop_forms(weight);
    }
}

static qcc_status run_helpers(qcc_model *model, const qcc_options *options, const ir_method *method,
                              ir_arena *arena)
{
    qcc_arrays *inputs;
    RT_TRY(api_example_inputs(model, method, arena, &inputs));
    /* Only weights are observed, so "auto" can do without the inputs that "on-device" asks for. */
    if (!inputs && method->graph->params.count > 1 &&
        !(options->quantize == API_AUTO && pass_drop_helper_inputs(method)))
        return rt_fail(model->ctx->error, QCC_BAD_MODEL, method->loc.file,
                       "on-device quantization needs bundled inputs for @%s, but the model has "
                       "none; bundle some, or use quantize=auto, which observes the weights alone",
                       method->name);
    pass_observe_without_stores(method);
    const ir_method *quantize = pass_helper_of(method, PASS_QUANTIZE);
    RT_TRY(run_helper(model, options, pass_helper_of(method, PASS_RESET), NULL));
    RT_TRY(run_helper(model, options, pass_helper_of(method, PASS_OBSERVE), inputs));
    drop_forms(quantize->graph);
    return run_helper(model, options, quantize, inputs);
}

static qcc_status quantize_on_device(qcc_model *model, const qcc_options *options,
                                     ir_method *method)
{
    if (!pass_is_prepared(method))
        return rt_fail(model->ctx->error, QCC_BAD_MODEL, method->loc.file,
                       "expected @%s to be prepared for on-device quantization, but it %s",
                       method->name,
                       api_is_quantized(method->graph) ? "is quantized already"
                                                       : "is not; use quantize=prepare-on-device");
    ir_arena *arena = ir_arena_new(model->arena);
    qcc_status status = run_helpers(model, options, method, arena);
    ir_arena_free(arena);
    RT_TRY(status);
    model->quantization.kind = "on-device";
    return pass_finish_on_device(method, &options->passes);
}

static bool has_prepared_method(const ir_module *root)
{
    for (int i = 0; i < root->methods.count; i++)
        if (pass_is_prepared(root->methods.items[i]))
            return true;
    return false;
}

bool api_is_for_device(const ir_method *entry, api_quantize mode)
{
    if (mode == API_AUTO)
        return has_prepared_method(entry->owner);
    return mode == API_ON_DEVICE || pass_is_prepared(entry) || pass_served_by(entry);
}

qcc_status api_quantize_for_device(qcc_model *model, const qcc_options *options, ir_method *entry)
{
    api_quantize mode = options->quantize;
    if (mode == API_ON_DEVICE || (mode == API_AUTO && pass_is_prepared(entry)))
        return quantize_on_device(model, options, entry);
    if (mode == API_AUTO || mode == API_NONE)
        return QCC_OK;
    const ir_method *served = pass_served_by(entry);
    if (served)
        return rt_fail(model->ctx->error, QCC_BAD_USAGE, entry->loc.file,
                       "@%s only serves @%s, and cannot be quantized itself", entry->name,
                       served->name);
    return rt_fail(model->ctx->error, QCC_BAD_MODEL, entry->loc.file,
                   "@%s is prepared for on-device quantization already; use quantize=on-device",
                   entry->name);
}
