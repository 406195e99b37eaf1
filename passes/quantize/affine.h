/* Activations whose one scale and zero point are constants. */
#ifndef QCC_PASSES_QUANTIZE_AFFINE_H
#define QCC_PASSES_QUANTIZE_AFFINE_H

#include "ir/ops/quantize.h"

typedef struct pass_affine {
    qcc_dtype dtype;
    float scale;
    int zero_point;
    ir_rounding rounding; /* Of a quantize. */
} pass_affine;

/* Whether codes times the scale, and its reciprocal, keep their full precision. */
bool pass_is_ordinary_scale(double scale);

/* Reads a `quantize_per_tensor` or a `dequantize` of bytes. Returns false for NULL and any other
 * node, and unless the qparams are constant, single and ordinary. */
bool pass_read_affine(const ir_node *n, pass_affine *q);
/* The codes that `x` dequantizes with such qparams, or NULL. */
ir_value *pass_codes_of(const ir_value *x, pass_affine *q);
/* Whether equal codes stand for equal values. */
bool pass_same_affine(const pass_affine *a, const pass_affine *b);

ir_value *pass_quantize(ir_builder *b, ir_value *x, const pass_affine *q);
ir_value *pass_dequantize(ir_builder *b, ir_value *codes, const pass_affine *q);
/* Clamps codes to the bounds, or gives `codes` itself if the bounds are its type's. */
ir_value *pass_clamp_codes(ir_builder *b, ir_value *codes, int64_t low, int64_t high);
/* What pass_quantize makes of one number. */
int pass_code_of(float x, const pass_affine *q);

#endif
