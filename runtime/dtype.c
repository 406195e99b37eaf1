#include "runtime/dtype.h"

static const struct {
    const char *name;
    size_t size;
    int64_t min, max;
} dtypes[RT_DTYPE_COUNT] = {
    [QCC_F32] = {"f32", 4},
    [QCC_I8] = {"i8", 1, INT8_MIN, INT8_MAX},
    [QCC_U8] = {"u8", 1, 0, UINT8_MAX},
    [QCC_I32] = {"i32", 4, INT32_MIN, INT32_MAX},
    [QCC_I64] = {"i64", 8, INT64_MIN, INT64_MAX},
    [QCC_BOOL] = {"bool", 1, 0, 1},
    [QCC_F64] = {"f64", 8},
    [QCC_I16] = {"i16", 2, INT16_MIN, INT16_MAX},
    [QCC_U16] = {"u16", 2, 0, UINT16_MAX},
    [QCC_U32] = {"u32", 4, 0, UINT32_MAX},
    [QCC_U64] = {"u64", 8, 0, INT64_MAX},
};

size_t rt_dtype_size(qcc_dtype dtype)
{
    return dtypes[dtype].size;
}

const char *rt_dtype_name(qcc_dtype dtype)
{
    return dtypes[dtype].name;
}

bool rt_dtype_is_float(qcc_dtype dtype)
{
    return dtype == QCC_F32 || dtype == QCC_F64;
}

int64_t rt_dtype_min(qcc_dtype dtype)
{
    return dtypes[dtype].min;
}

int64_t rt_dtype_max(qcc_dtype dtype)
{
    return dtypes[dtype].max;
}
