#include "frontend/half.h"

typedef union single {
    uint32_t bits;
    float value;
} single;

static uint32_t load_half(const void *source, int64_t index)
{
    const uint8_t *bytes = (const uint8_t *)source + 2 * index;
    return bytes[0] | (uint32_t)bytes[1] << 8;
}

static single f16_magnitude(uint32_t exponent, uint32_t fraction)
{
    if (exponent == 0)
        return (single){.value = (float)fraction * 0x1p-24F};
    uint32_t rebiased = exponent == 31 ? 255 : exponent - 15 + 127;
    return (single){rebiased << 23 | fraction << 13};
}

void fe_widen_f16(const void *source, float *target, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        uint32_t half = load_half(source, i), sign = (half & 0x8000) << 16;
        target[i] = (single){sign | f16_magnitude(half >> 10 & 31, half & 1023).bits}.value;
    }
}

void fe_widen_bf16(const void *source, float *target, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        target[i] = (single){load_half(source, i) << 16}.value;
}
