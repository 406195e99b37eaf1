/* Reductions. All come down to `reduce_rows`, whose order of operations is fixed. */
#include "ir/ops/reduce.h"

#include "ir/infer.h"

static qcc_status infer_reduce_rows(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 1, QCC_MAX_RANK));
    ir_shape shape = *ir_arg_shape(n, 0);
    shape.dims[shape.rank - 1] = ir_dim_const(ir_ctx(n), 1);
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), shape);
}

static ir_term reduce_rows(ir_formula *f, const ir_value *y, const ir_term *x)
{
    return ir_reduce(f, (ir_reduction)ir_int_attr(y->node, "kind"), x[0]);
}

static const char *const reductions[] = {
    [IR_SUM] = "sum", [IR_PRODUCT] = "product", [IR_MINIMUM] = "min", [IR_MAXIMUM] = "max", NULL};

const ir_op ir_op_reduce_rows = {
    .name = "reduce_rows",
    .doc = "Reduces the last axis to size 1, through 16 interleaved partial results.",
    .operands = {{"x", IR_NUMBERS}},
    .attrs = {{"kind", IR_ATTR_CHOICE, .required = true, .choices = reductions}},
    .infer = infer_reduce_rows,
    .formula = reduce_rows,
};

ir_value *ir_reduce_rows(ir_builder *b, ir_reduction reduction, ir_value *x)
{
    return ir_build(b, &ir_op_reduce_rows, IR_ARGS(x), IR_ATTRS(IR_INT("kind", reduction)));
}

ir_value *ir_row_means(ir_builder *b, ir_value *x)
{
    if (!x)
        return NULL;
    /* A narrow integer holds neither the sum nor the count. */
    qcc_dtype dtype = x->type->dtype, wide = rt_dtype_is_float(dtype) ? dtype : QCC_I64;
    ir_value *count = ir_dim_value(b, wide, ir_last_dim(b->graph->ctx, ir_shape_of(x)));
    ir_value *sum = ir_reduce_rows(b, IR_SUM, ir_cast(b, x, wide));
    return ir_cast(b, IR_BUILD(b, div, sum, count), dtype);
}

ir_value *ir_dot_rows(ir_builder *b, ir_value *x, ir_value *y)
{
    ir_value *sums = ir_reduce_rows(b, IR_SUM, IR_BUILD(b, mul, x, y));
    return ir_build(b, &ir_op_squeeze, IR_ARGS(sums), IR_ATTRS(IR_INT("axis", -1)));
}

ir_value *ir_sum_products(ir_builder *b, ir_value *left, ir_value *right)
{
    ir_value *rows = ir_unsqueeze(b, left, -2);
    return ir_dot_rows(b, rows, ir_unsqueeze(b, ir_move_axis(b, right, -1, -2), -3));
}

ir_value *ir_reduce_axes(ir_builder *b, const ir_op *op, ir_value *x, unsigned axes, bool keepdim)
{
    int64_t list[QCC_MAX_RANK];
    int count = 0;
    for (int i = 0; x && i < ir_shape_of(x)->rank; i++)
        if (axes & 1U << i)
            list[count++] = i;
    if (!count)
        return x;
    return ir_build(b, op, IR_ARGS(x),
                    IR_ATTRS(IR_INTS("axes", count, list), IR_INT("keepdim", keepdim)));
}

static unsigned reduced_axes(const ir_node *n)
{
    const ir_attr *axes = ir_attr_of(n, "axes");
    unsigned set = axes->count ? 0 : ~0U;
    for (int i = 0; i < axes->count; i++)
        set |= 1U << axes->ints[i];
    return set;
}

static qcc_status infer_reduction(ir_node *n)
{
    const ir_shape *x = ir_arg_shape(n, 0);
    RT_TRY(ir_normalize_axes(n, "axes", x->rank));
    ir_shape shape = {0};
    for (int i = 0; i < x->rank; i++) {
        if (!(reduced_axes(n) & 1U << i))
            shape.dims[shape.rank++] = x->dims[i];
        else if (ir_int_attr(n, "keepdim"))
            shape.dims[shape.rank++] = ir_dim_const(ir_ctx(n), 1);
    }
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), shape);
}

/* A view of `x` in which each row holds the elements that the node reduces to one. */
static ir_value *as_rows(ir_builder *b, const ir_node *n, ir_value *x)
{
    const ir_shape *old = ir_shape_of(x);
    ir_shape rows = {0};
    ir_dim length = ir_dim_const(ir_ctx(n), 1);
    int64_t order[QCC_MAX_RANK];
    for (int i = 0; i < old->rank; i++)
        if (!(reduced_axes(n) & 1U << i)) {
            order[rows.rank] = i;
            rows.dims[rows.rank++] = old->dims[i];
        }
    for (int i = 0, next = rows.rank; i < old->rank; i++)
        if (reduced_axes(n) & 1U << i) {
            order[next++] = i;
            length = ir_dim_mul(ir_ctx(n), length, old->dims[i]);
        }
    rows.dims[rows.rank++] = length;
    return ir_reshape(b, ir_permute(b, x, order), rows);
}

/* Every factor adds its rounding to a product's error, so f32 is multiplied in f64. */
static ir_value *row_products(ir_builder *b, ir_value *x)
{
    if (!x || x->type->dtype != QCC_F32)
        return ir_reduce_rows(b, IR_PRODUCT, x);
    return ir_cast(b, ir_reduce_rows(b, IR_PRODUCT, ir_cast(b, x, QCC_F64)), QCC_F32);
}

#define REDUCTION_OP(op, part, text, reduced_rows)                                             \
    static void expand_##op(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y) \
    {                                                                                          \
        ir_value *rows = as_rows(b, n, x[0]);                                                  \
        y[0] = ir_reshape(b, reduced_rows, *ir_shape_of(ir_result(n, 0)));                     \
    }                                                                                          \
    const ir_op ir_op_##op = {.name = #op,                                                     \
                              .doc = text " over `axes`, or over all if there are none.",      \
                              .operands = {{"x", IR_NUMBERS}},                                 \
                              .attrs = {{"axes", IR_ATTR_INTS}, {"keepdim", IR_ATTR_BOOL}},    \
                              .role = (part),                                                  \
                              .infer = infer_reduction,                                        \
                              .expand = expand_##op}

REDUCTION_OP(sum, IR_STAYS_FLOAT, "The sum", ir_reduce_rows(b, IR_SUM, rows));
REDUCTION_OP(prod, IR_STAYS_FLOAT, "The product", row_products(b, rows));
REDUCTION_OP(amin, IR_STAYS_FLOAT, "The least element", ir_reduce_rows(b, IR_MINIMUM, rows));
REDUCTION_OP(amax, IR_STAYS_FLOAT, "The greatest element", ir_reduce_rows(b, IR_MAXIMUM, rows));
REDUCTION_OP(mean, IR_AVERAGES, "The mean", ir_row_means(b, rows));
