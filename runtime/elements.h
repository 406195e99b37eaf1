/* Reaching the elements of an array, for the routines. */
#ifndef QCC_RUNTIME_ELEMENTS_H
#define QCC_RUNTIME_ELEMENTS_H

#include "runtime/tensor.h"

/* The number of elements along some neighbouring axes. */
static inline int64_t rt_span_of(const qcc_array *array, int64_t first_axis, int64_t end_axis)
{
    return rt_element_count((int)(end_axis - first_axis), array->shape + first_axis);
}

static inline void *rt_address(const qcc_array *array, int64_t index)
{
    return (char *)array->data + (size_t)index * rt_dtype_size(array->dtype);
}

static inline int64_t rt_integer_at(const qcc_array *array, int64_t index)
{
    switch (array->dtype) {
    case QCC_I8: return ((const int8_t *)array->data)[index];
    case QCC_I32: return ((const int32_t *)array->data)[index];
    case QCC_I64: return ((const int64_t *)array->data)[index];
    case QCC_BOOL: return ((const uint8_t *)array->data)[index] != 0;
    default: return ((const uint8_t *)array->data)[index];
    }
}

#endif
