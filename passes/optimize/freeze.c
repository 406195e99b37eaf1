#include "passes/rewrite.h"

static ir_value *freeze_attribute(pass_rewriter *rw, ir_node *n)
{
    const ir_attribute *attribute = ir_attribute_of(n);
    if (!attribute || !attribute->slot->tensor || ir_pointer_find(rw->data, attribute))
        return NULL;
    ir_value *constant = ir_constant(rw->b, attribute->slot->tensor);
    if (constant && !attribute->slot->changed)
        constant->node->key = attribute->key;
    return constant;
}

static qcc_status run(pass_context *pc)
{
    static const pass_rule rules[] = {{&ir_op_get_attr, freeze_attribute}, {0}};
    ir_table written = ir_attributes_used_by(pc->arena, pc->method->owner, &ir_op_set_attr);
    return pass_rewrite(pc, rules, &written);
}

const pass pass_freeze = {
    .name = "freeze",
    .doc = "Turns reads of attributes that no method writes into constants.",
    .run = run,
};
