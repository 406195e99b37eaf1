/* Skips the padding at the end of each sample, in a model that classifies or pools.
 *
 * Tokens meet in two kinds of place: in attention, and in the *readers* that end the work on
 * tokens, by taking the first or by pooling them. If every one of those gives the last tokens a
 * weight of exactly 0, and their values are finite, then they only add zeros to the ends of sums.
 * All other terms keep their places, so leaving those tokens out changes no bit. Integer attention
 * never reads them anyway, and so needs no such proof.
 *
 * The work on tokens is moved into a loop over groups of samples, each cut to the length that it
 * needs. A run finds those lengths from the masks (masking.h). A sample whose mask allows no cut
 * just has the whole length, so there is no second copy of the graph to fall back on. */
#include "ir/infer.h"
#include "ir/ops/attention.h"
#include "passes/pass.h"
#include "passes/skip/bounds.h"
#include "passes/skip/groups.h"
#include "passes/skip/masking.h"
#include "passes/skip/zero_signs.h"

#include <math.h>

typedef struct reader {
    ir_node *node;
    pass_cut cut;   /* Of its first operand. */
    int batch_axis; /* Of its result. */
} reader;

typedef struct skipper {
    ir_graph *graph;
    ir_arena *arena;
    const unsigned char *origins;
    pass_window samples, tokens;
    pass_slicer slicer;
    IR_LIST(ir_node *) softmaxes, products; /* Of attention in float. */
    IR_LIST(ir_node *) attentions;
    const ir_node *last_attention; /* Of either kind. */
    IR_LIST(pass_masking) maskings;
    IR_LIST(reader) readers;
    IR_LIST(ir_node *) followers; /* The nodes that depend on a reader, in order. */
    ir_dim least_length;          /* For the readers that take fixed tokens. */
    double bounds[2];             /* On the data of the maskings, for each way of hiding. */
} skipper;

/* ---- Attention ---- */

static int last_axis(const ir_value *x)
{
    return ir_shape_of(x)->rank - 1;
}

/* Looks past reshapes that keep each row, as in merging samples and heads. */
static const ir_value *before_reshapes(const ir_value *x)
{
    for (const ir_node *n; (n = ir_producer(x, &ir_op_reshape)); x = ir_arg(n, 0))
        if (ir_arg_shape(n, 0)->rank == 0 ||
            ir_last_dim(ir_ctx(n), ir_arg_shape(n, 0)) != ir_last_dim(ir_ctx(n), ir_shape_of(x)))
            break;
    return x;
}

/* The softmax that gives these probabilities, some of which may since have been set to 0. */
static const ir_node *softmax_behind(const ir_value *probabilities)
{
    const ir_value *x = before_reshapes(probabilities);
    const ir_node *where = ir_producer(x, &ir_op_where);
    for (int i = 1; where && i <= 2; i++)
        if (ir_is_all(ir_arg(where, 3 - i), 0) &&
            ir_arg(where, i)->type == ir_result(where, 0)->type)
            x = ir_arg(where, i);
    return ir_producer(before_reshapes(x), &ir_op_softmax);
}

static void note_softmax(skipper *s, ir_node *n)
{
    const ir_value *scores = before_reshapes(ir_arg(n, 0));
    pass_masking m;
    if (ir_int_attr(n, "axis") != last_axis(ir_arg(n, 0)) ||
        !pass_find_masking(scores, last_axis(scores), PASS_BY_BEING_LOW, s->origins, &m))
        return;
    if (!s->tokens.whole)
        s->tokens.whole = ir_last_dim(ir_ctx(n), ir_shape_of(scores));
    IR_PUSH(s->arena, s->softmaxes, n);
    IR_PUSH(s->arena, s->maskings, m);
    *ir_pointer_place(&s->slicer.summed, n) = &s->tokens;
}

static void note_product(skipper *s, ir_node *n)
{
    const ir_node *softmax = softmax_behind(ir_arg(n, 0));
    if (!softmax || !ir_pointer_find(&s->slicer.summed, softmax) ||
        ir_arg_shape(n, 0)->dims[last_axis(ir_arg(n, 0))] != s->tokens.whole ||
        ir_arg_shape(n, 1)->dims[last_axis(ir_arg(n, 1)) - 1] != s->tokens.whole)
        return;
    IR_PUSH(s->arena, s->products, n);
    s->last_attention = n;
    *ir_pointer_place(&s->slicer.summed, n) = &s->tokens;
}

static void note_attention(skipper *s, ir_node *n)
{
    ir_shape scores = ir_scores_shape(n);
    ir_dim keys = scores.dims[scores.rank - 1];
    if (ir_has_cache(n) || !ir_arg(n, IR_MASK) ||
        s->origins[ir_arg(n, IR_MASK)->id] != PASS_FROM_INPUT ||
        (s->tokens.whole && keys != s->tokens.whole))
        return;
    s->tokens.whole = keys;
    IR_PUSH(s->arena, s->attentions, n);
    s->last_attention = n;
    *ir_pointer_place(&s->slicer.summed, n) = &s->tokens;
}

static bool find_attention(skipper *s)
{
    IR_EACH_NODE (n, s->graph) {
        if (n->op == &ir_op_softmax)
            note_softmax(s, n);
        else if (n->op == &ir_op_matmul)
            note_product(s, n);
        else if (n->op == &ir_op_attention)
            note_attention(s, n);
    }
    return s->last_attention && s->tokens.whole->high > 1;
}

/* ---- Readers ---- */

static bool pools(const ir_node *n)
{
    return (n->op == &ir_op_sum || n->op == &ir_op_amax) && ir_attr_of(n, "axes")->count == 1;
}

/* Where the tokens that a node takes end, if that is fixed and short of the last; else NULL. */
static ir_dim end_of_taken(const ir_node *n)
{
    pass_window taken;
    if (n->op == &ir_op_gather || !pass_window_read_by(n, &taken) || !ir_dim_is_const(taken.start))
        return NULL;
    if (n->op == &ir_op_index_select && rt_get_integer(ir_constant_of(ir_arg(n, 1)), 0) < 0)
        return NULL;
    ir_dim end = ir_dim_add(ir_ctx(n), taken.start, taken.size);
    return end != taken.whole && end->high < RT_MAX_ELEMENTS ? end : NULL;
}

/* Takes the batch to be the first axis but that of the tokens. If it is not, nothing is sliced. */
static bool add_reader(skipper *s, ir_node *n)
{
    ir_dim end = end_of_taken(n);
    if (!end && !pools(n))
        return false;
    const ir_shape *shape = ir_arg_shape(n, 0);
    int axis = (int)(end ? ir_int_attr(n, "axis") : ir_attr_of(n, "axes")->ints[0]);
    int batch_axis = axis == 0;
    pass_hiding hiding = n->op == &ir_op_sum ? PASS_BY_ZERO : PASS_BY_BEING_LOW;
    pass_masking m;
    if (shape->rank < 2 || shape->dims[axis] != s->tokens.whole ||
        (s->samples.whole && shape->dims[batch_axis] != s->samples.whole) ||
        (!end && !pass_find_masking(ir_arg(n, 0), axis, hiding, s->origins, &m)))
        return false;
    if (end)
        s->least_length = ir_dim_max(ir_ctx(n), s->least_length, end);
    else
        IR_PUSH(s->arena, s->maskings, m);
    s->samples.whole = shape->dims[batch_axis];
    /* After the tokens' axis, the batch moves by as many axes as the node adds or drops. */
    int shift = ir_shape_of(ir_result(n, 0))->rank - shape->rank;
    reader r = {n, .batch_axis = batch_axis ? 1 + shift : 0};
    pass_cut_axis(ir_ctx(n), &r.cut, axis, &s->tokens);
    if (!ir_dim_is(s->samples.whole, 1))
        pass_cut_axis(ir_ctx(n), &r.cut, batch_axis, &s->samples);
    IR_PUSH(s->arena, s->readers, r);
    return true;
}

/* Readers depend on the last attention, and not on each other. */
static bool find_readers(skipper *s)
{
    enum { AFTER_ATTENTION = 1, AFTER_READER = 2 };
    unsigned char *marks = IR_ARRAY(s->arena, unsigned char, s->graph->value_count);
    marks[ir_result(s->last_attention, 0)->id] = AFTER_ATTENTION;
    for (ir_node *n = s->last_attention->next; n; n = n->next) {
        unsigned char mark = 0;
        for (int i = 0; i < n->arg_count; i++)
            mark |= marks[ir_arg(n, i)->id];
        if (mark & AFTER_READER)
            IR_PUSH(s->arena, s->followers, n);
        else if (mark && add_reader(s, n))
            mark = AFTER_READER;
        for (int i = 0; i < n->results.count; i++)
            marks[ir_result(n, i)->id] = mark;
    }
    return s->readers.count > 0 && s->samples.whole->high > 0;
}

static ir_node *last_reader(const skipper *s)
{
    return s->readers.items[s->readers.count - 1].node;
}

/* The loop will stand at the last reader. This keeps only the followers that come before that, and
 * tells whether they can be moved. */
static bool find_early_followers(skipper *s)
{
    int count = 0;
    for (const ir_node *n = s->readers.items[0].node; n != last_reader(s); n = n->next) {
        if (ir_has(n, IR_EFFECT | IR_STATEFUL))
            return false;
        count += count < s->followers.count && n == s->followers.items[count];
    }
    s->followers.count = count;
    return true;
}

/* ---- Proving that no bit changes ---- */

static const pass_part *samples_in(const skipper *s, const ir_value *x)
{
    return pass_part_of(pass_cut_of(&s->slicer, x), &s->samples);
}

static bool is_sliced_by_sample(const skipper *s, const ir_value *x)
{
    return pass_cut_of(&s->slicer, x) && (samples_in(s, x) || ir_dim_is(s->samples.whole, 1));
}

/* Every use of every masked softmax must lie in the loop, sample by sample. */
static bool slices_all_attention(skipper *s)
{
    for (int i = 0; i < s->readers.count; i++)
        pass_demand(&s->slicer, ir_arg(s->readers.items[i].node, 0), &s->readers.items[i].cut);
    pass_plan_slices(&s->slicer, last_reader(s));
    for (int i = 0; i < s->softmaxes.count; i++)
        if (!pass_cut_of(&s->slicer, ir_result(s->softmaxes.items[i], 0)))
            return false;
    IR_EACH_ITEM (m, s->maskings)
        if (!is_sliced_by_sample(s, m->masked))
            return false;
    for (int i = 0; i < s->attentions.count; i++)
        if (!is_sliced_by_sample(s, ir_result(s->attentions.items[i], 0)))
            return false;
    return true;
}

/* A sum starts at +0, so it never gives -0. */
static bool keeps_signs_of_zeros(const skipper *s)
{
    const bool *unsure = pass_find_unsure_zeros(&s->slicer, s->graph);
    for (int i = 0; unsure && i < s->readers.count; i++) {
        const ir_node *n = s->readers.items[i].node;
        if (n->op != &ir_op_sum && unsure[ir_arg(n, 0)->id])
            return false;
    }
    return unsure != NULL;
}

/* A hidden token that could be infinite or NaN would spoil the others, even at a weight of 0. */
static bool hidden_tokens_are_bounded(skipper *s)
{
    if (!s->maskings.count)
        return true;
    const double *bounds = pass_bound_magnitudes(s->graph, &s->slicer.summed, s->arena);
    for (int i = 0; i < s->products.count; i++)
        if (isinf(bounds[ir_arg(s->products.items[i], 1)->id]))
            return false;
    IR_EACH_ITEM (m, s->maskings)
        s->bounds[m->hiding] =
            fmax(s->bounds[m->hiding], pass_shorten_masking(m, s->origins, bounds));
    return !isinf(s->bounds[PASS_BY_ZERO]) && !isinf(s->bounds[PASS_BY_BEING_LOW]);
}

/* ---- Rewriting ---- */

/* The layers of a model mostly share one mask. */
static bool repeats_last_masking(const skipper *s, const pass_masking *m)
{
    return m > s->maskings.items && pass_same_masking(m, m - 1) &&
           pass_same_cut(pass_cut_of(&s->slicer, m->masked), pass_cut_of(&s->slicer, m[-1].masked));
}

static ir_value *needed_lengths(const skipper *s, ir_builder *b)
{
    ir_value *lengths = ir_dim_value(b, QCC_I64, s->least_length);
    IR_EACH_ITEM (m, s->maskings) {
        if (repeats_last_masking(s, m))
            continue;
        ir_value *reach = pass_build_reach(b, m, s->bounds[m->hiding], samples_in(s, m->masked));
        lengths = IR_BUILD(b, maximum, lengths, ir_cast(b, reach, QCC_I64));
    }
    for (int i = 0; i < s->attentions.count; i++) {
        const ir_node *n = s->attentions.items[i];
        ir_value *reach = pass_build_attention_reach(b, n, samples_in(s, ir_result(n, 0)));
        lengths = IR_BUILD(b, maximum, lengths, ir_cast(b, reach, QCC_I64));
    }
    return ir_expand(b, lengths, (ir_shape){1, {s->samples.whole}});
}

static void read_in_loop(const skipper *s, pass_group_loop *loop, const reader *r)
{
    ir_builder *b = &loop->body;
    ir_value *tokens = pass_slice_of(&s->slicer, b, ir_arg(r->node, 0), &r->cut);
    ir_value *rows =
        ir_result(ir_build_like(b, r->node, IR_ARGS(tokens, ir_arg(r->node, 1)), NULL), 0);
    ir_shape shape = *ir_shape_of(ir_result(r->node, 0));
    for (int axis = r->batch_axis; axis > 0; axis--)
        shape.dims[axis] = shape.dims[axis - 1];
    shape.dims[0] = s->samples.whole;
    pass_gather_group(loop, ir_move_axis(b, rows, r->batch_axis, 0), shape);
}

static qcc_status move_down(ir_builder *b, ir_node *n, ir_arena *arena)
{
    const ir_node *moved = ir_build_like(b, n, ir_args(arena, n), NULL);
    RT_TRY(b->status);
    for (int i = 0; i < n->results.count; i++)
        ir_replace_uses(ir_result(n, i), ir_result(moved, i));
    ir_remove_node(n);
    return QCC_OK;
}

static qcc_status rewrite(skipper *s)
{
    ir_builder b = ir_builder_before(last_reader(s)->next);
    b.name = NULL;
    ir_value *lengths = needed_lengths(s, &b);
    pass_group_loop loop = pass_begin_groups(&b, s->arena, lengths, &s->samples, &s->tokens);
    pass_build_slices(&s->slicer, &loop.body, &b);
    for (int i = 0; i < s->readers.count; i++)
        read_in_loop(s, &loop, &s->readers.items[i]);
    ir_values results = pass_end_groups(&loop);
    for (int i = 0; i < results.count; i++) {
        const reader *r = &s->readers.items[i];
        ir_value *result = ir_move_axis(&b, results.items[i], 0, r->batch_axis);
        RT_TRY(b.status);
        ir_replace_uses(ir_result(r->node, 0), result);
        pass_retire(r->node);
    }
    for (int i = 0; i < s->followers.count; i++)
        RT_TRY(move_down(&b, s->followers.items[i], s->arena));
    RT_TRY(b.status);
    pass_retire_sliced(&s->slicer);
    ir_remove_dead_nodes(s->graph);
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    ir_graph *graph = pc->method->graph;
    ir_remove_dead_nodes(graph);
    skipper s = {graph, pc->arena, pass_find_origins(graph, pc->arena),
                 .slicer = pass_slicer_new(pc->arena), .least_length = ir_dim_const(pc->ctx, 0)};
    s.slicer.slices_lookups = true;
    bool applies = find_attention(&s) && find_readers(&s) && find_early_followers(&s) &&
                   slices_all_attention(&s) && keeps_signs_of_zeros(&s) &&
                   hidden_tokens_are_bounded(&s);
    return applies ? rewrite(&s) : QCC_OK;
}

const pass pass_skip_padding = {
    .name = "skip-padding",
    .doc =
        "In a model that classifies or pools its tokens, runs the samples in groups of about the "
        "same length, without the tokens at their ends that a mask is sure to hide.",
    .is_public = true,
    .whole_method = true,
    .run = run,
};
