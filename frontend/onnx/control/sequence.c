#include "frontend/onnx/control/sequence.h"

#include "frontend/onnx/operators/pieces.h"
#include "frontend/onnx/sizes/late.h"

/* A token's tensors are never released; what is left unused goes with the other dead nodes. */
static void hold(onnx_call *c, const ir_value *value)
{
    if (value)
        onnx_facts_of(c->importer, value)->holders++;
}

ir_value *onnx_sequence_token(onnx_call *c, onnx_sequence sequence)
{
    ir_arena *arena = c->importer->model->arena;
    ir_value *token = ir_constant(c->b, ir_tensor_new(c->arena, QCC_F32, 1, &(int64_t){0}));
    if (!token)
        return NULL;
    sequence.items.items = (ir_value **)ir_copy(arena, (const void *)sequence.items.items,
                                                (size_t)sequence.items.count, sizeof(ir_value *));
    for (int i = 0; i < sequence.items.count; i++)
        hold(c, sequence.items.items[i]);
    hold(c, sequence.whole);
    hold(c, sequence.lengths);
    onnx_facts_of(c->importer, token)->sequence = ir_copy(arena, &sequence, 1, sizeof sequence);
    return token;
}

const onnx_sequence *onnx_sequence_of(onnx_call *c, const ir_value *value)
{
    return value ? onnx_facts_of(c->importer, value)->sequence : NULL;
}

ir_dim onnx_sequence_length(onnx_call *c, const onnx_sequence *s)
{
    if (s->form == ONNX_LISTED)
        return onnx_size(c, s->items.count);
    return onnx_dim(c, s->form == ONNX_STACKED ? s->whole : s->lengths, 0);
}

/* ---- Forms ---- */

/* The reshape holds only if every item is as long as the longest. */
static ir_value *stack_ragged(onnx_call *c, const onnx_sequence *s)
{
    ir_value *lengths = onnx_pad_axis(c, s->lengths, 0, onnx_size(c, 1), onnx_size(c, 0), NULL);
    ir_value *longest =
        ir_build(c->b, &ir_op_amax, IR_ARGS(lengths), IR_ATTRS(IR_INTS("axes", 1, &(int64_t){0})));
    ir_shape joined = onnx_shape(c, s->whole), shape = ONNX_SHAPE(onnx_sequence_length(c, s));
    for (int axis = 0; axis < joined.rank; axis++)
        onnx_append(c, &shape, axis ? joined.dims[axis] : onnx_bind(c, longest));
    return ir_move_axis(c->b, ir_reshape(c->b, s->whole, shape), 1, s->axis + 1);
}

ir_value *onnx_stack(onnx_call *c, const onnx_sequence *s)
{
    if (s->form != ONNX_LISTED)
        return s->form == ONNX_STACKED ? s->whole : stack_ragged(c, s);
    ir_value **parts = IR_ARRAY(c->arena, ir_value *, s->items.count);
    for (int i = 0; i < s->items.count; i++)
        parts[i] = onnx_unsqueeze(c, s->items.items[i], 0);
    return onnx_cat(c, (ir_values){s->items.count, parts}, 0);
}

static onnx_sequence join_listed(onnx_call *c, ir_values items, int axis)
{
    ir_value **parts = IR_ARRAY(c->arena, ir_value *, items.count);
    ir_dim *lengths = IR_ARRAY(c->arena, ir_dim, items.count);
    for (int i = 0; i < items.count; i++) {
        parts[i] =
            ir_move_axis(c->b, items.items[i], onnx_axis(c, axis, onnx_rank(items.items[i])), 0);
        lengths[i] = onnx_dim(c, parts[i], 0);
    }
    ir_value *whole = onnx_cat(c, (ir_values){items.count, parts}, 0);
    return (onnx_sequence){ONNX_RAGGED, .whole = whole,
                           .lengths = onnx_vector(c, lengths, items.count), .axis = axis};
}

onnx_sequence onnx_as_ragged(onnx_call *c, const onnx_sequence *s, int axis)
{
    if (s->form == ONNX_LISTED)
        return join_listed(c, s->items, axis);
    if (s->form == ONNX_RAGGED && s->axis == axis)
        return *s;
    ir_value *stack = onnx_stack(c, s);
    stack = ir_move_axis(c->b, stack, onnx_axis(c, axis, onnx_rank(stack) - 1) + 1, onnx_ok(c));
    ir_shape old = onnx_shape(c, stack), shape = onnx_shape_from(c, old.dims + 1, old.rank - 1);
    shape.dims[0] = ir_dim_mul(c->ctx, old.dims[0], old.dims[1]);
    ir_value *whole = ir_reshape(c->b, stack, shape),
             *each = ir_dim_value(c->b, QCC_I64, old.dims[1]);
    return (onnx_sequence){ONNX_RAGGED, .whole = whole,
                           .lengths = ir_expand(c->b, each, ONNX_SHAPE(old.dims[0])), .axis = axis};
}

/* The first axis from `first` on along which two tensors may differ, counting from there; or -1. */
static int differing_axis(onnx_call *c, const ir_value *a, const ir_value *b, int first)
{
    for (int axis = first; axis < onnx_rank(a); axis++)
        if (onnx_shape(c, a).dims[axis] != onnx_shape(c, b).dims[axis])
            return axis - first;
    return -1;
}

onnx_sequence onnx_as_whole(onnx_call *c, const onnx_sequence *s)
{
    if (s->form != ONNX_LISTED)
        return *s;
    for (int i = 1; i < s->items.count; i++) {
        int axis = differing_axis(c, s->items.items[0], s->items.items[i], 0);
        if (axis >= 0)
            return join_listed(c, s->items, axis);
    }
    return (onnx_sequence){ONNX_STACKED, .whole = onnx_stack(c, s)};
}

onnx_sequence onnx_join_sequences(onnx_call *c, const onnx_sequence *first,
                                  const onnx_sequence *second)
{
    if (first->form == ONNX_LISTED && !first->items.count)
        return *second;
    onnx_sequence a = onnx_as_whole(c, first), b = onnx_as_whole(c, second);
    int axis = a.form == ONNX_RAGGED   ? a.axis
               : b.form == ONNX_RAGGED ? b.axis
                                       : differing_axis(c, a.whole, b.whole, 1);
    if (axis >= 0) {
        a = onnx_as_ragged(c, &a, axis);
        b = onnx_as_ragged(c, &b, axis);
        a.lengths = onnx_cat(c, IR_ARGS(a.lengths, b.lengths), 0);
    }
    a.whole = onnx_cat(c, IR_ARGS(a.whole, b.whole), 0);
    return a;
}
