/* Softmax and the norms. */
#include "frontend/onnx/operators/table.h"
#include "ir/ops/reduce.h"

static float epsilon(onnx_call *c)
{
    return onnx_float(c, "epsilon", 1e-5F);
}

/* Before opset 13, all the axes from `axis` on count as one. */
static ir_value *softmax(onnx_call *c)
{
    ir_value *x = c->x[0];
    int axis = onnx_axis(c, onnx_int(c, "axis", c->opset < 13 ? 1 : -1), onnx_rank(x));
    ir_value *rows = c->opset < 13 ? onnx_merge_from(c, x, axis) : x;
    ir_value *y = ir_build(c->b, c->op, IR_ARGS(rows), IR_ATTRS(IR_INT("axis", axis)));
    return ir_reshape(c->b, y, onnx_shape(c, x));
}

/* Normalizes each row of `rows`, which has the elements of the first input. */
static ir_value *normalize_rows(onnx_call *c, const ir_op *op, ir_value *rows)
{
    ir_value *y = ir_build(c->b, op, IR_ARGS(rows), IR_ATTRS(IR_FLOAT("eps", epsilon(c))));
    return ir_reshape(c->b, y, onnx_shape(c, c->x[0]));
}

static ir_value *affine(onnx_call *c, ir_value *x, ir_value *scale, ir_value *bias)
{
    x = ir_is_all(scale, 1) ? x : IR_BUILD(c->b, mul, x, scale);
    return !bias || ir_is_all(bias, 0) ? x : IR_BUILD(c->b, add, x, bias);
}

/* Applies the second and third inputs along axis 1. */
static ir_value *affine_by_channel(onnx_call *c, ir_value *x)
{
    onnx_expect_rank(c, 1, 1, 1);
    onnx_expect_rank(c, 2, 1, 1);
    ir_value *scale = onnx_fold(c->importer, onnx_along(c, c->x[1], 1, onnx_rank(x)));
    return affine(c, x, scale, onnx_fold(c->importer, onnx_along(c, c->x[2], 1, onnx_rank(x))));
}

typedef struct moments {
    ir_value *mean, *variance;
} moments;

static moments moments_over(onnx_call *c, unsigned axes)
{
    ir_value *mean = ir_reduce_axes(c->b, &ir_op_mean, c->x[0], axes, true);
    ir_value *centered = IR_BUILD(c->b, sub, c->x[0], mean);
    ir_value *squares = IR_BUILD(c->b, mul, centered, centered);
    return (moments){mean, ir_reduce_axes(c->b, &ir_op_mean, squares, axes, true)};
}

static ir_value *inverse_deviation(onnx_call *c, ir_value *variance)
{
    return IR_BUILD(c->b, rsqrt, IR_BUILD(c->b, add, variance, onnx_like(c, variance, epsilon(c))));
}

static ir_value *layer_norm(onnx_call *c)
{
    ir_value *x = c->x[0];
    int axis = onnx_axis(c, onnx_int(c, "axis", -1), onnx_rank(x));
    if (c->op == &ir_op_layer_norm && (onnx_wants(c, 1) || onnx_wants(c, 2))) {
        moments m = moments_over(c, ~0U << axis);
        qcc_dtype stash = onnx_type(c, "stash_type", QCC_F32);
        c->y[1] = ir_cast(c->b, m.mean, stash);
        c->y[2] = ir_cast(c->b, inverse_deviation(c, m.variance), stash);
    }
    if (axis < onnx_rank(x) - 1)
        return affine(c, normalize_rows(c, c->op, onnx_merge_from(c, x, axis)), c->x[1], c->x[2]);
    return ir_build(c->b, c->op, IR_ARGS(x, c->x[1], c->x[2]),
                    IR_ATTRS(IR_FLOAT("eps", epsilon(c))));
}

static ir_value *mean_variance_norm(onnx_call *c)
{
    onnx_list axes = onnx_sizes(c, -1, "axes");
    unsigned set = axes.count ? onnx_axis_set(c, axes, onnx_rank(c->x[0])) : ~0U;
    if (!axes.given && onnx_expect_rank(c, 0, 4, QCC_MAX_RANK))
        set = 1U << 0 | 1U << 2 | 1U << 3;
    moments m = moments_over(c, set);
    ir_value *deviation = IR_BUILD(c->b, sqrt, m.variance);
    deviation = IR_BUILD_WITH(c->b, add, deviation, onnx_float(c, "epsilon", 1e-9F));
    return IR_BUILD(c->b, div, IR_BUILD(c->b, sub, c->x[0], m.mean), deviation);
}

static ir_value *instance_norm(onnx_call *c)
{
    if (!onnx_expect_rank(c, 0, 2, QCC_MAX_RANK))
        return NULL;
    return affine_by_channel(c,
                             normalize_rows(c, &ir_op_layer_norm, onnx_merge_from(c, c->x[0], 2)));
}

/* Before opset 21, the scale and bias have one value for each group. */
static ir_value *group_norm(onnx_call *c)
{
    if (!onnx_expect_rank(c, 0, 2, QCC_MAX_RANK))
        return NULL;
    ir_shape x = onnx_shape(c, c->x[0]);
    ir_dim groups = onnx_size(c, onnx_count(c, "num_groups", 0));
    ir_dim members = ir_dim_div(c->ctx, x.dims[1], groups);
    ir_dim row = ir_dim_mul(c->ctx, members, ir_dim_product(c->ctx, x.dims + 2, x.rank - 2));
    for (int i = 1; i <= 2 && c->opset < 21; i++)
        c->x[i] = onnx_repeat(c, c->x[i], 0, members, true);
    ir_value *rows = ir_reshape(c->b, c->x[0], ONNX_SHAPE(x.dims[0], groups, row));
    return affine_by_channel(c, normalize_rows(c, &ir_op_layer_norm, rows));
}

static ir_value *moved_toward(onnx_call *c, ir_value *running, ir_value *current)
{
    float momentum = onnx_float(c, "momentum", 0.9F);
    current = onnx_scale(c, current, 1 - momentum);
    return IR_BUILD(c->b, add, onnx_scale(c, running, momentum), current);
}

static ir_value *batch_norm(onnx_call *c)
{
    if (!onnx_expect_rank(c, 0, 2, QCC_MAX_RANK))
        return NULL;
    if (!onnx_int(c, "spatial", 1))
        return onnx_refuse(c, "expected 1 for 'spatial'");
    for (int i = 1; i < c->input_count; i++) /* Each pair of parameters may have its own type. */
        c->x[i] = ir_cast(c->b, c->x[i], onnx_dtype_of(c->x[0]));
    if (onnx_int(c, "training_mode", 0)) {
        moments m = moments_over(c, ~2U);
        ir_shape channels = ONNX_SHAPE(onnx_dim(c, c->x[0], 1));
        m.mean = ir_reshape(c->b, m.mean, channels);
        m.variance = ir_reshape(c->b, m.variance, channels);
        c->y[1] = moved_toward(c, c->x[3], m.mean);
        c->y[2] = moved_toward(c, c->x[4], m.variance);
        c->x[3] = m.mean;
        c->x[4] = m.variance;
    }
    return ir_build(c->b, &ir_op_batch_norm, (ir_values){c->input_count, c->x},
                    IR_ATTRS(IR_FLOAT("eps", epsilon(c))));
}

static ir_value *lp_normalization(onnx_call *c)
{
    ir_value *x = c->x[0];
    int64_t p = onnx_int(c, "p", 2);
    if (p != 1 && p != 2)
        return onnx_invalid(c, "expected 1 or 2 for 'p'");
    unsigned axes = 1U << onnx_axis(c, onnx_int(c, "axis", -1), onnx_rank(x));
    ir_value *terms = p == 1 ? IR_BUILD(c->b, abs, x) : IR_BUILD(c->b, mul, x, x);
    ir_value *norm = ir_reduce_axes(c->b, &ir_op_sum, terms, axes, true);
    norm = p == 1 ? norm : IR_BUILD(c->b, sqrt, norm);
    ir_value *zero = onnx_like(c, x, 0), *vanishes = IR_BUILD(c->b, eq, norm, zero);
    return IR_BUILD(c->b, where, vanishes, zero, IR_BUILD(c->b, div, x, norm));
}

static ir_value *local_response_norm(onnx_call *c)
{
    enum { WIDEST = 1024 };
    ir_value *x = c->x[0], *total = NULL;
    int64_t size = onnx_count(c, "size", 0);
    if (size > WIDEST)
        return onnx_refuse(c, "expected a size of at most %d", WIDEST);
    ir_value *squares = IR_BUILD(c->b, mul, x, x);
    squares =
        onnx_pad_axis(c, squares, 1, onnx_size(c, (size - 1) / 2), onnx_size(c, size / 2), NULL);
    for (int64_t i = 0; i < size; i++) {
        ir_value *term = ir_narrow(c->b, squares, 1, onnx_size(c, i), onnx_dim(c, x, 1), 1);
        total = i ? IR_BUILD(c->b, add, total, term) : term;
    }
    total = onnx_scale(c, total, (double)onnx_float(c, "alpha", 1e-4F) / (double)size);
    total = IR_BUILD(c->b, add, total, onnx_like(c, x, onnx_float(c, "bias", 1)));
    total = IR_BUILD(c->b, pow, total, onnx_like(c, x, onnx_float(c, "beta", 0.75F)));
    return IR_BUILD(c->b, div, x, total);
}

const onnx_operator onnx_normalize_operators[] = {
    {"BatchNormalization", batch_norm, 5, 5},
    {"GroupNormalization", group_norm, 3, 3},
    {"InstanceNormalization", instance_norm, 3, 3},
    {"LayerNormalization", layer_norm, 2, 3, &ir_op_layer_norm},
    {"LogSoftmax", softmax, 1, 1, &ir_op_log_softmax},
    {"LpNormalization", lp_normalization, 1, 1},
    {"LRN", local_response_norm, 1, 1},
    {"MeanVarianceNormalization", mean_variance_norm, 1, 1},
    {"RMSNormalization", layer_norm, 2, 2, &ir_op_rms_norm},
    {"Softmax", softmax, 1, 1, &ir_op_softmax},
    {0},
};
