/* Ops on 4-bit weights, whose codes runtime/int4.h describes. */
#include "runtime/int4.h"
#include "ir/builder.h"
#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "runtime/sums.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const int8_t levels[RT_INT4_CODES] = RT_INT4_LEVELS;

/* The scales and the zero points are the operands from `first` on. */
static qcc_status expect_qparams(ir_node *n, int first, const ir_shape *shape, const char *layout)
{
    for (int i = first; i < n->arg_count; i++)
        if (!ir_same_shape(ir_arg_shape(n, i), shape))
            return ir_invalid(n, "expected '%s' to be %s, but %s and %s", n->op->operands[i].name,
                              layout, ir_describe_arg(n, first - 1), ir_describe_arg(n, i));
    return QCC_OK;
}

/* ---- Dequantizing ---- */

static qcc_status infer_dequantize(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 2, QCC_MAX_RANK - 1));
    ir_shape shape = *ir_arg_shape(n, 0);
    ir_dim block = ir_dim_affine(ir_ctx(n), shape.dims[--shape.rank], 2, 0);
    RT_TRY(expect_qparams(n, 1, &shape, "[..., blocks]"));
    shape.dims[shape.rank - 1] = ir_dim_mul(ir_ctx(n), shape.dims[shape.rank - 1], block);
    return ir_yield_tensor(n, QCC_F32, shape);
}

static ir_value *table_of(ir_builder *b, qcc_dtype dtype, const void *items, int64_t count)
{
    ir_arena *arena = ir_arena_new(b->graph->arena);
    rt_tensor *tensor = ir_tensor_new(arena, dtype, 1, &count);
    memcpy(tensor->data, items, rt_tensor_bytes(tensor));
    ir_value *table = ir_constant(b, tensor);
    ir_arena_free(arena);
    return table;
}

/* The integer weights as f32[..., blocks, block / 2, 2]. The bytes are doubled before all else,
 * since constant folding does not make a large tensor longer, but would make it wider. */
static ir_value *integer_weights(ir_builder *b, ir_value *bytes, ir_value *zero_points)
{
    ir_shape pairs = *ir_shape_of(bytes);
    pairs.dims[pairs.rank++] = ir_dim_const(b->graph->ctx, 2);
    bytes = ir_expand(b, ir_unsqueeze(b, bytes, -1), pairs);
    ir_value *divisors = table_of(b, QCC_I32, (const int32_t[]){1, RT_INT4_CODES}, 2);
    ir_value *codes = IR_BUILD(b, div, ir_cast(b, bytes, QCC_I32), divisors);
    codes = IR_BUILD_WITH(b, bitwise_and, codes, RT_INT4_CODES - 1);
    if (!zero_points)
        return ir_cast(b,
                       IR_BUILD(b, index_select, table_of(b, QCC_I8, levels, RT_INT4_CODES), codes),
                       QCC_F32);
    zero_points = ir_cast(b, ir_unsqueeze(b, ir_unsqueeze(b, zero_points, -1), -1), QCC_I32);
    zero_points = IR_BUILD_WITH(b, bitwise_and, zero_points, RT_INT4_CODES - 1);
    return ir_cast(b, IR_BUILD(b, sub, codes, zero_points), QCC_F32);
}

static void expand_dequantize(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *scales = ir_unsqueeze(b, ir_unsqueeze(b, x[1], -1), -1);
    y[0] = IR_BUILD(b, mul, integer_weights(b, x[0], x[2]), scales);
    y[0] = ir_reshape(b, y[0], *ir_shape_of(ir_result(n, 0)));
}

const ir_op ir_op_dequantize_int4 = {
    .name = "dequantize_int4",
    .doc = "The f32[..., G * B] that 4-bit codes[..., G, B / 2] stand for, the first in the low "
           "half of a byte: (code - zero_points[..., G]) * scales[..., G]. A zero point counts "
           "modulo 16. With none, a code picks one of 16 levels that suit a normal distribution.",
    .operands = {{"codes", IR_U8}, {"scales", IR_F32}, {"zero_points", IR_U8, IR_OPTIONAL}},
    .traits = IR_QUANTIZED,
    .infer = infer_dequantize,
    .expand = expand_dequantize,
};

/* ---- Linear layers ---- */

static qcc_status infer_linear(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 1, 3, 3));
    const ir_shape *codes = ir_arg_shape(n, 1);
    int64_t blocks = ir_shape_is_static(codes) ? codes->dims[1]->constant : 0;
    int64_t block = blocks ? 2 * codes->dims[2]->constant : 0;
    if (!block || block % RT_INT4_BLOCK_UNIT || block > RT_INT4_MOST_BLOCK || blocks > RT_SPAN)
        return ir_invalid(n,
                          "expected fixed sizes, and 1 to %d blocks of %d to %d codes, a multiple "
                          "of %d, but %s",
                          RT_SPAN, RT_INT4_BLOCK_UNIT, RT_INT4_MOST_BLOCK, RT_INT4_BLOCK_UNIT,
                          ir_describe_arg(n, 1));
    RT_TRY(expect_qparams(n, 2, &(ir_shape){2, {codes->dims[1], codes->dims[0]}},
                          "[blocks, channels]"));
    ir_shape weight = {2, {codes->dims[0], ir_dim_const(ir_ctx(n), blocks * block)}}, shape;
    RT_TRY(ir_linear_shape(n, &weight, &shape));
    return ir_yield_tensor(n, QCC_F32, shape);
}

/* Returns the scale, which is NaN unless all the inputs are finite. */
static float quantize_block(const float *x, int64_t count, int8_t *codes)
{
    float greatest = 0;
    for (int64_t k = 0; k < count; k++) {
        if (!isfinite(x[k]))
            return NAN;
        greatest = fmaxf(greatest, fabsf(x[k]));
    }
    float scale = greatest / RT_INT4_GREATEST_INPUT;
    scale = scale < FLT_MIN ? 1 : scale;
    for (int64_t k = 0; k < count; k++)
        codes[k] = (int8_t)lrintf(x[k] * (1 / scale));
    return scale;
}

static int32_t block_sum(const int8_t *x, const uint8_t *bytes, int64_t count,
                         const uint8_t *zero_point)
{
    int32_t sum = 0;
    for (int64_t k = 0; k < count; k++) {
        int code = bytes[k / 2] >> k % 2 * 4 & (RT_INT4_CODES - 1);
        sum += x[k] * (zero_point ? code - *zero_point % RT_INT4_CODES : levels[code]);
    }
    return sum;
}

static qcc_status eval_linear(ir_evaluation *e)
{
    const rt_tensor *codes = e->args[1];
    const float *x = e->args[0]->data, *scales = e->args[2]->data;
    const uint8_t *zero_points = e->args[3] ? e->args[3]->data : NULL;
    int64_t channels = codes->dims[0], blocks = codes->dims[1], block = 2 * codes->dims[2];
    int8_t *inputs = IR_ARRAY(e->arena, int8_t, block);
    rt_tensor *result = ir_new_result(e, 0);
    memset(result->data, 0, rt_tensor_bytes(result));
    for (int64_t i = 0; i < e->args[0]->count / block; i++) {
        float scale = quantize_block(x + i * block, block, inputs);
        float *y = (float *)result->data + i / blocks * channels;
        for (int64_t c = 0, at = i % blocks * channels; c < channels; c++, at++) {
            const uint8_t *bytes = (uint8_t *)codes->data + (c * blocks + i % blocks) * block / 2;
            int32_t sum = block_sum(inputs, bytes, block, zero_points ? zero_points + at : NULL);
            y[c] = fmaf((float)sum, scale * scales[at], y[c]);
        }
    }
    return QCC_OK;
}

const ir_op ir_op_linear_int4 = {
    .name = "linear_int4",
    .doc = "x[..., G * B] times the transpose of the weight that codes[N, G, B / 2], scales[G, N] "
           "and zero_points[G, N] stand for, as in `dequantize_int4`. Each block of B inputs is "
           "rounded to i8 with a scale of its own, and its sum is exact.",
    .operands = {{"x", IR_F32, IR_MATRIX},
                 {"codes", IR_U8, IR_DENSE},
                 {"scales", IR_F32, IR_DENSE},
                 {"zero_points", IR_U8, IR_DENSE | IR_OPTIONAL}},
    .traits = IR_CONTRACTION | IR_QUANTIZED,
    .role = IR_WEIGHTED,
    .infer = infer_linear,
    .eval = eval_linear,
};
