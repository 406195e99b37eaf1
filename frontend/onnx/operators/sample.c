/* Operators that read or write an image at places that they work out. */
#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/operators/window.h"
#include "frontend/onnx/sizes/late.h"
#include "ir/ops/reduce.h"

/* ---- Grids ---- */

/* Before opset 20 the modes' names begin with "bi". */
static ir_value *grid_sample(onnx_call *c)
{
    int mode = ONNX_CHOICE(c, "mode", "linear", "nearest", "cubic", "bilinear", "bicubic");
    qcc_dtype dtype = onnx_dtype_of(c->x[0]);
    ir_value *x = onnx_as_real(c, c->x[0]), *grid = ir_cast(c->b, c->x[1], onnx_dtype_of(x));
    ir_value *y =
        ir_build(c->b, &ir_op_grid_sample, IR_ARGS(x, grid),
                 IR_ATTRS(IR_INT("mode", ((const int[]){0, 1, 2, 0, 2})[mode]),
                          onnx_same_choice(c, &ir_op_grid_sample, "padding", "padding_mode"),
                          IR_INT("align_corners", onnx_int(c, "align_corners", 0) != 0)));
    return ir_cast(c->b, y, dtype);
}

/* From positions in pixels, along an axis of this size, to a grid's -1 to 1. */
static ir_value *as_grid_points(onnx_call *c, ir_value *pixels, ir_dim size, bool aligns_corners)
{
    ir_dim span = aligns_corners ? ir_dim_affine(c->ctx, size, 1, -1) : size;
    span = ir_dim_max(c->ctx, span, onnx_size(c, 1));
    ir_value *y = IR_BUILD_WITH(c->b, add, onnx_scale(c, pixels, 2), !aligns_corners);
    y = IR_BUILD(c->b, div, y, ir_dim_value(c->b, onnx_dtype_of(y), span));
    return IR_BUILD_WITH(c->b, sub, y, 1);
}

static ir_value *affine_grid(onnx_call *c)
{
    ir_builder *b = c->b;
    onnx_list size = onnx_bound_sizes(c, 1, "size", -1);
    int axes = size.count - 2;
    if (axes != 2 && axes != 3)
        return onnx_invalid(c, "expected 4 or 5 values for 'size', found %d", size.count);
    ir_dim rows = onnx_size(c, axes), one = onnx_size(c, 1);
    ir_value *theta = ir_expect_shape(
        b, c->x[0], ONNX_SHAPE(onnx_dim(c, c->x[0], 0), rows, onnx_size(c, axes + 1)));
    for (int i = 0; i < axes; i++)
        theta = onnx_unsqueeze(c, theta, 1);
    ir_value *y = ir_narrow(b, theta, -1, rows, one, 1);
    for (int i = 0; i < axes; i++) {
        ir_value *points = ir_cast(b, onnx_arange(c, size.items[2 + i]), onnx_dtype_of(theta));
        points = as_grid_points(c, points, size.items[2 + i], onnx_int(c, "align_corners", 0));
        points = onnx_along(c, points, i, axes + 2);
        ir_value *column = ir_narrow(b, theta, -1, onnx_size(c, axes - 1 - i), one, 1);
        y = IR_BUILD(b, add, y, IR_BUILD(b, mul, points, column));
    }
    return onnx_squeeze(c, y, -1);
}

/* ---- Regions of interest ---- */

/* What the bins of all regions read along one axis, each as [regions, bins, taps]. */
typedef struct bin_taps {
    ir_value *indices, *weights;
    ir_value *is_used; /* Regions may differ in their numbers of samples. */
    ir_value *samples; /* The number of samples in a bin, as [regions, 1, 1]. */
} bin_taps;

static bool has_half_pixels(onnx_call *c)
{
    return c->opset >= 16 &&
           !ONNX_CHOICE(c, "coordinate_transformation_mode", "half_pixel", "output_half_pixel");
}

static ir_value *region_edge(onnx_call *c, int column)
{
    ir_value *edges = ir_narrow(c->b, c->x[1], 1, onnx_size(c, column), onnx_size(c, 1), 1);
    edges = onnx_scale(c, onnx_unsqueeze(c, edges, 2), onnx_float(c, "spatial_scale", 1));
    return IR_BUILD_WITH(c->b, sub, edges, has_half_pixels(c) ? 0.5 : 0);
}

/* Sets `samples`, and returns the most that any region has. */
static ir_dim count_samples(onnx_call *c, ir_value *bin_size, ir_value **samples)
{
    if (onnx_int(c, "sampling_ratio", 0) > 0) {
        int64_t count = onnx_count(c, "sampling_ratio", 0);
        *samples = ir_expand(c->b, onnx_like(c, bin_size, (double)count), onnx_shape(c, bin_size));
        return onnx_size(c, count);
    }
    *samples = IR_BUILD(c->b, ceil, bin_size);
    return onnx_bind(c, IR_BUILD_WITH(c->b, maximum, IR_BUILD(c->b, amax, *samples), 1));
}

/* Each sample has two taps. One that lies more than a pixel outside the image counts as 0. */
static void interpolate_at(onnx_call *c, ir_value *places, ir_value *is_upper, ir_dim size,
                           bin_taps *t)
{
    ir_builder *b = c->b;
    ir_value *end = ir_dim_value(b, onnx_dtype_of(places), size), *zero = onnx_like(c, end, 0);
    ir_value *near = IR_BUILD(b, clamp, places, onnx_like(c, end, -1), end);
    ir_value *counts = IR_BUILD(b, logical_and, IR_BUILD(b, eq, near, places), t->is_used);
    ir_value *last = IR_BUILD_WITH(b, sub, end, 1);
    places = IR_BUILD(b, clamp, places, zero, last);
    ir_value *pixels = IR_BUILD(b, add, IR_BUILD(b, floor, places), is_upper);
    ir_value *distance = IR_BUILD(b, abs, IR_BUILD(b, sub, places, pixels));
    t->weights = IR_BUILD(b, where, counts, IR_BUILD(b, sub, onnx_like(c, end, 1), distance), zero);
    t->indices = ir_cast(b, IR_BUILD(b, minimum, pixels, last), QCC_I64);
}

/* `column` is 0 for the width and 1 for the height, as in a region's corners. */
static bin_taps taps_along(onnx_call *c, int column, int64_t bin_count)
{
    ir_builder *b = c->b;
    ir_value *start = region_edge(c, column),
             *size = IR_BUILD(b, sub, region_edge(c, column + 2), start);
    size = has_half_pixels(c) ? size : IR_BUILD_WITH(b, maximum, size, 1);
    size = IR_BUILD_WITH(b, div, size, (double)bin_count);
    bin_taps t;
    ir_dim tap_count = ir_dim_affine(c->ctx, count_samples(c, size, &t.samples), 2, 0);
    ir_value *taps = ir_cast(b, onnx_arange(c, tap_count), onnx_dtype_of(size));
    ir_value *sample = IR_BUILD(b, floor, onnx_scale(c, taps, 0.5));
    t.is_used = IR_BUILD(b, lt, sample, t.samples);
    t.samples = IR_BUILD_WITH(b, maximum, t.samples, 1);
    ir_value *bins = ir_cast(b, onnx_arange(c, onnx_size(c, bin_count)), onnx_dtype_of(size));
    start = IR_BUILD(b, add, start, IR_BUILD(b, mul, onnx_unsqueeze(c, bins, 1), size));
    ir_value *offsets = IR_BUILD(b, mul, IR_BUILD_WITH(b, add, sample, 0.5), size);
    ir_value *places = IR_BUILD(b, add, start, IR_BUILD(b, div, offsets, t.samples));
    interpolate_at(c, places, IR_BUILD_WITH(b, fmod, taps, 2), onnx_dim(c, c->x[0], 3 - column),
                   &t);
    t.is_used = ir_expand(b, t.is_used, onnx_shape(c, places));
    return t;
}

/* Joins each tap down with each tap across, as [regions, rows, columns, taps]. */
static ir_value *cross(onnx_call *c, const ir_op *op, ir_value *down, ir_value *across)
{
    down = onnx_unsqueeze(c, onnx_unsqueeze(c, down, 2), 4);
    across = onnx_unsqueeze(c, onnx_unsqueeze(c, across, 1), 3);
    ir_value *y = ir_build(c->b, op, IR_ARGS(down, across), IR_NO_ATTRS);
    return onnx_ok(c) ? onnx_merge_from(c, y, 3) : NULL;
}

/* The place of each tap among the pixels of all the images. */
static ir_value *tap_places(onnx_call *c, const bin_taps *down, const bin_taps *across)
{
    ir_builder *b = c->b;
    ir_shape x = onnx_shape(c, c->x[0]);
    ir_value *images = onnx_along(c, ir_cast(b, c->x[2], QCC_I64), 0, 3);
    ir_value *rows = IR_BUILD(b, mul, images, ir_dim_value(b, QCC_I64, x.dims[2]));
    rows = IR_BUILD(b, add, rows, down->indices);
    rows = IR_BUILD(b, mul, rows, ir_dim_value(b, QCC_I64, x.dims[3]));
    return cross(c, &ir_op_add, rows, across->indices);
}

/* As in ONNX Runtime, "max" takes the greatest of the weighted taps. */
static ir_value *roi_align(onnx_call *c)
{
    ir_builder *b = c->b;
    if (!onnx_expect_rank(c, 0, 4, 4) || !onnx_expect_rank(c, 1, 2, 2) ||
        !onnx_expect_rank(c, 2, 1, 1))
        return NULL;
    bin_taps down = taps_along(c, 1, onnx_count(c, "output_height", 1));
    bin_taps across = taps_along(c, 0, onnx_count(c, "output_width", 1));
    ir_value *pixels = ir_move_axis(b, c->x[0], 1, 0);
    pixels = onnx_ok(c) ? onnx_merge_from(c, pixels, 1) : NULL;
    ir_value *y = ir_build(b, &ir_op_index_select, IR_ARGS(pixels, tap_places(c, &down, &across)),
                           IR_ATTRS(IR_INT("axis", 1), IR_INT("wrap", false)));
    y = IR_BUILD(b, mul, y, cross(c, &ir_op_mul, down.weights, across.weights));
    if (ONNX_CHOICE(c, "mode", "avg", "max")) {
        ir_value *is_used = cross(c, &ir_op_logical_and, down.is_used, across.is_used);
        ir_value *first = ir_narrow(b, y, -1, onnx_size(c, 0), onnx_size(c, 1), 1);
        y = ir_reduce_rows(b, IR_MAXIMUM, IR_BUILD(b, where, is_used, y, first));
    } else {
        y = ir_reduce_rows(b, IR_SUM, y);
        y = IR_BUILD(b, div, y, cross(c, &ir_op_mul, down.samples, across.samples));
    }
    return ir_move_axis(b, onnx_squeeze(c, y, -1), 0, 1);
}

/* ---- Windows as columns ---- */

/* The taps of a window, followed by its places, with one axis each for every spatial axis. */
static ir_shape taps_and_places(onnx_call *c, const onnx_window *w)
{
    int axes = ONNX_MOST_SPATIAL - w->first;
    ir_shape shape = {2 * axes};
    for (int i = 0; i < axes; i++) {
        const onnx_span *s = &w->spans[w->first + i];
        ir_dim padded = ir_dim_add(c->ctx, s->input, ir_dim_add(c->ctx, s->before, s->after));
        ir_dim spare = ir_dim_sub(c->ctx, padded, onnx_extent_of(c, s));
        shape.dims[i] = s->kernel;
        shape.dims[axes + i] =
            ir_dim_affine(c->ctx, ir_dim_div(c->ctx, spare, onnx_size(c, s->stride)), 1, 1);
    }
    return shape;
}

/* The position along one spatial axis that each tap has at each place, as [taps, places]. */
static ir_value *column_positions(onnx_call *c, const onnx_window *w, int axis)
{
    ir_shape all = taps_and_places(c, w), own = onnx_shape(c, NULL);
    int axes = all.rank / 2;
    own.rank = all.rank;
    own.dims[axis] = all.dims[axis];
    own.dims[axes + axis] = all.dims[axes + axis];
    ir_value *y = onnx_tap_positions(c, &w->spans[w->first + axis], all.dims[axes + axis]);
    y = ir_expand(c->b, ir_reshape(c->b, ir_move_axis(c->b, y, 0, 1), own), all);
    ir_dim taps = ir_dim_product(c->ctx, all.dims, axes);
    return ir_reshape(c->b, y, ONNX_SHAPE(taps, ir_dim_product(c->ctx, all.dims + axes, axes)));
}

/* Where each tap reads, as a grid [batch * groups of offsets, taps, places, axes]. */
static ir_value *deformed_grid(onnx_call *c, const onnx_window *w, ir_shape grid)
{
    int axes = ONNX_MOST_SPATIAL - w->first;
    ir_shape given = ONNX_SHAPE(grid.dims[0], grid.dims[1], onnx_size(c, axes), grid.dims[2]);
    ir_value *offsets = ir_move_axis(c->b, ir_reshape(c->b, c->x[2], given), 2, 3);
    ir_value *points[ONNX_MOST_SPATIAL];
    for (int i = 0; i < axes; i++) {
        ir_value *pixels = ir_cast(c->b, column_positions(c, w, i), onnx_dtype_of(offsets));
        ir_value *moves = ir_narrow(c->b, offsets, 3, onnx_size(c, i), onnx_size(c, 1), 1);
        points[axes - 1 - i] = IR_BUILD(c->b, add, onnx_unsqueeze(c, pixels, 2), moves);
    }
    return onnx_cat(c, (ir_values){axes, points}, 3);
}

/* Samples each tap's input as a channel of its own, and then convolves with a 1 x 1 kernel. */
static ir_value *deform_conv(onnx_call *c)
{
    ir_builder *b = c->b;
    onnx_window w = onnx_read_window(c, c->x[1]);
    if (!onnx_ok(c))
        return NULL;
    ir_shape x = onnx_shape(c, c->x[0]), all = taps_and_places(c, &w), y_shape = x, grouped = x;
    int axes = x.rank - 2;
    ir_dim groups = onnx_size(c, onnx_count(c, "offset_group", 1)), one = onnx_size(c, 1);
    ir_dim taps = ir_dim_product(c->ctx, all.dims, axes),
           places = ir_dim_product(c->ctx, all.dims + axes, axes);
    ir_dim batch = grouped.dims[0] = ir_dim_mul(c->ctx, x.dims[0], groups);
    grouped.dims[1] = ir_dim_div(c->ctx, x.dims[1], groups);
    ir_value *grid = deformed_grid(c, &w, ONNX_SHAPE(batch, taps, places));
    ir_value *y = ir_build(b, &ir_op_grid_sample, IR_ARGS(ir_reshape(b, c->x[0], grouped), grid),
                           IR_ATTRS(IR_INT("pixels", true)));
    if (c->x[4])
        y = IR_BUILD(b, mul, y, ir_reshape(b, c->x[4], ONNX_SHAPE(batch, one, taps, places)));
    y = ir_reshape(b, y, ONNX_SHAPE(x.dims[0], ir_dim_mul(c->ctx, x.dims[1], taps), one, places));
    y_shape.dims[1] = onnx_dim(c, c->x[1], 0);
    ir_dim depth = ir_dim_mul(c->ctx, onnx_dim(c, c->x[1], 1), taps);
    ir_value *weight = ir_reshape(b, c->x[1], ONNX_SHAPE(y_shape.dims[1], depth, one, one));
    y = ir_build(b, &ir_op_conv2d, IR_ARGS(y, onnx_fold(c->importer, weight), c->x[3]),
                 IR_ATTRS(IR_INT("groups", onnx_count(c, "group", 1))));
    for (int i = 0; i < axes; i++)
        y_shape.dims[2 + i] = all.dims[axes + i];
    return ir_reshape(b, y, y_shape);
}

static onnx_window window_of_blocks(onnx_call *c)
{
    onnx_list image = onnx_bound_sizes(c, 1, "image_shape", -1);
    onnx_list block = onnx_bound_sizes(c, 2, "block_shape", image.count);
    if (image.count < 1 || image.count > ONNX_MOST_SPATIAL)
        onnx_refuse(c, "expected an image of 1 to %d axes", ONNX_MOST_SPATIAL);
    int count = onnx_ok(c) ? image.count : 0;
    onnx_window w = {ONNX_MOST_SPATIAL - count};
    for (int i = 0; i < count; i++)
        w.spans[w.first + i] = onnx_read_span(c, image.items[i], block.items[i], count, i);
    return w;
}

/* Adds each element into a padded image, whose channels come last, and then crops that. */
static ir_value *col2im(onnx_call *c)
{
    ir_builder *b = c->b;
    onnx_window w = window_of_blocks(c);
    if (!onnx_expect_rank(c, 0, 3, 3))
        return NULL;
    int axes = ONNX_MOST_SPATIAL - w.first;
    ir_shape padded = {0}, x = onnx_shape(c, c->x[0]);
    ir_value *places[ONNX_MOST_SPATIAL];
    for (int i = 0; i < axes; i++) {
        const onnx_span *s = &w.spans[w.first + i];
        onnx_append(c, &padded,
                    ir_dim_add(c->ctx, s->input, ir_dim_add(c->ctx, s->before, s->after)));
        ir_value *positions = onnx_unsqueeze(c, column_positions(c, &w, i), 2);
        places[i] = IR_BUILD(b, add, positions, ir_dim_value(b, QCC_I64, s->before));
    }
    ir_value *indices = onnx_cat(c, (ir_values){axes, places}, 2);
    ir_dim taps = onnx_dim(c, indices, 0), channels = ir_dim_div(c->ctx, x.dims[1], taps);
    ir_value *columns = ir_reshape(b, c->x[0], ONNX_SHAPE(x.dims[0], channels, taps, x.dims[2]));
    columns = ir_permute(b, columns, (int64_t[]){2, 3, 0, 1});
    onnx_append(c, &padded, x.dims[0]);
    onnx_append(c, &padded, channels);
    ir_value *y = ir_expand(b, onnx_like(c, columns, 0), padded);
    y = ir_build(b, &ir_op_scatter_nd, IR_ARGS(y, indices, columns),
                 IR_ATTRS(IR_INT("reduction", RT_UPDATE_ADD)));
    for (int i = 0; i < axes; i++)
        y = ir_narrow(b, y, i, w.spans[w.first + i].before, w.spans[w.first + i].input, 1);
    return ir_move_axis(b, ir_move_axis(b, y, -1, 0), -1, 0);
}

const onnx_operator onnx_sample_operators[] = {
    {"AffineGrid", affine_grid, 2, 2}, {"Col2Im", col2im, 3, 3},
    {"DeformConv", deform_conv, 3, 5}, {"GridSample", grid_sample, 2, 2},
    {"RoiAlign", roi_align, 3, 3},     {0},
};
