#include "ir/ops/hadamard.h"

#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "runtime/abi.h"

#include <string.h>

enum { BLOCK = RT_HADAMARD_BLOCK, ROOT = RT_HADAMARD_ROOT };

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

/* The rounds of butterflies are spelled out, so that the C compiler vectorizes each. */
void ir_apply_hadamard(float *values, int64_t count)
{
    for (float *block = values; block < values + count; block += BLOCK) {
        butterflies(block, 1);
        butterflies(block, 2);
        butterflies(block, 4);
        butterflies(block, 8);
        butterflies(block, 16);
        butterflies(block, 32);
        for (int i = 0; i < BLOCK; i++)
            block[i] *= 1.0F / ROOT;
    }
}

static qcc_status infer(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 1, QCC_MAX_RANK));
    ir_dim length = ir_last_dim(ir_ctx(n), ir_arg_shape(n, 0));
    if (!ir_dim_is_const(length) || length->constant % BLOCK)
        return ir_invalid(n, "expected rows of a fixed length that is a multiple of %d, but %s",
                          BLOCK, ir_describe_arg(n, 0));
    return ir_yield_tensor(n, QCC_F32, *ir_arg_shape(n, 0));
}

static qcc_status eval(ir_evaluation *e)
{
    rt_tensor *y = ir_new_result(e, 0);
    memcpy(y->data, e->args[0]->data, rt_tensor_bytes(y));
    ir_apply_hadamard(y->data, y->count);
    return QCC_OK;
}

const ir_op ir_op_hadamard = {
    .name = "hadamard",
    .doc = "Multiplies each block of 64 along the last axis by an orthogonal Hadamard matrix: sums "
           "and differences of elements 1, 2, 4, 8, 16 and 32 apart, and then a division by 8.",
    .operands = {{"x", IR_F32, IR_MATRIX}},
    .traits = IR_CONTRACTION,
    .infer = infer,
    .eval = eval,
};

/* ---- In terms of other ops ---- */

static ir_dim count_blocks(ir_context *ctx, const ir_shape *shape)
{
    return ir_dim_affine(ctx, ir_dim_product(ctx, shape->dims, shape->rank - 1),
                         ir_last_dim(ctx, shape)->constant / BLOCK, 0);
}

/* -1 at the places that get a round's differences, and 1 at those that get its sums. */
static ir_value *signs_for(ir_builder *b, int half, int rank)
{
    ir_arena *arena = ir_arena_new(b->graph->arena);
    rt_tensor *signs = ir_tensor_new(arena, QCC_F32, rank, (int64_t[]){ROOT, 1});
    for (int i = 0; i < ROOT; i++)
        rt_set_real(signs, i, i & half ? -1 : 1);
    ir_value *constant = ir_constant(b, signs);
    ir_arena_free(arena);
    return constant;
}

/* Three rounds along one axis of [blocks, 8, 8], which fuse into one kernel. */
static ir_value *three_rounds(ir_builder *b, ir_value *x, int axis)
{
    ir_context *ctx = b->graph->ctx;
    ir_value *terms[ROOT];
    for (int i = 0; i < ROOT; i++)
        terms[i] = ir_narrow(b, x, axis, ir_dim_const(ctx, i), ir_dim_const(ctx, 1), 1);
    for (int half = 1; half < ROOT; half *= 2) {
        ir_value *signs = signs_for(b, half, -axis);
        for (int i = 0; i < ROOT; i += 2 * half)
            terms[i] = IR_BUILD(b, add, terms[i], IR_BUILD(b, mul, terms[i + half], signs));
    }
    return terms[0];
}

ir_value *ir_spell_out_hadamard(ir_builder *b, ir_value *x)
{
    ir_context *ctx = b->graph->ctx;
    ir_dim side = ir_dim_const(ctx, ROOT);
    ir_value *y = ir_reshape(b, x, (ir_shape){3, {count_blocks(ctx, ir_shape_of(x)), side, side}});
    y = three_rounds(b, three_rounds(b, y, -1), -2);
    return ir_reshape(b, IR_BUILD_WITH(b, mul, y, 1.0 / ROOT), *ir_shape_of(x));
}

ir_value *ir_hadamard_as_matmul(ir_builder *b, ir_value *x)
{
    ir_context *ctx = b->graph->ctx;
    ir_arena *arena = ir_arena_new(b->graph->arena);
    rt_tensor *matrix = ir_tensor_new(arena, QCC_F32, 2, (int64_t[]){BLOCK, BLOCK});
    for (int64_t i = 0; i < matrix->count; i++)
        rt_set_real(matrix, i, i / BLOCK == i % BLOCK);
    ir_apply_hadamard(matrix->data, matrix->count);
    ir_value *h = ir_constant(b, matrix);
    ir_arena_free(arena);
    ir_shape blocks = {2, {count_blocks(ctx, ir_shape_of(x)), ir_dim_const(ctx, BLOCK)}};
    return ir_reshape(b, IR_BUILD(b, matmul, ir_reshape(b, x, blocks), h), *ir_shape_of(x));
}
