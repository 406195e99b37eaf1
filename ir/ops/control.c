/* Branches, loops, and sizes that come from values. ir/region.h says how the first two are held. */
#include "ir/interpreter/control.h"
#include "ir/infer.h"
#include "ir/region.h"

/* ---- Values that pass into or out of a region ---- */

/* `wanted` may have symbols that the node binds. Each stands for the size that it first meets,
 * which `met` remembers. */
static qcc_status find_fitting_shape(const ir_node *n, const char *role, int index,
                                     const ir_value *value, const ir_type *wanted, ir_table *met,
                                     ir_shape *out)
{
    const ir_type *found = value->type;
    if (found->kind != IR_TENSOR || wanted->kind != IR_TENSOR || found->dtype != wanted->dtype ||
        found->shape.rank != wanted->shape.rank)
        return ir_invalid(n, "expected a tensor of type %s for %s %d, found %s",
                          ir_type_text(ir_ctx(n), wanted), role, index + 1,
                          ir_type_text(ir_ctx(n), found));
    *out = wanted->shape;
    for (int axis = 0; axis < out->rank; axis++) {
        ir_dim dim = out->dims[axis];
        void **place = ir_is_bound_by(n, dim) ? ir_pointer_place(met, dim) : NULL;
        if (place && !*place)
            *place = (void *)found->shape.dims[axis];
        out->dims[axis] = place ? *place : dim;
    }
    return QCC_OK;
}

/* Has a region return the wanted type, checking as it ends whatever cannot be proved. */
static qcc_status fit_result(const ir_node *n, ir_graph *region, int index, const ir_type *wanted,
                             ir_table *met)
{
    ir_value *value = ir_arg(region->last, index);
    ir_shape shape;
    RT_TRY(find_fitting_shape(n, "result", index, value, wanted, met, &shape));
    ir_builder b = {region, region->last, region->last->loc, n->name};
    value = ir_expect_shape(&b, value, shape);
    RT_TRY(b.status);
    ir_set_arg(region->last, index, value);
    return QCC_OK;
}

static qcc_status expect_flag(const ir_node *n, int index)
{
    const ir_value *flag = ir_arg(n, index);
    if (flag && flag->type == ir_tensor_type(ir_ctx(n), QCC_BOOL, (ir_shape){0}))
        return QCC_OK;
    return ir_invalid(n, "expected a bool scalar for the condition, but %s",
                      flag ? ir_describe_arg(n, index) : "there is none");
}

/* ---- if ---- */

static qcc_status fit_branch(const ir_node *n, ir_graph *branch)
{
    ir_table met = {branch->arena};
    if (branch->last->arg_count != n->declared.count)
        return ir_invalid(n, "expected each branch to return %d values, found %d",
                          n->declared.count, branch->last->arg_count);
    for (int i = 0; i < n->declared.count; i++)
        RT_TRY(fit_result(n, branch, i, n->declared.items[i], &met));
    for (int i = 0; i < ir_binds(n)->count; i++)
        if (!ir_pointer_find(&met, ir_binds(n)->dims[i]))
            return ir_invalid(n, "expected '%s' to be the size of some result's axis",
                              ir_binds(n)->dims[i]->name);
    return QCC_OK;
}

static qcc_status infer_if(ir_node *n)
{
    RT_TRY(expect_flag(n, 0));
    const ir_node *first = n->regions[0]->last;
    for (int i = 0, given = n->declared.count; !given && i < first->arg_count; i++) {
        const ir_type *type = ir_arg(first, i)->type;
        IR_PUSH(n->graph->arena, n->declared, ir_tensor_type(ir_ctx(n), type->dtype, type->shape));
    }
    RT_TRY(fit_branch(n, n->regions[0]));
    RT_TRY(fit_branch(n, n->regions[1]));
    for (int i = 0; i < n->declared.count; i++)
        RT_TRY(ir_yield(n, n->declared.items[i]));
    return QCC_OK;
}

const ir_op ir_op_if = {
    .name = "if",
    .doc = "Runs one of two branches, and gives what that returns. Sizes in which they differ are "
           "named in `binds`.",
    .operands = {{"condition", IR_BOOL},
                 {"captures", IR_ANY_DATA | IR_A_MODULE, IR_OPTIONAL | IR_VARIADIC}},
    .attrs = {{"binds", IR_ATTR_DIMS}},
    .traits = IR_EFFECT | IR_BINDS,
    .infer = infer_if,
    .eval = ir_evaluate_if,
};

/* ---- loop ---- */

static qcc_status fit_first_value(ir_node *n, int index, const ir_type *wanted, ir_table *met)
{
    ir_shape shape;
    RT_TRY(find_fitting_shape(n, "carried value", index, ir_arg(n, index), wanted, met, &shape));
    for (int axis = 0; axis < shape.rank; axis++)
        RT_TRY(ir_expect(n, "the size of a carried value's axis",
                         ir_arg_shape(n, index)->dims[axis], RT_EQUAL, shape.dims[axis]));
    return QCC_OK;
}

static qcc_status infer_carried(ir_node *n)
{
    ir_graph *body = n->regions[0];
    ir_table at_start = {body->arena}, after_turn = {body->arena};
    for (int i = 0; i < ir_carried_count(n); i++) {
        const ir_type *type = ir_param_for(body, i)->type;
        RT_TRY(fit_first_value(n, i, type, &at_start));
        RT_TRY(fit_result(n, body, i, type, &after_turn));
        RT_TRY(ir_yield_tensor(n, type->dtype, type->shape));
    }
    if (ir_binds(n)->count > (int)at_start.count + 1)
        return ir_invalid(n, "expected 'binds' to name sizes of carried values, and at most one "
                             "more for the number of turns");
    return QCC_OK;
}

/* Whether a size can differ from one turn to the next, as far as the loop itself shows. */
static bool varies(const ir_node *n, ir_dim dim)
{
    return ir_is_bound_by(n, dim) || (dim->a && (varies(n, dim->a) || varies(n, dim->b)));
}

static qcc_status infer_stack(ir_node *n, int index, ir_dim length)
{
    const ir_node *last = n->regions[0]->last;
    const ir_type *each = ir_arg(last, index)->type;
    if (!length)
        return ir_invalid(n, "expected 'binds' to name the number of turns, which sizes result %d",
                          index + 1);
    bool stacks = each->kind == IR_TENSOR && each->shape.rank < QCC_MAX_RANK;
    ir_shape shape = {each->shape.rank + 1, {length}};
    for (int axis = 0; stacks && axis < each->shape.rank; axis++) {
        shape.dims[axis + 1] = each->shape.dims[axis];
        stacks = !varies(n, each->shape.dims[axis]);
    }
    if (!stacks)
        return ir_invalid(n, "expected to stack tensors of one shape, with under %d axes, but %s",
                          QCC_MAX_RANK, ir_describe_arg(last, index));
    return ir_yield_tensor(n, each->dtype, shape);
}

static qcc_status check_ending(ir_node *n)
{
    const ir_attr *turns = ir_attr_of(n, "turns");
    if (turns->count)
        RT_TRY(ir_expect(n, "the number of turns", turns->dims[0], RT_AT_LEAST,
                         ir_dim_const(ir_ctx(n), 0)));
    if (ir_int_attr(n, "while"))
        return ir_carried_count(n) ? expect_flag(n, 0)
                                   : ir_invalid(n, "expected a carried value for 'while'");
    return turns->count ? QCC_OK : ir_invalid(n, "expected 'turns' or 'while', or it never ends");
}

static qcc_status infer_loop(ir_node *n)
{
    const ir_graph *body = n->regions[0];
    int carried = ir_carried_count(n), count = body->last->arg_count;
    int named = body->params.count - IR_FIRST_CARRIED_PARAM - (n->arg_count - carried);
    if (named != carried || count < carried)
        return ir_invalid(n, "expected the body to take and return %d carried values, found %d",
                          carried, named != carried ? named : count);
    RT_TRY(check_ending(n));
    RT_TRY(infer_carried(n));
    ir_dim length = ir_turns_symbol(n);
    if (!length && !ir_int_attr(n, "while"))
        length = ir_attr_of(n, "turns")->dims[0];
    for (int i = carried; i < count; i++)
        RT_TRY(infer_stack(n, i, length));
    return QCC_OK;
}

const ir_op ir_op_loop = {
    .name = "loop",
    .doc =
        "Runs its body at most `turns` times, and with `while` only as long as the first carried "
        "value is true. It gives the last carried values, and then what else the body returns, "
        "stacked along a new first axis.",
    .operands = {{"values", IR_ANY_DATA | IR_A_MODULE, IR_OPTIONAL | IR_VARIADIC}},
    .attrs = {{"turns", IR_ATTR_DIM}, {"while", IR_ATTR_BOOL}, {"binds", IR_ATTR_DIMS}},
    .traits = IR_EFFECT | IR_BINDS,
    .infer = infer_loop,
    .eval = ir_evaluate_loop,
};

/* ---- Sizes from values, and failing ---- */

static qcc_status infer_bind_size(ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    RT_TRY(ir_expect_rank(n, 0, 0, 1));
    return ir_expect(n, "the number of sizes", ir_shape_count(ctx, ir_arg_shape(n, 0)), RT_EQUAL,
                     ir_dim_const(ctx, ir_binds(n)->count));
}

const ir_op ir_op_bind_size = {
    .name = "bind_size",
    .doc = "Gives new names to the elements of a scalar or vector, which later nodes may use as "
           "dimensions. Each must be from 0 to `most`, or to 2^40.",
    .operands = {{"sizes", IR_I64, IR_DENSE}},
    .attrs = {{"binds", IR_ATTR_DIMS, .required = true}, {"most", IR_ATTR_DIM}},
    .traits = IR_EFFECT | IR_BINDS,
    .infer = infer_bind_size,
    .eval = ir_evaluate_bind_size,
};

static qcc_status infer_fail(ir_node *n)
{
    return QCC_OK;
}

static qcc_status eval_fail(ir_evaluation *e)
{
    return ir_bad_data(e, "%s", ir_attr_of(e->node, "message")->text);
}

const ir_op ir_op_fail = {
    .name = "fail",
    .doc = "Ends the run with an error, for a branch that must not be taken.",
    .attrs = {{"message", IR_ATTR_TEXT, .required = true}},
    .traits = IR_EFFECT,
    .infer = infer_fail,
    .eval = eval_fail,
};
