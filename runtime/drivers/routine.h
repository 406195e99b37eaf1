/* Steps that are plain C on whole arrays: a routine (runtime/routines.h), or the host's code. */
#ifndef QCC_RUNTIME_DRIVERS_ROUTINE_H
#define QCC_RUNTIME_DRIVERS_ROUTINE_H

#include "runtime/drivers/job.h"

struct rt_routine_call {
    int operand_count, array_count; /* The arrays after the operands are results. */
    qcc_array *arrays;
    const int64_t *numbers;
};

/* Reads a step's words. The arrays are in the context's transient memory, with room after them for
 * as many again. */
qcc_status rt_read_routine_call(rt_context *context, const rt_step *step, rt_routine_call *out,
                                qcc_error *error);
/* Runs the step on arrays in the host's memory. */
qcc_status rt_call_routine(rt_context *context, const rt_step *step, const rt_routine_call *call,
                           qcc_error *error);

#endif
