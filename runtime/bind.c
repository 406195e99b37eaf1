/* From the caller's arrays to the sizes of a run. */
#include "runtime/context.h"

#include <inttypes.h>
#include <string.h>

/* ---- Inputs and sizes ---- */

/* -1 if there is none. The search starts at `position`, since names mostly come in order. */
static int find_port(const rt_port *ports, int count, const char *name, size_t position)
{
    for (size_t i = position; i < position + (size_t)count; i++)
        if (strcmp(ports[i % (size_t)count].name, name) == 0)
            return (int)(i % (size_t)count);
    return -1;
}

static qcc_status list_inputs(const rt_plan *plan, qcc_error *error)
{
    rt_append(error, "; the model takes%s", plan->inputs.count ? "" : " none");
    for (int i = 0; i < plan->inputs.count; i++)
        rt_append(error, "%s '%s' %s", i ? "," : "", plan->inputs.items[i].name,
                  plan->inputs.items[i].type);
    return QCC_BAD_DATA;
}

static qcc_status mismatch(const rt_context *context, int index, qcc_error *error)
{
    const rt_port *port = &context->plan->inputs.items[index];
    const qcc_array *array = &context->inputs[index];
    return rt_fail(error, QCC_BAD_DATA, context->plan->place, "input '%s': expected %s, found %s",
                   port->name, port->type,
                   rt_describe_shape(array->dtype, array->rank, array->shape).text);
}

static qcc_status take_input(rt_context *context, const qcc_array *array, size_t position,
                             qcc_error *error)
{
    const rt_plan *plan = context->plan;
    int index = array->name
                    ? find_port(plan->inputs.items, plan->inputs.count, array->name, position)
                    : (int)position;
    if (index < 0) {
        rt_report(error, plan->place, "there is no input '%s'", array->name);
        return list_inputs(plan, error);
    }
    const rt_port *port = &plan->inputs.items[index];
    if (context->inputs[index].name)
        return rt_fail(error, QCC_BAD_DATA, plan->place, "input '%s' is given twice", port->name);
    if (rt_array_flaw(array))
        return rt_fail(error, QCC_BAD_USAGE, plan->place, "input '%s' has %s", port->name,
                       rt_array_flaw(array));
    context->inputs[index] = *array;
    context->inputs[index].name = port->name;
    context->inputs[index].data = array->data ? array->data : context; /* Empty, but not NULL. */
    bool fits = array->dtype == port->dtype && array->rank == port->rank;
    return fits ? QCC_OK : mismatch(context, index, error);
}

/* Returns false if any overflows. */
static bool compute_sizes(rt_context *context)
{
    int64_t *sizes = context->sizes;
    bool fit = true;
    for (int i = 0; i < context->plan->sizes.count; i++) {
        const rt_size_rule *rule = &context->plan->sizes.items[i];
        if (rule->op == RT_SIZE_CONSTANT)
            sizes[i] = rule->a;
        else if (rule->op == RT_SIZE_SYMBOL)
            sizes[i] = context->inputs[rule->a].shape[rule->b];
        else
            fit &= rt_size_apply(rule->op, sizes[rule->a], sizes[rule->b], &sizes[i]);
    }
    return fit;
}

static qcc_status check_input_shape(const rt_context *context, int index, qcc_error *error)
{
    const rt_plan *plan = context->plan;
    const rt_port *port = &plan->inputs.items[index];
    for (int axis = 0; axis < port->rank; axis++) {
        int64_t expected = context->sizes[port->dims[axis]];
        if (context->inputs[index].shape[axis] == expected)
            continue;
        qcc_status status = mismatch(context, index, error);
        const rt_size_rule *rule = &plan->sizes.items[port->dims[axis]];
        if (rule->op == RT_SIZE_SYMBOL)
            rt_append(error, "; axis %d must be %" PRId64 ", like axis %d of '%s'", axis, expected,
                      (int)rule->b, plan->inputs.items[rule->a].name);
        return status;
    }
    return QCC_OK;
}

static qcc_status check_guard(const rt_context *context, const rt_guard *guard, qcc_error *error)
{
    int64_t a = context->sizes[guard->a], b = context->sizes[guard->b];
    if (rt_relation_holds(guard->relation, a, b))
        return QCC_OK;
    return rt_fail(error, QCC_BAD_DATA, guard->blame.place,
                   "%s: expected %s to %s %" PRId64 ", found %" PRId64, guard->blame.node,
                   guard->blame.message, rt_relation_text(guard->relation), b, a);
}

static void describe_outputs(rt_context *context)
{
    for (int i = 0; i < context->plan->outputs.count; i++) {
        const rt_port *port = &context->plan->outputs.items[i];
        context->outputs[i] = (qcc_array){port->name, port->dtype, port->rank};
        for (int axis = 0; axis < port->rank; axis++)
            context->outputs[i].shape[axis] = context->sizes[port->dims[axis]];
        context->destinations[i] = NULL;
    }
}

qcc_status rt_bind(rt_context *context, const qcc_array *arrays, size_t count, qcc_error *error)
{
    const rt_plan *plan = context->plan;
    context->succeeded = false;
    if (count && !arrays)
        return rt_fail(error, QCC_BAD_USAGE, plan->place, "expected inputs, found NULL");
    if (count != (size_t)plan->inputs.count) {
        rt_report(error, plan->place, "expected %d input%s, found %zu", plan->inputs.count,
                  plan->inputs.count == 1 ? "" : "s", count);
        return list_inputs(plan, error);
    }
    for (size_t i = 0; i < count; i++)
        context->inputs[i].name = NULL;
    for (size_t i = 0; i < count; i++)
        RT_TRY(take_input(context, &arrays[i], i, error));
    if (!compute_sizes(context))
        return rt_fail(error, QCC_BAD_DATA, plan->place, "the inputs' sizes make a size overflow");
    for (int i = 0; i < plan->inputs.count; i++)
        RT_TRY(check_input_shape(context, i, error));
    for (int i = 0; i < plan->guards.count; i++)
        RT_TRY(check_guard(context, &plan->guards.items[i], error));
    describe_outputs(context);
    return QCC_OK;
}

/* ---- The caller's memory for outputs ---- */

static qcc_status find_output(const rt_plan *plan, const qcc_buffer *buffer, size_t position,
                              int *index, qcc_error *error)
{
    int count = plan->outputs.count;
    if (buffer->name)
        *index = find_port(plan->outputs.items, count, buffer->name, position);
    else
        *index = position < (size_t)count ? (int)position : -1;
    if (*index >= 0)
        return QCC_OK;
    if (buffer->name)
        rt_report(error, plan->place, "there is no output '%s'", buffer->name);
    else
        rt_report(error, plan->place, "there is no output at position %zu", position);
    rt_append(error, "; the model gives%s", plan->outputs.count ? "" : " none");
    for (int i = 0; i < plan->outputs.count; i++)
        rt_append(error, "%s '%s'", i ? "," : "", plan->outputs.items[i].name);
    return QCC_BAD_USAGE;
}

static bool overlaps(const void *data, size_t size, const qcc_array *array, const void *its_data)
{
    uintptr_t a = (uintptr_t)data, b = (uintptr_t)its_data;
    size_t its_size = its_data ? rt_array_bytes(array) : 0;
    return size && its_size && a < b + its_size && b < a + size;
}

/* Kernels write an output while they still read the inputs. */
static const char *find_overlap(const rt_context *c, const void *data, size_t size)
{
    for (int i = 0; i < c->plan->inputs.count; i++)
        if (overlaps(data, size, &c->inputs[i], c->inputs[i].data))
            return c->inputs[i].name;
    for (int i = 0; i < c->plan->outputs.count; i++)
        if (overlaps(data, size, &c->outputs[i], c->destinations[i]))
            return c->outputs[i].name;
    return NULL;
}

static qcc_status take_buffer(rt_context *c, const qcc_buffer *buffer, int index, qcc_error *error)
{
    const char *place = c->plan->place;
    qcc_array output = c->outputs[index];
    output.data = buffer->data;
    size_t size = rt_array_bytes(&output);
    if (c->destinations[index])
        return rt_fail(error, QCC_BAD_USAGE, place, "output '%s' is given twice", output.name);
    if (rt_array_flaw(&output))
        return rt_fail(error, QCC_BAD_USAGE, place, "output '%s' has %s", output.name,
                       rt_array_flaw(&output));
    if (buffer->size < size)
        return rt_fail(error, QCC_BAD_USAGE, place,
                       "output '%s': expected room for %s, which is %zu bytes, found %zu",
                       output.name, rt_describe_shape(output.dtype, output.rank, output.shape).text,
                       size, buffer->size);
    const char *other = find_overlap(c, buffer->data, size);
    if (other)
        return rt_fail(error, QCC_BAD_USAGE, place, "the memory of output '%s' overlaps '%s'",
                       output.name, other);
    c->destinations[index] = buffer->data;
    return QCC_OK;
}

qcc_status rt_bind_into(rt_context *context, const qcc_array *arrays, size_t count,
                        const qcc_buffer *buffers, size_t buffer_count, qcc_error *error)
{
    RT_TRY(rt_bind(context, arrays, count, error));
    if (buffer_count && !buffers)
        return rt_fail(error, QCC_BAD_USAGE, context->plan->place, "expected buffers, found NULL");
    for (size_t i = 0; i < buffer_count; i++) {
        int index;
        RT_TRY(find_output(context->plan, &buffers[i], i, &index, error));
        RT_TRY(take_buffer(context, &buffers[i], index, error));
    }
    return QCC_OK;
}
