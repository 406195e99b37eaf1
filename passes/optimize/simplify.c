#include "ir/region.h"
#include "passes/rewrite.h"

/* Flatten, transpose and the like are spellings of the few views that later passes know. */
static ir_value *respell_view(pass_rewriter *rw, ir_node *n)
{
    return ir_has(n, IR_MOVES_DATA) && n->arg_count == 1 ? pass_expand(rw, n) : NULL;
}

static ir_value *drop_needless_cast(pass_rewriter *rw, ir_node *n)
{
    return ir_arg(n, 0)->type->dtype == ir_result(n, 0)->type->dtype ? ir_arg(n, 0) : NULL;
}

static ir_value *drop_factor_of_one(pass_rewriter *rw, ir_node *n)
{
    for (int i = 0; i < (ir_has(n, IR_COMMUTATIVE) ? 2 : 1); i++)
        if (ir_is_all(ir_arg(n, 1 - i), 1) &&
            ir_same_storage(ir_arg(n, i)->type, ir_result(n, 0)->type))
            return ir_arg(n, i);
    return NULL;
}

/* Whether `value` has one element for each index of the last axis of `shape`. */
static bool is_channel_vector(ir_context *ctx, const ir_value *value, const ir_shape *shape)
{
    const ir_shape *own = ir_shape_of(value);
    ir_dim channels = ir_last_dim(ctx, shape);
    return own->rank <= shape->rank && ir_last_dim(ctx, own) == channels &&
           ir_shape_count(ctx, own) == channels;
}

/* The bias is added last either way, so the rounding stays. */
static ir_value *make_bias(pass_rewriter *rw, ir_node *n)
{
    ir_context *ctx = rw->pc->ctx;
    for (int i = 0; i < 2; i++) {
        const ir_node *linear = ir_producer(ir_arg(n, i), &ir_op_linear);
        ir_value *bias = ir_arg(n, 1 - i);
        const ir_shape *shape = ir_shape_of(ir_arg(n, i));
        if (!linear || ir_arg(linear, 2) || ir_only_user(ir_arg(n, i)) != n ||
            !ir_constant_of(bias) || !is_channel_vector(ctx, bias, shape))
            continue;
        bias = ir_reshape(rw->b, bias, (ir_shape){1, {ir_last_dim(ctx, shape)}});
        ir_values args = IR_ARGS(ir_arg(linear, 0), ir_arg(linear, 1), bias);
        return ir_result(ir_build_like(rw->b, linear, args, NULL), 0);
    }
    return NULL;
}

static bool keeps_rows(ir_context *ctx, const ir_node *reshape)
{
    const ir_shape *from = ir_shape_of(ir_arg(reshape, 0)),
                   *to = ir_shape_of(ir_result(reshape, 0));
    return from->rank && to->rank && ir_last_dim(ctx, from) == ir_last_dim(ctx, to) &&
           ir_last_dim(ctx, to)->low > 0;
}

/* Exporters flatten the rows for a Gemm and restore them after, which would keep what follows out
 * of the layer's kernel. */
static ir_value *restore_rows_first(pass_rewriter *rw, ir_node *n)
{
    ir_context *ctx = rw->pc->ctx;
    const ir_node *linear = ir_producer(ir_arg(n, 0), &ir_op_linear);
    const ir_node *flatten = linear ? ir_producer(ir_arg(linear, 0), &ir_op_reshape) : NULL;
    if (!flatten || ir_only_user(ir_arg(n, 0)) != n || !keeps_rows(ctx, n) ||
        !keeps_rows(ctx, flatten))
        return NULL;
    ir_shape shape = *ir_shape_of(ir_result(n, 0));
    shape.dims[shape.rank - 1] = ir_last_dim(ctx, ir_shape_of(ir_arg(linear, 0)));
    ir_value *x = ir_reshape(rw->b, ir_arg(linear, 0), shape);
    ir_values args = IR_ARGS(x, ir_arg(linear, 1), ir_arg(linear, 2));
    return ir_result(ir_build_like(rw->b, linear, args, NULL), 0);
}

ir_value *pass_matmul_as_linear(pass_rewriter *rw, ir_node *n)
{
    ir_value *matrix = ir_arg(n, 1);
    if (ir_shape_of(matrix)->rank != 2 || !rt_dtype_is_float(matrix->type->dtype))
        return NULL;
    return IR_BUILD(rw->b, linear, ir_arg(n, 0), ir_move_axis(rw->b, matrix, 0, 1));
}

/* A product with a constant matrix is a layer: it can be quantized, and packed ahead of time. */
static ir_value *make_linear(pass_rewriter *rw, ir_node *n)
{
    return ir_peek_constant(ir_arg(n, 1)) ? pass_matmul_as_linear(rw, n) : NULL;
}

/* An embedding table of 4-bit codes is never widened whole. */
static ir_value *look_up_codes(pass_rewriter *rw, ir_node *n)
{
    const ir_node *table = ir_producer(ir_arg(n, 0), &ir_op_dequantize_int4);
    if (!table || ir_int_attr(n, "axis") >= ir_shape_of(ir_arg(n, 0))->rank - 1 ||
        ir_shape_of(ir_result(n, 0))->rank + 2 > QCC_MAX_RANK)
        return NULL;
    ir_value *rows[IR_MAX_OPERANDS];
    for (int i = 0; i < table->arg_count; i++)
        rows[i] =
            ir_result(ir_build_like(rw->b, n, IR_ARGS(ir_arg(table, i), ir_arg(n, 1)), NULL), 0);
    return ir_build(rw->b, table->op, (ir_values){table->arg_count, rows}, IR_NO_ATTRS);
}

/* A branch copies all that it returns, which may be a loop's weights in every turn. */
static ir_value *drop_unused_results(pass_rewriter *rw, ir_node *n)
{
    ir_drop_unused_results(n);
    return NULL;
}

static const pass_rule rules[] = {
    {.include = pass_folding_rules},
    {.include = pass_view_rules},
    {NULL, respell_view},
    {&ir_op_conv1d, pass_expand},
    {&ir_op_cast, drop_needless_cast},
    {&ir_op_mul, drop_factor_of_one},
    {&ir_op_div, drop_factor_of_one},
    {&ir_op_add, make_bias},
    {&ir_op_reshape, restore_rows_first},
    {&ir_op_matmul, make_linear},
    {&ir_op_index_select, look_up_codes},
    {&ir_op_if, drop_unused_results},
    {0},
};

const pass pass_simplify = {
    .name = "simplify",
    .doc = "Drops ops that do nothing and an `if`'s unused results, merges views, turns `conv1d` "
           "into `conv2d`, and gathers a "
           "constant matrix and its bias into one `linear`.",
    .rules = rules,
};
