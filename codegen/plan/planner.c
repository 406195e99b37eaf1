/* A plan's frame: its text, its ports, and where its blocks begin and end. */
#include "codegen/plan/planner.h"

#include "runtime/drivers/table.h"

#include "ir/infer.h"

#include <string.h>

/* ---- Text ---- */

rt_text cg_text(cg_planner *p, const char *text)
{
    if (!text)
        return 0;
    void **known = ir_name_place(&p->texts, text);
    if (!*known) {
        *known = ir_copy(p->scratch, &p->plan->text.count, 1, sizeof(rt_text));
        do
            IR_PUSH(p->keep, p->plan->text, *text);
        while (*text++);
    }
    return *(const rt_text *)*known;
}

rt_check cg_blame(cg_planner *p, const ir_node *n, const char *message)
{
    rt_check check = {.place = cg_text(p, ir_loc_text(p->scratch, n->loc))};
    check.node = cg_text(p, ir_node_title(p->scratch, n));
    check.message = cg_text(p, message);
    return check;
}

int cg_add_check(cg_planner *p, const ir_node *n, const char *message)
{
    rt_check check = cg_blame(p, n, message);
    IR_PUSH(p->keep, p->plan->checks, check);
    return p->plan->checks.count - 1;
}

/* ---- Blocks ---- */

#define EACH_TABLE_OF_A_BLOCK(DO) DO(sizes) DO(guards) DO(buffers) DO(words) DO(steps) DO(moves)

int cg_open_block(cg_planner *p)
{
    rt_basic_block block = {0};
#define NOTE_FIRST(table) block.table.first = p->plan->table.count;
    EACH_TABLE_OF_A_BLOCK(NOTE_FIRST)
#undef NOTE_FIRST
    IR_PUSH(p->keep, p->plan->blocks, block);
    p->shared_scratch = (ir_table){p->scratch};
    return p->plan->blocks.count - 1;
}

int cg_close_block(cg_planner *p, rt_exit exit, int subject)
{
    int index = p->plan->blocks.count - 1;
    rt_basic_block *block = &p->plan->blocks.items[index];
#define NOTE_COUNT(table) block->table.count = p->plan->table.count - block->table.first;
    EACH_TABLE_OF_A_BLOCK(NOTE_COUNT)
#undef NOTE_COUNT
    block->exit = exit;
    block->subject = subject;
    block->target = index + 1;
    return index;
}

/* ---- Ports ---- */

static void describe_axis(cg_planner *p, rt_port *port, int axis, ir_dim dim)
{
    port->most[axis] = port->shape[axis] = ir_dim_is_const(dim) ? dim->constant : -1;
    if (!ir_dim_is_const(dim))
        port->dim_names[axis] =
            cg_text(p, dim->op == RT_SIZE_SYMBOL ? dim->name : ir_dim_text(p->ctx, dim));
    if (cg_is_known(p, dim))
        port->dims[axis] = cg_size(p, dim);
    else
        port->late_axes |= 1U << axis;
}

static qcc_status make_port(cg_planner *p, const char *name, const ir_type *type, rt_port *port)
{
    const char *text = ir_type_text(p->ctx, type);
    if (type->kind != IR_TENSOR)
        return ir_fail(p->ctx, QCC_UNSUPPORTED, p->method->loc,
                       "expected an entry method to take and return tensors, but %%%s is %s", name,
                       text);
    *port = (rt_port){.dtype = type->dtype, .rank = type->shape.rank, .hidden = RT_NONE};
    port->name = cg_text(p, name);
    port->type = cg_text(p, text);
    for (int axis = 0; axis < port->rank; axis++)
        describe_axis(p, port, axis, type->shape.dims[axis]);
    return QCC_OK;
}

static void bound_axis(cg_planner *p, rt_port *port, int axis, const cg_bound *bound)
{
    if (port->most[axis] < 0 || bound->most < port->most[axis])
        port->most[axis] = bound->most;
    rt_guard guard = {.a = port->dims[axis],
                      .b = cg_fixed_size(p, bound->most),
                      .relation = RT_AT_MOST,
                      .blame = {p->plan->head.place}};
    guard.blame.node = cg_text(p, ir_format(p->scratch, "input '%s'", rt_port_name(p->plan, port)));
    guard.blame.message = cg_text(p, ir_format(p->scratch, "axis %d, %s,", axis, bound->name));
    IR_PUSH(p->keep, p->plan->guards, guard);
}

static qcc_status add_input(cg_planner *p, const ir_value *param)
{
    rt_port port;
    RT_TRY(make_port(p, param->name, param->type, &port));
    for (int i = 0; i < p->options->bound_count; i++)
        for (int axis = 0; axis < port.rank; axis++)
            if (port.dim_names[axis] &&
                strcmp(rt_string(p->plan, port.dim_names[axis]), p->options->bounds[i].name) == 0)
                bound_axis(p, &port, axis, &p->options->bounds[i]);
    IR_PUSH(p->keep, p->plan->inputs, port);
    return QCC_OK;
}

/* NULL if the output's rank is fixed. */
static ir_dim hidden_axes(const cg_planner *p, int output)
{
    const ir_attr *hidden = ir_attr_of(p->method->graph->last, "hidden");
    return hidden->count && !ir_dim_is(hidden->dims[output], 0) ? hidden->dims[output] : NULL;
}

static qcc_status add_output(cg_planner *p, int index)
{
    rt_port port;
    const ir_value *value = ir_arg(p->method->graph->last, index);
    RT_TRY(make_port(p, ir_result_name(p->scratch, p->method, index), value->type, &port));
    ir_dim hidden = hidden_axes(p, index);
    if (hidden && cg_is_known(p, hidden))
        port.hidden = cg_size(p, hidden);
    else if (hidden)
        port.late_axes = ~0U;
    port.is_late = port.late_axes != 0;
    IR_PUSH(p->keep, p->plan->outputs, port);
    return QCC_OK;
}

void cg_plan_late_outputs(cg_planner *p)
{
    for (int i = 0; i < p->plan->outputs.count; i++) {
        const ir_value *value = ir_arg(p->method->graph->last, i);
        rt_port *port = &p->plan->outputs.items[i];
        port->buffer = cg_buffer_of(p, value);
        for (int axis = 0; axis < port->rank; axis++)
            port->dims[axis] = cg_size(p, ir_shape_of(value)->dims[axis]);
        port->hidden = hidden_axes(p, i) ? cg_size(p, hidden_axes(p, i)) : RT_NONE;
    }
}

static void define_input_symbols(cg_planner *p, int input, const ir_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis]->op == RT_SIZE_SYMBOL && !cg_is_known(p, shape->dims[axis]))
            cg_define_symbol(p, shape->dims[axis], input, axis);
}

qcc_status cg_begin_plan(cg_planner *p, const ir_method *method, const cg_options *options,
                         ir_arena *keep, ir_arena *scratch, cg_program *program)
{
    const ir_graph *graph = method->graph;
    *program = (cg_program){.runnable = {.drivers = rt_all_drivers, .device = &rt_cpu_device}};
    *p = (cg_planner){.ctx = graph->ctx,
                      .method = method,
                      .options = options,
                      .program = program,
                      .plan = &program->runnable.plan,
                      .keep = keep,
                      .scratch = scratch};
    p->texts = p->sizes = p->guards = p->slot_numbers = (ir_table){scratch};
    p->frame = (cg_frame){.lifetime = IR_NEW(scratch, cg_lifetime), .waiting = {scratch}};
    IR_PUSH(keep, p->plan->text, 0);
    p->plan->head = (rt_plan_head){.place = cg_text(p, method->loc.file),
                                   .has_private_state = options->private_state,
                                   .context = options->context,
                                   .gpu.fault_buffer = RT_NONE};
    cg_open_block(p);
    for (int i = 1; i < graph->params.count; i++)
        define_input_symbols(p, i - 1, ir_shape_of(graph->params.items[i]));
    for (int i = 1; i < graph->params.count; i++)
        RT_TRY(add_input(p, graph->params.items[i]));
    for (int i = 0; i < graph->last->arg_count; i++)
        RT_TRY(add_output(p, i));
    return QCC_OK;
}
