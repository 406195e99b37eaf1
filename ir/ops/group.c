/* Nodes that have a graph for a body. */
#include "ir/builder.h"
#include "ir/infer.h"
#include "ir/interpreter/interpret.h"

bool ir_may_be_grouped(const ir_node *n)
{
    if (n->op->routine)
        return !ir_binds(n)->count;
    return !n->body && !ir_has(n, IR_STATEFUL | IR_EFFECT);
}

static qcc_status infer_group(ir_node *n)
{
    const ir_graph *body = n->body;
    if (!body->last || body->last->op != &ir_op_return)
        return ir_invalid(n, "expected the body to end with 'return'");
    IR_EACH_NODE (inner, body)
        if (inner != body->last && !ir_may_be_grouped(inner))
            return ir_invalid(inner, "expected it outside any fused group");
    for (int i = 0; i < n->arg_count; i++)
        if (!ir_same_storage(ir_arg(n, i)->type, body->params.items[i]->type))
            return ir_invalid(n, "expected %s, but %s",
                              ir_type_text(ir_ctx(n), body->params.items[i]->type),
                              ir_describe_arg(n, i));
    for (int i = 0; i < body->last->arg_count; i++)
        RT_TRY(ir_yield(n, ir_arg(body->last, i)->type));
    return QCC_OK;
}

static qcc_status eval_body(ir_evaluation *e)
{
    return ir_evaluate_graph(e, e->node->body);
}

const ir_op ir_op_fused = {
    .name = "fused",
    .doc = "A group of ops that become one kernel. `buffers` numbers the scratch buffer of each "
           "result, or is -1 where the result lies elsewhere.",
    .operands = {{"inputs", IR_ANY_TENSOR, IR_OPTIONAL | IR_VARIADIC}},
    .attrs = {{"buffers", IR_ATTR_INTS}},
    .traits = IR_INTERNAL,
    .infer = infer_group,
    .eval = eval_body,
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
    RT_TRY(infer_group(n));
    if (!*ir_attr_of(n, "op")->text && !wraps_one_node(n))
        return ir_invalid(n, "expected a name in 'op', or a body that is one op on the operands");
    return QCC_OK;
}

const ir_op ir_op_host = {
    .name = "host",
    .doc = "A blocked node, which passes leave alone: the host's callback runs it, or else the "
           "interpreter runs the body. Without `op`, it is known by the one op in its body.",
    .operands = {{"inputs", IR_ANY_DATA, IR_OPTIONAL | IR_VARIADIC}},
    .attrs = {{"op", IR_ATTR_TEXT, .text = ""}, {"attributes", IR_ATTR_RECORD}},
    .traits = IR_EFFECT,
    .infer = infer_host,
    .eval = eval_body,
};
