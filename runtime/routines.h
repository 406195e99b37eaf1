/* Routines: the ops whose elements depend on one another, which no formula can express. The
 * interpreter and compiled programs call the same functions. */
#ifndef QCC_RUNTIME_ROUTINES_H
#define QCC_RUNTIME_ROUTINES_H

#include "runtime/error.h"

#include <stdbool.h>

typedef enum rt_routine {
    RT_NO_ROUTINE,
    RT_CUMSUM,
    RT_TOPK,
    RT_SCATTER_ND,
    RT_NONZERO,
    RT_NMS,
    RT_UNIQUE,
    RT_FINITE_RANGE,
    RT_UPDATE_HISTOGRAM,
    RT_LEAST_ERROR_RANGE,
    RT_TRIMMED_RANGE,
    RT_UPDATE_SUMMARY,
} rt_routine;

/* How RT_SCATTER_ND joins an update to the element that it lands on. */
typedef enum rt_update {
    RT_UPDATE_REPLACE,
    RT_UPDATE_ADD,
    RT_UPDATE_MUL,
    RT_UPDATE_MIN,
    RT_UPDATE_MAX,
} rt_update;

/* `arrays` holds the operands and then the results, whose data it writes. `params` holds the op's
 * attributes in order, a dimension by its value. Shapes are as the op infers them, and its guards
 * hold. Allocates nothing. Returns false, and sets `fault`, if the data is bad. */
bool rt_run_routine(rt_routine routine, const qcc_array *arrays, int operand_count,
                    const int64_t *params, rt_fault *fault);

#endif
