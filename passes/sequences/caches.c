/* Finds a decoder's cache in the graph as its exporter wrote it:
 *
 *     attention(q, repeat(cat(past_keys, k)), repeat(cat(past_values, v)), mask)
 *
 * becomes an attention that is given only k and v, and keeps the rest. The repeats, by which the
 * query heads of a group share keys, become an axis. Cross-attention reads its past with no `cat`.
 */
#include "ir/infer.h"
#include "passes/quantize/attention.h"
#include "passes/rewrite.h"
#include "passes/sequences/signature.h"

typedef struct finder {
    pass_pasts pasts;
    int caches;
} finder;

/* What one operand of an attention comes to. */
typedef struct source {
    ir_value *fresh; /* [batch, heads, count, width]; NULL if the operand is no cache. */
    ir_keeping keeping;
    ir_dim past;
} source;

static const pass_past *past_of(const finder *f, const ir_value *x)
{
    for (int i = 0; !x->node && i < f->pasts.count; i++)
        if (f->pasts.items[i].stand_in == x)
            return &f->pasts.items[i];
    return NULL;
}

static bool differs_only_on(const ir_shape *a, const ir_shape *b, int axis)
{
    ir_shape same = *a;
    if (a->rank != b->rank || axis < 0)
        return false;
    same.dims[axis] = b->dims[axis];
    return ir_same_shape(&same, b);
}

/* Whether each matrix stays as it is and in its order, though perhaps several times in a row. */
static bool only_repeats(const ir_node *n)
{
    if (!n || (n->op != &ir_op_reshape && n->op != &ir_op_expand && n->op != &ir_op_expect_shape))
        return false;
    const ir_shape *from = ir_arg_shape(n, 0), *to = ir_shape_of(ir_result(n, 0));
    if (n->op == &ir_op_expand)
        return differs_only_on(from, to, to->rank - 3);
    return from->rank > 2 && to->rank > 2 && from->dims[from->rank - 1] == to->dims[to->rank - 1] &&
           from->dims[from->rank - 2] == to->dims[to->rank - 2];
}

/* With no padding, `place_tokens` finds the whole past filled. */
static bool is_append(const ir_node *n)
{
    if (n && n->op == &ir_op_place_tokens)
        return ir_attr_of(n, "room")->dims[0] ==
               ir_dim_add(ir_ctx(n), ir_arg_shape(n, 0)->dims[2], ir_arg_shape(n, 1)->dims[2]);
    return n && n->op == &ir_op_cat && n->arg_count == 2 && ir_int_attr(n, "axis") == 2;
}

static source source_of(const finder *f, const ir_node *attention, int operand)
{
    ir_value *x = ir_arg(attention, operand);
    ir_shape batch = *ir_shape_of(x), all = *ir_shape_of(ir_result(attention, 0));
    batch.rank -= 2;
    all.rank -= 2;
    if (!differs_only_on(&batch, &all, all.rank - 1))
        return (source){0};
    while (only_repeats(x->node))
        x = ir_arg(x->node, 0);
    const ir_node *cat = x->node;
    bool appends = is_append(cat);
    const pass_past *past = past_of(f, appends ? ir_arg(cat, 0) : x);
    if (!past || appends == (past->fresh != NULL))
        return (source){0};
    ir_dim count = ir_shape_of(past->stand_in)->dims[2];
    if (appends)
        return (source){ir_arg(cat, 1), IR_KEEPS_TOKENS, count};
    return (source){past->fresh, IR_KEEPS_MEMORY,
                    ir_dim_sub(ir_ctx(attention), count, ir_shape_of(past->fresh)->dims[2])};
}

/* An operand that broadcasts to `batch` and a matrix, for the axes [samples, heads, group]. */
static ir_value *regroup(ir_builder *b, ir_value *x, ir_shape batch, ir_shape groups,
                         bool may_share)
{
    if (!x || (may_share && ir_shape_of(x)->rank <= 2))
        return x;
    while (x && ir_shape_of(x)->rank < batch.rank + 2)
        x = ir_unsqueeze(b, x, 0);
    if (!x)
        return NULL;
    const ir_dim *own = ir_shape_of(x)->dims, *matrix = own + batch.rank;
    ir_dim one = ir_dim_const(b->graph->ctx, 1);
    if (may_share && batch.dims[0] == groups.dims[0] &&
        ir_dim_product(b->graph->ctx, own + 1, batch.rank - 1) == one)
        return ir_reshape(b, x, (ir_shape){5, {own[0], one, one, matrix[0], matrix[1]}});
    for (int i = 0; i < 2; i++)
        batch.dims[batch.rank++] = groups.dims[groups.rank++] = matrix[i];
    return ir_reshape(b, ir_expand(b, x, batch), groups);
}

static ir_value *keep_cache(pass_rewriter *rw, ir_node *n)
{
    ir_builder *b = rw->b;
    ir_context *ctx = rw->pc->ctx;
    finder *f = rw->data;
    source keys = source_of(f, n, IR_KEYS), values = source_of(f, n, IR_VALUES);
    if (!keys.fresh || !values.fresh || keys.keeping != values.keeping)
        return NULL;
    ir_shape batch = *ir_shape_of(ir_result(n, 0)), groups = *ir_shape_of(keys.fresh);
    batch.rank -= 2;
    groups.rank = 3;
    groups.dims[2] =
        ir_dim_div(ctx, ir_shape_count(ctx, &batch), ir_dim_product(ctx, groups.dims, 2));
    ir_value *args[IR_MORE_BIAS + 1] = {regroup(b, ir_arg(n, IR_QUERIES), batch, groups, false)};
    args[IR_KEYS] = ir_unsqueeze(b, keys.fresh, 2);
    args[IR_VALUES] = ir_unsqueeze(b, values.fresh, 2);
    for (int i = IR_MASK; i <= IR_MORE_BIAS; i++)
        args[i] = regroup(b, ir_arg(n, i), batch, groups, true);
    ir_value *y = ir_build(b, &ir_op_attention, (ir_values){RT_COUNT(args), args},
                           IR_ATTRS(*ir_attr_of(n, "scale"), *ir_attr_of(n, "cap"),
                                    IR_INT("keeps", keys.keeping), IR_INT("cache", f->caches++),
                                    IR_DIM("past", keys.past)));
    return ir_reshape(b, y, *ir_shape_of(ir_result(n, 0)));
}

static qcc_status drop_stand_ins(const pass_context *pc, const finder *f)
{
    ir_remove_dead_nodes(pc->method->graph);
    if (!f->pasts.count)
        return rt_fail(pc->ctx->error, QCC_UNSUPPORTED, pc->method->loc.file,
                       "expected a decoder, with inputs such as 'past_key_values.0.key'");
    IR_EACH_ITEM (p, f->pasts)
        if (p->stand_in->uses) {
            ir_node_report(
                p->stand_in->uses->user,
                "expected '%s' to be the cache of a plain attention, but it is put to another use",
                p->stand_in->name);
            return QCC_UNSUPPORTED;
        }
    pc->method->graph->params.count -= f->pasts.count;
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    /* Some exporters transpose the keys as a stack of three axes. */
    static const pass_rule plain_views[] = {
        {.include = pass_view_rules}, {&ir_op_permute, pass_sink_merge_past_permute}, {0}};
    static const pass_rule caches[] = {{&ir_op_attention, keep_cache}, {0}};
    finder f = {0};
    RT_TRY(pass_adopt_decoder(pc, &f.pasts));
    ir_remove_dead_nodes(pc->method->graph);
    RT_TRY(pass_apply(pc, &pass_simplify));
    RT_TRY(pass_quantize_all_attention(pc));
    RT_TRY(pass_rewrite(pc, plain_views, NULL));
    RT_TRY(pass_rewrite(pc, caches, &f));
    return drop_stand_ins(pc, &f);
}

const pass pass_find_caches = {
    .name = "find-caches",
    .doc =
        "Makes a decoder take only new tokens and give only the last one's logits. Its past keys "
        "and values become caches, which its sequences hold.",
    .fidelity = PASS_QUANTIZES,
    .whole_method = true,
    .run = run,
};
