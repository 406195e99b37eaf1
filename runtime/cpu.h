/* What this CPU can execute, beyond the baseline of its architecture (SSE2, or NEON). */
#ifndef QCC_RUNTIME_CPU_H
#define QCC_RUNTIME_CPU_H

#include "runtime/error.h"

/* A bit for each feature. Standalone objects hold these bits, so a new feature takes a new one. */
typedef uint64_t rt_features;
enum {
    RT_SSE3 = 1 << 0,
    RT_SSSE3 = 1 << 1,
    RT_SSE4_1 = 1 << 2,
    RT_SSE4_2 = 1 << 3,
    RT_POPCNT = 1 << 4,
    RT_AVX = 1 << 5,
    RT_AVX2 = 1 << 6,
    RT_FMA = 1 << 7,
    RT_BMI = 1 << 8,
    RT_BMI2 = 1 << 9,
    RT_AVX_VNNI = 1 << 10,
    RT_AVX512F = 1 << 11,
    RT_AVX512VL = 1 << 12,
    RT_AVX512BW = 1 << 13,
    RT_AVX512DQ = 1 << 14,
    RT_AVX512_VNNI = 1 << 15,
    RT_DOTPROD = 1 << 16,
    RT_I8MM = 1 << 17,
    RT_AMX_TILE = 1 << 18,
    RT_AMX_INT8 = 1 << 19,
};

/* LLVM's name for the feature `1 << bit`; NULL from the first unused bit on. */
const char *rt_feature_name(int bit);

/* The features that this CPU has, and whose registers the operating system saves. */
rt_features rt_cpu_features(void);
/* Fails with QCC_UNSUPPORTED, naming what is missing. If AMX is needed, asks the system to let
 * this process use it. */
qcc_status rt_require_features(rt_features needed, qcc_error *error);

/* The size of one core's second-level cache. */
int64_t rt_cache_bytes(void);

#endif
