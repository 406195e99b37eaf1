/* Ops that move elements or make sizes, and others that need only an axis. */
#include "frontend/onnx/export/rules.h"

#include <math.h>
#include <string.h>

static const ir_shape *result_shape(const export_call *c)
{
    return ir_shape_of(ir_result(c->n, 0));
}

static export_edge *sizes_in(const export_call *c, const char *name)
{
    const ir_attr *attr = ir_attr_of(c->n, name);
    return export_sizes(c->d, attr->count, attr->dims);
}

static const char *choice(const export_call *c, const char *name)
{
    const ir_attr *attr = ir_attr_of(c->n, name);
    return attr->choices[attr->integer];
}

static bool chose(const export_call *c, const char *name, const char *text)
{
    return strcmp(choice(c, name), text) == 0;
}

/* ---- Sizes and views ---- */

static export_edge *sizes(export_call *c)
{
    return sizes_in(c, "values");
}

static export_edge *arange(export_call *c)
{
    return export_range(c->d, result_shape(c)->dims[0]);
}

static export_edge *itself(export_call *c)
{
    return c->x[0];
}

static export_edge *reshape(export_call *c)
{
    return export_reshape(c->d, c->x[0], result_shape(c));
}

static export_edge *permute(export_call *c)
{
    const ir_attr *axes = ir_attr_of(c->n, "axes");
    return export_permuted(c->d, c->x[0], axes->count, axes->ints);
}

static export_edge *expand(export_call *c)
{
    const ir_shape *shape = result_shape(c);
    return EXPORT(c->d, "Expand", c->x[0], export_sizes(c->d, shape->rank, shape->dims));
}

static export_edge *slice(export_call *c, export_edge *x, ir_dim start, ir_dim end, int64_t step)
{
    export_edge *starts = export_sizes(c->d, 1, &start), *ends = export_sizes(c->d, 1, &end);
    export_edge *axes = export_int(c->d, ir_int_attr(c->n, "axis"));
    return EXPORT(c->d, "Slice", x, starts, ends, axes, step == 1 ? NULL : export_int(c->d, step));
}

/* Going backward, the end may be -1, which ONNX would count from the other end. So the range is
 * cut out first, and then walked to its very start. */
static export_edge *narrow(export_call *c)
{
    ir_context *ctx = c->d->ctx;
    int64_t step = ir_int_attr(c->n, "step");
    ir_dim start = ir_attr_of(c->n, "start")->dims[0], size = ir_attr_of(c->n, "size")->dims[0];
    ir_dim end = ir_dim_add(ctx, start, ir_dim_affine(ctx, size, step, 0));
    if (step > 0)
        return slice(c, c->x[0], start, end, step);
    export_edge *range =
        slice(c, c->x[0], ir_dim_affine(ctx, end, 1, -step), ir_dim_affine(ctx, start, 1, 1), 1);
    export_edge *last = export_int(c->d, -1), *front = export_int(c->d, -INT64_MAX);
    export_edge *axes = export_int(c->d, ir_int_attr(c->n, "axis"));
    return EXPORT(c->d, "Slice", range, last, front, axes, export_int(c->d, step));
}

/* ---- Indexing ---- */

static export_edge *along_axis(export_call *c)
{
    return export_with(c, EXPORT_ATTRS(EXPORT_INT("axis", ir_int_attr(c->n, "axis"))));
}

/* ONNX counts a negative index from the end. Without `wrap`, it must be out of range instead. */
static export_edge *gather(export_call *c)
{
    if (!ir_int_attr(c->n, "wrap")) {
        qcc_dtype dtype = ir_arg_dtype(c->n, 1);
        export_edge *is_negative = EXPORT(c->d, "Less", c->x[1], export_integer(c->d, dtype, 0));
        export_edge *beyond = export_integer(c->d, dtype, rt_dtype_min(dtype));
        c->x[1] = EXPORT(c->d, "Where", is_negative, beyond, c->x[1]);
    }
    return along_axis(c);
}

static export_edge *gather_nd(export_call *c)
{
    c->x[1] = export_cast(c->d, c->x[1], ir_arg_dtype(c->n, 1), QCC_I64);
    return export_with(c, EXPORT_ATTRS(EXPORT_INT("batch_dims", ir_int_attr(c->n, "batch_axes"))));
}

static export_edge *scatter_nd(export_call *c)
{
    c->x[1] = export_cast(c->d, c->x[1], ir_arg_dtype(c->n, 1), QCC_I64);
    return export_with(c, EXPORT_ATTRS(EXPORT_TEXT("reduction", choice(c, "reduction"))));
}

/* ---- Padding and resizing, in the forms that runtimes have ---- */

static export_edge *pad(export_call *c)
{
    const ir_shape *shape = ir_arg_shape(c->n, 0);
    ir_dim amounts[2 * QCC_MAX_RANK];
    bool is_usual = shape->rank > 0 && !chose(c, "mode", "wrap");
    for (int i = 0; i < 2 * shape->rank; i++) {
        int axis = i % shape->rank;
        amounts[i] = ir_attr_of(c->n, i < shape->rank ? "before" : "after")->dims[axis];
        if (!chose(c, "mode", "constant"))
            is_usual &= amounts[i]->low >= 0 && amounts[i]->low < shape->dims[axis]->high;
    }
    if (!is_usual)
        return NULL;
    export_edge *pads = export_sizes(c->d, 2 * shape->rank, amounts);
    return export_one(c->d, "Pad", EXPORT_IN(c->x[0], pads, c->x[1]),
                      EXPORT_ATTRS(EXPORT_TEXT("mode", choice(c, "mode"))));
}

/* Whether the scales alone give the result's sizes, as ONNX needs them to. */
static bool scales_give_shape(const export_call *c)
{
    const rt_tensor *scales = ir_constant_of(ir_arg(c->n, 1));
    for (int i = 0; scales && i < scales->count; i++) {
        double scale = rt_get_real(scales, i);
        ir_dim from = ir_arg_shape(c->n, 0)->dims[i], to = result_shape(c)->dims[i];
        bool is_whole = scale >= 1 && scale <= INT32_MAX && scale == floor(scale);
        if (is_whole ? to != ir_dim_affine(c->d->ctx, from, (int64_t)scale, 0)
                     : !ir_dim_is_const(from) || !ir_dim_is_const(to) ||
                           (double)from->constant * scale != (double)to->constant)
            return false;
    }
    return scales != NULL;
}

static export_edge *resize(export_call *c)
{
    const ir_shape *from = ir_arg_shape(c->n, 0), *to = result_shape(c);
    bool is_of_images = from->rank == 4 && from->dims[0] == to->dims[0] &&
                        from->dims[1] == to->dims[1] && !ir_int_attr(c->n, "antialias");
    bool is_exact = chose(c, "mode", "nearest") || ir_arg_dtype(c->n, 0) == QCC_F32;
    if (!is_of_images || !is_exact || (c->x[1] && !scales_give_shape(c)))
        return NULL;
    bool excludes = chose(c, "mode", "cubic") && ir_int_attr(c->n, "exclude_outside");
    return export_one(
        c->d, "Resize", EXPORT_IN(c->x[0], NULL, c->x[1], c->x[1] ? NULL : sizes_in(c, "shape")),
        EXPORT_ATTRS(EXPORT_TEXT("mode", choice(c, "mode")),
                     EXPORT_TEXT("coordinate_transformation_mode", choice(c, "coordinates")),
                     EXPORT_TEXT("nearest_mode", choice(c, "rounding")),
                     EXPORT_FLOAT("cubic_coeff_a", ir_attr_of(c->n, "cubic_a")->real),
                     EXPORT_INT("exclude_outside", excludes)));
}

const export_rule export_shape_rules[] = {
    {&ir_op_sizes, sizes},
    {&ir_op_arange, arange},
    {&ir_op_expect_shape, itself},
    {&ir_op_reshape, reshape},
    {&ir_op_permute, permute},
    {&ir_op_expand, expand},
    {&ir_op_narrow, narrow},
    {&ir_op_cat, along_axis, "Concat"},
    {&ir_op_index_select, gather, "Gather"},
    {&ir_op_gather, gather, "GatherElements"},
    {&ir_op_gather_nd, gather_nd, "GatherND"},
    {&ir_op_scatter_nd, scatter_nd, "ScatterND"},
    {&ir_op_softmax, along_axis, "Softmax"},
    {&ir_op_log_softmax, along_axis, "LogSoftmax"},
    {&ir_op_pad, pad},
    {&ir_op_resize, resize, NULL, IR_F32 | IR_BYTES},
    {0},
};
