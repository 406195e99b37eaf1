/* What all drivers share: starting a step, running its tasks on the threads, and their workspaces.
 * With 2 threads and 5,000 bytes for a task, the context holds two workspaces of 8,192 bytes. */
#include "runtime/drivers/job.h"

#include <string.h>

qcc_status rt_run_step(rt_context *context, int index, bool rehearsal, qcc_error *error)
{
    const rt_plan *plan = context->plan;
    const rt_step *step = &plan->steps.items[index];
    if (rehearsal && step->weight_buffer == RT_NONE)
        return QCC_OK;
    rt_job job = {.context = context,
                  .step = step,
                  .args = {context->words + step->first_word},
                  .calls = step->calls.count ? plan->calls.items + step->calls.first : NULL,
                  .schemes = {plan->schemes.items + step->schemes.first, step->schemes.count},
                  .functions = context->program->functions,
                  .record = &context->records[index],
                  .error = error,
                  .rehearsal = rehearsal};
    job.record->algorithm = rt_string(plan, step->kind);
    job.record->runs++;
    RT_TRY(context->program->drivers[step->driver](&job));
    return job.failed ? QCC_BAD_DATA : QCC_OK;
}

void rt_note(rt_job *job, const char *algorithm, int64_t multiply_adds)
{
    job->record->algorithm = algorithm;
    job->record->multiply_adds += multiply_adds;
}

int rt_workers_for(const rt_job *job, double instructions)
{
    double worthwhile = instructions / RT_LEAST_SHARE;
    return worthwhile >= job->context->threads ? job->context->threads
                                               : (int)rt_max((int64_t)worthwhile, 1);
}

/* Workspaces are whole pages apart, so that one core does not prefetch from another's. */
enum { PAGE = 4096 };

typedef struct launch {
    void (*fn)(const void *data, int64_t task, char *workspace);
    const void *data;
    char *workspaces;
    int64_t pitch;
    uint64_t number;
} launch;

/* Stands before each workspace, and says what the last task left there; see rt_still_holds. */
typedef union label {
    struct {
        uint64_t launch;
        int64_t key;
    };
    char padding[RT_ALIGNMENT];
} label;

bool rt_still_holds(char *workspace, int64_t key)
{
    label *held = (label *)workspace - 1;
    bool same = held->key == key;
    held->key = key;
    return same;
}

static void run_task(void *data, int64_t task, int worker)
{
    const launch *l = data;
    label *held = (label *)(l->workspaces + worker * l->pitch);
    if (held->launch != l->number)
        *held = (label){{l->number, -1}};
    l->fn(l->data, task, (char *)(held + 1));
}

qcc_status rt_launch(rt_job *job, int workers, int64_t tasks, int64_t workspace_size,
                     void (*fn)(const void *data, int64_t task, char *workspace), const void *data)
{
    rt_context *c = job->context;
    if (job->rehearsal)
        return QCC_OK;
    /* A worker's space stays where it is from step to step, and so stays in its core's cache. */
    int64_t least = rt_round_up(workspace_size + (int64_t)sizeof(label), PAGE) * c->threads;
    size_t old_capacity = c->workspace.capacity;
    if (!rt_reserve(c->allocator, &c->workspace, (size_t)least))
        return rt_no_memory(job->error);
    /* Tiles multiply the padding of rows by zeros. The padding's value cannot matter, but memory
     * checkers in the host's process would not know that. */
    if (c->workspace.capacity != old_capacity)
        memset(c->workspace.data, 0, c->workspace.capacity);
    launch l = {.fn = fn,
                .data = data,
                .workspaces = c->workspace.data,
                .pitch = (int64_t)c->workspace.capacity / c->threads,
                .number = ++c->launches};
    rt_pool_run(c->pool, (int)rt_min(workers, tasks), tasks, run_task, &l);
    return QCC_OK;
}

int64_t rt_set_aside(int64_t *size, int64_t bytes)
{
    int64_t offset = *size;
    *size += rt_round_up(bytes, RT_ALIGNMENT);
    return offset;
}

int64_t rt_spill_bytes(const rt_call *call, int64_t columns)
{
    return call->spill_size * rt_round_up(columns, RT_SPILL_UNIT) * rt_rows_together(columns);
}

int64_t rt_totals_bytes(int64_t sums, int64_t depth)
{
    return depth > RT_SPAN ? sums * (int64_t)sizeof(double) : 0;
}

void rt_call_kernel(rt_job *job, int index, rt_block *block)
{
    const rt_call *call = &job->calls[index];
    rt_kernel_fn kernel = (rt_kernel_fn)job->functions[call->kernel];
    int32_t failed = kernel(job->context->words + call->first_word, block);
    if (failed && !atomic_exchange(&job->failed, true))
        rt_blame(job->context->plan, call->first_check + failed - 1,
                 (rt_fault){NULL, {block->fault[0], block->fault[1]}}, job->error);
}
