#include "passes/compare.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool have_same_type(const rt_tensor *a, const rt_tensor *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

static bool differ_at(const rt_tensor *a, const rt_tensor *b, int64_t index)
{
    if (!rt_dtype_is_float(a->dtype))
        return rt_get_integer(a, index) != rt_get_integer(b, index);
    double x = rt_get_real(a, index), y = rt_get_real(b, index);
    return x != y && !(isnan(x) && isnan(y));
}

int64_t pass_first_difference(const rt_tensor *before, const rt_tensor *after)
{
    if (!have_same_type(before, after))
        return 0;
    if (memcmp(before->data, after->data, rt_tensor_bytes(before)) == 0)
        return -1;
    for (int64_t i = 0; i < before->count; i++)
        if (differ_at(before, after, i))
            return i;
    return -1;
}

double pass_sqnr(const rt_tensor *before, const rt_tensor *after)
{
    if (!have_same_type(before, after))
        return -INFINITY;
    double signal = 0, noise = 0;
    for (int64_t i = 0; i < before->count; i++) {
        double x = rt_get_real(before, i), error = rt_get_real(after, i) - x;
        signal += isfinite(x) ? x * x : 0;
        noise += isfinite(x) ? error * error : 0;
    }
    return noise == 0 ? INFINITY : isnan(noise) ? -INFINITY : 10 * log10(signal / noise);
}

bool pass_is_near(const rt_tensor *before, const rt_tensor *after, double least_sqnr)
{
    if (pass_first_difference(before, after) < 0)
        return true;
    if (rt_dtype_is_float(before->dtype))
        return pass_sqnr(before, after) >= least_sqnr;
    bool is_near =
        have_same_type(before, after) && (before->dtype == QCC_I8 || before->dtype == QCC_U8);
    for (int64_t i = 0; is_near && i < before->count; i++)
        is_near = fabs(rt_get_real(before, i) - rt_get_real(after, i)) <= 1;
    return is_near;
}

void pass_explain_difference(qcc_error *error, const rt_tensor *before, const rt_tensor *after)
{
    if (!have_same_type(before, after)) {
        rt_append(error, "expected %s, found %s",
                  rt_describe_shape(before->dtype, before->rank, before->dims).text,
                  rt_describe_shape(after->dtype, after->rank, after->dims).text);
        return;
    }
    int64_t first = pass_first_difference(before, after), count = 0;
    for (int64_t i = first; i < before->count; i++)
        count += differ_at(before, after, i);
    rt_append(error,
              "expected %.9g for element %" PRId64 ", found %.9g; %" PRId64 " of %" PRId64
              " differ, which leaves %.0f dB",
              rt_get_real(before, first), first, rt_get_real(after, first), count, before->count,
              pass_sqnr(before, after));
}
