/* The body is first built for the types of the first values. If it returns others, the loop's
 * outline is widened to allow them, and the body is built again. Each attempt widens something, or
 * is the last. */
#include "frontend/onnx/control/loop.h"

#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/sizes/late.h"
#include "ir/region.h"

typedef struct outline {
    const onnx_loop *loop;
    bool is_while;
    unsigned *varying; /* By carried value: a bit for each axis whose size changes. */
    /* By stack: set if the size of its items is found only in the body. No stack can take such
     * items, so their elements are joined in one carried vector, and their shape is carried in
     * another. */
    const ir_type **gathered;
} outline;

typedef struct attempt {
    IR_LIST(ir_value *) first, params, returned;
    ir_dim_list binds;
    ir_builder body;
    bool has_widened;
} attempt;

static ir_value *as_condition(onnx_call *c, ir_value *x)
{
    ir_dim count = onnx_element_count(c, x);
    if (onnx_dtype_of(x) != QCC_BOOL || count->low > 1 || count->high < 1)
        return onnx_invalid(c, "expected one bool for the condition");
    return ir_reshape(c->b, x, (ir_shape){0});
}

/* ---- The start of a turn ---- */

static void list_first_values(onnx_call *c, const outline *o, attempt *a)
{
    const onnx_loop *loop = o->loop;
    if (o->is_while)
        IR_PUSH(c->arena, a->first,
                loop->condition ? as_condition(c, loop->condition) : ir_scalar(c->b, QCC_BOOL, 1));
    for (int i = 0; i < loop->first.count; i++)
        IR_PUSH(c->arena, a->first, loop->first.items[i]);
    for (int i = 0; i < loop->stack_count; i++) {
        const ir_type *item = o->gathered[i];
        if (!item)
            continue;
        IR_PUSH(c->arena, a->first,
                ir_expand(c->b, ir_scalar(c->b, item->dtype, 0), ONNX_SHAPE(onnx_size(c, 0))));
        IR_PUSH(c->arena, a->first,
                ir_expand(c->b, onnx_i64(c, 0), ONNX_SHAPE(onnx_size(c, item->shape.rank))));
    }
}

static unsigned varying_axes(const outline *o, int position)
{
    int index = position - o->is_while, count = o->loop->first.count;
    return index < 0 ? 0 : index < count ? o->varying[index] : (index - count) % 2 == 0;
}

static void add_params(onnx_call *c, const outline *o, attempt *a)
{
    for (int i = 0; i < a->first.count; i++) {
        ir_shape shape = onnx_shape(c, a->first.items[i]);
        for (int axis = 0; axis < shape.rank; axis++)
            if (varying_axes(o, i) >> axis & 1) {
                shape.dims[axis] = onnx_new_symbol(c, "size");
                IR_PUSH(c->arena, a->binds, shape.dims[axis]);
            }
        const ir_type *type = ir_tensor_type(c->ctx, onnx_dtype_of(a->first.items[i]), shape);
        IR_PUSH(c->arena, a->params, ir_add_param(c->b->graph, type, NULL));
    }
}

/* ---- Its end ---- */

static void return_condition(onnx_call *c, outline *o, attempt *a, ir_value *goes_on)
{
    ir_value *flag = as_condition(c, goes_on);
    if (o->is_while)
        IR_PUSH(c->arena, a->returned, flag);
    else if (!ir_is_all(goes_on, 1))
        o->is_while = a->has_widened = true;
}

static void return_carried(onnx_call *c, outline *o, attempt *a, int index, const ir_value *param,
                           ir_value *value)
{
    ir_shape shape = onnx_shape(c, value), before = onnx_shape(c, param);
    if (shape.rank != before.rank || onnx_dtype_of(value) != onnx_dtype_of(param))
        onnx_refuse(
            c, "expected carried value %d to keep its rank and element type, but %s becomes %s",
            index + 1, ir_type_text(c->ctx, param->type), ir_type_text(c->ctx, value->type));
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != before.dims[axis] && !(o->varying[index] >> axis & 1)) {
            o->varying[index] |= 1U << axis;
            a->has_widened = true;
        }
    IR_PUSH(c->arena, a->returned, value);
}

static bool has_local_size(const onnx_call *c, const ir_value *value)
{
    for (int axis = 0; axis < onnx_rank(value); axis++)
        if (onnx_is_local(c->importer->scope, ir_shape_of(value)->dims[axis]))
            return true;
    return false;
}

static void return_gathered(onnx_call *c, attempt *a, ir_value *item)
{
    ir_shape shape = onnx_shape(c, item);
    ir_value *so_far = a->params.items[a->returned.count];
    ir_value *last_sizes = a->params.items[a->returned.count + 1];
    ir_value *sizes = ir_build(c->b, &ir_op_sizes, IR_NO_ARGS,
                               IR_ATTRS(IR_DIMS("values", shape.rank, shape.dims)));
    ir_value *is_first =
        IR_BUILD(c->b, eq, c->b->graph->params.items[IR_TURN_PARAM], onnx_i64(c, 0));
    onnx_require(c, IR_BUILD(c->b, logical_or, is_first, IR_BUILD(c->b, eq, sizes, last_sizes)),
                 "expected a scan output to have the same shape in every turn");
    ir_value *flat = ir_reshape(c->b, item, ONNX_SHAPE(onnx_element_count(c, item)));
    IR_PUSH(c->arena, a->returned,
            ir_build(c->b, &ir_op_cat, IR_ARGS(so_far, flat), IR_ATTRS(IR_INT("axis", 0))));
    IR_PUSH(c->arena, a->returned, sizes);
}

static void return_stacked(onnx_call *c, outline *o, attempt *a, ir_value *const *items)
{
    int count = o->loop->stack_count;
    for (int i = 0; i < count; i++)
        if (!o->gathered[i] && has_local_size(c, items[i])) {
            o->gathered[i] = items[i]->type;
            a->has_widened = true;
        }
    for (int i = 0; i < count && !a->has_widened; i++)
        if (o->gathered[i])
            return_gathered(c, a, items[i]);
    for (int i = 0; i < count; i++)
        if (!o->gathered[i])
            IR_PUSH(c->arena, a->returned, items[i]);
}

static void build_body(onnx_call *c, outline *o, attempt *a)
{
    const onnx_loop *loop = o->loop;
    add_params(c, o, a);
    int offset = o->is_while;
    onnx_turn turn = {c->b->graph->params.items[IR_TURN_PARAM], ir_scalar(c->b, QCC_BOOL, 1),
                      IR_ARRAY(c->arena, ir_value *, loop->first.count),
                      IR_ARRAY(c->arena, ir_value *, loop->stack_count)};
    for (int i = 0; i < loop->first.count; i++)
        turn.carried[i] = a->params.items[offset + i];
    c->importer->scope->turn = turn.number;
    if (onnx_ok(c))
        loop->build(c, loop->data, &turn);
    if (!onnx_ok(c))
        return;
    return_condition(c, o, a, turn.goes_on);
    for (int i = 0; i < loop->first.count; i++)
        return_carried(c, o, a, i, a->params.items[offset + i], turn.carried[i]);
    return_stacked(c, o, a, turn.stacked);
    ir_return(c->b, IR_VALUES(a->returned));
}

static attempt try_outline(onnx_call *c, outline *o)
{
    attempt a = {0};
    list_first_values(c, o, &a);
    onnx_outside outside = onnx_enter_region(c, ir_begin_loop_body(c->b));
    build_body(c, o, &a);
    a.body = onnx_leave_region(c, outside);
    return a;
}

/* ---- After the loop ---- */

static ir_value *stack_gathered(onnx_call *c, const ir_type *item, ir_dim turns, ir_value *elements,
                                ir_value *sizes)
{
    ir_shape shape = ONNX_SHAPE(turns);
    for (int axis = 0; axis < item->shape.rank; axis++) {
        ir_dim dim = item->shape.dims[axis];
        onnx_append(c, &shape,
                    ir_dim_is_const(dim) ? dim : onnx_bind(c, onnx_item(c, sizes, axis)));
    }
    return ir_reshape(c->b, elements, shape);
}

static void take_results(onnx_call *c, const outline *o, const ir_node *n, ir_dim turns,
                         ir_value **results)
{
    const onnx_loop *loop = o->loop;
    int next = o->is_while, next_stack = ir_carried_count(n);
    for (int i = 0; i < loop->first.count; i++)
        *results++ = ir_result(n, next++);
    for (int i = 0; i < loop->stack_count; i++, next += o->gathered[i - 1] ? 2 : 0)
        *results++ = o->gathered[i] ? stack_gathered(c, o->gathered[i], turns, ir_result(n, next),
                                                     ir_result(n, next + 1))
                                    : ir_result(n, next_stack++);
}

ir_value **onnx_build_loop(onnx_call *c, const onnx_loop *loop)
{
    ir_value **results = IR_ARRAY(c->arena, ir_value *, loop->first.count + loop->stack_count);
    outline o = {loop, !loop->turns || (loop->condition && !ir_is_all(loop->condition, 1)),
                 IR_ARRAY(c->arena, unsigned, loop->first.count),
                 IR_ARRAY(c->arena, const ir_type *, loop->stack_count)};
    if (!onnx_ok(c))
        return results;
    attempt a = try_outline(c, &o);
    while (a.has_widened && a.body.status == QCC_OK) {
        ir_discard_region(a.body.graph);
        a = try_outline(c, &o);
    }
    for (int i = 0; i < a.binds.count; i++) /* A bound size keeps its last value after the loop. */
        *ir_pointer_place(&c->importer->scope->symbols, a.binds.items[i]) = c->importer;
    ir_dim turns = o.is_while && loop->stack_count ? onnx_new_symbol(c, "turns") : loop->turns;
    if (turns != loop->turns)
        IR_PUSH(c->arena, a.binds, turns);
    const ir_node *n = ir_build_loop(c->b, IR_VALUES(a.first), &a.body,
                                     IR_ATTRS(IR_DIMS("turns", loop->turns != NULL, &loop->turns),
                                              IR_INT("while", o.is_while),
                                              IR_DIMS("binds", a.binds.count, a.binds.items)));
    if (n)
        take_results(c, &o, n, turns, results);
    return results;
}
