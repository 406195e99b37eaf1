/* One step for each fused group. */
#include "codegen/plan/planner.h"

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

static void pass_array(cg_planner *p, const ir_value *value)
{
    cg_pass_address(p, value);
    cg_pass_number(p, value->type->dtype);
    cg_pass_number(p, ir_shape_of(value)->rank);
    for (int axis = 0; axis < ir_shape_of(value)->rank; axis++)
        cg_pass_size(p, ir_shape_of(value)->dims[axis]);
}

static void plan_routine(cg_planner *p, const cg_stage *stage, rt_step *step)
{
    const ir_node *group = stage->group, *n = stage->begin;
    rt_check blame = cg_blame(p, n, NULL);
    step->calls[0].checks = ir_copy(p->keep, &blame, 1, sizeof blame);
    step->calls[0].check_count = 1;
    step->driver = RT_ROUTINE;
    step->first_word = p->plan->words.count;
    cg_pass_number(p, n->op->routine);
    cg_pass_number(p, n->arg_count);
    cg_pass_number(p, n->arg_count + n->results.count);
    cg_pass_number(p, ir_attr_count(n->op));
    for (int i = 0; i < n->arg_count; i++)
        pass_array(p, cg_operand(stage, n, i));
    for (int i = 0; i < group->results.count; i++)
        pass_array(p, ir_result(group, i));
    for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++)
        cg_pass_size(p, attr->kind == IR_ATTR_DIM ? attr->dims[0]
                                                  : ir_dim_const(p->ctx, attr->integer));
    step->word_count = p->plan->words.count - step->first_word;
}

static const char *list_ops(cg_planner *p, const ir_graph *body)
{
    ir_text text = {p->scratch};
    for (const ir_node *n = body->first; n != body->last; n = n->next)
        ir_printf(&text, "%s%s", text.size ? "+" : "", n->op->name);
    return ir_strdup(p->keep, ir_string(&text));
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

void cg_plan_steps(cg_planner *p, cg_step_fn plan_kernels, void *back_end)
{
    IR_EACH_NODE (n, p->method->graph)
        p->plan->steps.count += n->body != NULL;
    rt_step *step = p->plan->steps.items = IR_ARRAY(p->keep, rt_step, p->plan->steps.count);
    IR_EACH_NODE (n, p->method->graph) {
        if (!n->body)
            continue;
        cg_stage stage = first_stage(n);
        step->name = ir_strdup(p->keep, ir_node_label(n));
        step->kind = kind_of(&stage);
        step->ops = list_ops(p, n->body);
        step->weight_buffer = -1;
        if (stage.begin->op->routine)
            plan_routine(p, &stage, step);
        else
            plan_kernels(back_end, &stage, step);
        step++;
    }
}
