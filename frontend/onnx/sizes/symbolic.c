#include "frontend/onnx/sizes/symbolic.h"

#include "ir/infer.h"
#include "ir/view.h"

typedef onnx_fraction number;
typedef number binary_rule(ir_context *ctx, number a, number b);

int64_t onnx_static_count(ir_context *ctx, const ir_value *value)
{
    return ir_shape_count(ctx, ir_shape_of(value))->constant;
}

static number integer(ir_context *ctx, int64_t value)
{
    return onnx_whole(ctx, ir_dim_const(ctx, value));
}

/* ---- Arithmetic ---- */

static number equal(ir_context *ctx, number a, number b)
{
    return onnx_fraction_sub(ctx, integer(ctx, 1), onnx_fraction_differs(ctx, a, b));
}

static number greater(ir_context *ctx, number a, number b)
{
    return onnx_fraction_less(ctx, b, a);
}

static number at_least(ir_context *ctx, number a, number b)
{
    return onnx_fraction_sub(ctx, integer(ctx, 1), onnx_fraction_less(ctx, a, b));
}

static number at_most(ir_context *ctx, number a, number b)
{
    return at_least(ctx, b, a);
}

static number floored_remainder(ir_context *ctx, number a, number b)
{
    if (a.top && b.top && b.top->low >= 0 && ir_dim_is(a.bottom, 1) && ir_dim_is(b.bottom, 1))
        return ir_dim_is(b.top, 0) ? (number){0} : onnx_whole(ctx, ir_dim_mod(ctx, a.top, b.top));
    number quotient = onnx_fraction_floor(ctx, onnx_fraction_div(ctx, a, b));
    return onnx_fraction_sub(ctx, a, onnx_fraction_mul(ctx, quotient, b));
}

static number truncated_remainder(ir_context *ctx, number a, number b)
{
    number quotient = onnx_fraction_trunc(ctx, onnx_fraction_div(ctx, a, b));
    return onnx_fraction_sub(ctx, a, onnx_fraction_mul(ctx, quotient, b));
}

static number power(ir_context *ctx, number base, number exponent)
{
    enum { HIGHEST = 4 };
    number result = integer(ctx, 1);
    for (int i = 0; exponent.top && i <= HIGHEST; i++) {
        if (ir_dim_is(exponent.top, i) && ir_dim_is(exponent.bottom, 1))
            return result;
        result = onnx_fraction_mul(ctx, result, base);
    }
    return (number){0};
}

/* For an elementwise op of two operands, or the op that a reduction repeats. */
static binary_rule *rule_for(const ir_op *op)
{
    static const struct {
        const ir_op *op;
        binary_rule *rule;
    } rules[] = {
        {&ir_op_add, onnx_fraction_add},
        {&ir_op_sub, onnx_fraction_sub},
        {&ir_op_mul, onnx_fraction_mul},
        {&ir_op_div, onnx_fraction_div},
        {&ir_op_remainder, floored_remainder},
        {&ir_op_fmod, truncated_remainder},
        {&ir_op_pow, power},
        {&ir_op_minimum, onnx_fraction_min},
        {&ir_op_maximum, onnx_fraction_max},
        {&ir_op_eq, equal},
        {&ir_op_ne, onnx_fraction_differs},
        {&ir_op_lt, onnx_fraction_less},
        {&ir_op_le, at_most},
        {&ir_op_gt, greater},
        {&ir_op_ge, at_least},
        {&ir_op_logical_and, onnx_fraction_min},
        {&ir_op_logical_or, onnx_fraction_max},
        {&ir_op_logical_xor, onnx_fraction_differs},
        {&ir_op_sum, onnx_fraction_add},
        {&ir_op_prod, onnx_fraction_mul},
        {&ir_op_amin, onnx_fraction_min},
        {&ir_op_amax, onnx_fraction_max},
    };
    for (int i = 0; i < RT_COUNT(rules); i++)
        if (rules[i].op == op)
            return rules[i].rule;
    return NULL;
}

static number choose(ir_context *ctx, number condition, number a, number b)
{
    if (onnx_fraction_is_const(condition))
        return ir_dim_is(condition.top, 0) ? b : a;
    number change = onnx_fraction_mul(ctx, condition, onnx_fraction_sub(ctx, a, b));
    return onnx_fraction_add(ctx, b, change);
}

bool onnx_is_exact(onnx_fraction a)
{
    return a.top && ir_dim_is_const(a.bottom) && !(a.bottom->constant & (a.bottom->constant - 1));
}

/* One rounding leaves a quotient's whole part as it is, but 90 * 0.7 comes to 62.99999. So
 * arithmetic on a number that has been rounded is left to the run, which rounds as the model means
 * it to. */
static bool rounds_twice(const ir_node *n, const number *x)
{
    const ir_op *op = n->op;
    bool is_arithmetic = op == &ir_op_add || op == &ir_op_sub || op == &ir_op_mul ||
                         op == &ir_op_div || op == &ir_op_remainder || op == &ir_op_fmod ||
                         op == &ir_op_pow || op == &ir_op_reciprocal;
    for (int i = 0; is_arithmetic && i < n->arg_count; i++)
        if (!onnx_is_exact(x[i]))
            return true;
    return false;
}

static number compute(const ir_node *n, const number *x)
{
    ir_context *ctx = ir_ctx(n);
    const ir_op *op = n->op;
    if (rounds_twice(n, x))
        return (number){0};
    if (rule_for(op))
        return rule_for(op)(ctx, x[0], x[1]);
    if (op == &ir_op_cast)
        return ir_result(n, 0)->type->dtype == QCC_BOOL
                   ? onnx_fraction_differs(ctx, x[0], integer(ctx, 0))
                   : x[0];
    if (op == &ir_op_neg)
        return onnx_fraction_neg(ctx, x[0]);
    if (op == &ir_op_floor)
        return onnx_fraction_floor(ctx, x[0]);
    if (op == &ir_op_ceil)
        return onnx_fraction_ceil(ctx, x[0]);
    if (op == &ir_op_reciprocal)
        return onnx_fraction_div(ctx, integer(ctx, 1), x[0]);
    if (op == &ir_op_abs)
        return onnx_fraction_max(ctx, x[0], onnx_fraction_neg(ctx, x[0]));
    if (op == &ir_op_relu)
        return onnx_fraction_max(ctx, x[0], integer(ctx, 0));
    if (op == &ir_op_logical_not)
        return onnx_fraction_sub(ctx, integer(ctx, 1), x[0]);
    if (op == &ir_op_clamp)
        return onnx_fraction_min(ctx, onnx_fraction_max(ctx, x[0], x[1]), x[2]);
    return op == &ir_op_where ? choose(ctx, x[0], x[1], x[2]) : (number){0};
}

/* A size is taken to fit i32. Anything else that might wrap is left to run time. */
static number stored_as(ir_context *ctx, qcc_dtype dtype, number a)
{
    if (rt_dtype_is_float(dtype))
        return a;
    a = onnx_fraction_trunc(ctx, a);
    if (!a.top || dtype == QCC_BOOL || (dtype == QCC_I32 && !ir_dim_is_const(a.top)))
        return a;
    bool fits = a.top->low >= rt_dtype_min(dtype) && a.top->high <= rt_dtype_max(dtype);
    return fits ? a : (number){0};
}

/* ---- Positions ---- */

static int64_t count_of(const ir_node *n, const ir_shape *shape, int first, int end)
{
    return ir_dim_product(ir_ctx(n), shape->dims + first, end - first)->constant;
}

/* Where element `index` of a view of constant layout lies. */
static int64_t locate(const ir_view *view, int64_t index)
{
    int64_t offset = view->offset->constant;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        offset += index % view->shape.dims[i]->constant * view->strides[i]->constant;
        index /= view->shape.dims[i]->constant;
    }
    return offset;
}

static number elementwise(const ir_node *n, const number *const *args, int64_t index)
{
    number x[IR_MAX_OPERANDS] = {0};
    for (int i = 0; i < n->arg_count; i++) {
        ir_view view = ir_dense_view(ir_ctx(n), ir_arg_shape(n, i));
        ir_view_broadcast(ir_ctx(n), &view, ir_shape_of(ir_result(n, 0)));
        x[i] = args[i][locate(&view, index)];
    }
    return compute(n, x);
}

/* Each trace_ function returns the operand that an element comes from, or -1, and changes `index`
 * to the element's place there. */
static int trace_view(const ir_node *n, int64_t *index)
{
    ir_view view = ir_dense_view(ir_ctx(n), ir_arg_shape(n, 0));
    if (!n->op->view(n, &view) || !ir_dim_is_const(view.offset))
        return -1;
    *index = locate(&view, *index);
    return 0;
}

static int trace_join(const ir_node *n, int64_t *index)
{
    const ir_shape *shape = ir_shape_of(ir_result(n, 0));
    int axis = (int)ir_int_attr(n, "axis");
    int64_t row = count_of(n, shape, axis, shape->rank), column = *index % row;
    for (int i = 0;; i++) {
        int64_t width = count_of(n, ir_arg_shape(n, i), axis, shape->rank);
        if (column < width) {
            *index = *index / row * width + column;
            return i;
        }
        column -= width;
    }
}

static int trace(const ir_node *n, int64_t *index)
{
    return n->op == &ir_op_cat ? trace_join(n, index) : n->op->view ? trace_view(n, index) : -1;
}

ir_value *onnx_trace(const ir_value *value, int64_t *index)
{
    const ir_node *n = value->node;
    if (!n)
        return NULL;
    for (int i = 0; i < n->arg_count; i++)
        if (!ir_shape_is_static(ir_arg_shape(n, i)))
            return NULL;
    if (n->op == &ir_op_cast && value->type->dtype == QCC_I64)
        return ir_arg_dtype(n, 0) == QCC_I32 ? ir_arg(n, 0) : NULL;
    int operand = trace(n, index);
    return operand < 0 ? NULL : ir_arg(n, operand);
}

static number selected(const ir_node *n, const number *const *args, int64_t index)
{
    const ir_shape *shape = ir_arg_shape(n, 0);
    int axis = (int)ir_int_attr(n, "axis");
    int64_t size = shape->dims[axis]->constant, inner = count_of(n, shape, axis + 1, shape->rank);
    int64_t choices = onnx_static_count(ir_ctx(n), ir_arg(n, 1));
    ir_dim choice = args[1][index / inner % choices].top;
    if (!ir_dim_is_const(choice) || choice->constant < -size || choice->constant >= size)
        return (number){0};
    int64_t position = choice->constant + (choice->constant < 0 ? size : 0);
    return args[0][(index / inner / choices * size + position) * inner + index % inner];
}

static number reduced_whole(const ir_node *n, const number *x)
{
    int64_t count = onnx_static_count(ir_ctx(n), ir_arg(n, 0));
    if (!count || onnx_static_count(ir_ctx(n), ir_result(n, 0)) != 1)
        return (number){0};
    number result = x[0];
    for (int64_t i = 1; i < count; i++)
        result = rule_for(n->op)(ir_ctx(n), result, x[i]);
    return result;
}

static number element(const ir_node *n, const number *const *args, int64_t index)
{
    if (n->op == &ir_op_sizes)
        return onnx_whole(ir_ctx(n), ir_attr_of(n, "values")->dims[index]);
    if (n->op == &ir_op_index_select)
        return selected(n, args, index);
    int operand = trace(n, &index);
    if (operand >= 0)
        return args[operand][index];
    if (ir_has(n, IR_ELEMENTWISE))
        return elementwise(n, args, index);
    return rule_for(n->op) && n->arg_count == 1 ? reduced_whole(n, args[0]) : (number){0};
}

bool onnx_evaluate(const ir_node *n, const onnx_fraction *const *args, onnx_fraction *result)
{
    const ir_value *y = ir_result(n, 0);
    for (int64_t i = 0, count = onnx_static_count(ir_ctx(n), y); i < count; i++) {
        result[i] = stored_as(ir_ctx(n), y->type->dtype, element(n, args, i));
        if (!result[i].top)
            return false;
    }
    return true;
}
