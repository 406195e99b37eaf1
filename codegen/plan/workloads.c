/* The shape of each step, and the memory that it touches. */
#include "codegen/plan/planner.h"

/* The shape of the last contraction's result; or else the shape that the group reduces or maps. */
static const ir_shape *shape_of(const ir_graph *body, bool *contracts)
{
    const ir_node *first = body->first;
    const ir_value *value =
        first->op == &ir_op_reduce_rows ? ir_arg(first, 0) : ir_result(first, 0);
    IR_EACH_NODE (n, body)
        if (ir_has(n, IR_CONTRACTION)) {
            value = ir_result(n, 0);
            *contracts = true;
        }
    return ir_shape_of(value);
}

rt_workload cg_workload_of(cg_planner *p, const ir_node *group)
{
    if (group->op != &ir_op_fused)
        return (rt_workload){.bytes = cg_fixed_size(p, 0)};
    bool reads_all = group->body->first->op->routine;
    const ir_shape *shape = shape_of(group->body, &reads_all);
    rt_workload workload = {.rank = shape->rank, .bytes = cg_fixed_size(p, 0)};
    for (int axis = 0; axis < shape->rank; axis++)
        workload.dims[axis] = cg_size(p, shape->dims[axis]);
    for (int i = 0; i < group->arg_count + group->results.count; i++) {
        const ir_value *value = ir_touched(group, i);
        rt_size bytes = cg_size(p, ir_type_bytes(p->ctx, value->type));
        /* A lookup reads only as much of its table as it writes. */
        ir_dim most = ir_dim_affine(p->ctx, ir_shape_count(p->ctx, shape),
                                    (int64_t)rt_dtype_size(value->type->dtype), 0);
        if (!reads_all)
            bytes = cg_combine_sizes(p, RT_SIZE_MIN, bytes, cg_size(p, most));
        workload.bytes = cg_combine_sizes(p, RT_SIZE_ADD, workload.bytes, bytes);
    }
    return workload;
}
