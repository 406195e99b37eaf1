#include "runtime/context.h"

#include "runtime/drivers/job.h"

rt_context *rt_context_new(rt_allocator allocator, const rt_plan *plan, int threads, bool profile)
{
    rt_context *c = rt_alloc(allocator, sizeof *c);
    if (!c)
        return NULL;
    *c = (rt_context){plan, allocator, threads, profile, rt_pool_new(allocator, threads)};
#define ONE_EACH(table, type) \
    (type *)rt_alloc_zeroed(allocator, (size_t)plan->table.count * sizeof(type))
    c->inputs = ONE_EACH(inputs, qcc_array);
    c->outputs = ONE_EACH(outputs, qcc_array);
    c->sizes = ONE_EACH(sizes, int64_t);
    c->buffers = ONE_EACH(buffers, char *);
    c->words = ONE_EACH(words, rt_word);
    c->stores = ONE_EACH(stores, rt_tensor *);
    c->records = ONE_EACH(steps, rt_record);
#undef ONE_EACH
    if (c->pool && c->inputs && c->outputs && c->sizes && c->buffers && c->words && c->stores &&
        c->records)
        return c;
    rt_context_free(c);
    return NULL;
}

void rt_context_free(rt_context *c)
{
    if (!c)
        return;
    rt_pool_free(c->pool);
    void *blocks[] = {c->inputs,
                      c->outputs,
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

/* Lays the buffers of one kind end to end. */
static qcc_status carve(rt_context *c, rt_buffer_kind kind, rt_buffer *memory, qcc_error *error)
{
    const rt_buffer_rule *rules = c->plan->buffers.items;
    int64_t total = 0;
    for (int i = 0; i < c->plan->buffers.count; i++) {
        int64_t bytes = rules[i].kind == kind ? c->sizes[rules[i].bytes] : 0;
        if (bytes < 0 || bytes > RT_MAX_ELEMENTS - total)
            return rt_fail(error, QCC_NO_MEMORY, c->plan->place,
                           "these inputs need over 1 TiB of memory");
        total += rt_round_up(bytes, RT_ALIGNMENT);
    }
    if (!rt_reserve(c->allocator, memory, (size_t)total))
        return rt_no_memory(error);
    char *next = memory->data;
    for (int i = 0; i < c->plan->buffers.count; i++)
        if (rules[i].kind == kind) {
            c->buffers[i] = next;
            next += rt_round_up(c->sizes[rules[i].bytes], RT_ALIGNMENT);
        }
    return QCC_OK;
}

static qcc_status place_buffers(rt_context *c, qcc_error *error)
{
    const rt_plan *plan = c->plan;
    RT_TRY(carve(c, RT_SCRATCH, &c->scratch, error));
    RT_TRY(carve(c, RT_OUTPUT, &c->results[c->turn], error));
    for (int i = 0; i < plan->buffers.count; i++) {
        const rt_tensor *tensor = rt_tensor_in(c, i);
        if (tensor)
            c->buffers[i] = tensor->data;
        else if (plan->buffers.items[i].kind == RT_INPUT)
            c->buffers[i] = (char *)c->inputs[plan->buffers.items[i].index].data;
    }
    for (int i = 0; i < plan->words.count; i++) {
        const rt_word_rule *rule = &plan->words.items[i];
        if (rule->buffer < 0)
            c->words[i].n = c->sizes[rule->size];
        else
            c->words[i].p = c->buffers[rule->buffer] + c->sizes[rule->size];
    }
    return QCC_OK;
}

/* ---- Running ---- */

static qcc_status run_steps(rt_context *c, qcc_error *error)
{
    for (int i = 0; i < c->plan->steps.count; i++) {
        double start = c->profile ? rt_seconds() : 0;
        RT_TRY(rt_run_step(c, i, error));
        c->records[i].seconds = c->profile ? rt_seconds() - start : 0;
    }
    return QCC_OK;
}

static void publish_outputs(rt_context *c)
{
    for (int i = 0; i < c->plan->outputs.count; i++) {
        const rt_port *port = &c->plan->outputs.items[i];
        c->outputs[i] =
            (qcc_array){port->name, port->dtype, port->rank, .data = c->buffers[port->buffer]};
        for (int axis = 0; axis < port->rank; axis++)
            c->outputs[i].shape[axis] = c->sizes[port->dims[axis]];
    }
    c->turn ^= 1;
}

qcc_status rt_execute(rt_context *c, qcc_error *error)
{
    RT_TRY(check_slots(c->plan, error));
    qcc_status status = begin_stores(c, error);
    if (status == QCC_OK)
        status = place_buffers(c, error);
    if (status == QCC_OK)
        status = run_steps(c, error);
    if (status == QCC_OK)
        publish_outputs(c);
    end_stores(c, status == QCC_OK);
    return status;
}
