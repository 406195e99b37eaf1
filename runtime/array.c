#include "runtime/array.h"

#include "runtime/memory.h"

#include <inttypes.h>
#include <stdio.h>

int64_t rt_element_count(int rank, const int64_t *dims)
{
    int64_t span = 1; /* Ignores zeros, so that the strides of an empty tensor are bounded too. */
    bool empty = false;
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0 || dims[i] > RT_MAX_ELEMENTS / span)
            return -1;
        empty |= dims[i] == 0;
        span *= rt_max(dims[i], 1);
    }
    return empty ? 0 : span;
}

size_t rt_array_bytes(const qcc_array *array)
{
    int64_t count = rt_element_count(array->rank, array->shape);
    return count < 0 ? SIZE_MAX : (size_t)count * rt_dtype_size(array->dtype);
}

void rt_hide_axes(qcc_array *array, int64_t mask)
{
    int rank = 0;
    for (int axis = 0; axis < array->rank; axis++)
        if (!(mask >> axis & 1) || array->shape[axis] != 1)
            array->shape[rank++] = array->shape[axis];
    array->rank = rank;
}

const char *rt_array_flaw(const qcc_array *array)
{
    if ((unsigned)array->dtype >= RT_DTYPE_COUNT)
        return "an unknown element type";
    if (array->rank < 0 || array->rank > QCC_MAX_RANK)
        return "an impossible rank";
    int64_t count = rt_element_count(array->rank, array->shape);
    if (count < 0)
        return "a size that is negative or too large";
    if (count && (!array->data || (uintptr_t)array->data % rt_dtype_size(array->dtype)))
        return "data that is missing or misaligned";
    return NULL;
}

rt_short_text rt_describe_shape(qcc_dtype dtype, int rank, const int64_t *dims)
{
    rt_short_text shape;
    char *at = shape.text, *end = shape.text + sizeof shape.text;
    at += snprintf(at, (size_t)(end - at), "%s[", rt_dtype_name(dtype));
    for (int i = 0; i < rank; i++)
        at += snprintf(at, (size_t)(end - at), "%s%" PRId64, i ? ", " : "", dims[i]);
    snprintf(at, (size_t)(end - at), "]");
    return shape;
}
