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
    const char *home = s->context->buffers[buffer];
    return (kind == RT_INPUT || kind == RT_OUTPUT) && (uintptr_t)home % WIDEST_ACCESS == 0 &&
           rt_cuda_owner(s->cuda, home) == s->cuda->ordinal;
}

/* Freeing waits for the whole GPU. So a buffer that grows, as with a decoder's past, takes half as
 * much again as it had, if there is room. */
static qcc_status grow(const rt_cuda *cuda, rt_buffer *buffer, size_t bytes, qcc_error *error)
{
    size_t ample = buffer->data ? buffer->capacity + buffer->capacity / 2 : 0;
    buffer->capacity = ample;
    if (ample > bytes && rt_cuda_replace(cuda, &buffer->data, ample, NULL) == QCC_OK)
        return QCC_OK;
    buffer->capacity = bytes;
    return rt_cuda_replace(cuda, &buffer->data, bytes, error);
}

static qcc_status place_own(rt_device_session *s, int buffer, qcc_error *error)
{
    const rt_context *c = s->context;
    rt_buffer *owned = &s->owned[buffer];
    size_t bytes = size_of(c, buffer);
    if (!owned->data || bytes > owned->capacity)
        RT_TRY(grow(s->cuda, owned, bytes, error));
    s->addresses[buffer] = owned->data;
    if (c->plan->buffers.items[buffer].kind == RT_INPUT && bytes)
        RT_CUDA_TRY(s->cuda, copy(owned->data, c->buffers[buffer], bytes, s->stream),
                    "take an input", error);
    return QCC_OK;
}

static qcc_status place_weights(rt_device_session *s, qcc_error *error)
{
    const rt_context *c = s->context;
    for (int i = 0; i < c->plan->buffers.count; i++) {
        const rt_buffer_rule *rule = &c->plan->buffers.items[i];
        if (rule->kind != RT_SLOT)
            continue;
        rt_cuda_upload *upload = &s->program->uploads[rule->index * RT_PART_COUNT + rule->part];
        RT_TRY(rt_cuda_update(s->cuda, upload, rt_tensor_in(c, i), s->stream, error));
        s->addresses[i] = upload->data;
    }
    return QCC_OK;
}

static qcc_status clear_fault(rt_device_session *s, qcc_error *error)
{
    const rt_device_plan *plan = &s->context->plan->device;
    if (plan->checks.count && !s->fault_is_clear)
        RT_CUDA_TRY(s->cuda, fill(s->addresses[plan->fault_buffer], 0, sizeof *s->fault, s->stream),
                    "start a run", error);
    s->fault_is_clear = false;
    return QCC_OK;
}

qcc_status rt_cuda_place_buffers(rt_device_session *s, qcc_error *error)
{
    const rt_context *c = s->context;
    pthread_mutex_lock(&s->program->lock);
    qcc_status status = place_weights(s, error);
    pthread_mutex_unlock(&s->program->lock);
    RT_TRY(status);
    for (int i = 0; i < c->plan->buffers.count; i++) {
        if (is_usable_in_place(s, i))
            s->addresses[i] = c->buffers[i];
        else if (c->plan->buffers.items[i].kind != RT_SLOT)
            RT_TRY(place_own(s, i, error));
    }
    return clear_fault(s, error);
}

qcc_status rt_cuda_fetch_results(rt_device_session *s, qcc_error *error)
{
    const rt_context *c = s->context;
    for (int i = 0; i < c->plan->buffers.count; i++) {
        rt_buffer_kind kind = c->plan->buffers.items[i].kind;
        if ((kind == RT_OUTPUT || kind == RT_FRESH) && s->addresses[i] != c->buffers[i] &&
            size_of(c, i))
            RT_CUDA_TRY(s->cuda, copy(c->buffers[i], s->addresses[i], size_of(c, i), s->stream),
                        "finish a run", error);
    }
    return QCC_OK;
}

qcc_status rt_cuda_finish(rt_device_session *s, qcc_error *error)
{
    const rt_device_plan *plan = &s->context->plan->device;
    rt_device_fault *fault = s->fault;
    fault->check = 0;
    if (plan->checks.count)
        RT_CUDA_TRY(s->cuda,
                    copy(fault, s->addresses[plan->fault_buffer], sizeof *fault, s->stream),
                    "finish a run", error);
    RT_CUDA_TRY(s->cuda, wait(s->stream), "finish a run", error);
    if (!fault->check)
        return QCC_OK;
    const rt_check *check = &plan->checks.items[fault->check - 1];
    return rt_blame(check, &(rt_fault){check->message, {fault->values[0], fault->values[1]}},
                    error);
}
