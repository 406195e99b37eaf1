/* The routines behind observers. A histogram has equal bins from `low` to `high`, both included. */
#ifndef QCC_RUNTIME_STATISTICS_H
#define QCC_RUNTIME_STATISTICS_H

#include <stdbool.h>
#include <stdint.h>

enum { RT_BINS = 2048 };

/* A range of values, which is empty if low > high. */
typedef struct rt_range {
    float low, high;
} rt_range;

/* The range of the elements. Returns false unless all are finite. */
bool rt_range_if_finite(const float *x, int64_t count, rt_range *out);
/* The range of the finite elements. Returns false if there is a NaN. */
bool rt_finite_range(const float *x, int64_t count, rt_range *out);

/* The rows of a summary, which has a column for each channel and starts as zeros. So each range
 * includes 0. RT_COUNTS counts all elements, and RT_NONZEROS those that are not 0. */
enum { RT_LOWS, RT_HIGHS, RT_SUMS, RT_SQUARES, RT_COUNTS, RT_NONZEROS, RT_SUMMARY_ROWS };

/* Adds the first columns of one summary to those of another. */
void rt_merge_summary(const float *part, int64_t part_width, int64_t columns, float *summary,
                      int64_t width);
/* Adds x[rows, channels] to a summary. */
void rt_summarize(const float *x, int64_t rows, int64_t channels, float *summary);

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
