#include "passes/partition/block.h"

#include "ir/copy/outline.h"
#include "passes/pass.h"
#include "passes/self_quantizing/helpers.h"

#include <stdlib.h>
#include <string.h>

static const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 && text[length] ? text + length : NULL;
}

qcc_status pass_add_block(ir_arena *arena, pass_blocks *blocks, const char *text, qcc_error *error)
{
    text = ir_strdup(arena, text);
    pass_block block = {text, after_prefix(text, "node:"), after_prefix(text, "op:"), -1};
    if (*text && !text[strspn(text, "0123456789")])
        block.position = strtoll(text, NULL, 10);
    else if (!block.node && !block.op)
        return rt_fail(error, QCC_BAD_USAGE, NULL,
                       "expected a position, node:NAME or op:NAME for 'block', found '%s'", text);
    IR_PUSH(arena, *blocks, block);
    return QCC_OK;
}

/* ---- Matching ---- */

typedef struct blocker {
    ir_host host; /* First, so that its address is the blocker's. */
    const pass_loading *loading;
    bool *matched; /* By block. */
    bool imported; /* An importer has seen to the nodes, as its file has them. */
} blocker;

static bool matches(const pass_block *block, int position, const char *op, const char *node)
{
    if (block->node)
        return pass_covers_name(block->node, node);
    return block->op ? strcmp(block->op, op) == 0 : block->position == position;
}

static bool is_blocked(blocker *b, int position, const char *op, const char *node)
{
    bool any = false;
    for (int i = 0; i < b->loading->blocks.count; i++)
        if (matches(&b->loading->blocks.items[i], position, op, node))
            any = b->matched[i] = true;
    return any;
}

static bool blocks_imported(ir_host *host, int position, const char *op, const char *node)
{
    ((blocker *)host)->imported = true;
    return is_blocked((blocker *)host, position, op, node);
}

static bool provides(ir_host *host, const char *op)
{
    return ir_name_find(&((blocker *)host)->loading->host_ops, op) != NULL;
}

static qcc_status check_matched(const blocker *b, const ir_module *module)
{
    for (int i = 0; i < b->loading->blocks.count; i++)
        if (!b->matched[i])
            return rt_fail(module->ctx->error, QCC_BAD_USAGE, module->loc.file,
                           "the block list names '%s', but no node that runs matches it",
                           b->loading->blocks.items[i].text);
    return QCC_OK;
}

/* ---- Wrapping ---- */

static bool host_can_run(const ir_node *n)
{
    return !n->body && !ir_has(n, IR_STATEFUL | IR_EFFECT) &&
           ir_result(n, 0)->type->kind == IR_TENSOR;
}

static qcc_status wrap(ir_node *n)
{
    ir_arena *arena = n->graph->arena;
    ir_outliner o = ir_outliner_new(n->graph->ctx, arena, arena);
    o.body.loc = n->loc;
    for (int i = 0; i < n->arg_count; i++) /* The host gets each, even if some are the same. */
        ir_outline_input(&o, ir_arg(n, i));
    RT_TRY(ir_outline(&o, &n, 1, true));
    ir_builder b = ir_builder_before(n);
    const ir_node *host =
        ir_build_group(&b, &ir_op_host, o.body.graph, IR_VALUES(o.inputs), IR_NO_ATTRS);
    RT_TRY(b.status);
    ir_replace_outlined(&o, &n, 1, host);
    return QCC_OK;
}

static qcc_status block_in_method(blocker *b, ir_method *method)
{
    /* The quantized helper would replace the method, with nothing blocked. */
    if (pass_is_prepared(method))
        return rt_fail(method->owner->ctx->error, QCC_BAD_USAGE, method->loc.file,
                       "@%s is prepared for on-device quantization; block nodes when preparing it, "
                       "or once it is quantized",
                       method->name);
    RT_TRY(pass_run((const pass *[]){&pass_inline, NULL}, method, &(pass_options){0}));
    int position = -1;
    for (ir_node *n = method->graph->first, *next; n; n = next) {
        next = ir_next_nested(n, method->graph);
        if (n->constant || n->op == &ir_op_get_attr)
            continue;
        position++;
        if (ir_is_on_host(n))
            is_blocked(b, position, ir_host_op_name(n), ir_node_label(n));
        else if (host_can_run(n) && is_blocked(b, position, n->op->name, ir_node_label(n)))
            RT_TRY(wrap(n));
    }
    return QCC_OK;
}

qcc_status pass_load_for_host(ir_context *ctx, const pass_loading *loading, ir_module **out)
{
    blocker *b = IR_NEW(ctx->arena, blocker);
    *b = (blocker){{provides, blocks_imported, &loading->sizes, loading->outputs}, loading};
    b->matched = IR_ARRAY(ctx->arena, bool, loading->blocks.count);
    ctx->host = &b->host;
    qcc_status status = loading->load(loading->data, ctx, out);
    ctx->host = NULL;
    RT_TRY(status);
    if (loading->outputs.count && !b->host.has_cut)
        return rt_fail(ctx->error, QCC_BAD_USAGE, (*out)->loc.file,
                       "expected an ONNX model, since 'outputs' cuts no other");
    if (loading->blocks.count && !b->imported) {
        ir_method *entry;
        RT_TRY(pass_find_entry(*out, loading->method, &entry));
        RT_TRY(block_in_method(b, entry));
    }
    return check_matched(b, *out);
}
