#include "frontend/sources.h"
#include "ir/ops/custom.h"
#include "passes/pipelines.h"
#include "tools/libqcc/cache/folder.h"
#include "tools/libqcc/partition.h"

typedef struct request {
    qcc_model *model;
    const qcc_options *options;
    const pass *const *flatten;
    ir_arena *keep, *scratch;
    qcc_program *program;
} request;

/* ---- Describing a program ---- */

static qcc_port describe_port(qcc_program *program, const rt_port *planned, const ir_value *value)
{
    qcc_port port = {planned->name, planned->dtype, planned->rank};
    for (int axis = 0; axis < port.rank; axis++) {
        ir_dim dim = ir_shape_of(value)->dims[axis];
        ir_text text = {program->arena};
        port.most[axis] = port.shape[axis] = ir_dim_is_const(dim) ? dim->constant : -1;
        if (dim->op == RT_SIZE_SYMBOL)
            ir_puts(&text, dim->name);
        else if (!ir_dim_is_const(dim))
            ir_put_dim(&text, dim);
        port.dim_names[axis] = ir_dim_is_const(dim) ? NULL : ir_string(&text);
    }
    return port;
}

const char *const *api_node_names(ir_arena *arena, const ir_node *group)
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

void api_describe_plan(qcc_program *program, const ir_graph *graph)
{
    const rt_plan *plan = &program->code.plan;
    for (int i = 0; i < plan->inputs.count; i++)
        IR_PUSH(program->arena, program->inputs,
                describe_port(program, &plan->inputs.items[i], graph->params.items[i + 1]));
    for (int i = 0; i < plan->outputs.count; i++)
        IR_PUSH(program->arena, program->outputs,
                describe_port(program, &plan->outputs.items[i], ir_arg(graph->last, i)));
    const rt_step *s = plan->steps.items;
    for (const ir_node *n = graph->first; n && program->kernels.count < plan->steps.count;
         n = n->next)
        if (n->body) {
            IR_PUSH(program->arena, program->kernels,
                    (qcc_kernel){s->name, s->kind, s->ops, api_node_names(program->arena, n)});
            s++;
        }
}

static void describe_layer(qcc_program *program, const ir_node *n, const char *name)
{
    const ir_value *weight = ir_arg(n, 1);
    ir_dim count = ir_shape_count(n->graph->ctx, ir_shape_of(weight));
    qcc_layer layer = {ir_strdup(program->arena, name), n->op->name, weight->type->dtype,
                       ir_dim_is_const(count) ? count->constant : 0};
    IR_PUSH(program->arena, program->layers, layer);
}

static int64_t bytes_of(const rt_tensor *tensor, ir_table *counted)
{
    int64_t bytes = 0;
    for (int i = 0; tensor && tensor->parts[0] && i < RT_PART_COUNT; i++)
        bytes += bytes_of(tensor->parts[i], counted);
    if (!tensor || tensor->parts[0] || ir_pointer_find(counted, tensor->data))
        return bytes;
    *ir_pointer_place(counted, tensor->data) = counted;
    return (int64_t)rt_tensor_bytes(tensor);
}

static void describe_weights(qcc_program *program, const ir_graph *graph, ir_arena *scratch)
{
    ir_table counted = {scratch};
    IR_EACH_NODE (n, graph) {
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

qcc_status api_prepare_to_interpret(qcc_program *program, const ir_method *method)
{
    program->interpreted = method;
    program->revision = method->graph->ctx->revision;
    program->code.cpu = "interpreter";
    RT_TRY(cg_plan_signature(method, program->arena, &program->code.plan));
    api_describe_plan(program, method->graph);
    return QCC_OK;
}

qcc_status api_lower(ir_method *method, const qcc_options *options)
{
    int optimize = options->passes.optimize;
    bool for_gpu = optimize && api_target(options).on_gpu;
    RT_TRY(pass_run(pass_complete, method, &options->passes));
    return pass_run(for_gpu ? pass_gpu_lowering : pass_lowering(optimize), method,
                    &options->passes);
}

qcc_status api_generate_code(qcc_program *program, ir_method *method, const qcc_options *options)
{
    RT_TRY(api_lower(method, options));
    cg_options target = api_target(options);
    api_cache *cache = api_open_cache(program->arena, options);
    target.cache = cache ? &cache->entries : NULL;
    RT_TRY(cg_compile(method, &target, program->arena, &program->code));
    api_describe_plan(program, method->graph);
    return QCC_OK;
}

static qcc_status build(const request *r, ir_method *flat)
{
    if (ir_has_host_nodes(flat->graph))
        return api_compile_stages(r->program, flat, r->options, r->scratch);
    if (!r->options->interpret)
        return api_generate_code(r->program, flat, r->options);
    ir_method *method;
    RT_TRY(api_copy_entry(r->model, r->options, r->keep, &method));
    RT_TRY(pass_run(r->flatten, method, &(pass_options){0}));
    RT_TRY(pass_run(pass_complete, method, &(pass_options){0}));
    return api_prepare_to_interpret(r->program, method);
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

    cg_options target = api_target(options);
    r->program->device = target.on_gpu && !options->interpret
                             ? ir_format(r->keep, "cuda:%d", target.gpu_ordinal)
                             : "cpu";

    ir_method *method;
    RT_TRY(api_copy_entry(r->model, options, r->scratch, &method));
    RT_TRY(pass_run(r->flatten, method, &(pass_options){0}));
    describe_weights(r->program, method->graph, r->scratch);
    r->program->sources = fe_copy_sources(r->program->arena, r->model->ctx->sources);
    r->program->model_path = ir_strdup(r->program->arena, r->model->path);
    RT_TRY(build(r, method));
    return api_add_bounds(r->program, options, r->model->ctx->error);
}

static bool interprets(const qcc_program *program)
{
    for (int i = 0; i < program->stages.count; i++)
        if (interprets(program->stages.items[i].program))
            return true;
    return program->interpreted != NULL;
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
    if (interprets(*out)) {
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
    for (int i = 0; i < program->stages.count; i++)
        if (qcc_program_is_exclusive(program->stages.items[i].program))
            return 1;
    return program->interpreted || program->code.plan.stores.count;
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
