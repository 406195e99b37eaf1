/* Where a run's buffers lie on the GPU, and the copies to and from the host. */
#include "runtime/cuda/session.h"

/* Kernels read and write up to this many bytes at once, and the hardware wants them aligned. */
enum { WIDEST_ACCESS = 16 };

static size_t size_of(const rt_context *c, int buffer)
{
    const rt_buffer_rule *rule = &c->plan->buffers.items[buffer];
    if (rule->kind == RT_INPUT)
        return rt_array_bytes(&c->inputs[rule->index]);
    return rule->kind == RT_FRESH ? rt_tensor_bytes(rt_tensor_in(c, buffer))
                                  : (size_t)c->sizes[rule->bytes];
}

static bool is_usable_in_place(const rt_device_session *s, int buffer)
{
    rt_buffer_kind kind = s->context->plan->buffers.items[buffer].kind;
    const char *home = rt_home(s->context, buffer);
    return (kind == RT_INPUT || kind == RT_OUTPUT) && (uintptr_t)home % WIDEST_ACCESS == 0 &&
           rt_cuda_owner(s->cuda, home) == s->cuda->ordinal;
}

qcc_status rt_cuda_copy(rt_context *c, void *to, const void *from, size_t bytes, qcc_error *error)
{
    const rt_device_session *s = c->session;
    if (bytes)
        RT_CUDA_TRY(s->cuda, copy(to, from, bytes, s->stream), "copy a tensor", error);
    return QCC_OK;
}

qcc_status rt_cuda_exchange(rt_context *c, void *to, const void *from, size_t bytes,
                            qcc_error *error)
{
    RT_TRY(rt_cuda_copy(c, to, from, bytes, error));
    return rt_cuda_finish(c->session, error);
}

/* Freeing waits for the whole GPU. So a buffer that grows, as with a decoder's past, takes more
 * than it needs, if there is room. */
static qcc_status allocate(const rt_cuda *cuda, rt_buffer *buffer, size_t ample, size_t bytes,
                           qcc_error *error)
{
    buffer->capacity = ample;
    if (ample > bytes && rt_cuda_replace(cuda, &buffer->data, ample, NULL) == QCC_OK)
        return QCC_OK;
    buffer->capacity = bytes;
    return rt_cuda_replace(cuda, &buffer->data, bytes, error);
}

qcc_status rt_cuda_grow(rt_context *c, int buffer, size_t bytes, size_t kept, qcc_error *error)
{
    const rt_device_session *s = c->session;
    rt_buffer *owned = &s->owned[buffer], old = *owned;
    qcc_status status = QCC_OK;
    if (!old.data || bytes > old.capacity) {
        owned->data = kept ? NULL : old.data;
        status = allocate(s->cuda, owned, old.data ? rt_ample_size(&old, bytes) : 0, bytes, error);
        if (kept && status == QCC_OK)
            status = rt_cuda_exchange(c, owned->data, old.data, kept, error);
        if (kept)
            s->cuda->release(old.data);
    }
    rt_set_address(c, buffer, owned->data);
    return status;
}

qcc_status rt_cuda_place_scratch(rt_context *c, int block, qcc_error *error)
{
    RT_EACH (i, c->plan->blocks.items[block].buffers)
        if (c->plan->buffers.items[i].kind == RT_SCRATCH)
            RT_TRY(rt_cuda_grow(c, i, size_of(c, i), 0, error));
    return QCC_OK;
}

static qcc_status place_weights(rt_device_session *s, qcc_error *error)
{
    rt_context *c = s->context;
    for (int i = 0; i < c->plan->buffers.count; i++) {
        const rt_buffer_rule *rule = &c->plan->buffers.items[i];
        if (rule->kind != RT_SLOT)
            continue;
        bool is_shared = c->slots[rule->index] == c->program->slots[rule->index];
        rt_cuda_upload *upload = (is_shared ? s->program->uploads : s->uploads) +
                                 (rule->index * RT_PART_COUNT + rule->part);
        RT_TRY(rt_cuda_update(s->cuda, upload, rt_tensor_in(c, i), s->stream, error));
        c->addresses[i] = upload->data;
    }
    return QCC_OK;
}

static qcc_status clear_fault(rt_device_session *s, qcc_error *error)
{
    rt_context *c = s->context;
    int buffer = c->plan->head.gpu.fault_buffer;
    if (buffer != RT_NONE && !s->fault_is_clear) {
        RT_TRY(rt_cuda_grow(c, buffer, sizeof *s->fault, 0, error));
        RT_CUDA_TRY(s->cuda, fill(c->addresses[buffer], 0, sizeof *s->fault, s->stream),
                    "start a run", error);
    }
    s->fault_is_clear = false;
    return QCC_OK;
}

qcc_status rt_cuda_place_buffers(rt_device_session *s, qcc_error *error)
{
    rt_context *c = s->context;
    pthread_mutex_lock(&s->program->lock);
    qcc_status status = place_weights(s, error);
    pthread_mutex_unlock(&s->program->lock);
    RT_TRY(status);
    for (int i = 0; i < c->plan->buffers.count; i++) {
        rt_buffer_kind kind = c->plan->buffers.items[i].kind;
        if (is_usable_in_place(s, i))
            c->addresses[i] = rt_home(c, i);
        else if (kind == RT_INPUT || kind == RT_OUTPUT || kind == RT_FRESH)
            RT_TRY(rt_cuda_grow(c, i, size_of(c, i), 0, error));
        if (kind == RT_INPUT && c->addresses[i] != rt_home(c, i))
            RT_TRY(rt_cuda_copy(c, c->addresses[i], rt_home(c, i), size_of(c, i), error));
    }
    return clear_fault(s, error);
}

qcc_status rt_cuda_fetch_results(rt_device_session *s, qcc_error *error)
{
    rt_context *c = s->context;
    for (int i = 0; i < c->plan->buffers.count; i++) {
        rt_buffer_kind kind = c->plan->buffers.items[i].kind;
        if ((kind == RT_OUTPUT || kind == RT_FRESH) && c->addresses[i] != rt_home(c, i) &&
            size_of(c, i))
            RT_CUDA_TRY(s->cuda, copy(rt_home(c, i), c->addresses[i], size_of(c, i), s->stream),
                        "finish a run", error);
    }
    return QCC_OK;
}

qcc_status rt_cuda_finish(rt_device_session *s, qcc_error *error)
{
    const rt_context *c = s->context;
    int buffer = c->plan->head.gpu.fault_buffer;
    rt_device_fault *fault = s->fault;
    fault->check = 0;
    if (buffer != RT_NONE)
        RT_CUDA_TRY(s->cuda, copy(fault, c->addresses[buffer], sizeof *fault, s->stream),
                    "finish a run", error);
    RT_CUDA_TRY(s->cuda, wait(s->stream), "finish a run", error);
    if (!fault->check)
        return QCC_OK;
    return rt_blame(c->plan, fault->check - 1,
                    (rt_fault){NULL, {fault->values[0], fault->values[1]}}, error);
}
