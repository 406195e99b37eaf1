/* Widening 16-bit floats, which is exact. The source is little-endian and may be misaligned. */
#ifndef QCC_FRONTEND_HALF_H
#define QCC_FRONTEND_HALF_H

#include <stdint.h>

void fe_widen_f16(const void *source, float *target, int64_t count);
void fe_widen_bf16(const void *source, float *target, int64_t count);

#endif
