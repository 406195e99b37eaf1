/* Attention in 16-bit integers.
 *
 * Each query and key becomes codes of length IR_CODE_NORM, with a scale of its own. So (3, 4)
 * becomes (19660, 26213), with a scale of 5 / 32766. Scaling by the length, and not by the greatest
 * element, uses every bit that an i32 sum can hold, whatever the width of a head.
 *
 * Values become shorter codes, which leaves more bits for their weights. A value's scale moves into
 * its weight, and a query's weights are scaled up as far as their greatest and their sum allow.
 * Among thousands of keys, most may still be under half a code. Plain rounding would drop them all,
 * so they are dithered: as many round up as their sum calls for.
 *
 * No scale spans two tokens. A query's result depends on the keys in its range and on nothing else,
 * however many tokens or samples there are beside it. */
#include "ir/ops/attention.h"

#include "ir/interpreter/interpret.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/reduce.h"

#include <float.h>
#include <math.h>

/* ---- Elementwise steps ---- */

const double ir_rough_power_of_two[4] = {0x1.c3f702p-5, 0x1.f0dep-3, 0x1.62f31ap-1, 0x1.fff692p-1};

static ir_term rough_exp(ir_formula *f, ir_term x)
{
    x = ir_clamp(f, x, -80, 80);
    ir_term log2e = ir_number(f, x, M_LOG2E), shifter = ir_number(f, x, IR_EXPONENT_SHIFTER);
    ir_term shifted = ir_fma(f, x, log2e, shifter);
    ir_term rest = ir_fma(f, x, log2e, ir_binary(f, IR_SUB, shifter, shifted));
    ir_term power = ir_bitcast(f, ir_with(f, IR_SHIFT_LEFT, ir_bitcast(f, shifted), 23));
    return ir_binary(f, IR_MUL, ir_polynomial(f, rest, ir_rough_power_of_two, 4), power);
}

IR_ELEMENTWISE_OP(rough_exp, "e to the power clamp(x, -80, 80), within a factor of 1.0001.",
                  ir_infer_elementwise, IR_INTERNAL, rough_exp(f, x[0]), {"x", IR_F32});

static qcc_status infer_round_to_short(ir_node *n)
{
    ir_shape shape;
    RT_TRY(ir_broadcast_args(n, &shape));
    return ir_yield_tensor(n, QCC_I32, shape);
}

static ir_term round_to_short(ir_formula *f, const ir_term *x)
{
    ir_term y = ir_with(f, IR_MAX, ir_fma(f, x[0], x[1], x[2]), INT16_MIN);
    return ir_unary(f, IR_ROUND_TO_I32, ir_with(f, IR_MIN, y, INT16_MAX));
}

IR_ELEMENTWISE_OP(round_to_short,
                  "fma(x, factor, offset), rounded to an i32 that fits 16 bits. NaN gives -32768.",
                  infer_round_to_short, IR_INTERNAL, round_to_short(f, x), {"x", IR_F32},
                  {"factor", IR_F32}, {"offset", IR_F32});

/* ---- Attributes and shapes ---- */

static const char *const keepings[] = {[IR_KEEPS_NOTHING] = "nothing",
                                       [IR_KEEPS_TOKENS] = "tokens",
                                       [IR_KEEPS_MEMORY] = "memory",
                                       NULL};

#define ATTENTION_ATTRS                                                             \
    {                                                                               \
        {"scale", IR_ATTR_FLOAT, .real = 1}, {"cap", IR_ATTR_FLOAT},                \
            {"keeps", IR_ATTR_CHOICE, .choices = keepings}, {"cache", IR_ATTR_INT}, \
        {                                                                           \
            "past", IR_ATTR_DIM                                                     \
        }                                                                           \
    }

static ir_dim size_from_end(const ir_node *n, int arg, int place)
{
    return ir_arg_shape(n, arg)->dims[ir_arg_shape(n, arg)->rank - place];
}

ir_dim ir_past_keys(const ir_node *n)
{
    const ir_attr *past = ir_attr_of(n, "past");
    return past->count ? past->dims[0] : ir_dim_const(ir_ctx(n), 0);
}

static ir_dim key_count(const ir_node *n)
{
    return ir_dim_add(ir_ctx(n), ir_past_keys(n), size_from_end(n, IR_KEYS, 2));
}

ir_shape ir_scores_shape(const ir_node *n)
{
    ir_shape shape = *ir_shape_of(ir_result(n, 0));
    shape.dims[shape.rank - 1] = key_count(n);
    return shape;
}

static qcc_status broadcast_matrices(ir_node *n, int arg, ir_shape *batch)
{
    RT_TRY(ir_expect_rank(n, arg, 2, QCC_MAX_RANK));
    ir_dim width = size_from_end(n, arg, 1);
    if (!ir_dim_is_const(width) || width->constant < 1 || width->constant > IR_WIDEST_HEAD)
        return ir_invalid(n, "expected a last axis of fixed size, from 1 to %d, but %s",
                          IR_WIDEST_HEAD, ir_describe_arg(n, arg));
    ir_shape own = *ir_arg_shape(n, arg);
    own.rank -= 2;
    return ir_broadcast(n, batch, &own);
}

static qcc_status check_cache(ir_node *n)
{
    if (!ir_has_cache(n))
        return ir_expect(n, "the past of an attention with no cache", ir_past_keys(n), RT_EQUAL,
                         ir_dim_const(ir_ctx(n), 0));
    if (ir_int_attr(n, "cache") < 0 || ir_int_attr(n, "cache") >= IR_MOST_CACHES)
        return ir_invalid(n, "expected a cache from 0 to %d", IR_MOST_CACHES - 1);
    for (int arg = IR_QUERIES; arg <= IR_VALUES; arg++) {
        RT_TRY(ir_expect_rank(n, arg, 5, 5));
        const ir_dim *own = ir_arg_shape(n, arg)->dims,
                     *queries = ir_arg_shape(n, IR_QUERIES)->dims;
        if (own[0] != queries[0] || own[1] != queries[1] ||
            (arg > IR_QUERIES && !ir_dim_is(own[2], 1)))
            return ir_invalid(n, "expected q[B, H, G, L, D], and k and v[B, H, 1, N, ...], but %s",
                              ir_describe_arg(n, arg));
    }
    return ir_expect(n, "the past", ir_past_keys(n), RT_AT_LEAST, ir_dim_const(ir_ctx(n), 0));
}

static qcc_status infer_attention(ir_node *n)
{
    ir_shape shape = {0};
    RT_TRY(check_cache(n));
    for (int arg = IR_QUERIES; arg <= IR_VALUES; arg++)
        RT_TRY(broadcast_matrices(n, arg, &shape));
    RT_TRY(ir_expect(n, "the width of the keys", size_from_end(n, IR_KEYS, 1), RT_EQUAL,
                     size_from_end(n, IR_QUERIES, 1)));
    RT_TRY(ir_expect(n, "the number of values", size_from_end(n, IR_VALUES, 2), RT_EQUAL,
                     size_from_end(n, IR_KEYS, 2)));
    shape.dims[shape.rank++] = size_from_end(n, IR_QUERIES, 2);
    int last = shape.rank++;
    for (int arg = IR_MASK; arg < n->arg_count; arg++) {
        bool has_columns = ir_arg_dtype(n, arg) == QCC_F32;
        shape.dims[last] = has_columns ? key_count(n) : ir_dim_const(ir_ctx(n), 1);
        RT_TRY(ir_expect_fits(n, arg, &shape));
    }
    shape.dims[last] = size_from_end(n, IR_VALUES, 1);
    return ir_yield_tensor(n, QCC_F32, shape);
}

/* ---- attention: from a mask to the keys that it shows ---- */

static ir_value *real(ir_builder *b, double number)
{
    return ir_scalar(b, QCC_F32, number);
}

static ir_value *positions(ir_builder *b, ir_dim count)
{
    ir_value *wide = ir_build(b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", count)));
    return ir_cast(b, wide, QCC_I32);
}

/* A row that holds NaN or +inf hides nothing. */
static ir_value *is_hidden(ir_builder *b, ir_value *mask, ir_value *best)
{
    best = IR_BUILD(b, maximum, best, real(b, -FLT_MAX));
    best = IR_BUILD(b, add, best, IR_BUILD(b, sub, best, best));
    ir_value *gap = IR_BUILD(b, sub, mask, best);
    return IR_BUILD(b, le, gap, real(b, -IR_HIDING_GAP));
}

ir_key_range ir_visible_keys(ir_builder *b, ir_value *mask, ir_dim keys)
{
    ir_shape shape = *ir_shape_of(mask);
    shape.rank += shape.rank == 0;
    shape.dims[shape.rank - 1] = keys;
    mask = ir_expand(b, mask, shape);
    ir_value *position = positions(b, keys), *count = ir_dim_value(b, QCC_I32, keys);
    ir_value *zero = ir_scalar(b, QCC_I32, 0), *one = ir_scalar(b, QCC_I32, 1);
    ir_value *next = IR_BUILD(b, add, position, one);
    ir_value *best = ir_reduce_rows(b, IR_MAXIMUM, mask), *hidden = is_hidden(b, mask, best);
    ir_key_range range;
    range.first = ir_reduce_rows(b, IR_MINIMUM, IR_BUILD(b, where, hidden, count, position));
    range.end = ir_reduce_rows(b, IR_MAXIMUM, IR_BUILD(b, where, hidden, zero, next));
    ir_value *is_plain = IR_BUILD(b, eq, mask, real(b, 0));
    is_plain = IR_BUILD(b, logical_and, is_plain, IR_BUILD(b, logical_not, hidden));
    ir_value *plain_count = ir_reduce_rows(b, IR_SUM, ir_cast(b, is_plain, QCC_I32));
    range.is_biased = IR_BUILD(b, lt, IR_BUILD(b, add, range.first, plain_count), range.end);
    return range;
}

static void expand_attention(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *bias = x[IR_MASK];
    ir_key_range range = {0};
    if (bias)
        range = ir_visible_keys(b, bias, key_count(n));
    if (x[IR_MORE_BIAS]) {
        bias = IR_BUILD(b, add, bias, x[IR_MORE_BIAS]);
        range.is_biased = ir_scalar(b, QCC_BOOL, true);
    }
    y[0] = ir_build(b, &ir_op_attend,
                    IR_ARGS(x[IR_QUERIES], x[IR_KEYS], x[IR_VALUES], bias, range.first, range.end,
                            range.is_biased),
                    (ir_attrs){ir_attr_count(n->op), n->attrs});
}

const ir_op ir_op_attention = {
    .name = "attention",
    .doc =
        "softmax(s + mask + bias) times v[..., S, E], in 16-bit integers. s is scale * q[..., L, "
        "D] "
        "times the transpose of k[..., S, D], or with a cap, cap * tanh of that. The keys that the "
        "mask hides at either end of a row are never read, and a query that sees none gives 0. "
        "If it keeps anything, k and v are appended to `past` earlier ones, which each sequence "
        "holds in that cache.",
    .operands = {{"q", IR_F32},
                 {"k", IR_F32},
                 {"v", IR_F32},
                 {"mask", IR_F32, IR_OPTIONAL},
                 {"bias", IR_F32, IR_OPTIONAL}},
    .attrs = ATTENTION_ATTRS,
    .infer = infer_attention,
    .expand = expand_attention,
};

/* ---- attend: the arithmetic, which codegen/cpu/tiles/attention_*.c follow exactly ---- */

typedef struct vectors {
    ir_value *codes, *scales;
} vectors;

/* A vector that holds NaN or infinity gets a scale of NaN. */
static vectors quantize_vectors(ir_builder *b, ir_value *x, double norm)
{
    ir_value *squares = ir_reduce_rows(b, IR_SUM, IR_BUILD(b, mul, x, x));
    squares = IR_BUILD(b, add, squares, real(b, IR_LEAST_SQUARES));
    ir_value *length = IR_BUILD(b, sqrt, squares);
    ir_value *factor = IR_BUILD(b, div, real(b, norm), length);
    ir_value *scales = IR_BUILD(b, mul, squares, factor);
    scales = IR_BUILD(b, mul, scales, real(b, 1 / norm / norm));
    return (vectors){IR_BUILD(b, round_to_short, x, factor, real(b, 0)), scales};
}

static ir_value *transposed(ir_builder *b, ir_value *x)
{
    return ir_move_axis(b, x, -1, -2);
}

/* As ir_dither has them. */
static ir_value *dithers(ir_builder *b, ir_dim keys)
{
    ir_value *period = ir_scalar(b, QCC_I32, IR_DITHER_PERIOD);
    ir_value *x = IR_BUILD(b, remainder, positions(b, keys), period);
    x = IR_BUILD(b, mul, x, ir_scalar(b, QCC_I32, IR_DITHER_STEP));
    x = ir_cast(b, IR_BUILD(b, remainder, x, period), QCC_F32);
    x = IR_BUILD(b, mul, x, real(b, 1.0 / IR_DITHER_PERIOD));
    return IR_BUILD(b, add, x, real(b, 0.5 / IR_DITHER_PERIOD - 0.5));
}

static ir_value *restrict_scores(ir_builder *b, ir_value *scores, ir_value *const *x, ir_dim keys)
{
    ir_shape shape = *ir_shape_of(scores);
    ir_value *position = ir_expand(b, positions(b, keys), shape);
    ir_value *bias = ir_expand(b, x[IR_BIAS], shape);
    scores = IR_BUILD(b, add, scores, IR_BUILD(b, where, x[IR_IS_BIASED], bias, real(b, 0)));
    ir_value *has_begun = IR_BUILD(b, le, x[IR_FIRST_KEY], position);
    ir_value *is_seen =
        IR_BUILD(b, logical_and, has_begun, IR_BUILD(b, lt, position, x[IR_END_KEY]));
    return IR_BUILD(b, where, is_seen, scores, real(b, -INFINITY));
}

static ir_value *scores_of(ir_builder *b, const ir_node *n, ir_value *const *x, ir_shape shape)
{
    vectors q = quantize_vectors(b, x[IR_QUERIES], IR_CODE_NORM);
    vectors k = quantize_vectors(b, x[IR_KEYS], IR_CODE_NORM);
    q.scales = IR_BUILD(b, mul, q.scales, real(b, ir_attr_of(n, "scale")->real));
    ir_value *scores = ir_cast(b, IR_BUILD(b, matmul, q.codes, transposed(b, k.codes)), QCC_F32);
    scores = IR_BUILD(b, mul, scores, transposed(b, k.scales));
    scores = IR_BUILD(b, mul, scores, q.scales);
    if (ir_attr_of(n, "cap")->real != 0) {
        scores = IR_BUILD(b, tanh, scores);
        scores = IR_BUILD(b, mul, scores, real(b, ir_attr_of(n, "cap")->real));
    }
    scores = ir_expand(b, scores, shape);
    return scores && x[IR_BIAS] ? restrict_scores(b, scores, x, shape.dims[shape.rank - 1])
                                : scores;
}

/* The weight that gets the code IR_CODE_NORM. */
static ir_value *top_weight(ir_builder *b, ir_value *weights)
{
    ir_value *share = ir_reduce_rows(b, IR_SUM, weights);
    share = IR_BUILD(b, mul, share, real(b, 1.0 / IR_MOST_WEIGHT));
    ir_value *top = IR_BUILD(b, maximum, ir_reduce_rows(b, IR_MAXIMUM, weights), share);
    return IR_BUILD(b, add, top, real(b, IR_LEAST_WEIGHTS));
}

static void expand_attend(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_shape shape = ir_scores_shape(n);
    vectors v = quantize_vectors(b, x[IR_VALUES], IR_VALUE_NORM);
    ir_value *offsets = dithers(b, shape.dims[shape.rank - 1]), *zero = real(b, 0);
    ir_value *scores = scores_of(b, n, x, shape);
    ir_value *best = ir_reduce_rows(b, IR_MAXIMUM, scores);
    ir_value *gaps = IR_BUILD(b, sub, scores, IR_BUILD(b, maximum, best, real(b, -FLT_MAX)));
    ir_value *is_negligible = IR_BUILD(b, lt, gaps, real(b, -IR_NEGLIGIBLE_GAP));
    ir_value *powers = IR_BUILD(b, where, is_negligible, zero, IR_BUILD(b, rough_exp, gaps));
    ir_value *weights = IR_BUILD(b, mul, powers, transposed(b, v.scales));
    weights = IR_BUILD(b, where, is_negligible, zero, weights);

    /* The powers sum to about 1 or more, unless the query sees no key. */
    ir_value *total = ir_reduce_rows(b, IR_SUM, powers);
    total = IR_BUILD(b, maximum, total, real(b, 0.5));
    ir_value *top = top_weight(b, weights), *factor = IR_BUILD(b, div, real(b, IR_CODE_NORM), top);
    ir_value *scale = IR_BUILD(b, div, top, IR_BUILD(b, mul, total, real(b, IR_CODE_NORM)));
    ir_value *codes = IR_BUILD(b, round_to_short, weights, factor, offsets);
    y[0] = IR_BUILD(b, mul, ir_cast(b, IR_BUILD(b, matmul, codes, v.codes), QCC_F32), scale);
}

static bool keeps_nothing(const ir_node *n)
{
    return !ir_has_cache(n);
}

static qcc_status refuse_cache(ir_evaluation *e)
{
    ir_node_report(e->node, "a cache needs machine code, and cannot be interpreted");
    return QCC_UNSUPPORTED;
}

static qcc_status infer_attend(ir_node *n)
{
    if (n->arg_count > IR_BIAS && !ir_arg(n, IR_IS_BIASED))
        return ir_invalid(n, "expected first, end and is_biased to come with a bias");
    return infer_attention(n);
}

const ir_op ir_op_attend = {
    .name = "attend",
    .doc = "`attention` of each query to its keys from first[..., L, 1] up to end, whose scores "
           "take the bias if is_biased.",
    .operands = {{"q", IR_F32, IR_DENSE_ROWS},
                 {"k", IR_F32, IR_DENSE_ROWS},
                 {"v", IR_F32, IR_DENSE_ROWS},
                 {"bias", IR_F32, IR_OPTIONAL},
                 {"first", IR_I32, IR_OPTIONAL},
                 {"end", IR_I32, IR_OPTIONAL},
                 {"is_biased", IR_BOOL, IR_OPTIONAL}},
    .attrs = ATTENTION_ATTRS,
    .traits = IR_CONTRACTION | IR_INTERNAL,
    .infer = infer_attend,
    .expand = expand_attend,
    .expands = keeps_nothing,
    .eval = refuse_cache,
};
