/* Example inputs: bundled in a module as a method that returns them, or only kept beside it. */
#include "ir/interpreter/interpret.h"
#include "passes/self_quantizing/helpers.h"
#include "runtime/context.h"
#include "tools/libqcc/handles.h"

#include <string.h>

typedef struct request {
    qcc_model *model;
    const qcc_options *options;
    const qcc_array *inputs;
    size_t count;
    ir_arena *arena;
    qcc_arrays *found;
} request;

/* A method's helpers share its inputs. */
static qcc_status find_subject(const request *r, ir_method **out)
{
    RT_TRY(pass_find_entry(r->model->module, r->options->method, out));
    if (pass_served_by(*out))
        *out = pass_served_by(*out);
    return QCC_OK;
}

/* ---- Storing ---- */

/* Checks the inputs as a run would, and gives them in order, with their names. */
static qcc_status bind_inputs(const request *r, const ir_method *subject, const qcc_array **out)
{
    qcc_options options = *r->options;
    options.method = subject->name;
    ir_method *method;
    RT_TRY(api_copy_entry(r->model, &options, r->arena, &method));
    cg_program *signature = IR_NEW(r->arena, cg_program);
    RT_TRY(cg_plan_signature(method, &(cg_options){0}, r->arena, signature));
    rt_context *context = api_new_runtime(r->arena, &signature->runnable, (rt_threads){1});
    *out = context->inputs;
    return rt_bind(context, r->inputs, r->count, r->model->ctx->error);
}

static rt_tensor *copy_array(ir_arena *arena, const qcc_array *array)
{
    rt_tensor *tensor = api_tensor_of(arena, array);
    for (int64_t i = 0; tensor->dtype == QCC_BOOL && i < tensor->count; i++)
        rt_set_integer(tensor, i, rt_get_integer(tensor, i)); /* A file holds only 0 or 1. */
    return tensor;
}

static qcc_status store(void *data)
{
    request *r = data;
    ir_arena *lasting = r->model->arena;
    r->arena = ir_arena_new(lasting);
    ir_method *subject, *bundle;
    const qcc_array *inputs;
    RT_TRY(find_subject(r, &subject));
    RT_TRY(bind_inputs(r, subject, &inputs));
    RT_TRY(pass_remove_helper(subject, PASS_BUNDLED_INPUTS));
    RT_TRY(pass_add_helper(subject, PASS_BUNDLED_INPUTS, &bundle));
    ir_builder b = {bundle->graph, .loc = bundle->loc};
    IR_LIST(ir_value *) values = {0};
    for (size_t i = 0; i < r->count; i++) {
        ir_value *value = ir_constant(&b, copy_array(r->arena, &inputs[i]));
        RT_TRY(b.status);
        value->name = ir_strdup(lasting, inputs[i].name);
        IR_PUSH(lasting, bundle->result_names, value->name);
        IR_PUSH(r->arena, values, value);
    }
    ir_return(&b, IR_VALUES(values));
    return b.status;
}

qcc_status qcc_model_bundle_inputs(qcc_model *model, const qcc_options *options,
                                   const qcc_array *inputs, size_t count, qcc_error *error)
{
    API_REQUIRE(model != NULL && (inputs != NULL || count == 0), error);
    request r = {model, api_options(options), inputs, count};
    qcc_status status = api_use_model(model, store, &r, error);
    ir_arena_free(r.arena);
    return status;
}

static qcc_status keep(void *data)
{
    request *r = data;
    r->arena = ir_arena_new(r->model->arena);
    ir_method *subject;
    const qcc_array *inputs;
    RT_TRY(find_subject(r, &subject));
    RT_TRY(bind_inputs(r, subject, &inputs));
    ir_arena *own = ir_arena_new(r->model->arena);
    qcc_arrays given = {.list = {(qcc_array *)inputs, (int)r->count}};
    api_examples examples = {ir_strdup(own, subject->name), api_copy_arrays(own, &given)};
    examples.inputs->arena = own;
    qcc_arrays_free(r->model->examples.inputs);
    r->model->examples = examples;
    return QCC_OK;
}

qcc_status qcc_model_set_example_inputs(qcc_model *model, const qcc_options *options,
                                        const qcc_array *inputs, size_t count, qcc_error *error)
{
    API_REQUIRE(model != NULL && (inputs != NULL || count == 0), error);
    request r = {model, api_options(options), inputs, count};
    qcc_status status = api_use_model(model, keep, &r, error);
    ir_arena_free(r.arena);
    return status;
}

/* ---- Reading ---- */

static qcc_status read_bundle(const ir_method *method, ir_arena *arena, qcc_arrays **out)
{
    const ir_method *bundle = pass_helper_of(method, PASS_BUNDLED_INPUTS);
    *out = NULL;
    if (!bundle)
        return QCC_OK;
    const ir_graph *graph = bundle->graph;
    bool plain = graph->params.count == 1;
    for (int i = 0; i < graph->last->arg_count; i++)
        plain &= ir_arg(graph->last, i)->type->kind == IR_TENSOR;
    if (!plain)
        return ir_fail(graph->ctx, QCC_BAD_MODEL, bundle->loc,
                       "expected @%s to take no inputs and return tensors", bundle->name);
    rt_tensor **tensors = IR_ARRAY(arena, rt_tensor *, graph->last->arg_count);
    RT_TRY(ir_interpret(bundle, NULL, arena, tensors));
    *out = ir_copy(arena, &(qcc_arrays){arena}, 1, sizeof **out);
    for (int i = 0; i < graph->last->arg_count; i++) {
        const char *name = bundle->result_names.count ? bundle->result_names.items[i] : NULL;
        rt_tensor_assign(ir_tensor_holder(arena), tensors[i]);
        IR_PUSH(arena, (*out)->list, rt_tensor_array(tensors[i], ir_strdup(arena, name)));
    }
    return QCC_OK;
}

qcc_status api_example_inputs(const qcc_model *model, const ir_method *method, ir_arena *arena,
                              qcc_arrays **out)
{
    if (!model->examples.inputs || strcmp(model->examples.method, method->name) != 0)
        return read_bundle(method, arena, out);
    *out = model->examples.inputs;
    return QCC_OK;
}

static qcc_status fetch(void *data)
{
    request *r = data;
    r->arena = ir_arena_new(r->model->arena);
    ir_method *subject;
    RT_TRY(find_subject(r, &subject));
    return read_bundle(subject, r->arena, &r->found);
}

qcc_status qcc_model_bundled_inputs(qcc_model *model, const qcc_options *options, qcc_arrays **out,
                                    qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(model != NULL, error);
    request r = {model, api_options(options)};
    qcc_status status = api_use_model(model, fetch, &r, error);
    if (status != QCC_OK || !r.found) {
        ir_arena_free(r.arena);
        return status;
    }
    ir_arena_detach(r.arena);
    *out = r.found;
    return QCC_OK;
}
