/* Exact arithmetic on numbers that depend on a run's sizes, such as 2.5 * height. */
#ifndef QCC_FRONTEND_ONNX_SIZES_FRACTION_H
#define QCC_FRONTEND_ONNX_SIZES_FRACTION_H

#include "ir/dims/dim.h"

/* `bottom` is never negative, and is 1 in an integer or bool. All zeros is an unknown number,
 * which any operation passes on. */
typedef struct onnx_fraction {
    ir_dim top, bottom;
} onnx_fraction;

onnx_fraction onnx_whole(ir_context *ctx, ir_dim value);
/* The simplest fraction that rounds to `value`: 7/10 for 0.7f. */
onnx_fraction onnx_fraction_of(ir_context *ctx, double value, qcc_dtype dtype);
bool onnx_fraction_is_const(onnx_fraction a);

onnx_fraction onnx_fraction_neg(ir_context *ctx, onnx_fraction a);
onnx_fraction onnx_fraction_floor(ir_context *ctx, onnx_fraction a);
onnx_fraction onnx_fraction_ceil(ir_context *ctx, onnx_fraction a);
onnx_fraction onnx_fraction_trunc(ir_context *ctx, onnx_fraction a);

onnx_fraction onnx_fraction_add(ir_context *ctx, onnx_fraction a, onnx_fraction b);
onnx_fraction onnx_fraction_sub(ir_context *ctx, onnx_fraction a, onnx_fraction b);
onnx_fraction onnx_fraction_mul(ir_context *ctx, onnx_fraction a, onnx_fraction b);
onnx_fraction onnx_fraction_div(ir_context *ctx, onnx_fraction a, onnx_fraction b);
onnx_fraction onnx_fraction_min(ir_context *ctx, onnx_fraction a, onnx_fraction b);
onnx_fraction onnx_fraction_max(ir_context *ctx, onnx_fraction a, onnx_fraction b);
/* Comparisons give 1 or 0, as a constant if the bounds of the sizes decide the answer. */
onnx_fraction onnx_fraction_less(ir_context *ctx, onnx_fraction a, onnx_fraction b);
onnx_fraction onnx_fraction_differs(ir_context *ctx, onnx_fraction a, onnx_fraction b);

#endif
