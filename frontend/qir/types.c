/* Parsing dimension expressions and types. */
#include "frontend/qir/parser.h"

/* ---- Dimensions ---- */

static ir_dim parse_sum(qir_lexer *in, int depth);

static ir_dim parse_call(qir_lexer *in, int depth)
{
    rt_size_op op = qir_at(in, "min")   ? RT_SIZE_MIN
                    : qir_at(in, "max") ? RT_SIZE_MAX
                                        : RT_SIZE_BROADCAST;
    if (op == RT_SIZE_BROADCAST && !qir_at(in, "broadcast"))
        qir_expected(in, "'min', 'max' or 'broadcast' before '('");
    qir_advance(in);
    qir_expect(in, "(");
    ir_dim a = parse_sum(in, depth + 1);
    qir_expect(in, ",");
    ir_dim b = parse_sum(in, depth + 1);
    qir_expect(in, ")");
    return ir_dim_apply(in->ctx, op, a, b);
}

static ir_dim parse_factor(qir_lexer *in, int depth)
{
    if (!qir_check_depth(in, in->token.loc, depth, "expressions"))
        return ir_dim_const(in->ctx, 1);
    if (in->token.kind == QIR_NUMBER || (qir_at(in, "-") && qir_peek(in).kind == QIR_NUMBER))
        return ir_dim_const(in->ctx, qir_read_integer(in, QCC_I64));
    if (qir_accept(in, "-"))
        return ir_dim_affine(in->ctx, parse_factor(in, depth + 1), -1, 0);
    if (qir_accept(in, "(")) {
        ir_dim inner = parse_sum(in, depth + 1);
        qir_expect(in, ")");
        return inner;
    }
    if (in->token.kind == QIR_WORD && qir_token_is(qir_peek(in), "("))
        return parse_call(in, depth);
    return ir_dim_symbol(in->ctx, qir_read_name(in, "a dimension such as 64 or batch"));
}

static ir_dim parse_product(qir_lexer *in, int depth)
{
    ir_dim product = parse_factor(in, depth);
    while (qir_at(in, "*") || qir_at(in, "/") || qir_at(in, "%")) {
        rt_size_op op = qir_at(in, "*") ? RT_SIZE_MUL : qir_at(in, "/") ? RT_SIZE_DIV : RT_SIZE_MOD;
        qir_advance(in);
        ir_loc loc = in->token.loc;
        ir_dim factor = parse_factor(in, depth);
        if (op != RT_SIZE_MUL && ir_dim_is(factor, 0))
            qir_fail(in, loc, "expected a divisor other than 0");
        product = ir_dim_apply(in->ctx, op, product, factor);
    }
    return product;
}

static ir_dim parse_sum(qir_lexer *in, int depth)
{
    ir_dim sum = parse_product(in, depth);
    for (;;) {
        if (qir_accept(in, "+"))
            sum = ir_dim_add(in->ctx, sum, parse_product(in, depth));
        else if (qir_accept(in, "-"))
            sum = ir_dim_sub(in->ctx, sum, parse_product(in, depth));
        else
            return sum;
    }
}

ir_dim qir_parse_dim(qir_lexer *in)
{
    ir_loc loc = in->token.loc;
    ir_dim dim = parse_sum(in, 0);
    if (dim->overflows)
        qir_fail(in, loc, "cannot work out this dimension: " IR_DIM_LIMITS);
    return dim;
}

/* ---- Types ---- */

static bool find_dtype(qir_token token, qcc_dtype *dtype)
{
    for (qcc_dtype candidate = QCC_F32; candidate <= QCC_U64; candidate++) {
        if (qir_token_is(token, rt_dtype_name(candidate))) {
            *dtype = candidate;
            return true;
        }
    }
    return false;
}

qcc_dtype qir_parse_dtype(qir_lexer *in)
{
    qcc_dtype dtype = QCC_F32;
    if (!find_dtype(in->token, &dtype))
        qir_expected(in, "f32, f64, i8, u8, i32, i64 or bool");
    qir_advance(in);
    return dtype;
}

static ir_shape parse_shape(qir_lexer *in)
{
    ir_shape shape = {0};
    int64_t least[QCC_MAX_RANK];
    ir_loc start = in->token.loc;
    qir_expect(in, "[");
    while (qir_next_item(in, shape.rank, "]")) {
        ir_loc loc = in->token.loc;
        if (shape.rank == QCC_MAX_RANK) {
            qir_fail_as(in, QCC_UNSUPPORTED, loc, "expected at most %d axes, found more",
                        QCC_MAX_RANK);
            break;
        }
        ir_dim dim = qir_parse_dim(in);
        if (dim->high < 0)
            qir_fail(in, loc, "expected a size of at least 0, found %s", ir_dim_text(in->ctx, dim));
        least[shape.rank] = rt_max(dim->low, 0);
        shape.dims[shape.rank++] = dim;
    }
    if (rt_element_count(shape.rank, least) < 0)
        qir_fail_as(in, QCC_UNSUPPORTED, start, "expected at most 2^40 elements, found more");
    return shape;
}

static const ir_type *parse_packed_type(qir_lexer *in)
{
    ir_loc loc = in->token.loc;
    ir_shape shape = parse_shape(in);
    if (shape.rank != 2)
        qir_fail(in, loc, "expected 2 axes in a packed type, found %d", shape.rank);
    return ir_packed_type(in->ctx, shape);
}

static const ir_type *parse_quantized_type(qir_lexer *in, qcc_dtype dtype)
{
    ir_granularity granularity = IR_PER_TENSOR;
    int64_t axis = 0;
    ir_loc loc = in->token.loc;
    if (qir_accept(in, "<")) {
        granularity = qir_at(in, "axis") ? IR_PER_AXIS : IR_PER_ROW;
        if (!qir_accept(in, "axis") && !qir_accept(in, "per_row"))
            qir_expected(in, "'per_row' or 'axis'");
        if (granularity == IR_PER_AXIS) {
            qir_expect(in, "=");
            axis = qir_read_integer(in, QCC_I32);
        }
        qir_expect(in, ">");
    }
    ir_shape shape = parse_shape(in);
    if (granularity == IR_PER_AXIS && (axis < 0 || axis >= shape.rank))
        qir_fail(in, loc, "expected 'axis' to name one of %d axes, found %d", shape.rank,
                 (int)axis);
    return ir_quantized_type(in->ctx, dtype, shape, granularity, (int)axis);
}

static const ir_type *parse_type(qir_lexer *in)
{
    if (qir_accept(in, "packed"))
        return parse_packed_type(in);
    qir_token name = in->token;
    bool quantized = name.kind == QIR_WORD && name.text[0] == 'q';
    name.text += quantized;
    name.size -= quantized;
    qcc_dtype dtype = QCC_F32;
    if (!find_dtype(name, &dtype) || (quantized && !(1U << dtype & IR_COMMON_INTEGERS)))
        qir_expected(in, "a type such as f32[batch, 64], of f32, f64, i8, u8, i32, i64 or bool");
    qir_advance(in);
    return quantized ? parse_quantized_type(in, dtype)
                     : ir_tensor_type(in->ctx, dtype, parse_shape(in));
}

qir_written_type qir_parse_type(qir_lexer *in)
{
    ir_loc loc = in->token.loc;
    return (qir_written_type){parse_type(in), loc};
}

/* A plain type says nothing about granularity, so it contradicts none. */
static bool types_agree(const ir_type *a, const ir_type *b)
{
    return a == b ||
           (ir_same_storage(a, b) && (a->granularity == IR_PLAIN || b->granularity == IR_PLAIN));
}

void qir_check_types(qir_lexer *in, qir_written_types types, ir_values values, const char *subject,
                     ir_loc loc)
{
    if (types.count != values.count)
        qir_fail(in, loc, "expected %s to give %d result%s as declared, found %d", subject,
                 types.count, types.count == 1 ? "" : "s", values.count);
    for (int i = 0; qir_ok(in) && i < types.count; i++)
        if (!types_agree(types.items[i].type, values.items[i]->type))
            qir_fail(in, types.items[i].loc, "expected %s to give %s as declared, found %s",
                     subject, ir_type_text(in->ctx, types.items[i].type),
                     ir_type_text(in->ctx, values.items[i]->type));
}
