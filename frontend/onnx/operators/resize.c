/* Resize, and Upsample, which it replaced. */
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"
#include "frontend/onnx/sizes/symbolic.h"

#include <assert.h>

typedef struct resizing {
    ir_shape from, to;
    int count, axes[QCC_MAX_RANK];       /* The axes that the node lists. */
    onnx_fraction scales[QCC_MAX_RANK];  /* For each axis; unknown where the sizes' ratio serves. */
    ir_value *late_scales[QCC_MAX_RANK]; /* In place of `scales`, where a run works out the size. */
} resizing;

static bool is_given(onnx_call *c, int index)
{
    return c->x[index] && !ir_dim_is(onnx_element_count(c, c->x[index]), 0);
}

static double approximate(onnx_fraction constant)
{
    assert(constant.top);
    return (double)constant.top->constant / (double)constant.bottom->constant;
}

/* ---- Sizes ---- */

static void list_axes(onnx_call *c, resizing *r)
{
    onnx_list axes = onnx_sizes(c, -1, "axes");
    onnx_axis_set(c, axes, r->from.rank);
    r->count = !onnx_ok(c) ? 0 : axes.given ? axes.count : r->from.rank;
    for (int i = 0; i < r->count; i++)
        r->axes[i] = axes.given ? onnx_axis(c, axes.items[i]->constant, r->from.rank) : i;
}

static onnx_fraction scaled_size(onnx_call *c, const resizing *r, int axis, onnx_fraction scale)
{
    return onnx_fraction_mul(c->ctx, onnx_whole(c->ctx, r->from.dims[axis]), scale);
}

static void set_size(onnx_call *c, resizing *r, int axis, onnx_fraction scale, onnx_fraction size)
{
    r->to.dims[axis] = onnx_fraction_floor(c->ctx, size).top;
    if (!r->to.dims[axis] || !scale.top || scale.top->high <= 0)
        onnx_invalid(c, "expected scales above 0 and of moderate size");
    else if (r->to.dims[axis] != scaled_size(c, r, axis, scale).top)
        r->scales[axis] = scale;
}

/* NULL after a failure. */
static ir_value *given_scales(onnx_call *c, int index, int count)
{
    const onnx_attribute *attribute = onnx_attribute_of(c, "scales", ONNX_FLOATS);
    if (attribute && attribute->reals.count == count) {
        rt_tensor *tensor = ir_tensor_new(c->arena, QCC_F32, 1, &(int64_t){count});
        for (int i = 0; i < count; i++)
            rt_set_real(tensor, i, attribute->reals.items[i]);
        return ir_constant(c->b, tensor);
    }
    if (c->x[index] && ir_dim_is(onnx_element_count(c, c->x[index]), count))
        return onnx_fold(c->importer, c->x[index]);
    return onnx_invalid(c, "expected %d scales or sizes", count);
}

/* The product is rounded in f32 first, as other implementations do. Where that could make a
 * difference, and the size is not fixed, it is left to the run. */
static void scale_axis(onnx_call *c, resizing *r, int axis, ir_value *scales, int position)
{
    onnx_fraction scale = onnx_element_of(c->importer, scales, position).number;
    ir_dim from = r->from.dims[axis];
    if (ir_dim_is_const(from) && onnx_fraction_is_const(scale)) {
        float product = (float)from->constant * (float)approximate(scale);
        set_size(c, r, axis, scale, onnx_fraction_of(c->ctx, product, QCC_F32));
    } else if (onnx_is_exact(scale) ||
               (ir_constant_of(scales) && (!scale.top || scale.top->high <= 0))) {
        set_size(c, r, axis, scale, scaled_size(c, r, axis, scale));
    } else {
        r->scales[axis] = scale;
        r->late_scales[axis] = ir_cast(c->b, onnx_item(c, scales, position), QCC_F32);
        r->to.dims[axis] = onnx_bind(
            c, IR_BUILD(c->b, mul, ir_dim_value(c->b, QCC_F32, from), r->late_scales[axis]));
    }
}

static void resize_by_scales(onnx_call *c, resizing *r, int index)
{
    ir_value *scales = given_scales(c, index, r->count);
    for (int i = 0; i < r->count && onnx_ok(c); i++)
        scale_axis(c, r, r->axes[i], scales, i);
}

static void resize_to_sizes(onnx_call *c, resizing *r)
{
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    int policy = ONNX_CHOICE(c, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
    onnx_list sizes = onnx_bound_sizes(c, 3, "sizes", r->count);
    onnx_fraction scale = {0}, half = onnx_fraction_of(c->ctx, 0.5F, QCC_F32);
    for (int i = 0; i < sizes.count; i++) {
        r->to.dims[r->axes[i]] = sizes.items[i];
        onnx_fraction ratio = {sizes.items[i], r->from.dims[r->axes[i]]};
        scale = (policy == NOT_LARGER ? onnx_fraction_min : onnx_fraction_max)(c->ctx, ratio,
                                                                               i ? scale : ratio);
    }
    for (int i = 0; i < sizes.count && policy != STRETCH; i++)
        set_size(c, r, r->axes[i], scale,
                 onnx_fraction_add(c->ctx, scaled_size(c, r, r->axes[i], scale), half));
}

/* NULL if the ratios of the sizes are the scales exactly. */
static ir_value *scales_operand(onnx_call *c, const resizing *r)
{
    ir_dim tops[QCC_MAX_RANK], bottoms[QCC_MAX_RANK];
    bool needed = false;
    for (int i = 0; i < r->from.rank; i++) {
        bool same = r->to.dims[i] == r->from.dims[i];
        onnx_fraction ratio = {r->to.dims[i], r->from.dims[i]};
        onnx_fraction scale = r->scales[i].top ? r->scales[i]
                              : same           ? onnx_whole(c->ctx, onnx_size(c, 1))
                                               : ratio;
        needed |= r->scales[i].top != NULL;
        tops[i] = scale.top;
        bottoms[i] = scale.bottom;
    }
    for (int i = 0; i < r->from.rank; i++)
        needed |= r->late_scales[i] != NULL;
    if (!needed)
        return NULL;
    ir_value *top = ir_cast(c->b, onnx_vector(c, tops, r->from.rank), QCC_F32);
    ir_value *bottom = ir_cast(c->b, onnx_vector(c, bottoms, r->from.rank), QCC_F32);
    ir_value *scales = IR_BUILD(c->b, div, top, bottom);
    for (int i = 0; i < r->from.rank; i++)
        if (r->late_scales[i]) {
            ir_value *axes = onnx_arange(c, onnx_size(c, r->from.rank));
            ir_value *is_it = IR_BUILD(c->b, eq, axes, onnx_i64(c, i));
            scales = IR_BUILD(c->b, where, is_it, r->late_scales[i], scales);
        }
    return scales;
}

/* ---- Sampling ---- */

static void assume(onnx_call *c, const char *name, const char *text)
{
    onnx_attributes attributes = {0};
    IR_PUSH(c->arena, attributes, (onnx_attribute){name, "", ONNX_A_STRING, .text = text});
    for (int i = 0; i < c->attributes.count; i++)
        IR_PUSH(c->arena, attributes, c->attributes.items[i]);
    c->attributes = attributes;
}

static bool shrinks(onnx_call *c, const resizing *r)
{
    for (int i = 0; i < r->from.rank; i++)
        if (onnx_fraction_is_const(r->scales[i])
                ? approximate(r->scales[i]) < 1
                : ir_dim_compare(c->ctx, r->to.dims[i], RT_AT_LEAST, r->from.dims[i]) == IR_NEVER)
            return true;
    return false;
}

/* The old nearest element depends on whether the axis shrinks, so a scale from data must not. */
static void expect_known_direction(onnx_call *c, const resizing *r)
{
    for (int i = 0; i < r->from.rank && !ONNX_CHOICE(c, "mode", "nearest", "linear", "cubic"); i++)
        if (r->late_scales[i] && !r->scales[i].top)
            ir_build(c->b, &ir_op_check_size, IR_ARGS(r->late_scales[i]),
                     IR_ATTRS(IR_DIM("size", r->to.dims[i]), IR_INT("relation", RT_AT_LEAST),
                              IR_DIM("bound", r->from.dims[i]),
                              {"subject", .text = "the new size, before opset 11,"}));
}

/* Says what older opsets mean in the terms of the newest. */
static void modernize(onnx_call *c, const resizing *r)
{
    const char *transform = "coordinate_transformation_mode";
    if (c->opset < 11) {
        expect_known_direction(c, r);
        assume(c, transform, "asymmetric");
        assume(c, "nearest_mode", shrinks(c, r) ? "ceil" : "floor");
    } else if (onnx_says(c, transform, "tf_half_pixel_for_nn")) {
        /* This mode samples half an element further on than half_pixel, which another rounding
         * makes up for. */
        ONNX_CHOICE(c, "mode", "nearest");
        bool floors = ONNX_CHOICE(c, "nearest_mode", "round_prefer_floor", "floor");
        assume(c, transform, "half_pixel");
        assume(c, "nearest_mode", floors ? "round_prefer_ceil" : "ceil");
    }
}

/* ---- Cropping ---- */

/* Where each sample of listed axis `i` lies in the input. The region's bounds run from 0 to 1. */
static ir_value *cropped_positions(onnx_call *c, const resizing *r, int i)
{
    ir_dim one = onnx_size(c, 1), to = r->to.dims[r->axes[i]];
    qcc_dtype dtype = onnx_dtype_of(c->x[1]);
    ir_value *start = ir_narrow(c->b, c->x[1], 0, onnx_size(c, i), one, 1);
    ir_value *end = ir_narrow(c->b, c->x[1], 0, onnx_size(c, r->count + i), one, 1);
    ir_value *gaps = ir_dim_value(c->b, dtype, ir_dim_sub(c->ctx, to, one));
    ir_value *shares = IR_BUILD(c->b, div, ir_cast(c->b, onnx_arange(c, to), dtype), gaps);
    ir_value *single = IR_BUILD(c->b, isnan, shares);
    shares = IR_BUILD(c->b, where, single, onnx_like(c, shares, 0.5), shares);
    ir_value *offsets = IR_BUILD(c->b, mul, shares, IR_BUILD(c->b, sub, end, start));
    return IR_BUILD(c->b, add, start, offsets);
}

static ir_value *slices_at(onnx_call *c, ir_value *x, ir_value *positions, int axis)
{
    return onnx_select(c, x, ir_cast(c->b, positions, QCC_I64), axis);
}

static ir_value *crop_axis(onnx_call *c, ir_value *x, ir_value *positions, int axis)
{
    ir_value *last = ir_dim_value(c->b, onnx_dtype_of(positions),
                                  ir_dim_affine(c->ctx, onnx_dim(c, x, axis), 1, -1));
    positions = IR_BUILD(c->b, mul, positions, last);
    ir_value *clamped = IR_BUILD(c->b, clamp, positions, onnx_like(c, last, 0), last);
    ir_value *below = IR_BUILD(c->b, floor, clamped), *low = slices_at(c, x, below, axis);
    ir_value *rise = IR_BUILD(c->b, sub, slices_at(c, x, IR_BUILD(c->b, ceil, clamped), axis), low);
    ir_value *share = onnx_along(c, IR_BUILD(c->b, sub, clamped, below), axis, onnx_rank(x));
    ir_value *y = IR_BUILD(c->b, add, low, IR_BUILD(c->b, mul, rise, share));
    ir_value *inside = onnx_along(c, IR_BUILD(c->b, eq, clamped, positions), axis, onnx_rank(x));
    return IR_BUILD(c->b, where, inside, y,
                    onnx_like(c, y, onnx_float(c, "extrapolation_value", 0)));
}

static ir_value *crop_and_resize(onnx_call *c, const resizing *r)
{
    if (!onnx_says(c, "mode", "linear") || !is_given(c, 3) || onnx_int(c, "antialias", 0))
        return onnx_refuse(c, "tf_crop_and_resize is supported only with 'sizes' and linear mode");
    if (onnx_rank(c->x[1]) != 1 || !ir_dim_is(onnx_dim(c, c->x[1], 0), 2 * (int64_t)r->count))
        return onnx_invalid(c, "expected %d values for 'roi'", 2 * r->count);
    ir_value *y = c->x[0];
    c->x[1] = ir_cast(c->b, c->x[1], onnx_dtype_of(y) == QCC_F64 ? QCC_F64 : QCC_F32);
    for (int i = 0; i < r->count; i++)
        y = crop_axis(c, y, cropped_positions(c, r, i), r->axes[i]);
    return y;
}

/* ---- The operator ---- */

static ir_value *resize(onnx_call *c)
{
    resizing r = {onnx_shape(c, c->x[0]), onnx_shape(c, c->x[0])};
    list_axes(c, &r);
    if (is_given(c, 3))
        resize_to_sizes(c, &r);
    else
        resize_by_scales(c, &r, c->opset < 11 ? 1 : 2);
    if (!onnx_ok(c))
        return NULL;
    if (onnx_says(c, "coordinate_transformation_mode", "tf_crop_and_resize"))
        return crop_and_resize(c, &r);
    modernize(c, &r);
    const ir_op *op = &ir_op_resize;
    return ir_build(
        c->b, op, IR_ARGS(c->x[0], scales_operand(c, &r)),
        IR_ATTRS(IR_DIMS("shape", r.to.rank, r.to.dims), onnx_same_choice(c, op, "mode", "mode"),
                 onnx_same_choice(c, op, "coordinates", "coordinate_transformation_mode"),
                 onnx_same_choice(c, op, "rounding", "nearest_mode"),
                 IR_FLOAT("cubic_a", onnx_float(c, "cubic_coeff_a", -0.75F)),
                 IR_INT("exclude_outside", onnx_int(c, "exclude_outside", 0) != 0),
                 IR_INT("antialias", onnx_int(c, "antialias", 0) != 0)));
}

const onnx_operator onnx_resize_operators[] = {
    {"Resize", resize, 1, 4},
    {"Upsample", resize, 1, 2},
    {0},
};
