#include "runtime/statistics.h"

#include "runtime/float_mode.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { CODES = 256, PIECES = 16 };

/* ---- Taking values in ---- */

bool rt_finite_range(const float *x, int64_t count, rt_range *out)
{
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

/* In f64, where the width of any range of floats is finite. */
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

void rt_count(const float *x, int64_t count, rt_range range, float *counts)
{
    /* A float would stop counting at 2^24. */
    int64_t found[RT_BINS] = {0};
    double density = bins_per_unit(range);
    for (int64_t i = 0; i < count; i++)
        found[bin_at(((double)x[i] - range.low) * density)] += fabsf(x[i]) <= FLT_MAX;
    for (int i = 0; i < RT_BINS; i++)
        counts[i] += (float)found[i];
}

/* ---- Choosing a range ---- */

typedef struct window {
    int first, last;
} window;

/* Returns the total. */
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
    const double step = 1e-5;
    double sums[RT_BINS], total = accumulate(counts, sums);
    if (!(total > 0))
        return range;
    window best = {0, RT_BINS - 1};
    double below = 0, above = 1, least = INFINITY;
    while (below < above) {
        window next = best;
        while (next.first < best.last && sums[next.first] < (below + step) * total)
            next.first++;
        while (next.last > best.first && sums[next.last] > (above - step) * total)
            next.last--;
        if (next.first - best.first > best.last - next.last) {
            next.last = best.last;
            below += step;
        } else {
            next.first = best.first;
            above -= step;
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
