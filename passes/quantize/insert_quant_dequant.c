#include "passes/quantize/known.h"
#include "passes/quantize/observers.h"
#include "passes/rewrite.h"

/* A weight needs no calibration data: it is observed here and now. */
static qcc_status weight_qparams(const ir_node *call, ir_arena *arena, rt_tensor *qparams[2])
{
    rt_tensor *weight, *ignored;
    RT_TRY(pass_known_value(ir_arg(call, 1), arena, &weight));
    RT_TRY(pass_call_observer(call, "reset", arena, NULL, NULL, 0));
    RT_TRY(pass_call_observer(call, "forward", arena, weight, &ignored, 1));
    return pass_call_observer(call, "calculate_qparams", arena, NULL, qparams, 2);
}

static ir_value *round_trip(ir_builder *b, ir_value *x, rt_tensor *const qparams[2],
                            qcc_dtype dtype)
{
    ir_value *scale = ir_constant(b, qparams[0]), *zero_point = ir_constant(b, qparams[1]);
    ir_values args = IR_ARGS(x, scale, zero_point);
    ir_attr type = IR_INT("dtype", dtype);
    ir_value *codes =
        qparams[0]->rank
            ? ir_build(b, &ir_op_quantize_per_channel, args, IR_ATTRS(type, IR_INT("axis", 0)))
            : ir_build(b, &ir_op_quantize_per_tensor, args, IR_ATTRS(type));
    return IR_BUILD(b, dequantize, codes, scale, zero_point);
}

static ir_value *quantize_weight(pass_rewriter *rw, ir_node *call)
{
    if (!pass_observer_of(call) || !pass_is_known(rw->data, ir_arg(call, 1)))
        return NULL;
    ir_arena *arena = ir_arena_new(rw->pc->arena);
    rt_tensor *qparams[2];
    rw->b->status = weight_qparams(call, arena, qparams) == QCC_OK ? QCC_OK : QCC_BAD_MODEL;
    ir_value *weight = rw->b->status ? NULL : round_trip(rw->b, ir_arg(call, 1), qparams, QCC_I8);
    ir_arena_free(arena);
    return weight;
}

static qcc_status quantize_input(ir_node *layer, const pass_qconfig *qconfig)
{
    ir_builder b = ir_builder_before(layer);
    ir_node *n = ir_build_node(
        &b, &ir_op_quantize_dynamic, IR_ARGS(ir_arg(layer, 0)),
        IR_ATTRS(IR_INT("scheme", qconfig->scheme), IR_INT("reduce_range", qconfig->reduce_range)));
    ir_value *x = IR_BUILD(&b, dequantize, ir_result(n, 0), ir_result(n, 1), ir_result(n, 2));
    RT_TRY(b.status);
    ir_set_arg(layer, 0, x);
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    static const pass_rule rules[] = {{&ir_op_call_method, quantize_weight}, {0}};
    pass_known known = pass_known_new(pc);
    IR_EACH_NODE (n, pc->method->graph)
        if (n->op == &ir_op_linear && pass_observer_of(ir_arg(n, 1)->node))
            RT_TRY(quantize_input(n, pass_qconfig_of(&pc->options->qconfigs, n)));
    return pass_rewrite(pc, rules, &known);
}

const pass pass_insert_quant_dequant = {
    .name = "insert-quant-dequant",
    .doc = "Replaces each observation by a quantize and a dequantize with the observer's qparams, "
           "and quantizes the layer's input dynamically. This changes results.",
    .run = run,
};
