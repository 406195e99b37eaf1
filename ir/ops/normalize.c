/* Normalizations. Each expands to elementwise ops and row reductions that fuse into one kernel. */
#include "ir/infer.h"
#include "ir/ops/conv.h"
#include "ir/ops/reduce.h"

/* One division for each row is much cheaper than one for each element. */
static ir_value *divide_rows(ir_builder *b, ir_value *rows, ir_value *divisors)
{
    ir_value *one = ir_scalar_like(b, rows, 1);
    return IR_BUILD(b, mul, rows, IR_BUILD(b, div, one, divisors));
}

/* The node's axis as rows whose greatest element is 0. */
static ir_value *shifted_rows(ir_builder *b, const ir_node *n, ir_value *x)
{
    ir_value *rows = ir_move_axis(b, x, ir_int_attr(n, "axis"), -1);
    return IR_BUILD(b, sub, rows, ir_reduce_rows(b, IR_MAXIMUM, rows));
}

static void expand_softmax(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *powers = IR_BUILD(b, exp, shifted_rows(b, n, x[0]));
    ir_value *rows = divide_rows(b, powers, ir_reduce_rows(b, IR_SUM, powers));
    y[0] = ir_move_axis(b, rows, -1, ir_int_attr(n, "axis"));
}

const ir_op ir_op_softmax = {
    .name = "softmax",
    .doc = "exp(x - max) times the reciprocal of its sum along an axis.",
    .operands = {{"x", IR_FLOATS}},
    .attrs = {{"axis", IR_ATTR_INT, .integer = -1}},
    .infer = ir_infer_along_axis,
    .expand = expand_softmax,
};

/* log(1 + x), in which a second factor makes up for the rounding of the sum. */
static ir_value *log_one_plus(ir_builder *b, ir_value *x)
{
    ir_value *one = ir_scalar_like(b, x, 1), *sum = IR_BUILD(b, add, x, one);
    ir_value *correction = IR_BUILD(b, div, x, IR_BUILD(b, sub, sum, one));
    ir_value *y = IR_BUILD(b, mul, IR_BUILD(b, log, sum), correction);
    return IR_BUILD(b, where, IR_BUILD(b, eq, sum, one), x, y);
}

/* A maximum's term is 1, which would swamp the others, so those terms are counted apart. */
static void expand_log_softmax(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *rows = shifted_rows(b, n, x[0]);
    ir_value *zero = ir_scalar_like(b, x[0], 0), *is_maximum = IR_BUILD(b, eq, rows, zero);
    ir_value *others = IR_BUILD(b, where, is_maximum, zero, IR_BUILD(b, exp, rows));
    others = ir_reduce_rows(b, IR_SUM, others);
    ir_value *ties = ir_reduce_rows(b, IR_SUM, ir_cast(b, is_maximum, ir_arg_dtype(n, 0)));
    ties = IR_BUILD(b, sub, ties, ir_scalar_like(b, x[0], 1));
    rows = IR_BUILD(b, sub, rows, log_one_plus(b, IR_BUILD(b, add, others, ties)));
    y[0] = ir_move_axis(b, rows, -1, ir_int_attr(n, "axis"));
}

const ir_op ir_op_log_softmax = {
    .name = "log_softmax",
    .doc = "x - max - log(sum(exp(x - max))) along an axis.",
    .operands = {{"x", IR_FLOATS}},
    .attrs = {{"axis", IR_ATTR_INT, .integer = -1}},
    .infer = ir_infer_along_axis,
    .expand = expand_log_softmax,
};

static qcc_status infer_norm(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 1, QCC_MAX_RANK));
    for (int i = 1; i < n->arg_count; i++)
        RT_TRY(ir_expect_fits(n, i, ir_arg_shape(n, 0)));
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), *ir_arg_shape(n, 0));
}

static ir_value *normalize(ir_builder *b, const ir_node *n, ir_value *rows, ir_value *const *x)
{
    ir_value *variance = ir_row_means(b, IR_BUILD(b, mul, rows, rows));
    variance = IR_BUILD(b, add, variance, ir_scalar_like(b, x[0], ir_attr_of(n, "eps")->real));
    rows = divide_rows(b, rows, IR_BUILD(b, sqrt, variance));
    rows = x[1] ? IR_BUILD(b, mul, rows, x[1]) : rows;
    return x[2] ? IR_BUILD(b, add, rows, x[2]) : rows;
}

static void expand_layer_norm(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    y[0] = normalize(b, n, IR_BUILD(b, sub, x[0], ir_row_means(b, x[0])), x);
}

const ir_op ir_op_layer_norm = {
    .name = "layer_norm",
    .doc = "(x - mean) / sqrt(variance + eps) * weight + bias, along the last axis.",
    .operands = {{"x", IR_FLOATS},
                 {"weight", IR_FLOATS, IR_SAME | IR_OPTIONAL},
                 {"bias", IR_FLOATS, IR_SAME | IR_OPTIONAL}},
    .attrs = {{"eps", IR_ATTR_FLOAT, .real = 1e-5F}},
    .infer = infer_norm,
    .expand = expand_layer_norm,
};

static void expand_rms_norm(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    y[0] = normalize(b, n, x[0], x);
}

const ir_op ir_op_rms_norm = {
    .name = "rms_norm",
    .doc = "x / sqrt(mean(x * x) + eps) * weight, along the last axis.",
    .operands = {{"x", IR_FLOATS}, {"weight", IR_FLOATS, IR_SAME | IR_OPTIONAL}},
    .attrs = {{"eps", IR_ATTR_FLOAT, .real = 1e-5F}},
    .infer = infer_norm,
    .expand = expand_rms_norm,
};

static qcc_status infer_batch_norm(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 2, QCC_MAX_RANK));
    for (int i = 1; i < n->arg_count; i++)
        RT_TRY(ir_expect_channels(n, i, ir_arg_shape(n, 0)->dims[1]));
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), *ir_arg_shape(n, 0));
}

static void expand_batch_norm(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    int rank = ir_shape_of(x[0])->rank;
    ir_value *variance =
        IR_BUILD(b, add, x[4], ir_scalar_like(b, x[0], ir_attr_of(n, "eps")->real));
    ir_value *factor = IR_BUILD(b, div, x[1], IR_BUILD(b, sqrt, variance));
    ir_value *centred = IR_BUILD(b, sub, x[0], ir_along_channels(b, x[3], rank));
    ir_value *scaled = IR_BUILD(b, mul, centred, ir_along_channels(b, factor, rank));
    y[0] = IR_BUILD(b, add, scaled, ir_along_channels(b, x[2], rank));
}

const ir_op ir_op_batch_norm = {
    .name = "batch_norm",
    .doc = "(x - mean) * (weight / sqrt(variance + eps)) + bias, for each channel along axis 1.",
    .operands = {{"x", IR_FLOATS},
                 {"weight", IR_FLOATS, IR_SAME},
                 {"bias", IR_FLOATS, IR_SAME},
                 {"mean", IR_FLOATS, IR_SAME},
                 {"variance", IR_FLOATS, IR_SAME}},
    .attrs = {{"eps", IR_ATTR_FLOAT, .real = 1e-5F}},
    .role = IR_ACTIVATION,
    .infer = infer_batch_norm,
    .expand = expand_batch_norm,
};
