/* From the caller's arrays to the sizes of a run. */
#include "runtime/context.h"

#include <inttypes.h>
#include <string.h>

/* ---- Inputs and sizes ---- */

/* The index of the named port, or -1. The search starts at `position`, since names mostly come in
 * order. */
static int find_port(const rt_plan *plan, const rt_port *ports, int count, const char *name,
                     size_t position)
{
    for (size_t i = position; i < position + (size_t)count; i++)
        if (strcmp(rt_port_name(plan, &ports[i % (size_t)count]), name) == 0)
            return (int)(i % (size_t)count);
    return -1;
}

static qcc_status list_inputs(const rt_plan *plan, qcc_error *error)
{
    rt_append(error, "; the model takes%s", plan->inputs.count ? "" : " none");
    for (int i = 0; i < plan->inputs.count; i++)
        rt_append(error, "%s '%s' %s", i ? "," : "", rt_port_name(plan, &plan->inputs.items[i]),
                  rt_port_type(plan, &plan->inputs.items[i]));
    return QCC_BAD_DATA;
}

static qcc_status mismatch(const rt_context *context, int index, qcc_error *error)
{
    const rt_port *port = &context->plan->inputs.items[index];
    const qcc_array *array = &context->inputs[index];
    return rt_fail(error, QCC_BAD_DATA, rt_place(context->plan),
                   "input '%s': expected %s, found %s", array->name,
                   rt_port_type(context->plan, port),
                   rt_describe_shape(array->dtype, array->rank, array->shape).text);
}

static qcc_status take_input(rt_context *context, const qcc_array *array, size_t position,
                             qcc_error *error)
{
    const rt_plan *plan = context->plan;
    int index = array->name
                    ? find_port(plan, plan->inputs.items, plan->inputs.count, array->name, position)
                    : (int)position;
    if (index < 0) {
        rt_report(error, rt_place(plan), "there is no input '%s'", array->name);
        return list_inputs(plan, error);
    }
    const rt_port *port = &plan->inputs.items[index];
    const char *name = rt_port_name(plan, port);
    if (context->inputs[index].name)
        return rt_fail(error, QCC_BAD_DATA, rt_place(plan), "input '%s' is given twice", name);
    if (rt_array_flaw(array))
        return rt_fail(error, QCC_BAD_USAGE, rt_place(plan), "input '%s' has %s", name,
                       rt_array_flaw(array));
    context->inputs[index] = *array;
    context->inputs[index].name = name;
    /* An empty input needs an address too. */
    context->inputs[index].data = array->data ? array->data : context;
    bool fits = array->dtype == port->dtype && array->rank == port->rank;
    return fits ? QCC_OK : mismatch(context, index, error);
}

static qcc_status compute_sizes(rt_context *context, rt_items sizes, qcc_error *error)
{
    bool fit = true;
    RT_EACH (i, sizes) {
        const rt_size_rule *rule = &context->plan->sizes.items[i];
        int64_t value = rule->a;
        if (rule->op == RT_SIZE_SYMBOL)
            value =
                rule->a == RT_NONE ? context->sizes[i] : context->inputs[rule->a].shape[rule->b];
        else if (rule->op != RT_SIZE_CONSTANT)
            fit &=
                rt_size_apply(rule->op, context->sizes[rule->a], context->sizes[rule->b], &value);
        rt_set_size(context, i, value);
    }
    if (fit)
        return QCC_OK;
    return rt_fail(error, QCC_BAD_DATA, rt_place(context->plan),
                   "the inputs' sizes make a size overflow");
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
                      (int)rule->b, rt_port_name(plan, &plan->inputs.items[rule->a]));
        return status;
    }
    return QCC_OK;
}

static qcc_status check_guards(const rt_context *context, rt_items guards, qcc_error *error)
{
    const rt_plan *plan = context->plan;
    RT_EACH (i, guards) {
        const rt_guard *guard = &plan->guards.items[i];
        int64_t a = context->sizes[guard->a], b = context->sizes[guard->b];
        if (!rt_relation_holds(guard->relation, a, b))
            return rt_fail(error, QCC_BAD_DATA, rt_string(plan, guard->blame.place),
                           "%s: expected %s to %s %" PRId64 ", found %" PRId64,
                           rt_string(plan, guard->blame.node),
                           rt_string(plan, guard->blame.message), rt_relation_text(guard->relation),
                           b, a);
    }
    return QCC_OK;
}

qcc_status rt_bind_sizes(rt_context *context, const rt_basic_block *block, qcc_error *error)
{
    RT_TRY(compute_sizes(context, block->sizes, error));
    return check_guards(context, block->guards, error);
}

qcc_port rt_describe_port(const rt_plan *plan, const rt_port *port)
{
    qcc_port described = {
        .name = rt_port_name(plan, port), .dtype = port->dtype, .rank = port->rank};
    for (int axis = 0; axis < port->rank; axis++) {
        described.shape[axis] = port->shape[axis];
        described.most[axis] = port->most[axis];
        described.dim_names[axis] = rt_string(plan, port->dim_names[axis]);
    }
    return described;
}

void rt_describe_output(rt_context *context, int index, bool has_ended)
{
    const rt_port *port = &context->plan->outputs.items[index];
    qcc_array *output = &context->outputs[index];
    *output = (qcc_array){
        .name = rt_port_name(context->plan, port), .dtype = port->dtype, .rank = port->rank};
    for (int axis = 0; axis < port->rank; axis++)
        output->shape[axis] =
            has_ended || !(port->late_axes >> axis & 1) ? context->sizes[port->dims[axis]] : -1;
    if (port->hidden != RT_NONE && (has_ended || !port->is_late))
        rt_hide_axes(output, context->sizes[port->hidden]);
}

qcc_status rt_bind(rt_context *context, const qcc_array *arrays, size_t count, qcc_error *error)
{
    const rt_plan *plan = context->plan;
    context->succeeded = false;
    if (count && !arrays)
        return rt_fail(error, QCC_BAD_USAGE, rt_place(plan), "expected inputs, found NULL");
    if (count != (size_t)plan->inputs.count) {
        rt_report(error, rt_place(plan), "expected %d input%s, found %zu", plan->inputs.count,
                  plan->inputs.count == 1 ? "" : "s", count);
        return list_inputs(plan, error);
    }
    for (size_t i = 0; i < count; i++)
        context->inputs[i].name = NULL;
    for (size_t i = 0; i < count; i++)
        RT_TRY(take_input(context, &arrays[i], i, error));
    RT_TRY(compute_sizes(context, plan->blocks.items[0].sizes, error));
    for (int i = 0; i < plan->inputs.count; i++)
        RT_TRY(check_input_shape(context, i, error));
    RT_TRY(check_guards(context, plan->blocks.items[0].guards, error));
    for (int i = 0; i < plan->outputs.count; i++) {
        rt_describe_output(context, i, false);
        context->destinations[i] = (qcc_buffer){0};
    }
    return QCC_OK;
}

/* ---- The caller's memory for outputs ---- */

static qcc_status find_output(const rt_plan *plan, const qcc_buffer *buffer, size_t position,
                              int *index, qcc_error *error)
{
    int count = plan->outputs.count;
    if (buffer->name)
        *index = find_port(plan, plan->outputs.items, count, buffer->name, position);
    else
        *index = position < (size_t)count ? (int)position : -1;
    if (*index >= 0)
        return QCC_OK;
    if (buffer->name)
        rt_report(error, rt_place(plan), "there is no output '%s'", buffer->name);
    else
        rt_report(error, rt_place(plan), "there is no output at position %zu", position);
    rt_append(error, "; the model gives%s", plan->outputs.count ? "" : " none");
    for (int i = 0; i < plan->outputs.count; i++)
        rt_append(error, "%s '%s'", i ? "," : "", rt_port_name(plan, &plan->outputs.items[i]));
    return QCC_BAD_USAGE;
}

static bool overlaps(const void *data, size_t size, const void *its_data, size_t its_size)
{
    uintptr_t a = (uintptr_t)data, b = (uintptr_t)its_data;
    return size && its_size && a < b + its_size && b < a + size;
}

/* The name of an input or output that the memory overlaps, or NULL. Kernels write outputs while
 * they still read inputs. */
static const char *find_overlap(const rt_context *c, const void *data, size_t size)
{
    for (int i = 0; i < c->plan->inputs.count; i++)
        if (overlaps(data, size, c->inputs[i].data, rt_array_bytes(&c->inputs[i])))
            return c->inputs[i].name;
    for (int i = 0; i < c->plan->outputs.count; i++)
        if (overlaps(data, size, c->destinations[i].data, c->destinations[i].size))
            return c->outputs[i].name;
    return NULL;
}

qcc_status rt_check_room(const rt_context *c, int index, qcc_error *error)
{
    const qcc_array *output = &c->outputs[index];
    const qcc_buffer *room = &c->destinations[index];
    if (!room->name || rt_array_bytes(output) <= room->size)
        return QCC_OK;
    return rt_fail(error, QCC_BAD_USAGE, rt_place(c->plan),
                   "output '%s': expected room for %s, which is %zu bytes, found %zu", room->name,
                   rt_describe_shape(output->dtype, output->rank, output->shape).text,
                   rt_array_bytes(output), room->size);
}

static qcc_status take_buffer(rt_context *c, const qcc_buffer *buffer, int index, qcc_error *error)
{
    const char *place = rt_place(c->plan);
    qcc_array used = c->outputs[index];
    /* A late output may come to fill the whole buffer. */
    if (c->plan->outputs.items[index].is_late)
        used = (qcc_array){.name = used.name,
                           .dtype = used.dtype,
                           .rank = 1,
                           .shape = {(int64_t)(buffer->size / rt_dtype_size(used.dtype))}};
    used.data = buffer->data;
    if (c->destinations[index].name)
        return rt_fail(error, QCC_BAD_USAGE, place, "output '%s' is given twice", used.name);
    if (rt_array_flaw(&used))
        return rt_fail(error, QCC_BAD_USAGE, place, "output '%s' has %s", used.name,
                       rt_array_flaw(&used));
    size_t size = rt_array_bytes(&used) < buffer->size ? rt_array_bytes(&used) : buffer->size;
    const char *other = find_overlap(c, buffer->data, size);
    c->destinations[index] = (qcc_buffer){.name = used.name, .data = buffer->data, .size = size};
    if (!c->plan->outputs.items[index].is_late)
        RT_TRY(rt_check_room(c, index, error));
    if (other)
        return rt_fail(error, QCC_BAD_USAGE, place, "the memory of output '%s' overlaps '%s'",
                       used.name, other);
    return QCC_OK;
}

qcc_status rt_bind_into(rt_context *context, const qcc_array *arrays, size_t count,
                        const qcc_buffer *buffers, size_t buffer_count, qcc_error *error)
{
    RT_TRY(rt_bind(context, arrays, count, error));
    if (buffer_count && !buffers)
        return rt_fail(error, QCC_BAD_USAGE, rt_place(context->plan),
                       "expected buffers, found NULL");
    for (size_t i = 0; i < buffer_count; i++) {
        int index;
        RT_TRY(find_output(context->plan, &buffers[i], i, &index, error));
        RT_TRY(take_buffer(context, &buffers[i], index, error));
    }
    return QCC_OK;
}
