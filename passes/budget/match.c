#include "passes/budget/match.h"

#include <math.h>
#include <string.h>

#define HUGE_NOISE 1e100

int64_t pass_element_count(const qcc_array *array)
{
    return rt_element_count(array->rank, array->shape);
}

double pass_element_at(const qcc_array *array, int64_t index)
{
    if (array->dtype == QCC_F32)
        return ((const float *)array->data)[index];
    return rt_get_real(&(rt_tensor){array->dtype, .data = (void *)array->data}, index);
}

/* FNV-1a */
static uint64_t hash_of(const unsigned char *bytes, size_t size)
{
    uint64_t hash = 0xCBF29CE484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001B3;
    return hash;
}

static void add_variety(pass_variety *v, const qcc_array *array, int64_t count)
{
    int64_t rows = array->rank > 1 ? array->shape[0] : 1;
    size_t size = (size_t)(count / rows) * rt_dtype_size(array->dtype);
    for (int64_t r = 0; r < rows && !v->rows_vary; r++) {
        uint64_t row = hash_of((const unsigned char *)array->data + (size_t)r * size, size);
        if (!v->has_started)
            *v = (pass_variety){true, .element = pass_element_at(array, 0), .row = row};
        v->rows_vary = row != v->row;
    }
    for (int64_t i = 0; i < count && !v->elements_vary; i++)
        v->elements_vary = pass_element_at(array, i) != v->element;
}

bool pass_have_same_shape(const qcc_array *a, const qcc_array *b)
{
    return a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

static double finite_power(const qcc_array *array)
{
    double power = 0;
    for (int64_t i = 0, count = pass_element_count(array); i < count; i++) {
        double x = pass_element_at(array, i);
        power += isfinite(x) ? x * x : 0;
    }
    return power;
}

static void add_mismatch(pass_match *match, const qcc_array *exact, const qcc_array *found)
{
    double signal = finite_power(exact), power = finite_power(found);
    int64_t count = rt_max(1, rt_max(pass_element_count(exact), pass_element_count(found)));
    match->signal += signal;
    match->power += power;
    match->noise += signal + power;
    match->count += count;
    match->differing += count;
    match->misshapen++;
}

void pass_add_match(pass_match *match, const qcc_array *exact, const qcc_array *found)
{
    match->runs++;
    if (!pass_have_same_shape(exact, found)) {
        add_mismatch(match, exact, found);
        return;
    }
    pass_match m = *match;
    int64_t count = pass_element_count(exact);
    if (count == 0)
        return;
    for (int64_t i = 0; i < count; i++) {
        double x = pass_element_at(exact, i), y = pass_element_at(found, i), error = x - y;
        bool differs = x != y && !(isnan(x) && isnan(y));
        m.differing += differs;
        if (!isfinite(error)) {
            m.spoiled += differs;
            continue;
        }
        m.signal += x * x;
        m.noise += error * error;
        m.product += x * y;
        m.power += y * y;
    }
    m.count += count;
    *match = m;
    add_variety(&match->exact, exact, count);
    add_variety(&match->found, found, count);
}

double pass_noise(const pass_match *match)
{
    if (match->spoiled || (match->misshapen && match->noise == 0))
        return HUGE_NOISE;
    return match->noise > 0 ? fmin(match->noise / match->signal, HUGE_NOISE) : 0;
}

double pass_column_noise(const pass_match *match)
{
    /* fmax ignores the NaN of an axis that cannot be judged. */
    return fmax(0, fmax(pass_mean_column_noise(&match->last_axis),
                        pass_mean_column_noise(&match->second_axis)));
}

bool pass_can_judge_columns(const pass_match *match)
{
    return !isnan(pass_mean_column_noise(&match->last_axis)) ||
           !isnan(pass_mean_column_noise(&match->second_axis));
}

double pass_worst_noise(const pass_match *match)
{
    return fmax(pass_noise(match), pass_column_noise(match));
}

double pass_decibels(double noise)
{
    return noise >= HUGE_NOISE ? -INFINITY : 0 - 10 * log10(noise);
}

double pass_cosine(const pass_match *match)
{
    double norms = sqrt(match->signal) * sqrt(match->power);
    if (!match->differing)
        return 1;
    return norms > 0 && !match->spoiled ? fmax(-1, fmin(match->product / norms, 1)) : 0;
}

bool pass_has_become_constant(const pass_match *match)
{
    return (match->exact.rows_vary && !match->found.rows_vary) ||
           (match->exact.elements_vary && !match->found.elements_vary);
}
