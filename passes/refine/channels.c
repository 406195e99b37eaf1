#include "passes/refine/channels.h"

#include "passes/quantize/choose/roles.h"
#include "passes/quantize/observe/observers.h"

/* Past this, an axis is more likely a flattened image than channels. */
enum { MOST_CHANNELS = 1 << 16 };

static int64_t width_of(const ir_value *x)
{
    const ir_shape *shape = ir_shape_of(x);
    bool fits = x->type->kind == IR_TENSOR && x->type->dtype == QCC_F32 &&
                (shape->rank == 2 || shape->rank == 4) && ir_dim_is_const(shape->dims[1]);
    return fits && shape->dims[1]->constant <= MOST_CHANNELS ? shape->dims[1]->constant : 0;
}

int64_t pass_channel_count(const pass_channels *c, const ir_value *x)
{
    return x->id < c->value_count && c->of_value[x->id] ? width_of(x) : 0;
}

pass_class *pass_class_of(const pass_channels *c, const ir_value *x, int64_t channel)
{
    pass_class *at = &c->of_value[x->id][channel];
    for (; at->parent; at = at->parent)
        if (at->parent->parent)
            at->parent = at->parent->parent;
    return at;
}

bool pass_read_scaler(const pass_context *pc, ir_node *n, pass_weighted *out)
{
    return pass_read_layer(n, out) && pass_is_refined_static(pc, out) &&
           ir_shape_of(ir_arg(n, 0))->rank == out->weight->rank;
}

static void fix(const pass_channels *c, const ir_value *x)
{
    for (int64_t i = 0, count = pass_channel_count(c, x); i < count; i++)
        pass_class_of(c, x, i)->fixed = true;
}

static void add_classes(pass_channels *c, const ir_value *x)
{
    c->of_value[x->id] = IR_ARRAY(c->pc->arena, pass_class, width_of(x));
}

/* Joins the channels of `x` to the channels of `y` from `first` on. */
static void join(const pass_channels *c, const ir_value *x, const ir_value *y, int64_t first)
{
    bool known = pass_channel_count(c, x) > 0;
    for (int64_t i = 0, count = width_of(x); i < count; i++) {
        pass_class *to = pass_class_of(c, y, first + i);
        pass_class *from = known ? pass_class_of(c, x, i) : &(pass_class){.fixed = true};
        if (from == to)
            continue;
        to->fixed |= from->fixed;
        from->parent = to;
    }
}

/* Whether scaling a channel of the first operand scales that channel of the result, and no more. */
static bool passes_factors(const ir_node *n)
{
    const ir_shape *from = ir_shape_of(ir_arg(n, 0)), *to = ir_shape_of(ir_result(n, 0));
    if (width_of(ir_arg(n, 0)) != width_of(ir_result(n, 0)) || from->dims[0] != to->dims[0])
        return false;
    if (n->op == &ir_op_pad)
        return pass_role_of(n) != IR_STAYS_FLOAT && ir_dim_is(ir_attr_of(n, "before")->dims[1], 0);
    if (n->op == &ir_op_resize)
        return !ir_arg(n, 1) ||
               (ir_constant_of(ir_arg(n, 1)) && rt_get_real(ir_constant_of(ir_arg(n, 1)), 1) == 1);
    return n->op == &ir_op_relu || n->op == &ir_op_leaky_relu || n->op == &ir_op_max_pool2d ||
           n->op == &ir_op_reshape || pass_role_of(n) == IR_AVERAGES;
}

static bool joins_channels(const ir_node *n)
{
    return n->op == &ir_op_cat && ir_int_attr(n, "axis") == 1;
}

static void follow_cat(pass_channels *c, const ir_node *n)
{
    add_classes(c, ir_result(n, 0));
    int64_t first = 0;
    for (int i = 0; i < n->arg_count; i++) {
        join(c, ir_arg(n, i), ir_result(n, 0), first);
        first += width_of(ir_arg(n, i));
    }
}

static bool is_channelwise_sum(const ir_node *n)
{
    bool fits = n->op == &ir_op_add || n->op == &ir_op_sub;
    for (int i = 0; fits && i < 2; i++)
        fits = ir_shape_of(ir_arg(n, i))->rank == ir_shape_of(ir_result(n, 0))->rank &&
               width_of(ir_arg(n, i)) == width_of(ir_result(n, 0));
    return fits;
}

static bool has_fixed_parts(const ir_node *cat)
{
    for (int i = 0; i < cat->arg_count; i++)
        if (!ir_dim_is_const(ir_shape_of(ir_arg(cat, i))->dims[1]))
            return false;
    return true;
}

/* Gives the result its classes. Returns how many of the first operands may be scaled. */
static int follow(pass_channels *c, ir_node *n)
{
    const ir_value *y = n->results.count == 1 ? ir_result(n, 0) : NULL;
    pass_weighted l;
    if (!y || !width_of(y) || !n->arg_count)
        return 0;
    if (pass_read_scaler(c->pc, n, &l)) {
        add_classes(c, y);
        return 1;
    }
    if (joins_channels(n) && has_fixed_parts(n)) {
        follow_cat(c, n);
        return n->arg_count;
    }
    if (is_channelwise_sum(n)) {
        add_classes(c, y);
        for (int i = 0; i < 2; i++)
            join(c, ir_arg(n, i), y, 0);
        return 2;
    }
    int index = pass_channels_of(n) != NULL;
    if (!index && !passes_factors(n))
        return 0;
    c->of_value[y->id] = c->of_value[ir_arg(n, index)->id];
    return index + 1;
}

static void add_source(pass_channels *c, ir_value *x)
{
    if (!width_of(x) || c->of_value[x->id])
        return;
    add_classes(c, x);
    IR_PUSH(c->pc->arena, c->crossings, (pass_crossing){x});
}

/* A `mul` of its own would cost a pass over memory, but that of an elementwise op's is free. */
static void add_sink(pass_channels *c, ir_node *n, int operand)
{
    ir_value *x = ir_arg(n, operand);
    if (!pass_channel_count(c, x))
        return;
    bool is_float_layer = n->op->role == IR_WEIGHTED && !pass_observer_of(ir_arg(n, 1)->node);
    if (ir_has(n, IR_ELEMENTWISE) || n->op == &ir_op_batch_norm || is_float_layer)
        IR_PUSH(c->pc->arena, c->crossings, (pass_crossing){x, n, operand});
    else
        fix(c, x);
}

pass_channels pass_find_channels(const pass_context *pc)
{
    const ir_graph *graph = pc->method->graph;
    pass_channels c = {pc, IR_ARRAY(pc->arena, pass_class *, graph->value_count),
                       graph->value_count};
    for (int i = 1; i < graph->params.count; i++)
        add_source(&c, graph->params.items[i]);
    IR_EACH_NODE (n, graph) {
        for (int i = follow(&c, n); i < n->arg_count; i++)
            add_sink(&c, n, i);
        if (n->results.count == 1 && !n->constant && !pass_observer_of(n))
            add_source(&c, ir_result(n, 0));
    }
    return c;
}
