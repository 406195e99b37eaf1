/* The discrete Fourier transform (DFT), as matrix products. They appear only when the op is
 * lowered, after quantization, so they stay in float.
 *
 * A short transform is one product with its basis. A longer one, of length a * b, is two rounds of
 * short ones (Cooley and Tukey's FFT, in its "four-step" form). If the length has no such factors,
 * or is known only in a run, Bluestein's method turns it into a convolution, whose length may be
 * rounded up to one that has them.
 *
 * Within this file complex numbers are planar: [..., 2, length], real parts first. `sign` is 1 for
 * the forward transform, and -1 for the inverse. */
#include "ir/builder.h"
#include "ir/infer.h"
#include "ir/interpreter/fold.h"

#include <math.h>

enum {
    LARGEST_BASIS = 300000, /* Elements. Past this, two rounds are faster than one. */
    MOST_UNEVEN = 64,       /* The greatest ratio of the two rounds' lengths. */
    OPEN_FACTOR = 128,      /* The first round's length, if the whole is not yet known. */
};

#define SHAPE(...) ((ir_shape){RT_COUNT(((ir_dim[]){__VA_ARGS__})), {__VA_ARGS__}})

typedef struct fourier {
    ir_builder *b;
    ir_context *ctx;
    qcc_dtype dtype;
    ir_dim two;
} fourier;

/* ---- Pieces ---- */

static ir_dim dim_of(const fourier *t, const ir_value *x, int axis)
{
    return x ? ir_shape_of(x)->dims[axis] : t->two;
}

/* 0 to size - 1, followed by `trailing` axes of size 1. */
static ir_value *count_to(const fourier *t, ir_dim size, int trailing)
{
    ir_value *y = ir_build(t->b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", size)));
    for (int i = 0; i < trailing; i++)
        y = ir_unsqueeze(t->b, y, -1);
    return y;
}

/* Crops an axis of x[rows, ., .], or extends it with zeros. */
static ir_value *resized(const fourier *t, ir_value *x, int axis, ir_dim size)
{
    ir_dim zero = ir_dim_const(t->ctx, 0), none[] = {zero, zero, zero}, more[] = {zero, zero, zero};
    if (ir_dim_compare(t->ctx, size, RT_AT_MOST, dim_of(t, x, axis)) == IR_ALWAYS)
        return ir_narrow(t->b, x, axis, zero, size, 1);
    more[axis] = ir_dim_sub(t->ctx, size, dim_of(t, x, axis));
    return ir_build(t->b, &ir_op_pad, IR_ARGS(x),
                    IR_ATTRS(IR_DIMS("before", 3, none), IR_DIMS("after", 3, more)));
}

/* A constant, if sizes allow. The passes would find these too large to fold. */
static ir_value *folded(const fourier *t, ir_value *x)
{
    ir_node *n = x ? x->node : NULL;
    if (!n || n->constant)
        return x;
    bool is_fixed = ir_is_static(n);
    for (int i = 0; i < n->arg_count; i++) {
        ir_builder before = ir_builder_before(n);
        ir_value *arg = folded(&(fourier){&before}, ir_arg(n, i));
        is_fixed &= ir_constant_of(arg) != NULL;
        ir_set_arg(n, i, arg ? arg : ir_arg(n, i));
    }
    if (is_fixed)
        ir_fold(t->b, n, &x);
    return x;
}

/* cos(2 pi * steps / n + quarters * pi / 2), from a table. That holds sines of angles within a
 * quarter turn, so its 0s and 1s are exact. */
static ir_value *cosines(const fourier *t, ir_value *steps, ir_dim n, ir_value *quarters)
{
    ir_builder *b = t->b;
    ir_dim period = ir_dim_affine(t->ctx, n, 4, 0);
    ir_value *size = ir_dim_value(b, QCC_I64, n), *half = IR_BUILD_WITH(b, mul, size, 2);
    ir_value *zigzag = IR_BUILD(b, abs, IR_BUILD(b, sub, count_to(t, period, 0), half));
    zigzag = ir_cast(b, IR_BUILD(b, sub, zigzag, size), QCC_F64);
    ir_value *angles = IR_BUILD(b, div, zigzag, ir_cast(b, size, QCC_F64));
    ir_value *table = IR_BUILD(b, sin, ir_cast(b, IR_BUILD_WITH(b, mul, angles, M_PI_2), t->dtype));
    ir_value *places = IR_BUILD_WITH(b, mul, steps, 4);
    places = IR_BUILD(b, add, places, IR_BUILD(b, mul, quarters, size));
    places = IR_BUILD(b, remainder, places, ir_dim_value(b, QCC_I64, period));
    return IR_BUILD(b, index_select, table, places);
}

/* exp(-2 pi i * sign * steps / n), for steps[..., 1, length] or steps[length]. */
static ir_value *roots(const fourier *t, ir_value *steps, ir_dim n, int sign)
{
    steps = IR_BUILD_WITH(t->b, mul, steps, sign);
    return folded(t, cosines(t, steps, n, count_to(t, t->two, 1)));
}

static ir_value *times(const fourier *t, ir_value *x, ir_value *w)
{
    ir_builder *b = t->b;
    ir_dim zero = ir_dim_const(t->ctx, 0), one = ir_dim_const(t->ctx, 1);
    ir_value *signs = IR_BUILD_WITH(b, sub, IR_BUILD_WITH(b, mul, count_to(t, t->two, 1), 2), 1);
    signs = ir_cast(b, signs, t->dtype);
    ir_value *imaginary = IR_BUILD(b, mul, signs, ir_narrow(b, w, -2, one, one, 1));
    ir_value *straight = IR_BUILD(b, mul, x, ir_narrow(b, w, -2, zero, one, 1));
    ir_value *crossed = IR_BUILD(b, mul, ir_narrow(b, x, -2, one, t->two, -1), imaginary);
    return IR_BUILD(b, add, straight, crossed);
}

/* ---- One round ---- */

/* The matrix of a transform of length n, in the `shape` [parts, bins, parts, samples]. A real
 * side has 1 part, and a complex side 2. */
static ir_value *basis(const fourier *t, ir_dim n, ir_shape shape, int sign)
{
    ir_builder *b = t->b;
    ir_value *bins = IR_BUILD_WITH(b, mul, count_to(t, shape.dims[1], 2), sign);
    ir_value *steps = IR_BUILD(b, mul, bins, count_to(t, shape.dims[3], 0));
    ir_value *parts = count_to(t, shape.dims[0], 3);
    return cosines(t, steps, n, IR_BUILD(b, sub, parts, count_to(t, shape.dims[2], 1)));
}

/* Takes x[rows, c, d] through weight[a, b, c, d], to [rows, a, b]. */
static ir_value *apply(const fourier *t, ir_value *x, ir_value *weight)
{
    ir_builder *b = t->b;
    ir_dim rows = dim_of(t, x, 0), first = dim_of(t, weight, 0), second = dim_of(t, weight, 1);
    ir_dim depth = ir_dim_mul(t->ctx, dim_of(t, x, 1), dim_of(t, x, 2));
    x = ir_reshape(b, x, SHAPE(rows, depth));
    weight = folded(t, ir_reshape(b, weight, SHAPE(ir_dim_mul(t->ctx, first, second), depth)));
    ir_value *y = ir_constant_of(weight) ? IR_BUILD(b, linear, x, weight)
                                         : IR_BUILD(b, matmul, x, ir_move_axis(b, weight, 0, 1));
    return ir_reshape(b, y, SHAPE(rows, first, second));
}

/* Transforms x[rows, parts, length, count] along `length`, to [rows, count, 2, length]. */
static ir_value *one_round(const fourier *t, ir_value *x, int sign)
{
    ir_dim rows = dim_of(t, x, 0), parts = dim_of(t, x, 1);
    ir_dim length = dim_of(t, x, 2), count = dim_of(t, x, 3);
    x = ir_move_axis(t->b, x, 3, 1);
    x = ir_reshape(t->b, x, SHAPE(ir_dim_mul(t->ctx, rows, count), parts, length));
    x = apply(t, x, basis(t, length, SHAPE(t->two, length, parts, length), sign));
    return ir_reshape(t->b, x, SHAPE(rows, count, t->two, length));
}

/* ---- Long transforms ---- */

/* For x[rows, parts, first * second]. */
static ir_value *two_rounds(const fourier *t, ir_value *x, ir_dim first, ir_dim second, int sign)
{
    ir_builder *b = t->b;
    ir_dim rows = dim_of(t, x, 0), n = dim_of(t, x, 2);
    x = one_round(t, ir_reshape(b, x, SHAPE(rows, dim_of(t, x, 1), first, second)), sign);
    ir_value *columns = count_to(t, second, 2);
    x = times(t, x, roots(t, IR_BUILD(b, mul, columns, count_to(t, first, 0)), n, sign));
    x = one_round(t, ir_move_axis(b, x, 2, 1), sign);
    return ir_reshape(b, ir_move_axis(b, x, 1, 3), SHAPE(rows, t->two, n));
}

/* Since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp, between two
 * products with one. */
static ir_value *bluestein(const fourier *t, ir_value *x, int sign)
{
    ir_builder *b = t->b;
    ir_dim n = dim_of(t, x, 2), twice = ir_dim_affine(t->ctx, n, 2, 0);
    int64_t factor = ir_dim_is_const(n) ? (int64_t)sqrt((double)twice->constant) : OPEN_FACTOR;
    ir_dim first = ir_dim_const(t->ctx, factor);
    ir_dim second = ir_dim_affine(t->ctx, ir_dim_div(t->ctx, twice, first), 1, 1);
    ir_dim length = ir_dim_mul(t->ctx, first, second);

    ir_value *lags = count_to(t, length, 0);
    lags = IR_BUILD(b, minimum, lags, IR_BUILD(b, sub, ir_dim_value(b, QCC_I64, length), lags));
    ir_value *filter = ir_unsqueeze(b, roots(t, IR_BUILD(b, mul, lags, lags), twice, -sign), 0);
    filter = two_rounds(t, filter, first, second, 1);
    filter = IR_BUILD(b, div, filter, ir_dim_value(b, t->dtype, length));

    ir_value *places = count_to(t, n, 0);
    ir_value *chirp = roots(t, IR_BUILD(b, mul, places, places), twice, sign);
    x = resized(t, times(t, resized(t, x, 1, t->two), chirp), 2, length);
    x = two_rounds(t, times(t, two_rounds(t, x, first, second, 1), filter), first, second, -1);
    return times(t, resized(t, x, 2, n), chirp);
}

/* For x[rows, parts, n]. */
static ir_value *long_transform(const fourier *t, ir_value *x, int sign)
{
    ir_dim length = dim_of(t, x, 2);
    int64_t n = ir_dim_is_const(length) ? length->constant : 0;
    for (int64_t a = (int64_t)sqrt((double)n); a > 1 && a * a * MOST_UNEVEN >= n; a--)
        if (n % a == 0)
            return two_rounds(t, x, ir_dim_const(t->ctx, a), ir_dim_const(t->ctx, n / a), sign);
    return bluestein(t, x, sign);
}

/* ---- The op ---- */

static ir_dim half_spectrum(ir_context *ctx, ir_dim length)
{
    return ir_dim_affine(ctx, ir_dim_div(ctx, length, ir_dim_const(ctx, 2)), 1, 1);
}

/* For x[rows, bins, .], as [bins, 1]. The spectrum of a real signal is its own conjugate mirror
 * image, in which the bins at 0 and n / 2 have no partner. */
static ir_value *has_partner(const fourier *t, const ir_value *x, ir_dim n)
{
    ir_value *doubled = IR_BUILD_WITH(t->b, mul, count_to(t, dim_of(t, x, 1), 1), 2);
    return ir_cast(t->b, IR_BUILD(t->b, remainder, doubled, ir_dim_value(t->b, QCC_I64, n)),
                   QCC_BOOL);
}

/* In half of a spectrum, a bin also stands for its partner. */
static ir_value *count_partners(const fourier *t, ir_value *x, ir_dim n)
{
    ir_value *extra = ir_cast(t->b, has_partner(t, x, n), t->dtype);
    return IR_BUILD(t->b, mul, x, IR_BUILD_WITH(t->b, add, extra, 1));
}

/* A bin with no partner is real. Rounding errors there would make its phase jump by a turn. */
static ir_value *clear_lone_bins(const fourier *t, ir_value *x, ir_dim n)
{
    ir_value *is_real_part = IR_BUILD_WITH(t->b, eq, count_to(t, t->two, 0), 0);
    ir_value *stays = IR_BUILD(t->b, logical_or, is_real_part, has_partner(t, x, n));
    return IR_BUILD(t->b, where, stays, x, ir_scalar(t->b, t->dtype, 0));
}

/* From x[rows, samples, parts], as if zeros followed up to n, to [rows, bins, parts]. */
static ir_value *transform(const fourier *t, ir_value *x, ir_dim n, const ir_dim *result, int sign)
{
    ir_shape shape = SHAPE(result[1], result[0], dim_of(t, x, 2), dim_of(t, x, 1));
    if (ir_dim_is_const(n) && ir_shape_count(t->ctx, &shape)->high <= LARGEST_BASIS)
        return apply(t, x, ir_permute(t->b, basis(t, n, shape, sign), (int64_t[]){1, 0, 3, 2}));
    x = long_transform(t, resized(t, ir_move_axis(t->b, x, 2, 1), 2, n), sign);
    x = ir_move_axis(t->b, resized(t, resized(t, x, 2, result[0]), 1, result[1]), 1, 2);
    return ir_dim_is(shape.dims[2], 1) && result[1] == t->two ? clear_lone_bins(t, x, n) : x;
}

static qcc_status infer_dft(ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    RT_TRY(ir_expect_rank(n, 0, 2, QCC_MAX_RANK));
    ir_shape shape = *ir_arg_shape(n, 0);
    ir_dim *last = shape.dims + shape.rank - 2, length = ir_attr_of(n, "length")->dims[0];
    if (!ir_dim_is(last[1], 1) && !ir_dim_is(last[1], 2))
        return ir_invalid(n, "expected a last axis of size 1 or 2, but %s", ir_describe_arg(n, 0));
    RT_TRY(ir_expect(n, "'length'", length, RT_AT_LEAST, ir_dim_const(ctx, 1)));
    bool inverse = ir_int_attr(n, "inverse"), onesided = ir_int_attr(n, "onesided");
    last[0] = onesided && !inverse ? half_spectrum(ctx, length) : length;
    last[1] = ir_dim_const(ctx, onesided && inverse ? 1 : 2);
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), shape);
}

static void expand_dft(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_context *ctx = b->graph->ctx;
    const fourier t = {b, ctx, ir_arg_dtype(n, 0), ir_dim_const(ctx, 2)};
    const ir_shape *given = ir_shape_of(x[0]), *result = ir_shape_of(ir_result(n, 0));
    int axis = given->rank - 2;
    ir_dim length = ir_attr_of(n, "length")->dims[0], rows = ir_dim_product(ctx, given->dims, axis);
    bool inverse = ir_int_attr(n, "inverse"), is_half = inverse && ir_int_attr(n, "onesided");
    ir_value *z = ir_reshape(b, x[0], SHAPE(rows, given->dims[axis], given->dims[axis + 1]));
    z = resized(&t, z, 1, is_half ? half_spectrum(ctx, length) : length);
    z = is_half ? count_partners(&t, z, length) : z;
    z = transform(&t, z, length, result->dims + axis, inverse ? -1 : 1);
    z = inverse ? IR_BUILD(b, div, z, ir_dim_value(b, t.dtype, length)) : z;
    y[0] = ir_reshape(b, z, *result);
}

const ir_op ir_op_dft = {
    .name = "dft",
    .doc = "The discrete Fourier transform of x[..., n, 1] or of the complex x[..., n, 2], cropped "
           "or padded with zeros to `length`. The `inverse` also divides by that. With `onesided`, "
           "the spectrum has only its first length / 2 + 1 bins, and the inverse is real.",
    .operands = {{"x", IR_FLOATS}},
    .attrs = {{"length", IR_ATTR_DIM, .required = true},
              {"inverse", IR_ATTR_BOOL},
              {"onesided", IR_ATTR_BOOL}},
    .infer = infer_dft,
    .expand = expand_dft,
};
