/* A sequence's own state. runtime/feed.c runs a decoder on it. */
#include "runtime/sequence.h"

#include <inttypes.h>
#include <string.h>

bool rt_is_port(const rt_plan *plan, int input, const char *name)
{
    return strcmp(rt_port_name(plan, &plan->inputs.items[input]), name) == 0;
}

bool rt_is_memory_port(const rt_plan *plan, int input)
{
    return plan->inputs.items[input].dtype == QCC_F32;
}

static bool needs_memory(const rt_plan *plan)
{
    return rt_is_memory_port(plan, plan->inputs.count - 1);
}

qcc_status rt_sequence_new(rt_allocator allocator, const rt_program *program, rt_sequence **out,
                           qcc_error *error)
{
    const rt_plan *plan = &program->plan;
    if (!plan->head.context)
        return rt_fail(error, QCC_BAD_USAGE, rt_place(plan),
                       "expected a decoder that was compiled with the option 'context'");
    rt_sequence *s = rt_alloc(allocator, sizeof *s);
    if (!s)
        return rt_no_memory(error);
    *s = (rt_sequence){.program = program,
                       .allocator = allocator,
                       .memory_length = needs_memory(plan) ? RT_NONE : 0};
    for (int i = 0; i < RT_COUNT(s->logits); i++)
        s->logits[i] = rt_tensor_new(allocator, QCC_F32, 1, &plan->outputs.items->shape[1]);
    if (!s->logits[0] || !s->logits[1]) {
        rt_sequence_free(s);
        return rt_no_memory(error);
    }
    *out = s;
    return QCC_OK;
}

void rt_sequence_free(rt_sequence *s)
{
    if (!s)
        return;
    for (int64_t i = 0; i < s->cache_count; i++) {
        for (int64_t page = 0; page < s->caches[i].page_count; page++)
            rt_free(s->caches[i].pages[page]);
        rt_free((void *)s->caches[i].pages);
    }
    rt_free(s->caches);
    rt_forget_memory(s);
    for (int i = 0; i < RT_COUNT(s->logits); i++)
        rt_tensor_release(s->logits[i]);
    rt_free(s);
}

qcc_status rt_sequence_truncate(rt_sequence *s, int64_t length, qcc_error *error)
{
    if (length < 0 || length > s->length)
        return rt_fail(error, QCC_BAD_USAGE, NULL,
                       "expected a length from 0 to the sequence's %" PRId64 ", found %" PRId64,
                       s->length, length);
    if (length < s->length)
        s->logits_array.data = NULL;
    s->length = length;
    return QCC_OK;
}

const qcc_array *rt_sequence_logits(const rt_sequence *s)
{
    return s->logits_array.data ? &s->logits_array : NULL;
}

/* ---- Pages ---- */

/* Returns a longer copy of a list, and frees the list; or returns NULL, and leaves the list. */
static void *lengthened(rt_allocator allocator, void *items, int64_t count, int64_t longer,
                        size_t size)
{
    void *copy = rt_alloc_zeroed(allocator, (size_t)longer * size);
    if (copy && items) {
        memcpy(copy, items, (size_t)count * size);
        rt_free(items);
    }
    return copy;
}

static qcc_status add_pages(rt_allocator allocator, rt_key_cache *cache, int64_t count,
                            qcc_error *error)
{
    char **pages = (char **)lengthened(allocator, (void *)cache->pages, cache->page_count, count,
                                       sizeof *pages);
    if (!pages)
        return rt_no_memory(error);
    cache->pages = pages;
    for (; cache->page_count < count; cache->page_count++)
        if (!(pages[cache->page_count] = rt_alloc_zeroed(allocator, (size_t)cache->page_size)))
            return rt_no_memory(error);
    return QCC_OK;
}

qcc_status rt_reserve_pages(rt_sequence *s, int64_t index, int64_t pages, int64_t page_size,
                            qcc_error *error)
{
    if (index >= s->cache_count) {
        rt_key_cache *caches =
            lengthened(s->allocator, s->caches, s->cache_count, index + 1, sizeof *caches);
        if (!caches)
            return rt_no_memory(error);
        s->caches = caches;
        s->cache_count = index + 1;
    }
    rt_key_cache *cache = &s->caches[index];
    if (cache->page_count && cache->page_size != page_size)
        return rt_fail(error, QCC_BAD_MODEL, rt_place(&s->program->plan),
                       "attentions of unlike shapes share cache %" PRId64, index);
    cache->page_size = page_size;
    return pages > cache->page_count ? add_pages(s->allocator, cache, pages, error) : QCC_OK;
}

/* ---- An encoder's memory ---- */

static void free_tensors(rt_tensor **tensors, int count)
{
    for (int i = 0; tensors && i < count; i++)
        rt_tensor_release(tensors[i]);
    rt_free((void *)tensors);
}

void rt_forget_memory(rt_sequence *s)
{
    free_tensors(s->memory, s->program->plan.inputs.count);
    s->memory = NULL;
}

/* "present.0.encoder.key" stands for "past_key_values.0.encoder.key". */
static const char *without_stem(const char *name)
{
    return name + strcspn(name, ".");
}

static qcc_status find_memory(const rt_plan *plan, const rt_port *port, const qcc_array *arrays,
                              size_t count, const qcc_array **out, qcc_error *error)
{
    const char *name = rt_port_name(plan, port);
    for (*out = arrays; *out < arrays + count; ++*out)
        if ((*out)->name && strcmp(without_stem((*out)->name), without_stem(name)) == 0)
            break;
    if (*out == arrays + count)
        return rt_fail(error, QCC_BAD_DATA, rt_place(plan), "the memory lacks '%s'", name);
    const qcc_array *a = *out;
    if (rt_array_flaw(a))
        return rt_fail(error, QCC_BAD_USAGE, rt_place(plan), "'%s' has %s", a->name,
                       rt_array_flaw(a));
    if (a->dtype != QCC_F32 || a->rank != 4 || a->shape[0] != 1 || a->shape[1] != port->shape[1] ||
        a->shape[3] != port->shape[3])
        return rt_fail(error, QCC_BAD_DATA, rt_place(plan),
                       "'%s': expected f32[1, %" PRId64 ", length, %" PRId64 "], found %s", a->name,
                       port->shape[1], port->shape[3],
                       rt_describe_shape(a->dtype, a->rank, a->shape).text);
    return QCC_OK;
}

static qcc_status copy_memory(const rt_sequence *s, const qcc_array *arrays, size_t count,
                              rt_tensor **copies, qcc_error *error)
{
    const rt_plan *plan = &s->program->plan;
    for (int i = 0; i < plan->inputs.count; i++) {
        const qcc_array *a;
        if (!rt_is_memory_port(plan, i))
            continue;
        RT_TRY(find_memory(plan, &plan->inputs.items[i], arrays, count, &a, error));
        if (!(copies[i] = rt_tensor_new(s->allocator, QCC_F32, a->rank, a->shape)))
            return rt_no_memory(error);
        if (copies[i]->count)
            memcpy(copies[i]->data, a->data, rt_array_bytes(a));
    }
    return QCC_OK;
}

qcc_status rt_sequence_set_memory(rt_sequence *s, const qcc_array *arrays, size_t count,
                                  qcc_error *error)
{
    const rt_plan *plan = &s->program->plan;
    if (!needs_memory(plan))
        return rt_fail(error, QCC_BAD_USAGE, rt_place(plan), "this decoder has no encoder");
    if (!arrays)
        return rt_fail(error, QCC_BAD_USAGE, rt_place(plan), "expected arrays, found NULL");
    rt_tensor **copies =
        (rt_tensor **)rt_alloc_zeroed(s->allocator, (size_t)plan->inputs.count * sizeof *copies);
    qcc_status status = copies ? copy_memory(s, arrays, count, copies, error) : rt_no_memory(error);
    if (status != QCC_OK) {
        free_tensors(copies, plan->inputs.count);
        return status;
    }
    rt_forget_memory(s);
    s->memory = copies;
    s->memory_length = copies[plan->inputs.count - 1]->dims[2];
    return rt_sequence_truncate(s, 0, error);
}
