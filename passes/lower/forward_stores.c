#include "ir/infer.h"
#include "passes/pass.h"

static qcc_status forward(ir_node *read, const ir_node *earlier)
{
    const ir_attribute *attribute = ir_attribute_of(read);
    bool stored = earlier->op == &ir_op_set_attr;
    if (stored && ir_releases_attribute(earlier))
        return ir_invalid(read, RT_NO_VALUE_MESSAGE,
                          ir_member_path(read->graph->arena, attribute->owner, attribute->name));
    ir_replace_uses(ir_result(read, 0), stored ? ir_arg(earlier, 1) : ir_result(earlier, 0));
    ir_remove_node(read);
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    ir_table latest = {pc->arena}; /* From an attribute to the node that last read or wrote it. */
    IR_EACH_NODE (n, pc->method->graph) {
        if (n->op == &ir_op_call_method)
            latest = (ir_table){pc->arena};
        else if (ir_has(n, IR_STATEFUL) && ir_attribute_of(n)) {
            void **place = ir_pointer_place(&latest, ir_attribute_of(n));
            ir_node *earlier = *place;
            if (earlier && n->op == &ir_op_get_attr) {
                RT_TRY(forward(n, earlier));
                continue;
            }
            if (earlier && earlier->op == &ir_op_set_attr)
                ir_remove_node(earlier);
            *place = n;
        }
    }
    return QCC_OK;
}

const pass pass_forward_stores = {
    .name = "forward-stores",
    .doc = "Leaves at most one read and then one write of each attribute, so that a run can make "
           "all its writes at its end, or none if it fails.",
    .run = run,
};
