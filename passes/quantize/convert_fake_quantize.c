#include "ir/ops/fake_quantize.h"
#include "passes/quantize/affine.h"
#include "passes/quantize/choose/known.h"
#include "passes/rewrite.h"

#include <math.h>

enum { X, SCALE, ZERO_POINT, ENABLED };

typedef struct qparams {
    int64_t low, high;
    qcc_dtype dtype;
    rt_tensor *scales, *zero_points;
} qparams;

/* NULL unless the operand's value is known. */
static rt_tensor *known_arg(pass_rewriter *rw, const ir_node *n, int index)
{
    rt_tensor *tensor = NULL;
    if (rw->b->status == QCC_OK && pass_is_known(rw->data, ir_arg(n, index)))
        rw->b->status = pass_known_value(ir_arg(n, index), rw->pc->arena, &tensor);
    return rw->b->status == QCC_OK ? tensor : NULL;
}

static bool suits_codes(const qparams *q, int64_t channel)
{
    double scale = rt_get_real(q->scales, channel), zero = rt_get_real(q->zero_points, channel);
    return scale > 0 && isfinite(scale) && zero == floor(zero) && zero >= (double)q->low &&
           zero <= (double)q->high;
}

static bool read_qparams(pass_rewriter *rw, const ir_node *n, qparams *q)
{
    *q = (qparams){ir_int_attr(n, "quant_min"), ir_int_attr(n, "quant_max")};
    q->dtype = q->low < 0 ? QCC_I8 : QCC_U8;
    if (q->low < rt_dtype_min(q->dtype) || q->high > rt_dtype_max(q->dtype))
        return false;
    q->scales = known_arg(rw, n, SCALE);
    q->zero_points = known_arg(rw, n, ZERO_POINT);
    /* Guards mean that the number of channels is not fixed. */
    if (!q->scales || !q->zero_points || n->guards.count)
        return false;
    for (int64_t i = 0; i < q->scales->count; i++)
        if (!suits_codes(q, i))
            return false;
    return true;
}

/* A scalar, or else a vector. */
static ir_value *constant_from(pass_rewriter *rw, const rt_tensor *source, qcc_dtype dtype,
                               bool per_channel)
{
    if (!per_channel)
        return ir_scalar(rw->b, dtype, rt_get_real(source, 0));
    rt_tensor *vector = ir_tensor_new(rw->pc->arena, dtype, 1, &source->count);
    for (int64_t i = 0; i < source->count; i++)
        if (dtype == QCC_F32)
            ((float *)vector->data)[i] = (float)rt_get_real(source, i);
        else
            rt_set_integer(vector, i, (int64_t)rt_get_real(source, i));
    return ir_constant(rw->b, vector);
}

static ir_value *round_trip(pass_rewriter *rw, ir_node *n)
{
    qparams q;
    if (!read_qparams(rw, n, &q))
        return NULL;
    bool per_channel = n->op == &ir_op_fake_quantize_per_channel_affine;
    ir_value *scale = constant_from(rw, q.scales, QCC_F32, per_channel);
    ir_value *zero_point = constant_from(rw, q.zero_points, QCC_I32, per_channel);
    ir_attr axis = IR_INT("axis", per_channel ? ir_int_attr(n, "axis") : -1);
    ir_rounding rounding = q.zero_points->dtype == QCC_F32 ? IR_BY_FMA : IR_BY_RECIPROCAL;
    const ir_attr attrs[] = {IR_INT("dtype", q.dtype), IR_INT("rounding", rounding), axis};
    ir_value *codes =
        ir_build(rw->b, per_channel ? &ir_op_quantize_per_channel : &ir_op_quantize_per_tensor,
                 IR_ARGS(ir_arg(n, X), scale, zero_point), (ir_attrs){per_channel ? 3 : 2, attrs});
    /* Clamping x in its place would let NaN through, to the type's lowest code. */
    codes = pass_clamp_codes(rw->b, codes, q.low, q.high);
    return ir_build(rw->b, &ir_op_dequantize, IR_ARGS(codes, scale, zero_point), IR_ATTRS(axis));
}

static ir_value *convert_cachemask(pass_rewriter *rw, ir_node *n)
{
    const rt_tensor *enabled = known_arg(rw, n, ENABLED);
    if (!enabled)
        return NULL;
    ir_value *x = ir_arg(n, X);
    if (!rt_get_integer(enabled, 0)) {
        rw->results[1] = ir_expand(rw->b, ir_scalar(rw->b, QCC_BOOL, 1), *ir_shape_of(x));
        return x;
    }
    ir_value *y = round_trip(rw, n);
    if (y)
        rw->results[1] =
            ir_fake_quantize_mask(rw->b, n, x, ir_arg(n, SCALE), ir_arg(n, ZERO_POINT));
    return y;
}

static qcc_status run(pass_context *pc)
{
    static const pass_rule rules[] = {
        {&ir_op_fake_quantize_per_tensor_affine, round_trip},
        {&ir_op_fake_quantize_per_channel_affine, round_trip},
        {&ir_op_fake_quantize_per_tensor_affine_cachemask, convert_cachemask},
        {0},
    };
    pass_known known = pass_known_new(pc);
    return pass_rewrite(pc, rules, &known);
}

const pass pass_convert_fake_quantize = {
    .name = "convert-fake-quantize",
    .doc = "Turns a fake-quantize into a quantize and a dequantize that give the same values, if "
           "its range fits u8 or i8 and its qparams are known, with positive scales and whole zero "
           "points. Removes one that is disabled.",
    .run = run,
};
