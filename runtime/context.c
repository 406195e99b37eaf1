#include "runtime/context.h"

#include "runtime/drivers/job.h"
#include "runtime/float_mode.h"

#include <inttypes.h>

rt_context *rt_context_new(rt_allocator allocator, const rt_plan *plan, rt_threads threads,
                           bool profile)
{
    rt_context *c = rt_alloc(allocator, sizeof *c);
    if (!c)
        return NULL;
    *c = (rt_context){plan, allocator, threads.count, profile, rt_pool_new(allocator, threads)};
    c->stop = &c->cancelled;
#define ONE_EACH(table, type) \
    (type *)rt_alloc_zeroed(allocator, (size_t)plan->table.count * sizeof(type))
    c->inputs = ONE_EACH(inputs, qcc_array);
    c->outputs = ONE_EACH(outputs, qcc_array);
    c->destinations = ONE_EACH(outputs, void *);
    c->sizes = ONE_EACH(sizes, int64_t);
    c->buffers = ONE_EACH(buffers, char *);
    c->words = ONE_EACH(words, rt_word);
    c->stores = ONE_EACH(stores, rt_tensor *);
    c->records = ONE_EACH(steps, rt_record);
#undef ONE_EACH
    if (c->pool && c->inputs && c->outputs && c->destinations && c->sizes && c->buffers &&
        c->words && c->stores && c->records)
        return c;
    rt_context_free(c);
    return NULL;
}

void rt_context_free(rt_context *c)
{
    if (!c)
        return;
    rt_pool_free(c->pool);
    if (c->session)
        c->plan->device.functions->end_session(c->session);
    void *blocks[] = {c->inputs,
                      c->outputs,
                      (void *)c->destinations,
                      c->sizes,
                      (void *)c->buffers,
                      c->words,
                      (void *)c->stores,
                      c->records,
                      c->scratch.data,
                      c->workspace.data,
                      c->packed.data,
                      c->results[0].data,
                      c->results[1].data,
                      c};
    for (int i = 0; i < RT_COUNT(blocks); i++)
        rt_free(blocks[i]);
}

/* ---- Attributes ---- */

static qcc_status check_slots(const rt_plan *plan, qcc_error *error)
{
    for (int i = 0; i < plan->slots.count; i++) {
        const rt_slot_rule *rule = &plan->slots.items[i];
        if (rule->read && !rule->slot->tensor)
            return rt_fail(error, QCC_BAD_MODEL, rule->place, RT_NO_VALUE_MESSAGE, rule->name);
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
            c->stores[i] = rt_tensor_retain(c->plan->slots.items[store->source].slot->tensor);
    }
    return QCC_OK;
}

static void end_stores(rt_context *c, bool commit)
{
    for (int i = 0; i < c->plan->stores.count; i++) {
        if (commit)
            rt_slot_store(c->plan->slots.items[c->plan->stores.items[i].slot].slot, c->stores[i]);
        rt_tensor_assign(&c->stores[i], NULL);
    }
}

/* ---- Buffers ---- */

static rt_tensor *part_of(rt_tensor *tensor, int part)
{
    return tensor->parts[part] ? tensor->parts[part] : tensor;
}

rt_tensor *rt_tensor_in(const rt_context *c, int buffer)
{
    const rt_buffer_rule *rule = &c->plan->buffers.items[buffer];
    if (rule->kind == RT_SLOT)
        return part_of(c->plan->slots.items[rule->index].slot->tensor, rule->part);
    return rule->kind == RT_FRESH ? part_of(c->stores[rule->index], rule->part) : NULL;
}

static char *callers_memory(const rt_context *c, const rt_buffer_rule *rule)
{
    if (rule->kind == RT_INPUT)
        return (char *)c->inputs[rule->index].data;
    return rule->kind == RT_OUTPUT ? c->destinations[rule->index] : NULL;
}

/* Lays the buffers of one kind end to end. */
static qcc_status carve(rt_context *c, rt_buffer_kind kind, rt_buffer *memory, qcc_error *error)
{
    const rt_buffer_rule *rules = c->plan->buffers.items;
    int64_t total = 0;
    for (int i = 0; i < c->plan->buffers.count; i++) {
        bool wanted = rules[i].kind == kind && !callers_memory(c, &rules[i]);
        int64_t bytes = wanted ? c->sizes[rules[i].bytes] : 0;
        if (bytes < 0 || bytes > RT_MAX_ELEMENTS - total)
            return rt_fail(error, QCC_NO_MEMORY, c->plan->place,
                           "these inputs need over 1 TiB of memory");
        total += rt_round_up(bytes, RT_ALIGNMENT);
    }
    if (!rt_reserve(c->allocator, memory, (size_t)total))
        return rt_fail(error, QCC_NO_MEMORY, c->plan->place,
                       "out of memory: these inputs need %" PRId64 " bytes for %s", total,
                       kind == RT_OUTPUT ? "the outputs" : "intermediate values");
    char *next = memory->data;
    for (int i = 0; i < c->plan->buffers.count; i++)
        if (rules[i].kind == kind && !callers_memory(c, &rules[i])) {
            c->buffers[i] = next;
            next += rt_round_up(c->sizes[rules[i].bytes], RT_ALIGNMENT);
        }
    return QCC_OK;
}

static qcc_status place_buffers(rt_context *c, qcc_error *error)
{
    const rt_plan *plan = c->plan;
    if (!plan->device.functions)
        RT_TRY(carve(c, RT_SCRATCH, &c->scratch, error));
    RT_TRY(carve(c, RT_OUTPUT, &c->results[c->turn], error));
    for (int i = 0; i < plan->buffers.count; i++) {
        const rt_tensor *tensor = rt_tensor_in(c, i);
        char *memory = tensor ? tensor->data : callers_memory(c, &plan->buffers.items[i]);
        if (memory)
            c->buffers[i] = memory;
    }
    return QCC_OK;
}

void rt_fill_words(rt_context *c, char *const *buffers, int first, int count)
{
    for (int i = first; i < first + count; i++) {
        const rt_word_rule *rule = &c->plan->words.items[i];
        if (rule->buffer < 0)
            c->words[i].n = c->sizes[rule->size];
        else
            c->words[i].p = buffers[rule->buffer] + c->sizes[rule->size];
    }
}

/* ---- Running ---- */

qcc_status rt_check_cancelled(const atomic_bool *stop, qcc_error *error)
{
    if (stop && atomic_load_explicit(stop, memory_order_relaxed))
        return rt_fail(error, QCC_CANCELLED, NULL, "the run was cancelled");
    return QCC_OK;
}

qcc_status rt_blame(const rt_check *check, const rt_fault *fault, qcc_error *error)
{
    return rt_fail(error, QCC_BAD_DATA, check->place, "%s: %s", check->node,
                   rt_fault_text(fault).text);
}

static qcc_status run_steps(rt_context *c, bool rehearsal, qcc_error *error)
{
    if (c->plan->device.functions)
        return c->plan->device.functions->run(c, error);
    rt_fill_words(c, c->buffers, 0, c->plan->words.count);
    for (int i = 0; i < c->plan->steps.count; i++) {
        RT_TRY(rt_check_cancelled(c->stop, error));
        double start = c->profile ? rt_seconds() : 0;
        RT_TRY(rt_run_step(c, i, rehearsal, error));
        c->records[i].seconds = c->profile ? rt_seconds() - start : 0;
    }
    return QCC_OK;
}

static void publish_outputs(rt_context *c)
{
    for (int i = 0; i < c->plan->outputs.count; i++)
        c->outputs[i].data = c->buffers[c->plan->outputs.items[i].buffer];
    c->turn ^= 1;
}

static qcc_status run(rt_context *c, bool rehearsal, qcc_error *error)
{
    RT_TRY(check_slots(c->plan, error));
    rt_float_mode mode = rt_use_standard_floats();
    qcc_status status = begin_stores(c, error);
    if (status == QCC_OK)
        status = place_buffers(c, error);
    if (status == QCC_OK)
        status = run_steps(c, rehearsal, error);
    if (status == QCC_OK)
        publish_outputs(c);
    end_stores(c, status == QCC_OK && !rehearsal);
    rt_restore_floats(mode);
    return status;
}

qcc_status rt_execute(rt_context *c, qcc_error *error)
{
    return run(c, false, error);
}

qcc_status rt_rehearse(rt_context *c, qcc_error *error)
{
    return run(c, true, error);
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
