/* Paddle's linear layer on int8 weights. Its scales are reciprocals: 1 / max(abs(values)). */
#include "ir/formula/formula.h"
#include "ir/infer.h"
#include "ir/ops/quantize.h"

#include <inttypes.h>

enum { X, WEIGHT, SCALE_IN, SCALE_WEIGHTS, BIAS };

typedef enum rounding { EVEN, AWAY, OUTWARD } rounding;
static const char *const roundings[] = {
    [EVEN] = "even", [AWAY] = "away", [OUTWARD] = "outward", NULL};

enum { NO_ACTIVATION, RELU };
static const char *const activations[] = {[NO_ACTIVATION] = "none", [RELU] = "relu", NULL};

#define ROUNDING {"rounding", IR_ATTR_CHOICE, .choices = roundings, .integer = OUTWARD}
#define MIN_BOUND {"min_bound", IR_ATTR_INT, .integer = -127}
#define MAX_BOUND {"max_bound", IR_ATTR_INT, .integer = 127}

static qcc_status check_bounds(ir_node *n)
{
    int64_t low = ir_int_attr(n, "min_bound"), high = ir_int_attr(n, "max_bound");
    if (high < 1 || high > INT8_MAX)
        return ir_invalid(n, "expected 'max_bound' to be from 1 to 127, found %" PRId64, high);
    if (low < INT8_MIN || low > high)
        return ir_invalid(n, "expected 'min_bound' to be from -128 to %" PRId64 ", found %" PRId64,
                          high, low);
    return QCC_OK;
}

/* ---- The input's codes ---- */

static qcc_status infer_round_to_codes(ir_node *n)
{
    RT_TRY(check_bounds(n));
    return ir_yield_tensor(n, QCC_I8, *ir_arg_shape(n, 0));
}

static ir_term round_magnitude(ir_formula *f, ir_term magnitude, rounding kind)
{
    if (kind == OUTWARD)
        return ir_unary(f, IR_CEIL, magnitude);
    /* Adding a half and flooring would carry 0.49999997 up to 1. */
    ir_term whole = ir_unary(f, IR_FLOOR, magnitude);
    ir_term stays = ir_with(f, IR_LESS, ir_binary(f, IR_SUB, magnitude, whole), 0.5);
    return ir_select(f, stays, whole, ir_with(f, IR_ADD, whole, 1));
}

/* The bounds are whole, so clamping before rounding gives the same code. */
static ir_term round_to_codes(ir_formula *f, const ir_value *y, const ir_term *x)
{
    rounding kind = (rounding)ir_int_attr(y->node, "rounding");
    ir_term code = ir_with(f, IR_MAX, x[0], (double)ir_int_attr(y->node, "min_bound"));
    code = ir_with(f, IR_MIN, code, (double)ir_int_attr(y->node, "max_bound"));
    if (kind != EVEN) {
        ir_term magnitude = round_magnitude(f, ir_unary(f, IR_ABS, code), kind);
        ir_term negative = ir_with(f, IR_LESS, code, 0);
        code = ir_select(f, negative, ir_unary(f, IR_NEG, magnitude), magnitude);
    }
    return ir_convert(f, ir_unary(f, IR_ROUND_TO_I32, code), QCC_I8);
}

const ir_op ir_op_round_to_codes = {
    .name = "round_to_codes",
    .doc = "x rounded and clamped to the bounds, as i8. `even` and `away` say where ties go; "
           "`outward` moves every fraction away from zero. NaN gives min_bound.",
    .operands = {{"x", IR_F32}},
    .attrs = {ROUNDING, MIN_BOUND, MAX_BOUND},
    .traits = IR_ELEMENTWISE | IR_QUANTIZED | IR_INTERNAL,
    .infer = infer_round_to_codes,
    .formula = round_to_codes,
};

/* ---- The layer ---- */

static qcc_status normalize_flatten_dims(ir_node *n)
{
    int rank = ir_arg_shape(n, X)->rank;
    int64_t *count = &n->attrs[ir_attr_index(n->op, "num_flatten_dims")].integer;
    if (*count == -1)
        *count = rank - 1;
    if (*count < 1 || *count >= rank)
        return ir_invalid(n, "expected 'num_flatten_dims' to be -1 or from 1 to %d, found %" PRId64,
                          rank - 1, *count);
    return QCC_OK;
}

/* The shape of x with its trailing axes merged: [..., K]. */
static ir_shape flattened_shape(const ir_node *n)
{
    ir_shape shape = *ir_arg_shape(n, X);
    int kept = (int)ir_int_attr(n, "num_flatten_dims");
    shape.dims[kept] = ir_dim_product(ir_ctx(n), shape.dims + kept, shape.rank - kept);
    shape.rank = kept + 1;
    return shape;
}

/* K, as a number if either operand gives one. */
static ir_dim depth_of(const ir_node *n)
{
    ir_shape rows = flattened_shape(n);
    ir_dim depth = ir_arg_shape(n, WEIGHT)->dims[0];
    return ir_dim_is_const(depth) ? depth : rows.dims[rows.rank - 1];
}

static qcc_status check_depth(ir_node *n, ir_dim features)
{
    RT_TRY(ir_expect(n, "the flattened input's features", features, RT_EQUAL,
                     ir_arg_shape(n, WEIGHT)->dims[0]));
    if (ir_dim_is_const(depth_of(n)))
        return QCC_OK;
    /* Only a sum of known length can be split. */
    return ir_expect(n, "a number of features that is not fixed", features, RT_AT_MOST,
                     ir_dim_const(ir_ctx(n), 1 << 16));
}

static qcc_status check_bias(ir_node *n, ir_dim channels)
{
    const ir_shape *bias = ir_arg_shape(n, BIAS);
    bool is_row = bias->rank == 1 || (bias->rank == 2 && ir_dim_is(bias->dims[0], 1));
    if (is_row && ir_expect(n, "the length of the bias", bias->dims[bias->rank - 1], RT_EQUAL,
                            channels) == QCC_OK)
        return QCC_OK;
    const char *size = ir_dim_text(ir_ctx(n), channels);
    return ir_invalid(n, "expected [%s] or [1, %s] for 'bias', but %s", size, size,
                      ir_describe_arg(n, BIAS));
}

static qcc_status infer_quant_linear(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, X, 2, QCC_MAX_RANK));
    RT_TRY(ir_expect_rank(n, WEIGHT, 2, 2));
    RT_TRY(ir_expect_rank(n, SCALE_IN, 0, 0));
    RT_TRY(check_bounds(n));
    RT_TRY(normalize_flatten_dims(n));
    ir_shape shape = flattened_shape(n);
    ir_dim channels = ir_arg_shape(n, WEIGHT)->dims[1];
    RT_TRY(check_depth(n, shape.dims[shape.rank - 1]));
    RT_TRY(ir_expect_channels(n, SCALE_WEIGHTS, channels));
    if (ir_arg(n, BIAS))
        RT_TRY(check_bias(n, channels));
    shape.dims[shape.rank - 1] = channels;
    return ir_yield_tensor(n, QCC_F32, shape);
}

static ir_value *integer_sum(ir_builder *b, const ir_node *n, ir_value *const *x)
{
    ir_shape rows = flattened_shape(n);
    ir_shape matrix = {2, {depth_of(n), ir_shape_of(x[WEIGHT])->dims[1]}};
    ir_value *weight = ir_move_axis(b, ir_expect_shape(b, x[WEIGHT], matrix), 0, 1);
    rows.dims[rows.rank - 1] = matrix.dims[0];
    ir_value *bound = ir_scalar(b, QCC_F32, (double)ir_int_attr(n, "max_bound"));
    ir_value *factor = IR_BUILD(b, mul, bound, x[SCALE_IN]);
    ir_value *steps = IR_BUILD(b, mul, ir_reshape(b, x[X], rows), factor);
    ir_value *codes = ir_build(b, &ir_op_round_to_codes, IR_ARGS(steps),
                               IR_ATTRS(*ir_attr_of(n, "rounding"), *ir_attr_of(n, "min_bound"),
                                        *ir_attr_of(n, "max_bound")));
    return ir_integer_linear(b, codes, NULL, weight, NULL);
}

static void expand_quant_linear(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    double bound = (double)ir_int_attr(n, "max_bound");
    ir_value *divisor = IR_BUILD(b, mul, ir_scalar(b, QCC_F32, bound * bound), x[SCALE_IN]);
    divisor = IR_BUILD(b, mul, divisor, x[SCALE_WEIGHTS]);
    y[0] = IR_BUILD(b, div, ir_cast(b, integer_sum(b, n, x), QCC_F32), divisor);
    if (x[BIAS])
        y[0] = IR_BUILD(b, add, y[0], x[BIAS]);
    if (ir_int_attr(n, "activation") == RELU)
        y[0] = IR_BUILD(b, relu, y[0]);
}

const ir_op ir_op_quant_linear = {
    .name = "quant_linear",
    .doc = "Paddle's int8 layer. The axes of x after the first `num_flatten_dims` merge into K, "
           "and `round_to_codes` takes x * (max_bound * scale_in). The exact product with "
           "weight[K, N] is divided by max_bound^2 * scale_in * scale_weights[N]; then come a "
           "bias, [N] or [1, N], and the activation. A K above 65,536 must be fixed.",
    .operands = {{"x", IR_F32},
                 {"weight", IR_I8},
                 {"scale_in", IR_F32},
                 {"scale_weights", IR_F32},
                 {"bias", IR_F32, IR_OPTIONAL}},
    .attrs = {{"num_flatten_dims", IR_ATTR_INT, .integer = 1},
              ROUNDING,
              MIN_BOUND,
              MAX_BOUND,
              {"activation", IR_ATTR_CHOICE, .choices = activations}},
    .traits = IR_QUANTIZED,
    .role = IR_WEIGHTED,
    .infer = infer_quant_linear,
    .expand = expand_quant_linear,
};
