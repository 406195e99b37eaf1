#include "runtime/selection.h"

#include "runtime/elements.h"
#include "runtime/ranking.h"

#include <math.h>
#include <string.h>

static int64_t *cleared(const qcc_array *indices)
{
    return memset(rt_address(indices, 0), 0, rt_array_bytes(indices));
}

/* ---- nonzero ---- */

void rt_nonzero(const qcc_array *mask, const qcc_array results[2])
{
    int64_t *next = cleared(&results[0]), *count = cleared(&results[1]);
    int64_t elements = rt_span_of(mask, 0, mask->rank);
    for (int64_t i = 0; i < elements; i++) {
        if (!((const uint8_t *)mask->data)[i])
            continue;
        int64_t rest = i;
        for (int axis = mask->rank - 1; axis > 0; rest /= mask->shape[axis--])
            next[axis] = rest % mask->shape[axis];
        if (mask->rank)
            next[0] = rest;
        next += mask->rank;
        ++*count;
    }
}

/* ---- nms ---- */

typedef struct box {
    float low[2], high[2];
} box;

typedef struct suppressor {
    const float *boxes; /* The boxes of one image. */
    bool centered, has_threshold;
    float overlap, threshold;
    int64_t most, *order;
} suppressor;

static float least(float a, float b)
{
    return b < a ? b : a;
}

static float greatest(float a, float b)
{
    return b > a ? b : a;
}

static box box_at(const suppressor *s, int64_t index)
{
    const float *numbers = s->boxes + 4 * index;
    box b;
    for (int axis = 0; axis < 2; axis++) {
        float first = numbers[axis], second = numbers[axis + 2];
        b.low[axis] = s->centered ? first - second / 2 : least(first, second);
        b.high[axis] = s->centered ? first + second / 2 : greatest(first, second);
    }
    return b;
}

static float area_of(box b)
{
    return (b.high[0] - b.low[0]) * (b.high[1] - b.low[1]);
}

static bool overlaps(const suppressor *s, box a, box b)
{
    box both;
    for (int axis = 0; axis < 2; axis++) {
        both.low[axis] = greatest(a.low[axis], b.low[axis]);
        both.high[axis] = least(a.high[axis], b.high[axis]);
        if (both.high[axis] <= both.low[axis])
            return false;
    }
    return area_of(both) / (area_of(a) + area_of(b) - area_of(both)) > s->overlap;
}

/* Leaves the kept boxes at the start of `order`, and returns their number. */
static int64_t suppress(const suppressor *s, const rt_line *line)
{
    const float *scores = rt_address(line->x, line->first);
    int64_t candidates = 0, kept = 0;
    for (int64_t i = 0; i < line->length; i++)
        candidates += !s->has_threshold || !(scores[i] <= s->threshold);
    rt_rank(line, candidates, s->order, 1);
    for (int64_t i = 0; i < candidates && kept < s->most; i++) {
        box b = box_at(s, s->order[i]);
        bool stays = !s->has_threshold || !isnan(scores[s->order[i]]);
        for (int64_t j = 0; stays && j < kept; j++)
            stays = !overlaps(s, box_at(s, s->order[j]), b);
        if (stays)
            s->order[kept++] = s->order[i];
    }
    return kept;
}

void rt_nms(const qcc_array *arrays, int operand_count, int64_t most, bool centered)
{
    const qcc_array *scores = &arrays[1], *results = arrays + operand_count;
    int64_t *next = cleared(&results[0]), *count = cleared(&results[2]);
    int64_t classes = scores->shape[1], length = scores->shape[2];
    suppressor s = {.centered = centered,
                    .has_threshold = operand_count > 3,
                    .overlap = *(const float *)arrays[2].data,
                    .threshold = operand_count > 3 ? *(const float *)arrays[3].data : 0,
                    .most = most,
                    .order = cleared(&results[1])};
    for (int64_t row = 0; length && row < scores->shape[0] * classes; row++) {
        rt_line line = {.x = scores,
                        .first = row * length,
                        .stride = 1,
                        .length = length,
                        .width = 1,
                        .largest_first = true};
        s.boxes = rt_address(&arrays[0], row / classes * length * 4);
        int64_t kept = suppress(&s, &line);
        for (int64_t i = 0; i < kept; i++) {
            *next++ = row / classes;
            *next++ = row % classes;
            *next++ = s.order[i];
        }
        *count += kept;
    }
}

/* ---- unique ---- */

void rt_unique(const qcc_array *x, const qcc_array results[5], bool sorted)
{
    int64_t *firsts = cleared(&results[0]), *inverse = cleared(&results[1]);
    int64_t *counts = cleared(&results[2]), *order = cleared(&results[3]);
    int64_t *count = cleared(&results[4]), width = rt_span_of(x, 1, x->rank);
    rt_line line = {.x = x, .stride = width, .length = x->shape[0], .width = width};
    rt_rank(&line, line.length, order, 1);
    /* For now, `inverse` says where each slice first occurs. */
    for (int64_t i = 0; i < line.length; i++) {
        bool repeats = i > 0 && rt_compare_keys(&line, order[i - 1], order[i]) == 0;
        inverse[order[i]] = repeats ? inverse[order[i - 1]] : order[i];
    }
    /* In either order a first occurrence comes before its repeats, so a repeat can take its
     * number. */
    for (int64_t i = 0; i < line.length; i++) {
        int64_t slice = sorted ? order[i] : i, first = inverse[slice];
        if (first == slice)
            firsts[*count] = slice;
        inverse[slice] = first == slice ? (*count)++ : inverse[first];
        counts[inverse[slice]]++;
    }
}
