#include "ir/formula/formula.h"

#include <assert.h>
#include <math.h>
#include <string.h>

ir_formula ir_formula_new(ir_context *ctx, ir_arena *arena)
{
    return (ir_formula){ctx, arena, .known = {arena}};
}

static ir_term add(ir_formula *f, ir_term_def def)
{
    uint64_t key[7 + QCC_MAX_RANK] = {def.primitive,         def.dtype,
                                      (uint64_t)def.integer, (uintptr_t)def.dim,
                                      (uintptr_t)def.tensor, (uintptr_t)def.node};
    memcpy(&key[6], &def.real, sizeof def.real);
    for (int i = 0; i < def.count; i++)
        key[7 + i] = (uint64_t)def.in[i];
    void **place = ir_table_place(&f->known, key, (size_t)(7 + def.count) * sizeof *key);
    if (!*place) {
        *place = ir_copy(f->arena, &f->terms.count, 1, sizeof(ir_term));
        IR_PUSH(f->arena, f->terms, def);
    }
    return *(const ir_term *)*place;
}

ir_term ir_apply_formula(ir_formula *f, const ir_value *y,
                         ir_term (*term_of)(void *data, const ir_value *arg), void *data)
{
    const ir_node *n = y->node;
    ir_term x[IR_MAX_OPERANDS] = {0};
    for (int i = 0; i < n->arg_count; i++)
        if (!(n->op->operands[i].flags & IR_INDEXED))
            x[i] = term_of(data, ir_arg(n, i));
    ir_term result = n->op->formula(f, y, x);
    assert(ir_term_dtype(f, result) == y->type->dtype);
    return result;
}

qcc_dtype ir_term_dtype(const ir_formula *f, ir_term x)
{
    return f->terms.items[x].dtype;
}

ir_term ir_real(ir_formula *f, qcc_dtype dtype, double value)
{
    return add(f, (ir_term_def){IR_NUMBER, dtype, .real = dtype == QCC_F32 ? (float)value : value});
}

ir_term ir_integer(ir_formula *f, qcc_dtype dtype, int64_t value)
{
    return add(f, (ir_term_def){IR_NUMBER, dtype, .integer = value});
}

ir_term ir_number(ir_formula *f, ir_term like, double value)
{
    qcc_dtype dtype = ir_term_dtype(f, like);
    return rt_dtype_is_float(dtype) ? ir_real(f, dtype, value)
                                    : ir_integer(f, dtype, (int64_t)value);
}

ir_term ir_identity(ir_formula *f, ir_reduction reduction, qcc_dtype dtype)
{
    if (rt_dtype_is_float(dtype))
        return ir_real(f, dtype, (const double[]){0, 1, INFINITY, -INFINITY}[reduction]);
    int64_t greatest = dtype == QCC_U64 ? -1 : rt_dtype_max(dtype);
    const int64_t identities[] = {0, 1, greatest, rt_dtype_min(dtype)};
    return ir_integer(f, dtype, identities[reduction]);
}

ir_term ir_size(ir_formula *f, ir_dim dim)
{
    if (ir_dim_is_const(dim))
        return ir_integer(f, QCC_I64, dim->constant);
    return add(f, (ir_term_def){IR_SIZE, QCC_I64, .dim = dim});
}

ir_term ir_coordinate(ir_formula *f, const ir_value *y, int axis)
{
    /* In a fused kernel an axis of size 1 may be broadcast over a longer one. */
    if (ir_dim_is(ir_shape_of(y)->dims[axis], 1))
        return ir_integer(f, QCC_I64, 0);
    return add(f, (ir_term_def){IR_COORDINATE, QCC_I64, .integer = axis});
}

ir_term ir_element(ir_formula *f, const ir_value *tensor)
{
    return add(f, (ir_term_def){IR_ELEMENT, tensor->type->dtype, .tensor = tensor});
}

ir_term ir_load(ir_formula *f, const ir_value *tensor, const ir_term *coordinates)
{
    ir_term_def def = {IR_LOAD, tensor->type->dtype, ir_shape_of(tensor)->rank, .tensor = tensor};
    for (int i = 0; i < def.count; i++) {
        assert(ir_term_dtype(f, coordinates[i]) == QCC_I64);
        def.in[i] = coordinates[i];
    }
    return add(f, def);
}

ir_term ir_check(ir_formula *f, const ir_value *y, ir_term ok, ir_term value, ir_term bound,
                 const char *message)
{
    return add(f, (ir_term_def){IR_CHECK,
                                ir_term_dtype(f, value),
                                3,
                                {ok, value, bound},
                                .node = y->node,
                                .message = message});
}

ir_term ir_checked_index(ir_formula *f, const ir_value *y, ir_term index, ir_dim size)
{
    ir_term bound = ir_size(f, size);
    index = ir_convert(f, index, QCC_I64);
    ir_term above = ir_binary(f, IR_LESS_EQUAL, ir_unary(f, IR_NEG, bound), index);
    ir_term ok = ir_binary(f, IR_AND, above, ir_binary(f, IR_LESS, index, bound));
    index = ir_check(f, y, ok, index, bound, RT_BAD_INDEX_MESSAGE);
    ir_term negative = ir_with(f, IR_LESS, index, 0);
    return ir_select(f, negative, ir_binary(f, IR_ADD, index, bound), index);
}

ir_term ir_reduce(ir_formula *f, ir_reduction reduction, ir_term x)
{
    qcc_dtype dtype = ir_term_dtype(f, x);
    ir_term start = ir_identity(f, reduction, dtype);
    return add(f, (ir_term_def){IR_REDUCE, dtype, 2, {x, start}, .integer = reduction});
}

ir_term ir_unary(ir_formula *f, ir_primitive primitive, ir_term x)
{
    qcc_dtype dtype = primitive == IR_ROUND_TO_I32 ? QCC_I32 : ir_term_dtype(f, x);
    return add(f, (ir_term_def){primitive, dtype, 1, {x}});
}

static bool is_integer_zero(const ir_formula *f, ir_term x)
{
    const ir_term_def *def = &f->terms.items[x];
    return def->primitive == IR_NUMBER && !rt_dtype_is_float(def->dtype) && def->integer == 0;
}

ir_term ir_binary(ir_formula *f, ir_primitive primitive, ir_term a, ir_term b)
{
    assert(ir_term_dtype(f, a) == ir_term_dtype(f, b));
    if ((primitive == IR_ADD || primitive == IR_SUB) && is_integer_zero(f, b))
        return a;
    if (primitive == IR_MUL && is_integer_zero(f, a))
        return a;
    bool compares = primitive == IR_EQUAL || primitive == IR_LESS || primitive == IR_LESS_EQUAL;
    return add(f, (ir_term_def){primitive, compares ? QCC_BOOL : ir_term_dtype(f, a), 2, {a, b}});
}

ir_term ir_with(ir_formula *f, ir_primitive primitive, ir_term a, double b)
{
    return ir_binary(f, primitive, a, ir_number(f, a, b));
}

ir_term ir_fma(ir_formula *f, ir_term a, ir_term b, ir_term c)
{
    return add(f, (ir_term_def){IR_FMA, ir_term_dtype(f, a), 3, {a, b, c}});
}

ir_term ir_select(ir_formula *f, ir_term condition, ir_term a, ir_term b)
{
    assert(ir_term_dtype(f, condition) == QCC_BOOL && ir_term_dtype(f, a) == ir_term_dtype(f, b));
    return add(f, (ir_term_def){IR_SELECT, ir_term_dtype(f, a), 3, {condition, a, b}});
}

ir_term ir_convert(ir_formula *f, ir_term x, qcc_dtype dtype)
{
    if (ir_term_dtype(f, x) == dtype)
        return x;
    if (is_integer_zero(f, x))
        return rt_dtype_is_float(dtype) ? ir_real(f, dtype, 0) : ir_integer(f, dtype, 0);
    if (dtype == QCC_BOOL)
        return ir_not(f, ir_with(f, IR_EQUAL, x, 0));
    return add(f, (ir_term_def){IR_CONVERT, dtype, 1, {x}});
}

ir_term ir_narrow_code(ir_formula *f, ir_term x, qcc_dtype dtype)
{
    return add(f, (ir_term_def){IR_NARROW, dtype, 1, {x}});
}

qcc_dtype ir_twin_dtype(qcc_dtype dtype)
{
    static const qcc_dtype twins[RT_DTYPE_COUNT] = {
        [QCC_F32] = QCC_I32, [QCC_I32] = QCC_F32, [QCC_F64] = QCC_I64, [QCC_I64] = QCC_F64};
    return twins[dtype];
}

ir_term ir_bitcast(ir_formula *f, ir_term x)
{
    return add(f, (ir_term_def){IR_BITCAST, ir_twin_dtype(ir_term_dtype(f, x)), 1, {x}});
}

ir_term ir_not(ir_formula *f, ir_term x)
{
    return ir_with(f, IR_XOR, x, 1);
}

ir_term ir_is_nan(ir_formula *f, ir_term x)
{
    return ir_not(f, ir_binary(f, IR_EQUAL, x, x));
}

ir_term ir_clamp(ir_formula *f, ir_term x, double low, double high)
{
    x = ir_binary(f, IR_MAX, ir_number(f, x, low), x);
    return ir_binary(f, IR_MIN, ir_number(f, x, high), x);
}

ir_term ir_polynomial(ir_formula *f, ir_term x, const double *coefficients, int count)
{
    ir_term sum = ir_number(f, x, coefficients[0]);
    for (int i = 1; i < count; i++)
        sum = ir_fma(f, sum, x, ir_number(f, x, coefficients[i]));
    return sum;
}
