#include "passes/pass.h"

/* Larger constants are equal only if they are the same tensor. */
enum { LARGEST_COMPARED = 256 };

static void put_pointer(ir_text *key, const void *pointer)
{
    ir_write(key, (const void *)&pointer, sizeof pointer);
}

static void put_constant(ir_text *key, const ir_node *n)
{
    const rt_tensor *tensor = *n->constant;
    if (tensor->count <= LARGEST_COMPARED && !tensor->parts[0])
        ir_write(key, tensor->data, rt_tensor_bytes(tensor));
    else
        put_pointer(key, tensor);
}

static void put_node(ir_text *key, const ir_node *n)
{
    put_pointer(key, n->op);
    bool swap = ir_has(n, IR_COMMUTATIVE) && ir_arg(n, 0)->id > ir_arg(n, 1)->id;
    for (int i = 0; i < n->arg_count; i++)
        put_pointer(key, ir_arg(n, swap ? 1 - i : i));
    for (int i = 0; i < ir_attr_count(n->op); i++) {
        ir_puts(key, ";");
        ir_put_attr_value(key, &n->attrs[i]);
    }
    /* Swapped operands may spell an equal size differently. */
    for (int i = 0; i < n->results.count; i++)
        put_pointer(key, ir_result(n, i)->type);
    if (n->constant)
        put_constant(key, n);
}

static qcc_status run(pass_context *pc)
{
    ir_table seen = {pc->arena};
    ir_text key = {pc->arena};
    IR_EACH_NODE (n, pc->method->graph) {
        if (n->body || ir_has(n, IR_STATEFUL | IR_EFFECT))
            continue;
        key.size = 0;
        put_node(&key, n);
        void **first = ir_table_place(&seen, key.data, key.size);
        if (!*first) {
            *first = n;
            continue;
        }
        for (int i = 0; i < n->results.count; i++)
            ir_replace_uses(ir_result(n, i), ir_result(*first, i));
        ir_remove_node(n);
    }
    return QCC_OK;
}

const pass pass_cse = {
    .name = "cse",
    .doc = "Merges nodes that compute the same thing from the same operands.",
    .run = run,
};
