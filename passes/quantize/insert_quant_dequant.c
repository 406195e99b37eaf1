#include "ir/infer.h"
#include "passes/quantize/affine.h"
#include "passes/quantize/choose/dynamic_conv.h"
#include "passes/quantize/choose/known.h"
#include "passes/quantize/choose/roles.h"
#include "passes/quantize/observe/observers.h"
#include "passes/quantize/symmetric.h"
#include "passes/rewrite.h"

/* ---- Weights ---- */

/* A weight needs no calibration data: it is observed here and now. */
static qcc_status observe_weight(const ir_node *call, ir_arena *arena, rt_tensor **weight,
                                 rt_tensor *qparams[2])
{
    rt_tensor *ignored;
    RT_TRY(pass_known_value(ir_arg(call, 1), arena, weight));
    RT_TRY(pass_call_observer(call, "reset", arena, NULL, NULL, 0));
    RT_TRY(pass_call_observer(call, "forward", arena, *weight, &ignored, 1));
    return pass_call_observer(call, "calculate_qparams", arena, NULL, qparams, 2);
}

static ir_value *round_trip(ir_builder *b, ir_value *x, rt_tensor *const qparams[2], int axis)
{
    ir_value *scale = ir_constant(b, qparams[0]), *zero_point = ir_constant(b, qparams[1]);
    ir_value *codes = pass_weight_codes(b, x, scale, zero_point, axis);
    return IR_BUILD(b, dequantize, codes, scale, zero_point);
}

static ir_value *dequantized(ir_builder *b, rt_tensor *codes, rt_tensor *const qparams[2])
{
    ir_value *scale = ir_constant(b, qparams[0]), *zero_point = ir_constant(b, qparams[1]);
    return ir_build(b, &ir_op_dequantize, IR_ARGS(ir_constant(b, codes), scale, zero_point),
                    IR_ATTRS(IR_INT("axis", qparams[0]->rank ? 0 : -1)));
}

/* A large weight gets its codes while its floats are at hand, so that those can go. */
static ir_value *quantize_weight(pass_rewriter *rw, ir_node *call)
{
    enum { LARGE = 1 << 16 };
    const ir_node *layer = pass_layer_weighted_by(call);
    if (!layer || !pass_is_known(rw->data, ir_arg(call, 1)))
        return NULL;
    ir_arena *arena = ir_arena_new(rw->pc->arena);
    rt_tensor *floats, *qparams[2];
    ir_value *weight = NULL;
    if (observe_weight(call, arena, &floats, qparams) == QCC_OK) {
        int axis = pass_channel_axis(layer);
        rt_tensor *codes = floats->count >= LARGE && axis == 0
                               ? pass_symmetric_codes(rw->pc->ctx, arena, floats, qparams)
                               : NULL;
        weight = codes ? dequantized(rw->b, codes, qparams)
                       : round_trip(rw->b, ir_arg(call, 1), qparams, axis);
    } else {
        rw->b->status = QCC_BAD_MODEL;
    }
    ir_arena_free(arena);
    return weight;
}

/* ---- Static activations ---- */

/* A part of a `cat` that has the whole's qparams is written in place, and rounded once and not
 * twice. That is worth steps that are a little coarser. */
static void share_with_cat(const ir_value *x, pass_affine *q)
{
    const float most_coarsening = 1.5F;
    IR_EACH_USE (use, x) {
        pass_affine whole;
        if (use->user->op == &ir_op_cat &&
            pass_read_affine(ir_only_user(ir_result(use->user, 0)), &whole) &&
            whole.dtype == q->dtype && whole.scale >= q->scale &&
            whole.scale <= most_coarsening * q->scale) {
            *q = whole;
            return;
        }
    }
}

static qcc_status quantize_activation(ir_node *call, ir_arena *arena)
{
    pass_affine q;
    RT_TRY(pass_observed_qparams(call, arena, &q));
    share_with_cat(ir_result(call, 0), &q);
    ir_builder b = ir_builder_before(call);
    ir_value *x = pass_dequantize(&b, pass_quantize(&b, ir_arg(call, 1), &q), &q);
    RT_TRY(b.status);
    ir_replace_uses(ir_result(call, 0), x);
    ir_remove_node(call);
    return QCC_OK;
}

/* ---- Dynamic activations ---- */

static ir_node *dynamic_codes(ir_builder *b, const ir_node *layer, const pass_qconfig *qconfig)
{
    if (layer->op == &ir_op_conv2d)
        return ir_build_node(b, &ir_op_quantize_image, IR_ARGS(ir_arg(layer, 0)),
                             IR_ATTRS(IR_INT("scope", pass_scope_for(layer))));
    return ir_build_node(
        b, &ir_op_quantize_dynamic, IR_ARGS(ir_arg(layer, 0)),
        IR_ATTRS(IR_INT("scheme", qconfig->scheme), IR_INT("reduce_range", qconfig->reduce_range)));
}

static qcc_status quantize_input(ir_node *layer, const pass_qconfig *qconfig)
{
    ir_builder b = ir_builder_before(layer);
    ir_node *n = dynamic_codes(&b, layer, qconfig);
    ir_value *x = IR_BUILD(&b, dequantize, ir_result(n, 0), ir_result(n, 1), ir_result(n, 2));
    RT_TRY(b.status);
    ir_set_arg(layer, 0, x);
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    static const pass_rule rules[] = {{&ir_op_call_method, quantize_weight}, {0}};
    pass_known known = pass_known_new(pc);
    IR_EACH_NODE (n, pc->method->graph) {
        if ((n->op != &ir_op_linear && n->op != &ir_op_conv2d) ||
            !pass_observer_of(ir_arg(n, 1)->node))
            continue;
        const pass_qconfig *qconfig = pass_qconfig_of(pc->qconfigs, n);
        if (!qconfig->observer || !pass_is_observed(ir_arg(n, 0)))
            RT_TRY(quantize_input(n, qconfig));
    }
    /* Backward, so that a `cat` has its qparams before its parts. */
    IR_EACH_NODE_REVERSED (n, pc->method->graph)
        if (pass_observer_of(n) && ir_is_used(n) && !pass_layer_weighted_by(n))
            RT_TRY(quantize_activation(n, pc->arena));
    return pass_rewrite(pc, rules, &known);
}

const pass pass_insert_quant_dequant = {
    .name = "insert-quant-dequant",
    .doc = "Replaces each observation by a quantize and a dequantize with the observer's qparams, "
           "and quantizes the input of a layer dynamically if it is not observed. This changes "
           "results.",
    .fidelity = PASS_QUANTIZES,
    .run = run,
};
