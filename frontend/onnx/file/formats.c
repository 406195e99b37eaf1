#include "frontend/onnx/file/formats.h"

#include <inttypes.h>
#include <math.h>

static const onnx_format formats[] = {
    {"undefined"},
    [ONNX_FLOAT] = {"float", 32, QCC_F32},
    [ONNX_UINT8] = {"uint8", 8, QCC_U8},
    [ONNX_INT8] = {"int8", 8, QCC_I8},
    [ONNX_UINT16] = {"uint16", 16, QCC_U16},
    [ONNX_INT16] = {"int16", 16, QCC_I16},
    [ONNX_INT32] = {"int32", 32, QCC_I32},
    [ONNX_INT64] = {"int64", 64, QCC_I64},
    {"string"},
    [ONNX_BOOL] = {"bool", 8, QCC_BOOL},
    [ONNX_FLOAT16] = {"float16", 16, QCC_F32},
    [ONNX_DOUBLE] = {"double", 64, QCC_F64},
    [ONNX_UINT32] = {"uint32", 32, QCC_U32},
    [ONNX_UINT64] = {"uint64", 64, QCC_U64},
    {"complex64"},
    {"complex128"},
    [ONNX_BFLOAT16] = {"bfloat16", 16, QCC_F32},
    {"float8e4m3fn", 8, QCC_F32, .fraction_bits = 3, .bias = 7, .greatest = 448,
     .specials = ONNX_LAST_IS_NAN},
    {"float8e4m3fnuz", 8, QCC_F32, .fraction_bits = 3, .bias = 8, .greatest = 240,
     .specials = ONNX_NO_MINUS_ZERO},
    {"float8e5m2", 8, QCC_F32, .fraction_bits = 2, .bias = 15, .greatest = 57344,
     .specials = ONNX_AS_IEEE},
    {"float8e5m2fnuz", 8, QCC_F32, .fraction_bits = 2, .bias = 16, .greatest = 57344,
     .specials = ONNX_NO_MINUS_ZERO},
    {"uint4", 4, QCC_U8},
    {"int4", 4, QCC_I8},
    {"float4e2m1", 4, QCC_F32, .fraction_bits = 1, .bias = 1, .greatest = 6,
     .specials = ONNX_ALL_FINITE},
    {"float8e8m0", 8, QCC_F32, .fraction_bits = 0, .bias = 127, .greatest = 0x1p127,
     .specials = ONNX_LAST_IS_NAN},
    {"uint2", 2, QCC_U8},
    {"int2", 2, QCC_I8},
    {"float6e2m3"},
    {"float6e3m2"},
};

const onnx_format *onnx_format_of(int64_t element)
{
    static const onnx_format unknown = {0};
    return element >= 0 && element < RT_COUNT(formats) ? &formats[element] : &unknown;
}

bool onnx_dtype(int64_t element, qcc_dtype *dtype)
{
    *dtype = onnx_format_of(element)->dtype;
    return onnx_format_of(element)->bits != 0;
}

int onnx_element_for(qcc_dtype dtype)
{
    int element = ONNX_FLOAT;
    while (!formats[element].bits || formats[element].dtype != dtype)
        element++;
    return element;
}

const char *onnx_element_name(ir_arena *arena, int64_t element)
{
    const char *name = onnx_format_of(element)->name;
    return name ? name : ir_format(arena, "%" PRId64, element);
}

bool onnx_is_narrow(int64_t element)
{
    const onnx_format *format = onnx_format_of(element);
    return format->bits && (size_t)format->bits < 8 * rt_dtype_size(format->dtype);
}

bool onnx_is_held_as(int64_t element, qcc_dtype dtype)
{
    return onnx_is_narrow(element) && onnx_format_of(element)->dtype == dtype;
}

size_t onnx_stored_size(int64_t element, int64_t count)
{
    return (size_t)rt_ceil_div(count * onnx_format_of(element)->bits, 8);
}

static double small_float(const onnx_format *format, int code)
{
    if (!format->fraction_bits)
        return code == UINT8_MAX ? NAN : ldexp(1, code - format->bias);
    int sign = 1 << (format->bits - 1), one = 1 << format->fraction_bits;
    int exponent = code % sign / one, fraction = code % one;
    double size = ldexp(exponent ? one + fraction : 2 * fraction,
                        exponent - format->bias - format->fraction_bits);
    if (size > format->greatest)
        size = format->specials == ONNX_AS_IEEE && !fraction ? INFINITY : NAN;
    if (code == sign && format->specials == ONNX_NO_MINUS_ZERO)
        return NAN;
    return code & sign ? -size : size;
}

double onnx_narrow_element(const onnx_format *format, const uint8_t *data, int64_t index)
{
    int count = 1 << format->bits;
    int code = data[index * format->bits / 8] >> index * format->bits % 8 & (count - 1);
    switch (format->dtype) {
    case QCC_F32: return small_float(format, code);
    case QCC_BOOL: return code != 0;
    case QCC_I8: return code < count / 2 ? code : code - count;
    default: return code;
    }
}
