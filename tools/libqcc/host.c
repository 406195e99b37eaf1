/* Calling the host's code for one node. */
#include "ir/ops/custom.h"
#include "tools/libqcc/partition.h"

#include <string.h>

struct api_host_call {
    api_host_op op;
    const char *name, *node, *place;
    /* The inputs and then the attributes, as far as they are the same in every run. */
    IR_LIST(qcc_array) arrays;
    int input_count;
    const int *params; /* By input: which of the stage's it is, or -1 for a constant. */
    /* The elements, in turn, of the attributes that depend on a run's sizes and so have no data. */
    const rt_size *sizes;
    int size_count;
};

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

/* ---- Before any run ---- */

static void add_inputs(ir_arena *arena, api_host_call *call, const ir_node *n)
{
    IR_LIST(int) params = {0};
    for (int i = 0; i < n->arg_count; i++) {
        rt_tensor *tensor = ir_constant_of(ir_arg(n, i));
        rt_tensor_assign(ir_tensor_holder(arena), tensor);
        bool packed = tensor && tensor->parts[0];
        for (int part = 0; part < (packed ? RT_PART_COUNT : 1); part++) {
            IR_PUSH(arena, params, tensor ? -1 : ir_arg(n, i)->index - 1);
            IR_PUSH(arena, call->arrays,
                    tensor ? rt_tensor_array(packed ? tensor->parts[part] : tensor, NULL)
                           : (qcc_array){0});
        }
    }
    call->params = params.items;
    call->input_count = params.count;
}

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

qcc_status api_prepare_host_call(qcc_program *program, const ir_method *method,
                                 const api_host_op *op)
{
    ir_arena *arena = program->arena;
    const ir_node *n = method->graph->last->previous;
    api_host_call *call = IR_NEW(arena, api_host_call);
    *call = (api_host_call){*op, ir_strdup(arena, ir_host_op_name(n)),
                            ir_strdup(arena, ir_node_label(n)), ir_loc_text(arena, n->loc)};
    add_inputs(arena, call, n);
    IR_LIST(ir_dim) dims = {0};
    ir_attrs attrs = ir_host_attrs(n);
    for (int i = 0; i < attrs.count; i++) {
        qcc_array array = attribute_array(arena, &attrs.items[i]);
        array.name = ir_strdup(arena, attrs.items[i].name);
        IR_PUSH(arena, call->arrays, array);
        for (int j = 0; !array.data && j < attrs.items[i].count; j++)
            IR_PUSH(arena, dims, attrs.items[i].dims[j]);
    }
    rt_size *sizes = IR_ARRAY(arena, rt_size, dims.count);
    RT_TRY(cg_plan_sizes(method, arena, &program->code.plan, dims.items, dims.count, sizes));
    call->sizes = sizes;
    call->size_count = dims.count;
    program->host = call;
    api_describe_plan(program, method->graph);
    return QCC_OK;
}

/* ---- In a run ---- */

/* The bytes that an output takes up, or -1 if it is impossible. */
static int64_t room_for(const qcc_array *array)
{
    size_t bytes = rt_array_bytes(array);
    return bytes == SIZE_MAX ? -1 : rt_round_up((int64_t)bytes, RT_ALIGNMENT);
}

static qcc_status place_outputs(rt_context *c, void **data, qcc_error *error)
{
    int64_t total = 0;
    for (int i = 0; i < c->plan->outputs.count; i++) {
        c->outputs[i].name = NULL;
        int64_t room = room_for(&c->outputs[i]);
        if (room < 0 || room > RT_MAX_ELEMENTS - total)
            return rt_fail(error, QCC_NO_MEMORY, c->plan->place,
                           "these inputs need over 1 TiB of memory");
        total += room;
    }
    if (!rt_reserve(c->allocator, &c->results[c->turn], (size_t)total))
        return rt_no_memory(error);
    char *next = c->results[c->turn].data;
    for (int i = 0; i < c->plan->outputs.count; next += room_for(&c->outputs[i++]))
        c->outputs[i].data = data[i] = next;
    return QCC_OK;
}

static void fill_arrays(const api_host_call *call, const rt_context *c, qcc_array *arrays,
                        int64_t *sizes)
{
    for (int i = 0; i < call->size_count; i++)
        sizes[i] = c->sizes[call->sizes[i]];
    for (int i = 0; i < call->arrays.count; i++) {
        arrays[i] = call->arrays.items[i];
        if (i < call->input_count && call->params[i] >= 0) {
            arrays[i] = c->inputs[call->params[i]];
            arrays[i].name = NULL;
        } else if (!arrays[i].data) {
            arrays[i].data = sizes;
            sizes += rt_element_count(arrays[i].rank, arrays[i].shape);
        }
    }
}

static qcc_status invoke(const api_host_call *call, const qcc_host_call *given, qcc_error *error)
{
    qcc_error cause;
    cause.message[0] = '\0';
    qcc_status status = call->op.fn(call->op.user, given, &cause);
    if (status == QCC_OK)
        return QCC_OK;
    cause.message[sizeof cause.message - 1] = '\0';
    return rt_fail(error, status, call->place, "%s in '%s': %s", call->name, call->node,
                   *cause.message ? cause.message : "the host's callback failed");
}

qcc_status api_call_host(const api_host_call *call, rt_context *runtime, qcc_error *error)
{
    size_t array_count = (size_t)call->arrays.count, inputs = (size_t)call->input_count;
    size_t outputs = (size_t)runtime->plan->outputs.count;
    size_t bytes = array_count * sizeof(qcc_array) + (size_t)call->size_count * sizeof(int64_t) +
                   outputs * sizeof(void *);
    if (!rt_reserve(runtime->allocator, &runtime->scratch, bytes))
        return rt_no_memory(error);
    qcc_array *arrays = (qcc_array *)runtime->scratch.data;
    int64_t *sizes = (int64_t *)(arrays + array_count);
    void **data = (void **)(sizes + call->size_count);
    fill_arrays(call, runtime, arrays, sizes);
    RT_TRY(place_outputs(runtime, data, error));
    qcc_host_call given = {call->name,       call->node, arrays + inputs,      arrays,
                           runtime->outputs, data,       array_count - inputs, inputs,
                           outputs};
    RT_TRY(invoke(call, &given, error));
    runtime->turn ^= 1;
    return QCC_OK;
}
