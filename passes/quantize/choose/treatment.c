#include "passes/quantize/choose/treatment.h"

#include "passes/quantize/choose/dynamic_conv.h"
#include "passes/quantize/choose/roles.h"
#include "passes/quantize/qconfig.h"

pass_treatment pass_treatment_of(const pass_context *pc, const ir_node *layer)
{
    const pass_qconfig *qconfig = pass_qconfig_of(pc->qconfigs, layer);
    if (pc->options->observe_activations && qconfig->observer && pass_has_exact_sum(layer, false))
        return PASS_AS_STATIC;
    bool can_be_dynamic =
        layer->op == &ir_op_linear
            ? !qconfig->leave_float
            : qconfig->refine && !pc->options->only_linears && !pass_why_not_dynamic(layer);
    return can_be_dynamic ? PASS_AS_DYNAMIC : PASS_AS_FLOAT;
}
