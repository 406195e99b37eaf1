/* A host may have told its threads to flush tiny floats to zero, or to round another way; linking
 * one library built with -ffast-math is enough. Results must not depend on that. */
#ifndef QCC_RUNTIME_FLOAT_MODE_H
#define QCC_RUNTIME_FLOAT_MODE_H

#include <stdint.h>

#if defined(__clang__) /* gcc has no such pragma, and needs -std=c11 or -ffp-contract=off. */
#pragma STDC FP_CONTRACT OFF
#endif

typedef uint64_t rt_float_mode;

static inline void rt_restore_floats(rt_float_mode mode)
{
#if defined(__x86_64__)
    __asm__ volatile("ldmxcsr %0" : : "m"((uint32_t){(uint32_t)mode}) : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
#endif
}

/* Gives this thread IEEE 754's defaults, and returns the mode that it had. */
static inline rt_float_mode rt_use_standard_floats(void)
{
    rt_float_mode mode = 0;
#if defined(__x86_64__)
    enum { NO_TRAPS = 0x1F80 };
    mode = __builtin_ia32_stmxcsr();
    rt_restore_floats(NO_TRAPS);
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    rt_restore_floats(0);
#endif
    return mode;
}

#endif
