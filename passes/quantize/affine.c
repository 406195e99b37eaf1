#include "passes/quantize/affine.h"

#include <math.h>

bool pass_is_ordinary_scale(double scale)
{
    return scale > 0x1p-100 && scale < 0x1p100;
}

bool pass_read_affine(const ir_node *n, pass_affine *q)
{
    bool quantizes = n && n->op == &ir_op_quantize_per_tensor;
    if (!quantizes && (!n || n->op != &ir_op_dequantize))
        return false;
    const rt_tensor *scale = ir_constant_of(ir_arg(n, 1)), *zero = ir_constant_of(ir_arg(n, 2));
    qcc_dtype dtype = (quantizes ? ir_result(n, 0) : ir_arg(n, 0))->type->dtype;
    if (!scale || !zero || scale->count != 1 || zero->count != 1 || dtype == QCC_I32)
        return false;
    int64_t zero_point = rt_get_integer(zero, 0);
    *q = (pass_affine){dtype, (float)rt_get_real(scale, 0), (int)zero_point,
                       quantizes ? (ir_rounding)ir_int_attr(n, "rounding") : IR_BY_RECIPROCAL};
    return pass_is_ordinary_scale(q->scale) && q->rounding != IR_BY_FMA &&
           zero_point >= rt_dtype_min(dtype) && zero_point <= rt_dtype_max(dtype);
}

ir_value *pass_codes_of(const ir_value *x, pass_affine *q)
{
    const ir_node *n = ir_producer(x, &ir_op_dequantize);
    return pass_read_affine(n, q) ? ir_arg(n, 0) : NULL;
}

bool pass_same_affine(const pass_affine *a, const pass_affine *b)
{
    return a->dtype == b->dtype && a->scale == b->scale && a->zero_point == b->zero_point;
}

static ir_value *with_qparams(ir_builder *b, const ir_op *op, ir_value *x, const pass_affine *q,
                              ir_attrs attrs)
{
    ir_value *scale = ir_scalar(b, QCC_F32, q->scale);
    return ir_build(b, op, IR_ARGS(x, scale, ir_scalar(b, QCC_I32, q->zero_point)), attrs);
}

ir_value *pass_quantize(ir_builder *b, ir_value *x, const pass_affine *q)
{
    return with_qparams(b, &ir_op_quantize_per_tensor, x, q,
                        IR_ATTRS(IR_INT("dtype", q->dtype), IR_INT("rounding", q->rounding)));
}

ir_value *pass_dequantize(ir_builder *b, ir_value *codes, const pass_affine *q)
{
    return with_qparams(b, &ir_op_dequantize, codes, q, IR_NO_ATTRS);
}

ir_value *pass_clamp_codes(ir_builder *b, ir_value *codes, int64_t low, int64_t high)
{
    if (!codes)
        return NULL;
    qcc_dtype dtype = codes->type->dtype;
    if (low == rt_dtype_min(dtype) && high == rt_dtype_max(dtype))
        return codes;
    ir_value *least = ir_scalar(b, dtype, (double)low);
    return IR_BUILD(b, clamp, codes, least, ir_scalar(b, dtype, (double)high));
}

int pass_code_of(float x, const pass_affine *q)
{
    float steps = q->rounding == IR_BY_DIVISION ? x / q->scale : x * (1 / q->scale);
    float code = nearbyintf(steps) + (float)q->zero_point;
    return (int)fminf(fmaxf(code, (float)rt_dtype_min(q->dtype)), (float)rt_dtype_max(q->dtype));
}
