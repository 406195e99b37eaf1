/* Sums of products. A float sum starts at 0 and takes its terms in order, each by one fma, in the
 * spans of runtime/sums.h. Tiles and threads divide the results, never a sum, so they cannot change
 * it. There are no tiles for f64, which expands to a row reduction. */
#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "ir/interpreter/walk.h"
#include "ir/ops/reduce.h"
#include "ir/view.h"
#include "runtime/sums.h"

#include <math.h>

static float dot(const float *a, const float *b, int64_t b_stride, int64_t depth)
{
    rt_sum sum = {0};
    for (int64_t k = 0; k < depth; k++) {
        float *span = rt_next_term(&sum);
        *span = fmaf(a[k], b[k * b_stride], *span);
    }
    return rt_sum_total(&sum);
}

static int32_t integer_dot(const int32_t *a, const int32_t *b, int64_t b_stride, int64_t depth)
{
    uint32_t sum = 0;
    for (int64_t k = 0; k < depth; k++)
        sum += (uint32_t)a[k] * (uint32_t)b[k * b_stride];
    return (int32_t)sum;
}

static qcc_status infer_linear(ir_node *n)
{
    ir_shape shape;
    RT_TRY(ir_expect_rank(n, 1, 2, 2));
    RT_TRY(ir_linear_shape(n, ir_arg_shape(n, 1), &shape));
    if (ir_arg(n, 2))
        RT_TRY(ir_expect_channels(n, 2, ir_arg_shape(n, 1)->dims[0]));
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), shape);
}

static qcc_status eval_linear(ir_evaluation *e)
{
    const float *x = e->args[0]->data, *weight = e->args[1]->data;
    const float *bias = e->args[2] ? e->args[2]->data : NULL;
    int64_t channels = e->args[1]->dims[0], depth = e->args[1]->dims[1];
    rt_tensor *y = ir_new_result(e, 0);
    for (int64_t i = 0; i < y->count; i++) {
        float sum = dot(x + i / channels * depth, weight + i % channels * depth, 1, depth);
        ((float *)y->data)[i] = bias ? sum + bias[i % channels] : sum;
    }
    return QCC_OK;
}

static void expand_linear(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    y[0] = ir_dot_rows(b, ir_unsqueeze(b, x[0], -2), x[1]);
    y[0] = x[2] ? IR_BUILD(b, add, y[0], x[2]) : y[0];
}

const ir_op ir_op_linear = {
    .name = "linear",
    .doc = "x[..., K] times the transpose of weight[N, K], plus bias[N].",
    .operands = {{"x", IR_FLOATS, IR_MATRIX},
                 {"weight", IR_FLOATS, IR_SAME | IR_DENSE},
                 {"bias", IR_FLOATS, IR_SAME | IR_OPTIONAL}},
    .traits = IR_CONTRACTION,
    .role = IR_WEIGHTED,
    .infer = infer_linear,
    .expand = expand_linear,
    .expands = ir_is_f64,
    .eval = eval_linear,
};

static ir_shape batch_of(const ir_shape *matrices)
{
    ir_shape batch = *matrices;
    batch.rank -= 2;
    return batch;
}

static qcc_status infer_matmul(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 2, QCC_MAX_RANK));
    RT_TRY(ir_expect_rank(n, 1, 2, QCC_MAX_RANK));
    const ir_shape *a = ir_arg_shape(n, 0), *b = ir_arg_shape(n, 1);
    ir_shape shape = batch_of(a), other = batch_of(b);
    if (ir_broadcast(n, &shape, &other) != QCC_OK ||
        ir_expect(n, "the columns of the left matrix", a->dims[a->rank - 1], RT_EQUAL,
                  b->dims[b->rank - 2]) != QCC_OK)
        return ir_invalid(n, "expected [..., M, K] and [..., K, N], but %s and %s",
                          ir_describe_arg(n, 0), ir_describe_arg(n, 1));
    shape.dims[shape.rank++] = a->dims[a->rank - 2];
    shape.dims[shape.rank++] = b->dims[b->rank - 1];
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), shape);
}

/* The offsets of an operand's matrices, one for each of the result's. */
static ir_walk walk_matrices(const ir_evaluation *e, int arg)
{
    ir_view view = ir_dense_view(ir_ctx(e->node), ir_arg_shape(e->node, arg));
    ir_shape batch = batch_of(ir_shape_of(ir_result(e->node, 0)));
    view.shape.rank -= 2;
    ir_view_broadcast(ir_ctx(e->node), &view, &batch);
    return ir_walk_of(e, &view);
}

static qcc_status eval_matmul(ir_evaluation *e)
{
    rt_tensor *y = ir_new_result(e, 0);
    int64_t rows = y->dims[y->rank - 2], columns = y->dims[y->rank - 1];
    int64_t depth = e->args[0]->dims[e->args[0]->rank - 1];
    ir_walk left = walk_matrices(e, 0), right = walk_matrices(e, 1);
    for (int64_t matrix = 0, at = 0; at < y->count; matrix++) {
        int64_t a = ir_run_at(&left, matrix, 1).offset, b = ir_run_at(&right, matrix, 1).offset;
        for (int64_t i = 0; i < rows * columns; i++, at++) {
            int64_t row = a + i / columns * depth, column = b + i % columns;
            if (y->dtype == QCC_F32)
                ((float *)y->data)[at] =
                    dot((const float *)e->args[0]->data + row,
                        (const float *)e->args[1]->data + column, columns, depth);
            else
                ((int32_t *)y->data)[at] =
                    integer_dot((const int32_t *)e->args[0]->data + row,
                                (const int32_t *)e->args[1]->data + column, columns, depth);
        }
    }
    return QCC_OK;
}

static void expand_matmul(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    y[0] = ir_sum_products(b, x[0], x[1]);
}

const ir_op ir_op_matmul = {
    .name = "matmul",
    .doc = "a[..., M, K] times b[..., K, N]; the leading axes broadcast. Integers wrap.",
    .operands = {{"a", IR_FLOATS | IR_I32, IR_DENSE_ROWS}, {"b", IR_FLOATS | IR_I32, IR_SAME}},
    .traits = IR_CONTRACTION,
    .infer = infer_matmul,
    .expand = expand_matmul,
    .expands = ir_is_f64,
    .eval = eval_matmul,
};

static qcc_status infer_linear_int8(ir_node *n)
{
    ir_shape shape;
    RT_TRY(ir_expect_rank(n, 1, 2, 2));
    RT_TRY(ir_linear_shape(n, ir_arg_shape(n, 1), &shape));
    ir_shape rows = shape;
    rows.dims[rows.rank - 1] = ir_dim_const(ir_ctx(n), 1);
    RT_TRY(ir_expect_fits(n, 2, &rows));
    return ir_yield_tensor(n, QCC_I32, shape);
}

static qcc_status eval_linear_int8(ir_evaluation *e)
{
    rt_tensor *y = ir_new_result(e, 0);
    ir_view view = ir_dense_view(ir_ctx(e->node), ir_arg_shape(e->node, 2));
    ir_view_broadcast(ir_ctx(e->node), &view, ir_shape_of(ir_result(e->node, 0)));
    const int32_t *zero_points = ir_read_view(e, e->args[2], &view)->data;
    int64_t channels = e->args[1]->dims[0], depth = e->args[1]->dims[1];
    for (int64_t i = 0; i < y->count; i++) {
        const uint8_t *x = (const uint8_t *)e->args[0]->data + i / channels * depth;
        const int8_t *weight = (const int8_t *)e->args[1]->data + i % channels * depth;
        uint32_t sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += (x[k] - (uint32_t)zero_points[i]) * (uint32_t)weight[k];
        ((int32_t *)y->data)[i] = (int32_t)sum;
    }
    return QCC_OK;
}

const ir_op ir_op_linear_int8 = {
    .name = "linear_int8",
    .doc = "(x[..., K] - zero_point[..., 1]) times the transpose of weight[N, K], in i32. It never "
           "saturates, and cannot wrap if K is at most 65,793.",
    .operands = {{"x", IR_U8, IR_MATRIX}, {"weight", IR_I8, IR_DENSE}, {"zero_point", IR_I32}},
    .traits = IR_CONTRACTION | IR_QUANTIZED,
    .role = IR_WEIGHTED,
    .infer = infer_linear_int8,
    .eval = eval_linear_int8,
};
