/* One step for each fused group, and for each node that the host runs. */
#include "codegen/plan/planner.h"
#include "ir/ops/custom.h"

/* ---- Stages ---- */

static const ir_node *next_contraction(const ir_node *n)
{
    while (n->next && !ir_has(n, IR_CONTRACTION))
        n = n->next;
    return n;
}

static cg_stage first_stage(const ir_node *group)
{
    const ir_node *first = group->body->first, *contraction = next_contraction(first);
    if (!contraction->next)
        return (cg_stage){group, first, NULL, group->body->last};
    return (cg_stage){group, first, contraction, next_contraction(contraction->next)};
}

cg_stage cg_next_stage(const cg_stage *stage)
{
    const ir_node *end = stage->end;
    return (cg_stage){stage->group, end, end->next ? end : NULL, stage->group->body->last};
}

const ir_value *cg_operand(const cg_stage *stage, const ir_node *inner, int index)
{
    return cg_outer_value(stage->group, ir_arg(inner, index));
}

ir_dim cg_row_count(ir_context *ctx, const ir_shape *shape)
{
    return ir_dim_product(ctx, shape->dims, shape->rank - 1);
}

/* ---- Routines and the host: see rt_routine_args ---- */

static void pass_size(cg_planner *p, ir_dim dim)
{
    cg_add_word(p, cg_size_word(p, dim));
}

static void pass_number(cg_planner *p, int64_t number)
{
    pass_size(p, ir_dim_const(p->ctx, number));
}

static void pass_array(cg_planner *p, rt_word_rule address, const ir_type *type)
{
    cg_add_word(p, address);
    pass_number(p, type->dtype);
    pass_number(p, type->shape.rank);
    for (int axis = 0; axis < type->shape.rank; axis++)
        pass_size(p, type->shape.dims[axis]);
}

static void pass_value(cg_planner *p, const ir_value *value)
{
    if (value->type->kind == IR_TENSOR)
        pass_array(p, cg_address_of(p, value), value->type);
    for (rt_part part = 0; value->type->kind == IR_PACKED && part < RT_PART_COUNT; part++)
        pass_array(p, (rt_word_rule){cg_add_part(p, value, part), cg_fixed_size(p, 0)},
                   ir_part_type(p->ctx, value->type, part));
}

static void pass_arrays(cg_planner *p, rt_step *step, int code, ir_values operands,
                        const ir_node *n)
{
    int count = 0;
    for (int i = 0; i < operands.count; i++)
        count += operands.items[i]->type->kind == IR_PACKED ? RT_PART_COUNT : 1;
    step->first_word = p->plan->words.count;
    pass_number(p, code);
    pass_number(p, count);
    pass_number(p, count + n->results.count);
    for (int i = 0; i < operands.count; i++)
        pass_value(p, operands.items[i]);
    for (int i = 0; i < n->results.count; i++)
        pass_value(p, ir_result(n, i));
}

static void plan_routine(cg_planner *p, const cg_stage *stage, rt_step *step)
{
    const ir_node *n = stage->begin;
    ir_value *operands[IR_MAX_OPERANDS];
    for (int i = 0; i < n->arg_count; i++)
        operands[i] = ir_arg(stage->group, ir_arg(n, i)->index);
    step->driver = RT_ROUTINE;
    step->check = cg_add_check(p, n, NULL);
    pass_arrays(p, step, (int)n->op->routine, (ir_values){n->arg_count, operands}, stage->group);
    for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++)
        pass_size(p,
                  attr->kind == IR_ATTR_DIM ? attr->dims[0] : ir_dim_const(p->ctx, attr->integer));
}

static void plan_host_call(cg_planner *p, const ir_node *n, rt_step *step)
{
    step->driver = RT_HOST;
    step->kind = cg_text(p, "host");
    step->ops = cg_text(p, ir_host_op_name(n));
    pass_arrays(p, step, p->host_count++, ir_args(p->scratch, n), n);
    ir_dim_list sizes = ir_host_sizes(p->scratch, n);
    for (int i = 0; i < sizes.count; i++)
        pass_size(p, sizes.items[i]);
}

/* ---- Groups ---- */

static const char *list_ops(const cg_planner *p, const ir_graph *body)
{
    ir_text text = {p->scratch};
    for (const ir_node *n = body->first; n != body->last; n = n->next)
        ir_printf(&text, "%s%s", text.size ? "+" : "", n->op->name);
    return ir_string(&text);
}

bool cg_keeps_channels(const ir_op *op)
{
    return op == &ir_op_depthwise || op == &ir_op_depthwise_int8 || op == &ir_op_window_sum ||
           op == &ir_op_window_max;
}

static const char *kind_of(const cg_stage *stage)
{
    if (stage->begin->op->routine)
        return "routine";
    if (cg_next_stage(stage).contraction)
        return "attention";
    if (stage->contraction)
        return cg_keeps_channels(stage->contraction->op) ? "window" : "contraction";
    IR_EACH_NODE (n, stage->group->body)
        if (n->op == &ir_op_reduce_rows)
            return "rows";
    return "elementwise";
}

static void plan_group(cg_planner *p, const ir_node *n, rt_step *step, cg_back_end *back_end)
{
    cg_stage stage = first_stage(n);
    step->kind = cg_text(p, kind_of(&stage));
    step->ops = cg_text(p, list_ops(p, n->body));
    if (stage.begin->op->routine)
        plan_routine(p, &stage, step);
    else
        back_end->plan_step(back_end, &stage, step);
}

void cg_plan_step(cg_planner *p, const ir_node *n, cg_back_end *back_end)
{
    IR_PUSH(p->keep, p->plan->steps, (rt_step){.weight_buffer = RT_NONE});
    IR_PUSH(p->keep, p->program->nodes, n);
    rt_step *step = &p->plan->steps.items[p->plan->steps.count - 1];
    step->name = cg_text(p, ir_node_label(n));
    if (ir_is_on_host(n))
        plan_host_call(p, n, step);
    else
        plan_group(p, n, step, back_end);
    if (p->options->profile) {
        rt_extent extent = cg_extent_of(p, n);
        IR_PUSH(p->keep, p->plan->extents, extent);
    }
}
