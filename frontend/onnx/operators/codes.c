#include "frontend/onnx/operators/codes.h"

#include "frontend/onnx/operators/pieces.h"
#include "ir/ops/quantize.h"

bool onnx_expect_codes(onnx_call *c, int index)
{
    qcc_dtype dtype = onnx_dtype_of(c->x[index]);
    if (dtype != QCC_I8 && dtype != QCC_U8)
        onnx_invalid(c, "expected i8 or u8 for input %d, found %s", index + 1,
                     rt_dtype_name(dtype));
    return onnx_ok(c);
}

ir_value *onnx_zero_point(onnx_call *c, int index)
{
    if (!c->x[index])
        return ir_scalar(c->b, QCC_I32, 0);
    const ir_node *cast = ir_producer(c->x[index], &ir_op_cast);
    if (cast && ir_producer(ir_arg(cast, 0), &ir_op_quantize_dynamic) &&
        ir_arg(cast, 0)->index == 2)
        return ir_arg(cast, 0);
    return onnx_fold(c->importer, ir_cast(c->b, onnx_scalar_if_single(c, c->x[index]), QCC_I32));
}

ir_value *onnx_signed_weight(onnx_call *c, ir_value *weight, ir_value **zero_point)
{
    ir_shift_codes(c->b, QCC_I8, &weight, zero_point);
    *zero_point = onnx_fold(c->importer, *zero_point);
    return onnx_fold(c->importer, weight);
}
