/* A few huge channels set the step for a whole row. In a model with gated layers, such as Llama or
 * T5 1.1, no weight says which they are; and a norm's large gain may or may not mean one. A
 * Hadamard matrix H spreads each channel evenly over a block of 64, which makes such a peak 8 times
 * as small. H times H is the identity, so a layer gives the same result if both its input and its
 * weights are multiplied by H. */
#include "ir/infer.h"
#include "ir/ops/hadamard.h"
#include "passes/quantize/choose/roles.h"
#include "passes/refine/refine.h"
#include "runtime/abi.h"

#include <math.h>

/* A norm's gain of this many times its median may mean a huge channel. */
enum { OUTLYING_GAIN = 3 };

static void transform(const void *params, int64_t row, float *values, int64_t count)
{
    ir_apply_hadamard(values, count);
}

const ir_row_edit pass_rotation = {transform};

static qcc_status rotate_weights(pass_weighted *l, ir_arena *parent)
{
    ir_arena *arena = ir_arena_new(parent);
    RT_TRY(pass_edit_weight(l, arena, pass_rotation));
    ir_arena_free(arena);
    return QCC_OK;
}

/* Whether the node multiplies one layer's result by something that is computed alongside. */
static bool is_gate(const ir_node *n)
{
    if (n->op != &ir_op_mul || !ir_same_shape(ir_arg_shape(n, 0), ir_arg_shape(n, 1)))
        return false;
    for (int i = 0; i < 2; i++)
        if (ir_producer(ir_arg(n, i), &ir_op_linear) && ir_only_user(ir_arg(n, i)) &&
            !ir_constant_of(ir_arg(n, 1 - i)))
            return true;
    return false;
}

static bool has_outlying_gain(ir_arena *arena, const ir_value *x)
{
    const ir_node *norm = pass_qparams_source(x)->node;
    bool is_norm = norm && (norm->op == &ir_op_layer_norm || norm->op == &ir_op_rms_norm);
    const rt_tensor *gain = is_norm ? ir_constant_of(ir_arg(norm, 1)) : NULL;
    if (!gain || !gain->count)
        return false;
    double *sizes = IR_ARRAY(arena, double, gain->count), greatest = 0;
    for (int64_t i = 0; i < gain->count; i++) {
        sizes[i] = fmax(fabs(rt_get_real(gain, i)), 0); /* NaN would not sort. */
        greatest = fmax(greatest, sizes[i]);
    }
    return greatest > OUTLYING_GAIN * pass_quantile(arena, sizes, gain->count, 2);
}

static bool has_gates(const pass_context *pc)
{
    IR_EACH_NODE (n, pc->method->graph)
        if (is_gate(n))
            return true;
    return false;
}

static bool can_rotate(const pass_context *pc, const pass_weighted *l)
{
    return !pc->options->as_first_observed && pass_is_refined(pc, l->node) &&
           l->inputs % RT_HADAMARD_BLOCK == 0;
}

static bool gains_without_gates(const pass_context *pc, const ir_node *n)
{
    return pass_qconfig_of(pc->qconfigs, n)->four_bits ||
           has_outlying_gain(pc->arena, ir_arg(n, 0));
}

bool pass_would_rotate(const pass_context *pc, const pass_weighted *l)
{
    return !pass_is_skipped(pc->options, &pass_rotate_inputs) && can_rotate(pc, l) &&
           (gains_without_gates(pc, l->node) || has_gates(pc));
}

static qcc_status run(pass_context *pc)
{
    bool is_gated = has_gates(pc);
    ir_table inputs = {pc->arena}; /* From a value to its rotation. */
    IR_EACH_NODE (n, pc->method->graph) {
        pass_weighted l;
        if (n->op != &ir_op_linear || !pass_read_layer(n, &l) || !can_rotate(pc, &l) ||
            !(is_gated || gains_without_gates(pc, n)))
            continue;
        ir_builder b = ir_builder_before(n);
        void **input = ir_pointer_place(&inputs, ir_arg(n, 0));
        *input = *input ? *input : IR_BUILD(&b, hadamard, ir_arg(n, 0));
        RT_TRY(b.status);
        ir_set_arg(n, 0, *input);
        RT_TRY(rotate_weights(&l, pc->arena));
    }
    return QCC_OK;
}

const pass pass_rotate_inputs = {
    .name = "rotate-inputs",
    .doc =
        "In a model with gated layers, after a norm with outlying gains, or for 4-bit weights, "
        "multiplies the input "
        "and the weights of each `linear` by a "
        "Hadamard matrix, which spreads outliers over 64 channels. It needs no data, and changes "
        "rounding.",
    .fidelity = PASS_ROUNDS,
    .optional = true,
    .run = run,
};
