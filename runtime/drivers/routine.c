/* The driver of routines and of calls of the host, which turns a step's words back into arrays. An
 * f32[2, 3] is five words: its address, QCC_F32, its rank of 2, and the sizes 2 and 3. */
#include "runtime/drivers/routine.h"

#include "runtime/routines.h"

static const rt_routine_args *args_of(const rt_context *context, const rt_step *step)
{
    return (const rt_routine_args *)(context->words + step->first_word);
}

qcc_status rt_read_routine_call(rt_context *context, const rt_step *step, rt_routine_call *out,
                                qcc_error *error)
{
    const rt_routine_args *args = args_of(context, step);
    if (!rt_reserve(context->allocator, &context->transient,
                    2 * (size_t)args->array_count * sizeof(qcc_array)))
        return rt_no_memory(error);
    qcc_array *arrays = (qcc_array *)context->transient.data;
    const rt_word *word = args->rest;
    for (qcc_array *array = arrays; array < arrays + args->array_count; array++) {
        *array =
            (qcc_array){.dtype = (qcc_dtype)word[1].n, .rank = (int)word[2].n, .data = word[0].p};
        word += 3;
        for (int axis = 0; axis < array->rank; axis++)
            array->shape[axis] = word++->n;
    }
    *out = (rt_routine_call){.operand_count = (int)args->operand_count,
                             .array_count = (int)args->array_count,
                             .arrays = arrays,
                             .numbers = (const int64_t *)word};
    return QCC_OK;
}

qcc_status rt_call_routine(rt_context *context, const rt_step *step, const rt_routine_call *call,
                           qcc_error *error)
{
    int64_t code = args_of(context, step)->code;
    if (step->driver == RT_HOST) {
        const rt_host *host = &context->program->hosts[code];
        context->records[step - context->plan->steps.items].algorithm = host->algorithm;
        return host->call(host->data, call, context, error);
    }
    rt_fault fault;
    if (rt_run_routine((rt_routine)code, call->arrays, call->operand_count, call->numbers, &fault))
        return QCC_OK;
    return rt_blame(context->plan, step->check, fault, error);
}

qcc_status rt_drive_routine(rt_job *job)
{
    rt_routine_call call;
    RT_TRY(rt_read_routine_call(job->context, job->step, &call, job->error));
    return rt_call_routine(job->context, job->step, &call, job->error);
}
