#include "ir/placement.h"

#include "ir/module.h"
#include "ir/ops/custom.h"
#include "ir/region.h"

typedef struct placer {
    ir_context *ctx;
    ir_arena *arena;
    ir_placement result;
    int *bound_before; /* By node: how many symbols the graph has bound by then. */
} placer;

static ir_place *place_of(const placer *p, const ir_value *value)
{
    return &p->result.places[value->id];
}

static void place_densely(placer *p, const ir_value *value)
{
    if (!place_of(p, value)->root)
        *place_of(p, value) = (ir_place){value, ir_dense_view(p->ctx, ir_shape_of(value))};
}

static void add_misfit(placer *p, const ir_use *use)
{
    IR_PUSH(p->arena, p->result.misfits, use);
}

/* ---- From users to kernels ---- */

/* A kernel cannot write to memory whose sizes are not known yet. */
static bool knows_as_much(const placer *p, const ir_value *value, const ir_node *user)
{
    return value->node && p->bound_before[value->node->id] == p->bound_before[user->id];
}

static bool can_write_anywhere(const ir_value *value)
{
    const ir_node *n = value->node;
    return n->op == &ir_op_cat || (n->op == &ir_op_fused && !n->body->first->op->routine);
}

/* A permute that keeps rows whole, and is the only user of a kernel's result. */
static bool dictates_order(const placer *p, const ir_node *n)
{
    if (n->op != &ir_op_permute || !knows_as_much(p, ir_arg(n, 0), n))
        return false;
    const ir_attr *axes = ir_attr_of(n, "axes");
    return axes->count && axes->ints[axes->count - 1] == axes->count - 1 &&
           can_write_anywhere(ir_arg(n, 0)) && ir_only_user(ir_arg(n, 0));
}

static void place_permuted_operand(placer *p, const ir_node *n)
{
    const ir_place *result = place_of(p, ir_result(n, 0));
    ir_place operand = {result->root, {*ir_shape_of(ir_arg(n, 0)), result->view.offset}};
    for (int i = 0; i < operand.view.shape.rank; i++)
        operand.view.strides[ir_attr_of(n, "axes")->ints[i]] = result->view.strides[i];
    *place_of(p, ir_arg(n, 0)) = operand;
}

static void place_joined_operands(placer *p, const ir_node *n)
{
    ir_place rest = *place_of(p, ir_result(n, 0));
    for (int i = 0; i < n->arg_count; i++) {
        const ir_value *arg = ir_arg(n, i);
        ir_view part = ir_view_take(p->ctx, &rest.view, ir_int_attr(n, "axis"), ir_shape_of(arg));
        if (!place_of(p, arg)->root && knows_as_much(p, arg, n) &&
            (can_write_anywhere(arg) || dictates_order(p, arg->node)))
            *place_of(p, arg) = (ir_place){rest.root, part};
        else
            add_misfit(p, &n->args[i]);
    }
}

static void place_backward(placer *p, const ir_node *n)
{
    if (n->op == &ir_op_cat) {
        place_densely(p, ir_result(n, 0));
        place_joined_operands(p, n);
    } else if (dictates_order(p, n)) {
        place_densely(p, ir_result(n, 0));
        place_permuted_operand(p, n);
    }
}

/* ---- From operands to users ---- */

static void place_view(placer *p, const ir_node *n)
{
    ir_place place = *place_of(p, ir_arg(n, 0));
    if (n->op->view(n, &place.view))
        *place_of(p, ir_result(n, 0)) = (ir_place){place.root, place.view};
    else
        add_misfit(p, &n->args[0]);
}

static bool suits(ir_context *ctx, ir_view view, const ir_use *use)
{
    const ir_op *op = use->user->op;
    unsigned needs = ir_operand_at(op, (int)(use - use->user->args))->flags;
    if (needs & IR_DENSE || op->routine || op->view)
        return ir_view_is_dense(ctx, &view);
    if (needs & IR_MATRIX && !ir_view_as_matrix(ctx, &view))
        return false;
    return !(needs & (IR_MATRIX | IR_DENSE_ROWS)) || ir_view_has_dense_rows(&view);
}

static void check_kernel_operand(placer *p, const ir_node *n, int index)
{
    IR_EACH_USE (use, n->body->params.items[index])
        if (!suits(p->ctx, place_of(p, ir_arg(n, index))->view, use)) {
            add_misfit(p, &n->args[index]);
            return;
        }
}

/* Whatever is not a kernel reads dense memory. A region takes a capture to be all of its root. */
static void check_plain_operand(placer *p, const ir_node *n, int index)
{
    const ir_place *place = place_of(p, ir_arg(n, index));
    bool is_capture = n->regions[0] && index >= n->first_capture;
    if (!ir_view_is_dense(p->ctx, &place->view) ||
        (is_capture && !ir_dim_is(place->view.offset, 0)))
        add_misfit(p, &n->args[index]);
}

bool ir_is_step(const ir_node *n)
{
    return n->op == &ir_op_fused || ir_is_on_host(n);
}

bool ir_passes_through(const ir_graph *region, int index)
{
    return region->owner && index < ir_carried_count(region->owner) &&
           ir_arg(region->last, index) == ir_param_for(region, index);
}

const ir_value *ir_touched(const ir_node *n, int index)
{
    return index < n->arg_count ? ir_arg(n, index) : ir_result(n, index - n->arg_count);
}

bool ir_is_computed(const ir_value *root)
{
    const ir_node *n = root->node;
    return n && (ir_is_step(n) || n->op->view || n->op == &ir_op_cat);
}

/* Memory that leaves the method must hold exactly that value, and leave only once. */
static void claim_exit(placer *p, const ir_use *use)
{
    const ir_place *place = place_of(p, use->value);
    ir_place *root = place_of(p, place->root);
    bool whole =
        ir_shape_count(p->ctx, &place->view.shape) == ir_shape_count(p->ctx, &root->view.shape);
    if (ir_is_computed(place->root) && !root->exit && whole &&
        ir_view_is_dense(p->ctx, &place->view))
        root->exit = use;
    else
        add_misfit(p, use);
}

/* A run copies what a region returns. In a loop it copies to the carried values, which therefore
 * cannot be what it copies from. */
static void check_region_result(placer *p, const ir_node *last, int index)
{
    const ir_graph *region = last->graph;
    const ir_value *root = place_of(p, ir_arg(last, index))->root;
    int carried = ir_carried_count(region->owner), position = root->index - IR_FIRST_CARRIED_PARAM;
    if (ir_passes_through(region, index))
        return;
    if (index < carried && !root->node && position >= 0 && position < carried)
        add_misfit(p, &last->args[index]);
    else
        check_plain_operand(p, last, index);
}

static bool stores_new_tensor(const ir_node *n)
{
    const ir_value *value = ir_arg(n, 1);
    return value->type->kind == IR_TENSOR && !ir_releases_attribute(n) &&
           !ir_peek_constant(value) && !ir_producer(value, &ir_op_get_attr);
}

static void place_forward(placer *p, const ir_node *n)
{
    if (n->op->view && !place_of(p, ir_result(n, 0))->root)
        place_view(p, n);
    for (int i = 0; i < n->results.count; i++)
        place_densely(p, ir_result(n, i));
    for (int i = 0; i < n->arg_count; i++) {
        if (n->op == &ir_op_fused)
            check_kernel_operand(p, n, i);
        else if (ir_is_on_host(n) || ir_has(n, IR_BINDS))
            check_plain_operand(p, n, i);
        else if (n->op == &ir_op_return && n->graph->owner)
            check_region_result(p, n, i);
        else if (n->op == &ir_op_return || n->op == &ir_op_linear_prepack ||
                 (n->op == &ir_op_set_attr && i == 1 && stores_new_tensor(n)))
            claim_exit(p, &n->args[i]);
    }
}

ir_placement ir_place_values(const ir_graph *graph, ir_arena *arena)
{
    placer p = {graph->ctx, arena, {IR_ARRAY(arena, ir_place, graph->value_count)}};
    for (int i = 0; i < graph->params.count; i++)
        place_densely(&p, graph->params.items[i]);
    p.bound_before = IR_ARRAY(arena, int, graph->node_count);
    for (const ir_node *n = graph->first; n && n->next; n = n->next)
        p.bound_before[n->next->id] = p.bound_before[n->id] + ir_binds(n)->count;
    IR_EACH_NODE_REVERSED (n, graph)
        place_backward(&p, n);
    IR_EACH_NODE (n, graph)
        place_forward(&p, n);
    return p.result;
}
