#include "frontend/onnx/sizes/fraction.h"

#include <math.h>

static const onnx_fraction unknown = {0};

onnx_fraction onnx_whole(ir_context *ctx, ir_dim value)
{
    return value->overflows ? unknown : (onnx_fraction){value, ir_dim_const(ctx, 1)};
}

static onnx_fraction reduced(ir_context *ctx, ir_dim top, ir_dim bottom)
{
    if (top->overflows || bottom->overflows || bottom->low < 0 || ir_dim_is(bottom, 0))
        return unknown;
    if (ir_dim_is(bottom, 1) || !ir_dim_is(ir_dim_mod(ctx, top, bottom), 0))
        return (onnx_fraction){top, bottom};
    return onnx_whole(ctx, ir_dim_div(ctx, top, bottom));
}

/* Tries the convergents of the continued fraction in turn. */
onnx_fraction onnx_fraction_of(ir_context *ctx, double value, qcc_dtype dtype)
{
    const double largest = 0x1p31, magnitude = fabs(value);
    double rest = magnitude, top = 1, bottom = 0, last_top = 0, last_bottom = 1;
    while (top < largest && bottom < largest && rest < largest) {
        double whole = floor(rest), next_top = whole * top + last_top;
        double next_bottom = whole * bottom + last_bottom;
        last_top = top;
        last_bottom = bottom;
        top = next_top;
        bottom = next_bottom;
        if ((dtype == QCC_F32 ? (float)(top / bottom) : top / bottom) == magnitude)
            return (onnx_fraction){ir_dim_const(ctx, (int64_t)copysign(top, value)),
                                   ir_dim_const(ctx, (int64_t)bottom)};
        rest = 1 / (rest - whole);
    }
    return unknown;
}

bool onnx_fraction_is_const(onnx_fraction a)
{
    return a.top && ir_dim_is_const(a.top) && ir_dim_is_const(a.bottom);
}

/* ---- Signs and rounding ---- */

onnx_fraction onnx_fraction_neg(ir_context *ctx, onnx_fraction a)
{
    return a.top ? reduced(ctx, ir_dim_affine(ctx, a.top, -1, 0), a.bottom) : unknown;
}

onnx_fraction onnx_fraction_floor(ir_context *ctx, onnx_fraction a)
{
    return a.top ? onnx_whole(ctx, ir_dim_div(ctx, a.top, a.bottom)) : unknown;
}

onnx_fraction onnx_fraction_ceil(ir_context *ctx, onnx_fraction a)
{
    if (!a.top)
        return unknown;
    ir_dim raised = ir_dim_add(ctx, a.top, ir_dim_affine(ctx, a.bottom, 1, -1));
    return onnx_whole(ctx, ir_dim_div(ctx, raised, a.bottom));
}

onnx_fraction onnx_fraction_trunc(ir_context *ctx, onnx_fraction a)
{
    if (!a.top || ir_dim_is(a.bottom, 1))
        return a;
    ir_dim zero = ir_dim_const(ctx, 0);
    ir_dim above = ir_dim_max(ctx, a.top, zero);
    ir_dim below = ir_dim_max(ctx, ir_dim_affine(ctx, a.top, -1, 0), zero);
    above = ir_dim_div(ctx, above, a.bottom);
    return onnx_whole(ctx, ir_dim_sub(ctx, above, ir_dim_div(ctx, below, a.bottom)));
}

/* ---- Pairs ---- */

static onnx_fraction over_common_bottom(ir_context *ctx, rt_size_op op, onnx_fraction a,
                                        onnx_fraction b)
{
    if (!a.top || !b.top)
        return unknown;
    if (a.bottom == b.bottom)
        return reduced(ctx, ir_dim_apply(ctx, op, a.top, b.top), a.bottom);
    ir_dim left = ir_dim_mul(ctx, a.top, b.bottom);
    ir_dim top = ir_dim_apply(ctx, op, left, ir_dim_mul(ctx, b.top, a.bottom));
    return reduced(ctx, top, ir_dim_mul(ctx, a.bottom, b.bottom));
}

onnx_fraction onnx_fraction_add(ir_context *ctx, onnx_fraction a, onnx_fraction b)
{
    return over_common_bottom(ctx, RT_SIZE_ADD, a, b);
}

onnx_fraction onnx_fraction_sub(ir_context *ctx, onnx_fraction a, onnx_fraction b)
{
    return onnx_fraction_add(ctx, a, onnx_fraction_neg(ctx, b));
}

onnx_fraction onnx_fraction_min(ir_context *ctx, onnx_fraction a, onnx_fraction b)
{
    return over_common_bottom(ctx, RT_SIZE_MIN, a, b);
}

onnx_fraction onnx_fraction_max(ir_context *ctx, onnx_fraction a, onnx_fraction b)
{
    return over_common_bottom(ctx, RT_SIZE_MAX, a, b);
}

onnx_fraction onnx_fraction_mul(ir_context *ctx, onnx_fraction a, onnx_fraction b)
{
    if (!a.top || !b.top)
        return unknown;
    ir_dim top = ir_dim_mul(ctx, a.top, b.top);
    return reduced(ctx, top, ir_dim_mul(ctx, a.bottom, b.bottom));
}

onnx_fraction onnx_fraction_div(ir_context *ctx, onnx_fraction a, onnx_fraction b)
{
    if (b.top && b.top->high < 0) {
        a = onnx_fraction_neg(ctx, a);
        b = onnx_fraction_neg(ctx, b);
    }
    return onnx_fraction_mul(ctx, a, (onnx_fraction){b.bottom, b.top});
}

/* 1 if `a` is positive, else 0. */
static ir_dim step(ir_context *ctx, ir_dim a)
{
    ir_dim zero = ir_dim_const(ctx, 0), one = ir_dim_const(ctx, 1);
    return ir_dim_min(ctx, ir_dim_max(ctx, a, zero), one);
}

onnx_fraction onnx_fraction_less(ir_context *ctx, onnx_fraction a, onnx_fraction b)
{
    if (!a.top || !b.top)
        return unknown;
    ir_dim left = ir_dim_mul(ctx, a.top, b.bottom), right = ir_dim_mul(ctx, b.top, a.bottom);
    if (left->overflows || right->overflows)
        return unknown;
    ir_truth opposite = ir_dim_compare(ctx, right, RT_AT_MOST, left);
    return onnx_whole(ctx, opposite == IR_MAYBE ? step(ctx, ir_dim_sub(ctx, right, left))
                                                : ir_dim_const(ctx, opposite == IR_NEVER));
}

onnx_fraction onnx_fraction_differs(ir_context *ctx, onnx_fraction a, onnx_fraction b)
{
    onnx_fraction below = onnx_fraction_less(ctx, a, b);
    return onnx_fraction_add(ctx, below, onnx_fraction_less(ctx, b, a));
}
