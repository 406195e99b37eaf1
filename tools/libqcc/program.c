#include "frontend/files/sources.h"
#include "ir/lazy.h"
#include "ir/ops/custom.h"
#include "passes/pipelines.h"
#include "tools/libqcc/handles.h"

typedef struct request {
    qcc_model *model;
    const qcc_options *options;
    const pass *const *flatten;
    ir_arena *keep, *scratch;
    qcc_program *program;
} request;

/* ---- Describing a program ---- */

static const char *const *node_names(ir_arena *arena, const ir_node *group)
{
    IR_LIST(const char *) names = {0};
    ir_table seen = {ir_arena_new(arena)};
    IR_PUSH(arena, names, ir_strdup(arena, ir_node_label(group)));
    *ir_name_place(&seen, names.items[0]) = arena;
    for (const ir_node *n = group->body ? group->body->first : NULL; n; n = n->next)
        if (n->name && !ir_name_find(&seen, n->name)) {
            *ir_name_place(&seen, n->name) = arena;
            IR_PUSH(arena, names, ir_strdup(arena, n->name));
        }
    IR_PUSH(arena, names, NULL);
    ir_arena_free(seen.arena);
    return names.items;
}

static void describe_plan(qcc_program *program)
{
    ir_arena *arena = program->arena;
    const rt_plan *plan = &program->code.runnable.plan;
    for (int i = 0; i < plan->inputs.count; i++)
        IR_PUSH(arena, program->inputs, rt_describe_port(plan, &plan->inputs.items[i]));
    for (int i = 0; i < plan->outputs.count; i++)
        IR_PUSH(arena, program->outputs, rt_describe_port(plan, &plan->outputs.items[i]));
    for (int i = 0; i < plan->steps.count; i++) {
        const rt_step *step = &plan->steps.items[i];
        qcc_kernel kernel = {rt_string(plan, step->name), rt_string(plan, step->kind),
                             rt_string(plan, step->ops),
                             node_names(arena, program->code.nodes.items[i])};
        IR_PUSH(arena, program->kernels, kernel);
    }
}

/* An interpreted program has no other kernels. */
static void describe_host_nodes(qcc_program *program)
{
    IR_EACH_NESTED_NODE (n, program->interpreted->graph) {
        if (!ir_is_on_host(n))
            continue;
        const char *const *names = node_names(program->arena, n);
        IR_PUSH(program->arena, program->kernels,
                (qcc_kernel){names[0], "host", ir_host_op_name(n), names});
    }
}

static void describe_layer(qcc_program *program, const ir_node *n, const char *name)
{
    const ir_value *weight = ir_arg(n, 1);
    ir_dim count = ir_shape_count(n->graph->ctx, ir_shape_of(weight));
    qcc_layer layer = {ir_strdup(program->arena, name), n->op->name, weight->type->dtype,
                       ir_dim_is_const(count) ? count->constant : 0};
    if (n->op == &ir_op_linear_int4) {
        layer.weight_dtype = QCC_I8;
        layer.weight_count *= 2;
    }
    IR_PUSH(program->arena, program->layers, layer);
}

static int64_t bytes_of(const rt_tensor *tensor, ir_table *counted)
{
    int64_t bytes = 0;
    for (int i = 0; tensor && tensor->parts[0] && i < RT_PART_COUNT; i++)
        bytes += bytes_of(tensor->parts[i], counted);
    if (!tensor || tensor->parts[0])
        return bytes;
    void **place = ir_pointer_place(counted, ir_is_lazy(tensor) ? tensor : tensor->data);
    if (*place)
        return 0;
    *place = counted;
    return (int64_t)rt_tensor_bytes(tensor);
}

static void describe_weights(qcc_program *program, const ir_graph *graph, ir_arena *scratch)
{
    ir_table counted = {scratch};
    IR_EACH_NESTED_NODE (n, graph) {
        if (n->op->role == IR_WEIGHTED)
            describe_layer(program, n, ir_node_label(n));
        for (const ir_node *inner = n->body ? n->body->first : NULL; inner; inner = inner->next)
            if (inner->op->role == IR_WEIGHTED)
                describe_layer(program, inner, ir_node_label(n));
        if (n->constant)
            program->weight_bytes += bytes_of(*n->constant, &counted);
        if (n->op == &ir_op_get_attr && ir_attribute_of(n))
            program->weight_bytes += bytes_of(ir_attribute_of(n)->slot->tensor, &counted);
    }
}

/* ---- Compiling ---- */

qcc_status api_lower(ir_method *method, const qcc_options *options)
{
    pass_options passes = options->passes;
    cg_options target = api_target(options);
    passes.has_vnni = cg_targets_vnni(&target, method->graph->arena);
    RT_TRY(pass_run(pass_complete, method, &passes));
    if (options->context)
        RT_TRY(pass_run(pass_for_sequences, method, &passes));
    return pass_run(pass_lowering(passes.optimize, target.on_gpu), method, &passes);
}

static qcc_status generate_code(const request *r, ir_method *flat, cg_options target)
{
    qcc_program *program = r->program;
    RT_TRY(api_lower(flat, r->options));
    fe_cache *cache = api_open_cache(program->arena, r->options);
    target.cache = cache ? &cache->entries : NULL;
    /* A host that lends its pool wants no threads started, and its stacks may be small. */
    target.threads = program->threads.parallel ? 1 : program->threads.count;
    RT_TRY(cg_compile(flat, &target, program->arena, &program->code));
    describe_plan(program);
    return api_add_host_steps(program, r->options);
}

static qcc_status prepare_to_interpret(const request *r, const cg_options *target)
{
    qcc_program *program = r->program;
    ir_method *method;
    if (target->private_state)
        return rt_fail(
            r->model->ctx->error, QCC_BAD_USAGE, NULL,
            "'private-state' needs machine code: the interpreter writes the model's own");
    if (r->options->context)
        return rt_fail(r->model->ctx->error, QCC_BAD_USAGE, NULL,
                       "'context' needs machine code: the interpreter keeps no sequences");
    RT_TRY(api_copy_entry(r->model, r->options, r->keep, &method));
    RT_TRY(pass_run(r->flatten, method, &(pass_options){0}));
    RT_TRY(pass_run(pass_complete, method, &(pass_options){0}));
    ir_load_graph(method->graph); /* A run may not depend on the files. */
    RT_TRY(cg_plan_signature(method, target, r->keep, &program->code));
    program->interpreted = method;
    program->uses_interpreter = true;
    program->revision = method->graph->ctx->revision;
    program->code.cpu = "interpreter";
    describe_plan(program);
    describe_host_nodes(program);
    return api_add_host_runner(program, r->options);
}

static qcc_status compile(void *data)
{
    request *r = data;
    const qcc_options *options = r->options;
    r->keep = ir_arena_new(r->model->arena);
    r->scratch = ir_arena_new(r->model->arena);
    r->program = IR_NEW(r->keep, qcc_program);
    *r->program =
        (qcc_program){r->keep, .threads = api_threads(options), .profile = options->profile};

    cg_options target;
    RT_TRY(api_bounded_target(options, r->scratch, &target, r->model->ctx->error));
    r->program->device = target.on_gpu && !options->interpret
                             ? ir_format(r->keep, "cuda:%d", target.gpu_ordinal)
                             : "cpu";

    ir_method *method;
    RT_TRY(api_copy_entry(r->model, options, r->scratch, &method));
    RT_TRY(pass_run(r->flatten, method, &(pass_options){0}));
    describe_weights(r->program, method->graph, r->scratch);
    IR_EACH_NODE (n, method->graph)
        r->program->is_data_dependent |= ir_has(n, IR_BINDS);
    r->program->sources = fe_copy_sources(r->program->arena, r->model->ctx->sources);
    r->program->model_path = ir_strdup(r->program->arena, r->model->path);
    r->program->qconfig = ir_strdup(r->program->arena, r->model->quantization.qconfig);
    return options->interpret ? prepare_to_interpret(r, &target) : generate_code(r, method, target);
}

qcc_status api_compile(qcc_model *model, const qcc_options *options, const pass *const *flatten,
                       qcc_program **out, qcc_error *error)
{
    request r = {model, options, flatten};
    model->ctx->error = error;
    qcc_status status = ir_protect(model->arena, compile, &r, error);
    ir_arena_free(r.scratch);
    if (status != QCC_OK) {
        ir_arena_free(r.keep);
        return status;
    }
    ir_arena_detach(r.keep);
    *out = r.program;
    return QCC_OK;
}

qcc_status qcc_compile(qcc_model *model, const qcc_options *options, qcc_program **out,
                       qcc_error *error)
{
    static const pass *const flatten[] = {&pass_inline, NULL};
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(model != NULL, error);
    if (api_options(options)->blocks.count > model->block_count)
        return rt_fail(error, QCC_BAD_USAGE, NULL,
                       "expected 'block' to be set when the model is loaded");
    RT_TRY(api_compile(model, api_options(options), flatten, out, error));
    if ((*out)->uses_interpreter) {
        (*out)->borrowed = model;
        model->borrowers++;
    }
    return QCC_OK;
}

void qcc_program_free(qcc_program *program)
{
    if (!program)
        return;
    qcc_model *borrowed = program->borrowed;
    ir_arena_free(program->arena);
    qcc_model_free(borrowed);
}

int qcc_program_is_exclusive(const qcc_program *program)
{
    const rt_plan *plan = &program->code.runnable.plan;
    return program->uses_interpreter || (plan->stores.count && !plan->head.has_private_state);
}

int qcc_program_is_data_dependent(const qcc_program *program)
{
    return program->is_data_dependent;
}

const qcc_port *qcc_program_input(const qcc_program *program, size_t index)
{
    return API_ITEM(program->inputs, index);
}

const qcc_port *qcc_program_output(const qcc_program *program, size_t index)
{
    return API_ITEM(program->outputs, index);
}

const qcc_layer *qcc_program_layer(const qcc_program *program, size_t index)
{
    return API_ITEM(program->layers, index);
}

const qcc_kernel *qcc_program_kernel(const qcc_program *program, size_t index)
{
    return API_ITEM(program->kernels, index);
}

int64_t qcc_program_weight_bytes(const qcc_program *program)
{
    return program->weight_bytes;
}

const char *qcc_program_cpu(const qcc_program *program)
{
    return program->code.cpu;
}

const char *qcc_program_device(const qcc_program *program)
{
    return program->device;
}
