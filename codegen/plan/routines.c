/* The steps that call C on whole arrays: routines, and the host's nodes. Their words form an
 * rt_routine_args. */
#include "codegen/plan/planner.h"
#include "ir/ops/custom.h"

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

void cg_plan_routine(cg_planner *p, const cg_segment *segment, rt_step *step)
{
    const ir_node *n = segment->begin;
    ir_value *operands[IR_MAX_OPERANDS];
    for (int i = 0; i < n->arg_count; i++)
        operands[i] = ir_arg(segment->group, ir_arg(n, i)->index);
    step->driver = RT_ROUTINE;
    step->check = cg_add_check(p, n, NULL);
    pass_arrays(p, step, (int)n->op->routine, (ir_values){n->arg_count, operands}, segment->group);
    for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++)
        pass_size(p,
                  attr->kind == IR_ATTR_DIM ? attr->dims[0] : ir_dim_const(p->ctx, attr->integer));
}

void cg_plan_host_call(cg_planner *p, const ir_node *n, rt_step *step)
{
    step->driver = RT_HOST;
    step->kind = cg_text(p, "host");
    step->ops = cg_text(p, ir_host_op_name(n));
    pass_arrays(p, step, p->host_count++, ir_args(p->scratch, n), n);
    ir_dim_list sizes = ir_host_sizes(p->scratch, n);
    for (int i = 0; i < sizes.count; i++)
        pass_size(p, sizes.items[i]);
}
