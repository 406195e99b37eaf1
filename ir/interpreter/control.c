#include "ir/interpreter/control.h"

#include "ir/infer.h"
#include "ir/region.h"
#include "runtime/context.h"

#include <string.h>

static void bind(const ir_evaluation *e, ir_dim symbol, int64_t size)
{
    *ir_pointer_place(e->bindings, symbol) = (void *)ir_dim_const(ir_ctx(e->node), size);
}

/* Binds the node's own symbols in the type of one of its results. */
static void bind_from(const ir_evaluation *e, int result, const rt_tensor *tensor)
{
    const ir_shape *shape = ir_shape_of(ir_result(e->node, result));
    for (int axis = 0; axis < shape->rank; axis++)
        if (ir_is_bound_by(e->node, shape->dims[axis]))
            bind(e, shape->dims[axis], tensor->dims[axis]);
}

qcc_status ir_evaluate_bind_size(ir_evaluation *e)
{
    const ir_attr *binds = ir_binds(e->node), *most = ir_attr_of(e->node, "most");
    int64_t limit = RT_MAX_ELEMENTS;
    if (most->count)
        limit = rt_min(limit, ir_evaluate_dim(e, most->dims[0]));
    for (int i = 0; i < binds->count; i++) {
        int64_t size = rt_get_integer(e->args[0], i);
        if (size < 0 || size > limit)
            return ir_bad_data(e, "%s",
                               rt_fault_text(&(rt_fault){RT_BAD_SIZE_MESSAGE, {limit, size}}).text);
        bind(e, binds->dims[i], size);
    }
    return QCC_OK;
}

qcc_status ir_evaluate_if(ir_evaluation *e)
{
    /* The condition is in the place of %self, which needs no tensor. */
    RT_TRY(ir_evaluate_graph(e, e->node->regions[rt_get_integer(e->args[0], 0) ? 0 : 1]));
    for (int i = 0; i < e->node->results.count; i++)
        bind_from(e, i, e->results[i]);
    return QCC_OK;
}

/* ---- Loops ---- */

typedef struct looping {
    ir_evaluation *e;
    int carried;
    rt_tensor **args; /* Of the body. */
    ir_arena *held;   /* Has the carried values. */
    ir_text *stacks;  /* By result: the bytes so far. */
} looping;

static qcc_status take_turn(looping *l, int64_t turn)
{
    const ir_node *n = l->e->node;
    RT_TRY(rt_check_cancelled(ir_ctx(n)->stop, ir_ctx(n)->error));
    ir_arena *arena = ir_arena_new(l->e->arena);
    rt_tensor **results = IR_ARRAY(arena, rt_tensor *, n->results.count);
    l->args[IR_TURN_PARAM] = ir_tensor_new(arena, QCC_I64, 0, NULL);
    rt_set_integer(l->args[IR_TURN_PARAM], 0, turn);
    RT_TRY(ir_evaluate_graph(&(ir_evaluation){n, l->args, results, arena, l->e->bindings},
                             n->regions[0]));
    for (int i = 0; i < l->carried; i++) {
        l->args[IR_FIRST_CARRIED_PARAM + i] = results[i];
        bind_from(l->e, i, results[i]);
    }
    for (int i = l->carried; i < n->results.count; i++)
        ir_write(&l->stacks[i], results[i]->data, rt_tensor_bytes(results[i]));
    ir_arena_free(l->held);
    l->held = arena;
    return QCC_OK;
}

static bool goes_on(const looping *l, int64_t turn)
{
    const ir_attr *turns = ir_attr_of(l->e->node, "turns");
    if (turns->count && turn >= ir_evaluate_dim(l->e, turns->dims[0]))
        return false;
    return !ir_int_attr(l->e->node, "while") || rt_get_integer(l->args[IR_FIRST_CARRIED_PARAM], 0);
}

qcc_status ir_evaluate_loop(ir_evaluation *e)
{
    const ir_node *n = e->node;
    looping l = {e, ir_carried_count(n),
                 IR_ARRAY(e->arena, rt_tensor *, n->regions[0]->params.count),
                 .stacks = IR_ARRAY(e->arena, ir_text, n->results.count)};
    for (int i = 0; i < n->arg_count; i++)
        l.args[IR_FIRST_CARRIED_PARAM + i] = e->args[i];
    for (int i = 0; i < l.carried; i++)
        bind_from(e, i, e->args[i]);
    for (int i = l.carried; i < n->results.count; i++)
        l.stacks[i] = (ir_text){e->arena};
    int64_t turn = 0;
    for (; goes_on(&l, turn); turn++)
        RT_TRY(take_turn(&l, turn));
    if (ir_turns_symbol(n))
        bind(e, ir_turns_symbol(n), turn);
    for (int i = 0; i < l.carried; i++)
        e->results[i] = l.args[IR_FIRST_CARRIED_PARAM + i];
    for (int i = l.carried; i < n->results.count; i++) {
        RT_TRY(ir_check_result_size(e, i));
        memcpy(ir_new_result(e, i)->data, ir_string(&l.stacks[i]), l.stacks[i].size);
    }
    return QCC_OK;
}
