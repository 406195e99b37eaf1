/* What `insert-quant-dequant` and `fold-prepack` do to a weight at compile time, as a method. */
#include "ir/infer.h"
#include "passes/quantize/choose/known.h"
#include "passes/quantize/observe/observers.h"
#include "passes/self_quantizing/helpers.h"

typedef struct quantized_weight {
    const ir_attribute *source;
    ir_value *codes, *scale, *zero_point; /* In @quantize_M. */
} quantized_weight;

typedef struct converter {
    pass_context *pc;
    pass_known known;
    ir_builder packer; /* Appends to @quantize_M. */
    ir_table by_observer;
    IR_LIST(const quantized_weight *) weights;
    int layer_count;
} converter;

/* ---- @quantize_M ---- */

static qcc_status quantize_weight(ir_builder *b, const ir_node *call, quantized_weight *w)
{
    const ir_node *read = ir_producer(ir_arg(call, 1), &ir_op_get_attr);
    if (!read)
        return ir_invalid(call, "expected the observed weight to be an attribute");
    w->source = ir_attribute_of(read);
    ir_value *observer = pass_reach_module(b, pass_observer_of(call));
    const ir_node *qparams = ir_build_node(b, &ir_op_call_method, IR_ARGS(observer),
                                           IR_ATTRS(IR_MEMBER("calculate_qparams")));
    RT_TRY(b->status);
    if (qparams->results.count != 2)
        return ir_invalid(qparams, "expected a scale and a zero point");
    w->scale = ir_result(qparams, 0);
    w->zero_point = ir_result(qparams, 1);
    ir_value *weight = ir_get_attr(b, pass_reach_module(b, w->source->owner), w->source->name);
    w->codes = pass_weight_codes(b, weight, w->scale, w->zero_point, 0);
    return b->status;
}

/* A weight that layers share is quantized once, and packed with the bias of each. */
static qcc_status store_packed(converter *c, const ir_node *layer, rt_tensor *bias,
                               const char **name)
{
    ir_builder *b = &c->packer;
    ir_arena *arena = c->pc->arena;
    b->loc = layer->loc;
    b->name = layer->name;
    const ir_node *call = ir_arg(layer, 1)->node;
    void **place = ir_pointer_place(&c->by_observer, pass_observer_of(call));
    if (!*place) {
        *place = IR_NEW(arena, quantized_weight);
        RT_TRY(quantize_weight(b, call, *place));
        IR_PUSH(arena, c->weights, *place);
    }
    const quantized_weight *w = *place;
    ir_value *packed = IR_BUILD(b, linear_prepack, w->codes, w->scale, w->zero_point,
                                bias ? ir_constant(b, bias) : NULL);
    RT_TRY(b->status);
    ir_module *root = c->pc->method->owner;
    *name = ir_free_member_name(root, ir_format(arena, "packed_%d", c->layer_count++));
    ir_add_attribute(root, *name, packed->type, NULL);
    ir_set_attr(b, pass_reach_module(b, root), *name, packed);
    return b->status;
}

/* The attributes that are still used once the quantized method has replaced the float ones. */
static ir_table needed_attributes(const converter *c)
{
    const ir_method *method = c->pc->method, *observe = pass_helper_of(method, PASS_OBSERVE);
    ir_method_list methods = ir_all_methods(c->pc->arena, method->owner);
    ir_table needed = {c->pc->arena};
    for (int i = 0; i < methods.count; i++) {
        const ir_method *user = methods.items[i];
        if (user == method || user == observe || user->graph == c->packer.graph)
            continue;
        IR_EACH_NESTED_NODE (n, user->graph)
            if (n->op == &ir_op_get_attr && ir_attribute_of(n))
                *ir_pointer_place(&needed, ir_attribute_of(n)) = n;
    }
    return needed;
}

static void release_weights(converter *c)
{
    ir_builder *b = &c->packer;
    b->loc = c->pc->method->loc;
    b->name = NULL;
    ir_table settled = needed_attributes(c);
    ir_value *empty = ir_constant(b, ir_tensor_new(c->pc->arena, QCC_F32, 1, &(int64_t){0}));
    for (int i = 0; i < c->weights.count; i++) {
        const ir_attribute *weight = c->weights.items[i]->source;
        void **place = ir_pointer_place(&settled, weight);
        if (!*place)
            ir_set_attr(b, pass_reach_module(b, weight->owner), weight->name, empty);
        *place = c;
    }
}

/* ---- @quantized_M ---- */

static ir_value *replace_bias(ir_builder *b, ir_value *packed, ir_value *bias)
{
    const ir_node *parts = ir_build_node(b, &ir_op_linear_unpack, IR_ARGS(packed), IR_NO_ATTRS);
    return IR_BUILD(b, linear_prepack, ir_result(parts, RT_CODES), ir_result(parts, RT_SCALE),
                    ir_result(parts, RT_ZERO_POINT), bias);
}

static qcc_status convert_layer(converter *c, ir_node *layer)
{
    ir_value *bias = ir_arg(layer, 2);
    rt_tensor *known_bias = NULL;
    if (bias && pass_is_known(&c->known, bias))
        RT_TRY(pass_known_value(bias, c->pc->arena, &known_bias));
    const char *name;
    RT_TRY(store_packed(c, layer, known_bias, &name));

    ir_builder b = ir_builder_before(layer);
    ir_value *packed = ir_get_attr(&b, pass_reach_module(&b, c->pc->method->owner), name);
    if (bias && !known_bias)
        packed = replace_bias(&b, packed, bias);
    const pass_qconfig *qconfig = pass_qconfig_of(c->pc->qconfigs, layer);
    ir_value *y = ir_build(
        &b, &ir_op_linear_dynamic, IR_ARGS(ir_arg(layer, 0), packed),
        IR_ATTRS(IR_INT("scheme", qconfig->scheme), IR_INT("reduce_range", qconfig->reduce_range)));
    RT_TRY(b.status);
    ir_replace_uses(ir_result(layer, 0), y);
    ir_remove_node(layer);
    return QCC_OK;
}

static qcc_status convert(converter *c, ir_method *quantized)
{
    for (ir_node *n = quantized->graph->first, *next; n; n = next) {
        next = ir_next_nested(n, quantized->graph);
        if (n->op == &ir_op_linear && pass_observer_of(ir_arg(n, 1)->node))
            RT_TRY(convert_layer(c, n));
    }
    pass_drop_observations(quantized->graph);
    pass_context rest = *c->pc; /* Layers that came with quantized weights need no device. */
    rest.method = quantized;
    RT_TRY(pass_apply(&rest, &pass_fold_prepack));
    if (!pass_is_skipped(rest.options, &pass_quantize_attention))
        RT_TRY(pass_apply(&rest, &pass_quantize_attention));
    release_weights(c);
    ir_return(&c->packer, IR_NO_ARGS);
    ir_remove_dead_nodes(c->packer.graph);
    return c->packer.status;
}

static qcc_status run(pass_context *pc)
{
    const ir_method *method = pc->method, *observe = pass_helper_of(method, PASS_OBSERVE);
    if (pass_served_by(method))
        return QCC_OK;
    if (!observe)
        return rt_fail(pc->ctx->error, QCC_BAD_MODEL, method->loc.file,
                       "expected a method @observe_%s; run prepare-on-device first", method->name);
    ir_method *quantize, *quantized;
    RT_TRY(pass_add_helper(method, PASS_QUANTIZE, &quantize));
    RT_TRY(pass_add_copy(observe, method, PASS_QUANTIZED, &quantized));
    for (int i = 1; i < method->graph->params.count; i++) {
        const ir_value *input = method->graph->params.items[i];
        ir_add_param(quantize->graph, input->type, input->name);
    }
    return convert(&(converter){pc, pass_known_new(pc), {quantize->graph}, {pc->arena}}, quantized);
}

const pass pass_convert_on_device = {
    .name = "convert-on-device",
    .doc = "After `prepare-on-device`, adds @quantize_M, which packs the observed weights and "
           "releases those that nothing else reads, and @quantized_M, which runs on them.",
    .whole_method = true,
    .run = run,
};
