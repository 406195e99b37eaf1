/* Seeded tensors, which live as long as the test's context. */
#ifndef TESTS_SUPPORT_SAMPLES_H
#define TESTS_SUPPORT_SAMPLES_H

#include "tests/support/scratch.h"

typedef enum test_fill {
    TEST_UNIFORM,  /* Any byte; floats in [-2, 2); wider integers from 0 to 255, as zero points. */
    TEST_SMALL,    /* Near zero with a few outliers, like trained weights. */
    TEST_HIGHEST,  /* The greatest of the uniform ones, throughout. */
    TEST_LOWEST,   /* The least. */
    TEST_EXTREMES, /* Either of those. */
    TEST_SPECIAL,  /* Uniform, with some zeros of both signs, infinities, NaNs and subnormals. */
} test_fill;

void test_seed(uint64_t seed);
/* From 0 up to but not including `limit`. */
int test_random(int limit);

rt_tensor *test_sample(qcc_dtype dtype, test_fill fill, int rank, const int64_t *dims);
#define TEST_SAMPLE(dtype, fill, ...) \
    test_sample(dtype, fill, RT_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
#define TEST_FLOATS(...) TEST_SAMPLE(QCC_F32, TEST_UNIFORM, __VA_ARGS__)
rt_tensor *test_scalar(qcc_dtype dtype, test_fill fill);

#endif
