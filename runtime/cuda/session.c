#include "runtime/cuda/session.h"

#include <string.h>

/* ---- Recordings ---- */

static void erase(const rt_device_session *s, rt_cuda_recording *recording)
{
    for (int i = 0; recording->graphs && i < s->context->plan->steps.count; i++)
        if (recording->graphs[i])
            s->cuda->free_graph(recording->graphs[i]);
    rt_free(recording->sizes);
    rt_free((void *)recording->addresses);
    rt_free((void *)recording->graphs);
    *recording = (rt_cuda_recording){0};
}

rt_cuda_recording *rt_cuda_recall(rt_device_session *s, bool *is_repeat)
{
    const rt_context *c = s->context;
    size_t sizes = (size_t)c->plan->sizes.count * sizeof *c->sizes;
    size_t addresses = (size_t)c->plan->buffers.count * sizeof *c->addresses;
    rt_cuda_recording *stalest = s->recordings;
    for (rt_cuda_recording *r = s->recordings; r < s->recordings + RT_CUDA_RECORDINGS; r++) {
        *is_repeat = r->last_run && memcmp(r->sizes, c->sizes, sizes) == 0 &&
                     memcmp((void *)r->addresses, (void *)c->addresses, addresses) == 0;
        if (*is_repeat) {
            r->last_run = ++s->runs;
            return r;
        }
        stalest = r->last_run < stalest->last_run ? r : stalest;
    }
    erase(s, stalest);
    stalest->sizes = rt_alloc(c->allocator, sizes);
    stalest->addresses = (char **)rt_alloc(c->allocator, addresses);
    stalest->graphs =
        (void **)rt_alloc_zeroed(c->allocator, (size_t)c->plan->steps.count * sizeof(void *));
    if (!stalest->sizes || !stalest->addresses || !stalest->graphs)
        return NULL;
    memcpy(stalest->sizes, c->sizes, sizes);
    memcpy((void *)stalest->addresses, (void *)c->addresses, addresses);
    stalest->last_run = ++s->runs;
    return stalest;
}

/* ---- Beginning and ending ---- */

static qcc_status create_handles(rt_device_session *s, qcc_error *error)
{
    const char *const action = "start a context";
    const rt_cuda *cuda = s->cuda;
    int steps = s->context->plan->steps.count;
    if (!s->owned || !s->uploads || !s->events)
        return rt_no_memory(error);
    RT_CUDA_TRY(cuda, new_stream(&s->stream, CU_STREAM_DEFAULT), action, error);
    RT_CUDA_TRY(cuda, new_stream(&s->capturing, CU_STREAM_NON_BLOCKING), action, error);
    RT_CUDA_TRY(cuda, allocate_pinned((void **)&s->fault, sizeof *s->fault), action, error);
    RT_CUDA_TRY(cuda, new_event(&s->started, 0), action, error);
    RT_CUDA_TRY(cuda, new_event(&s->ended, 0), action, error);
    for (int i = 0; s->context->profile && i <= steps; i++)
        RT_CUDA_TRY(cuda, new_event(&s->events[i], 0), action, error);
    return QCC_OK;
}

qcc_status rt_cuda_begin_session(rt_context *c, qcc_error *error)
{
    const rt_plan *plan = c->plan;
    size_t buffers = (size_t)plan->buffers.count, events = (size_t)plan->steps.count + 1;
    rt_device_session *s = rt_alloc(c->allocator, sizeof *s);
    if (!s)
        return rt_no_memory(error);
    *s = (rt_device_session){
        .context = c,
        .program = c->program->loaded,
        .cuda = &c->program->loaded->cuda,
        .owned = rt_alloc_zeroed(c->allocator, buffers * sizeof(rt_buffer)),
        .uploads = rt_alloc_zeroed(c->allocator, (size_t)c->program->loaded->upload_count *
                                                     sizeof(rt_cuda_upload)),
        .events = (void **)rt_alloc_zeroed(c->allocator, events * sizeof(void *)),
    };
    qcc_status status = create_handles(s, error);
    if (status == QCC_OK)
        c->session = s;
    else
        rt_cuda_end_session(s);
    return status;
}

static void release(int (*function)(void *), void *handle)
{
    if (handle)
        function(handle);
}

/* A driver that has failed refuses each call that frees something, which does no harm. */
void rt_cuda_end_session(rt_device_session *s)
{
    if (!s)
        return;
    const rt_plan *plan = s->context->plan;
    bool entered = rt_cuda_enter(s->program, NULL) == QCC_OK;
    for (int i = 0; i < RT_CUDA_RECORDINGS; i++)
        erase(s, &s->recordings[i]);
    for (int i = 0; s->owned && i < plan->buffers.count; i++)
        release(s->cuda->release, s->owned[i].data);
    for (int i = 0; s->events && i <= plan->steps.count; i++)
        release(s->cuda->free_event, s->events[i]);
    rt_cuda_free_uploads(s->cuda, s->uploads, s->program->upload_count, entered);
    release(s->cuda->free_event, s->started);
    release(s->cuda->free_event, s->ended);
    release(s->cuda->release_pinned, s->fault);
    release(s->cuda->free_stream, s->capturing);
    release(s->cuda->free_stream, s->stream);
    if (entered)
        rt_cuda_leave(s->program);
    rt_free(s->owned);
    rt_free(s->uploads);
    rt_free((void *)s->events);
    rt_free(s);
}
