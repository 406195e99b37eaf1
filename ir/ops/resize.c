/* Resizing, one axis at a time: small tables say which slices to read and how to weigh them. */
#include "ir/infer.h"
#include "ir/ops/index.h"
#include "ir/ops/reduce.h"

enum { NEAREST, LINEAR, CUBIC }; /* Also how far each filter reaches. */
enum { HALF_PIXEL, HALF_PIXEL_SYMMETRIC, PYTORCH_HALF_PIXEL, ALIGN_CORNERS, ASYMMETRIC };
enum { ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL, FLOOR, CEIL };

static const char *const modes[] = {"nearest", "linear", "cubic", NULL};
static const char *const transforms[] = {"half_pixel",         "half_pixel_symmetric",
                                         "pytorch_half_pixel", "align_corners",
                                         "asymmetric",         NULL};
static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil",
                                        NULL};

#define SAMPLING_ATTRS                                                                 \
    {"mode", IR_ATTR_CHOICE, .choices = modes},                                        \
        {"coordinates", IR_ATTR_CHOICE, .choices = transforms},                        \
        {"rounding", IR_ATTR_CHOICE, .choices = roundings},                            \
        {"cubic_a", IR_ATTR_FLOAT, .real = -0.75F}, {"exclude_outside", IR_ATTR_BOOL}, \
    {                                                                                  \
        "antialias", IR_ATTR_BOOL                                                      \
    }

/* ---- The tables of one axis ---- */

static ir_dim dim_attr(const ir_node *n, const char *name)
{
    return ir_attr_of(n, name)->dims[0];
}

/* How many taps lie on each side of a sample. */
static ir_dim reach(const ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    int64_t radius = ir_int_attr(n, "mode");
    ir_dim one = ir_dim_const(ctx, 1), least = ir_dim_const(ctx, radius);
    if (!ir_int_attr(n, "antialias"))
        return least;
    /* The filter widens by 1 / scale, and a scale that rounds to `to` is (to - 1/2) / from or more.
     */
    ir_dim halves = ir_dim_max(ctx, ir_dim_affine(ctx, dim_attr(n, "to"), 2, -1), one);
    ir_dim width = ir_dim_affine(ctx, dim_attr(n, "from"), 2 * radius, 0);
    return ir_dim_max(ctx, ir_dim_add(ctx, ir_dim_div(ctx, width, halves), one), least);
}

static qcc_status infer_taps(ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    if (ir_arg(n, 0))
        RT_TRY(ir_expect_rank(n, 0, 0, 0));
    bool nearest = ir_int_attr(n, "mode") == NEAREST;
    ir_dim taps = nearest ? ir_dim_const(ctx, 1) : ir_dim_affine(ctx, reach(n), 2, 0);
    ir_shape shape = {2, {taps, dim_attr(n, "to")}};
    RT_TRY(ir_yield_tensor(n, QCC_I64, shape));
    qcc_dtype dtype = (qcc_dtype)ir_int_attr(n, "dtype");
    if (!rt_dtype_is_float(dtype))
        return ir_invalid(n, "expected f32 or f64 for 'dtype', found %s", rt_dtype_name(dtype));
    return nearest ? QCC_OK : ir_yield_tensor(n, dtype, shape);
}

/* All in f64, which holds any position exactly. The scale is `grown / original`. */
typedef struct sampling {
    const ir_node *node;
    ir_term from, to, grown, original;
} sampling;

static ir_term real_size(ir_formula *f, ir_dim dim)
{
    return ir_convert(f, ir_size(f, dim), QCC_F64);
}

static sampling sampling_of(ir_formula *f, const ir_value *y, const ir_term *x)
{
    sampling s = {y->node};
    s.original = s.from = real_size(f, dim_attr(s.node, "from"));
    s.grown = s.to = real_size(f, dim_attr(s.node, "to"));
    if (ir_arg(s.node, 0)) {
        ir_term positive = ir_binary(f, IR_LESS, ir_number(f, x[0], 0), x[0]);
        ir_term scale =
            ir_check(f, y, positive, x[0], ir_integer(f, QCC_I64, 0), "expected scales above 0");
        s.grown = ir_convert(f, scale, QCC_F64);
        s.original = ir_real(f, QCC_F64, 1);
    }
    return s;
}

/* `x / scale`. Dividing last keeps a tie exact. */
static ir_term unscale(ir_formula *f, const sampling *s, ir_term x)
{
    x = ir_binary(f, IR_DIV, ir_binary(f, IR_MUL, x, s->original), s->grown);
    if (!ir_arg(s->node, 0) || ir_int_attr(s->node, "mode") != NEAREST)
        return x;
    /* A scale such as 1.1 is not exact in f32. Rounding as coarsely makes 11 / 1.1 come to 10. */
    ir_term coarse = ir_convert(f, ir_convert(f, x, QCC_F32), QCC_F64);
    return ir_select(f, ir_with(f, IR_LESS, ir_unary(f, IR_ABS, x), 0x1p20), coarse, x);
}

static ir_term center_of(ir_formula *f, ir_term size)
{
    return ir_with(f, IR_MUL, ir_with(f, IR_SUB, size, 1), 0.5);
}

/* Where position `at` of the result lies in the operand. */
static ir_term source_of(ir_formula *f, const sampling *s, ir_term at)
{
    int64_t transform = ir_int_attr(s->node, "coordinates");
    if (transform == ASYMMETRIC)
        return unscale(f, s, at);
    if (transform == ALIGN_CORNERS) {
        ir_term gaps = ir_with(f, IR_MAX, ir_with(f, IR_SUB, s->to, 1), 1);
        at = ir_binary(f, IR_MUL, at, ir_with(f, IR_SUB, s->from, 1));
        return ir_binary(f, IR_DIV, at, gaps);
    }
    if (transform == HALF_PIXEL_SYMMETRIC) { /* The two centers coincide. */
        ir_term offset = unscale(f, s, ir_binary(f, IR_SUB, at, center_of(f, s->to)));
        return ir_binary(f, IR_ADD, center_of(f, s->from), offset);
    }
    ir_term source = ir_with(f, IR_SUB, unscale(f, s, ir_with(f, IR_ADD, at, 0.5)), 0.5);
    if (transform == HALF_PIXEL)
        return source;
    ir_term single = ir_with(f, IR_EQUAL, s->to, 1);
    return ir_select(f, single, ir_number(f, at, 0), source);
}

static ir_term nearest(ir_formula *f, int64_t rounding, ir_term source)
{
    switch (rounding) {
    case ROUND_PREFER_FLOOR: return ir_unary(f, IR_CEIL, ir_with(f, IR_SUB, source, 0.5));
    case ROUND_PREFER_CEIL: return ir_unary(f, IR_FLOOR, ir_with(f, IR_ADD, source, 0.5));
    default: return ir_unary(f, rounding == FLOOR ? IR_FLOOR : IR_CEIL, source);
    }
}

static ir_term filter(ir_formula *f, const ir_node *n, ir_term distance)
{
    if (ir_int_attr(n, "mode") == LINEAR)
        return ir_with(f, IR_MAX, ir_binary(f, IR_SUB, ir_number(f, distance, 1), distance), 0);
    const double a = ir_attr_of(n, "cubic_a")->real;
    const double inner[] = {a + 2, -a - 3, 0, 1}, outer[] = {a, -5 * a, 8 * a, -4 * a};
    distance = ir_with(f, IR_MIN, distance, 2);
    ir_term near = ir_polynomial(f, distance, inner, RT_COUNT(inner));
    ir_term far = ir_polynomial(f, distance, outer, RT_COUNT(outer));
    return ir_select(f, ir_with(f, IR_LESS, distance, 1), near, far);
}

static ir_term weight(ir_formula *f, const sampling *s, ir_term offset)
{
    ir_term distance = ir_unary(f, IR_ABS, offset);
    if (ir_int_attr(s->node, "antialias")) {
        ir_term scale = ir_binary(f, IR_DIV, s->grown, s->original);
        distance = ir_binary(f, IR_MUL, distance, ir_with(f, IR_MIN, scale, 1));
    }
    return ir_convert(f, filter(f, s->node, distance), ir_result(s->node, 1)->type->dtype);
}

static ir_term taps(ir_formula *f, const ir_value *y, const ir_term *x)
{
    const ir_node *n = y->node;
    sampling s = sampling_of(f, y, x);
    ir_term source = source_of(f, &s, ir_convert(f, ir_coordinate(f, y, 1), QCC_F64)), tap;
    if (ir_int_attr(n, "mode") == NEAREST) {
        tap = nearest(f, ir_int_attr(n, "rounding"), source);
    } else {
        ir_term before = real_size(f, ir_dim_affine(f->ctx, reach(n), 1, -1));
        ir_term first = ir_binary(f, IR_SUB, ir_unary(f, IR_FLOOR, source), before);
        tap = ir_binary(f, IR_ADD, first, ir_convert(f, ir_coordinate(f, y, 0), QCC_F64));
    }
    ir_term last = ir_with(f, IR_SUB, s.from, 1);
    ir_term index = ir_binary(f, IR_MIN, ir_with(f, IR_MAX, tap, 0), last);
    if (y->index == 0)
        return ir_convert(f, index, QCC_I64);
    ir_term share = weight(f, &s, ir_binary(f, IR_SUB, tap, source));
    if (!ir_int_attr(n, "exclude_outside"))
        return share;
    ir_term inside = ir_binary(f, IR_EQUAL, index, tap);
    return ir_select(f, inside, share, ir_number(f, share, 0));
}

const ir_op ir_op_resize_taps = {
    .name = "resize_taps",
    .doc = "What `resize` reads along one axis: i64 indices [taps, to] and, unless the mode is "
           "nearest, their weights before normalization.",
    .operands = {{"scale", IR_FLOATS, IR_OPTIONAL}},
    .attrs = {{"from", IR_ATTR_DIM, .required = true},
              {"to", IR_ATTR_DIM, .required = true},
              {"dtype", IR_ATTR_DTYPE, .integer = QCC_F32},
              SAMPLING_ATTRS},
    .traits = IR_INTERNAL,
    .infer = infer_taps,
    .formula = taps,
};

/* ---- The op ---- */

static bool changes_axis(const ir_node *n, int axis)
{
    if (ir_arg_shape(n, 0)->dims[axis] != ir_attr_of(n, "shape")->dims[axis])
        return true;
    const rt_tensor *scales = ir_constant_of(ir_arg(n, 1));
    return ir_arg(n, 1) && (!scales || rt_get_real(scales, axis) != 1);
}

static qcc_status infer_resize(ir_node *n)
{
    ir_shape shape = *ir_arg_shape(n, 0);
    RT_TRY(ir_expect_item_per_axis(n, "shape"));
    if (ir_arg(n, 1))
        RT_TRY(ir_expect_channels(n, 1, ir_dim_const(ir_ctx(n), shape.rank)));
    bool nearest = ir_int_attr(n, "mode") == NEAREST;
    if (!nearest && !((IR_FLOATS | IR_BYTES) & 1U << ir_arg_dtype(n, 0)))
        return ir_invalid(n, "expected floats, i8 or u8 to interpolate, but %s",
                          ir_describe_arg(n, 0));
    if (!nearest && ir_int_attr(n, "antialias"))
        RT_TRY(ir_expect_rank(n, 0, 0, QCC_MAX_RANK - 1));
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = ir_attr_of(n, "shape")->dims[i];
    RT_TRY(ir_yield_tensor(n, ir_arg_dtype(n, 0), shape));
    for (int i = 0; i < shape.rank; i++)
        if (ir_arg_shape(n, 0)->dims[i] != shape.dims[i])
            RT_TRY(ir_expect_elements(n, "the size of a resized axis", ir_arg_shape(n, 0)->dims[i],
                                      &(ir_shape){1, {shape.dims[i]}}));
    return QCC_OK;
}

/* table[index] */
static ir_value *row_of(ir_builder *b, ir_value *table, int64_t index)
{
    ir_dim start = ir_dim_const(b->graph->ctx, index), one = ir_dim_const(b->graph->ctx, 1);
    return ir_build(b, &ir_op_squeeze, IR_ARGS(ir_narrow(b, table, 0, start, one, 1)),
                    IR_ATTRS(IR_INT("axis", 0)));
}

static ir_node *build_taps(ir_builder *b, const ir_node *n, ir_value *scales, int axis)
{
    ir_dim from = ir_arg_shape(n, 0)->dims[axis], to = ir_attr_of(n, "shape")->dims[axis];
    ir_attr attrs[IR_MAX_ATTRS] = {IR_DIM("from", from), IR_DIM("to", to),
                                   IR_INT("dtype", ir_is_f64(n) ? QCC_F64 : QCC_F32)};
    for (int i = 3; i < IR_MAX_ATTRS; i++)
        attrs[i] = *ir_attr_of(n, ir_op_resize_taps.attrs[i].name);
    ir_value *scale = scales ? row_of(b, scales, axis) : NULL;
    return ir_build_node(b, &ir_op_resize_taps, IR_ARGS(scale), (ir_attrs){IR_MAX_ATTRS, attrs});
}

static ir_value *pick(ir_builder *b, ir_value *x, int axis, ir_value *indices)
{
    return ir_build(b, &ir_op_index_select, IR_ARGS(x, indices), IR_ATTRS(IR_INT("axis", axis)));
}

/* The slices of `x` at `indices`, each times its weight. */
static ir_value *weigh(ir_builder *b, ir_value *x, int axis, ir_value *indices, ir_value *weights)
{
    ir_value *slices = pick(b, x, axis, indices);
    if (!slices || !weights)
        return NULL;
    slices = ir_cast(b, slices, weights->type->dtype);
    ir_shape shape = *ir_shape_of(weights);
    for (int i = axis + 1; i < ir_shape_of(x)->rank; i++)
        shape.dims[shape.rank++] = ir_dim_const(b->graph->ctx, 1);
    return IR_BUILD(b, mul, slices, ir_reshape(b, weights, shape));
}

static ir_value *interpolate(ir_builder *b, const ir_node *tables, ir_value *x, int axis)
{
    ir_value *indices = ir_result(tables, 0), *weights = ir_result(tables, 1), *total = NULL;
    bool antialias = ir_int_attr(tables, "antialias");
    if (antialias || ir_int_attr(tables, "exclude_outside"))
        weights = IR_BUILD(b, div, weights, ir_reduce_axes(b, &ir_op_sum, weights, 1, true));
    if (antialias) /* The taps are many, and may be counted only at run time. */
        return ir_reduce_axes(b, &ir_op_sum, weigh(b, x, axis, indices, weights), 1U << axis,
                              false);
    for (int64_t tap = 0; tap < ir_shape_of(indices)->dims[0]->constant; tap++) {
        ir_value *row = row_of(b, indices, tap);
        ir_value *part = weigh(b, x, axis, row, row_of(b, weights, tap));
        total = total ? IR_BUILD(b, add, total, part) : part;
    }
    return total;
}

static void expand_resize(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *image = x[0];
    /* The last axis is the slow one to index, so it goes first, before the others have grown. */
    for (int axis = ir_shape_of(x[0])->rank - 1; axis >= 0; axis--) {
        const ir_node *tables = changes_axis(n, axis) ? build_taps(b, n, x[1], axis) : NULL;
        if (tables && ir_int_attr(n, "mode") == NEAREST)
            image = pick(b, image, axis, row_of(b, ir_result(tables, 0), 0));
        else if (tables)
            image = interpolate(b, tables, image, axis);
    }
    qcc_dtype dtype = x[0]->type->dtype;
    if (image && image->type->dtype != dtype)
        image = ir_cast(b, IR_BUILD(b, round, image), dtype);
    y[0] = image;
}

const ir_op ir_op_resize = {
    .name = "resize",
    .doc =
        "Resamples x to a shape, as ONNX's Resize does. `scales`, one for each axis, replace the "
        "ratios of the sizes in mapping coordinates. Interpolated bytes round and saturate.",
    .operands = {{"x", IR_ANY_TENSOR}, {"scales", IR_FLOATS, IR_OPTIONAL}},
    .attrs = {{"shape", IR_ATTR_DIMS, .required = true}, SAMPLING_ATTRS},
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_resize,
    .expand = expand_resize,
};
