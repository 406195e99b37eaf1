/* A run, from its bound inputs to its outputs and attributes. */
#include "runtime/control.h"
#include "runtime/drivers/job.h"
#include "runtime/float_mode.h"

#include <inttypes.h>
#include <string.h>

/* ---- Attributes ---- */

static qcc_status check_slots(const rt_context *c, qcc_error *error)
{
    for (int i = 0; i < c->plan->slots.count; i++) {
        const rt_slot_rule *rule = &c->plan->slots.items[i];
        if (rule->is_read && !c->slots[i]->tensor)
            return rt_fail(error, QCC_BAD_MODEL, rt_string(c->plan, rule->place),
                           RT_NO_VALUE_MESSAGE, rt_string(c->plan, rule->name));
    }
    return QCC_OK;
}

static rt_tensor *new_stored_tensor(rt_allocator allocator, const rt_store *store)
{
    rt_tensor *parts[RT_PART_COUNT] = {0};
    bool complete = true;
    for (int i = 0; i < store->part_count; i++) {
        parts[i] = rt_tensor_new(allocator, store->parts[i].dtype, store->parts[i].rank,
                                 store->parts[i].dims);
        complete &= parts[i] != NULL;
    }
    if (store->part_count == 1)
        return parts[0];
    rt_tensor *bundle = complete ? rt_tensor_bundle(parts) : NULL;
    for (int i = 0; i < RT_PART_COUNT; i++)
        rt_tensor_release(parts[i]);
    return bundle;
}

static qcc_status begin_stores(rt_context *c, qcc_error *error)
{
    for (int i = 0; i < c->plan->stores.count; i++) {
        const rt_store *store = &c->plan->stores.items[i];
        if (store->part_count && !(c->stores[i] = new_stored_tensor(c->allocator, store)))
            return rt_no_memory(error);
        if (store->source >= 0)
            c->stores[i] = rt_tensor_retain(c->slots[store->source]->tensor);
    }
    return QCC_OK;
}

static void end_stores(rt_context *c, bool commit)
{
    for (int i = 0; i < c->plan->stores.count; i++) {
        if (commit)
            rt_slot_store(c->slots[c->plan->stores.items[i].slot], c->stores[i]);
        rt_tensor_assign(&c->stores[i], NULL);
    }
}

/* ---- Outputs ---- */

static bool needs_room(const rt_context *c, int output, bool is_late)
{
    return c->plan->outputs.items[output].is_late == is_late && !c->destinations[output].name;
}

/* Gives the early or the late outputs their memory: the caller's, or the context's. */
static qcc_status place_outputs(rt_context *c, bool is_late, qcc_error *error)
{
    size_t total = 0;
    for (int i = 0; i < c->plan->outputs.count; i++) {
        size_t bytes = needs_room(c, i, is_late) ? rt_array_bytes(&c->outputs[i]) : 0;
        if (bytes > RT_MAX_ELEMENTS || total > RT_MAX_ELEMENTS - bytes)
            return rt_fail(error, QCC_NO_MEMORY, rt_place(c->plan), RT_VAST_MESSAGE);
        total += (size_t)rt_round_up((int64_t)bytes, RT_ALIGNMENT);
    }
    rt_buffer *memory = &c->results[c->result_set][is_late];
    if (!rt_reserve(c->allocator, memory, total))
        return rt_fail(error, QCC_NO_MEMORY, rt_place(c->plan),
                       "out of memory: these inputs need %zu bytes for the outputs", total);
    char *next = memory->data;
    for (int i = 0; i < c->plan->outputs.count; i++) {
        if (c->plan->outputs.items[i].is_late == is_late)
            c->outputs[i].data = c->destinations[i].data ? c->destinations[i].data : next;
        if (needs_room(c, i, is_late))
            next += rt_round_up((int64_t)rt_array_bytes(&c->outputs[i]), RT_ALIGNMENT);
    }
    return QCC_OK;
}

static qcc_status deliver_late_outputs(rt_context *c, qcc_error *error)
{
    const rt_port *ports = c->plan->outputs.items;
    bool any = false;
    for (int i = 0; i < c->plan->outputs.count; i++)
        if (ports[i].is_late) {
            rt_describe_output(c, i, true);
            RT_TRY(rt_check_room(c, i, error));
            any = true;
        }
    if (any)
        RT_TRY(place_outputs(c, true, error));
    for (int i = 0; any && i < c->plan->outputs.count; i++)
        if (ports[i].is_late)
            RT_TRY(c->program->device->exchange(c, (void *)c->outputs[i].data,
                                                c->addresses[ports[i].buffer],
                                                rt_array_bytes(&c->outputs[i]), error));
    return QCC_OK;
}

/* ---- Running ---- */

static qcc_status run_on_device(rt_context *c, qcc_error *error)
{
    const rt_device *device = c->program->device;
    RT_TRY(place_outputs(c, false, error));
    RT_TRY(device->begin_run(c, error));
    qcc_status status = rt_run_blocks(c, error);
    if (status == QCC_OK)
        status = deliver_late_outputs(c, error);
    RT_TRY(device->end_run(c, status, error));
    c->result_set ^= 1;
    return QCC_OK;
}

static qcc_status run(rt_context *c, qcc_status (*walk)(rt_context *, qcc_error *),
                      qcc_error *error)
{
    RT_TRY(check_slots(c, error));
    memset(c->records, 0, (size_t)c->plan->steps.count * sizeof *c->records);
    c->epoch++;
    rt_float_mode mode = rt_use_standard_floats();
    qcc_status status = begin_stores(c, error);
    if (status == QCC_OK)
        status = walk(c, error);
    end_stores(c, status == QCC_OK && walk == run_on_device);
    rt_restore_floats(mode);
    return status;
}

qcc_status rt_execute(rt_context *c, qcc_error *error)
{
    return run(c, run_on_device, error);
}

qcc_status rt_rehearse(rt_context *c, qcc_error *error)
{
    return run(c, rt_rehearse_blocks, error);
}
