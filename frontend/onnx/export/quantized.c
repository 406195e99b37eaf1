/* Quantizing, dequantizing and integer products. */
#include "frontend/onnx/export/rules.h"
#include "frontend/onnx/row_scaled_layers.h"
#include "ir/ops/quantize.h"

#include <float.h>

/* ---- Fixed qparams ---- */

static export_edge *quantize(export_call *c)
{
    const ir_node *n = c->n;
    if (ir_int_attr(n, "rounding") == IR_BY_FMA)
        return NULL;
    c->x[2] = export_cast(c->d, c->x[2], ir_arg_dtype(n, 2), ir_result(n, 0)->type->dtype);
    if (n->op == &ir_op_quantize_per_tensor)
        return export_plain(c);
    return export_with(c, EXPORT_ATTRS(EXPORT_INT("axis", ir_int_attr(n, "axis"))));
}

/* ONNX stores a zero point as a code, and gives i32 codes none but 0. */
static bool fits_codes(const ir_value *zero_point, qcc_dtype dtype)
{
    const rt_tensor *tensor = ir_constant_of(zero_point);
    if (dtype == QCC_I32)
        return ir_is_all(zero_point, 0);
    for (int64_t i = 0; tensor && i < tensor->count; i++)
        if (rt_get_integer(tensor, i) < rt_dtype_min(dtype) ||
            rt_get_integer(tensor, i) > rt_dtype_max(dtype))
            return false;
    return tensor || zero_point->type->dtype == dtype;
}

export_edge *export_dequantized(export_call *c, const ir_node *n, bool transposes)
{
    const ir_shape *shape = ir_arg_shape(n, 1);
    qcc_dtype dtype = ir_arg_dtype(n, 0);
    if (shape->rank > 1 || !ir_same_shape(shape, ir_arg_shape(n, 2)) ||
        !fits_codes(ir_arg(n, 2), dtype))
        return NULL;
    export_edge *codes = export_edge_of(c, ir_arg(n, 0)), *scale = export_edge_of(c, ir_arg(n, 1));
    export_edge *zero_point =
        export_cast(c->d, export_edge_of(c, ir_arg(n, 2)), ir_arg_dtype(n, 2), dtype);
    int rank = ir_arg_shape(n, 0)->rank;
    codes = transposes ? export_transposed(c->d, codes) : codes;
    if (dtype == QCC_I8 && codes->tensor && rank > 1) { /* A weight. */
        codes = export_unsigned(c->d, codes);
        zero_point = export_unsigned(c->d, zero_point);
    }
    int64_t axis = shape->rank ? (ir_int_attr(n, "axis") % rank + rank) % rank : 0;
    return export_one(c->d, "DequantizeLinear", EXPORT_IN(codes, scale, zero_point),
                      shape->rank ? EXPORT_ATTRS(EXPORT_INT("axis", transposes ? 1 - axis : axis))
                                  : EXPORT_NO_ATTRS);
}

/* Opset 20 has no scales for blocks. A DequantizeLinear by 1 still shows a reader that the weight
 * has codes, and must not be quantized again. */
static export_edge *dequantize_blocks(export_call *c)
{
    export_draft *d = c->d;
    export_edge *codes = EXPORT(d, "DequantizeLinear", c->x[0], export_scalar(d, QCC_F32, 1));
    if (!ir_is_all(ir_arg(c->n, 2), 0))
        codes = EXPORT(d, "Sub", codes, export_cast(d, c->x[2], ir_arg_dtype(c->n, 2), QCC_F32));
    return EXPORT(d, "Mul", codes, c->x[1]);
}

static export_edge *dequantize(export_call *c)
{
    const ir_node *n = c->n;
    bool has_blocks = ir_arg_shape(n, 1)->rank > 1 && ir_arg_shape(n, 2)->rank != 1;
    if (has_blocks && fits_codes(ir_arg(n, 2), ir_arg_dtype(n, 0)))
        return dequantize_blocks(c);
    return export_dequantized(c, n, false);
}

/* ---- Qparams from the data. frontend/onnx/row_scaled_layers.c reads this form back. ---- */

static export_edge *quantize_rows(export_call *c)
{
    export_draft *d = c->d;
    export_edge *last = export_int(d, ir_arg_shape(c->n, 0)->rank - 1);
    export_edge *x = c->x[0], *zero = export_scalar(d, QCC_F32, 0);
    export_edge *one = export_scalar(d, QCC_F32, 1), *tiny = export_scalar(d, QCC_F32, FLT_MIN);
    export_edge *steps = export_scalar(d, QCC_F32, ir_int_attr(c->n, "reduce_range") ? 127 : 255);
    export_edge *low = EXPORT(d, "Min", EXPORT(d, "ReduceMin", x, last), zero);
    export_edge *greatest = export_reduced(c, "ReduceMax", EXPORT_IN(x, last), EXPORT_NO_ATTRS);
    export_edge *high = EXPORT(d, "Max", greatest, zero);
    export_edge *step = EXPORT(d, "Div", EXPORT(d, "Sub", high, low), steps);
    export_edge *scale = EXPORT(d, "Where", EXPORT(d, "Less", step, tiny), one, step);
    export_edge *shift = EXPORT(d, "Neg", EXPORT(d, "Round", EXPORT(d, "Div", low, scale)));
    c->y[1] = scale;
    c->y[2] = export_cast(d, shift, QCC_F32, QCC_I32);
    x = EXPORT(d, "Add", EXPORT(d, "Mul", x, EXPORT(d, "Reciprocal", scale)), shift);
    return EXPORT(d, "QuantizeLinear", x, one, export_integer(d, QCC_U8, 0));
}

static export_edge *quantize_dynamic(export_call *c)
{
    int64_t scheme = ir_int_attr(c->n, "scheme");
    if (scheme == IR_EACH_ROW)
        return quantize_rows(c);
    if (scheme != IR_AS_ONNX || ir_int_attr(c->n, "reduce_range"))
        return NULL;
    export_edge *y =
        export_several(c->d, "DynamicQuantizeLinear", EXPORT_IN(c->x[0]), EXPORT_NO_ATTRS, 3);
    c->y[1] = &y[1];
    c->y[2] = export_cast(c->d, &y[2], QCC_U8, QCC_I32);
    return y;
}

/* ---- Integer products ---- */

static export_edge *flipped(export_draft *d, export_edge *codes, qcc_dtype from)
{
    export_edge *wide = export_cast(d, codes, from, QCC_I32);
    wide = EXPORT(d, "Add", wide, export_integer(d, QCC_I32, from == QCC_I8 ? 128 : -128));
    return export_cast(d, wide, QCC_I32, from == QCC_I8 ? QCC_U8 : QCC_I8);
}

static export_edge *flip_codes(export_call *c)
{
    return flipped(c->d, c->x[0], ir_arg_dtype(c->n, 0));
}

/* ONNX Runtime's products of u8 by i8 saturate on CPUs without VNNI, and those by u8 never do. */
export_edge *export_unsigned(export_draft *d, export_edge *codes)
{
    const rt_tensor *old = codes->tensor;
    if (!old)
        return flipped(d, codes, QCC_I8);
    void **place = ir_pointer_place(&d->known_tensors, old);
    if (!*place) {
        rt_tensor *tensor = ir_tensor_new(d->arena, QCC_U8, old->rank, old->dims);
        for (int64_t i = 0; i < old->count; i++)
            ((uint8_t *)tensor->data)[i] = ((const uint8_t *)old->data)[i] ^ 0x80;
        *place = export_tensor(d, tensor, codes->name);
    }
    return *place;
}

static export_edge *row_sums(export_draft *d, export_edge *weight)
{
    const rt_tensor *codes = weight->tensor;
    if (!codes) {
        export_edge *wide = export_cast(d, weight, QCC_I8, QCC_I32);
        return export_one(d, "ReduceSum", EXPORT_IN(wide, export_int(d, 1)),
                          EXPORT_ATTRS(EXPORT_INT("keepdims", 0)));
    }
    rt_tensor *sums = ir_tensor_new(d->arena, QCC_I32, 1, codes->dims);
    for (int64_t i = 0; i < sums->count; i++)
        rt_set_integer(sums, i, onnx_row_sum(codes, i));
    return export_tensor(d, sums, NULL);
}

/* Runtimes take only one zero point for the input, so a zero point for each row is subtracted
 * afterwards. */
static export_edge *linear_int8(export_call *c)
{
    export_draft *d = c->d;
    const ir_value *given = ir_arg(c->n, 2);
    bool is_code = !ir_shape_of(given)->rank &&
                   (fits_codes(given, QCC_U8) || ir_producer(given, &ir_op_quantize_dynamic));
    export_edge *weight = export_unsigned(d, export_transposed(d, c->x[1]));
    export_edge *zero_point =
        is_code ? export_cast(d, c->x[2], QCC_I32, QCC_U8) : export_integer(d, QCC_U8, 0);
    export_edge *sum =
        EXPORT(d, "MatMulInteger", c->x[0], weight, zero_point, export_integer(d, QCC_U8, 128));
    return is_code ? sum : EXPORT(d, "Sub", sum, EXPORT(d, "Mul", c->x[2], row_sums(d, c->x[1])));
}

const export_rule export_quantized_rules[] = {
    {&ir_op_quantize_per_tensor, quantize, "QuantizeLinear"},
    {&ir_op_quantize_per_channel, quantize, "QuantizeLinear"},
    {&ir_op_dequantize, dequantize},
    {&ir_op_quantize_dynamic, quantize_dynamic},
    {&ir_op_flip_codes, flip_codes},
    {&ir_op_linear_int8, linear_int8},
    {0},
};
