#include "frontend/onnx/row_scaled_layers.h"

#include "ir/builder.h"

#include <float.h>

/* The operands of `value` if `op` makes it, and otherwise NULLs. `value` may be NULL. */
typedef struct operands {
    ir_value *a, *b, *c;
} operands;

static operands split(const ir_value *value, const ir_op *op)
{
    const ir_node *n = ir_producer(value, op);
    return n ? (operands){ir_arg(n, 0), ir_arg(n, 1), ir_arg(n, 2)} : (operands){0};
}

static bool is_number(const ir_value *value, double number)
{
    return value && !ir_shape_of(value)->rank && ir_is_all(value, number);
}

/* Whether `value` reduces each row of `x`. */
static bool reduces_rows(const ir_value *value, const ir_op *reduction, const ir_value *x)
{
    if (!value || !x || split(value, reduction).a != x)
        return false;
    const ir_attr *axes = ir_attr_of(value->node, "axes");
    return axes->count == 1 && axes->ints[0] == ir_shape_of(value)->rank - 1 &&
           ir_int_attr(value->node, "keepdim");
}

/* `value` without a step that gives NaN for the rows of `x` that hold it, as qcc's ops do anyway.
 */
static const ir_value *without_nan_step(const ir_value *value, const ir_value *x)
{
    operands choice = split(value, &ir_op_where);
    const ir_value *squares = split(choice.b, &ir_op_sum).a;
    operands factors = split(squares, &ir_op_mul);
    bool matches = factors.a == x && factors.b == x &&
                   reduces_rows(choice.b, &ir_op_sum, squares) &&
                   split(choice.a, &ir_op_isnan).a == choice.b;
    return matches ? choice.c : value;
}

/* Whether `value` is the extreme of 0 and each row of `x`. */
static bool bounds_rows(const ir_value *value, const ir_op *with_zero, const ir_op *reduction,
                        const ir_value *x)
{
    operands bound = split(value, with_zero);
    return is_number(bound.b, 0) && reduces_rows(without_nan_step(bound.a, x), reduction, x);
}

/* Gives the input that `codes` quantize with this scale and float zero point, or NULL. */
static ir_value *quantized_rows(const ir_value *codes, const ir_value *scale, const ir_value *shift)
{
    operands quantize = split(codes, &ir_op_quantize_per_tensor);
    operands shifted = split(quantize.a, &ir_op_add), scaled = split(shifted.a, &ir_op_mul);
    operands guarded = split(scale, &ir_op_where), test = split(guarded.a, &ir_op_lt);
    operands step = split(guarded.c, &ir_op_div), span = split(step.a, &ir_op_sub);
    operands offset = split(split(split(shift, &ir_op_neg).a, &ir_op_round).a, &ir_op_div);
    ir_value *x = scaled.a;
    bool matches = x && is_number(quantize.b, 1) && is_number(quantize.c, 0) &&
                   shifted.b == shift && split(scaled.b, &ir_op_reciprocal).a == scale &&
                   is_number(guarded.b, 1) && test.a == guarded.c && is_number(test.b, FLT_MIN) &&
                   is_number(step.b, UINT8_MAX) && offset.a == span.b && offset.b == scale &&
                   bounds_rows(span.a, &ir_op_maximum, &ir_op_amax, x) &&
                   bounds_rows(span.b, &ir_op_minimum, &ir_op_amin, x);
    return matches ? x : NULL;
}

int64_t onnx_row_sum(const rt_tensor *codes, int64_t row)
{
    int64_t sum = 0;
    for (int64_t k = 0; k < codes->dims[1]; k++)
        sum += ((const int8_t *)codes->data)[row * codes->dims[1] + k];
    return sum;
}

static bool are_row_sums(const rt_tensor *sums, const rt_tensor *codes)
{
    if (!sums || !codes || sums->rank != 1 || sums->count != codes->dims[0])
        return false;
    for (int64_t i = 0; i < sums->count; i++)
        if (rt_get_integer(sums, i) != onnx_row_sum(codes, i))
            return false;
    return true;
}

static qcc_status gather(ir_node *n)
{
    operands product = split(ir_arg(n, 0), &ir_op_mul), scales = split(product.b, &ir_op_mul);
    operands exact = split(split(product.a, &ir_op_cast).a, &ir_op_sub);
    operands layer = split(exact.a, &ir_op_linear_int8), excess = split(exact.b, &ir_op_mul);
    ir_value *x = quantized_rows(layer.a, scales.a, split(excess.a, &ir_op_cast).a);
    if (!x || !is_number(layer.c, 0) ||
        !are_row_sums(ir_constant_of(excess.b), ir_constant_of(layer.b)))
        return QCC_OK;
    ir_builder b = ir_builder_before(n);
    b.name = exact.a->node->name;
    const ir_node *rows = ir_build_node(&b, &ir_op_quantize_dynamic, IR_ARGS(x), IR_NO_ATTRS);
    ir_value *sum = IR_BUILD(&b, linear_int8, ir_result(rows, 0), layer.b, ir_result(rows, 2));
    ir_value *y = IR_BUILD(&b, dequantize_product, sum, ir_result(rows, 1), scales.b, ir_arg(n, 1));
    RT_TRY(b.status);
    if (ir_same_storage(y->type, ir_result(n, 0)->type))
        ir_replace_uses(ir_result(n, 0), y);
    return QCC_OK;
}

qcc_status onnx_gather_row_scaled_layers(ir_graph *graph)
{
    IR_EACH_NESTED_NODE (n, graph)
        if (n->op == &ir_op_add)
            RT_TRY(gather(n));
    return QCC_OK;
}
