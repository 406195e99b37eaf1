#include "passes/quantize/observers.h"

#include "ir/infer.h"
#include "ir/interpret.h"
#include "ir/ops/reduce.h"

#include <math.h>
#include <string.h>

/* The two ends of a range are treated alike. */
static const struct end {
    const char *name;
    float start;
    const ir_op *reduce, *merge;
} ends[2] = {
    {"min", INFINITY, &ir_op_amin, &ir_op_minimum},
    {"max", -INFINITY, &ir_op_amax, &ir_op_maximum},
};

/* The builder for a new method, whose nodes are blamed on the observed layer. */
static ir_builder start_method(const ir_builder *site, ir_module *observer, const char *name)
{
    return (ir_builder){ir_add_method(observer, name)->graph, .loc = site->loc, .name = site->name};
}

static ir_value *self_of(const ir_builder *b)
{
    return b->graph->params.items[0];
}

/* Gives the observer its state, and the method that restores it. */
static qcc_status add_state(const ir_builder *site, ir_module *observer, int rank, int64_t channels)
{
    ir_builder b = start_method(site, observer, "reset");
    for (const struct end *end = ends; end < ends + 2; end++) {
        rt_tensor *start = ir_tensor_new(b.graph->arena, QCC_F32, rank, &channels);
        for (int64_t i = 0; i < start->count; i++)
            ((float *)start->data)[i] = end->start;
        ir_add_attribute(observer, end->name, ir_type_of_tensor(observer->ctx, start), start);
        ir_set_attr(&b, self_of(&b), end->name, ir_constant(&b, start));
    }
    ir_return(&b, IR_NO_ARGS);
    return b.status;
}

/* The observed type, with a symbol of the observer's own for each size that is not fixed. */
static const ir_type *parameter_type(ir_context *ctx, const ir_type *observed)
{
    ir_shape shape = observed->shape;
    for (int i = 0; i < shape.rank; i++)
        if (!ir_dim_is_const(shape.dims[i]))
            shape.dims[i] = ir_dim_symbol(ctx, ir_format(ctx->arena, "size%d", i));
    return ir_tensor_type(ctx, QCC_F32, shape);
}

static qcc_status add_forward(const ir_builder *site, ir_module *observer, const ir_type *type,
                              bool per_channel)
{
    ir_builder b = start_method(site, observer, "forward");
    ir_value *x = ir_add_param(b.graph, parameter_type(observer->ctx, type), "x");
    for (const struct end *end = ends; end < ends + 2; end++) {
        ir_value *known = ir_get_attr(&b, self_of(&b), end->name);
        ir_value *seen = ir_reduce_axes(&b, end->reduce, x, per_channel ? ~1U : ~0U, false);
        ir_value *merged = ir_build(&b, end->merge, IR_ARGS(known, seen), IR_NO_ATTRS);
        ir_set_attr(&b, self_of(&b), end->name, merged);
    }
    ir_return(&b, IR_ARGS(x));
    return b.status;
}

static qcc_status add_calculate_qparams(const ir_builder *site, ir_module *observer,
                                        const pass_observer_spec *spec)
{
    ir_builder b = start_method(site, observer, "calculate_qparams");
    ir_value *low = ir_get_attr(&b, self_of(&b), "min");
    ir_value *high = ir_get_attr(&b, self_of(&b), "max");
    ir_node *n = ir_build_node(&b, &ir_op_choose_qparams, IR_ARGS(low, high),
                               IR_ATTRS(IR_INT("rule", spec->rule), IR_INT("dtype", spec->dtype),
                                        IR_INT("reduce_range", spec->reduce_range)));
    ir_return(&b, IR_ARGS(ir_result(n, 0), ir_result(n, 1)));
    return b.status;
}

static qcc_status define_min_max(const ir_builder *site, ir_module *observer, const ir_type *type,
                                 const pass_observer_spec *spec)
{
    observer->observer = spec->per_channel ? "PerChannelMinMax" : "MinMax";
    int64_t channels = spec->per_channel ? type->shape.dims[0]->constant : 1;
    RT_TRY(add_state(site, observer, spec->per_channel, channels));
    RT_TRY(add_forward(site, observer, type, spec->per_channel));
    return add_calculate_qparams(site, observer, spec);
}

ir_value *pass_observe_value(ir_builder *b, ir_value *self, ir_value *x,
                             const pass_observer_spec *spec)
{
    if (b->status != QCC_OK)
        return NULL;
    ir_module *owner = self->type->module;
    const char *name = ir_format(owner->ctx->arena, "observer_%d", owner->modules.count);
    ir_module *observer = ir_module_new(owner->ctx, owner, ir_free_member_name(owner, name));
    observer->loc = b->loc;
    b->status = define_min_max(b, observer, x->type, spec);
    ir_value *module = ir_get_attr(b, self, observer->name);
    return ir_build(b, &ir_op_call_method, IR_ARGS(module, x), IR_ATTRS(IR_MEMBER("forward")));
}

ir_module *pass_observer_of(const ir_node *n)
{
    if (!n || n->op != &ir_op_call_method || n->arg_count != 2 || n->results.count != 1)
        return NULL;
    const ir_method *callee = ir_callee_of(n);
    bool keeps_type = ir_same_storage(ir_arg(n, 1)->type, ir_result(n, 0)->type);
    bool observes = callee->owner->observer && strcmp(callee->name, "forward") == 0;
    return observes && keeps_type ? callee->owner : NULL;
}

qcc_status pass_call_observer(const ir_node *n, const char *name, ir_arena *arena, rt_tensor *arg,
                              rt_tensor **results, int result_count)
{
    const ir_module *observer = pass_observer_of(n);
    const ir_method *method = ir_find_method(observer, name);
    if (!method || method->graph->params.count != (arg ? 2 : 1) ||
        method->graph->last->arg_count != result_count)
        return ir_invalid(n, "expected observer @%s to have a method @%s with %d results",
                          observer->name, name, result_count);
    return ir_interpret(method, &arg, arena, results);
}
