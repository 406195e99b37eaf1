/* A few huge channels set the step for a whole row. In a model with gated layers, such as Llama or
 * T5 1.1, no weight says which they are; and a norm's large gain may or may not mean one. A
 * Hadamard matrix H spreads each channel evenly over a block of 64, which makes such a peak 8 times
 * as small. H times H is the identity, so a layer gives the same result if both its input and its
 * weights are multiplied by H. */
#include "ir/infer.h"
#include "passes/quantize/roles.h"
#include "passes/refine/refine.h"

#include <math.h>

enum { BLOCK = 64, OUTLYING_GAIN = 3 };
static const float ONE_OVER_ROOT = 0.125F;

/* One round of sums and differences, between elements that are `half` apart. */
static inline void butterflies(float *block, int half)
{
    for (int first = 0; first < BLOCK; first += 2 * half)
        for (int i = first; i < first + half; i++) {
            float left = block[i], right = block[i + half];
            block[i] = left + right;
            block[i + half] = left - right;
        }
}

/* Multiplies each block of `values` by H. The rounds are spelled out so that they become vectors.
 */
static void transform(const void *params, int64_t row, float *values, int64_t count)
{
    for (float *block = values; block < values + count; block += BLOCK) {
        butterflies(block, 1);
        butterflies(block, 2);
        butterflies(block, 4);
        butterflies(block, 8);
        butterflies(block, 16);
        butterflies(block, 32);
        for (int i = 0; i < BLOCK; i++)
            block[i] *= ONE_OVER_ROOT;
    }
}

static rt_tensor *hadamard_matrix(ir_arena *arena)
{
    rt_tensor *matrix = ir_tensor_new(arena, QCC_F32, 2, (int64_t[]){BLOCK, BLOCK});
    for (int64_t i = 0; i < matrix->count; i++)
        ((float *)matrix->data)[i] = i / BLOCK == i % BLOCK ? 1 : 0;
    transform(NULL, 0, matrix->data, matrix->count);
    return matrix;
}

static ir_value *rotated(ir_builder *b, ir_value *x, int64_t channels, rt_tensor *matrix)
{
    ir_context *ctx = b->graph->ctx;
    const ir_shape *shape = ir_shape_of(x);
    ir_dim rows = ir_dim_product(ctx, shape->dims, shape->rank - 1);
    ir_shape blocks = {2,
                       {ir_dim_affine(ctx, rows, channels / BLOCK, 0), ir_dim_const(ctx, BLOCK)}};
    ir_value *h = ir_constant(b, matrix);
    return ir_reshape(b, IR_BUILD(b, matmul, ir_reshape(b, x, blocks), h), *shape);
}

static qcc_status rotate_weights(pass_weighted *l, ir_arena *parent)
{
    ir_arena *arena = ir_arena_new(parent);
    RT_TRY(pass_edit_weight(l, arena, (ir_row_edit){transform}));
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

static qcc_status run(pass_context *pc)
{
    bool is_gated = false;
    IR_EACH_NODE (n, pc->method->graph)
        is_gated |= is_gate(n);
    if (pc->options->as_first_observed)
        return QCC_OK;
    rt_tensor *matrix = hadamard_matrix(pc->arena);
    ir_table inputs = {pc->arena}; /* From a value to the same, rotated. */
    IR_EACH_NODE (n, pc->method->graph) {
        pass_weighted l;
        if (n->op != &ir_op_linear || !pass_read_layer(n, &l) || !pass_is_refined(pc, n) ||
            l.inputs % BLOCK || !(is_gated || has_outlying_gain(pc->arena, ir_arg(n, 0))))
            continue;
        ir_builder b = ir_builder_before(n);
        void **input = ir_pointer_place(&inputs, ir_arg(n, 0));
        *input = *input ? *input : rotated(&b, ir_arg(n, 0), l.inputs, matrix);
        RT_TRY(b.status);
        ir_set_arg(n, 0, *input);
        RT_TRY(rotate_weights(&l, pc->arena));
    }
    return QCC_OK;
}

const pass pass_rotate_inputs = {
    .name = "rotate-inputs",
    .doc =
        "In a model with gated layers, or after a norm with outlying gains, multiplies the input "
        "and the weights of each `linear` by a "
        "Hadamard matrix, which spreads outliers over 64 channels. It needs no data, and changes "
        "rounding.",
    .fidelity = PASS_ROUNDS,
    .optional = true,
    .run = run,
};
