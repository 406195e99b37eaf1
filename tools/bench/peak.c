/* Issues this CPU's widest vector multiplication of bytes as fast as it can, from registers.
 * The benchmark compiles it with -march=native. */
#include <stdint.h>

/* Each branch defines a vector of sums, and a multiply-add of bytes into it. */
#if defined(__AVX512VNNI__)
#include <immintrin.h>
typedef __m512i vector;
#define INSTRUCTION "AVX-512 vpdpbusd"
#define MULTIPLY_ADD(sum, a, b) _mm512_dpbusd_epi32(sum, a, b)
#elif defined(__AVX512BW__)
#include <immintrin.h>
typedef __m512i vector;
#define INSTRUCTION "AVX-512 vpmaddubsw"
#define MULTIPLY_ADD(sum, a, b) _mm512_add_epi16(sum, _mm512_maddubs_epi16(a, b))
#elif defined(__AVXVNNI__)
#include <immintrin.h>
typedef __m256i vector;
#define INSTRUCTION "AVX vpdpbusd"
#define MULTIPLY_ADD(sum, a, b) _mm256_dpbusd_avx_epi32(sum, a, b)
#elif defined(__AVX2__)
#include <immintrin.h>
typedef __m256i vector;
#define INSTRUCTION "AVX2 vpmaddubsw"
#define MULTIPLY_ADD(sum, a, b) _mm256_add_epi16(sum, _mm256_maddubs_epi16(a, b))
#elif defined(__SSSE3__)
#include <immintrin.h>
typedef __m128i vector;
#define INSTRUCTION "SSSE3 pmaddubsw"
#define MULTIPLY_ADD(sum, a, b) _mm_add_epi16(sum, _mm_maddubs_epi16(a, b))
#elif defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
typedef int32x4_t vector;
#define INSTRUCTION "NEON sdot"
#define MULTIPLY_ADD(sum, a, b) vdotq_s32(sum, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b))
#else
typedef uint8_t vector __attribute__((vector_size(16)));
#define INSTRUCTION "a 16-byte multiplication in C"
#define MULTIPLY_ADD(sum, a, b) ((sum) + (a) * (b))
#endif

/* Emits nothing, but the compiler must assume that the register was read and changed. */
#if defined(__aarch64__)
#define OBSCURE(value) __asm__ volatile("" : "+w"(value))
#else
#define OBSCURE(value) __asm__ volatile("" : "+x"(value))
#endif

enum { SUMS = 12 }; /* Enough to hide the latency, and few enough for 16 registers. */

const char *peak_instruction(void);
int64_t peak_run(int64_t steps);

const char *peak_instruction(void)
{
    return INSTRUCTION;
}

/* Returns how many multiply-adds it did. */
int64_t peak_run(int64_t steps)
{
    vector sums[SUMS] = {{0}}, a = {1, 2}, b = {3, 4};
    for (int64_t step = 0; step < steps; step++) {
#pragma GCC unroll 12
        for (int i = 0; i < SUMS; i++) {
            OBSCURE(a);
            OBSCURE(b);
            sums[i] = MULTIPLY_ADD(sums[i], a, b);
            OBSCURE(sums[i]);
        }
    }
    return steps * SUMS * (int64_t)sizeof(vector);
}
