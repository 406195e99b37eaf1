#include "passes/rewrite.h"

#include <assert.h>

/* Rules that undo each other are a bug, but must not hang the host. */
enum { VISITS_PER_NODE = 2000, SPARE_VISITS = 1 << 21 };

typedef struct node_state {
    bool is_pending;
    int generation;
} node_state;

typedef struct driver {
    pass_context *pc;
    const pass_rule *rules;
    void *data;
    IR_LIST(ir_node *) pending; /* A stack, so that operands are settled before their users. */
    IR_LIST(node_state) states; /* By node. */
    int64_t folding_limit;
    IR_LIST(ir_value *) results;
} driver;

static node_state *state_of(driver *d, const ir_node *n)
{
    assert(n->id >= 0);
    while (d->states.count <= n->id)
        IR_PUSH(d->pc->arena, d->states, (node_state){0});
    return &d->states.items[n->id];
}

static void schedule(driver *d, ir_node *n)
{
    if (!state_of(d, n)->is_pending)
        IR_PUSH(d->pc->arena, d->pending, n);
    state_of(d, n)->is_pending = true;
}

/* A wide node is not visited anew for each user that it loses, only for the last. */
static void remove_node(driver *d, ir_node *n)
{
    for (int i = 0; i < n->arg_count; i++) {
        ir_value *arg = ir_arg(n, i);
        ir_set_arg(n, i, NULL);
        if (arg->node && (arg->node->arg_count <= IR_MAX_OPERANDS || !arg->uses))
            schedule(d, arg->node);
    }
    ir_remove_node(n);
}

static ir_value *first_match(pass_rewriter *rw, const pass_rule *rule, ir_node *n)
{
    ir_value *replacement = NULL;
    for (; (rule->apply || rule->include) && !replacement && rw->b->status == QCC_OK; rule++) {
        if (rule->include)
            replacement = first_match(rw, rule->include, n);
        else if (!rule->op || rule->op == n->op)
            replacement = rule->apply(rw, n);
    }
    return replacement;
}

static qcc_status replace(driver *d, ir_builder *b, ir_node *n, ir_value **results)
{
    for (int i = 0; i < n->results.count; i++) {
        /* The replacement may spell an equal size differently. */
        ir_value *by = ir_expect_shape(b, results[i], *ir_shape_of(ir_result(n, i)));
        RT_TRY(b->status);
        IR_EACH_USE (use, ir_result(n, i))
            schedule(d, use->user);
        ir_replace_uses(ir_result(n, i), by);
    }
    return QCC_OK;
}

static qcc_status visit(driver *d, ir_node *n)
{
    while (d->results.count < n->results.count)
        IR_PUSH(d->pc->arena, d->results, NULL);
    const ir_node *previous = n->previous;
    ir_builder b = ir_builder_before(n);
    pass_rewriter rw = {d->pc,           d->data, &b, d->results.items, state_of(d, n)->generation,
                        d->folding_limit};
    ir_value *replacement = first_match(&rw, d->rules, n);
    RT_TRY(b.status);
    rw.results[0] = replacement;
    if (replacement)
        RT_TRY(replace(d, &b, n, rw.results));
    for (ir_node *made = n->previous; made != previous; made = made->previous) {
        state_of(d, made)->generation = rw.generation + 1;
        schedule(d, made);
    }
    if (replacement)
        remove_node(d, n);
    return QCC_OK;
}

static int64_t constant_bytes(const pass_context *pc)
{
    ir_table counted = {pc->arena};
    int64_t bytes = 0;
    IR_EACH_NODE (n, pc->method->graph) {
        void **place = n->constant ? ir_pointer_place(&counted, *n->constant) : NULL;
        if (place && !*place) {
            bytes += (int64_t)rt_tensor_bytes(*n->constant);
            *place = n;
        }
    }
    return bytes;
}

qcc_status pass_rewrite(pass_context *pc, const pass_rule *rules, void *data)
{
    ir_graph *graph = pc->method->graph;
    ir_remove_dead_nodes(graph);
    int64_t own_bytes = rt_max(constant_bytes(pc) - graph->folded_bytes, 0);
    driver d = {pc, rules, data,
                .folding_limit = IR_SPARE_FOLDED_BYTES + IR_MAX_FOLDED_COPIES * own_bytes};
    IR_EACH_NODE_REVERSED (n, graph)
        schedule(&d, n);
    int64_t budget = SPARE_VISITS + (int64_t)VISITS_PER_NODE * d.pending.count;
    while (d.pending.count) {
        if (--budget < 0)
            return ir_fail(pc->ctx, QCC_INTERNAL_ERROR, pc->method->loc,
                           "rewriting @%s does not come to an end", pc->method->name);
        ir_node *n = d.pending.items[--d.pending.count];
        state_of(&d, n)->is_pending = false;
        if (!ir_has(n, IR_EFFECT) && !ir_is_used(n))
            remove_node(&d, n);
        else if (n->results.count)
            RT_TRY(visit(&d, n));
    }
    /* A fold gets no credit for an operand that is held elsewhere too, though it may have gone. */
    if (graph->folded_bytes > 0)
        graph->folded_bytes = rt_min(graph->folded_bytes, constant_bytes(pc) - own_bytes);
    return QCC_OK;
}

void pass_keep_guards(ir_node *n)
{
    if (n->guards.count)
        IR_PUSH(n->graph->arena, n->graph->expanded, n);
}

ir_value *pass_expand(pass_rewriter *rw, ir_node *n)
{
    if (!ir_expands(n))
        return NULL;
    pass_keep_guards(n);
    ir_build_expansion(rw->b, n, ir_args(rw->pc->arena, n), rw->results);
    return rw->results[0];
}
