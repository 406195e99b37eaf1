#ifndef _GNU_SOURCE /* Users compile this file too, with flags of their own. */
#define _GNU_SOURCE
#endif

#include "runtime/cpu.h"

#include <stdbool.h>
#include <unistd.h>

const char *rt_feature_name(int bit)
{
    static const char *const names[] = {
        "sse3",     "ssse3",      "sse4.1",  "sse4.2",  "popcnt",   "avx",      "avx2",
        "fma",      "bmi",        "bmi2",    "avxvnni", "avx512f",  "avx512vl", "avx512bw",
        "avx512dq", "avx512vnni", "dotprod", "i8mm",    "amx-tile", "amx-int8"};
    return bit < RT_COUNT(names) ? names[bit] : NULL;
}

static inline rt_features if_set(uint64_t word, int bit, rt_features feature)
{
    return word >> bit & 1 ? feature : 0;
}

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>

typedef struct leaf {
    unsigned a, b, c, d;
} leaf;

/* Reads a leaf of cpuid; all zeros if the CPU has no such leaf. */
static leaf read_leaf(unsigned number, unsigned index)
{
    leaf l = {0};
    __get_cpuid_count(number, index, &l.a, &l.b, &l.c, &l.d);
    return l;
}

static unsigned saved_registers(leaf basic)
{
    unsigned low = 0, high;
    if (basic.c & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

rt_features rt_cpu_features(void)
{
    const unsigned ymm = 0x06, zmm = 0xE6, tiles = 0x60000;
    leaf basic = read_leaf(1, 0), extended = read_leaf(7, 0);
    unsigned saved = saved_registers(basic);
    rt_features found = if_set(basic.c, 0, RT_SSE3) | if_set(basic.c, 9, RT_SSSE3) |
                        if_set(basic.c, 19, RT_SSE4_1) | if_set(basic.c, 20, RT_SSE4_2) |
                        if_set(basic.c, 23, RT_POPCNT) | if_set(extended.b, 3, RT_BMI) |
                        if_set(extended.b, 8, RT_BMI2);
    if ((saved & ymm) == ymm)
        found |= if_set(basic.c, 28, RT_AVX) | if_set(basic.c, 12, RT_FMA) |
                 if_set(extended.b, 5, RT_AVX2) |
                 if_set(extended.a >= 1 ? read_leaf(7, 1).a : 0, 4, RT_AVX_VNNI);
    if ((saved & zmm) == zmm)
        found |= if_set(extended.b, 16, RT_AVX512F) | if_set(extended.b, 31, RT_AVX512VL) |
                 if_set(extended.b, 30, RT_AVX512BW) | if_set(extended.b, 17, RT_AVX512DQ) |
                 if_set(extended.c, 11, RT_AVX512_VNNI);
    if ((saved & tiles) == tiles)
        found |= if_set(extended.d, 24, RT_AMX_TILE) | if_set(extended.d, 25, RT_AMX_INT8);
    return found;
}

/* Linux saves AMX's registers only for a process that asks, since they enlarge its signal
 * frames. */
static bool may_use_tiles(void)
{
    const long request_permission = 0x1023, tile_data = 18;
    return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}

#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

/* The bits are Linux's HWCAP_ASIMDDP and HWCAP2_I8MM, which older headers do not name. */
rt_features rt_cpu_features(void)
{
    return if_set(getauxval(AT_HWCAP), 20, RT_DOTPROD) | if_set(getauxval(AT_HWCAP2), 13, RT_I8MM);
}

#else

rt_features rt_cpu_features(void)
{
    return 0;
}

#endif

qcc_status rt_require_features(rt_features needed, qcc_error *error)
{
    rt_features missing = needed & ~rt_cpu_features();
#if defined(__x86_64__)
    if (!missing && needed & RT_AMX_TILE && !may_use_tiles())
        return rt_fail(error, QCC_UNSUPPORTED, NULL,
                       "the system does not let this process use AMX");
#endif
    if (!missing)
        return QCC_OK;
    rt_report(error, NULL, "the code needs features that this CPU lacks:");
    int bit = 0;
    for (; rt_feature_name(bit); bit++)
        if (missing >> bit & 1)
            rt_append(error, " %s", rt_feature_name(bit));
    if (missing >> bit)
        rt_append(error, " some that this version of the runtime does not know");
    return QCC_UNSUPPORTED;
}

/* The C library knows the size only on x86. A cache that is larger than MOST is one that cores
 * share. */
int64_t rt_cache_bytes(void)
{
    enum { LEAST = 512 << 10, MOST = 2 << 20 };
    long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return bytes < LEAST ? LEAST : bytes > MOST ? MOST : bytes;
}
