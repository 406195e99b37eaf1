/* The CPU as a device. Kernels work in place on the caller's memory and on the attributes. */
#include "runtime/drivers/job.h"

#include <string.h>

static qcc_status begin_run(rt_context *c, qcc_error *error)
{
    for (int i = 0; i < c->plan->buffers.count; i++) {
        char *home = rt_home(c, i);
        if (home)
            c->addresses[i] = home;
    }
    return QCC_OK;
}

static qcc_status end_run(rt_context *c, qcc_status status, qcc_error *error)
{
    return status;
}

static qcc_status lack_memory(const rt_context *c, size_t bytes, qcc_error *error)
{
    return rt_fail(error, QCC_NO_MEMORY, rt_place(c->plan),
                   "out of memory: these inputs need %zu bytes for intermediate values", bytes);
}

/* Lays a block's buffers end to end. */
static qcc_status place_scratch(rt_context *c, int block, qcc_error *error)
{
    const rt_buffer_rule *rules = c->plan->buffers.items;
    rt_items buffers = c->plan->blocks.items[block].buffers;
    rt_buffer *memory = &c->blocks[block].scratch;
    int64_t total = 0;
    RT_EACH (i, buffers) {
        int64_t bytes = rules[i].kind == RT_SCRATCH ? c->sizes[rules[i].bytes] : 0;
        if (bytes < 0 || bytes > RT_MAX_ELEMENTS - total)
            return rt_fail(error, QCC_NO_MEMORY, rt_place(c->plan), RT_VAST_MESSAGE);
        total += rt_round_up(bytes, RT_ALIGNMENT);
    }
    if (!rt_reserve(c->allocator, memory, (size_t)total))
        return lack_memory(c, (size_t)total, error);
    char *next = memory->data;
    RT_EACH (i, buffers)
        if (rules[i].kind == RT_SCRATCH) {
            rt_set_address(c, i, next);
            next += rt_round_up(c->sizes[rules[i].bytes], RT_ALIGNMENT);
        }
    return QCC_OK;
}

static qcc_status grow(rt_context *c, int buffer, size_t bytes, size_t kept, qcc_error *error)
{
    rt_buffer *memory = &c->variables[buffer], larger = {0};
    if (memory->data && bytes <= memory->capacity)
        return QCC_OK;
    if (!rt_reserve(c->allocator, &larger, rt_ample_size(memory, bytes)))
        return lack_memory(c, bytes, error);
    if (memory->data)
        memcpy(larger.data, memory->data, kept);
    rt_free(memory->data);
    *memory = larger;
    rt_set_address(c, buffer, memory->data);
    return QCC_OK;
}

static qcc_status run_steps(rt_context *c, rt_items steps, qcc_error *error)
{
    RT_EACH (i, steps) {
        RT_TRY(rt_check_cancelled(&c->cancelled, error));
        double start = c->profile ? rt_seconds() : 0;
        RT_TRY(rt_run_step(c, i, false, error));
        if (c->profile)
            c->records[i].seconds += rt_seconds() - start;
    }
    return QCC_OK;
}

static qcc_status copy(rt_context *c, void *to, const void *from, size_t bytes, qcc_error *error)
{
    memcpy(to, from, bytes);
    return QCC_OK;
}

const rt_device rt_cpu_device = {
    .begin_run = begin_run,
    .end_run = end_run,
    .place_scratch = place_scratch,
    .grow = grow,
    .run_steps = run_steps,
    .copy = copy,
    .exchange = copy,
};
