/* The choices that the quantization ops offer, and what others build them with. */
#ifndef QCC_IR_OPS_QUANTIZE_H
#define QCC_IR_OPS_QUANTIZE_H

#include "ir/builder.h"

/* The "rounding" of `quantize`: systems differ near ties. */
typedef enum ir_rounding {
    IR_BY_RECIPROCAL, /* round(x * (1 / s)) + z, as PyTorch. */
    IR_BY_DIVISION,   /* round(x / s) + z, as ONNX. */
    IR_BY_FMA,        /* round(fma(x, 1 / s, z)), as PyTorch's dynamic layers on x86. */
} ir_rounding;

/* The "rule" of `choose_qparams`. */
typedef enum ir_qparams_rule {
    IR_AFFINE,    /* PyTorch's observers. */
    IR_SYMMETRIC, /* PyTorch's observers, with a symmetric qscheme. */
    IR_SPAN,      /* ONNX's DynamicQuantizeLinear. */
    IR_FBGEMM,    /* PyTorch's dynamic layers on x86. */
} ir_qparams_rule;

/* The "scheme" of `quantize_dynamic` and `linear_dynamic`. */
typedef enum ir_dynamic_scheme { IR_EACH_ROW, IR_AS_PYTORCH, IR_AS_ONNX } ir_dynamic_scheme;
extern const char *const ir_dynamic_schemes[];

/* The "scope" of `quantize_image`: what shares a scale. */
typedef enum ir_image_scope { IR_EACH_PIXEL, IR_EACH_IMAGE, IR_EACH_POSITIVE_IMAGE } ir_image_scope;
/* For the last two. */
int ir_image_zero_point(ir_image_scope scope);

/* An i32 holds any sum of this many codes. */
enum { IR_MOST_CODES_SUMMED = 1 << 23 };

/* Expects the "dtype" attribute to be i8 or u8. */
qcc_status ir_expect_code_type(ir_node *n);
/* Shapes a vector so that it broadcasts along the "axis" of the node's first operand. */
ir_value *ir_along_axis(ir_builder *b, const ir_node *n, ir_value *vector);

/* What is wrong with the qparams for a packed weight, or NULL. */
const char *ir_packed_qparams_fault(const rt_tensor *scale, const rt_tensor *zero_point);

/* The exact product of u8 or i8 codes x[..., K] and weight[N, K], less their zero points, which
 * broadcast to [..., 1] and [N] and may be NULL. It is i32, or i64 if K is too long for that. */
ir_value *ir_integer_linear(ir_builder *b, ir_value *x, ir_value *x_zero_point, ir_value *weight,
                            ir_value *weight_zero_point);
/* Turns i8 or u8 codes into `dtype` ones by moving them and their zero point, which becomes i32
 * and may start as NULL, by 128. */
void ir_shift_codes(ir_builder *b, qcc_dtype dtype, ir_value **codes, ir_value **zero_point);

#endif
