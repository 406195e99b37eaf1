#include "ir/ops/int16.h"

#include "ir/infer.h"
#include "ir/ops/index.h"
#include "ir/ops/reduce.h"

#include <math.h>

static ir_value *with_number(ir_builder *b, const ir_op *op, ir_value *x, double number)
{
    return x ? ir_build(b, op, IR_ARGS(x, ir_scalar_like(b, x, number)), IR_NO_ATTRS) : NULL;
}

/* ---- Pairs ---- */

static qcc_status infer_round_to_pairs(ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    RT_TRY(ir_expect_rank(n, 0, 1, QCC_MAX_RANK));
    ir_shape shape = *ir_arg_shape(n, 0);
    ir_dim *last = &shape.dims[shape.rank - 1], half = ir_dim_div(ctx, *last, ir_dim_const(ctx, 2));
    RT_TRY(ir_expect(n, "the last size, which must be even,", *last, RT_EQUAL,
                     ir_dim_affine(ctx, half, 2, 0)));
    *last = half;
    RT_TRY(ir_expect_fits(n, 1, &shape));
    return ir_yield_tensor(n, QCC_I32, shape);
}

static ir_term code_at(ir_formula *f, const ir_value *x, const ir_term *position, ir_term factor)
{
    ir_term steps = ir_binary(f, IR_MUL, ir_load(f, x, position), factor);
    steps = ir_with(f, IR_MIN, ir_with(f, IR_MAX, steps, INT16_MIN), INT16_MAX);
    return ir_unary(f, IR_ROUND_TO_I32, steps);
}

/* Pairing the halves of a row, and not neighbours, lets a kernel read whole vectors. */
static ir_term round_to_pairs(ir_formula *f, const ir_value *y, const ir_term *x)
{
    int last = ir_shape_of(y)->rank - 1;
    ir_term position[QCC_MAX_RANK];
    ir_coordinates(f, y, position);
    ir_term low = ir_with(f, IR_AND, code_at(f, ir_arg(y->node, 0), position, x[1]), UINT16_MAX);
    position[last] = ir_binary(f, IR_ADD, position[last], ir_size(f, ir_shape_of(y)->dims[last]));
    ir_term high = ir_with(f, IR_SHIFT_LEFT, code_at(f, ir_arg(y->node, 0), position, x[1]), 16);
    return ir_binary(f, IR_OR, low, high);
}

const ir_op ir_op_round_to_pairs = {
    .name = "round_to_pairs",
    .doc = "Rounds x[..., 2 * P] times `factor` to signed 16-bit codes, saturating, as i32[..., "
           "P]. Element p has code p in its low half, and code P + p in its high one. NaN gives "
           "the lowest code.",
    .operands = {{"x", IR_F32, IR_INDEXED}, {"factor", IR_F32}},
    .traits = IR_INTERNAL,
    .infer = infer_round_to_pairs,
    .formula = round_to_pairs,
};

/* ---- From floats to codes ----
 *
 * A sum of products is at most the product of its operands' Euclidean norms. So scales come from
 * norms and not from peaks: no sum can leave 32 bits, and few bits go unused. */

/* Less counts as this. Squares that underflow then cannot make a scale too small. */
static const double LEAST_SQUARED_NORM = 0x1p-100;

static ir_value *squared_norms(ir_builder *b, ir_value *x)
{
    return ir_reduce_rows(b, IR_SUM, IR_BUILD(b, mul, x, x));
}

/* The scale at which the norm of `count` codes is at most `bound`, whichever way all round. */
static ir_value *scale_for(ir_builder *b, ir_value *squared_norm, int64_t count, double bound)
{
    const double margin = 0.999; /* For the rounding of floats. */
    ir_value *norm = with_number(b, &ir_op_maximum, squared_norm, LEAST_SQUARED_NORM);
    return with_number(b, &ir_op_div, IR_BUILD(b, sqrt, norm),
                       margin * bound - sqrt((double)count) / 2);
}

static ir_value *pairs_of(ir_builder *b, ir_value *x, ir_value *scale)
{
    return IR_BUILD(b, round_to_pairs, x, IR_BUILD(b, reciprocal, scale));
}

ir_value *ir_convolve_in_16_bits(ir_builder *b, ir_value *x, ir_value *weight, const ir_window *w)
{
    if (b->status != QCC_OK)
        return NULL;
    const ir_dim *size = ir_shape_of(weight)->dims;
    int64_t taps = size[1]->constant * size[2]->constant, channels = size[3]->constant;
    double pixel_bound = fmin(INT32_MAX / (INT16_MAX * sqrt((double)taps)), INT16_MAX);
    ir_value *loudest = ir_reduce_axes(b, &ir_op_amax, squared_norms(b, x), ~1U, true);
    ir_value *x_scale = scale_for(b, loudest, channels, pixel_bound);
    ir_value *filters = ir_reduce_axes(b, &ir_op_sum, squared_norms(b, weight), ~1U, true);
    ir_value *scales = scale_for(b, filters, taps * channels, INT16_MAX);
    x = pairs_of(b, x, x_scale);
    ir_value *sum =
        ir_build_window(b, &ir_op_convolve_int16, IR_ARGS(x, pairs_of(b, weight, scales)), w);
    scales = ir_reshape(b, scales, (ir_shape){1, {size[0]}});
    return IR_BUILD(b, dequantize_product, sum, x_scale, scales, ir_scalar(b, QCC_F32, 0));
}

/* ---- Products of bytes ---- */

/* The low and the high bytes of all codes, as u8 with twice the channels. */
static void split_codes(ir_builder *b, ir_value *pairs, ir_value *bytes[2])
{
    ir_value *parts[sizeof(int32_t)];
    for (int i = 0; i < RT_COUNT(parts); i++) {
        if (i) {
            pairs = IR_BUILD(b, sub, pairs, ir_cast(b, parts[i - 1], QCC_I32));
            pairs = with_number(b, &ir_op_div, pairs, 256);
        }
        parts[i] = ir_cast(b, pairs, QCC_U8);
    }
    for (int i = 0; i < 2; i++)
        bytes[i] =
            ir_build(b, &ir_op_cat, IR_ARGS(parts[i], parts[i + 2]), IR_ATTRS(IR_INT("axis", 3)));
}

/* A weight is (low - 128) + 256 * high + 128. These filters are the first term's, the second's, and
 * one of ones. */
static ir_value *byte_filters(ir_builder *b, ir_value *weight)
{
    ir_value *bytes[2];
    split_codes(b, weight, bytes);
    ir_value *low = ir_cast(b, with_number(b, &ir_op_add, bytes[0], 128), QCC_I8);
    ir_value *high = ir_cast(b, bytes[1], QCC_I8);
    if (!high)
        return NULL;
    ir_shape one_filter = *ir_shape_of(high);
    one_filter.dims[0] = ir_dim_const(b->graph->ctx, 1);
    ir_value *ones = ir_expand(b, ir_scalar(b, QCC_I8, 1), one_filter);
    return ir_build(b, &ir_op_cat, IR_ARGS(low, high, ones), IR_ATTRS(IR_INT("axis", 0)));
}

static ir_value *add_multiple(ir_builder *b, ir_value *sum, ir_value *x, double factor)
{
    return IR_BUILD(b, add, sum, with_number(b, &ir_op_mul, x, factor));
}

void ir_convolve_by_bytes(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_context *ctx = b->graph->ctx;
    ir_window w = ir_window_of(n);
    ir_value *filters = byte_filters(b, x[1]), *bytes[2], *sums[2], *parts[3];
    split_codes(b, x[0], bytes);
    bytes[1] = with_number(b, &ir_op_add, bytes[1], 128);
    for (int i = 0; i < 2; i++)
        sums[i] = ir_build_window(b, &ir_op_convolve_int8,
                                  IR_ARGS(bytes[i], filters, ir_scalar(b, QCC_I32, 128 * i)), &w);
    ir_value *sum = add_multiple(b, sums[0], sums[1], 256);
    ir_dim outputs = ir_shape_of(x[1])->dims[0];
    for (int i = 0; i < 3; i++)
        parts[i] = ir_narrow(b, sum, -1, ir_dim_affine(ctx, outputs, i, 0),
                             i < 2 ? outputs : ir_dim_const(ctx, 1), 1);
    y[0] = add_multiple(b, add_multiple(b, parts[0], parts[1], 256), parts[2], 128);
}
