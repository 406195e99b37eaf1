/* Weight decay leaves the dead channels of many published models with subnormal weights. Intel's
 * CPUs take a hundred times as long over each instruction that meets one. Setting the CPU to ignore
 * them would change other results too, and differently on each kind, so the weights change instead.
 */
#include "ir/infer.h"
#include "ir/lazy.h"
#include "passes/rewrite.h"

#include <float.h>
#include <math.h>

/* Beside a weight this large, a subnormal one is under the rounding of even an f64. */
static const float LEAST_PEAK = 0x1p-60F;

static bool is_subnormal(float x)
{
    return (fabsf(x) < FLT_MIN) & (x != 0);
}

static bool needs_flushing(const rt_tensor *tensor)
{
    if (!tensor || tensor->dtype != QCC_F32)
        return false;
    const float *x = tensor->data;
    int has_subnormal = 0, has_peak = 0;
    for (int64_t i = 0; i < tensor->count; i++) {
        has_subnormal |= is_subnormal(x[i]);
        has_peak |= fabsf(x[i]) >= LEAST_PEAK;
    }
    return has_subnormal && has_peak;
}

static ir_value *flushed(pass_rewriter *rw, const rt_tensor *old)
{
    rt_tensor *tensor = ir_tensor_new(rw->pc->arena, QCC_F32, old->rank, old->dims);
    const float *from = old->data;
    for (int64_t i = 0; i < old->count; i++)
        ((float *)tensor->data)[i] = is_subnormal(from[i]) ? copysignf(0, from[i]) : from[i];
    return ir_constant(rw->b, tensor);
}

static void flush_operand(pass_rewriter *rw, ir_node *n, int index)
{
    ir_arena *scratch = ir_arena_new(rw->pc->arena);
    const rt_tensor *tensor =
        ir_read_tensor(rw->pc->ctx, scratch, ir_peek_constant(ir_arg(n, index)));
    ir_value *replacement = needs_flushing(tensor) ? flushed(rw, tensor) : NULL;
    if (replacement)
        ir_set_arg(n, index, replacement);
    ir_arena_free(scratch);
}

static ir_value *flush_operands(pass_rewriter *rw, ir_node *n)
{
    bool is_layer =
        (n->op->role == IR_WEIGHTED && !ir_has(n, IR_QUANTIZED)) || n->op == &ir_op_batch_norm;
    for (int i = 1; is_layer && ir_arg_dtype(n, 0) == QCC_F32 && i < n->arg_count; i++)
        flush_operand(rw, n, i);
    return NULL;
}

static const pass_rule rules[] = {
    {NULL, flush_operands},
    {0},
};

const pass pass_flush_weights = {
    .name = "flush-weights",
    .doc =
        "Sets a float layer's subnormal weights and biases to 0 where others are at least 2^-60. "
        "Some CPUs multiply them very slowly.",
    .fidelity = PASS_ROUNDS,
    .rules = rules,
};
