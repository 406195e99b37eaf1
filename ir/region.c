#include "ir/region.h"

/* ---- Finding one's way ---- */

int ir_region_count(const ir_node *n)
{
    return (n->regions[0] != NULL) + (n->regions[1] != NULL);
}

int ir_carried_count(const ir_node *loop)
{
    return loop->op == &ir_op_loop ? loop->first_capture : 0;
}

ir_value *ir_param_for(const ir_graph *region, int operand)
{
    bool is_loop = region->owner->op == &ir_op_loop;
    return region->params.items[operand + (is_loop ? IR_FIRST_CARRIED_PARAM : 0)];
}

bool ir_is_bound_by(const ir_node *n, ir_dim dim)
{
    for (int i = 0; i < ir_binds(n)->count; i++)
        if (ir_binds(n)->dims[i] == dim)
            return true;
    return false;
}

static bool sizes_carried_value(const ir_node *loop, ir_dim symbol)
{
    for (int i = 0; i < ir_carried_count(loop); i++) {
        const ir_shape *shape = ir_shape_of(ir_param_for(loop->regions[0], i));
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dims[axis] == symbol)
                return true;
    }
    return false;
}

ir_dim ir_turns_symbol(const ir_node *loop)
{
    for (int i = 0; i < ir_binds(loop)->count; i++)
        if (!sizes_carried_value(loop, ir_binds(loop)->dims[i]))
            return ir_binds(loop)->dims[i];
    return NULL;
}

/* ---- Opening and closing ---- */

void ir_open_regions(ir_node *n)
{
    for (int r = 0; r < ir_region_count(n); r++) {
        ir_graph *region = n->regions[r];
        for (int i = n->first_capture; i < n->arg_count; i++)
            for (const ir_use *use; (use = ir_param_for(region, i)->uses);)
                ir_set_arg(use->user, (int)(use - use->user->args), ir_arg(n, i));
        region->params.count -= n->arg_count - n->first_capture;
    }
    ir_set_args(n, (ir_values){n->first_capture, ir_args(n->graph->arena, n).items});
}

typedef struct closer {
    ir_node *owner;
    ir_arena *arena;
    IR_LIST(ir_value *) args;
    ir_table stand_ins[IR_MAX_REGIONS]; /* By outer value. */
} closer;

static bool is_inside(const ir_graph *region, const ir_value *value)
{
    if (value->node)
        return value->node->graph == region;
    return value->index < region->params.count && region->params.items[value->index] == value;
}

static void capture(closer *c, ir_value *value)
{
    IR_PUSH(c->arena, c->args, value);
    for (int r = 0; r < ir_region_count(c->owner); r++)
        *ir_pointer_place(&c->stand_ins[r], value) =
            ir_add_param(c->owner->regions[r], value->type, value->name);
}

/* Passes know a weight by its being a constant, or the `dequantize` of some. */
static bool moves_inside(const ir_value *value)
{
    const ir_node *n = value->node;
    bool moves = n && (n->constant || n->op == &ir_op_dequantize);
    for (int i = 0; moves && i < n->arg_count; i++)
        moves = ir_peek_constant(ir_arg(n, i));
    return moves;
}

static ir_value *copy_inside(closer *c, int r, const ir_node *n)
{
    ir_value *args[IR_MAX_OPERANDS];
    ir_builder b = {c->owner->regions[r], c->owner->regions[r]->first};
    for (int i = 0; i < n->arg_count; i++)
        args[i] = ir_result(ir_build_like(&b, ir_arg(n, i)->node, IR_NO_ARGS, NULL), 0);
    return ir_result(ir_build_like(&b, n, (ir_values){n->arg_count, args}, NULL), 0);
}

static ir_value *stand_in(closer *c, int r, ir_value *value)
{
    ir_graph *region = c->owner->regions[r];
    if (value->type == region->params.items[0]->type) /* No two modules have one type. */
        return region->params.items[0];
    void **place = ir_pointer_place(&c->stand_ins[r], value);
    if (!*place && moves_inside(value))
        *place = copy_inside(c, r, value->node);
    if (!*place)
        capture(c, value);
    return *place;
}

void ir_close_regions(ir_node *n)
{
    ir_arena *arena = ir_arena_new(n->graph->arena);
    closer c = {n, arena, .stand_ins = {{arena}, {arena}}};
    n->first_capture = n->arg_count;
    for (int i = 0; i < n->arg_count; i++)
        IR_PUSH(arena, c.args, ir_arg(n, i));
    for (int r = 0; r < ir_region_count(n); r++) {
        n->regions[r]->owner = n;
        IR_EACH_NODE (inner, n->regions[r])
            for (int i = 0; i < inner->arg_count; i++)
                if (!is_inside(n->regions[r], ir_arg(inner, i)))
                    ir_set_arg(inner, i, stand_in(&c, r, ir_arg(inner, i)));
    }
    ir_set_args(n, IR_VALUES(c.args));
    ir_arena_free(arena);
}

static bool is_needed(const ir_node *n, const ir_value *result)
{
    bool needed = result->uses != NULL;
    for (int axis = 0; axis < ir_shape_of(result)->rank; axis++)
        needed |= ir_is_bound_by(n, ir_shape_of(result)->dims[axis]);
    return needed;
}

static void keep_returned(ir_graph *region, ir_values results, ir_arena *arena)
{
    ir_value **kept = IR_ARRAY(arena, ir_value *, results.count);
    for (int i = 0; i < results.count; i++)
        kept[i] = ir_arg(region->last, results.items[i]->index);
    ir_set_args(region->last, (ir_values){results.count, kept});
    ir_remove_dead_nodes(region);
}

void ir_drop_unused_results(ir_node *n)
{
    int kept = 0;
    for (int i = 0; i < n->results.count; i++)
        if (is_needed(n, ir_result(n, i)))
            n->results.items[kept++] = ir_result(n, i);
    if (kept == n->results.count)
        return;
    n->results.count = kept;
    ir_arena *arena = ir_arena_new(n->graph->arena);
    for (int r = 0; r < ir_region_count(n); r++)
        keep_returned(n->regions[r], IR_VALUES(n->results), arena);
    ir_arena_free(arena);
    n->declared.count = 0;
    for (int i = 0; i < kept; i++) {
        ir_result(n, i)->index = i;
        IR_PUSH(n->graph->arena, n->declared, ir_result(n, i)->type);
    }
    ir_open_regions(n);
    ir_close_regions(n);
}

/* ---- Building ---- */

ir_builder ir_begin_branch(const ir_builder *outer)
{
    ir_graph *region = ir_graph_new(outer->graph->ctx, outer->graph->arena);
    const ir_value *self = outer->graph->params.items[0];
    ir_add_param(region, self->type, self->name);
    return (ir_builder){region, NULL, outer->loc, outer->name, outer->status};
}

ir_builder ir_begin_loop_body(const ir_builder *outer)
{
    ir_builder body = ir_begin_branch(outer);
    ir_add_param(body.graph, ir_tensor_type(body.graph->ctx, QCC_I64, (ir_shape){0}), "turn");
    return body;
}

void ir_discard_region(ir_graph *region)
{
    IR_EACH_NODE (n, region)
        ir_set_args(n, IR_NO_ARGS);
    ir_graph_free(region);
}

void ir_fail_branch(ir_builder *branch, const char *message, ir_types types, const ir_attr *binds)
{
    ir_graph *region = branch->graph;
    ir_table zeros = {region->arena};
    for (int i = 0; i < binds->count; i++)
        *ir_pointer_place(&zeros, binds->dims[i]) = (void *)ir_dim_const(region->ctx, 0);
    ir_build_node(branch, &ir_op_fail, IR_NO_ARGS, IR_ATTRS({"message", .text = message}));
    ir_value **results = IR_ARRAY(region->arena, ir_value *, types.count);
    for (int i = 0; i < types.count; i++) {
        const ir_type *type = ir_type_substitute(region->ctx, types.items[i], &zeros);
        results[i] = ir_expand(branch, ir_scalar(branch, type->dtype, 0), type->shape);
    }
    ir_return(branch, (ir_values){types.count, results});
}
