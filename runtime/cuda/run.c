/* Running a plan's steps on an NVIDIA GPU. The first run with some sizes and addresses launches
 * each kernel. The second captures those launches as a CUDA graph, which it and later ones replay.
 */
#include "runtime/cuda/cuda.h"
#include "runtime/cuda/session.h"
#include "runtime/drivers/routine.h"

/* ---- Kernels ---- */

static qcc_status launch(const rt_device_session *s, const rt_launch_rule *rule, void *stream,
                         qcc_error *error)
{
    /* This attribute lets the next kernel start while this one ends. The next kernel waits for its
     * inputs by itself. */
    static const rt_cuda_attribute overlap = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                              {.flag = 1}};
    rt_context *c = s->context;
    const rt_device_kernel *kernel = &c->plan->kernels.items[rule->kernel];
    rt_cuda_launch shape = {
        .grid = {(unsigned)c->sizes[rule->blocks], 1, 1},
        .block = {(unsigned)kernel->threads, 1, 1},
        .shared_bytes = (unsigned)kernel->shared_bytes,
        .stream = stream,
        .attributes = &overlap,
        .attribute_count = c->plan->head.gpu.overlaps && !c->profile,
    };
    void *args[RT_MOST_KERNEL_WORDS];
    for (int i = 0; i < rule->words.count; i++)
        args[i] = &c->words[rule->words.first + i];
    RT_CUDA_TRY(s->cuda, launch(&shape, s->program->functions[rule->kernel], args, NULL),
                "launch a kernel", error);
    return QCC_OK;
}

/* In a profile, marks the time at which a step ends, and so the next begins. */
static qcc_status mark_end(const rt_device_session *s, int step, void *stream, qcc_error *error)
{
    unsigned flags = stream == s->capturing ? CU_EVENT_RECORD_EXTERNAL : 0;
    if (s->context->profile)
        RT_CUDA_TRY(s->cuda, record_event(s->events[step + 1], stream, flags), "time a kernel",
                    error);
    return QCC_OK;
}

static qcc_status launch_steps(const rt_device_session *s, int begin, int end, void *stream,
                               qcc_error *error)
{
    const rt_context *c = s->context;
    for (int i = begin; i < end; i++) {
        const rt_launch_rule *rules = c->plan->launches.items;
        RT_TRY(rt_check_cancelled(&c->cancelled, error));
        RT_EACH (j, c->plan->steps.items[i].calls)
            if (c->sizes[rules[j].blocks])
                RT_TRY(launch(s, &rules[j], stream, error));
        RT_TRY(mark_end(s, i, stream, error));
    }
    return QCC_OK;
}

static qcc_status capture(const rt_device_session *s, int begin, int end, void **graph,
                          qcc_error *error)
{
    const char *const action = "record a run";
    const rt_cuda *cuda = s->cuda;
    void *captured = NULL, *made = NULL;
    RT_CUDA_TRY(cuda, begin_capture(s->capturing, CU_STREAM_CAPTURE_MODE_RELAXED), action, error);
    qcc_status status = launch_steps(s, begin, end, s->capturing, error);
    int result = cuda->end_capture(s->capturing, &captured);
    if (status == QCC_OK)
        status = rt_cuda_check(cuda, result ? result : cuda->new_graph(&made, captured, 0), action,
                               error);
    if (captured)
        cuda->free_capture(captured);
    *graph = status == QCC_OK ? made : NULL;
    return status;
}

/* Runs the launches of some steps: directly if `graph` is NULL, and otherwise by capturing or
 * replaying it. */
static qcc_status run_kernels(const rt_device_session *s, int begin, int end, void **graph,
                              qcc_error *error)
{
    if (!graph)
        return launch_steps(s, begin, end, s->stream, error);
    if (!*graph)
        RT_TRY(capture(s, begin, end, graph, error));
    RT_CUDA_TRY(s->cuda, replay(*graph, s->stream), "replay a run", error);
    return QCC_OK;
}

/* ---- Routines and the host's code, which run on copies in the host's memory ---- */

static qcc_status make_room(rt_context *c, const rt_routine_call *there, qcc_array *here,
                            qcc_error *error)
{
    int64_t size = 0;
    for (int i = 0; i < there->array_count; i++)
        rt_set_aside(&size, (int64_t)rt_array_bytes(&there->arrays[i]));
    if (!rt_reserve(c->allocator, &c->workspace, (size_t)size))
        return rt_no_memory(error);
    size = 0;
    for (int i = 0; i < there->array_count; i++) {
        here[i] = there->arrays[i];
        here[i].data = c->workspace.data + rt_set_aside(&size, (int64_t)rt_array_bytes(&here[i]));
    }
    return QCC_OK;
}

static qcc_status exchange_arrays(rt_context *c, const qcc_array *to, const qcc_array *from,
                                  int count, qcc_error *error)
{
    for (int i = 0; i < count; i++)
        RT_TRY(rt_cuda_copy(c, (void *)to[i].data, from[i].data, rt_array_bytes(&to[i]), error));
    return rt_cuda_finish(c->session, error);
}

static qcc_status run_routine(rt_context *c, int index, qcc_error *error)
{
    const rt_step *step = &c->plan->steps.items[index];
    rt_routine_call there;
    RT_TRY(rt_read_routine_call(c, step, &there, error));
    rt_routine_call here = there;
    int operands = here.operand_count;
    here.arrays += here.array_count;
    c->records[index].algorithm = rt_string(c->plan, step->kind);
    RT_TRY(make_room(c, &there, here.arrays, error));
    RT_TRY(exchange_arrays(c, here.arrays, there.arrays, operands, error));
    RT_TRY(rt_call_routine(c, step, &here, error));
    RT_TRY(exchange_arrays(c, there.arrays + operands, here.arrays + operands,
                           here.array_count - operands, error));
    return mark_end(c->session, index, c->session->stream, error);
}

/* ---- A block's steps ---- */

static double seconds_between(const rt_device_session *s, void *start, void *end)
{
    float milliseconds = 0;
    s->cuda->time_between(&milliseconds, start, end);
    return milliseconds * 1e-3;
}

static void record_launches(rt_context *c, const rt_step *step, rt_record *record)
{
    const rt_plan *plan = c->plan;
    record->algorithm = step->calls.count ? rt_string(plan, step->kind) : "with the last";
    RT_EACH (i, step->calls)
        if (c->sizes[plan->launches.items[i].blocks])
            record->algorithm =
                rt_string(plan, plan->kernels.items[plan->launches.items[i].kernel].algorithm);
    record->multiply_adds += step->calls.count ? c->sizes[step->multiply_adds] : 0;
}

static qcc_status record_steps(rt_context *c, rt_items steps, qcc_error *error)
{
    const rt_device_session *s = c->session;
    if (c->profile) /* Wait now, since the next block or turn will reuse the events. */
        RT_TRY(rt_cuda_finish(c->session, error));
    RT_EACH (i, steps) {
        if (c->plan->steps.items[i].driver == RT_LAUNCH)
            record_launches(c, &c->plan->steps.items[i], &c->records[i]);
        c->records[i].runs++;
        c->records[i].seconds +=
            c->profile ? seconds_between(s, s->events[i], s->events[i + 1]) : 0;
    }
    return QCC_OK;
}

static qcc_status run_steps(rt_context *c, rt_items steps, qcc_error *error)
{
    rt_device_session *s = c->session;
    bool is_repeat;
    rt_cuda_recording *recording = rt_cuda_recall(s, &is_repeat);
    if (!recording)
        return rt_no_memory(error);
    RT_TRY(mark_end(s, steps.first - 1, s->stream, error));
    for (int begin = steps.first, last = begin + steps.count, end; begin < last; begin = end + 1) {
        for (end = begin; end < last && c->plan->steps.items[end].driver == RT_LAUNCH;)
            end++;
        RT_TRY(rt_check_cancelled(&c->cancelled, error));
        if (begin < end)
            RT_TRY(run_kernels(s, begin, end, is_repeat ? &recording->graphs[begin] : NULL, error));
        if (end < last)
            RT_TRY(run_routine(c, end, error));
    }
    return record_steps(c, steps, error);
}

/* ---- A run ---- */

static qcc_status start(rt_context *c, qcc_error *error)
{
    if (!c->session)
        RT_TRY(rt_cuda_begin_session(c, error));
    rt_device_session *s = c->session;
    RT_TRY(rt_cuda_place_buffers(s, error));
    RT_CUDA_TRY(s->cuda, record_event(s->started, s->stream, 0), "time a run", error);
    return QCC_OK;
}

static qcc_status finish(rt_device_session *s, qcc_error *error)
{
    RT_CUDA_TRY(s->cuda, record_event(s->ended, s->stream, 0), "time a run", error);
    RT_TRY(rt_cuda_fetch_results(s, error));
    RT_TRY(rt_cuda_finish(s, error));
    s->fault_is_clear = true;
    s->context->device_seconds = seconds_between(s, s->started, s->ended);
    return QCC_OK;
}

static qcc_status end_run(rt_context *c, qcc_status status, qcc_error *error)
{
    if (status == QCC_OK)
        status = finish(c->session, error);
    if (status != QCC_OK && c->session) /* Nothing may touch the caller's memory afterwards. */
        c->session->cuda->wait(c->session->stream);
    rt_cuda_leave(c->program->loaded);
    return status;
}

static qcc_status begin_run(rt_context *c, qcc_error *error)
{
    RT_TRY(rt_cuda_enter(c->program->loaded, error));
    qcc_status status = start(c, error);
    return status == QCC_OK ? QCC_OK : end_run(c, status, error);
}

const rt_device RT_ENTRY(cuda) = {
    .begin_run = begin_run,
    .end_run = end_run,
    .place_scratch = rt_cuda_place_scratch,
    .grow = rt_cuda_grow,
    .run_steps = run_steps,
    .copy = rt_cuda_copy,
    .exchange = rt_cuda_exchange,
    .load = rt_cuda_load,
    .end_session = rt_cuda_end_session,
    .unload = rt_cuda_unload,
};
