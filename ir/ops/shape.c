/* Ops that rearrange elements. All but `cat` are views, and usually cost nothing. */
#include "ir/builder.h"
#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "ir/view.h"

#include <inttypes.h>

static qcc_status check_rank(ir_node *n, int rank)
{
    if (rank <= QCC_MAX_RANK)
        return QCC_OK;
    return ir_invalid(n, "expected a rank of at most %d, found %d", QCC_MAX_RANK, rank);
}

static qcc_status read_shape(ir_node *n, ir_shape *shape)
{
    const ir_attr *attr = ir_attr_of(n, "shape");
    RT_TRY(check_rank(n, attr->count));
    shape->rank = attr->count;
    for (int i = 0; i < attr->count; i++)
        shape->dims[i] = attr->dims[i];
    return QCC_OK;
}

/* ---- Reshapes ---- */

static qcc_status infer_reshape(ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    ir_shape shape;
    RT_TRY(read_shape(n, &shape));
    ir_dim count = ir_shape_count(ctx, ir_arg_shape(n, 0));
    int open = -1;
    for (int i = 0; i < shape.rank; i++) {
        if (!ir_dim_is(shape.dims[i], -1))
            continue;
        if (open >= 0)
            return ir_invalid(n, "expected at most one -1 in the shape, found two");
        open = i;
        shape.dims[i] = ir_dim_const(ctx, 1);
    }
    if (open >= 0)
        shape.dims[open] = ir_dim_div(ctx, count, ir_shape_count(ctx, &shape));
    RT_TRY(ir_yield_rearranged(n, shape));
    return ir_expect(n, "the new shape's number of elements", ir_shape_count(ctx, &shape), RT_EQUAL,
                     count);
}

static bool view_reshape(const ir_node *n, ir_view *view)
{
    return ir_view_reshape(ir_ctx(n), view, ir_shape_of(ir_result(n, 0)));
}

const ir_op ir_op_reshape = {
    .name = "reshape",
    .doc = "The same elements in another shape, in which one -1 stands for what is left.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"shape", IR_ATTR_DIMS, .required = true}},
    .traits = IR_MOVES_DATA,
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_reshape,
    .view = view_reshape,
};

static void expand_to_reshape(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    y[0] = ir_reshape(b, x[0], *ir_shape_of(ir_result(n, 0)));
}

/* Replaces `count` axes from `first` on by `size`, or by nothing if that is NULL. */
static qcc_status yield_spliced(ir_node *n, int64_t first, int64_t count, ir_dim size)
{
    const ir_shape *old = ir_arg_shape(n, 0);
    RT_TRY(check_rank(n, old->rank - (int)count + (size != NULL)));
    ir_shape shape = {0};
    for (int i = 0; i <= old->rank; i++) {
        if (i == first && size)
            shape.dims[shape.rank++] = size;
        if (i < old->rank && (i < first || i >= first + count))
            shape.dims[shape.rank++] = old->dims[i];
    }
    return ir_yield_rearranged(n, shape);
}

static qcc_status infer_flatten(ir_node *n)
{
    const ir_shape *x = ir_arg_shape(n, 0);
    RT_TRY(ir_normalize_axes(n, "first", x->rank ? x->rank : 1));
    RT_TRY(ir_normalize_axes(n, "last", x->rank ? x->rank : 1));
    int64_t first = ir_int_attr(n, "first"), last = ir_int_attr(n, "last");
    if (last < first)
        return ir_invalid(n, "expected 'first' not to come after 'last'");
    int count = x->rank ? (int)(last - first + 1) : 0;
    return yield_spliced(n, first, count, ir_dim_product(ir_ctx(n), x->dims + first, count));
}

const ir_op ir_op_flatten = {
    .name = "flatten",
    .doc = "Merges the axes from `first` to `last` into one.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"first", IR_ATTR_INT}, {"last", IR_ATTR_INT, .integer = -1}},
    .traits = IR_MOVES_DATA,
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_flatten,
    .expand = expand_to_reshape,
};

static qcc_status infer_unsqueeze(ir_node *n)
{
    RT_TRY(ir_normalize_axes(n, "axis", ir_arg_shape(n, 0)->rank + 1));
    return yield_spliced(n, ir_int_attr(n, "axis"), 0, ir_dim_const(ir_ctx(n), 1));
}

const ir_op ir_op_unsqueeze = {
    .name = "unsqueeze",
    .doc = "Inserts an axis of size 1.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"axis", IR_ATTR_INT, .required = true}},
    .traits = IR_MOVES_DATA,
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_unsqueeze,
    .expand = expand_to_reshape,
};

static qcc_status infer_squeeze(ir_node *n)
{
    RT_TRY(ir_normalize_axes(n, "axis", ir_arg_shape(n, 0)->rank));
    int64_t axis = ir_int_attr(n, "axis");
    RT_TRY(ir_expect(n, "the size of the axis", ir_arg_shape(n, 0)->dims[axis], RT_EQUAL,
                     ir_dim_const(ir_ctx(n), 1)));
    return yield_spliced(n, axis, 1, NULL);
}

/* The reshape alone would let any size pass in an empty tensor. */
static void expand_squeeze(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_shape shape = *ir_shape_of(x[0]);
    shape.dims[ir_int_attr(n, "axis")] = ir_dim_const(ir_ctx(n), 1);
    y[0] = ir_reshape(b, ir_expect_shape(b, x[0], shape), *ir_shape_of(ir_result(n, 0)));
}

const ir_op ir_op_squeeze = {
    .name = "squeeze",
    .doc = "Removes an axis, which must have size 1.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"axis", IR_ATTR_INT, .required = true}},
    .traits = IR_MOVES_DATA,
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_squeeze,
    .expand = expand_squeeze,
};

/* ---- Permutations ---- */

static bool view_permute(const ir_node *n, ir_view *view)
{
    const ir_view old = *view;
    const int64_t *axes = ir_attr_of(n, "axes")->ints;
    for (int i = 0; i < old.shape.rank; i++) {
        view->shape.dims[i] = old.shape.dims[axes[i]];
        view->strides[i] = old.strides[axes[i]];
    }
    return true;
}

static qcc_status infer_permute(ir_node *n)
{
    ir_view view = {*ir_arg_shape(n, 0)};
    if (ir_attr_of(n, "axes")->count != view.shape.rank)
        return ir_invalid(n, "expected one item in 'axes' for each axis, but it has %d and %s",
                          ir_attr_of(n, "axes")->count, ir_describe_arg(n, 0));
    RT_TRY(ir_normalize_axes(n, "axes", view.shape.rank));
    view_permute(n, &view);
    return ir_yield_rearranged(n, view.shape);
}

const ir_op ir_op_permute = {
    .name = "permute",
    .doc = "Axis i of the result is axis axes[i] of x.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"axes", IR_ATTR_INTS, .required = true}},
    .traits = IR_MOVES_DATA,
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_permute,
    .view = view_permute,
};

static qcc_status infer_transpose(ir_node *n)
{
    const ir_shape *x = ir_arg_shape(n, 0);
    RT_TRY(ir_normalize_axes(n, "first", x->rank));
    RT_TRY(ir_normalize_axes(n, "second", x->rank));
    ir_shape shape = *x;
    shape.dims[ir_int_attr(n, "first")] = x->dims[ir_int_attr(n, "second")];
    shape.dims[ir_int_attr(n, "second")] = x->dims[ir_int_attr(n, "first")];
    return ir_yield_rearranged(n, shape);
}

static void expand_transpose(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    int64_t first = ir_int_attr(n, "first"), second = ir_int_attr(n, "second"), order[QCC_MAX_RANK];
    for (int i = 0; i < QCC_MAX_RANK; i++)
        order[i] = i == first ? second : i == second ? first : i;
    y[0] = ir_permute(b, x[0], order);
}

const ir_op ir_op_transpose = {
    .name = "transpose",
    .doc = "Swaps two axes.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"first", IR_ATTR_INT, .integer = -2}, {"second", IR_ATTR_INT, .integer = -1}},
    .traits = IR_MOVES_DATA,
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_transpose,
    .expand = expand_transpose,
};

/* ---- Parts and repetitions ---- */

static qcc_status infer_narrow(ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    ir_shape shape = *ir_arg_shape(n, 0);
    RT_TRY(ir_normalize_axes(n, "axis", shape.rank));
    int64_t axis = ir_int_attr(n, "axis"), step = ir_int_attr(n, "step");
    if (step == 0 || step > RT_MAX_ELEMENTS || step < -RT_MAX_ELEMENTS)
        return ir_invalid(n, "expected a step of 1 to 2^40 either way, found %" PRId64, step);
    ir_dim first = ir_attr_of(n, "start")->dims[0], size = ir_attr_of(n, "size")->dims[0];
    ir_dim last = ir_dim_add(ctx, first, ir_dim_affine(ctx, size, step, -step));
    RT_TRY(ir_expect(n, "the lowest index", step > 0 ? first : last, RT_AT_LEAST,
                     ir_dim_const(ctx, 0)));
    RT_TRY(ir_expect(n, "the highest index", step > 0 ? last : first, RT_AT_MOST,
                     ir_dim_affine(ctx, shape.dims[axis], 1, -1)));
    shape.dims[axis] = size;
    return ir_yield_rearranged(n, shape);
}

static bool view_narrow(const ir_node *n, ir_view *view)
{
    ir_context *ctx = ir_ctx(n);
    int64_t axis = ir_int_attr(n, "axis");
    ir_dim skipped = ir_dim_mul(ctx, ir_attr_of(n, "start")->dims[0], view->strides[axis]);
    view->offset = ir_dim_add(ctx, view->offset, skipped);
    view->strides[axis] = ir_dim_affine(ctx, view->strides[axis], ir_int_attr(n, "step"), 0);
    view->shape = *ir_shape_of(ir_result(n, 0));
    return true;
}

const ir_op ir_op_narrow = {
    .name = "narrow",
    .doc = "`size` elements along an axis, from `start` on and `step` apart, all within range.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"axis", IR_ATTR_INT, .required = true},
              {"start", IR_ATTR_DIM, .required = true},
              {"size", IR_ATTR_DIM, .required = true},
              {"step", IR_ATTR_INT, .integer = 1}},
    .traits = IR_MOVES_DATA,
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_narrow,
    .view = view_narrow,
};

static qcc_status infer_expand(ir_node *n)
{
    ir_shape shape;
    RT_TRY(read_shape(n, &shape));
    RT_TRY(ir_expect_fits(n, 0, &shape));
    return ir_yield_rearranged(n, shape);
}

static bool view_expand(const ir_node *n, ir_view *view)
{
    ir_view_broadcast(ir_ctx(n), view, ir_shape_of(ir_result(n, 0)));
    return true;
}

const ir_op ir_op_expand = {
    .name = "expand",
    .doc = "Broadcasts x to a shape.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"shape", IR_ATTR_DIMS, .required = true}},
    .traits = IR_MOVES_DATA,
    .infer = infer_expand,
    .view = view_expand,
};

static qcc_status infer_expect_shape(ir_node *n)
{
    ir_shape shape;
    RT_TRY(read_shape(n, &shape));
    RT_TRY(ir_expect_rank(n, 0, shape.rank, shape.rank));
    for (int i = 0; i < shape.rank; i++)
        RT_TRY(ir_expect(n, "the size of an axis", ir_arg_shape(n, 0)->dims[i], RT_EQUAL,
                         shape.dims[i]));
    return ir_yield_rearranged(n, shape);
}

static bool view_expect_shape(const ir_node *n, ir_view *view)
{
    view->shape = *ir_shape_of(ir_result(n, 0));
    return true;
}

const ir_op ir_op_expect_shape = {
    .name = "expect_shape",
    .doc = "x, with its sizes spelled as in `shape`. It is an error if they differ.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"shape", IR_ATTR_DIMS, .required = true}},
    .traits = IR_MOVES_DATA,
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_expect_shape,
    .view = view_expect_shape,
};

static qcc_status infer_cat(ir_node *n)
{
    ir_shape shape = *ir_arg_shape(n, 0);
    RT_TRY(ir_normalize_axes(n, "axis", shape.rank));
    int64_t axis = ir_int_attr(n, "axis");
    for (int i = 1; i < n->arg_count; i++) {
        RT_TRY(ir_expect_rank(n, i, shape.rank, shape.rank));
        const ir_dim *dims = ir_arg_shape(n, i)->dims;
        for (int other = 0; other < shape.rank; other++)
            if (other != axis)
                RT_TRY(ir_expect(n, "the size of an axis that is not joined", dims[other], RT_EQUAL,
                                 shape.dims[other]));
        shape.dims[axis] = ir_dim_add(ir_ctx(n), shape.dims[axis], dims[axis]);
    }
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), shape);
}

static qcc_status eval_cat(ir_evaluation *e)
{
    const ir_node *n = e->node;
    rt_tensor *result = ir_new_result(e, 0);
    ir_view rest = ir_dense_view(ir_ctx(n), ir_shape_of(ir_result(n, 0)));
    for (int i = 0; i < n->arg_count; i++) {
        ir_view part = ir_view_take(ir_ctx(n), &rest, ir_int_attr(n, "axis"), ir_arg_shape(n, i));
        ir_write_view(e, result, &part, e->args[i]);
    }
    return QCC_OK;
}

const ir_op ir_op_cat = {
    .name = "cat",
    .doc = "Joins tensors along an axis. Their kernels write straight into the result.",
    .operands = {{"tensors", IR_ANY_TENSOR, IR_VARIADIC | IR_SAME}},
    .attrs = {{"axis", IR_ATTR_INT, .required = true}},
    .traits = IR_MOVES_DATA,
    .role = IR_JOINS,
    .infer = infer_cat,
    .eval = eval_cat,
};
