#include "tests/support/samples.h"

#include <math.h>

static uint64_t state;

void test_seed(uint64_t seed)
{
    state = seed * 0x9E3779B97F4A7C15U;
}

int test_random(int limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)((state >> 32) * (uint64_t)limit >> 32);
}

/* A number from `low` to `high`. */
static int draw(test_fill fill, int low, int high)
{
    if (fill == TEST_EXTREMES)
        fill = test_random(2) ? TEST_HIGHEST : TEST_LOWEST;
    if (fill == TEST_HIGHEST || fill == TEST_LOWEST)
        return fill == TEST_HIGHEST ? high : low;
    int number = low + test_random(high - low + 1);
    return fill == TEST_SMALL && test_random(32) ? number / (2 + test_random(8)) : number;
}

static float draw_float(test_fill fill)
{
    static const float specials[] = {0.0F, -0.0F, INFINITY, -INFINITY, NAN, 1e-41F, -3e38F};
    if (fill == TEST_SPECIAL && test_random(16) == 0)
        return specials[test_random(RT_COUNT(specials))];
    return (float)draw(fill, -(1 << 23), (1 << 23) - 1) / (1 << 22);
}

rt_tensor *test_sample(qcc_dtype dtype, test_fill fill, int rank, const int64_t *dims)
{
    rt_tensor *tensor = ir_tensor_new(test_ctx->arena, dtype, rank, dims);
    int low = dtype == QCC_I8 ? INT8_MIN : 0, high = dtype == QCC_BOOL ? 1 : low + UINT8_MAX;
    for (int64_t i = 0; i < tensor->count; i++) {
        if (rt_dtype_is_float(dtype))
            rt_set_real(tensor, i, draw_float(fill));
        else
            rt_set_integer(tensor, i, draw(fill, low, high));
    }
    return tensor;
}

rt_tensor *test_scalar(qcc_dtype dtype, test_fill fill)
{
    return test_sample(dtype, fill, 0, (int64_t[]){0});
}
