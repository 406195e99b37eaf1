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

static inline int64_t rt_read_integer(qcc_dtype dtype, const void *data, int64_t index)
{
    switch (dtype) {
    case QCC_I8: return ((const int8_t *)data)[index];
    case QCC_I32: return ((const int32_t *)data)[index];
    case QCC_I16: return ((const int16_t *)data)[index];
    case QCC_U16: return ((const uint16_t *)data)[index];
    case QCC_U32: return ((const uint32_t *)data)[index];
    case QCC_U64:
    case QCC_I64: return ((const int64_t *)data)[index];
    case QCC_BOOL: return ((const uint8_t *)data)[index] != 0;
    default: return ((const uint8_t *)data)[index];
    }
}

static inline int64_t rt_integer_at(const qcc_array *array, int64_t index)
{
    return rt_read_integer(array->dtype, array->data, index);
}

#endif
