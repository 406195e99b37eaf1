#include "runtime/statistics.h"

#include "runtime/float_mode.h"
#include "runtime/memory.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { CODES = 256, PIECES = 16 };
/* The loops over activations work in blocks, which the compiler turns into vectors. */
enum { LANES = 16, BLOCK = 256 };

/* ---- Taking values in ---- */

static float lesser(float a, float b)
{
    return a < b ? a : b;
}

static float greater(float a, float b)
{
    return a > b ? a : b;
}

bool rt_range_if_finite(const float *x, int64_t count, rt_range *out)
{
    float low[LANES], high[LANES], zero[LANES] = {0}; /* x * 0 is NaN unless x is finite. */
    for (int i = 0; i < LANES; i++) {
        low[i] = INFINITY;
        high[i] = -INFINITY;
    }
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES)
#pragma GCC unroll 1 /* If gcc unrolls this loop first, it does not vectorize it. */
        for (int i = 0; i < LANES; i++) {
            low[i] = lesser(low[i], x[at + i]);
            high[i] = greater(high[i], x[at + i]);
            zero[i] += x[at + i] * 0;
        }
    *out = (rt_range){INFINITY, -INFINITY};
    bool finite = true;
    for (; at < count; at++) {
        *out = (rt_range){lesser(out->low, x[at]), greater(out->high, x[at])};
        finite &= x[at] * 0 == 0;
    }
    for (int i = 0; i < LANES; i++) {
        *out = (rt_range){lesser(out->low, low[i]), greater(out->high, high[i])};
        finite &= zero[i] == 0;
    }
    return finite;
}

bool rt_finite_range(const float *x, int64_t count, rt_range *out)
{
    if (rt_range_if_finite(x, count, out))
        return true;
    rt_range range = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        if (x[i] >= range.low && x[i] <= range.high)
            continue;
        if (isnan(x[i]))
            return false;
        if (isfinite(x[i]))
            range = (rt_range){fminf(range.low, x[i]), fmaxf(range.high, x[i])};
    }
    *out = range;
    return true;
}

void rt_merge_summary(const float *part, int64_t part_width, int64_t columns, float *summary,
                      int64_t width)
{
    for (int row = 0; row < RT_SUMMARY_ROWS; row++, part += part_width, summary += width)
        for (int64_t i = 0; i < columns; i++)
            summary[i] = row == RT_LOWS    ? lesser(summary[i], part[i])
                         : row == RT_HIGHS ? greater(summary[i], part[i])
                                           : summary[i] + part[i];
}

/* Summarizes at most BLOCK rows and columns. Summing each block apart keeps small terms from being
 * lost. */
static void summarize_block(const float *x, int64_t rows, int64_t columns, int64_t channels,
                            float *summary)
{
    float part[RT_SUMMARY_ROWS][BLOCK] = {{0}};
    for (int64_t row = 0; row < rows; row++, x += channels)
        for (int64_t i = 0; i < columns; i++) {
            part[RT_LOWS][i] = lesser(part[RT_LOWS][i], x[i]);
            part[RT_HIGHS][i] = greater(part[RT_HIGHS][i], x[i]);
            part[RT_SUMS][i] += x[i];
            part[RT_SQUARES][i] += x[i] * x[i];
            part[RT_NONZEROS][i] += (float)(x[i] != 0);
        }
    for (int64_t i = 0; i < columns; i++)
        part[RT_COUNTS][i] = (float)rows;
    rt_merge_summary((const float *)part, BLOCK, columns, summary, channels);
}

void rt_summarize(const float *x, int64_t rows, int64_t channels, float *summary)
{
    for (int64_t row = 0; row < rows; row += BLOCK)
        for (int64_t first = 0; first < channels; first += BLOCK)
            summarize_block(x + row * channels + first, rt_min(BLOCK, rows - row),
                            rt_min(BLOCK, channels - first), channels, summary + first);
}

/* The width is an f64, in which the width of any range of floats is finite. */
static double bin_width(rt_range range)
{
    return ((double)range.high - range.low) / RT_BINS;
}

static double bins_per_unit(rt_range range)
{
    return range.high > range.low ? 1 / bin_width(range) : 0;
}

static int bin_at(double position)
{
    position = position > 0 ? position : 0;
    return (int)(position < RT_BINS - 1 ? position : RT_BINS - 1);
}

void rt_rebin(const float *counts, rt_range from, rt_range to, float *out)
{
    if (from.low == to.low && from.high == to.high) {
        memcpy(out, counts, RT_BINS * sizeof *out);
        return;
    }
    memset(out, 0, RT_BINS * sizeof *out);
    double piece = bin_width(from) / PIECES, density = bins_per_unit(to);
    for (int i = 0; i < RT_BINS * PIECES; i++) {
        double middle = from.low + (i + 0.5) * piece;
        out[bin_at((middle - to.low) * density)] += counts[i / PIECES] / PIECES;
    }
}

/* The bin of each element; RT_BINS if it is not finite. */
static void find_bins(const float *x, int64_t count, rt_range range, int32_t *bins)
{
    double density = bins_per_unit(range);
    for (int64_t i = 0; i < count; i++) {
        float inside = lesser(greater(x[i], range.low), range.high);
        int32_t bin = (int32_t)(((double)inside - range.low) * density);
        bin -= bin >= RT_BINS;
        bins[i] = bin + (-!(fabsf(x[i]) <= FLT_MAX) & (RT_BINS - bin));
    }
}

void rt_count(const float *x, int64_t count, rt_range range, float *counts)
{
    /* Half of a relu's results share a bin. In a single table, each increment would wait for the
     * last. */
    enum { TABLES = 4, MOST_AT_ONCE = 1 << 30 };
    if (!(isfinite(range.low) && isfinite(range.high)))
        return;
    for (; count > 0; x += rt_min(count, MOST_AT_ONCE), count -= MOST_AT_ONCE) {
        int32_t found[RT_BINS + 1][TABLES] = {{0}}, bins[BLOCK];
        for (int64_t at = 0, end = rt_min(count, MOST_AT_ONCE); at < end; at += BLOCK) {
            int64_t size = rt_min(BLOCK, end - at);
            find_bins(x + at, size, range, bins);
            for (int64_t i = 0; i < size; i++)
                found[bins[i]][i % TABLES]++;
        }
        for (int i = 0; i < RT_BINS; i++)
            counts[i] += (float)(found[i][0] + found[i][1] + found[i][2] + found[i][3]);
    }
}

/* ---- Choosing a range ---- */

typedef struct window {
    int first, last;
} window;

/* Makes running sums of the counts, and returns the total. */
static double accumulate(const float *counts, double sums[RT_BINS])
{
    for (int i = 0; i < RT_BINS; i++)
        sums[i] = (i ? sums[i - 1] : 0) + counts[i];
    return sums[RT_BINS - 1];
}

static rt_range edges_of(window w, rt_range range)
{
    double width = bin_width(range);
    return (rt_range){(float)(range.low + width * w.first),
                      (float)(range.low + width * (w.last + 1))};
}

/* The integral from 0 to `t` of the squared distance to the nearest centre of a unit cell. */
static double error_up_to(double t)
{
    double cell = fmin(fmax(floor(t), 0), CODES - 1), offset = t - cell - 0.5;
    return cell / 12 + (offset * offset * offset + 0.125) / 3;
}

static double squared_error(const float *counts, window w)
{
    double cell = (double)(w.last - w.first + 1) / CODES, total = 0;
    for (int i = 0; i < RT_BINS; i++)
        total +=
            counts[i] * (error_up_to((i + 1 - w.first) / cell) - error_up_to((i - w.first) / cell));
    return total * cell * cell * cell;
}

rt_range rt_least_error_range(const float *counts, rt_range range)
{
    const double trim = 1e-5; /* The fraction of the values that one turn takes off. */
    double sums[RT_BINS], total = accumulate(counts, sums);
    if (!(total > 0))
        return range;
    window best = {0, RT_BINS - 1};
    double below = 0, above = 1, least = INFINITY;
    while (below < above) {
        window next = best;
        while (next.first < best.last && sums[next.first] < (below + trim) * total)
            next.first++;
        while (next.last > best.first && sums[next.last] > (above - trim) * total)
            next.last--;
        if (next.first - best.first > best.last - next.last) {
            next.last = best.last;
            below += trim;
        } else {
            next.first = best.first;
            above -= trim;
        }
        if (next.first == best.first && next.last == best.last)
            continue;
        double error = squared_error(counts, next);
        if (error > least)
            break;
        least = error;
        best = next;
    }
    return edges_of(best, range);
}

rt_range rt_trimmed_range(const float *counts, rt_range range, double tail)
{
    double sums[RT_BINS], total = accumulate(counts, sums);
    if (!(total > 0))
        return range;
    float fullest = 0;
    for (int i = 0; i < RT_BINS; i++)
        fullest = fmaxf(fullest, counts[i]);
    double dropped = tail * (total - fullest);
    window w = {0, RT_BINS - 1};
    while (w.first < w.last && sums[w.first] <= dropped)
        w.first++;
    while (w.last > w.first && total - sums[w.last - 1] <= dropped)
        w.last--;
    return edges_of(w, range);
}
