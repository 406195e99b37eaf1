#include "ir/ops/custom.h"

#include "ir/infer.h"
#include "ir/interpret.h"

bool ir_has_host_nodes(const ir_graph *graph)
{
    IR_EACH_NODE (n, graph)
        if (ir_is_on_host(n))
            return true;
    return false;
}

/* The op of QIR's own that an unnamed `host` stands for; else NULL. */
static const ir_node *wrapped_node(const ir_node *n)
{
    return *ir_attr_of(n, "op")->text ? NULL : n->body->first;
}

const char *ir_host_op_name(const ir_node *n)
{
    return wrapped_node(n) ? wrapped_node(n)->op->name : ir_attr_of(n, "op")->text;
}

ir_attrs ir_host_attrs(const ir_node *n)
{
    const ir_node *inner = wrapped_node(n);
    if (inner)
        return (ir_attrs){ir_attr_count(inner->op), inner->attrs};
    return (ir_attrs){ir_attr_of(n, "attributes")->count, ir_attr_of(n, "attributes")->fields};
}

static qcc_status infer_custom(ir_node *n)
{
    if (!*ir_attr_of(n, "op")->text)
        return ir_invalid(n, "expected the operator's name in 'op', found \"\"");
    for (int i = 0; i < n->declared.count; i++) {
        if (n->declared.items[i]->kind != IR_TENSOR)
            return ir_invalid(n, "expected results that are tensors, found %s",
                              ir_type_text(ir_ctx(n), n->declared.items[i]));
        RT_TRY(ir_yield(n, n->declared.items[i]));
    }
    return n->declared.count ? QCC_OK : ir_invalid(n, "expected the results' types after ':'");
}

static qcc_status eval_custom(ir_evaluation *e)
{
    ir_node_report(e->node, "only the host can run '%s'", ir_host_op_name(e->node));
    return QCC_UNSUPPORTED;
}

const ir_op ir_op_custom = {
    .name = "custom",
    .doc = "An operator that qcc does not know, which the host's callback for `op` runs. The "
           "types of its results must be written.",
    .operands = {{"inputs", IR_ANY_TENSOR, IR_OPTIONAL | IR_VARIADIC}},
    .attrs = {{"op", IR_ATTR_TEXT, .required = true}, {"attributes", IR_ATTR_RECORD}},
    .traits = IR_EFFECT,
    .infer = infer_custom,
    .eval = eval_custom,
};

/* Whether the body is one node, whose operands and results are the wrapper's. */
static bool wraps_one_node(const ir_node *n)
{
    const ir_node *inner = n->body->first, *last = n->body->last;
    bool same = inner->next == last && inner->arg_count == n->arg_count &&
                inner->results.count == last->arg_count;
    for (int i = 0; same && i < n->arg_count; i++)
        same = ir_arg(n, ir_arg(inner, i)->index) == ir_arg(n, i);
    for (int i = 0; same && i < last->arg_count; i++)
        same = ir_arg(last, i) == ir_result(inner, i);
    return same;
}

static qcc_status infer_host(ir_node *n)
{
    RT_TRY(ir_op_fused.infer(n));
    if (wrapped_node(n) && !wraps_one_node(n))
        return ir_invalid(n, "expected a name in 'op', or a body that is one op on the operands");
    return QCC_OK;
}

static qcc_status eval_host(ir_evaluation *e)
{
    return ir_evaluate_graph(e, e->node->body);
}

const ir_op ir_op_host = {
    .name = "host",
    .doc = "A blocked node, which passes leave alone: the host's callback runs it, or else the "
           "interpreter runs the body. Without `op`, it is known by the one op in its body.",
    .operands = {{"inputs", IR_ANY_DATA, IR_OPTIONAL | IR_VARIADIC}},
    .attrs = {{"op", IR_ATTR_TEXT, .text = ""}, {"attributes", IR_ATTR_RECORD}},
    .traits = IR_EFFECT,
    .infer = infer_host,
    .eval = eval_host,
};
