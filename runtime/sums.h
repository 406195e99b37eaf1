/* Long float sums. Adding 0.7 to an f32 twenty million times comes out a fifth too large, since
 * every addition rounds the same way. So a sum is cut into *spans*, from its first term on. Each
 * span starts at 0 and is summed in f32; the spans are added in f64, in order, and the total is
 * rounded once. The interpreter, the CPU and the GPU all follow this, and so get the same bits. */
#ifndef QCC_RUNTIME_SUMS_H
#define QCC_RUNTIME_SUMS_H

#include <stdbool.h>
#include <stdint.h>

/* The longest power of two at which a span of equal terms is sure to be within 1e-4. */
enum { RT_SPAN = 4096 };

/* A sum that is taken a term at a time. All zeros is an empty one. */
typedef struct rt_sum {
    float span;
    double earlier;
    int64_t terms;
} rt_sum;

static inline float rt_sum_total(const rt_sum *sum)
{
    return sum->terms > RT_SPAN ? (float)(sum->earlier + sum->span) : sum->span;
}

/* Counts a term, and returns the f32 sum that the caller must add it to. */
static inline float *rt_next_term(rt_sum *sum)
{
    if (sum->terms && sum->terms % RT_SPAN == 0) {
        sum->earlier = sum->terms > RT_SPAN ? sum->earlier + sum->span : sum->span;
        sum->span = 0;
    }
    sum->terms++;
    return &sum->span;
}

/* Adds one span of each of `count` sums to `totals`. `sums` holds the spans, which end at term
 * `end` of `depth`. After the last span, `sums` holds the results. */
static inline void rt_join_spans(float *sums, double *totals, int64_t count, int64_t end,
                                 int64_t depth)
{
    for (int64_t i = 0; i < count; i++)
        totals[i] = end > RT_SPAN ? totals[i] + sums[i] : sums[i];
    for (int64_t i = 0; end == depth && i < count; i++)
        sums[i] = (float)totals[i];
}

#endif
