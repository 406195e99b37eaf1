/* Padding, which reads each element of its result from a position folded back into the operand. */
#include "ir/builder.h"
#include "ir/infer.h"
#include "ir/ops/index.h"

typedef enum pad_mode { CONSTANT, REFLECT, EDGE, WRAP } pad_mode;
static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};

typedef struct padded_axis {
    ir_dim first, kept; /* What cropping leaves of the operand. */
    ir_dim added;       /* The padding before that. */
    bool grows;         /* False if it is sure to be only cropped. */
} padded_axis;

static padded_axis axis_of(const ir_node *n, int axis)
{
    ir_context *ctx = ir_ctx(n);
    ir_dim before = ir_attr_of(n, "before")->dims[axis], after = ir_attr_of(n, "after")->dims[axis];
    ir_dim zero = ir_dim_const(ctx, 0), size = ir_arg_shape(n, 0)->dims[axis];
    bool grows = before->high > 0 || after->high > 0;
    /* A constant does not depend on the elements beside it, so cropping is only a shift. */
    if (ir_int_attr(n, "mode") == CONSTANT)
        return (padded_axis){zero, size, before, grows};
    ir_dim added = ir_dim_max(ctx, before, zero), first = ir_dim_sub(ctx, added, before);
    ir_dim end = ir_dim_add(ctx, size, ir_dim_min(ctx, after, zero));
    return (padded_axis){first, ir_dim_sub(ctx, end, first), added, grows};
}

static bool is_all_padding(const ir_node *n)
{
    return ir_int_attr(n, "mode") == CONSTANT &&
           ir_dim_is(ir_shape_count(ir_ctx(n), ir_arg_shape(n, 0)), 0);
}

static qcc_status infer_pad(ir_node *n)
{
    ir_shape shape = *ir_arg_shape(n, 0);
    RT_TRY(ir_expect_item_per_axis(n, "before"));
    RT_TRY(ir_expect_item_per_axis(n, "after"));
    if (ir_arg(n, 1))
        RT_TRY(ir_expect_rank(n, 1, 0, 0));
    for (int i = 0; i < shape.rank; i++) {
        ir_dim size = ir_dim_add(ir_ctx(n), shape.dims[i], ir_attr_of(n, "before")->dims[i]);
        shape.dims[i] = ir_dim_add(ir_ctx(n), size, ir_attr_of(n, "after")->dims[i]);
    }
    RT_TRY(ir_yield_tensor(n, ir_arg_dtype(n, 0), shape));
    bool may_join = n->op == &ir_op_pad && ir_int_attr(n, "mode") == CONSTANT;
    for (int i = 0; i < shape.rank && !may_join && !is_all_padding(n); i++)
        if (axis_of(n, i).grows)
            RT_TRY(ir_expect_elements(n, "the size of a padded axis", axis_of(n, i).kept, &shape));
    return QCC_OK;
}

/* `at` modulo `period`, from 0 up. */
static ir_term cycle(ir_formula *f, ir_term at, ir_term period)
{
    ir_term rest = ir_binary(f, IR_REM, at, period);
    ir_term negative = ir_with(f, IR_LESS, rest, 0);
    return ir_select(f, negative, ir_binary(f, IR_ADD, rest, period), rest);
}

/* The position within `size` elements that stands for `at`. */
static ir_term fold(ir_formula *f, pad_mode mode, ir_term at, ir_dim size)
{
    ir_dim one = ir_dim_const(f->ctx, 1), last = ir_dim_sub(f->ctx, size, one);
    if (mode == WRAP)
        return cycle(f, at, ir_size(f, ir_dim_max(f->ctx, size, one)));
    if (mode == REFLECT) {
        ir_term period = ir_size(f, ir_dim_max(f->ctx, ir_dim_add(f->ctx, last, last), one));
        at = cycle(f, at, period);
        return ir_binary(f, IR_MIN, at, ir_binary(f, IR_SUB, period, at));
    }
    at = ir_with(f, IR_MAX, at, 0);
    return ir_binary(f, IR_MIN, at, ir_size(f, last));
}

static ir_term shift(ir_formula *f, ir_primitive direction, ir_term at, ir_dim by)
{
    return ir_dim_is(by, 0) ? at : ir_binary(f, direction, at, ir_size(f, by));
}

static ir_term pad(ir_formula *f, const ir_value *y, const ir_term *x)
{
    const ir_node *n = y->node;
    pad_mode mode = (pad_mode)ir_int_attr(n, "mode");
    qcc_dtype dtype = y->type->dtype;
    ir_term value = ir_arg(n, 1) ? x[1] : ir_identity(f, IR_SUM, dtype);
    if (is_all_padding(n))
        return value;
    ir_term source[QCC_MAX_RANK], inside = ir_integer(f, QCC_BOOL, true);
    for (int i = 0; i < ir_shape_of(y)->rank; i++) {
        padded_axis axis = axis_of(n, i);
        ir_term at = shift(f, IR_SUB, ir_coordinate(f, y, i), axis.added);
        ir_term folded = axis.grows ? fold(f, mode, at, axis.kept) : at;
        if (axis.grows && mode == CONSTANT)
            inside = ir_binary(f, IR_AND, inside, ir_binary(f, IR_EQUAL, folded, at));
        source[i] = shift(f, IR_ADD, folded, axis.first);
    }
    ir_term element = ir_load(f, ir_arg(n, 0), source);
    return mode == CONSTANT ? ir_select(f, inside, element, value) : element;
}

/* Pads `x` as the node says, but to `size` along an axis, unless the axis is -1. */
static ir_value *extend(ir_builder *b, const ir_node *n, ir_values args, int axis, ir_dim size)
{
    if (b->status != QCC_OK)
        return NULL;
    ir_attr after = *ir_attr_of(n, "after");
    ir_dim *amounts = (ir_dim *)ir_copy(b->graph->arena, (const void *)after.dims,
                                        (size_t)after.count, sizeof(ir_dim));
    if (axis >= 0) {
        ir_dim rest = ir_dim_sub(ir_ctx(n), size, ir_attr_of(n, "before")->dims[axis]);
        amounts[axis] = ir_dim_sub(ir_ctx(n), rest, ir_shape_of(args.items[0])->dims[axis]);
    }
    after.dims = amounts;
    return ir_build(b, &ir_op_extend, args,
                    IR_ATTRS(*ir_attr_of(n, "before"), after, *ir_attr_of(n, "mode")));
}

/* An operand that is empty has no position to read. So where it may be, the result joins two parts
 * of which each run needs only one: the padded operand, and padding alone. */
static void expand_pad(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_context *ctx = ir_ctx(n);
    ir_dim zero = ir_dim_const(ctx, 0), is_filled = ir_dim_const(ctx, 1);
    int axis = -1;
    for (int i = ir_arg_shape(n, 0)->rank - 1; i >= 0 && !is_all_padding(n); i--)
        if (ir_int_attr(n, "mode") == CONSTANT && axis_of(n, i).grows &&
            axis_of(n, i).kept->low < 1) {
            is_filled = ir_dim_min(ctx, is_filled, axis_of(n, i).kept);
            axis = i;
        }
    if (axis < 0) {
        y[0] = extend(b, n, IR_ARGS(x[0], x[1]), axis, NULL);
        return;
    }
    ir_dim total = ir_shape_of(ir_result(n, 0))->dims[axis],
           size = ir_dim_mul(ctx, total, is_filled);
    ir_value *padded = extend(b, n, IR_ARGS(x[0], x[1]), axis, size);
    ir_value *nothing = ir_narrow(b, x[0], axis, zero, zero, 1);
    ir_value *padding = extend(b, n, IR_ARGS(nothing, x[1]), axis, ir_dim_sub(ctx, total, size));
    y[0] = ir_build(b, &ir_op_cat, IR_ARGS(padded, padding), IR_ATTRS(IR_INT("axis", axis)));
}

#define PAD_SIGNATURE                                              \
    .operands = {{"x", IR_ANY_TENSOR, IR_INDEXED},                 \
                 {"value", IR_ANY_TENSOR, IR_OPTIONAL | IR_SAME}}, \
    .attrs = {{"before", IR_ATTR_DIMS, .required = true},          \
              {"after", IR_ATTR_DIMS, .required = true},           \
              {"mode", IR_ATTR_CHOICE, .choices = modes}},         \
    .infer = infer_pad

const ir_op ir_op_pad = {
    .name = "pad",
    .doc =
        "Extends each axis at both ends, with the scalar `value` or 0, or with x's own elements. "
        "A negative amount crops first.",
    PAD_SIGNATURE,
    .role = IR_KEEPS_QPARAMS,
    .expand = expand_pad,
};

const ir_op ir_op_extend = {
    .name = "extend",
    .doc = "`pad`, in one kernel, of axes that are not empty.",
    PAD_SIGNATURE,
    .traits = IR_INTERNAL,
    .formula = pad,
};
