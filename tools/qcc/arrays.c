#include "arrays.h"

#include <inttypes.h>
#include <math.h>

bool is_float(qcc_dtype dtype)
{
    return dtype == QCC_F32 || dtype == QCC_F64;
}

size_t element_count(const qcc_array *array)
{
    size_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        if (__builtin_mul_overflow(count, array->shape[axis], &count))
            count = SIZE_MAX;
    }
    return count;
}

int64_t get_integer(const qcc_array *array, size_t index)
{
    switch (array->dtype) {
    case QCC_I8: return ((const int8_t *)array->data)[index];
    case QCC_I32: return ((const int32_t *)array->data)[index];
    case QCC_I16: return ((const int16_t *)array->data)[index];
    case QCC_U16: return ((const uint16_t *)array->data)[index];
    case QCC_U32: return ((const uint32_t *)array->data)[index];
    case QCC_U64:
    case QCC_I64: return ((const int64_t *)array->data)[index];
    default: return ((const uint8_t *)array->data)[index];
    }
}

double get_real(const qcc_array *array, size_t index)
{
    switch (array->dtype) {
    case QCC_F32: return ((const float *)array->data)[index];
    case QCC_F64: return ((const double *)array->data)[index];
    case QCC_U64: return (double)((const uint64_t *)array->data)[index];
    default: return (double)get_integer(array, index);
    }
}

double set_real(qcc_dtype dtype, void *data, size_t index, double value)
{
    if (dtype == QCC_F32)
        return ((float *)data)[index] = (float)value;
    return ((double *)data)[index] = value;
}

bool set_integer(qcc_dtype dtype, void *data, size_t index, int64_t value)
{
    switch (dtype) {
    case QCC_I8: ((int8_t *)data)[index] = (int8_t)value; break;
    case QCC_I16:
    case QCC_U16: ((uint16_t *)data)[index] = (uint16_t)value; break;
    case QCC_I32:
    case QCC_U32: ((uint32_t *)data)[index] = (uint32_t)value; break;
    case QCC_U64: ((int64_t *)data)[index] = value; return value >= 0;
    case QCC_I64: ((int64_t *)data)[index] = value; break;
    case QCC_BOOL: ((uint8_t *)data)[index] = value != 0; break;
    default: ((uint8_t *)data)[index] = (uint8_t)value; break;
    }
    return get_integer(&(qcc_array){.dtype = dtype, .data = data}, index) == value;
}

const char *element_text(const qcc_array *array, size_t index, int digits)
{
    if (array->dtype == QCC_BOOL)
        return get_integer(array, index) ? "true" : "false";
    if (array->dtype == QCC_U64)
        return format_text("%" PRIu64, (uint64_t)get_integer(array, index));
    if (!is_float(array->dtype))
        return format_text("%" PRId64, get_integer(array, index));
    double value = get_real(array, index);
    return isnan(value) ? "nan" : format_text("%.*g", digits, value);
}

static bool is_int64(double value)
{
    return value >= -0x1p63 && value < 0x1p63 && value == floor(value);
}

static bool convert_element(const qcc_array *array, size_t index, qcc_dtype dtype, void *data)
{
    double real = get_real(array, index);
    if (is_float(dtype)) {
        double rounded = set_real(dtype, data, index, real);
        if (is_float(array->dtype))
            return isfinite(rounded) || !isfinite(real);
        return is_int64(rounded) && (int64_t)rounded == get_integer(array, index);
    }
    if (is_float(array->dtype))
        return is_int64(real) && set_integer(dtype, data, index, (int64_t)real);
    int64_t value = get_integer(array, index);
    return (array->dtype != QCC_U64 || value >= 0) && set_integer(dtype, data, index, value);
}

qcc_status convert_array(qcc_array *array, qcc_dtype dtype, const char *path)
{
    if (array->dtype == dtype)
        return QCC_OK;
    size_t count = element_count(array);
    void *data = allocate(count, qcc_dtype_size(dtype));
    for (size_t i = 0; i < count; i++) {
        if (!convert_element(array, i, dtype, data))
            return fail(
                QCC_BAD_DATA, path,
                "input '%s': expected %s, found %s; element %zu is %s, which %s cannot hold",
                printable(array->name), qcc_dtype_name(dtype), qcc_dtype_name(array->dtype), i,
                element_text(array, i, array->dtype == QCC_F32 ? 9 : 16), qcc_dtype_name(dtype));
    }
    array->dtype = dtype;
    array->data = data;
    return QCC_OK;
}

static const char *type_text(qcc_dtype dtype, int rank, const int64_t *shape,
                             const char *const *dim_names)
{
    const char *dims = "";
    for (int axis = 0; axis < rank; axis++) {
        const char *dim = dim_names && dim_names[axis] ? printable(dim_names[axis])
                                                       : format_text("%" PRId64, shape[axis]);
        dims = axis ? format_text("%s, %s", dims, dim) : dim;
    }
    return format_text("%s[%s]", qcc_dtype_name(dtype), dims);
}

const char *array_type(const qcc_array *array)
{
    return type_text(array->dtype, array->rank, array->shape, NULL);
}

const char *port_type(const qcc_port *port)
{
    return type_text(port->dtype, port->rank, port->shape, port->dim_names);
}
