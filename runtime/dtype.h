/* Facts about element types. */
#ifndef QCC_RUNTIME_DTYPE_H
#define QCC_RUNTIME_DTYPE_H

#include "runtime/qcc_base.h"

#include <stdbool.h>

enum { RT_DTYPE_COUNT = QCC_U64 + 1 };

size_t rt_dtype_size(qcc_dtype dtype);
const char *rt_dtype_name(qcc_dtype dtype);
bool rt_dtype_is_float(qcc_dtype dtype);
/* The range of an integer or bool type. That of u64 is cut short at what an int64_t holds. */
int64_t rt_dtype_min(qcc_dtype dtype);
int64_t rt_dtype_max(qcc_dtype dtype);
/* Turns an integer type's bits, held in an int64_t, into a number that sorts as their values do. */
static inline int64_t rt_integer_order(qcc_dtype dtype, int64_t bits)
{
    return dtype == QCC_U64 ? bits ^ INT64_MIN : bits;
}

#endif
