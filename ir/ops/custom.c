#include "ir/ops/custom.h"

#include "ir/infer.h"
#include "ir/interpreter/interpret.h"

const ir_node *ir_first_host_node(const ir_graph *graph)
{
    IR_EACH_NESTED_NODE (n, graph)
        if (ir_is_on_host(n))
            return n;
    return NULL;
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

static void list_symbols(ir_table *listed, const ir_dim *dims, int count, ir_dim_list *list)
{
    for (int i = 0; i < count; i++)
        for (ir_dim symbol; (symbol = ir_dim_unbound_symbol(dims[i], listed));) {
            *ir_pointer_place(listed, symbol) = listed;
            IR_PUSH(listed->arena, *list, symbol);
        }
}

static void list_symbols_of(ir_table *listed, const ir_node *n, ir_dim_list *list)
{
    for (int i = 0; i < n->arg_count; i++)
        list_symbols(listed, ir_arg_shape(n, i)->dims, ir_arg_shape(n, i)->rank, list);
    for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++)
        list_symbols(listed, attr->dims, attr->dims ? attr->count : 0, list);
    for (const ir_node *inner = n->body ? n->body->first : NULL; inner; inner = inner->next)
        list_symbols_of(listed, inner, list);
}

ir_dim_list ir_host_sizes(ir_arena *arena, const ir_node *n)
{
    ir_dim_list sizes = {0};
    ir_attrs attrs = ir_host_attrs(n);
    IR_EACH_ITEM (attr, attrs)
        for (int i = 0; attr->dims && i < attr->count; i++)
            IR_PUSH(arena, sizes, attr->dims[i]);
    list_symbols_of(&(ir_table){arena}, n, &sizes);
    return sizes;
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
