#include "passes/quantize/choose/activations.h"
#include "passes/quantize/choose/roles.h"
#include "passes/quantize/choose/treatment.h"
#include "passes/quantize/observe/observers.h"

typedef struct inserter {
    pass_context *pc;
    pass_known known;
    ir_table observed[3]; /* From a weight to its observed value: per tensor, then for each axis. */
} inserter;

static bool has_float_weight(inserter *in, const ir_node *n)
{
    if (pass_role_of(n) != IR_WEIGHTED)
        return false;
    const ir_value *weight = ir_arg(n, 1);
    return pass_is_known(&in->known, weight) && !pass_is_dequantized(weight) &&
           ir_shape_count(in->pc->ctx, ir_shape_of(weight))->low > 0;
}

/* A key that is equal for every read of one weight. */
static const void *identity_of(const ir_value *weight)
{
    if (ir_producer(weight, &ir_op_get_attr))
        return ir_attribute_of(weight->node);
    return ir_peek_constant(weight) ? (const void *)ir_peek_constant(weight) : weight;
}

static qcc_status observe_weight(inserter *in, ir_node *n, const pass_qconfig *qconfig)
{
    ir_value *weight = ir_arg(n, 1);
    int axis = pass_channel_axis(n);
    ir_table *table = &in->observed[qconfig->per_channel ? 1 + axis : 0];
    void **observed = ir_pointer_place(table, identity_of(weight));
    if (!*observed) {
        ir_builder b = ir_builder_before(n);
        pass_observer_spec spec = {PASS_MIN_MAX, .is_weight = true, qconfig->per_channel, axis};
        *observed = pass_observe_value(&b, n->graph->params.items[0], weight, &spec);
        RT_TRY(b.status);
    }
    ir_set_arg(n, 1, *observed);
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    inserter in = {pc, pass_known_new(pc), {{pc->arena}, {pc->arena}, {pc->arena}}};
    ir_table static_layers = {pc->arena};
    IR_EACH_NODE (n, pc->method->graph) {
        if (!has_float_weight(&in, n))
            continue;
        pass_treatment treatment = pass_treatment_of(pc, n);
        if (treatment == PASS_AS_STATIC)
            *ir_pointer_place(&static_layers, n) = n;
        if (treatment != PASS_AS_FLOAT)
            RT_TRY(observe_weight(&in, n, pass_qconfig_of(pc->qconfigs, n)));
    }
    return static_layers.count ? pass_observe_activations(pc, &in.known, &static_layers) : QCC_OK;
}

const pass pass_insert_observers = {
    .name = "insert-observers",
    .doc = "Passes the weight of each layer that is to be quantized through an observer, a new "
           "submodule of the root; in static quantization, also each activation that is to be "
           "stored as codes. A shared value has one.",
    .is_public = true,
    .run = run,
};
