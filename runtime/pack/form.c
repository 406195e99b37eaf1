/* Getting a weight's packed form: from its tensor, from the disk cache, or from a packer. */
#include "runtime/pack/form.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

rt_weights rt_weights_of(const rt_job *job)
{
    return (rt_weights){.data = job->args.linear->weights,
                        .dtype = job->step->dtype == QCC_U8 ? QCC_I8 : job->step->dtype,
                        .channels = job->args.linear->channels,
                        .depth = job->args.linear->depth,
                        .lines = job->step->driver == RT_LINEAR ? 1 : job->args.window->kernel[0]};
}

static qcc_status pack(rt_job *job, rt_form_kind kind, const rt_weights *weights, rt_buffer *memory)
{
    static qcc_status (*const packers[])(rt_job *, const rt_weights *, rt_buffer *) = {
        [RT_FORM_PANELS] = rt_pack_panels,         [RT_FORM_GROUPED_QUADS] = rt_pack_grouped_quads,
        [RT_FORM_SIGNS] = rt_pack_signs,           [RT_FORM_TAPS] = rt_pack_taps,
        [RT_FORM_WINOGRAD2] = rt_pack_winograd2,   [RT_FORM_WINOGRAD4] = rt_pack_winograd4,
        [RT_FORM_SPLIT_TAPS] = rt_pack_split_taps, [RT_FORM_RUNS1] = rt_pack_runs1,
        [RT_FORM_RUNS2] = rt_pack_runs2,           [RT_FORM_RUNS4] = rt_pack_runs4,
        [RT_FORM_RUNS8] = rt_pack_runs8,           [RT_FORM_QUADS] = rt_pack_quads,
        [RT_FORM_TILES] = rt_pack_tiles,
    };
    rt_job packing = {.context = job->context, .step = job->step, .error = job->error};
    RT_TRY(packers[kind](&packing, weights, memory));
    ((rt_form *)memory->data)->kind = kind;
    return QCC_OK;
}

void rt_lay_out_form(rt_form *form, char *block)
{
    form->sums = (int32_t *)(block + form->starts.sums);
    form->offsets = form->starts.offsets ? (int64_t *)(block + form->starts.offsets) : NULL;
    form->data = block + form->starts.data;
}

/* Packing plain panels, or small weights, is faster than loading them from the disk cache. */
static qcc_status fetch_or_pack(rt_job *job, rt_form_kind kind, const rt_weights *weights,
                                rt_buffer *memory)
{
    enum { LEAST_CACHED = 8 << 10 };
    rt_cache *cache = job->context->program->cache;
    int64_t bytes = weights->channels * weights->depth * (int64_t)rt_dtype_size(weights->dtype);
    if (!cache || kind == RT_FORM_PANELS || kind == RT_FORM_TILES || bytes < LEAST_CACHED)
        return pack(job, kind, weights, memory);
    char description[80];
    snprintf(description, sizeof description, "%d %" PRId64 " %" PRId64 " %" PRId64, (int)kind,
             weights->channels, weights->depth, weights->lines);
    rt_cache_key key = {.kind = "weights",
                        .description = description,
                        .source = weights->data,
                        .source_size = (size_t)bytes};
    if (cache->fetch(cache, &key, memory)) {
        rt_lay_out_form((rt_form *)memory->data, memory->data);
        return QCC_OK;
    }
    RT_TRY(pack(job, kind, weights, memory));
    cache->keep(cache, &key, memory->data, (size_t)((const rt_form *)memory->data)->size);
    return QCC_OK;
}

static unsigned forms_of(const rt_tensor *tensor)
{
    unsigned kinds = 0;
    for (int kind = 0; kind < RT_FORM_COUNT; kind++)
        kinds |= (unsigned)(tensor->forms[kind] != NULL) << kind;
    return kinds;
}

/* A bit for each form of the step's weights that the program could ever need; or 0 if the program,
 * or another owner of the slot, may need the unpacked elements. */
static unsigned needed_forms(const rt_job *job)
{
    const rt_program *program = job->context->program;
    int slot = program->plan.buffers.items[job->step->weight_buffer].index;
    bool is_known = program->needed_forms && program->slots[slot]->references == 1;
    return is_known ? program->needed_forms[slot] : 0;
}

/* Another context may be packing the same weights, or may have finished first. */
static qcc_status pack_and_keep(rt_job *job, rt_form_kind kind, const rt_weights *weights,
                                rt_tensor *tensor)
{
    rt_buffer memory = {0};
    void *none = NULL;
    unsigned needed = needed_forms(job);
    assert((!needed || needed >> kind & 1) && "a driver took a form that no scheme names");
    rt_weights own = *weights;
    own.is_mapped = tensor->mapping && weights->data == tensor->data;
    tensor->packers++;
    qcc_status status = tensor->forms[kind] ? QCC_OK : fetch_or_pack(job, kind, &own, &memory);
    if (status != QCC_OK ||
        !atomic_compare_exchange_strong(&tensor->forms[kind], &none, memory.data))
        rt_free(memory.data);
    tensor->packers--;
    if (tensor->mapping)
        rt_pages_evict(tensor->data, rt_tensor_bytes(tensor));
    else if (needed && (forms_of(tensor) & needed) == needed && tensor->packers == 0)
        rt_tensor_discard_elements(tensor);
    return status;
}

unsigned rt_usable_forms(const rt_job *job)
{
    int buffer = job->step->weight_buffer;
    const rt_tensor *tensor = buffer == RT_NONE ? NULL : rt_tensor_in(job->context, buffer);
    return tensor && tensor->packed_only ? forms_of(tensor) : RT_ANY_FORM;
}

qcc_status rt_get_form(rt_job *job, rt_form_kind kind, const rt_weights *weights,
                       const rt_form **out)
{
    rt_context *context = job->context;
    if (job->step->weight_buffer == RT_NONE) {
        RT_TRY(pack(job, kind, weights, &context->transient));
        *out = (const rt_form *)context->transient.data;
        return QCC_OK;
    }
    rt_tensor *tensor = rt_tensor_in(context, job->step->weight_buffer);
    if (!tensor->forms[kind])
        RT_TRY(pack_and_keep(job, kind, weights, tensor));
    *out = job->record->form = tensor->forms[kind];
    return QCC_OK;
}

const rt_form *rt_next_form(const rt_job *job)
{
    enum { MOST_STEPS = 3 }; /* Later weights would be evicted again before their step. */
    const rt_plan *plan = job->context->plan;
    int64_t later = rt_min(plan->steps.items + plan->steps.count - job->step - 1, MOST_STEPS);
    for (const rt_step *step = job->step + 1; step <= job->step + later; step++) {
        const rt_tensor *tensor =
            step->weight_buffer == RT_NONE ? NULL : rt_tensor_in(job->context, step->weight_buffer);
        for (int kind = 0; tensor && kind < RT_FORM_COUNT; kind++)
            if (tensor->forms[kind])
                return tensor->forms[kind];
    }
    return NULL;
}

const void *rt_form_at(const rt_form *form, int64_t panel, int64_t k)
{
    if (form->offsets)
        return form->data + form->offsets[k / form->depth_block * form->panels + panel];
    return form->data + panel * form->panel_pitch + (k ? k * (form->panel_pitch / form->depth) : 0);
}

int64_t rt_even_blocks(int64_t depth, int64_t most)
{
    depth = rt_max(depth, 1);
    return rt_round_up(rt_ceil_div(depth, rt_ceil_div(depth, most)), RT_DEPTH_UNIT);
}

void rt_sum_channels(const rt_weights *weights, int32_t *sums)
{
    for (int64_t channel = 0; channel < weights->channels; channel++) {
        const int8_t *row = (const int8_t *)weights->data + channel * weights->depth;
        uint32_t sum = 0;
        for (int64_t k = 0; k < weights->depth; k++)
            sum += (uint32_t)row[k];
        sums[channel] = (int32_t)sum;
    }
}

qcc_status rt_new_form(rt_job *job, const rt_weights *weights, rt_form model, int64_t offset_count,
                       int64_t data_size, rt_buffer *memory)
{
    int64_t size = 0;
    rt_set_aside(&size, sizeof model);
    model.starts.sums = rt_set_aside(&size, weights->channels * (int64_t)sizeof *model.sums);
    if (offset_count)
        model.starts.offsets = rt_set_aside(&size, offset_count * (int64_t)sizeof *model.offsets);
    model.starts.data = rt_set_aside(&size, data_size);
    model.size = model.starts.data + data_size;
    if (!rt_reserve(job->context->allocator, memory, (size_t)size))
        return rt_no_memory(job->error);
    /* Forms go into files, so their gaps must be zeros. */
    memset(memory->data, 0, (size_t)model.starts.data);
    rt_lay_out_form(&model, memory->data);
    if (weights->dtype == QCC_I8)
        rt_sum_channels(weights, model.sums);
    *(rt_form *)memory->data = model;
    return QCC_OK;
}

qcc_status rt_new_zeroed_form(rt_job *job, const rt_weights *weights, rt_form model,
                              rt_buffer *memory, void **data)
{
    int64_t size = model.panels * model.panel_pitch;
    RT_TRY(rt_new_form(job, weights, model, 0, size, memory));
    *data = memset(((const rt_form *)memory->data)->data, 0, (size_t)size);
    return QCC_OK;
}
