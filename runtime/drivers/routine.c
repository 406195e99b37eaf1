/* The sequential ops, which are plain C; see runtime/routines.h. */
#include "runtime/drivers/args.h"
#include "runtime/drivers/job.h"

enum { MOST_ITEMS = 16 };

qcc_status rt_drive_routine(rt_job *job)
{
    const rt_word *word = job->args + RT_ROUTINE_WORDS;
    qcc_array arrays[MOST_ITEMS];
    int64_t params[MOST_ITEMS];
    for (qcc_array *array = arrays; array < arrays + job->args[RT_ROUTINE_ARRAYS].n; array++) {
        *array = (qcc_array){NULL, (qcc_dtype)word[1].n, (int)word[2].n, .data = word[0].p};
        word += 3;
        for (int axis = 0; axis < array->rank; axis++)
            array->shape[axis] = word++->n;
    }
    for (int i = 0; i < job->args[RT_ROUTINE_PARAMS].n; i++)
        params[i] = word[i].n;
    rt_fault fault;
    if (!rt_run_routine((rt_routine)job->args[RT_ROUTINE_KIND].n, arrays, params, &fault))
        rt_raise(job, job->step->calls[0].checks, &fault);
    return QCC_OK;
}
