/* Opening and closing a standalone object: from its stored tables to tensors and programs. */
#include "runtime/standalone_model.h"

static void *stored_at(const rt_model *m, int64_t offset)
{
    return (void *)(m->object->data + offset);
}

static void *new_items(const rt_model *m, int64_t count, size_t size)
{
    return rt_alloc_zeroed(m->allocator, (size_t)count * size);
}

static rt_form *load_form(rt_model *m, int64_t offset)
{
    rt_form *form = &m->forms[m->form_count++];
    *form = *(const rt_form *)stored_at(m, offset);
    rt_lay_out_form(form, stored_at(m, offset));
    return form;
}

static rt_tensor *load_tensor(rt_model *m, const rt_stored_tensor *stored,
                              rt_tensor *const *earlier)
{
    if (stored->parts[0] >= 0) {
        rt_tensor *parts[RT_PART_COUNT];
        for (int i = 0; i < RT_PART_COUNT; i++)
            parts[i] = earlier[stored->parts[i]];
        return rt_tensor_bundle(parts);
    }
    rt_tensor *tensor = rt_tensor_borrow(m->allocator, stored->dtype, stored->rank, stored->dims,
                                         stored_at(m, stored->data));
    if (tensor && !stored->data) {
        tensor->packed_only = true;
        for (int kind = 0; kind < RT_FORM_COUNT; kind++)
            tensor->forms[kind] = stored->forms[kind] ? load_form(m, stored->forms[kind]) : NULL;
    }
    return tensor;
}

static int64_t count_forms(const rt_stored_tensor *tensors, int64_t count)
{
    int64_t forms = 0;
    for (int64_t i = 0; i < count * RT_FORM_COUNT; i++)
        forms += tensors[i / RT_FORM_COUNT].forms[i % RT_FORM_COUNT] != 0;
    return forms;
}

/* Loads the object's tensors into its slots. Returns false if memory is short. */
static bool load_slots(rt_model *m)
{
    const rt_object *o = m->object;
    const rt_stored_tensor *stored = stored_at(m, o->tensors.offset);
    const int64_t *numbers = stored_at(m, o->slots.offset);
    rt_tensor **tensors = (rt_tensor **)new_items(m, o->tensors.count, sizeof(rt_tensor *));
    m->slots = (rt_slot **)new_items(m, o->slots.count, sizeof(rt_slot *));
    m->forms = new_items(m, count_forms(stored, o->tensors.count), sizeof(rt_form));
    bool complete = tensors && m->slots && m->forms;
    for (int64_t i = 0; complete && i < o->tensors.count; i++) {
        tensors[i] = load_tensor(m, &stored[i], tensors);
        complete = tensors[i] != NULL;
    }
    for (int64_t i = 0; complete && i < o->slots.count; i++) {
        m->slots[i] = rt_slot_new(m->allocator, numbers[i] < 0 ? NULL : tensors[numbers[i]]);
        complete = m->slots[i] != NULL;
    }
    for (int64_t i = 0; tensors && i < o->tensors.count; i++)
        rt_tensor_release(tensors[i]);
    rt_free((void *)tensors);
    return complete;
}

static rt_plan load_plan(const rt_model *m, const rt_stored_method *stored)
{
    rt_plan plan = {*(const rt_plan_head *)stored_at(m, stored->head.offset)};
#define LOAD_TABLE(type, name)                                  \
    plan.name.items = stored_at(m, stored->tables.name.offset); \
    plan.name.count = (int)stored->tables.name.count;
    RT_PLAN_TABLES(LOAD_TABLE)
#undef LOAD_TABLE
    return plan;
}

static bool load_method(const rt_model *m, const rt_stored_method *stored, rt_method *out)
{
    const rt_plan *plan = &out->program.plan;
    const int64_t *numbers = stored_at(m, stored->slots.offset);
    out->name = stored_at(m, stored->name.offset);
    out->program =
        (rt_program){.plan = load_plan(m, stored),
                     .functions = m->object->functions,
                     .drivers = m->object->drivers,
                     .slots = (rt_slot **)new_items(m, stored->slots.count, sizeof(rt_slot *)),
                     .device = m->object->gpu ? m->object->gpu : &rt_cpu_device};
    out->ports = new_items(m, plan->inputs.count + plan->outputs.count, sizeof(qcc_port));
    if (!out->program.slots || !out->ports)
        return false;
    for (int i = 0; i < plan->slots.count; i++)
        out->program.slots[i] = m->slots[numbers[i]];
    for (int i = 0; i < plan->inputs.count; i++)
        out->ports[i] = rt_describe_port(plan, &plan->inputs.items[i]);
    for (int i = 0; i < plan->outputs.count; i++)
        out->ports[plan->inputs.count + i] = rt_describe_port(plan, &plan->outputs.items[i]);
    return true;
}

static rt_model *load_model(const rt_object *object, const rt_open_options *o)
{
    rt_allocator allocator = {.allocate = o->release ? o->allocate : NULL,
                              .release = o->release,
                              .user = o->allocator_user};
    size_t methods = (size_t)object->methods.count * sizeof(rt_method);
    rt_model *m = rt_alloc_zeroed(allocator, sizeof *m + methods);
    if (!m)
        return NULL;
    int threads = o->threads ? o->threads : rt_available_cores();
    *m = (rt_model){
        .object = object,
        .allocator = allocator,
        .threads = {.count = threads, .parallel = o->parallel, .user = o->parallel_user}};
    const rt_stored_method *stored = stored_at(m, object->methods.offset);
    bool complete = load_slots(m);
    for (int64_t i = 0; complete && i < object->methods.count; i++)
        complete = load_method(m, &stored[i], &m->methods[i]);
    if (complete)
        return m;
    RT_ENTRY(close)(m);
    return NULL;
}

static qcc_status load_devices(rt_model *m, qcc_error *error)
{
    for (int64_t i = 0; m->object->gpu && i < m->object->methods.count; i++)
        RT_TRY(m->object->gpu->load(&m->methods[i].program, m->allocator, error));
    return QCC_OK;
}

qcc_status RT_ENTRY(open)(const rt_object *object, const rt_open_options *options, rt_model **out,
                          qcc_error *error)
{
    if (!out)
        return rt_missing("a place for the model", error);
    *out = NULL;
    if (options && (options->threads < 0 || options->threads > RT_MAX_THREADS))
        return rt_fail(error, QCC_BAD_USAGE, NULL, "expected from 0 to %d threads, found %d",
                       RT_MAX_THREADS, options->threads);
    if (object->layout != rt_layout())
        return rt_fail(error, QCC_UNSUPPORTED, NULL,
                       "the object needs the runtime of the qcc that wrote it, but has another");
    RT_TRY(rt_require_features(object->needs, error));
    rt_model *model = load_model(object, options ? options : &(rt_open_options){0});
    qcc_status status = model ? load_devices(model, error) : rt_no_memory(error);
    if (status == QCC_OK)
        *out = model;
    else
        RT_ENTRY(close)(model);
    return status;
}

void RT_ENTRY(close)(rt_model *model)
{
    if (!model)
        return;
    for (rt_method *m = model->methods; m < model->methods + model->object->methods.count; m++) {
        if (m->program.loaded)
            m->program.device->unload(m->program.loaded);
        rt_free((void *)m->program.slots);
        rt_free(m->ports);
    }
    for (int64_t i = 0; model->slots && i < model->object->slots.count; i++)
        rt_slot_release(model->slots[i]);
    rt_free((void *)model->slots);
    rt_free(model->forms);
    rt_free(model);
}
