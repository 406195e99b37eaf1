/* Random numbers from a counter-based generator. An element is a hash of a seed, a stream's number
 * and its own position, so there is no state, and any thread may compute any element. The hash is
 * SplitMix64's (Steele, Lea and Flood, 2014), applied once for each of those numbers. */
#include "ir/builder.h"
#include "ir/formula/formula.h"
#include "ir/infer.h"

#include <float.h>
#include <math.h>

static qcc_status infer_seed(ir_node *n)
{
    return ir_yield_tensor(n, QCC_I64, (ir_shape){0});
}

static ir_term seed(ir_formula *f, const ir_value *y, const ir_term *x)
{
    return ir_integer(f, QCC_I64, ir_int_attr(y->node, "value"));
}

const ir_op ir_op_seed = {
    .name = "seed",
    .doc = "An i64 scalar: the option `seed` if that is set, and otherwise `value`.",
    .attrs = {{"value", IR_ATTR_INT}},
    .traits = IR_SETTABLE,
    .infer = infer_seed,
    .formula = seed,
};

/* ---- The generator ---- */

static ir_term word(ir_formula *f, uint64_t bits)
{
    return ir_integer(f, QCC_I64, (int64_t)bits);
}

/* The highest `count` bits, moved to the lowest places. */
static ir_term top_bits(ir_formula *f, ir_term x, int count)
{
    x = ir_with(f, IR_SHIFT_RIGHT, x, 64 - count);
    return ir_binary(f, IR_AND, x, word(f, ((uint64_t)1 << count) - 1));
}

static ir_term xor_shifted(ir_formula *f, ir_term x, int by)
{
    return ir_binary(f, IR_XOR, x, top_bits(f, x, 64 - by));
}

/* Number `index` of the sequence that SplitMix64 gives from `state`. */
static ir_term split_mix(ir_formula *f, ir_term state, ir_term index)
{
    ir_term steps = ir_with(f, IR_ADD, index, 1);
    ir_term z = ir_binary(f, IR_MUL, steps, word(f, 0x9E3779B97F4A7C15));
    z = xor_shifted(f, ir_binary(f, IR_ADD, state, z), 30);
    z = xor_shifted(f, ir_binary(f, IR_MUL, z, word(f, 0xBF58476D1CE4E5B9)), 27);
    return xor_shifted(f, ir_binary(f, IR_MUL, z, word(f, 0x94D049BB133111EB)), 31);
}

static qcc_status infer_random(ir_node *n)
{
    const ir_attr *sizes = ir_attr_of(n, "shape");
    qcc_dtype dtype = (qcc_dtype)ir_int_attr(n, "dtype");
    RT_TRY(ir_expect_rank(n, 0, 0, 0));
    if (!rt_dtype_is_float(dtype))
        return ir_invalid(n, "expected f32 or f64 for 'dtype', found %s", rt_dtype_name(dtype));
    if (sizes->count > QCC_MAX_RANK)
        return ir_invalid(n, "expected at most %d axes, found %d", QCC_MAX_RANK, sizes->count);
    ir_shape shape = {sizes->count};
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = sizes->dims[i];
        RT_TRY(ir_expect(n, "each size in 'shape'", shape.dims[i], RT_AT_LEAST,
                         ir_dim_const(ir_ctx(n), 0)));
    }
    return ir_yield_tensor(n, dtype, shape);
}

static ir_term uniform(ir_formula *f, const ir_value *y, const ir_term *x)
{
    ir_term hash = split_mix(f, x[0], ir_integer(f, QCC_I64, ir_int_attr(y->node, "stream")));
    for (int axis = 0; axis < ir_shape_of(y)->rank; axis++)
        hash = split_mix(f, hash, ir_coordinate(f, y, axis));
    int digits = y->type->dtype == QCC_F32 ? FLT_MANT_DIG : DBL_MANT_DIG;
    ir_term whole = ir_convert(f, top_bits(f, hash, digits), y->type->dtype);
    return ir_with(f, IR_MUL, whole, ldexp(1, -digits));
}

#define RANDOM_ATTRS                                                                             \
    {                                                                                            \
        {"shape", IR_ATTR_DIMS, .required = true}, {"dtype", IR_ATTR_DTYPE, .integer = QCC_F32}, \
        {                                                                                        \
            "stream", IR_ATTR_INT                                                                \
        }                                                                                        \
    }

const ir_op ir_op_random_uniform = {
    .name = "random_uniform",
    .doc = "Floats spread evenly over [0, 1). Each depends only on the scalar `seed`, on `stream` "
           "and on its coordinates.",
    .operands = {{"seed", IR_I64}},
    .attrs = RANDOM_ATTRS,
    .infer = infer_random,
    .formula = uniform,
};

/* The Box-Muller transform. Its second uniform numbers come from the complement of the stream. */
static void expand_normal(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    const ir_attr *shape = ir_attr_of(n, "shape");
    int64_t stream = ir_int_attr(n, "stream");
    ir_value *drawn[2];
    for (int i = 0; i < 2; i++)
        drawn[i] = ir_build(b, &ir_op_random_uniform, IR_ARGS(x[0]),
                            IR_ATTRS(IR_DIMS("shape", shape->count, shape->dims),
                                     IR_INT("dtype", ir_int_attr(n, "dtype")),
                                     IR_INT("stream", i ? ~stream : stream)));
    ir_value *positive = IR_BUILD(b, sub, ir_scalar_like(b, drawn[0], 1), drawn[0]);
    ir_value *radius = IR_BUILD(b, sqrt, IR_BUILD_WITH(b, mul, IR_BUILD(b, log, positive), -2));
    y[0] = IR_BUILD(b, mul, radius, IR_BUILD(b, cos, IR_BUILD_WITH(b, mul, drawn[1], 2 * M_PI)));
}

const ir_op ir_op_random_normal = {
    .name = "random_normal",
    .doc = "Floats from the standard normal distribution, made from two `random_uniform`.",
    .operands = {{"seed", IR_I64}},
    .attrs = RANDOM_ATTRS,
    .infer = infer_random,
    .expand = expand_normal,
};
