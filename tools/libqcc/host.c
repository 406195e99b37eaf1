/* Running a node that is the host's: by its callback, or else on the interpreter. */
#include "ir/copy/clone.h"
#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "ir/ops/custom.h"
#include "runtime/drivers/routine.h"
#include "tools/libqcc/handles.h"

#include <string.h>

typedef struct registration {
    qcc_options *options;
    const char *name;
    api_host_op op;
} registration;

static qcc_status add_host_op(void *data)
{
    const registration *r = data;
    void *op = r->op.fn ? ir_copy(r->options->arena, &r->op, 1, sizeof r->op) : NULL;
    r->options->host_ops.arena = r->options->arena;
    *ir_name_place(&r->options->host_ops, r->name) = op;
    return QCC_OK;
}

qcc_status qcc_options_set_host_op(qcc_options *options, const char *name, qcc_host_fn fn,
                                   void *user, qcc_error *error)
{
    API_REQUIRE(options != NULL && name != NULL && name[0] != 0, error);
    return ir_protect(options->arena, add_host_op, &(registration){options, name, {fn, user}},
                      error);
}

/* ---- By a callback ---- */

typedef struct callback {
    api_host_op op;
    const char *name, *node, *place;
    /* An attribute that holds dimensions has no data: a run's numbers give its elements, in
     * turn. */
    IR_LIST(qcc_array) attributes;
} callback;

static qcc_array text_array(ir_arena *arena, const char *text)
{
    return (qcc_array){NULL, QCC_U8, 1, {(int64_t)strlen(text)}, ir_strdup(arena, text)};
}

static qcc_array attribute_array(ir_arena *arena, const ir_attr *given)
{
    const ir_attr copy = ir_attr_assign(arena, given, given);
    const ir_attr *a = ir_copy(arena, &copy, 1, sizeof copy);
    switch (a->kind) {
    case IR_ATTR_TEXT: return text_array(arena, a->text);
    case IR_ATTR_CHOICE: return text_array(arena, a->choices[a->integer]);
    case IR_ATTR_DTYPE: return text_array(arena, rt_dtype_name((qcc_dtype)a->integer));
    case IR_ATTR_FLOAT: return (qcc_array){NULL, QCC_F32, .data = &a->real};
    case IR_ATTR_FLOATS:
        return (qcc_array){NULL, QCC_F32, 1, {a->count}, a->count ? a->reals : &a->real};
    case IR_ATTR_INTS:
        return (qcc_array){NULL, QCC_I64, 1, {a->count}, a->count ? a->ints : &a->integer};
    case IR_ATTR_DIM: return (qcc_array){NULL, QCC_I64, !a->count};
    case IR_ATTR_DIMS: return (qcc_array){NULL, QCC_I64, 1, {a->count}};
    default: return (qcc_array){NULL, QCC_I64, .data = &a->integer};
    }
}

/* `*out` is NULL if the host has no code for the node, and its body is to be interpreted. */
static qcc_status find_callback(ir_arena *arena, const ir_node *n, const qcc_options *options,
                                callback **out)
{
    const api_host_op *op = ir_name_find(&options->host_ops, ir_host_op_name(n));
    *out = NULL;
    if (!op && !n->body) {
        ir_node_report(n, "expected the host to have a callback for '%s'", ir_host_op_name(n));
        return QCC_UNSUPPORTED;
    }
    if (!op)
        return QCC_OK;
    callback *c = *out = IR_NEW(arena, callback);
    *c = (callback){*op, ir_strdup(arena, ir_host_op_name(n)), ir_strdup(arena, ir_node_label(n)),
                    ir_loc_text(arena, n->loc)};
    ir_attrs attrs = ir_host_attrs(n);
    for (int i = 0; i < attrs.count; i++) {
        qcc_array array = attribute_array(arena, &attrs.items[i]);
        array.name = ir_strdup(arena, attrs.items[i].name);
        IR_PUSH(arena, c->attributes, array);
    }
    return QCC_OK;
}

/* What `call_back` needs to describe one call. */
static size_t room_for(const callback *c, const rt_routine_call *call)
{
    return (size_t)c->attributes.count * sizeof(qcc_array) +
           (size_t)(call->array_count - call->operand_count) * sizeof(void *);
}

static qcc_status call_back(const callback *c, const rt_routine_call *call, void *room,
                            qcc_error *error)
{
    qcc_array *attributes = room;
    void **output_data = (void **)(attributes + c->attributes.count);
    const int64_t *numbers = call->numbers;
    qcc_host_call given = {.op = c->name,
                           .node = c->node,
                           .attributes = attributes,
                           .inputs = call->arrays,
                           .outputs = call->arrays + call->operand_count,
                           .output_data = output_data,
                           .attribute_count = (size_t)c->attributes.count,
                           .input_count = (size_t)call->operand_count,
                           .output_count = (size_t)(call->array_count - call->operand_count)};
    for (int i = 0; i < c->attributes.count; i++) {
        attributes[i] = c->attributes.items[i];
        if (!attributes[i].data) {
            attributes[i].data = numbers;
            numbers += rt_element_count(attributes[i].rank, attributes[i].shape);
        }
    }
    for (size_t i = 0; given.outputs && i < given.output_count; i++)
        output_data[i] = (void *)given.outputs[i].data;
    qcc_error cause;
    cause.message[0] = '\0';
    qcc_status status = c->op.fn(c->op.user, &given, &cause);
    if (status == QCC_OK)
        return QCC_OK;
    cause.message[sizeof cause.message - 1] = '\0';
    return rt_fail(error, status, c->place, "%s in '%s': %s", c->name, c->node,
                   *cause.message ? cause.message : "the host's callback failed");
}

static qcc_status run_callback_step(const void *data, const rt_routine_call *call,
                                    rt_context *context, qcc_error *error)
{
    if (!rt_reserve(context->allocator, &context->spare, room_for(data, call)))
        return rt_no_memory(error);
    return call_back(data, call, context->spare.data, error);
}

/* ---- On the interpreter, as a step of machine code ---- */

typedef struct fallback {
    ir_graph *body;
    ir_dim_list sizes; /* For which the step has numbers. */
} fallback;

typedef struct interpretation {
    const fallback *fallback;
    const rt_routine_call *call;
    ir_arena *arena;
} interpretation;

static rt_tensor *borrow(ir_arena *arena, const qcc_array *array)
{
    rt_tensor **holder = ir_tensor_holder(arena);
    *holder = rt_tensor_borrow(ir_arena_allocator(arena), array->dtype, array->rank, array->shape,
                               array->data);
    return ir_require(arena, *holder);
}

static rt_tensor *borrow_packed(ir_arena *arena, const qcc_array *arrays)
{
    rt_tensor *parts[RT_PART_COUNT], **holder = ir_tensor_holder(arena);
    for (int i = 0; i < RT_PART_COUNT; i++)
        parts[i] = borrow(arena, &arrays[i]);
    *holder = rt_tensor_bundle(parts);
    return ir_require(arena, *holder);
}

static qcc_status interpret_body(void *data)
{
    interpretation *in = data;
    const ir_graph *body = in->fallback->body;
    const qcc_array *array = in->call->arrays;
    in->arena = ir_arena_new(body->ctx->arena);
    ir_table bindings = {in->arena};
    for (int i = 0; i < in->fallback->sizes.count; i++)
        *ir_pointer_place(&bindings, in->fallback->sizes.items[i]) =
            (void *)ir_dim_const(body->ctx, in->call->numbers[i]);
    rt_tensor **args = IR_ARRAY(in->arena, rt_tensor *, body->params.count);
    rt_tensor **results = IR_ARRAY(in->arena, rt_tensor *, body->last->arg_count);
    for (int i = 0; i < body->params.count; i++) {
        bool is_packed = body->params.items[i]->type->kind == IR_PACKED;
        args[i] = (is_packed ? borrow_packed : borrow)(in->arena, array);
        array += is_packed ? RT_PART_COUNT : 1;
    }
    RT_TRY(
        ir_evaluate_graph(&(ir_evaluation){body->last, args, results, in->arena, &bindings}, body));
    for (int i = 0; i < body->last->arg_count; i++)
        memcpy((void *)array[i].data, results[i]->data, rt_tensor_bytes(results[i]));
    return QCC_OK;
}

static qcc_status run_fallback_step(const void *data, const rt_routine_call *call,
                                    rt_context *context, qcc_error *error)
{
    interpretation in = {data, call};
    ir_context *ctx = in.fallback->body->ctx;
    ctx->error = error;
    ctx->stop = &context->cancelled;
    qcc_status status = ir_protect(ctx->arena, interpret_body, &in, error);
    ctx->stop = NULL;
    ir_arena_free(in.arena);
    return status;
}

static qcc_status prepare_step(qcc_program *program, const ir_node *n, const qcc_options *options,
                               rt_host *out)
{
    callback *c;
    RT_TRY(find_callback(program->arena, n, options, &c));
    *out = (rt_host){"host callback", run_callback_step, c};
    if (c)
        return QCC_OK;
    fallback *f = IR_NEW(program->arena, fallback);
    f->sizes = ir_host_sizes(program->arena, n);
    *out = (rt_host){"host interpreter", run_fallback_step, f};
    program->uses_interpreter = true;
    return ir_clone_graph(n->body, program->arena, NULL, &f->body);
}

qcc_status api_add_host_steps(qcc_program *program, const qcc_options *options)
{
    IR_LIST(rt_host) hosts = {0};
    for (int i = 0; i < program->code.nodes.count; i++) {
        rt_host host;
        if (!ir_is_on_host(program->code.nodes.items[i]))
            continue;
        RT_TRY(prepare_step(program, program->code.nodes.items[i], options, &host));
        IR_PUSH(program->arena, hosts, host);
    }
    program->code.runnable.hosts = hosts.items;
    return QCC_OK;
}

/* ---- In a method that is interpreted ---- */

typedef struct runner {
    ir_host_runner base;
    ir_table callbacks; /* By node. */
} runner;

static qcc_status run_node(const ir_host_runner *base, ir_evaluation *e, ir_evaluator *evaluate)
{
    const ir_node *n = e->node;
    const callback *c = ir_pointer_find(&((const runner *)base)->callbacks, n);
    if (!c)
        return evaluate(e);
    IR_LIST(qcc_array) arrays = {0};
    for (int i = 0; i < n->arg_count; i++) {
        rt_tensor *const *parts = e->args[i]->parts[0] ? e->args[i]->parts : &e->args[i];
        for (int part = 0; part < (e->args[i]->parts[0] ? RT_PART_COUNT : 1); part++)
            IR_PUSH(e->arena, arrays, rt_tensor_array(parts[part], NULL));
    }
    for (int i = 0; i < n->results.count; i++)
        IR_PUSH(e->arena, arrays, rt_tensor_array(ir_new_result(e, i), NULL));
    ir_dim_list sizes = ir_host_sizes(e->arena, n);
    int64_t *numbers = IR_ARRAY(e->arena, int64_t, sizes.count);
    for (int i = 0; i < sizes.count; i++)
        numbers[i] = ir_evaluate_dim(e, sizes.items[i]);
    rt_routine_call call = {arrays.count - n->results.count, arrays.count, arrays.items, numbers};
    return call_back(c, &call, ir_alloc(e->arena, 1, room_for(c, &call)), ir_ctx(n)->error);
}

qcc_status api_add_host_runner(qcc_program *program, const qcc_options *options)
{
    runner *r = IR_NEW(program->arena, runner);
    *r = (runner){{run_node}, {program->arena}};
    IR_EACH_NESTED_NODE (n, program->interpreted->graph) {
        callback *c = NULL;
        if (ir_is_on_host(n))
            RT_TRY(find_callback(program->arena, n, options, &c));
        if (c)
            *ir_pointer_place(&r->callbacks, n) = c;
    }
    program->host_runner = &r->base;
    return QCC_OK;
}
