/* Slice and Pad, any of whose numbers may depend on data. */
#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

/* Operands that have one number for each of some axes. */
typedef struct listing {
    onnx_list axes; /* By default, the first axes. */
    int axes_input, count;
} listing;

/* Has a run check axes that depend on data. Each must match itself and no other. */
static void require_axes(onnx_call *c, ir_value *given, int rank)
{
    ir_builder *b = c->b;
    ir_value *axes = onnx_merge_from(c, ir_cast(b, given, QCC_I64), 0);
    ir_value *within = IR_BUILD(b, clamp, axes, onnx_i64(c, -rank), onnx_i64(c, rank - 1));
    ir_value *places = IR_BUILD(b, remainder, axes, onnx_i64(c, rank));
    ir_value *matches = IR_BUILD(b, eq, onnx_unsqueeze(c, places, 1), places);
    ir_dim count = onnx_element_count(c, axes);
    ir_value *is_itself = IR_BUILD(b, eq, onnx_diagonals(c, count, count), onnx_i64(c, 0));
    onnx_require(c,
                 IR_BUILD(b, logical_and, IR_BUILD(b, eq, within, axes),
                          IR_BUILD(b, eq, matches, is_itself)),
                 "expected 'axes' to be different axes of the input");
}

static listing list_axes(onnx_call *c, int input, int count)
{
    int rank = onnx_rank(c->x[0]);
    listing l = {onnx_open_sizes(c, input, "axes", count), input, count};
    if (!l.axes.given && count)
        onnx_axis(c, count - 1, rank);
    else if (!onnx_is_open(l.axes))
        onnx_axis_set(c, l.axes, rank);
    else
        require_axes(c, c->x[input], rank);
    return l;
}

/* The place of an axis in the list, or -1. The list must not be open. */
static int position_of(onnx_call *c, const listing *l, int axis)
{
    for (int i = 0; i < l->count; i++)
        if ((l->axes.given ? onnx_axis(c, l->axes.items[i]->constant, onnx_rank(c->x[0])) : i) ==
            axis)
            return i;
    return -1;
}

/* The i64 scalar that `numbers`, which are input `input`, give an axis, from item `offset` on. */
static ir_value *number_for(onnx_call *c, const listing *l, int axis, onnx_list numbers, int input,
                            int offset, int64_t otherwise)
{
    ir_value *number = onnx_i64(c, otherwise), *rank = onnx_i64(c, onnx_rank(c->x[0]));
    if (numbers.given && !onnx_is_open(l->axes))
        return onnx_size_item(c, numbers, input, offset + position_of(c, l, axis));
    for (int i = 0; numbers.given && i < l->count; i++) {
        ir_value *listed =
            IR_BUILD(c->b, remainder, onnx_size_item(c, l->axes, l->axes_input, i), rank);
        ir_value *is_it = IR_BUILD(c->b, eq, listed, onnx_i64(c, axis));
        number =
            IR_BUILD(c->b, where, is_it, onnx_size_item(c, numbers, input, offset + i), number);
    }
    return number;
}

/* ---- Slice ---- */

typedef struct slicing {
    listing listing;
    onnx_list starts, ends, steps;
} slicing;

/* Counts a negative bound from the end, and clamps it. */
static ir_value *place_bound(onnx_call *c, ir_value *bound, ir_value *size, ir_value *low,
                             ir_value *high)
{
    ir_value *from_end = IR_BUILD(c->b, add, bound, size);
    bound = IR_BUILD(c->b, where, IR_BUILD(c->b, lt, bound, onnx_i64(c, 0)), from_end, bound);
    return IR_BUILD(c->b, clamp, bound, low, high);
}

static ir_value *late_slice(onnx_call *c, const slicing *s, ir_value *x, int axis)
{
    ir_builder *b = c->b;
    const listing *l = &s->listing;
    ir_value *zero = onnx_i64(c, 0), *size = ir_dim_value(b, QCC_I64, onnx_dim(c, x, axis));
    ir_value *step = number_for(c, l, axis, s->steps, 4, 0, 1),
             *longest = onnx_i64(c, RT_MAX_ELEMENTS);
    step = IR_BUILD(b, clamp, step, IR_BUILD(b, neg, longest), longest);
    ir_value *direction = IR_BUILD(b, sign, step), *low = IR_BUILD(b, minimum, direction, zero);
    ir_value *high = IR_BUILD(b, add, size, low);
    ir_value *start = place_bound(c, number_for(c, l, axis, s->starts, 1, 0, 0), size, zero, high);
    ir_value *end =
        place_bound(c, number_for(c, l, axis, s->ends, 2, 0, INT64_MAX), size, low, high);
    ir_value *span = IR_BUILD(b, sub, end, start);
    span = IR_BUILD(b, add, span, IR_BUILD(b, sub, step, direction));
    ir_dim count = onnx_bind(c, IR_BUILD(b, relu, IR_BUILD(b, div, span, step)));
    /* By indices and not as a view, so that a loop whose slice moves along stays bound. */
    ir_value *offsets = IR_BUILD(b, mul, onnx_arange(c, count), step);
    return onnx_select(c, x, IR_BUILD(b, add, offsets, start), axis);
}

static ir_value *slice_axis(onnx_call *c, const slicing *s, ir_value *x, int axis)
{
    if (onnx_is_open(s->listing.axes))
        return late_slice(c, s, x, axis);
    int i = position_of(c, &s->listing, axis);
    if (i < 0)
        return x;
    ir_dim step = s->steps.given ? s->steps.items[i] : onnx_size(c, 1);
    if (!s->starts.items[i] || !s->ends.items[i] || !step || !ir_dim_is_const(step))
        return late_slice(c, s, x, axis);
    return ir_slice(c->b, x, axis, s->starts.items[i], s->ends.items[i], step->constant);
}

static ir_value *slice(onnx_call *c)
{
    slicing s = {.starts = onnx_open_sizes(c, 1, "starts", -1)};
    s.ends = onnx_open_sizes(c, 2, "ends", s.starts.count);
    s.steps = onnx_open_sizes(c, 4, "steps", s.starts.count);
    if (!s.starts.given || !s.ends.given)
        return onnx_invalid(c, "expected 'starts' and 'ends'");
    s.listing = list_axes(c, 3, s.starts.count);
    ir_value *y = c->x[0];
    for (int axis = 0; onnx_ok(c) && axis < onnx_rank(y); axis++)
        y = slice_axis(c, &s, y, axis);
    return y;
}

/* ---- Pad ---- */

/* NULL if it depends on data. */
static ir_dim known_padding(onnx_call *c, const listing *l, int axis, onnx_list pads, int offset)
{
    if (onnx_is_open(l->axes))
        return NULL;
    int i = position_of(c, l, axis);
    return i < 0 ? onnx_size(c, 0) : pads.items[offset + i];
}

/* No symbol is negative, so a number that may be is the difference of two. */
static ir_dim bind_signed(onnx_call *c, ir_value *number)
{
    ir_dim above = onnx_bind(c, IR_BUILD(c->b, relu, number));
    return ir_dim_sub(c->ctx, above,
                      onnx_bind(c, IR_BUILD(c->b, relu, IR_BUILD(c->b, neg, number))));
}

/* If data decides either padding, the new size is one symbol, which keeps later formulas short. */
static void pad_axis(onnx_call *c, const listing *l, int axis, onnx_list pads, ir_dim *before,
                     ir_dim *after)
{
    *before = known_padding(c, l, axis, pads, 0);
    *after = known_padding(c, l, axis, pads, l->count);
    if (*before && *after)
        return;
    ir_dim old = onnx_dim(c, c->x[0], axis);
    ir_value *leading = number_for(c, l, axis, pads, 1, 0, 0);
    ir_value *both = IR_BUILD(c->b, add, leading, number_for(c, l, axis, pads, 1, l->count, 0));
    ir_dim size = onnx_bind(c, IR_BUILD(c->b, add, both, ir_dim_value(c->b, QCC_I64, old)));
    *before = *before ? *before : bind_signed(c, leading);
    *after = ir_dim_sub(c->ctx, ir_dim_sub(c->ctx, size, old), *before);
}

static ir_value *pad(onnx_call *c)
{
    ir_value *x = c->x[0], *value = c->x[2];
    int rank = onnx_rank(x), count = c->x[3] ? onnx_open_sizes(c, 3, "axes", -1).count : rank;
    onnx_list pads = onnx_open_sizes(c, 1, "pads", 2 * count);
    if (!pads.given)
        return onnx_invalid(c, "expected 'pads'");
    listing l = list_axes(c, 3, count);
    ir_dim before[QCC_MAX_RANK], after[QCC_MAX_RANK];
    for (int axis = 0; onnx_ok(c) && axis < rank; axis++)
        pad_axis(c, &l, axis, pads, &before[axis], &after[axis]);
    if (onnx_has(c, "value"))
        value = ir_cast(c->b, ir_scalar(c->b, QCC_F32, onnx_float(c, "value", 0)), x->type->dtype);
    bool zero = ir_is_all(value, 0) || ir_dim_is(onnx_element_count(c, value), 0);
    return ir_build(c->b, &ir_op_pad, IR_ARGS(x, zero ? NULL : onnx_as_scalar(c, value)),
                    IR_ATTRS(IR_DIMS("before", rank, before), IR_DIMS("after", rank, after),
                             onnx_same_choice(c, &ir_op_pad, "mode", "mode")));
}

const onnx_operator onnx_slice_operators[] = {
    {"Pad", pad, 1, 4},
    {"Slice", slice, 1, 5},
    {0},
};
