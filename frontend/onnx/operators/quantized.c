/* Operators of models that are quantized already. Those with quantized results become a float op
 * between `dequantize` and `quantize`, which the passes make into an integer kernel. */
#include "frontend/onnx/operators/blocked.h"
#include "frontend/onnx/operators/cast.h"
#include "frontend/onnx/operators/codes.h"
#include "frontend/onnx/operators/matmul.h"
#include "frontend/onnx/operators/table.h"
#include "ir/ops/quantize.h"

#include <string.h>

typedef struct qparams {
    ir_value *scale,
        *zero_point; /* Of one shape; the zero point is i32, unless the codes are floats. */
    int axis;        /* For a scale and zero point that are vectors. */
} qparams;

/* ---- Scales and zero points ---- */

/* The scale is input `index`, and the zero point the next. */
static qparams qparams_at(onnx_call *c, int index, int64_t axis, int rank)
{
    if (!c->x[index])
        onnx_invalid(c, "expected a scale for input %d", index + 1);
    qparams q = {onnx_scalar_if_single(c, c->x[index])};
    bool is_float = c->x[index + 1] && rt_dtype_is_float(onnx_dtype_of(c->x[index + 1]));
    q.zero_point =
        is_float ? onnx_scalar_if_single(c, c->x[index + 1]) : onnx_zero_point(c, index + 1);
    if (onnx_rank(q.scale) < onnx_rank(q.zero_point))
        q.scale = ir_expand(c->b, q.scale, onnx_shape(c, q.zero_point));
    q.zero_point = ir_expand(c->b, q.zero_point, onnx_shape(c, q.scale));
    q.axis = onnx_rank(q.scale) == 1 ? onnx_axis(c, axis, rank) : -1;
    return q;
}

/* The qparams of QuantizeLinear or DequantizeLinear. A block's qparams are spread over its
 * elements. */
static qparams qparams_of_node(onnx_call *c)
{
    int64_t axis = onnx_int(c, "axis", 1);
    int rank = onnx_rank(c->x[0]);
    qparams q = qparams_at(c, 1, axis, rank);
    if (!onnx_int(c, "block_size", 0) || !onnx_rank(q.scale))
        return q;
    axis = onnx_axis(c, axis, rank);
    ir_value *size = ir_scalar(c->b, QCC_I64, (double)onnx_count(c, "block_size", 0));
    ir_value *blocks = IR_BUILD(c->b, div, onnx_arange(c, onnx_dim(c, c->x[0], (int)axis)), size);
    q.scale = onnx_select(c, q.scale, blocks, axis);
    q.zero_point = onnx_select(c, q.zero_point, blocks, axis);
    return q;
}

static ir_value *quantize(onnx_call *c, ir_value *x, qparams q, qcc_dtype dtype)
{
    const ir_attr attrs[] = {IR_INT("dtype", dtype), IR_INT("rounding", IR_BY_DIVISION),
                             IR_INT("axis", q.axis)};
    int rank = onnx_rank(q.scale);
    const ir_op *op = rank == 0   ? &ir_op_quantize_per_tensor
                      : rank == 1 ? &ir_op_quantize_per_channel
                                  : &ir_op_quantize;
    return ir_build(c->b, op, IR_ARGS(x, q.scale, q.zero_point),
                    (ir_attrs){rank == 1 ? 3 : 2, attrs});
}

/* Codes may be read with other qparams than made them; a copy forgets how they were grouped. */
static ir_value *dequantize(onnx_call *c, ir_value *codes, qparams q)
{
    if (!onnx_ok(c))
        return NULL;
    ir_granularity granularity = codes->type->granularity;
    if ((granularity == IR_PER_TENSOR && onnx_rank(q.scale)) ||
        (granularity == IR_PER_AXIS && q.axis != codes->type->axis))
        codes = IR_BUILD(c->b, copy, codes);
    return ir_build(c->b, &ir_op_dequantize, IR_ARGS(codes, q.scale, q.zero_point),
                    IR_ATTRS(IR_INT("axis", q.axis)));
}

/* The real values of input `index`, whose scale and zero point follow it. */
static ir_value *real_input(onnx_call *c, int index, int64_t axis)
{
    if (!c->x[index])
        return onnx_invalid(c, "expected codes for input %d", index + 1);
    return dequantize(c, c->x[index], qparams_at(c, index + 1, axis, onnx_rank(c->x[index])));
}

/* Quantizes by the scale at `index`, to the type of its zero point or else of `like`. */
static ir_value *quantized_output(onnx_call *c, ir_value *y, int index, const ir_value *like)
{
    qparams q = qparams_at(c, index, 1, onnx_rank(y));
    return quantize(c, y, q, onnx_dtype_of(c->x[index + 1] ? c->x[index + 1] : like));
}

/* An i32 bias has the scale of the products, which are of inputs 0 and 3. QGemm's may hold one
 * value for columns of different scales. */
static ir_value *real_bias(onnx_call *c, ir_value *bias)
{
    if (!bias)
        return NULL;
    ir_value *input_scale = onnx_scalar_if_single(c, c->x[1]);
    qparams q = {IR_BUILD(c->b, mul, input_scale, onnx_scalar_if_single(c, c->x[4])), .axis = -1};
    q.zero_point = ir_expand(c->b, ir_scalar(c->b, QCC_I32, 0), onnx_shape(c, q.scale));
    if (onnx_rank(q.scale) && ir_dim_is(ir_last_dim(c->ctx, ir_shape_of(bias)), 1))
        return IR_BUILD(c->b, mul, ir_cast(c->b, bias, QCC_F32), q.scale);
    return dequantize(c, bias, q);
}

/* ---- Quantizing and dequantizing ---- */

/* For codes that no kernel reads, which are worked on as floats: qparams that broadcast. */
static qparams as_floats(onnx_call *c, qparams q)
{
    int rank = onnx_rank(c->x[0]);
    q.scale = onnx_along(c, q.scale, q.axis, rank);
    q.zero_point = onnx_along(c, ir_cast(c->b, q.zero_point, QCC_F32), q.axis, rank);
    return q;
}

static ir_value *quantize_in_float(onnx_call *c, ir_value *x, qparams q, int64_t element)
{
    ir_value *y = IR_BUILD(c->b, div, x, q.scale);
    if (rt_dtype_is_float(onnx_format_of(element)->dtype))
        return onnx_cast_to(c, c->x[2] ? IR_BUILD(c->b, add, y, q.zero_point) : y, element);
    y = IR_BUILD(c->b, add, IR_BUILD(c->b, round, y), q.zero_point);
    return onnx_cast_to(c, y, element);
}

static ir_value *quantize_linear(onnx_call *c)
{
    qcc_dtype dtype = c->x[2] ? onnx_dtype_of(c->x[2]) : onnx_type(c, "output_dtype", QCC_U8);
    int64_t element = c->x[2] ? onnx_input_element(c, 2) : onnx_int(c, "output_dtype", 0);
    c->x[1] = ir_cast(c->b, c->x[1], QCC_F32);
    ir_value *x = ir_cast(c->b, c->x[0], QCC_F32);
    qparams q = qparams_of_node(c);
    if (onnx_ok(c) && (onnx_is_narrow(element) || IR_SHORTS & 1U << dtype))
        return quantize_in_float(c, x, as_floats(c, q), element);
    return quantize(c, x, q, dtype);
}

static ir_value *dequantize_linear(onnx_call *c)
{
    *c->element = (int)onnx_int(c, "output_dtype", c->elements[1]);
    ir_value *blocked = onnx_dequantize_4_bit_matrix(c);
    if (blocked)
        return blocked;
    qparams q = qparams_of_node(c);
    if (!((IR_F32 | IR_SHORTS) & 1U << onnx_dtype_of(c->x[0])))
        return dequantize(c, c->x[0], q);
    q = as_floats(c, q);
    ir_value *steps = IR_BUILD(c->b, sub, ir_cast(c->b, c->x[0], QCC_F32), q.zero_point);
    return IR_BUILD(c->b, mul, steps, q.scale);
}

static ir_node *quantize_dynamically(onnx_call *c)
{
    return ir_build_node(c->b, &ir_op_quantize_dynamic, IR_ARGS(c->x[0]),
                         IR_ATTRS(IR_INT("scheme", IR_AS_ONNX)));
}

static ir_value *dynamic_quantize_linear(onnx_call *c)
{
    const ir_node *n = quantize_dynamically(c);
    c->y[1] = ir_result(n, 1);
    c->y[2] = ir_cast(c->b, ir_result(n, 2), QCC_U8);
    return ir_result(n, 0);
}

/* ---- Integer products ---- */

/* Of the first two inputs, with zero points from `index` on. */
static ir_value *product_of_codes(onnx_call *c, int index)
{
    if (!onnx_expect_codes(c, 0) || !onnx_expect_codes(c, 1))
        return NULL;
    ir_value *a_zero_point = onnx_zero_point(c, index);
    return onnx_integer_matmul(c, c->x[0], a_zero_point, c->x[1], onnx_zero_point(c, index + 1));
}

static ir_value *matmul_integer(onnx_call *c)
{
    return product_of_codes(c, 2);
}

static ir_value *real_product(onnx_call *c, ir_value *sum, ir_value *a_scale, ir_value *b_scale,
                              ir_value *bias)
{
    ir_value *scale = IR_BUILD(c->b, mul, a_scale, b_scale);
    ir_value *y = IR_BUILD(c->b, mul, ir_cast(c->b, sum, QCC_F32), scale);
    return bias ? IR_BUILD(c->b, add, y, bias) : y;
}

static ir_value *matmul_integer_to_float(onnx_call *c)
{
    return real_product(c, product_of_codes(c, 4), c->x[2], c->x[3], c->x[6]);
}

static ir_value *dynamic_quantize_matmul(onnx_call *c)
{
    const ir_node *a = quantize_dynamically(c);
    if (!onnx_expect_codes(c, 1))
        return NULL;
    ir_value *sum =
        onnx_integer_matmul(c, ir_result(a, 0), ir_result(a, 2), c->x[1], onnx_zero_point(c, 3));
    return real_product(c, sum, ir_result(a, 1), c->x[2], c->x[4]);
}

/* ---- Operators with quantized results ---- */

static ir_value *in_float(onnx_call *c, ir_values inputs)
{
    return onnx_convert_as(c, c->node->op_type + strlen("QLinear"), inputs);
}

/* A vector of scales lies along the rows of the first input, or the columns of the second. */
static ir_value *qlinear_binary(onnx_call *c)
{
    ir_value *a = real_input(c, 0, -2);
    return quantized_output(c, in_float(c, IR_ARGS(a, real_input(c, 3, -1))), 6, c->x[0]);
}

static ir_value *qlinear_unary(onnx_call *c)
{
    bool channels_last = onnx_int(c, "channels_last", 0) && onnx_expect_rank(c, 0, 2, QCC_MAX_RANK);
    ir_value *x = real_input(c, 0, 1);
    ir_value *y = in_float(c, IR_ARGS(channels_last ? ir_move_axis(c->b, x, -1, 1) : x));
    y = quantized_output(c, y, 3, c->x[0]);
    return channels_last ? ir_move_axis(c->b, y, 1, -1) : y;
}

/* QLinearSoftmax's axis is the last by default, whichever opset's Softmax it stands for. */
static ir_value *qlinear_softmax(onnx_call *c)
{
    onnx_attribute axis = {"axis", "", ONNX_AN_INT, .integer = onnx_int(c, "axis", -1)};
    IR_PUSH(c->arena, c->attributes, axis);
    c->opset = onnx_count(c, "opset", 0);
    return qlinear_unary(c);
}

static ir_value *qlinear_where(onnx_call *c)
{
    ir_value *a = real_input(c, 1, 1);
    return quantized_output(c, in_float(c, IR_ARGS(c->x[0], a, real_input(c, 4, 1))), 7, c->x[1]);
}

static ir_value *qlinear_concat(onnx_call *c)
{
    int count = (c->input_count - 2) / 3;
    if (2 + 3 * count != c->input_count)
        return onnx_invalid(c, "expected a scale and a zero point for each input");
    ir_value **parts = IR_ARRAY(c->arena, ir_value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = real_input(c, 2 + 3 * i, 1);
    return quantized_output(c, in_float(c, (ir_values){count, parts}), 0, c->x[2]);
}

static ir_value *qlinear_conv(onnx_call *c)
{
    ir_value *x = real_input(c, 0, 1), *weight = real_input(c, 3, 0);
    return quantized_output(c, in_float(c, IR_ARGS(x, weight, real_bias(c, c->x[8]))), 6, c->x[0]);
}

/* QGemm's alpha scales the bias too, and without an output scale the result is float. */
static ir_value *qgemm(onnx_call *c)
{
    ir_value *a = real_input(c, 0, 0), *b = real_input(c, 3, onnx_int(c, "transB", 0) ? 0 : 1);
    onnx_attribute beta = {"beta", "", ONNX_A_FLOAT, .real = onnx_float(c, "alpha", 1)};
    IR_PUSH(c->arena, c->attributes, beta);
    ir_value *y = onnx_convert_as(c, "Gemm", IR_ARGS(a, b, real_bias(c, c->x[6])));
    return c->x[7] ? quantized_output(c, y, 7, c->x[0]) : y;
}

const onnx_operator onnx_quantized_operators[] = {
    {"DequantizeLinear", dequantize_linear, 2, 3},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, 1, 1},
    {"MatMulInteger", matmul_integer, 2, 4},
    {"QLinearConv", qlinear_conv, 8, 9},
    {"QLinearMatMul", qlinear_binary, 8, 8},
    {"QuantizeLinear", quantize_linear, 2, 3},
    {ONNX_MICROSOFT "DequantizeLinear", dequantize_linear, 2, 3},
    {ONNX_MICROSOFT "DynamicQuantizeMatMul", dynamic_quantize_matmul, 3, 5},
    {ONNX_MICROSOFT "MatMulIntegerToFloat", matmul_integer_to_float, 4, 7},
    {ONNX_MICROSOFT "QGemm", qgemm, 5, 9},
    {ONNX_MICROSOFT "QLinearAdd", qlinear_binary, 2, 8},
    {ONNX_MICROSOFT "QLinearAveragePool", qlinear_unary, 2, 5},
    {ONNX_MICROSOFT "QLinearConcat", qlinear_concat, 5, ONNX_ANY_NUMBER},
    {ONNX_MICROSOFT "QLinearGlobalAveragePool", qlinear_unary, 2, 5},
    {ONNX_MICROSOFT "QLinearLeakyRelu", qlinear_unary, 2, 5},
    {ONNX_MICROSOFT "QLinearMul", qlinear_binary, 2, 8},
    {ONNX_MICROSOFT "QLinearReduceMean", qlinear_unary, 2, 5},
    {ONNX_MICROSOFT "QLinearSigmoid", qlinear_unary, 2, 5},
    {ONNX_MICROSOFT "QLinearSoftmax", qlinear_softmax, 2, 5},
    {ONNX_MICROSOFT "QLinearWhere", qlinear_where, 3, 9},
    {ONNX_MICROSOFT "QuantizeLinear", quantize_linear, 2, 3},
    {0},
};
