/* Upper bounds on named dimensions. */
#include "tools/libqcc/handles.h"

#include <inttypes.h>
#include <string.h>

static void bound_axis(qcc_program *program, int input, int axis, const api_fixed_dim *bound)
{
    ir_arena *arena = program->arena;
    rt_plan *plan = &program->code.plan;
    qcc_port *port = &program->inputs.items[input];
    if (port->most[axis] < 0 || bound->size < port->most[axis])
        port->most[axis] = bound->size;
    rt_check blame = {plan->place, ir_format(arena, "input '%s'", port->name),
                      ir_format(arena, "axis %d, %s,", axis, bound->name)};
    IR_PUSH(arena, plan->guards,
            (rt_guard){plan->inputs.items[input].dims[axis], plan->sizes.count, RT_AT_MOST, blame});
    IR_PUSH(arena, plan->sizes, (rt_size_rule){RT_SIZE_CONSTANT, bound->size});
}

static qcc_status add_bound(qcc_program *program, const qcc_options *options,
                            const api_fixed_dim *bound, qcc_error *error)
{
    for (int i = 0; i < options->dims.count; i++) {
        const api_fixed_dim *dim = &options->dims.items[i];
        if (!dim->is_bound && strcmp(dim->name, bound->name) == 0 && dim->size > bound->size)
            return rt_fail(error, QCC_BAD_USAGE, NULL,
                           "expected the dimension '%s' to be at most %" PRId64
                           ", but it is fixed at %" PRId64,
                           dim->name, bound->size, dim->size);
    }
    for (int i = 0; i < program->inputs.count; i++)
        for (int axis = 0; axis < program->inputs.items[i].rank; axis++) {
            const char *name = program->inputs.items[i].dim_names[axis];
            if (name && strcmp(name, bound->name) == 0)
                bound_axis(program, i, axis, bound);
        }
    return QCC_OK;
}

qcc_status api_add_bounds(qcc_program *program, const qcc_options *options, qcc_error *error)
{
    for (int i = 0; i < options->dims.count; i++)
        if (options->dims.items[i].is_bound)
            RT_TRY(add_bound(program, options, &options->dims.items[i], error));
    return QCC_OK;
}
