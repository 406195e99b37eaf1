/* A weight's int8 codes by a plain loop, which is ten times as fast as interpreting `quantize`. */
#ifndef QCC_PASSES_QUANTIZE_SYMMETRIC_H
#define QCC_PASSES_QUANTIZE_SYMMETRIC_H

#include "ir/context.h"

/* What `quantize_per_tensor`, or `quantize_per_channel` along axis 0, gives for that scale and zero
 * point. It declines with NULL unless the zero points are 0 and the scales are ordinary. */
rt_tensor *pass_symmetric_codes(const ir_context *ctx, ir_arena *arena, const rt_tensor *weight,
                                rt_tensor *const qparams[2]);

#endif
