#include "runtime/ranking.h"

#include "runtime/elements.h"

#include <math.h>
#include <string.h>

/* An integer that sorts as the element does. */
static int64_t order_of(const qcc_array *x, int64_t index)
{
    if (x->dtype != QCC_F32 && x->dtype != QCC_F64)
        return rt_integer_order(x->dtype, rt_integer_at(x, index));
    double value =
        x->dtype == QCC_F32 ? ((const float *)x->data)[index] : ((const double *)x->data)[index];
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? INT64_MAX : bits < 0 ? -(bits & INT64_MAX) : bits;
}

int rt_compare_keys(const rt_line *line, int64_t a, int64_t b)
{
    for (int64_t at = line->first; at < line->first + line->width; at++) {
        int64_t first = order_of(line->x, at + a * line->stride);
        int64_t second = order_of(line->x, at + b * line->stride);
        if (first != second)
            return first < second ? -1 : 1;
    }
    return 0;
}

static bool precedes(const rt_line *line, int64_t a, int64_t b)
{
    int order = rt_compare_keys(line, a, b);
    return order == 0 ? a < b : (order > 0) == line->largest_first;
}

/* A heap of the best positions so far, with the worst of them on top. */
typedef struct heap {
    const rt_line *line;
    int64_t *items, pitch;
} heap;

static int64_t *item(const heap *h, int64_t index)
{
    return &h->items[index * h->pitch];
}

/* Fills the vacancy `at` in a heap of `size` items, so that `position` finds its level. */
static void sift_down(const heap *h, int64_t size, int64_t at, int64_t position)
{
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && precedes(h->line, *item(h, child), *item(h, child + 1));
        if (!precedes(h->line, position, *item(h, child)))
            break;
        *item(h, at) = *item(h, child);
    }
    *item(h, at) = position;
}

/* The first position from `i` on whose key may precede the key at `worst`. Few keys do, so most of
 * a ranking's time goes here. */
static int64_t next_candidate(const rt_line *line, int64_t i, int64_t worst)
{
    if (line->x->dtype != QCC_F32 || line->width != 1)
        return i;
    const float *keys = (const float *)line->x->data + line->first;
    float sign = line->largest_first ? 1 : -1, bar = sign * keys[worst * line->stride];
    while (i < line->length && sign * keys[i * line->stride] <= bar)
        i++;
    return i;
}

void rt_rank(const rt_line *line, int64_t k, int64_t *positions, int64_t pitch)
{
    heap h = {.line = line, .items = positions, .pitch = pitch};
    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(&h, k, i, i);
    for (int64_t i = k; k > 0 && (i = next_candidate(line, i, *item(&h, 0))) < line->length; i++)
        if (precedes(line, i, *item(&h, 0)))
            sift_down(&h, k, 0, i);
    for (int64_t size = k - 1; size > 0; size--) {
        int64_t last = *item(&h, size);
        *item(&h, size) = *item(&h, 0);
        sift_down(&h, size, 0, last);
    }
}
