/* Rounding a layer's weights to 4 bits. Every sum has a fixed order, so the codes are the same on
 * every CPU and with any number of threads. */
#ifndef QCC_PASSES_REFINE_INT4_ROUNDING_H
#define QCC_PASSES_REFINE_INT4_ROUNDING_H

#include "ir/context.h"

/* Takes the second moments of a block of inputs, the sum of x times its transpose over the
 * calibration data. In their place it leaves, in row k, how much of the rounding error of each
 * earlier weight the weight k should make up for. That is the L D L' form of GPTQ. */
void pass_moments_to_feedback(rt_tensor *moments);

/* The operands of a `linear_int4`. */
typedef struct pass_int4_weight {
    rt_tensor *codes, *scales;
} pass_int4_weight;

/* Rounds f32[channels, blocks * block]. `feedback` has a matrix for each block, or is NULL for the
 * nearest codes. Fails if a weight is not finite. */
bool pass_int4_codes(const ir_context *ctx, ir_arena *arena, const rt_tensor *weight, int64_t block,
                     rt_tensor *const *feedback, pass_int4_weight *out);

#endif
