#include "tools/libqcc/accuracy/lab.h"

#include "ir/copy/clone.h"
#include "passes/pipelines.h"

/* ---- Copies ---- */

static void release_draft(void *draft)
{
    qcc_model *model = draft;
    if (model->module)
        ir_empty_module(model->module);
}

qcc_status api_copy_model(const qcc_model *model, ir_arena *arena, qcc_model **out)
{
    qcc_model *draft = *out = IR_NEW(arena, qcc_model);
    *draft = (qcc_model){arena, .ctx = model->ctx, .path = model->path, .examples = model->examples,
                         .block_count = model->block_count};
    *ir_arena_defer(arena, release_draft) = draft;
    ir_arena *scratch = ir_arena_new(arena);
    RT_TRY(ir_clone_module(model->module, scratch, &draft->module));
    ir_arena_free(scratch);
    return QCC_OK;
}

qcc_status api_draft(const api_lab *lab, const qcc_options *options, const pass *const *convert,
                     ir_arena *arena, qcc_model **out)
{
    RT_TRY(api_copy_model(lab->model, arena, out));
    return convert ? api_quantize_with(*out, options, convert) : api_quantize_fully(*out, options);
}

qcc_status api_survey(const api_lab *lab, const qcc_options *options, ir_arena *arena,
                      qcc_model **draft, pass_survey *out)
{
    qcc_options quiet = *options;
    quiet.passes.log = NULL;
    ir_method *method;
    RT_TRY(pass_find_entry(lab->model->module, options->method, &method));
    /* What a device does is in the model's own methods, where no survey finds it. */
    if (api_is_for_device(method, quiet.quantize) || quiet.quantize == API_PREPARE_ON_DEVICE)
        quiet.quantize = API_NONE;
    RT_TRY(api_draft(lab, &quiet, (const pass *const[]){NULL}, arena, draft));
    RT_TRY(pass_find_entry((*draft)->module, options->method, &method));
    quiet.passes.observe_activations = (*draft)->quantization.samples > 0;
    return pass_survey_rounding(method, &quiet.passes, arena, out);
}

qcc_options api_keep_in_float(const api_lab *lab, const pass_survey *survey, const bool *in_float,
                              ir_arena *arena)
{
    qcc_options options = *lab->options;
    pass_qconfigs *qconfigs = &options.passes.qconfigs;
    *qconfigs = pass_copy_qconfigs(*qconfigs);
    for (int i = 0; i < survey->layers.count; i++)
        if (in_float[i])
            pass_choose(arena, qconfigs, survey->layers.items[i].name, "float");
    return options;
}

/* ---- Runs ---- */

static void release_context(void *context)
{
    qcc_context_free(context);
}

static void release_program(void *program)
{
    qcc_program_free(program);
}

qcc_status api_new_context(const api_lab *lab, const qcc_program *program, ir_arena *arena,
                           qcc_context **out)
{
    void **holder = ir_arena_defer(arena, release_context);
    RT_TRY(qcc_context_new(program, out, lab->error));
    *holder = *out;
    return QCC_OK;
}

qcc_status api_compile_draft(const api_lab *lab, qcc_model *draft, const ir_method *method,
                             ir_arena *arena, const qcc_program **out)
{
    static const pass *const flatten[] = {&pass_inline, NULL};
    qcc_options host = api_host_options(lab->options);
    host.method = method ? method->name : lab->exact->name;
    void **holder = ir_arena_defer(arena, release_program);
    qcc_program *program;
    RT_TRY(api_compile(draft, &host, flatten, &program, lab->error));
    *out = *holder = program;
    return QCC_OK;
}

qcc_status api_start(const api_lab *lab, qcc_model *draft, const ir_method *method, ir_arena *arena,
                     qcc_context **out)
{
    const qcc_program *program;
    RT_TRY(api_compile_draft(lab, draft, method, arena, &program));
    return api_new_context(lab, program, arena, out);
}

qcc_status api_run_on(const api_lab *lab, qcc_context *context, const qcc_array *inputs,
                      size_t count)
{
    ir_arena *saved = ir_arena_new(lab->arena);
    api_save_state(saved, lab->exact->graph);
    qcc_error failure;
    qcc_status status = qcc_run(context, inputs, count, &failure);
    lab->model->ctx->error = lab->error; /* The interpreter reports through the model. */
    ir_arena_free(saved);
    if (status == QCC_OK)
        return QCC_OK;
    return rt_fail(lab->error, status, lab->source, "cannot measure accuracy on this data\n%s",
                   failure.message);
}

qcc_status api_run(const api_lab *lab, qcc_context *context)
{
    return api_run_on(lab, context, lab->inputs, lab->input_count);
}

qcc_status api_open_lab(api_lab *lab, const qcc_options *fixed)
{
    qcc_options in_float = api_host_options(lab->options);
    in_float.quantize = API_NONE;
    qcc_model *draft;
    ir_method *exact;
    RT_TRY(api_draft(lab, &in_float, pass_convert, lab->arena, &draft));
    RT_TRY(pass_find_entry(draft->module, in_float.method, &exact));
    lab->exact = exact;
    lab->output_count = exact->graph->last->arg_count;
    RT_TRY(api_open_data(lab, fixed));
    return api_start(lab, draft, NULL, lab->arena, &lab->reference);
}

/* ---- Comparing ---- */

bool api_is_late(const qcc_program *program, size_t output)
{
    return program->code.runnable.plan.outputs.items[output].is_late;
}

static qcc_arrays outputs_of(const qcc_context *context, ir_arena *arena)
{
    qcc_arrays outputs = {arena};
    for (size_t i = 0; qcc_context_output(context, i); i++)
        IR_PUSH(arena, outputs.list, *qcc_context_output(context, i));
    return outputs;
}

/* The program can never run again. */
static void release_weights(const qcc_program *program)
{
    const rt_program *runnable = &program->code.runnable;
    for (int i = 0; i < runnable->plan.slots.count; i++)
        /* A slot with more references is an attribute of the model. */
        if (runnable->slots[i]->references == 1)
            rt_tensor_assign(&runnable->slots[i]->tensor, NULL);
}

qcc_status api_record_reference(api_lab *lab, api_selection selection)
{
    /* Recording saves memory only if the weights are large, and far larger than the outputs. */
    enum { LEAST_WEIGHT_BYTES = 16 << 20, WEIGHTS_TO_OUTPUTS = 8 };
    const qcc_program *program = lab->reference->program;
    if (program->weight_bytes < LEAST_WEIGHT_BYTES || program->interpreted)
        return QCC_OK;
    ir_arena *arena = ir_arena_new(lab->arena);
    qcc_arrays **recorded = IR_ARRAY(arena, qcc_arrays *, selection.samples);
    int64_t room = program->weight_bytes / WEIGHTS_TO_OUTPUTS / selection.samples;
    RT_TRY(api_progress(lab->options, "measure", 0, selection.samples, lab->error));
    for (int64_t i = 0, bytes = 0; i < selection.samples; i++) {
        RT_TRY(api_load_sample(lab, selection, i));
        RT_TRY(api_run(lab, lab->reference));
        qcc_arrays outputs = outputs_of(lab->reference, arena);
        for (int o = 0; o < outputs.list.count; o++)
            bytes += (int64_t)rt_array_bytes(&outputs.list.items[o]);
        if (bytes > room * (i + 1)) {
            ir_arena_free(arena);
            return api_progress(lab->options, "measure", selection.samples, selection.samples,
                                lab->error);
        }
        recorded[i] = api_copy_arrays(arena, &outputs);
        RT_TRY(api_progress(lab->options, "measure", i + 1, selection.samples, lab->error));
    }
    lab->recorded = recorded;
    release_weights(program);
    return QCC_OK;
}

static qcc_status match_outputs(const api_lab *lab, const qcc_program *program,
                                const qcc_arrays *exact, const qcc_context *found,
                                pass_match *matches)
{
    for (size_t i = 0; API_ITEM(exact->list, i) || qcc_context_output(found, i); i++) {
        const qcc_array *x = API_ITEM(exact->list, i), *y = qcc_context_output(found, i);
        if (!x || !y || x->dtype != y->dtype ||
            !(pass_have_same_shape(x, y) || api_is_late(program, i)))
            return rt_fail(lab->error, QCC_BAD_USAGE, lab->exact->loc.file,
                           "expected a program made from this model, but output %zu differs in "
                           "type or shape",
                           i);
        api_add_output(lab, program, i, x, y, &matches[i]);
    }
    return QCC_OK;
}

qcc_status api_compare(api_lab *lab, api_selection selection, qcc_context *exact,
                       qcc_context *found, pass_match *matches)
{
    bool is_recorded = exact == lab->reference && lab->recorded;
    ir_arena *scratch = ir_arena_new(lab->arena);
    RT_TRY(api_progress(lab->options, "measure", 0, selection.samples, lab->error));
    for (int64_t i = 0; i < selection.samples; i++) {
        RT_TRY(api_load_sample(lab, selection, i));
        RT_TRY(is_recorded ? QCC_OK : api_run(lab, exact));
        RT_TRY(api_run(lab, found));
        qcc_arrays expected = is_recorded ? *lab->recorded[i] : outputs_of(exact, scratch);
        RT_TRY(match_outputs(lab, exact->program, &expected, found, matches));
        RT_TRY(api_progress(lab->options, "measure", i + 1, selection.samples, lab->error));
    }
    ir_arena_free(scratch);
    return QCC_OK;
}

bool api_has_signal(const api_lab *lab, int output)
{
    const ir_node *last = lab->exact->graph->last;
    bool any_float = false;
    for (int i = 0; i < last->arg_count; i++)
        any_float |= rt_dtype_is_float(ir_arg(last, i)->type->dtype);
    return !any_float || rt_dtype_is_float(ir_arg(last, output)->type->dtype);
}
