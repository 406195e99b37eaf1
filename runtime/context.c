#include "runtime/context.h"

#include "runtime/cpu.h"
/* A context with private state starts from the values that the attributes have now. */
static bool take_slots(rt_context *c)
{
    const rt_plan *plan = c->plan;
    for (int i = 0; i < plan->slots.count; i++)
        c->slots[i] = c->program->slots[i];
    for (int i = 0; plan->head.has_private_state && i < plan->stores.count; i++) {
        rt_slot **slot = &c->slots[plan->stores.items[i].slot];
        *slot = rt_slot_new(c->allocator, (*slot)->tensor);
        if (!*slot)
            return false;
    }
    return true;
}

rt_context *rt_context_new(rt_allocator allocator, const rt_program *program, rt_threads threads,
                           bool profile)
{
    rt_context *c = rt_alloc(allocator, sizeof *c);
    if (!c)
        return NULL;
    *c = (rt_context){.program = program,
                      .plan = &program->plan,
                      .allocator = allocator,
                      .threads = threads.count,
                      .cache_bytes = rt_cache_bytes(),
                      .profile = profile,
                      .pool = rt_pool_new(allocator, threads)};
    bool complete = c->pool != NULL;
#define ALLOCATE(type, name, table)                                                            \
    c->name = (type *)rt_alloc_zeroed(allocator, (size_t)c->plan->table.count * sizeof(type)); \
    complete &= c->name != NULL;
    RT_CONTEXT_ARRAYS(ALLOCATE)
#undef ALLOCATE
    if (complete && take_slots(c))
        return c;
    rt_context_free(c);
    return NULL;
}

static void free_buffers(const rt_context *c)
{
    for (int i = 0; c->variables && i < c->plan->buffers.count; i++)
        rt_free(c->variables[i].data);
    for (int i = 0; c->blocks && i < c->plan->blocks.count; i++)
        rt_free(c->blocks[i].scratch.data);
    for (int i = 0; i < 4; i++)
        rt_free(c->results[i / 2][i % 2].data);
    rt_free(c->workspace.data);
    rt_free(c->transient.data);
    rt_free(c->spare.data);
}

void rt_context_free(rt_context *c)
{
    if (!c)
        return;
    rt_pool_free(c->pool);
    if (c->session)
        c->program->device->end_session(c->session);
    for (int i = 0; c->slots && i < c->plan->slots.count; i++)
        if (c->slots[i] != c->program->slots[i])
            rt_slot_release(c->slots[i]);
    free_buffers(c);
#define FREE(type, name, table) rt_free((void *)c->name);
    RT_CONTEXT_ARRAYS(FREE)
#undef FREE
    rt_free(c);
}

qcc_status rt_conclude(rt_context *c, qcc_status status)
{
    c->succeeded = status == QCC_OK;
    return status;
}

const qcc_array *rt_output(const rt_context *c, size_t index)
{
    return c->succeeded && index < (size_t)c->plan->outputs.count ? &c->outputs[index] : NULL;
}

/* ---- For the parts of a run ---- */

qcc_status rt_check_cancelled(const atomic_bool *stop, qcc_error *error)
{
    if (stop && atomic_load_explicit(stop, memory_order_relaxed))
        return rt_fail(error, QCC_CANCELLED, NULL, "the run was cancelled");
    return QCC_OK;
}

qcc_status rt_blame(const rt_plan *plan, int check, rt_fault fault, qcc_error *error)
{
    const rt_check *blamed = &plan->checks.items[check];
    fault.message = fault.message ? fault.message : rt_string(plan, blamed->message);
    return rt_fail(error, QCC_BAD_DATA, rt_string(plan, blamed->place), "%s: %s",
                   rt_string(plan, blamed->node), rt_fault_text(&fault).text);
}

static rt_tensor *part_of(rt_tensor *tensor, int part)
{
    return tensor && tensor->parts[part] ? tensor->parts[part] : tensor;
}

rt_tensor *rt_tensor_in(const rt_context *c, int buffer)
{
    const rt_buffer_rule *rule = &c->plan->buffers.items[buffer];
    if (rule->kind == RT_SLOT)
        return part_of(c->slots[rule->index]->tensor, rule->part);
    return rule->kind == RT_FRESH ? part_of(c->stores[rule->index], rule->part) : NULL;
}

char *rt_home(const rt_context *c, int buffer)
{
    const rt_buffer_rule *rule = &c->plan->buffers.items[buffer];
    switch (rule->kind) {
    case RT_INPUT: return (char *)c->inputs[rule->index].data;
    case RT_OUTPUT: return (char *)c->outputs[rule->index].data;
    case RT_SLOT:
    case RT_FRESH: return rt_tensor_in(c, buffer)->data;
    default: return NULL;
    }
}
