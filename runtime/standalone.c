#include "runtime/standalone.h"

#include <string.h>

struct rt_model {
    const rt_object *object;
    rt_allocator allocator;
    rt_threads threads;
    rt_slot **slots;
    rt_plan plans[]; /* By method. Each has a table of slots of its own. */
};

struct rt_runner {
    const rt_stored_method *method;
    rt_context *context;
};

static qcc_status missing(const char *what, qcc_error *error)
{
    return rt_fail(error, QCC_BAD_USAGE, NULL, "expected %s, found NULL", what);
}

/* ---- Models ---- */

static rt_tensor *load_tensor(rt_allocator allocator, const rt_stored_tensor *stored,
                              rt_tensor *const *earlier)
{
    if (stored->parts[0] >= 0) {
        rt_tensor *parts[RT_PART_COUNT];
        for (int i = 0; i < RT_PART_COUNT; i++)
            parts[i] = earlier[stored->parts[i]];
        return rt_tensor_bundle(parts);
    }
    rt_tensor *tensor = rt_tensor_borrow(allocator, stored->dtype, stored->rank, stored->dims,
                                         stored->data ? stored->data : stored);
    if (tensor && !stored->data) {
        tensor->packed_only = true;
        for (int kind = 0; kind < RT_FORM_COUNT; kind++)
            tensor->forms[kind] = (void *)stored->forms[kind];
    }
    return tensor;
}

/* These return false if memory is short. */
static bool load_slots(rt_model *m)
{
    const rt_object *o = m->object;
    rt_tensor **tensors =
        (rt_tensor **)rt_alloc_zeroed(m->allocator, (size_t)o->tensor_count * sizeof(void *));
    m->slots = (rt_slot **)rt_alloc_zeroed(m->allocator, (size_t)o->slot_count * sizeof(void *));
    bool complete = tensors && m->slots;
    for (int64_t i = 0; complete && i < o->tensor_count; i++) {
        tensors[i] = load_tensor(m->allocator, &o->tensors[i], tensors);
        complete = tensors[i] != NULL;
    }
    for (int64_t i = 0; complete && i < o->slot_count; i++) {
        m->slots[i] = rt_slot_new(m->allocator, o->slots[i] < 0 ? NULL : tensors[o->slots[i]]);
        complete = m->slots[i] != NULL;
    }
    for (int64_t i = 0; tensors && i < o->tensor_count; i++)
        rt_tensor_release(tensors[i]);
    rt_free((void *)tensors);
    return complete;
}

static bool load_plan(const rt_model *m, const rt_stored_method *method, rt_plan *plan)
{
    *plan = method->plan;
    plan->slots.items = rt_alloc(m->allocator, (size_t)plan->slots.count * sizeof(rt_slot_rule));
    for (int i = 0; plan->slots.items && i < plan->slots.count; i++) {
        plan->slots.items[i] = method->plan.slots.items[i];
        plan->slots.items[i].slot = m->slots[method->slots[i]];
    }
    return plan->slots.items != NULL;
}

static rt_model *load_model(const rt_object *object, const rt_open_options *o)
{
    rt_allocator allocator = {o->release ? o->allocate : NULL, o->release, o->allocator_user};
    size_t plans = (size_t)object->method_count * sizeof(rt_plan);
    rt_model *m = rt_alloc_zeroed(allocator, sizeof *m + plans);
    if (!m)
        return NULL;
    int threads = o->threads ? o->threads : rt_available_cores();
    *m = (rt_model){object, allocator, {threads, o->parallel, o->parallel_user}};
    bool complete = load_slots(m);
    for (int64_t i = 0; complete && i < object->method_count; i++)
        complete = load_plan(m, &object->methods[i], &m->plans[i]);
    if (complete)
        return m;
    RT_ENTRY(close)(m);
    return NULL;
}

static qcc_status load_devices(rt_model *m, qcc_error *error)
{
    for (rt_plan *plan = m->plans; plan < m->plans + m->object->method_count; plan++)
        if (plan->device.functions)
            RT_TRY(plan->device.functions->load(plan, m->allocator, &plan->device.program, error));
    return QCC_OK;
}

qcc_status RT_ENTRY(open)(const rt_object *object, const rt_open_options *options, rt_model **out,
                          qcc_error *error)
{
    if (!out)
        return missing("a place for the model", error);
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
    for (rt_plan *plan = model->plans; plan < model->plans + model->object->method_count; plan++) {
        if (plan->device.program)
            plan->device.functions->unload(plan->device.program);
        rt_free(plan->slots.items);
    }
    for (int64_t i = 0; model->slots && i < model->object->slot_count; i++)
        rt_slot_release(model->slots[i]);
    rt_free((void *)model->slots);
    rt_free(model);
}

/* ---- Contexts ---- */

static qcc_status find_method(const rt_object *object, const char *name, int64_t *index,
                              qcc_error *error)
{
    for (*index = 0; *index < object->method_count; ++*index)
        if (!name || strcmp(object->methods[*index].name, name) == 0)
            return QCC_OK;
    rt_report(error, object->methods[0].plan.place, "there is no method '%s'; the object has",
              name);
    for (int64_t i = 0; i < object->method_count; i++)
        rt_append(error, "%s '%s'", i ? "," : "", object->methods[i].name);
    return QCC_BAD_USAGE;
}

qcc_status RT_ENTRY(context_new)(const rt_model *model, const char *method, rt_runner **out,
                                 qcc_error *error)
{
    if (!out)
        return missing("a place for the context", error);
    *out = NULL;
    if (!model)
        return missing("a model", error);
    int64_t index;
    RT_TRY(find_method(model->object, method, &index, error));
    rt_context *context =
        rt_context_new(model->allocator, &model->plans[index], model->threads, false);
    *out = context ? rt_alloc(model->allocator, sizeof **out) : NULL;
    if (!*out) {
        rt_context_free(context);
        return rt_no_memory(error);
    }
    **out = (rt_runner){&model->object->methods[index], context};
    return QCC_OK;
}

void RT_ENTRY(context_free)(rt_runner *runner)
{
    if (runner)
        rt_context_free(runner->context);
    rt_free(runner);
}

const qcc_port *RT_ENTRY(input_port)(const rt_runner *runner, size_t index)
{
    const rt_stored_method *method = runner->method;
    return index < (size_t)method->plan.inputs.count ? &method->inputs[index] : NULL;
}

const qcc_port *RT_ENTRY(output_port)(const rt_runner *runner, size_t index)
{
    const rt_stored_method *method = runner->method;
    return index < (size_t)method->plan.outputs.count ? &method->outputs[index] : NULL;
}

/* ---- Running ---- */

qcc_status RT_ENTRY(infer_shapes)(rt_runner *runner, const qcc_array *inputs, size_t input_count,
                                  qcc_error *error)
{
    if (!runner)
        return missing("a context", error);
    return rt_conclude(runner->context, rt_bind(runner->context, inputs, input_count, error));
}

qcc_status RT_ENTRY(run_into)(rt_runner *runner, const qcc_array *inputs, size_t input_count,
                              const qcc_buffer *outputs, size_t output_count, qcc_error *error)
{
    if (!runner)
        return missing("a context", error);
    RT_TRY(rt_bind_into(runner->context, inputs, input_count, outputs, output_count, error));
    return rt_conclude(runner->context, rt_execute(runner->context, error));
}

qcc_status RT_ENTRY(run)(rt_runner *runner, const qcc_array *inputs, size_t input_count,
                         qcc_error *error)
{
    return RT_ENTRY(run_into)(runner, inputs, input_count, NULL, 0, error);
}

const qcc_array *RT_ENTRY(output)(const rt_runner *runner, size_t index)
{
    return rt_output(runner->context, index);
}

void RT_ENTRY(cancel)(rt_runner *runner)
{
    runner->context->cancelled = true;
}

void RT_ENTRY(resume)(rt_runner *runner)
{
    runner->context->cancelled = false;
}
