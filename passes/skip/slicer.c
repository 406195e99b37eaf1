#include "passes/skip/slicer.h"

#include "ir/infer.h"
#include "ir/ops/attention.h"
#include "passes/lower/masks.h"
#include "passes/rewrite.h"

typedef struct demand {
    pass_cut cut;
    const ir_use *unheard; /* Steps through the value's uses, once for each demand. */
    bool is_whole, is_sliced;
    ir_value *slice;
} demand;

pass_slicer pass_slicer_new(ir_arena *arena)
{
    return (pass_slicer){arena, .summed = {arena}, .demands = {arena}};
}

/* ---- Planning ---- */

static bool is_agreed(const demand *d)
{
    return d && !d->unheard && !d->is_whole;
}

void pass_demand(pass_slicer *s, const ir_value *value, const pass_cut *cut)
{
    if (!cut->count || !value->node || value->node->results.count != 1)
        return;
    void **place = ir_pointer_place(&s->demands, value);
    if (!*place)
        *place = ir_copy(s->arena, &(demand){*cut, value->uses}, 1, sizeof(demand));
    demand *d = *place;
    d->is_whole |= !pass_same_cut(&d->cut, cut) || !pass_cut_fits(cut, value);
    d->unheard = d->unheard->next;
    s->waiting += is_agreed(d);
}

static bool is_lookup(const pass_slicer *s, const ir_node *n)
{
    const rt_tensor *table = n->op == &ir_op_index_select ? ir_peek_constant(ir_arg(n, 0)) : NULL;
    return s->slices_lookups && table && table->count > 0;
}

static bool can_slice(const pass_slicer *s, const ir_node *n, const pass_cut *cut)
{
    const pass_window *summed = ir_pointer_find(&s->summed, n);
    if (is_lookup(s, n))
        return pass_operand_cut(n, cut, 1).count == cut->count;
    if (!summed)
        return pass_can_cut(n, cut);
    if (n->op != &ir_op_softmax)
        return cut->count < PASS_MOST_PARTS && pass_can_cut(n, cut);
    const pass_part *part = pass_part_on(cut, (int)ir_int_attr(n, "axis"));
    return part && part->window == summed && part->axis_size == summed->whole;
}

/* The axis of an operand that a matmul or an attention sums along; negative if it has none. */
static int summed_axis(const ir_node *n, int index)
{
    const ir_shape *shape = ir_arg_shape(n, index);
    if (n->op == &ir_op_matmul)
        return shape->rank - 1 - index;
    if (n->op != &ir_op_attention || index == IR_QUERIES)
        return -1;
    if (index <= IR_VALUES)
        return shape->rank - 2;
    return ir_dim_is(ir_last_dim(ir_ctx(n), shape), 1) ? -1 : shape->rank - 1;
}

static pass_cut operand_cut(const pass_slicer *s, const ir_node *n, const pass_cut *cut, int index)
{
    pass_cut own = pass_operand_cut(n, cut, index);
    const pass_window *summed = ir_pointer_find(&s->summed, n);
    if (summed && summed_axis(n, index) >= 0)
        pass_cut_axis(ir_ctx(n), &own, summed_axis(n, index), summed);
    return own;
}

void pass_plan_slices(pass_slicer *s, ir_node *last)
{
    for (ir_node *n = last; s->waiting > 0; n = n->previous) {
        demand *d = n->results.count ? ir_pointer_find(&s->demands, ir_result(n, 0)) : NULL;
        if (!is_agreed(d))
            continue;
        s->waiting--;
        d->is_sliced = can_slice(s, n, &d->cut);
        if (!d->is_sliced)
            continue;
        IR_PUSH(s->arena, s->sliced, n);
        for (int i = 0; i < n->arg_count && !is_lookup(s, n); i++) {
            pass_cut own = operand_cut(s, n, &d->cut, i);
            pass_demand(s, ir_arg(n, i), &own);
        }
    }
}

const pass_cut *pass_cut_of(const pass_slicer *s, const ir_value *value)
{
    const demand *d = ir_pointer_find(&s->demands, value);
    return d && d->is_sliced ? &d->cut : NULL;
}

/* ---- Building ---- */

/* Bounds the chain of views and casts that is built again for a cut. */
enum { DEEPEST_REPEAT = 16 };

static ir_value *slice_of(const pass_slicer *s, ir_builder *b, ir_value *value, const pass_cut *cut,
                          int depth);

static ir_value *build_slice(const pass_slicer *s, ir_builder *b, const ir_node *n,
                             const pass_cut *cut, int depth)
{
    ir_value **args = IR_ARRAY(s->arena, ir_value *, n->arg_count);
    for (int i = 0; i < n->arg_count; i++) {
        pass_cut own = operand_cut(s, n, cut, i);
        args[i] = slice_of(s, b, ir_arg(n, i), &own, depth);
    }
    return pass_build_cut(b, n, cut, (ir_values){n->arg_count, args});
}

/* Cutting a view, a cast or a mask could force it to be stored, which it otherwise never is. */
static bool is_cheaper_to_repeat(const ir_value *value)
{
    const ir_node *n = value->node;
    return n && (n->op->view || n->op == &ir_op_cast || pass_is_mask(value));
}

static ir_value *slice_of(const pass_slicer *s, ir_builder *b, ir_value *value, const pass_cut *cut,
                          int depth)
{
    const demand *d = ir_pointer_find(&s->demands, value);
    if (d && d->is_sliced)
        return d->slice;
    if (cut->count && depth < DEEPEST_REPEAT && is_cheaper_to_repeat(value) &&
        pass_cut_fits(cut, value) && pass_can_cut(value->node, cut))
        return build_slice(s, b, value->node, cut, depth + 1);
    return pass_apply_cut(b, value, cut);
}

ir_value *pass_slice_of(const pass_slicer *s, ir_builder *b, ir_value *value, const pass_cut *cut)
{
    return slice_of(s, b, value, cut, 0);
}

/* The lookup's indices, plus zeros from a table of the same length, which fails as it would. */
static ir_value *checked_indices(ir_builder *b, const ir_node *lookup)
{
    ir_value *indices = ir_arg(lookup, 1);
    ir_shape rows = {1, {ir_arg_shape(lookup, 0)->dims[ir_int_attr(lookup, "axis")]}};
    ir_builder blamed = {b->graph, b->before, lookup->loc, lookup->name, b->status};
    ir_value *zeros = ir_expand(&blamed, ir_scalar_like(&blamed, indices, 0), rows);
    zeros = ir_build(&blamed, &ir_op_index_select, IR_ARGS(zeros, indices),
                     IR_ATTRS(*ir_attr_of(lookup, "wrap")));
    b->status = blamed.status;
    return IR_BUILD(b, add, indices, zeros);
}

static ir_value *build_lookup(ir_builder *b, ir_builder *outer, const ir_node *n,
                              const pass_cut *cut)
{
    pass_cut own = pass_operand_cut(n, cut, 1);
    ir_value *indices = pass_apply_cut(b, checked_indices(outer, n), &own);
    if (outer->status != QCC_OK)
        b->status = outer->status;
    return pass_build_cut(b, n, cut, IR_ARGS(ir_arg(n, 0), indices));
}

void pass_build_slices(pass_slicer *s, ir_builder *b, ir_builder *outer)
{
    for (int i = s->sliced.count - 1; i >= 0; i--) {
        const ir_node *n = s->sliced.items[i];
        demand *d = ir_pointer_find(&s->demands, ir_result(n, 0));
        ir_builder own = {b->graph, b->before, n->loc, n->name, b->status};
        d->slice = is_lookup(s, n) ? build_lookup(&own, outer, n, &d->cut)
                                   : build_slice(s, &own, n, &d->cut, 0);
        b->status = own.status;
    }
}

void pass_retire(ir_node *n)
{
    pass_keep_guards(n);
    ir_remove_node(n);
}

void pass_retire_sliced(const pass_slicer *s)
{
    for (int i = 0; i < s->sliced.count; i++)
        if (!ir_is_used(s->sliced.items[i]))
            pass_retire(s->sliced.items[i]);
}
