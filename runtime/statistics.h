/* The routines behind observers. A histogram has equal bins from `low` to `high`, both included. */
#ifndef QCC_RUNTIME_STATISTICS_H
#define QCC_RUNTIME_STATISTICS_H

#include <stdbool.h>
#include <stdint.h>

enum { RT_BINS = 2048 };

/* It is empty if low > high. */
typedef struct rt_range {
    float low, high;
} rt_range;

/* The range of the finite elements. Returns false if there is a NaN. */
bool rt_finite_range(const float *x, int64_t count, rt_range *out);

/* Moves a histogram to a range that covers its own. */
void rt_rebin(const float *counts, rt_range from, rt_range to, float *out);
/* Adds the finite elements to a histogram. Those outside its range go to the end bins. */
void rt_count(const float *x, int64_t count, rt_range range, float *counts);

/* Trims a histogram's tails for as long as the squared error of 256 codes falls, as PyTorch does.
 */
rt_range rt_least_error_range(const float *counts, rt_range range);
/* Trims the bins that hold at most the fraction `tail` of the values from each end. The fullest
 * bin does not count, or the few elements of a sparse tensor would all be outliers. */
rt_range rt_trimmed_range(const float *counts, rt_range range, double tail);

#endif
