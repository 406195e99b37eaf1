/* The words of a routine's step, as the arguments of rt_run_routine. */
#ifndef QCC_RUNTIME_DRIVERS_ROUTINE_H
#define QCC_RUNTIME_DRIVERS_ROUTINE_H

#include "runtime/drivers/job.h"

enum { RT_MOST_ROUTINE_ITEMS = 16 };

typedef struct rt_routine_call {
    rt_routine routine;
    int operand_count, array_count; /* The arrays after the operands are results. */
    qcc_array arrays[RT_MOST_ROUTINE_ITEMS];
    int64_t params[RT_MOST_ROUTINE_ITEMS];
} rt_routine_call;

rt_routine_call rt_read_routine_call(const rt_word *args);

#endif
