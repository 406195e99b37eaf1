/* Quantizing and compiling a model while passes/check.h watches. */
#include "ir/infer.h"
#include "ir/ops/custom.h"
#include "passes/check.h"
#include "passes/pipelines.h"
#include "runtime/context.h"
#include "tools/libqcc/handles.h"

typedef struct verification {
    qcc_model *model;
    qcc_options options;
    const qcc_array *inputs;
    size_t input_count;
    qcc_error *error;
    ir_arena *arena;
    qcc_program *program;
    qcc_context *context;
} verification;

static void close_program(verification *v)
{
    qcc_context_free(v->context);
    qcc_program_free(v->program);
    v->context = NULL;
    v->program = NULL;
}

/* The interpreter runs a blocked node's body, so the program must too. */
static qcc_status open_program(verification *v, bool interpret)
{
    qcc_options options = v->options;
    options.passes = (pass_options){options.passes.optimize};
    options.host_ops = (ir_table){0};
    options.interpret = interpret;
    options.cache = options.private_state = false;
    if (options.triple)
        options.triple = options.cpu = NULL;
    RT_TRY(qcc_compile(v->model, &options, &v->program, v->error));
    return qcc_context_new(v->program, &v->context, v->error);
}

static rt_tensor **tensors_of(ir_arena *arena, const qcc_array *arrays, int count)
{
    rt_tensor **tensors = IR_ARRAY(arena, rt_tensor *, count);
    for (int i = 0; i < count; i++)
        tensors[i] = api_tensor_of(arena, &arrays[i]);
    return tensors;
}

static qcc_status refuse_custom_ops(const verification *v)
{
    ir_method_list methods = ir_all_methods(v->arena, v->model->module);
    for (int i = 0; i < methods.count; i++)
        IR_EACH_NESTED_NODE (n, methods.items[i]->graph)
            if (n->op == &ir_op_custom) {
                ir_node_report(n, "cannot verify '%s', which the interpreter does not know",
                               ir_host_op_name(n));
                return QCC_UNSUPPORTED;
            }
    return QCC_OK;
}

/* A context checks the inputs, and puts them in the method's order. */
static qcc_status start(verification *v, const ir_method *entry)
{
    RT_TRY(refuse_custom_ops(v));
    RT_TRY(open_program(v, true));
    RT_TRY(qcc_infer_shapes(v->context, v->inputs, v->input_count, v->error));
    rt_tensor **inputs =
        tensors_of(v->arena, v->context->runtime->inputs, v->program->inputs.count);
    close_program(v);
    return pass_start_checking(v->arena, entry, inputs, &v->options.passes);
}

/* On a device, it is the model's own methods that quantize it, and they replace the entry. So
 * does a budget, which works on copies. */
static qcc_status check_quantizing(verification *v, ir_method *entry)
{
    pass_checker *checker = v->options.passes.checker;
    if (!api_is_for_device(entry, v->options.quantize) && !v->options.has_budget)
        return qcc_model_quantize(v->model, &v->options, v->error);
    pass_check_instead(checker, NULL);
    RT_TRY(qcc_model_quantize(v->model, &v->options, v->error));
    RT_TRY(pass_find_entry(v->model->module, v->options.method, &entry));
    pass_check_instead(checker, entry);
    return pass_check(checker, entry, v->options.has_budget ? "min-sqnr" : "on-device",
                      PASS_QUANTIZES);
}

static qcc_status check_lowering(verification *v)
{
    static const pass *const flatten[] = {&pass_inline, NULL};
    qcc_options options = v->options;
    options.passes.print_after.count = 0; /* Compiling will. */
    ir_method *method;
    RT_TRY(api_copy_entry(v->model, &v->options, v->arena, &method));
    pass_check_instead(options.passes.checker, method);
    RT_TRY(pass_run(flatten, method, &options.passes));
    return api_lower(method, &options);
}

static qcc_status check_machine_code(verification *v)
{
    RT_TRY(open_program(v, false));
    pass_keep_state(v->arena, v->model->module);
    RT_TRY(qcc_run(v->context, v->inputs, v->input_count, v->error));
    rt_tensor **results =
        tensors_of(v->arena, v->context->runtime->outputs, v->program->outputs.count);
    return pass_check_results(v->options.passes.checker, "machine code", results);
}

static qcc_status verify(void *data)
{
    verification *v = data;
    v->arena = ir_arena_new(v->model->arena);
    ir_method *entry;
    RT_TRY(pass_find_entry(v->model->module, v->options.method, &entry));
    RT_TRY(start(v, entry));
    RT_TRY(check_quantizing(v, entry));
    RT_TRY(check_lowering(v));
    return check_machine_code(v);
}

qcc_status qcc_model_verify(qcc_model *model, const qcc_options *options, const qcc_array *inputs,
                            size_t count, qcc_error *error)
{
    API_REQUIRE(model != NULL, error);
    verification v = {model, *api_options(options), inputs, count, error};
    qcc_status status = api_use_model(model, verify, &v, error);
    close_program(&v);
    ir_arena_free(v.arena);
    return status;
}
