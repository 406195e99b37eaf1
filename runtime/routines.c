#include "runtime/routines.h"

#include "runtime/elements.h"
#include "runtime/float_mode.h"
#include "runtime/ranking.h"
#include "runtime/selection.h"
#include "runtime/statistics.h"
#include "runtime/sums.h"

#include <math.h>
#include <string.h>

/* ---- Elements ---- */

static size_t bytes(const qcc_array *array, int64_t count)
{
    return (size_t)count * rt_dtype_size(array->dtype);
}

/* Defines an update for one type. Integers compute in `wide`, where they wrap. A minimum or maximum
 * keeps NaN. */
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
DEFINE_UPDATE(update_i16, int16_t, uint64_t)
DEFINE_UPDATE(update_u16, uint16_t, uint64_t)
DEFINE_UPDATE(update_u32, uint32_t, uint64_t)
DEFINE_UPDATE(update_u64, uint64_t, uint64_t)

/* Updates `count` elements of `y`, from `at` on. */
static void apply(rt_update update, const qcc_array *y, int64_t at, const void *source,
                  int64_t count)
{
    static void (*const by_dtype[RT_DTYPE_COUNT])(rt_update, void *, const void *, int64_t) = {
        [QCC_F32] = update_f32, [QCC_I8] = update_i8,   [QCC_U8] = update_u8,
        [QCC_I32] = update_i32, [QCC_I64] = update_i64, [QCC_F64] = update_f64,
        [QCC_I16] = update_i16, [QCC_U16] = update_u16, [QCC_U32] = update_u32,
        [QCC_U64] = update_u64,
    };
    if (count == 0)
        return;
    if (update == RT_UPDATE_REPLACE)
        memmove(rt_address(y, at), source, bytes(y, count));
    else
        by_dtype[y->dtype](update, rt_address(y, at), source, count);
}

/* ---- cumsum ---- */

/* The cumulative sum of one line of `length` floats, `stride` apart. */
static void scan_floats(const float *x, float *y, int64_t length, int64_t stride, bool exclusive)
{
    rt_sum sum = {0};
    for (int64_t at = 0; at != length * stride; at += stride) {
        float before = rt_sum_total(&sum);
        *rt_next_term(&sum) += x[at];
        y[at] = exclusive ? before : rt_sum_total(&sum);
    }
}

static void cumsum(const qcc_array *x, const qcc_array *y, int64_t axis, bool exclusive,
                   bool reverse)
{
    int64_t count = rt_span_of(x, 0, x->rank), length = x->shape[axis];
    int64_t inner = rt_span_of(x, axis + 1, x->rank), stride = reverse ? -inner : inner;
    for (int64_t block = 0; block < count; block += length * inner) {
        int64_t at = reverse ? block + (length - 1) * inner : block;
        if (x->dtype == QCC_F32 && length > RT_SPAN) {
            for (int64_t i = at; i < at + inner; i++)
                scan_floats(rt_address(x, i), rt_address(y, i), length, stride, exclusive);
            continue;
        }
        if (exclusive)
            memset(rt_address(y, at), 0, bytes(y, inner));
        else
            apply(RT_UPDATE_REPLACE, y, at, rt_address(x, at), inner);
        for (int64_t i = 1; i < length; i++, at += stride) {
            apply(RT_UPDATE_REPLACE, y, at + stride, rt_address(x, exclusive ? at : at + stride),
                  inner);
            apply(RT_UPDATE_ADD, y, at + stride, rt_address(y, at), inner);
        }
    }
}

/* ---- topk ---- */

static void topk(const qcc_array *x, const qcc_array *values, const qcc_array *indices, int64_t k,
                 int64_t axis, bool largest)
{
    int64_t length = x->shape[axis], inner = rt_span_of(x, axis + 1, x->rank);
    int64_t lines = k ? rt_span_of(values, 0, x->rank) / k : 0;
    for (int64_t line = 0; line < lines; line++) {
        int64_t block = line / inner * inner, lane = line % inner, first = block * k + lane;
        rt_line keys = {.x = x,
                        .first = block * length + lane,
                        .stride = inner,
                        .length = length,
                        .width = 1,
                        .largest_first = largest};
        int64_t *best = rt_address(indices, first);
        rt_rank(&keys, k, best, inner);
        for (int64_t i = 0; i < k; i++)
            apply(RT_UPDATE_REPLACE, values, first + i * inner,
                  rt_address(x, keys.first + best[i * inner] * inner), 1);
    }
}

/* ---- scatter_nd ---- */

static bool scatter_nd(const qcc_array *x, const qcc_array *indices, const qcc_array *updates,
                       const qcc_array *y, rt_update update, rt_fault *fault)
{
    int64_t depth = indices->shape[indices->rank - 1], slice = rt_span_of(x, depth, x->rank);
    int64_t count = rt_span_of(indices, 0, indices->rank - 1);
    apply(RT_UPDATE_REPLACE, y, 0, x->data, rt_span_of(x, 0, x->rank));
    for (int64_t i = 0; i < count; i++) {
        int64_t at = 0;
        for (int axis = 0; axis < depth; axis++) {
            int64_t index = rt_integer_at(indices, i * depth + axis), size = x->shape[axis];
            if (index < -size || index >= size) {
                *fault = (rt_fault){RT_BAD_INDEX_MESSAGE, {index, size}};
                return false;
            }
            at = at * size + (index < 0 ? index + size : index);
        }
        apply(update, y, at * slice, rt_address(updates, i * slice), slice);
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
    *(float *)rt_address(&ends[0], 0) = range.low;
    *(float *)rt_address(&ends[1], 0) = range.high;
}

static bool finite_range(const qcc_array *x, const qcc_array *ends, rt_fault *fault)
{
    rt_range range;
    if (!rt_finite_range(x->data, rt_span_of(x, 0, x->rank), &range)) {
        *fault = (rt_fault){"expected numbers to observe, found NaN"};
        return false;
    }
    put_range(ends, range);
    return true;
}

static void update_histogram(const qcc_array *x, const qcc_array *counts, rt_range from,
                             rt_range to, const qcc_array *y)
{
    rt_rebin(counts->data, from, to, rt_address(y, 0));
    rt_count(x->data, rt_span_of(x, 0, x->rank), to, rt_address(y, 0));
}

static void update_summary(const qcc_array *x, const qcc_array *summary, const qcc_array *y)
{
    apply(RT_UPDATE_REPLACE, y, 0, summary->data, rt_span_of(y, 0, y->rank));
    rt_summarize(x->data, rt_span_of(x, 0, x->rank - 1), x->shape[x->rank - 1], rt_address(y, 0));
}

bool rt_run_routine(rt_routine routine, const qcc_array *arrays, int operand_count,
                    const int64_t *params, rt_fault *fault)
{
    const qcc_array *a = arrays;
    switch (routine) {
    case RT_CUMSUM: cumsum(&a[0], &a[1], params[0], params[1], params[2]); break;
    case RT_TOPK: topk(&a[0], &a[1], &a[2], params[0], params[1], params[2]); break;
    case RT_SCATTER_ND: return scatter_nd(&a[0], &a[1], &a[2], &a[3], (rt_update)params[0], fault);
    case RT_NONZERO: rt_nonzero(&a[0], &a[1]); break;
    case RT_NMS: rt_nms(a, operand_count, params[0], params[1]); break;
    case RT_UNIQUE: rt_unique(&a[0], &a[1], params[0]); break;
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
