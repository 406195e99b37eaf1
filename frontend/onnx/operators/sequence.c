/* The operators on sequences that exporters write for lists of tensors. */
#include "frontend/onnx/control/sequence.h"

#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

#include <inttypes.h>

/* The most items in a sequence that is kept item by item. */
enum { MOST_LISTED = 1024 };

static const onnx_sequence *given_sequence(onnx_call *c)
{
    static const onnx_sequence empty = {ONNX_LISTED};
    const onnx_sequence *s = onnx_sequence_of(c, c->x[0]);
    if (!s)
        onnx_invalid(c, "expected a sequence for the first input");
    return s ? s : &empty;
}

static bool has_items(onnx_call *c, const onnx_sequence *s)
{
    if (s->form == ONNX_LISTED && !s->items.count)
        onnx_invalid(c, "expected a sequence with some items, but it is empty");
    return onnx_ok(c);
}

/* The place in a listed sequence that an input names, from 0 to `last`; or -1 if only a run can
 * tell. */
static int known_position(onnx_call *c, const onnx_sequence *s, int input, int last)
{
    if (s->form != ONNX_LISTED)
        return -1;
    if (!c->x[input])
        return last;
    onnx_list given = onnx_open_sizes(c, input, "position", 1);
    if (!given.given || !given.items[0] || !ir_dim_is_const(given.items[0]))
        return -1;
    int64_t position = given.items[0]->constant;
    if (position < -s->items.count || position > last)
        onnx_invalid(c, "expected a position among %d items, found %" PRId64, s->items.count,
                     position);
    return onnx_ok(c) ? (int)(position < 0 ? position + s->items.count : position) : -1;
}

/* The list with `item` at `position`; or if that is NULL, without the one there. */
static ir_value *edit_list(onnx_call *c, ir_values old, int position, ir_value *item)
{
    IR_LIST(ir_value *) items = {0};
    for (int i = 0; i <= old.count; i++) {
        if (i == position && item)
            IR_PUSH(c->arena, items, item);
        if (i < old.count && (item || i != position))
            IR_PUSH(c->arena, items, old.items[i]);
    }
    return onnx_sequence_token(c, (onnx_sequence){ONNX_LISTED, IR_VALUES(items)});
}

/* ---- Making ---- */

static ir_value *sequence_construct(onnx_call *c)
{
    return onnx_sequence_token(c, (onnx_sequence){ONNX_LISTED, {c->input_count, c->x}});
}

static ir_value *sequence_insert(onnx_call *c)
{
    const onnx_sequence *s = given_sequence(c);
    int position =
        c->x[2] || s->items.count < MOST_LISTED ? known_position(c, s, 2, s->items.count) : -1;
    if (position >= 0)
        return edit_list(c, s->items, position, c->x[1]);
    if (c->x[2])
        return onnx_refuse(c,
                           "expected no position, or a constant one in a sequence of fixed length");
    return onnx_sequence_token(
        c, onnx_join_sequences(c, s, &(onnx_sequence){ONNX_LISTED, {1, &c->x[1]}}));
}

static ir_value *sequence_erase(onnx_call *c)
{
    const onnx_sequence *s = given_sequence(c);
    int position = has_items(c, s) ? known_position(c, s, 1, s->items.count - 1) : -1;
    if (position < 0)
        return onnx_refuse(c, "expected a constant position in a sequence of fixed length");
    return edit_list(c, s->items, position, NULL);
}

/* Parts of one length, but for a shorter last. */
static ir_value *even_lengths(onnx_call *c, ir_dim whole, ir_dim each)
{
    ir_dim count =
        ir_dim_div(c->ctx, ir_dim_add(c->ctx, whole, ir_dim_affine(c->ctx, each, 1, -1)), each);
    ir_value *length = ir_dim_value(c->b, QCC_I64, each),
             *starts = IR_BUILD(c->b, mul, onnx_arange(c, count), length);
    return IR_BUILD(c->b, minimum, IR_BUILD(c->b, sub, ir_dim_value(c->b, QCC_I64, whole), starts),
                    length);
}

static ir_value *split_to_sequence(onnx_call *c)
{
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), onnx_rank(c->x[0]));
    ir_value *whole = ir_move_axis(c->b, c->x[0], axis, 0);
    if (!c->x[1]) {
        whole = onnx_int(c, "keepdims", 1) ? onnx_unsqueeze(c, whole, axis + 1) : whole;
        return onnx_sequence_token(c, (onnx_sequence){ONNX_STACKED, .whole = whole});
    }
    onnx_expect_rank(c, 1, 0, 1);
    onnx_list each = onnx_rank(c->x[1]) ? (onnx_list){0} : onnx_bound_sizes(c, 1, "split", 1);
    ir_value *lengths = each.given ? even_lengths(c, onnx_dim(c, whole, 0), each.items[0])
                                   : ir_cast(c->b, c->x[1], QCC_I64);
    return onnx_sequence_token(
        c, (onnx_sequence){ONNX_RAGGED, .whole = whole, .lengths = lengths, .axis = axis});
}

/* ---- Reading ---- */

static ir_value *sequence_length(onnx_call *c)
{
    return ir_dim_value(c->b, QCC_I64, onnx_sequence_length(c, given_sequence(c)));
}

static ir_value *ragged_item(onnx_call *c, const onnx_sequence *s, ir_value *position)
{
    ir_value *starts = ir_build(c->b, &ir_op_cumsum, IR_ARGS(s->lengths),
                                IR_ATTRS(IR_INT("axis", 0), IR_INT("exclusive", true)));
    ir_value *start = onnx_select(c, starts, position, 0);
    ir_value *length = onnx_select(c, s->lengths, position, 0);
    const rt_tensor *known = ir_constant_of(onnx_fold(c->importer, length));
    ir_value *offsets =
        onnx_arange(c, known ? onnx_size(c, rt_get_integer(known, 0)) : onnx_bind(c, length));
    return ir_move_axis(c->b, onnx_select(c, s->whole, IR_BUILD(c->b, add, offsets, start), 0), 0,
                        s->axis);
}

static ir_value *sequence_at(onnx_call *c)
{
    const onnx_sequence *s = given_sequence(c);
    int known = has_items(c, s) ? known_position(c, s, 1, s->items.count - 1) : -1;
    if (!onnx_ok(c))
        return NULL;
    if (known >= 0 && s->items.items)
        return s->items.items[known];
    onnx_sequence whole = onnx_as_whole(c, s);
    ir_value *position = onnx_as_scalar(c, c->x[1]);
    return whole.form == ONNX_STACKED ? onnx_select(c, whole.whole, position, 0)
                                      : ragged_item(c, &whole, position);
}

static ir_value *concat_from_sequence(onnx_call *c)
{
    const onnx_sequence *s = given_sequence(c);
    int64_t axis = onnx_required(c, "axis", ONNX_AN_INT) ? onnx_int(c, "axis", 0) : 0;
    if (!has_items(c, s))
        return NULL;
    if (onnx_int(c, "new_axis", 0)) {
        ir_value *stack = onnx_stack(c, s);
        return ir_move_axis(c->b, stack, 0, onnx_axis(c, axis, onnx_rank(stack)));
    }
    if (s->form == ONNX_LISTED)
        return onnx_cat(c, s->items, axis);
    axis = onnx_axis(c, axis, onnx_rank(s->whole) - (s->form == ONNX_STACKED));
    return ir_move_axis(c->b, onnx_as_ragged(c, s, (int)axis).whole, 0, axis);
}

const onnx_operator onnx_sequence_operators[] = {
    {"ConcatFromSequence", concat_from_sequence, 1, 1, .sequence_inputs = 1},
    {"SequenceAt", sequence_at, 2, 2, .sequence_inputs = 1},
    {"SequenceConstruct", sequence_construct, 1, ONNX_ANY_NUMBER},
    {"SequenceEmpty", sequence_construct, 0, 0},
    {"SequenceErase", sequence_erase, 1, 2, .sequence_inputs = 1},
    {"SequenceInsert", sequence_insert, 2, 3, .sequence_inputs = 1},
    {"SequenceLength", sequence_length, 1, 1, .sequence_inputs = 1},
    {"SplitToSequence", split_to_sequence, 1, 2},
    {0},
};
