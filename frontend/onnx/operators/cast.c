/* Casts. One to a narrow type rounds or wraps, and leaves the number in the type that holds it. */
#include "frontend/onnx/operators/cast.h"

#include "frontend/onnx/operators/table.h"
#include "ir/formula/formula.h"
#include "ir/ops/half.h"

#include <math.h>

int onnx_input_element(const onnx_call *c, int index)
{
    return c->elements[index] ? c->elements[index] : onnx_element_for(onnx_dtype_of(c->x[index]));
}

/* ---- Narrow floats ---- */

/* An integer passes through f64, which holds it more exactly than f32 would. */
static ir_value *round_to_half(onnx_call *c, ir_value *x, int64_t element)
{
    x = onnx_dtype_of(x) == QCC_F32 ? x : ir_cast(c->b, x, QCC_F64);
    return ir_build(c->b, &ir_op_round_to_half, IR_ARGS(x),
                    IR_ATTRS(IR_INT("format", element == ONNX_FLOAT16 ? IR_F16 : IR_BF16)));
}

/* The greatest power of 2 that is at most `size`, but at least `least`, by a binary search. */
static ir_value *binade_of(onnx_call *c, ir_value *size, double least, const onnx_format *format)
{
    ir_value *power = onnx_like(c, size, least);
    for (int jump = 1 << (format->bits - format->fraction_bits - 1); jump; jump /= 2) {
        ir_value *higher = IR_BUILD_WITH(c->b, mul, power, ldexp(1, jump));
        power = IR_BUILD(c->b, where, IR_BUILD(c->b, le, higher, size), higher, power);
    }
    return power;
}

/* What a float that is out of range becomes: the nearest in range, or else no number. */
static ir_value *limit(onnx_call *c, ir_value *x, double least, const onnx_format *format)
{
    ir_builder *b = c->b;
    ir_value *within =
        IR_BUILD_WITH(b, minimum, IR_BUILD_WITH(b, maximum, x, least), format->greatest);
    if (onnx_int(c, "saturate", 1) || format->specials == ONNX_ALL_FINITE)
        return within;
    ir_value *beyond = onnx_scale(c, x, format->specials == ONNX_AS_IEEE ? INFINITY : NAN);
    return IR_BUILD(b, where, IR_BUILD(b, eq, within, x), x, beyond);
}

static ir_value *round_to_small_float(onnx_call *c, ir_value *x, const onnx_format *format)
{
    ir_builder *b = c->b;
    ir_value *step = binade_of(c, IR_BUILD(b, abs, x), ldexp(1, 1 - format->bias), format);
    step = onnx_scale(c, step, ldexp(1, -format->fraction_bits));
    ir_value *y = IR_BUILD(b, mul, IR_BUILD(b, round, IR_BUILD(b, div, x, step)), step);
    y = limit(c, y, -format->greatest, format);
    ir_value *zero = onnx_like(c, y, 0);
    if (format->specials == ONNX_ALL_FINITE)
        return IR_BUILD(b, where, IR_BUILD(b, isnan, y), zero, y);
    return format->specials == ONNX_NO_MINUS_ZERO
               ? IR_BUILD(b, where, IR_BUILD(b, eq, y, zero), zero, y)
               : y;
}

static ir_value *round_to_power(onnx_call *c, ir_value *x, const onnx_format *format)
{
    static const ir_op *const roundings[] = {&ir_op_ceil, &ir_op_floor, &ir_op_round};
    const ir_op *rounding = roundings[ONNX_CHOICE(c, "round_mode", "up", "down", "nearest")];
    double least = ldexp(1, -format->bias);
    x = IR_BUILD(c->b, abs, x);
    ir_value *power = binade_of(c, x, least, format);
    ir_value *count = ir_build(c->b, rounding, IR_ARGS(IR_BUILD(c->b, div, x, power)), IR_NO_ATTRS);
    return limit(c, IR_BUILD(c->b, mul, count, power), least, format);
}

/* ---- Any type ---- */

static ir_value *saturate(onnx_call *c, ir_value *x, const onnx_format *integers)
{
    double count = ldexp(1, integers->bits), least = rt_dtype_min(integers->dtype) ? -count / 2 : 0;
    return IR_BUILD_WITH(c->b, minimum, IR_BUILD_WITH(c->b, maximum, x, least), least + count - 1);
}

/* A float saturates, and an integer keeps its low bits, with the sign that the highest gives. */
static ir_value *narrow_integer(onnx_call *c, ir_value *x, const onnx_format *format)
{
    if (rt_dtype_is_float(onnx_dtype_of(x)))
        return ir_cast(c->b, saturate(c, x, format), format->dtype);
    x = IR_BUILD_WITH(c->b, shift_left, ir_cast(c->b, x, format->dtype), 8 - format->bits);
    return IR_BUILD_WITH(c->b, shift_right, x, 8 - format->bits);
}

ir_value *onnx_cast_to(onnx_call *c, ir_value *x, int64_t element)
{
    const onnx_format *format = onnx_format_of(element);
    if (!format->bits)
        return onnx_refuse(c, "the type %s is unsupported", onnx_element_name(c->arena, element));
    *c->element = (int)element;
    if (!onnx_is_narrow(element))
        return ir_cast(c->b, x, format->dtype);
    if (format->dtype != QCC_F32)
        return narrow_integer(c, x, format);
    if (element == ONNX_FLOAT16 || element == ONNX_BFLOAT16)
        return round_to_half(c, x, element);
    x = ir_cast(c->b, x, QCC_F64);
    x = format->fraction_bits ? round_to_small_float(c, x, format) : round_to_power(c, x, format);
    return ir_cast(c->b, x, QCC_F32);
}

/* ---- Operators ---- */

static ir_value *cast(onnx_call *c)
{
    return onnx_cast_to(c, c->x[0], onnx_count(c, "to", 0));
}

static ir_value *cast_like(onnx_call *c)
{
    return onnx_cast_to(c, c->x[0], onnx_input_element(c, 1));
}

static ir_value *bit_cast(onnx_call *c)
{
    int64_t from = onnx_input_element(c, 0), to = onnx_count(c, "to", 0);
    const onnx_format *source = onnx_format_of(from), *target = onnx_format_of(to);
    if (source->bits != target->bits)
        return onnx_invalid(c, "expected a type of %d bits for 'to', found %s", source->bits,
                            onnx_element_name(c->arena, to));
    if (from != to && (onnx_is_held_as(from, QCC_F32) || onnx_is_held_as(to, QCC_F32)))
        return onnx_refuse(c, "the bits of a float of under 32 bits are unsupported");
    ir_value *x = c->x[0];
    if (from == to)
        return x;
    x = rt_dtype_is_float(source->dtype) ? IR_BUILD(c->b, bitcast, x) : x;
    if (rt_dtype_is_float(target->dtype))
        return IR_BUILD(c->b, bitcast, ir_cast(c->b, x, ir_twin_dtype(target->dtype)));
    return onnx_cast_to(c, x, to);
}

const onnx_operator onnx_cast_operators[] = {
    {"BitCast", bit_cast, 1, 1},
    {"Cast", cast, 1, 1},
    {"CastLike", cast_like, 2, 2},
    {0},
};
