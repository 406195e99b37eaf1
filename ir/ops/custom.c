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
