#include "frontend/onnx/operators/matmul.h"

#include "frontend/onnx/control/loop.h"
#include "frontend/onnx/operators/codes.h"
#include "frontend/onnx/operators/table.h"
#include "ir/ops/quantize.h"
#include "ir/ops/reduce.h"

/* ---- Weights ---- */

static ir_value *swap_axes(onnx_call *c, ir_value *matrices)
{
    return onnx_rank(matrices) < 2 ? matrices : ir_move_axis(c->b, matrices, -1, -2);
}

static ir_value *transposed_once(onnx_call *c, ir_value *matrix)
{
    const ir_node *permute = ir_producer(matrix, &ir_op_permute);
    if (permute)
        return ir_arg(permute, 0);
    if (!onnx_ok(c) || !onnx_is_fixed(c->importer, matrix))
        return swap_axes(c, matrix);
    onnx_facts *facts = onnx_facts_of(c->importer, matrix);
    if (!facts->transposed || !facts->transposed->node->graph)
        facts->transposed = onnx_fold(c->importer, swap_axes(c, matrix));
    if (facts->transposed)
        facts->transposed->name = matrix->name;
    return facts->transposed;
}

/* A quantized matrix stays quantized: its codes are transposed. */
static ir_value *transposed(onnx_call *c, ir_value *matrix)
{
    const ir_node *n = ir_producer(matrix, &ir_op_dequantize);
    if (!n || onnx_rank(ir_arg(n, 1)) > 1)
        return transposed_once(c, matrix);
    int64_t axis = onnx_rank(ir_arg(n, 1)) ? 1 - ir_int_attr(n, "axis") : -1;
    return ir_build(c->b, &ir_op_dequantize,
                    IR_ARGS(transposed_once(c, ir_arg(n, 0)), ir_arg(n, 1), ir_arg(n, 2)),
                    IR_ATTRS(IR_INT("axis", axis)));
}

static bool is_weight(onnx_call *c, const ir_value *x)
{
    const ir_node *n = ir_producer(x, &ir_op_dequantize);
    return onnx_rank(x) == 2 && rt_dtype_is_float(onnx_dtype_of(x)) &&
           onnx_is_fixed(c->importer, n ? ir_arg(n, 0) : x);
}

/* ---- Products ---- */

static ir_value *sum_of_products(onnx_call *c, ir_value *a, ir_value *b)
{
    ir_dim depth = onnx_dim(c, a, -1), rows = onnx_dim(c, b, -2);
    if (ir_dim_compare(c->ctx, depth, RT_EQUAL, rows) == IR_NEVER)
        return onnx_invalid(c, "expected %s rows in the right matrix, found %s",
                            ir_dim_text(c->ctx, depth), ir_dim_text(c->ctx, rows));
    return ir_sum_products(c->b, a, b);
}

ir_value *onnx_matmul(onnx_call *c, ir_value *a, ir_value *b)
{
    if (!onnx_rank(a) || !onnx_rank(b))
        return onnx_invalid(c, "expected vectors or matrices, found a scalar");
    if (is_weight(c, b))
        return IR_BUILD(c->b, linear, a, transposed(c, b));
    ir_value *left = onnx_rank(a) == 1 ? onnx_unsqueeze(c, a, 0) : a;
    ir_value *right = onnx_rank(b) == 1 ? onnx_unsqueeze(c, b, 1) : b;
    ir_value *y = rt_dtype_is_float(onnx_dtype_of(a)) ? IR_BUILD(c->b, matmul, left, right)
                                                      : sum_of_products(c, left, right);
    y = onnx_rank(a) == 1 ? onnx_squeeze(c, y, -2) : y;
    return onnx_rank(b) == 1 ? onnx_squeeze(c, y, -1) : y;
}

ir_value *onnx_integer_matmul(onnx_call *c, ir_value *a, ir_value *a_zero_point, ir_value *b,
                              ir_value *b_zero_point)
{
    if (onnx_rank(a_zero_point) == 1)
        a_zero_point = onnx_unsqueeze(c, a_zero_point, 1);
    if (onnx_rank(b) != 2 || onnx_rank(b_zero_point) > 1) {
        a = IR_BUILD(c->b, sub, ir_cast(c->b, a, QCC_I32), a_zero_point);
        return onnx_matmul(c, a, IR_BUILD(c->b, sub, ir_cast(c->b, b, QCC_I32), b_zero_point));
    }
    ir_value *weight = onnx_signed_weight(c, transposed_once(c, b), &b_zero_point);
    return ir_cast(c->b, ir_integer_linear(c->b, a, a_zero_point, weight, b_zero_point), QCC_I32);
}

/* ---- Operators ---- */

static ir_value *matmul(onnx_call *c)
{
    return onnx_matmul(c, c->x[0], c->x[1]);
}

static bool is_bias(onnx_call *c, const ir_value *x, ir_dim channels)
{
    return x && onnx_element_count(c, x) == channels &&
           ir_last_dim(c->ctx, ir_shape_of(x)) == channels;
}

static ir_value *gemm(onnx_call *c)
{
    bool any_rank = c->opset >= 29;
    if (!onnx_expect_rank(c, 0, any_rank ? 1 : 2, any_rank ? QCC_MAX_RANK : 2) ||
        !onnx_expect_rank(c, 1, 2, 2) || !onnx_expect_rank(c, 2, 0, onnx_rank(c->x[0])))
        return NULL;
    float alpha = onnx_float(c, "alpha", 1), beta = onnx_float(c, "beta", 1);
    bool flipped = onnx_int(c, "transB", 0);
    ir_value *a = onnx_int(c, "transA", 0) ? swap_axes(c, c->x[0]) : c->x[0], *b = c->x[1], *y;
    ir_value *addend = c->x[2] && beta != 0 ? onnx_scale(c, c->x[2], beta) : NULL;
    if (is_weight(c, b)) {
        ir_value *weight = flipped ? b : transposed(c, b);
        ir_dim channels = onnx_dim(c, weight, 0);
        if (alpha == 1 && is_bias(c, addend, channels))
            return IR_BUILD(c->b, linear, a, weight,
                            ir_reshape(c->b, addend, ONNX_SHAPE(channels)));
        y = IR_BUILD(c->b, linear, a, weight);
    } else {
        y = onnx_matmul(c, a, flipped ? swap_axes(c, b) : b);
    }
    y = onnx_scale(c, y, alpha);
    return addend ? IR_BUILD(c->b, add, y, addend) : y;
}

/* Each row goes through every group's matrix, as one layer, and then keeps the products it chose.
 */
static ir_value *grouped_matmul(onnx_call *c)
{
    if (!onnx_expect_rank(c, 0, 2, 2) || !onnx_expect_rank(c, 1, 3, 3) ||
        !onnx_expect_rank(c, 2, 2, 2))
        return NULL;
    ir_value *weights = onnx_int(c, "transB", 0) ? c->x[1] : swap_axes(c, c->x[1]);
    ir_shape w = onnx_shape(c, weights), chosen = onnx_shape(c, c->x[2]);
    weights = ir_reshape(c->b, weights, ONNX_SHAPE(ir_dim_product(c->ctx, w.dims, 2), w.dims[2]));
    ir_value *all = onnx_matmul(c, c->x[0], swap_axes(c, onnx_fold(c->importer, weights)));
    all = ir_reshape(c->b, all, ONNX_SHAPE(chosen.dims[0], w.dims[0], w.dims[1]));
    all = c->x[3] ? IR_BUILD(c->b, add, all, c->x[3]) : all;
    onnx_append(c, &chosen, w.dims[1]);
    ir_value *groups = ir_expand(c->b, onnx_unsqueeze(c, c->x[2], 2), chosen);
    return ir_build(c->b, &ir_op_gather, IR_ARGS(all, groups),
                    IR_ATTRS(IR_INT("axis", 1), IR_INT("wrap", false)));
}

/* One step of Gaussian elimination, on matrices [count, n, n] and their determinants so far. The
 * row with the largest pivot is used up, and row k takes its place. */
static void eliminate(onnx_call *c, const void *data, onnx_turn *turn)
{
    ir_builder *b = c->b;
    ir_value *a = turn->carried[0], *k = onnx_unsqueeze(c, turn->number, 0);
    ir_value *rows = onnx_unsqueeze(c, onnx_arange(c, onnx_dim(c, a, 1)), 1);
    ir_value *sizes = IR_BUILD(b, abs, onnx_select(c, a, k, 2)), *spent = IR_BUILD(b, lt, rows, k);
    sizes = IR_BUILD(b, where, spent, onnx_like(c, a, -1), sizes);
    ir_value *best = ir_build(b, &ir_op_argmax, IR_ARGS(sizes),
                              IR_ATTRS(IR_INT("axis", 1), IR_INT("keepdim", true)));
    ir_shape one_row = ONNX_SHAPE(onnx_dim(c, a, 0), onnx_size(c, 1), onnx_dim(c, a, 2));
    ir_value *pivots = ir_build(b, &ir_op_gather, IR_ARGS(a, ir_expand(b, best, one_row)),
                                IR_ATTRS(IR_INT("axis", 1)));
    ir_value *pivot = onnx_select(c, pivots, k, 2), *is_best = IR_BUILD(b, eq, rows, best);
    a = IR_BUILD(b, where, is_best, onnx_select(c, a, k, 1), a);
    ir_value *factors = IR_BUILD(b, div, onnx_select(c, a, k, 2), pivot);
    factors = IR_BUILD(b, where, IR_BUILD_WITH(b, eq, pivot, 0), pivot, factors);
    turn->carried[0] = IR_BUILD(b, sub, a, IR_BUILD(b, mul, factors, pivots));
    ir_value *stays = IR_BUILD(b, eq, best, k);
    pivot = IR_BUILD(b, where, stays, pivot, IR_BUILD(b, neg, pivot));
    turn->carried[1] = IR_BUILD(b, mul, turn->carried[1], pivot);
}

static ir_value *determinant(onnx_call *c)
{
    if (!onnx_expect_rank(c, 0, 2, QCC_MAX_RANK))
        return NULL;
    ir_shape shape = onnx_shape(c, c->x[0]);
    ir_dim n = shape.dims[shape.rank - 2], one = onnx_size(c, 1);
    shape.dims[shape.rank - 1] = n;
    ir_value *a = ir_cast(c->b, ir_expect_shape(c->b, c->x[0], shape), QCC_F64);
    shape.rank -= 2;
    ir_dim count = ir_shape_count(c->ctx, &shape);
    a = ir_reshape(c->b, a, ONNX_SHAPE(count, n, n));
    ir_value *ones = ir_expand(c->b, onnx_like(c, a, 1), ONNX_SHAPE(count, one, one));
    onnx_loop loop = {.turns = n, .first = IR_ARGS(a, ones), .build = eliminate};
    ir_value *y = ir_reshape(c->b, onnx_build_loop(c, &loop)[1], shape);
    return ir_cast(c->b, y, onnx_dtype_of(c->x[0]));
}

const onnx_operator onnx_matmul_operators[] = {
    {"Det", determinant, 1, 1},
    {"Gemm", gemm, 2, 3},
    {"GroupedMatMul", grouped_matmul, 3, 4},
    {"MatMul", matmul, 2, 2},
    {0},
};
