/* One step for each fused group, and for each node that the host runs. */
#include "codegen/plan/planner.h"
#include "ir/ops/custom.h"

static const char *list_ops(const cg_planner *p, const ir_graph *body)
{
    ir_text text = {p->scratch};
    for (const ir_node *n = body->first; n != body->last; n = n->next)
        ir_printf(&text, "%s%s", text.size ? "+" : "", n->op->name);
    return ir_string(&text);
}

static const char *kind_of(const cg_segment *segment)
{
    if (segment->begin->op->routine)
        return "routine";
    if (cg_next_segment(segment).contraction ||
        (segment->contraction && segment->contraction->op == &ir_op_attend))
        return "attention";
    if (segment->contraction)
        return cg_keeps_channels(segment->contraction->op) ? "window" : "contraction";
    IR_EACH_NODE (n, segment->group->body)
        if (n->op == &ir_op_reduce_rows)
            return "rows";
    return "elementwise";
}

static void plan_group(cg_planner *p, const ir_node *n, rt_step *step, cg_back_end *back_end)
{
    cg_segment segment = cg_first_segment(n);
    step->kind = cg_text(p, kind_of(&segment));
    step->ops = cg_text(p, list_ops(p, n->body));
    if (segment.begin->op->routine)
        cg_plan_routine(p, &segment, step);
    else
        back_end->plan_step(back_end, &segment, step);
}

void cg_plan_step(cg_planner *p, const ir_node *n, cg_back_end *back_end)
{
    IR_PUSH(p->keep, p->plan->steps, (rt_step){.weight_buffer = RT_NONE});
    IR_PUSH(p->keep, p->program->nodes, n);
    rt_step *step = &p->plan->steps.items[p->plan->steps.count - 1];
    step->name = cg_text(p, ir_node_label(n));
    if (ir_is_on_host(n))
        cg_plan_host_call(p, n, step);
    else
        plan_group(p, n, step, back_end);
    if (p->options->profile) {
        rt_workload workload = cg_workload_of(p, n);
        IR_PUSH(p->keep, p->plan->workloads, workload);
    }
}
