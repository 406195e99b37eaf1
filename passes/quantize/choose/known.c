#include "passes/quantize/choose/known.h"

#include "ir/interpreter/fold.h"
#include "ir/interpreter/interpret.h"

/* Bounds the recursion. A longer chain is left to constant folding. */
enum { LONGEST_CHAIN = 64, UNKNOWN = LONGEST_CHAIN + 1 };

pass_known pass_known_new(const pass_context *pc)
{
    return (pass_known){ir_attributes_used_by(pc->arena, pc->method->owner, &ir_op_set_attr),
                        {pc->arena}};
}

/* The longest chain of nodes that leads to the value, or UNKNOWN. */
static int chain_length(pass_known *known, const ir_value *value, int depth)
{
    const ir_node *n = value->node;
    if (!n || depth > LONGEST_CHAIN || !ir_is_static(n) || ir_has(n, IR_EFFECT))
        return UNKNOWN;
    if (n->op == &ir_op_get_attr) {
        const ir_attribute *attribute = ir_attribute_of(n);
        bool fixed =
            attribute && attribute->slot->tensor && !ir_pointer_find(&known->written, attribute);
        return fixed ? 1 : UNKNOWN;
    }
    void **verdict = ir_pointer_place(&known->verdicts, n);
    if (!*verdict) {
        int length = 1;
        for (int i = 0; i < n->arg_count && length < UNKNOWN; i++)
            length = (int)rt_max(length, chain_length(known, ir_arg(n, i), depth + 1) + 1);
        length = (int)rt_min(length, UNKNOWN);
        *verdict = ir_copy(known->verdicts.arena, &length, 1, sizeof length);
    }
    return *(const int *)*verdict;
}

bool pass_is_known(pass_known *known, const ir_value *value)
{
    return chain_length(known, value, 0) < UNKNOWN;
}

static qcc_status evaluate(const ir_value *value, ir_table *done, rt_tensor **out)
{
    const ir_node *n = value->node;
    rt_tensor **results = (rt_tensor **)ir_pointer_find(done, n);
    if (!results) {
        rt_tensor **args = IR_ARRAY(done->arena, rt_tensor *, n->arg_count);
        for (int i = 0; i < n->arg_count && n->op != &ir_op_get_attr; i++)
            RT_TRY(evaluate(ir_arg(n, i), done, &args[i]));
        results = IR_ARRAY(done->arena, rt_tensor *, n->results.count);
        if (ir_evaluate(n, args, done->arena, results) != QCC_OK)
            return QCC_BAD_MODEL;
        *ir_pointer_place(done, n) = (void *)results;
    }
    *out = results[value->index];
    return QCC_OK;
}

qcc_status pass_known_value(const ir_value *value, ir_arena *arena, rt_tensor **out)
{
    return evaluate(value, &(ir_table){arena}, out);
}
