#include "ir/infer.h"

#include <inttypes.h>
#include <stdio.h>

const char *ir_node_title(ir_arena *arena, const ir_node *n)
{
    return n->name ? ir_format(arena, "%s in '%s'", n->op->name, n->name) : n->op->name;
}

void ir_node_report(const ir_node *n, const char *format, ...)
{
    qcc_error cause;
    va_list args;
    va_start(args, format);
    vsnprintf(cause.message, sizeof cause.message, format, args);
    va_end(args);
    ir_report(ir_ctx(n), n->loc, "%s: %s", ir_node_title(ir_ctx(n)->arena, n), cause.message);
}

const char *ir_describe_arg(const ir_node *n, int index)
{
    const ir_value *arg = ir_arg(n, index);
    const char *type = ir_type_text(ir_ctx(n), arg->type);
    if (arg->name)
        return ir_format(ir_ctx(n)->arena, "%%%s is %s", arg->name, type);
    return ir_format(ir_ctx(n)->arena, "operand %d is %s", index + 1, type);
}

/* ---- Operands ---- */

static unsigned type_class(const ir_type *type)
{
    if (type->kind == IR_TENSOR)
        return 1U << type->dtype;
    return type->kind == IR_PACKED ? IR_A_PACKED : IR_A_MODULE;
}

static qcc_status check_operand(ir_node *n, int index)
{
    const ir_operand *operand = ir_operand_at(n->op, index);
    if (!operand)
        return ir_invalid(n, "expected at most %d operand%s, found %d", index,
                          index == 1 ? "" : "s", n->arg_count);
    unsigned accepts = operand->accepts;
    if (index > 0 && operand->flags & IR_SAME)
        accepts = type_class(ir_arg(n, index - 1)->type);
    if (type_class(ir_arg(n, index)->type) & accepts)
        return QCC_OK;
    ir_text expected = {ir_ctx(n)->arena};
    ir_put_accepted(&expected, accepts);
    return ir_invalid(n, "expected %s for '%s', but %s", ir_string(&expected), operand->name,
                      ir_describe_arg(n, index));
}

qcc_status ir_infer(ir_node *n)
{
    for (int i = 0; i < n->arg_count; i++)
        RT_TRY(check_operand(n, i));
    const ir_operand *next = &n->op->operands[rt_min(n->arg_count, IR_MAX_OPERANDS)];
    if (n->arg_count < IR_MAX_OPERANDS && next->name && !(next->flags & IR_OPTIONAL))
        return ir_invalid(n, "expected an operand for '%s', but found only %d", next->name,
                          n->arg_count);
    for (int i = 0; i < ir_binds(n)->count; i++)
        if (ir_binds(n)->dims[i]->op != RT_SIZE_SYMBOL)
            return ir_invalid(n, "expected only names in 'binds', found %s",
                              ir_dim_text(ir_ctx(n), ir_binds(n)->dims[i]));
    return n->op->infer(n);
}

/* ---- Results ---- */

static bool shape_is_possible(const ir_shape *shape)
{
    int64_t least[QCC_MAX_RANK];
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i]->overflows || shape->dims[i]->high < 0)
            return false;
        least[i] = rt_max(shape->dims[i]->low, 0);
    }
    return rt_element_count(shape->rank, least) >= 0;
}

qcc_status ir_yield(ir_node *n, const ir_type *type)
{
    for (int i = 0; i < type->shape.rank; i++)
        if (type->shape.dims[i]->overflows)
            return ir_invalid(
                n, "cannot work out the size of axis %d of the result: " IR_DIM_LIMITS, i);
    if (!shape_is_possible(&type->shape))
        return ir_invalid(n, "expected a result of 0 to 2^40 elements, but it would be %s",
                          ir_type_text(ir_ctx(n), type));
    for (int i = 0; i < type->shape.rank; i++)
        if (type->shape.dims[i]->low < 0)
            RT_TRY(ir_expect(n, "the size of each axis of the result", type->shape.dims[i],
                             RT_AT_LEAST, ir_dim_const(ir_ctx(n), 0)));
    ir_value *value = IR_NEW(n->graph->arena, ir_value);
    *value = (ir_value){type, n, n->results.count, n->graph->value_count++};
    IR_PUSH(n->graph->arena, n->results, value);
    return QCC_OK;
}

qcc_status ir_yield_tensor(ir_node *n, qcc_dtype dtype, ir_shape shape)
{
    return ir_yield(n, ir_tensor_type(ir_ctx(n), dtype, shape));
}

qcc_status ir_yield_rearranged(ir_node *n, ir_shape shape)
{
    const ir_type *x = ir_arg(n, 0)->type;
    ir_granularity granularity = x->granularity == IR_PER_TENSOR ? IR_PER_TENSOR : IR_PLAIN;
    return ir_yield(n, ir_quantized_type(ir_ctx(n), x->dtype, shape, granularity, 0));
}

/* ---- Expectations ---- */

qcc_status ir_expect(ir_node *n, const char *subject, ir_dim a, rt_relation relation, ir_dim b)
{
    ir_context *ctx = ir_ctx(n);
    if (a->overflows || b->overflows)
        return ir_invalid(n, "cannot check %s: " IR_DIM_LIMITS, subject);
    ir_truth truth = ir_dim_compare(ctx, a, relation, b);
    if (truth == IR_NEVER)
        return ir_invalid(n, "expected %s to %s %s, found %s", subject, rt_relation_text(relation),
                          ir_dim_text(ctx, b), ir_dim_text(ctx, a));
    if (truth == IR_MAYBE)
        IR_PUSH(n->graph->arena, n->guards, (ir_guard){a, b, relation, subject});
    return QCC_OK;
}

qcc_status ir_expect_rank(ir_node *n, int arg, int least, int most)
{
    int rank = ir_arg_shape(n, arg)->rank;
    if (rank >= least && rank <= most)
        return QCC_OK;
    const char *bound = least == most ? "" : rank < least ? "at least " : "at most ";
    return ir_invalid(n, "expected rank %s%d for '%s', but %s", bound, rank < least ? least : most,
                      ir_operand_at(n->op, arg)->name, ir_describe_arg(n, arg));
}

static qcc_status expect_dim_fits(ir_node *n, ir_dim dim, ir_dim target)
{
    if (ir_dim_is(dim, 1))
        return QCC_OK;
    rt_relation relation = ir_may_broadcast(dim) ? RT_BROADCASTS_TO : RT_EQUAL;
    return ir_expect(n, "the size of a broadcast axis", dim, relation, target);
}

qcc_status ir_expect_fits(ir_node *n, int arg, const ir_shape *shape)
{
    const ir_shape *own = ir_arg_shape(n, arg);
    RT_TRY(ir_expect_rank(n, arg, 0, shape->rank));
    for (int i = 1; i <= own->rank; i++)
        RT_TRY(expect_dim_fits(n, own->dims[own->rank - i], shape->dims[shape->rank - i]));
    return QCC_OK;
}

qcc_status ir_linear_shape(ir_node *n, const ir_shape *weight, ir_shape *result)
{
    RT_TRY(ir_expect_rank(n, 0, 1, QCC_MAX_RANK));
    *result = *ir_arg_shape(n, 0);
    ir_dim *features = &result->dims[result->rank - 1];
    if (ir_expect(n, "the input's features", *features, RT_EQUAL, weight->dims[1]) != QCC_OK)
        return ir_invalid(n, "expected %s input features, but %s",
                          ir_dim_text(ir_ctx(n), weight->dims[1]), ir_describe_arg(n, 0));
    *features = weight->dims[0];
    return QCC_OK;
}

qcc_status ir_expect_channels(ir_node *n, int arg, ir_dim channels)
{
    RT_TRY(ir_expect_rank(n, arg, 1, 1));
    if (ir_expect(n, "the number of channels", ir_arg_shape(n, arg)->dims[0], RT_EQUAL, channels) ==
        QCC_OK)
        return QCC_OK;
    return ir_invalid(n, "expected %s values for '%s', but %s", ir_dim_text(ir_ctx(n), channels),
                      ir_operand_at(n->op, arg)->name, ir_describe_arg(n, arg));
}

qcc_status ir_normalize_axes(ir_node *n, const char *name, int rank)
{
    ir_attr *attr = &n->attrs[ir_attr_index(n->op, name)];
    bool list = attr->kind == IR_ATTR_INTS;
    int64_t *axes = list ? (int64_t *)attr->ints : &attr->integer; /* The node's own copy. */
    unsigned seen = 0;
    for (int i = 0; i < (list ? attr->count : 1); i++) {
        if (axes[i] < -rank || axes[i] >= rank)
            return ir_invalid(n, "expected '%s' to name one of %d axes, found %" PRId64, name, rank,
                              axes[i]);
        axes[i] += axes[i] < 0 ? rank : 0;
        if (seen & 1U << axes[i])
            return ir_invalid(n, "expected '%s' to differ, found %" PRId64 " twice", name, axes[i]);
        seen |= 1U << axes[i];
    }
    return QCC_OK;
}

/* ---- Broadcasting ---- */

/* Such as min(length, 1), the size of the slice `-1:`. */
static bool is_one_unless_empty(ir_dim dim)
{
    return !ir_dim_is_const(dim) && dim->high == 1;
}

bool ir_may_broadcast(ir_dim dim)
{
    return dim->op == RT_SIZE_SYMBOL || dim->op == RT_SIZE_BROADCAST || is_one_unless_empty(dim);
}

static bool mentions(ir_dim dim, ir_dim part)
{
    return dim == part || (dim->a && (mentions(dim->a, part) || mentions(dim->b, part)));
}

/* The simplest expression for the size that `a` and `b` broadcast to. */
static ir_dim common_dim(ir_context *ctx, ir_dim a, ir_dim b)
{
    if (a == b || ir_dim_is(b, 1))
        return a;
    if (ir_dim_is(a, 1))
        return b;
    if (ir_dim_is_const(a) || ir_dim_is_const(b))
        return ir_dim_is_const(a) ? a : b;
    if (is_one_unless_empty(a) || is_one_unless_empty(b))
        return is_one_unless_empty(b) ? a : b;
    if (ir_may_broadcast(a) && ir_may_broadcast(b))
        return ir_dim_apply(ctx, RT_SIZE_BROADCAST, a, b);
    if (ir_may_broadcast(a))
        return mentions(b, a) ? a : b;
    if (ir_may_broadcast(b))
        return mentions(a, b) ? b : a;
    return b->size < a->size ? b : a;
}

qcc_status ir_broadcast(ir_node *n, ir_shape *shape, const ir_shape *other)
{
    ir_dim one = ir_dim_const(ir_ctx(n), 1);
    ir_shape result = {shape->rank > other->rank ? shape->rank : other->rank};
    for (int i = 1; i <= result.rank; i++) {
        ir_dim a = i <= shape->rank ? shape->dims[shape->rank - i] : one;
        ir_dim b = i <= other->rank ? other->dims[other->rank - i] : one;
        ir_dim common = common_dim(ir_ctx(n), a, b);
        RT_TRY(expect_dim_fits(n, a, common));
        RT_TRY(expect_dim_fits(n, b, common));
        result.dims[result.rank - i] = common;
    }
    *shape = result;
    return QCC_OK;
}

qcc_status ir_broadcast_args(ir_node *n, ir_shape *shape)
{
    *shape = *ir_arg_shape(n, 0);
    for (int i = 1; i < n->arg_count; i++)
        if (ir_broadcast(n, shape, ir_arg_shape(n, i)) != QCC_OK)
            return ir_invalid(n, "expected shapes that broadcast, but %s and %s",
                              ir_describe_arg(n, i - 1), ir_describe_arg(n, i));
    return QCC_OK;
}

bool ir_is_f64(const ir_node *n)
{
    return ir_arg_dtype(n, 0) == QCC_F64;
}

qcc_status ir_infer_elementwise(ir_node *n)
{
    ir_shape shape;
    RT_TRY(ir_broadcast_args(n, &shape));
    return ir_yield_tensor(n, ir_arg_dtype(n, n->arg_count - 1), shape);
}

qcc_status ir_infer_predicate(ir_node *n)
{
    ir_shape shape;
    RT_TRY(ir_broadcast_args(n, &shape));
    return ir_yield_tensor(n, QCC_BOOL, shape);
}

qcc_status ir_infer_along_axis(ir_node *n)
{
    RT_TRY(ir_normalize_axes(n, "axis", ir_arg_shape(n, 0)->rank));
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), *ir_arg_shape(n, 0));
}
