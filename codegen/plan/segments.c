/* Cutting a fused group at its contractions, and questions about those. */
#include "codegen/plan/planner.h"

static const ir_node *next_contraction(const ir_node *n)
{
    while (n->next && !ir_has(n, IR_CONTRACTION))
        n = n->next;
    return n;
}

cg_segment cg_first_segment(const ir_node *group)
{
    const ir_node *first = group->body->first, *contraction = next_contraction(first);
    if (!contraction->next)
        return (cg_segment){
            .group = group, .begin = first, .contraction = NULL, .end = group->body->last};
    return (cg_segment){.group = group,
                        .begin = first,
                        .contraction = contraction,
                        .end = next_contraction(contraction->next)};
}

cg_segment cg_next_segment(const cg_segment *segment)
{
    const ir_node *end = segment->end;
    return (cg_segment){.group = segment->group,
                        .begin = end,
                        .contraction = end->next ? end : NULL,
                        .end = segment->group->body->last};
}

const ir_value *cg_operand(const cg_segment *segment, const ir_node *inner, int index)
{
    const ir_node *permute = ir_producer(ir_arg(inner, index), &ir_op_permute);
    return cg_outer_value(segment->group, permute ? ir_arg(permute, 0) : ir_arg(inner, index));
}

ir_dim cg_row_count(ir_context *ctx, const ir_shape *shape)
{
    return ir_dim_product(ctx, shape->dims, shape->rank - 1);
}

bool cg_keeps_channels(const ir_op *op)
{
    return op == &ir_op_depthwise || op == &ir_op_depthwise_int8 || op == &ir_op_window_sum ||
           op == &ir_op_window_max;
}
