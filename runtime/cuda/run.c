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
    /* The next kernel may then start while this one ends, and waits where it must by itself. */
    static const rt_cuda_attribute overlap = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                              {.flag = 1}};
    rt_context *c = s->context;
    const rt_device_kernel *kernel = &c->plan->device.kernels.items[rule->kernel];
    rt_cuda_launch shape = {
        .grid = {(unsigned)c->sizes[rule->blocks], 1, 1},
        .block = {(unsigned)kernel->threads, 1, 1},
        .shared_bytes = (unsigned)kernel->shared_bytes,
        .stream = stream,
        .attributes = &overlap,
        .attribute_count = c->plan->device.overlaps && !c->profile,
    };
    void *args[RT_MOST_KERNEL_WORDS];
    rt_fill_words(c, s->addresses, rule->first_word, rule->word_count);
    for (int i = 0; i < rule->word_count; i++)
        args[i] = &c->words[rule->first_word + i];
    RT_CUDA_TRY(s->cuda, launch(&shape, s->program->functions[rule->kernel], args, NULL),
                "launch a kernel", error);
    return QCC_OK;
}

/* In a profile, marks the time at which a step ends, and so the next begins. */
static qcc_status mark_end(const rt_device_session *s, int step, void *stream, qcc_error *error)
{
    unsigned flags = stream == s->capturing ? CU_EVENT_RECORD_EXTERNAL : 0;
    if (s->context->profile && step + 1 < s->context->plan->steps.count)
        RT_CUDA_TRY(s->cuda, record_event(s->events[step + 1], stream, flags), "time a kernel",
                    error);
    return QCC_OK;
}

static qcc_status launch_steps(const rt_device_session *s, int begin, int end, void *stream,
                               qcc_error *error)
{
    const rt_context *c = s->context;
    for (int i = begin; i < end; i++) {
        const rt_step *step = &c->plan->steps.items[i];
        const rt_launch_rule *rule = &c->plan->device.launches.items[step->first_launch];
        RT_TRY(rt_check_cancelled(c->stop, error));
        for (int j = 0; j < step->launch_count; j++)
            if (c->sizes[rule[j].blocks])
                RT_TRY(launch(s, &rule[j], stream, error));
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

/* `graph` is NULL if these launches are new. */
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

/* ---- Routines, which are sequential, and so run on copies in the host's memory ---- */

static qcc_status make_room(rt_context *c, rt_routine_call *call, qcc_error *error)
{
    int64_t offsets[RT_MOST_ROUTINE_ITEMS], size = 0;
    for (int i = 0; i < call->array_count; i++)
        offsets[i] = rt_set_aside(&size, (int64_t)rt_array_bytes(&call->arrays[i]));
    if (!rt_reserve(c->allocator, &c->workspace, (size_t)size))
        return rt_no_memory(error);
    for (int i = 0; i < call->array_count; i++)
        call->arrays[i].data = c->workspace.data + offsets[i];
    return QCC_OK;
}

static qcc_status copy_arrays(const rt_device_session *s, const qcc_array *to,
                              const qcc_array *from, int count, qcc_error *error)
{
    for (int i = 0; i < count; i++)
        if (rt_array_bytes(&to[i]))
            RT_CUDA_TRY(s->cuda,
                        copy((void *)to[i].data, from[i].data, rt_array_bytes(&to[i]), s->stream),
                        "exchange data with the CPU", error);
    return QCC_OK;
}

static qcc_status run_routine(rt_device_session *s, int index, qcc_error *error)
{
    rt_context *c = s->context;
    const rt_step *step = &c->plan->steps.items[index];
    rt_fill_words(c, s->addresses, step->first_word, step->word_count);
    rt_routine_call there = rt_read_routine_call(c->words + step->first_word), here = there;
    int operands = here.operand_count;
    rt_fault fault;
    RT_TRY(make_room(c, &here, error));
    RT_TRY(copy_arrays(s, here.arrays, there.arrays, operands, error));
    RT_TRY(rt_cuda_finish(s, error));
    if (!rt_run_routine(here.routine, here.arrays, here.params, &fault))
        return rt_blame(step->calls[0].checks, &fault, error);
    RT_TRY(copy_arrays(s, there.arrays + operands, here.arrays + operands,
                       here.array_count - operands, error));
    RT_TRY(rt_cuda_finish(s, error)); /* The next routine will reuse the room. */
    return mark_end(s, index, s->stream, error);
}

/* ---- A run ---- */

static qcc_status run_steps(rt_device_session *s, qcc_error *error)
{
    const rt_plan *plan = s->context->plan;
    bool is_repeat;
    rt_cuda_recording *recording = rt_cuda_recall(s, &is_repeat);
    if (!recording)
        return rt_no_memory(error);
    RT_CUDA_TRY(s->cuda, record_event(s->events[0], s->stream, 0), "time a run", error);
    for (int begin = 0, end; begin < plan->steps.count; begin = end + 1) {
        for (end = begin; end < plan->steps.count && plan->steps.items[end].driver != RT_ROUTINE;)
            end++;
        RT_TRY(rt_check_cancelled(s->context->stop, error));
        if (begin < end)
            RT_TRY(run_kernels(s, begin, end, is_repeat ? &recording->graphs[begin] : NULL, error));
        if (end < plan->steps.count)
            RT_TRY(run_routine(s, end, error));
    }
    RT_CUDA_TRY(s->cuda, record_event(s->events[plan->steps.count], s->stream, 0), "time a run",
                error);
    return QCC_OK;
}

static double seconds_between(const rt_device_session *s, int first_step, int end_step)
{
    float milliseconds = 0;
    s->cuda->time_between(&milliseconds, s->events[first_step], s->events[end_step]);
    return milliseconds * 1e-3;
}

static void record_steps(const rt_device_session *s)
{
    rt_context *c = s->context;
    const rt_device_plan *plan = &c->plan->device;
    for (int i = 0; i < c->plan->steps.count; i++) {
        const rt_step *step = &c->plan->steps.items[i];
        c->records[i] = (rt_record){
            step->driver == RT_LAUNCH && !step->launch_count ? "with the last" : step->kind};
        for (int j = step->first_launch; j < step->first_launch + step->launch_count; j++)
            if (c->sizes[plan->launches.items[j].blocks])
                c->records[i].algorithm =
                    plan->kernels.items[plan->launches.items[j].kernel].algorithm;
        c->records[i].multiply_adds = step->launch_count ? c->sizes[step->multiply_adds] : 0;
        c->records[i].seconds = c->profile ? seconds_between(s, i, i + 1) : 0;
    }
}

static qcc_status run_in_session(rt_device_session *s, qcc_error *error)
{
    RT_TRY(rt_cuda_place_buffers(s, error));
    RT_TRY(run_steps(s, error));
    RT_TRY(rt_cuda_fetch_results(s, error));
    RT_TRY(rt_cuda_finish(s, error));
    s->fault_is_clear = true;
    s->context->device_seconds = seconds_between(s, 0, s->context->plan->steps.count);
    record_steps(s);
    return QCC_OK;
}

static qcc_status run(rt_context *c, qcc_error *error)
{
    const rt_device_program *program = c->plan->device.program;
    RT_TRY(rt_cuda_enter(program, error));
    qcc_status status = c->session ? QCC_OK : rt_cuda_begin_session(c, error);
    if (status == QCC_OK)
        status = run_in_session(c->session, error);
    if (status != QCC_OK && c->session) /* Nothing may touch the caller's memory afterwards. */
        program->cuda.wait(c->session->stream);
    rt_cuda_leave(program);
    return status;
}

static bool holds(const rt_device_program *program, const void *address)
{
    return rt_cuda_owner(&program->cuda, address) >= 0;
}

const rt_device RT_ENTRY(cuda) = {
    .load = rt_cuda_load,
    .run = run,
    .holds = holds,
    .end_session = rt_cuda_end_session,
    .unload = rt_cuda_unload,
};
