/* The sequential ops, which are plain C; see runtime/routines.h. */
#include "runtime/drivers/routine.h"

#include "runtime/drivers/args.h"

rt_routine_call rt_read_routine_call(const rt_word *args)
{
    rt_routine_call call = {.routine = (rt_routine)args[RT_ROUTINE_KIND].n,
                            .operand_count = (int)args[RT_ROUTINE_OPERANDS].n,
                            .array_count = (int)args[RT_ROUTINE_ARRAYS].n};
    const rt_word *word = args + RT_ROUTINE_WORDS;
    for (qcc_array *array = call.arrays; array < call.arrays + call.array_count; array++) {
        *array = (qcc_array){NULL, (qcc_dtype)word[1].n, (int)word[2].n, .data = word[0].p};
        word += 3;
        for (int axis = 0; axis < array->rank; axis++)
            array->shape[axis] = word++->n;
    }
    for (int i = 0; i < args[RT_ROUTINE_PARAMS].n; i++)
        call.params[i] = word[i].n;
    return call;
}

qcc_status rt_drive_routine(rt_job *job)
{
    rt_routine_call call = rt_read_routine_call(job->args);
    rt_fault fault;
    if (!rt_run_routine(call.routine, call.arrays, call.params, &fault))
        rt_raise(job, job->step->calls[0].checks, &fault);
    return QCC_OK;
}
