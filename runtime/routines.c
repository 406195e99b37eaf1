#include "runtime/routines.h"

#include "runtime/float_mode.h"
#include "runtime/statistics.h"
#include "runtime/sums.h"
#include "runtime/tensor.h"

#include <math.h>
#include <string.h>

/* ---- Elements ---- */

static int64_t span(const qcc_array *array, int64_t first_axis, int64_t end_axis)
{
    return rt_element_count((int)(end_axis - first_axis), array->shape + first_axis);
}

static void *address(const qcc_array *array, int64_t index)
{
    return (char *)array->data + (size_t)index * rt_dtype_size(array->dtype);
}

static size_t bytes(const qcc_array *array, int64_t count)
{
    return (size_t)count * rt_dtype_size(array->dtype);
}

static int64_t integer_at(const qcc_array *array, int64_t index)
{
    switch (array->dtype) {
    case QCC_I8: return ((const int8_t *)array->data)[index];
    case QCC_I32: return ((const int32_t *)array->data)[index];
    case QCC_I64: return ((const int64_t *)array->data)[index];
    default: return ((const uint8_t *)array->data)[index];
    }
}

/* Integers compute in `wide`, where they wrap. A minimum or maximum keeps NaN. */
#define DEFINE_UPDATE(name, type, wide)                                                      \
    static void name(rt_update update, void *target, const void *source, int64_t count)      \
    {                                                                                        \
        for (int64_t i = 0; i < count; i++) {                                                \
            type a = ((type *)target)[i], b = ((const type *)source)[i];                     \
            if (update == RT_UPDATE_ADD || update == RT_UPDATE_MUL)                          \
                a = (type)(update == RT_UPDATE_ADD ? (wide)a + (wide)b : (wide)a * (wide)b); \
            else if (isnan((double)b) || (update == RT_UPDATE_MIN ? b < a : b > a))          \
                a = b;                                                                       \
            ((type *)target)[i] = a;                                                         \
        }                                                                                    \
    }

DEFINE_UPDATE(update_f32, float, float)
DEFINE_UPDATE(update_f64, double, double)
DEFINE_UPDATE(update_i8, int8_t, uint64_t)
DEFINE_UPDATE(update_u8, uint8_t, uint64_t)
DEFINE_UPDATE(update_i32, int32_t, uint64_t)
DEFINE_UPDATE(update_i64, int64_t, uint64_t)

/* Updates `count` elements of `y`, from `at` on. */
static void apply(rt_update update, const qcc_array *y, int64_t at, const void *source,
                  int64_t count)
{
    static void (*const by_dtype[RT_DTYPE_COUNT])(rt_update, void *, const void *, int64_t) = {
        [QCC_F32] = update_f32, [QCC_I8] = update_i8,   [QCC_U8] = update_u8,
        [QCC_I32] = update_i32, [QCC_I64] = update_i64, [QCC_F64] = update_f64,
    };
    if (count == 0)
        return;
    if (update == RT_UPDATE_REPLACE)
        memmove(address(y, at), source, bytes(y, count));
    else
        by_dtype[y->dtype](update, address(y, at), source, count);
}

/* ---- cumsum ---- */

/* One line of `length` floats, `step` apart. */
static void scan_floats(const float *x, float *y, int64_t length, int64_t step, bool exclusive)
{
    rt_sum sum = {0};
    for (int64_t at = 0; at != length * step; at += step) {
        float before = rt_sum_total(&sum);
        *rt_next_term(&sum) += x[at];
        y[at] = exclusive ? before : rt_sum_total(&sum);
    }
}

static void cumsum(const qcc_array *x, const qcc_array *y, int64_t axis, bool exclusive,
                   bool reverse)
{
    int64_t count = span(x, 0, x->rank), length = x->shape[axis];
    int64_t inner = span(x, axis + 1, x->rank), step = reverse ? -inner : inner;
    for (int64_t block = 0; block < count; block += length * inner) {
        int64_t at = reverse ? block + (length - 1) * inner : block;
        if (x->dtype == QCC_F32 && length > RT_SPAN) {
            for (int64_t i = at; i < at + inner; i++)
                scan_floats(address(x, i), address(y, i), length, step, exclusive);
            continue;
        }
        if (exclusive)
            memset(address(y, at), 0, bytes(y, inner));
        else
            apply(RT_UPDATE_REPLACE, y, at, address(x, at), inner);
        for (int64_t i = 1; i < length; i++, at += step) {
            apply(RT_UPDATE_REPLACE, y, at + step, address(x, exclusive ? at : at + step), inner);
            apply(RT_UPDATE_ADD, y, at + step, address(y, at), inner);
        }
    }
}

/* ---- topk ---- */

/* The best positions so far in one line of x. The worst of them is on top. */
typedef struct heap {
    const qcc_array *x;
    int64_t first;  /* The line's first element. */
    int64_t stride; /* In both x and `items`. */
    int64_t *items; /* The line of the result, which saves allocating. */
    bool largest;
} heap;

/* An integer that orders as the element does, with NaN above all numbers. */
static int64_t order_key(const heap *h, int64_t position)
{
    int64_t index = h->first + position * h->stride;
    if (!rt_dtype_is_float(h->x->dtype))
        return integer_at(h->x, index);
    double value = h->x->dtype == QCC_F32 ? ((const float *)h->x->data)[index]
                                          : ((const double *)h->x->data)[index];
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? INT64_MAX : bits < 0 ? -(bits & INT64_MAX) : bits;
}

static bool precedes(const heap *h, int64_t a, int64_t b)
{
    int64_t key_a = order_key(h, a), key_b = order_key(h, b);
    return key_a == key_b ? a < b : (key_a > key_b) == h->largest;
}

static int64_t *item(const heap *h, int64_t index)
{
    return &h->items[index * h->stride];
}

/* Fills the vacancy `at` in a heap of `size` items, so that `position` finds its level. */
static void sift_down(const heap *h, int64_t size, int64_t at, int64_t position)
{
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && precedes(h, *item(h, child), *item(h, child + 1));
        if (!precedes(h, position, *item(h, child)))
            break;
        *item(h, at) = *item(h, child);
    }
    *item(h, at) = position;
}

static void rank_line(const heap *h, int64_t length, int64_t k)
{
    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(h, k, i, i);
    for (int64_t i = k; i < length; i++)
        if (precedes(h, i, *item(h, 0)))
            sift_down(h, k, 0, i);
    for (int64_t size = k - 1; size > 0; size--) {
        int64_t last = *item(h, size);
        *item(h, size) = *item(h, 0);
        sift_down(h, size, 0, last);
    }
}

static void topk(const qcc_array *x, const qcc_array *values, const qcc_array *indices, int64_t k,
                 int64_t axis, bool largest)
{
    int64_t length = x->shape[axis], inner = span(x, axis + 1, x->rank);
    int64_t lines = k ? span(values, 0, x->rank) / k : 0;
    for (int64_t line = 0; line < lines; line++) {
        int64_t block = line / inner * inner, lane = line % inner, first = block * k + lane;
        heap h = {x, block * length + lane, inner, address(indices, first), largest};
        rank_line(&h, length, k);
        for (int64_t i = 0; i < k; i++)
            apply(RT_UPDATE_REPLACE, values, first + i * inner,
                  address(x, h.first + *item(&h, i) * inner), 1);
    }
}

/* ---- scatter_nd ---- */

static bool scatter_nd(const qcc_array *x, const qcc_array *indices, const qcc_array *updates,
                       const qcc_array *y, rt_update update, rt_fault *fault)
{
    int64_t depth = indices->shape[indices->rank - 1], slice = span(x, depth, x->rank);
    int64_t count = span(indices, 0, indices->rank - 1);
    apply(RT_UPDATE_REPLACE, y, 0, x->data, span(x, 0, x->rank));
    for (int64_t i = 0; i < count; i++) {
        int64_t at = 0;
        for (int axis = 0; axis < depth; axis++) {
            int64_t index = integer_at(indices, i * depth + axis), size = x->shape[axis];
            if (index < -size || index >= size) {
                *fault = (rt_fault){RT_BAD_INDEX_MESSAGE, {index, size}};
                return false;
            }
            at = at * size + (index < 0 ? index + size : index);
        }
        apply(update, y, at * slice, address(updates, i * slice), slice);
    }
    return true;
}

/* ---- Statistics. A range is two scalar arrays. ---- */

static float scalar(const qcc_array *array)
{
    return *(const float *)array->data;
}

static rt_range range_at(const qcc_array *ends)
{
    return (rt_range){scalar(&ends[0]), scalar(&ends[1])};
}

static void put_range(const qcc_array *ends, rt_range range)
{
    *(float *)address(&ends[0], 0) = range.low;
    *(float *)address(&ends[1], 0) = range.high;
}

static bool finite_range(const qcc_array *x, const qcc_array *ends, rt_fault *fault)
{
    rt_range range;
    if (!rt_finite_range(x->data, span(x, 0, x->rank), &range)) {
        *fault = (rt_fault){"expected numbers to observe, found NaN"};
        return false;
    }
    put_range(ends, range);
    return true;
}

static void update_histogram(const qcc_array *x, const qcc_array *counts, rt_range from,
                             rt_range to, const qcc_array *y)
{
    rt_rebin(counts->data, from, to, address(y, 0));
    rt_count(x->data, span(x, 0, x->rank), to, address(y, 0));
}

static void update_summary(const qcc_array *x, const qcc_array *summary, const qcc_array *y)
{
    apply(RT_UPDATE_REPLACE, y, 0, summary->data, span(y, 0, y->rank));
    rt_summarize(x->data, span(x, 0, x->rank - 1), x->shape[x->rank - 1], address(y, 0));
}

bool rt_run_routine(rt_routine routine, const qcc_array *arrays, const int64_t *params,
                    rt_fault *fault)
{
    const qcc_array *a = arrays;
    switch (routine) {
    case RT_CUMSUM: cumsum(&a[0], &a[1], params[0], params[1], params[2]); break;
    case RT_TOPK: topk(&a[0], &a[1], &a[2], params[0], params[1], params[2]); break;
    case RT_SCATTER_ND: return scatter_nd(&a[0], &a[1], &a[2], &a[3], (rt_update)params[0], fault);
    case RT_FINITE_RANGE: return finite_range(&a[0], &a[1], fault);
    case RT_UPDATE_HISTOGRAM:
        update_histogram(&a[0], &a[1], range_at(&a[2]), range_at(&a[4]), &a[6]);
        break;
    case RT_LEAST_ERROR_RANGE:
        put_range(&a[3], rt_least_error_range(a[0].data, range_at(&a[1])));
        break;
    case RT_TRIMMED_RANGE:
        put_range(&a[4], rt_trimmed_range(a[0].data, range_at(&a[1]), scalar(&a[3])));
        break;
    case RT_UPDATE_SUMMARY: update_summary(&a[0], &a[1], &a[2]); break;
    case RT_NO_ROUTINE: break;
    }
    return true;
}
