/* Constants, state and calls. */
#include "ir/formula/formula.h"
#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "ir/lazy.h"

static qcc_status infer_constant(ir_node *n)
{
    return ir_yield(n, ir_type_of_tensor(ir_ctx(n), *n->constant));
}

static qcc_status eval_constant(ir_evaluation *e)
{
    e->results[0] = ir_read_tensor(ir_ctx(e->node), e->arena, *e->node->constant);
    return QCC_OK;
}

const ir_op ir_op_constant = {
    .name = "constant",
    .doc = "A tensor, given as a literal or by its key in the weights file.",
    .infer = infer_constant,
    .eval = eval_constant,
};

static qcc_status infer_sizes(ir_node *n)
{
    const ir_attr *values = ir_attr_of(n, "values");
    if (values->count > IR_MAX_SIZES)
        return ir_invalid(n, "expected at most %d values, found %d", IR_MAX_SIZES, values->count);
    for (int i = 0; i < values->count; i++)
        if (values->dims[i]->overflows)
            return ir_invalid(n, "cannot work out value %d: " IR_DIM_LIMITS, i);
    return ir_yield_tensor(n, QCC_I64, (ir_shape){1, {ir_dim_const(ir_ctx(n), values->count)}});
}

static ir_term sizes(ir_formula *f, const ir_value *y, const ir_term *x)
{
    const ir_attr *values = ir_attr_of(y->node, "values");
    ir_term position = ir_coordinate(f, y, 0), value = ir_integer(f, QCC_I64, 0);
    for (int i = 0; i < values->count; i++) {
        ir_term size = ir_size(f, values->dims[i]);
        value = i ? ir_select(f, ir_with(f, IR_EQUAL, position, i), size, value) : size;
    }
    return value;
}

const ir_op ir_op_sizes = {
    .name = "sizes",
    .doc = "The run-time values of dimension expressions, as an i64 vector.",
    .attrs = {{"values", IR_ATTR_DIMS, .required = true}},
    .infer = infer_sizes,
    .formula = sizes,
};

/* ---- State ---- */

static qcc_status no_such_member(const ir_node *n, const char *kind)
{
    return ir_invalid(n, "expected %s of module @%s, found @%s", kind,
                      ir_arg(n, 0)->type->module->name, ir_attr_of(n, "member")->text);
}

static qcc_status infer_get_attr(ir_node *n)
{
    if (ir_attribute_of(n))
        return ir_yield(n, ir_attribute_of(n)->type);
    ir_module *module = ir_find_module(ir_arg(n, 0)->type->module, ir_attr_of(n, "member")->text);
    if (!module)
        return no_such_member(n, "an attribute or submodule");
    return ir_yield(n, ir_module_type(ir_ctx(n), module));
}

static qcc_status eval_get_attr(ir_evaluation *e)
{
    const ir_attribute *attribute = ir_attribute_of(e->node);
    if (!attribute)
        return QCC_OK;
    e->results[0] = attribute->slot->tensor;
    if (e->results[0])
        return QCC_OK;
    return ir_invalid(e->node, RT_NO_VALUE_MESSAGE,
                      ir_member_path(e->arena, attribute->owner, attribute->name));
}

const ir_op ir_op_get_attr = {
    .name = "get_attr",
    .doc = "Reads an attribute or submodule. It is an error if the attribute has no value.",
    .operands = {{"module", IR_A_MODULE}},
    .attrs = {{"member", IR_ATTR_MEMBER, .required = true}},
    .traits = IR_STATEFUL,
    .infer = infer_get_attr,
    .eval = eval_get_attr,
};

static qcc_status infer_set_attr(ir_node *n)
{
    const ir_attribute *attribute = ir_attribute_of(n);
    if (!attribute)
        return no_such_member(n, "an attribute");
    if (ir_same_storage(attribute->type, ir_arg(n, 1)->type) || ir_releases_attribute(n))
        return QCC_OK;
    return ir_invalid(n, "expected %s for @%s, but %s", ir_type_text(ir_ctx(n), attribute->type),
                      attribute->name, ir_describe_arg(n, 1));
}

static qcc_status eval_set_attr(ir_evaluation *e)
{
    rt_tensor *value = ir_releases_attribute(e->node) ? NULL : e->args[1];
    rt_slot_store(ir_attribute_of(e->node)->slot, value);
    return QCC_OK;
}

const ir_op ir_op_set_attr = {
    .name = "set_attr",
    .doc = "Stores a value of the attribute's type. Storing an empty tensor releases the value.",
    .operands = {{"module", IR_A_MODULE}, {"value", IR_ANY_DATA}},
    .attrs = {{"member", IR_ATTR_MEMBER, .required = true}},
    .traits = IR_STATEFUL | IR_EFFECT,
    .infer = infer_set_attr,
    .eval = eval_set_attr,
};

/* ---- Calls ---- */

static qcc_status check_argument(ir_node *n, int index, const ir_value *param,
                                 const ir_table *bindings)
{
    const ir_type *found = ir_arg(n, index)->type;
    const ir_type *expected = ir_type_substitute(ir_ctx(n), param->type, bindings);
    bool fits = found->kind == expected->kind && found->dtype == expected->dtype &&
                found->shape.rank == expected->shape.rank;
    for (int i = 0; fits && i < found->shape.rank; i++)
        fits = ir_expect(n, "the size of an argument's axis", found->shape.dims[i], RT_EQUAL,
                         expected->shape.dims[i]) == QCC_OK;
    if (fits)
        return QCC_OK;
    return ir_invalid(n, "expected %s for %%%s, but %s", ir_type_text(ir_ctx(n), expected),
                      param->name, ir_describe_arg(n, index));
}

/* The caller has no name for a size that the callee takes from values. */
static qcc_status check_result(const ir_node *n, const ir_node *last, int index,
                               const ir_table *bindings)
{
    const ir_shape *shape = ir_arg_shape(last, index);
    bool is_known = !ir_attr_of(last, "hidden")->count;
    for (int axis = 0; axis < shape->rank; axis++)
        is_known &= !ir_dim_unbound_symbol(shape->dims[axis], bindings);
    if (is_known)
        return QCC_OK;
    return ir_invalid(n,
                      "expected the arguments of @%s to decide the shapes of its results, but %s",
                      ir_callee_of(n)->name, ir_describe_arg(last, index));
}

static qcc_status infer_call_method(ir_node *n)
{
    const ir_method *callee = ir_callee_of(n);
    if (!callee)
        return no_such_member(n, "a method");
    const ir_graph *graph = callee->graph;
    if (!graph->last || graph->last->op != &ir_op_return)
        return ir_invalid(n, "@%s calls itself, and methods may not be recursive", callee->name);
    if (graph->params.count != n->arg_count)
        return ir_invalid(n, "expected %d arguments for @%s, found %d", graph->params.count - 1,
                          callee->name, n->arg_count - 1);
    ir_table bindings = ir_call_bindings(n->graph->arena, callee, ir_args(n->graph->arena, n));
    for (int i = 1; i < n->arg_count; i++)
        RT_TRY(check_argument(n, i, graph->params.items[i], &bindings));
    for (int i = 0; i < graph->last->arg_count; i++) {
        RT_TRY(check_result(n, graph->last, i, &bindings));
        RT_TRY(ir_yield(n, ir_type_substitute(ir_ctx(n), ir_arg(graph->last, i)->type, &bindings)));
    }
    return QCC_OK;
}

static qcc_status eval_call_method(ir_evaluation *e)
{
    return ir_interpret(ir_callee_of(e->node), e->args + 1, e->arena, e->results);
}

const ir_op ir_op_call_method = {
    .name = "call_method",
    .doc = "Calls a method of a module, binding its symbols to the arguments' sizes.",
    .operands = {{"module", IR_A_MODULE}, {"arguments", IR_ANY_DATA, IR_OPTIONAL | IR_VARIADIC}},
    .attrs = {{"member", IR_ATTR_MEMBER, .required = true}},
    .traits = IR_STATEFUL | IR_EFFECT,
    .infer = infer_call_method,
    .eval = eval_call_method,
};

static qcc_status infer_return(ir_node *n)
{
    int masks = ir_attr_of(n, "hidden")->count;
    if (masks && masks != n->arg_count)
        return ir_invalid(n, "expected %d items in 'hidden', found %d", n->arg_count, masks);
    for (int i = 0; i < masks; i++)
        if (ir_arg(n, i)->type->kind != IR_TENSOR)
            return ir_invalid(n, "expected only tensors to hide axes, but %s",
                              ir_describe_arg(n, i));
    return QCC_OK;
}

const ir_op ir_op_return = {
    .name = "return",
    .doc =
        "Ends a method, a region or a fused group, and gives its results. For outputs whose rank "
        "varies, `hidden` has a number each: where its bit `i` is set and axis `i` has size 1, "
        "the caller gets the output without that axis.",
    .operands = {{"results", IR_ANY_DATA, IR_OPTIONAL | IR_VARIADIC}},
    .attrs = {{"hidden", IR_ATTR_DIMS}},
    .traits = IR_EFFECT,
    .infer = infer_return,
};
