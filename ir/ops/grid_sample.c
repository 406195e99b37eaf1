/* Reading an image at points that may lie between its pixels, or outside it. */
#include "ir/builder.h"
#include "ir/infer.h"
#include "ir/ops/index.h"

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };
enum { MOST_AXES = 3, MOST_TAPS = 4 };

static const char *const modes[] = {"linear", "nearest", "cubic", NULL};
static const char *const paddings[] = {"zeros", "border", "reflection", NULL};

/* A pixel that a point reads, along one axis. */
typedef struct tap {
    ir_term index, weight;
    ir_term counts; /* False if it stands for padding with zeros. */
} tap;

typedef struct sampler {
    ir_formula *f;
    const ir_value *image;
    int64_t mode, padding;
    bool aligns_corners, has_pixels;
    int first_axis; /* The first spatial one. */
    int tap_count;
    tap taps[MOST_AXES][MOST_TAPS];
    ir_term source[QCC_MAX_RANK];
} sampler;

static int first_spatial_axis(const ir_node *n)
{
    return ir_int_attr(n, "channels_last") ? 1 : 2;
}

static qcc_status infer_grid_sample(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 3, 2 + MOST_AXES));
    RT_TRY(ir_expect_rank(n, 1, 2, QCC_MAX_RANK));
    const ir_shape *x = ir_arg_shape(n, 0), *grid = ir_arg_shape(n, 1);
    RT_TRY(ir_expect(n, "the batch of 'grid'", grid->dims[0], RT_EQUAL, x->dims[0]));
    RT_TRY(ir_expect(n, "the last size of 'grid'", grid->dims[grid->rank - 1], RT_EQUAL,
                     ir_dim_const(ir_ctx(n), x->rank - 2)));
    int first = first_spatial_axis(n);
    ir_shape shape = {grid->rank, {x->dims[0], x->dims[1]}};
    shape.dims[shape.rank - 1] = x->dims[first == 1 ? x->rank - 1 : 1];
    for (int i = 0; i < shape.rank - 2; i++)
        shape.dims[first + i] = grid->dims[1 + i];
    for (int i = 0; i < x->rank - 2; i++)
        RT_TRY(ir_expect_elements(n, "each side of the image", x->dims[first + i], &shape));
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), shape);
}

/* From -1 and 1, which are the centres or else the outer edges of the end pixels, to pixels. */
static ir_term in_pixels(const sampler *s, ir_term point, ir_term size)
{
    ir_formula *f = s->f;
    if (!s->has_pixels) {
        ir_term span = ir_with(f, IR_SUB, size, s->aligns_corners);
        ir_term twice = ir_binary(f, IR_MUL, ir_with(f, IR_ADD, point, 1), span);
        point = ir_with(f, IR_MUL, ir_with(f, IR_SUB, twice, !s->aligns_corners), 0.5);
    }
    return ir_clamp(f, point, -0x1p30, 0x1p30);
}

/* The mirrors stand where the points -1 and 1 do. */
static ir_term reflected(const sampler *s, ir_term pixel, ir_term size)
{
    ir_formula *f = s->f;
    double margin = s->aligns_corners ? 0 : 0.5;
    ir_term period = ir_with(f, IR_MUL, ir_with(f, IR_SUB, size, s->aligns_corners), 2);
    period = ir_with(f, IR_MAX, period, 1);
    pixel = ir_with(f, IR_ADD, pixel, margin);
    ir_term turns = ir_unary(f, IR_ROUND, ir_binary(f, IR_DIV, pixel, period));
    pixel = ir_binary(f, IR_SUB, pixel, ir_binary(f, IR_MUL, turns, period));
    return ir_with(f, IR_SUB, ir_unary(f, IR_ABS, pixel), margin);
}

/* Keys's cubic has the parameter -0.75, in one piece for the two near taps and one for the far. */
static ir_term weight_of(const sampler *s, ir_term distance, int tap_number)
{
    static const double near[] = {1.25, -2.25, 0, 1}, far[] = {-0.75, 3.75, -6, 3};
    ir_term one = ir_number(s->f, distance, 1);
    if (s->mode != CUBIC)
        return s->mode == NEAREST ? one : ir_binary(s->f, IR_SUB, one, distance);
    return ir_polynomial(s->f, distance, tap_number % 3 ? near : far, RT_COUNT(near));
}

static void find_taps(sampler *s, int axis, ir_term point)
{
    ir_formula *f = s->f;
    ir_dim length = ir_shape_of(s->image)->dims[s->first_axis + axis];
    ir_term size = ir_convert(f, ir_size(f, length), ir_term_dtype(f, point));
    ir_term last = ir_with(f, IR_SUB, ir_size(f, length), 1), at = in_pixels(s, point, size);
    ir_term base = ir_unary(f, s->mode == NEAREST ? IR_ROUND : IR_FLOOR, at);
    /* Weights come from this, since far outside the image a float cannot tell the taps apart. */
    ir_term fraction = ir_binary(f, IR_SUB, at, base);
    for (int i = 0; i < s->tap_count; i++) {
        int offset = i - (s->mode == CUBIC);
        ir_term pixel = ir_with(f, IR_ADD, base, offset);
        ir_term weight = weight_of(s, ir_unary(f, IR_ABS, ir_with(f, IR_SUB, fraction, offset)), i);
        pixel = s->padding == REFLECTION ? reflected(s, pixel, size) : pixel;
        ir_term wanted = ir_convert(f, ir_convert(f, pixel, QCC_I32), QCC_I64);
        ir_term index = ir_with(f, IR_MAX, ir_binary(f, IR_MIN, wanted, last), 0);
        s->taps[axis][i] = (tap){index, weight, ir_binary(f, IR_EQUAL, index, wanted)};
    }
}

/* Along the spatial axes from `axis` on. `source` holds the position along the others. */
static ir_term interpolate(sampler *s, int axis)
{
    ir_formula *f = s->f;
    if (axis == MOST_AXES || 2 + axis == ir_shape_of(s->image)->rank)
        return ir_load(f, s->image, s->source);
    ir_term sum = 0;
    for (int i = 0; i < s->tap_count; i++) {
        const tap *t = &s->taps[axis][i];
        s->source[s->first_axis + axis] = t->index;
        ir_term value = interpolate(s, axis + 1);
        if (s->padding == ZEROS)
            value = ir_select(f, t->counts, value, ir_number(f, value, 0));
        sum = i ? ir_fma(f, value, t->weight, sum) : ir_binary(f, IR_MUL, value, t->weight);
    }
    return sum;
}

static ir_term grid_sample(ir_formula *f, const ir_value *y, const ir_term *unused)
{
    static const int tap_counts[] = {[LINEAR] = 2, [NEAREST] = 1, [CUBIC] = 4};
    const ir_node *n = y->node;
    sampler s = {f,
                 ir_arg(n, 0),
                 .mode = ir_int_attr(n, "mode"),
                 .padding = ir_int_attr(n, "padding"),
                 .aligns_corners = ir_int_attr(n, "align_corners"),
                 .has_pixels = ir_int_attr(n, "pixels")};
    s.first_axis = first_spatial_axis(n);
    s.tap_count = tap_counts[s.mode];
    int axes = ir_shape_of(s.image)->rank - 2, last = ir_shape_of(y)->rank - 1;
    ir_coordinates(f, y, s.source);
    ir_term place[QCC_MAX_RANK] = {s.source[0]};
    for (int i = 1; i < last; i++)
        place[i] = s.source[s.first_axis + i - 1];
    if (s.first_axis == 1)
        s.source[axes + 1] = s.source[last];
    for (int axis = 0; axis < axes; axis++) {
        place[last] = ir_integer(f, QCC_I64, axes - 1 - axis);
        find_taps(&s, axis, ir_load(f, ir_arg(n, 1), place));
    }
    return interpolate(&s, 0);
}

/* With the channels last, a kernel finds a point's taps once, and reads whole vectors from them. */
static bool has_many_leading_channels(const ir_node *n)
{
    enum { MANY = 8 };
    return !ir_int_attr(n, "channels_last") && ir_arg_shape(n, 0)->dims[1]->high >= MANY;
}

static void move_channels_last(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *image = IR_BUILD(b, copy, ir_move_axis(b, x[0], 1, -1));
    y[0] = ir_build(b, n->op, IR_ARGS(image, x[1]),
                    IR_ATTRS(*ir_attr_of(n, "mode"), *ir_attr_of(n, "padding"),
                             *ir_attr_of(n, "align_corners"), *ir_attr_of(n, "pixels"),
                             IR_INT("channels_last", true)));
    y[0] = ir_move_axis(b, y[0], -1, 1);
}

const ir_op ir_op_grid_sample = {
    .name = "grid_sample",
    .doc = "Interpolates x[N, C, ...], with 1 to 3 spatial axes, at the points of grid[N, ..., "
           "axes]. A point lists its coordinates from the last axis to the first, each from -1 to "
           "1, or else counted in `pixels`. The result is [N, C, ...], with the grid's middle "
           "axes. With `channels_last`, C is the last axis of both.",
    .operands = {{"x", IR_FLOATS, IR_INDEXED}, {"grid", IR_FLOATS, IR_INDEXED | IR_SAME}},
    .attrs = {{"mode", IR_ATTR_CHOICE, .choices = modes},
              {"padding", IR_ATTR_CHOICE, .choices = paddings},
              {"align_corners", IR_ATTR_BOOL},
              {"pixels", IR_ATTR_BOOL},
              {"channels_last", IR_ATTR_BOOL}},
    .infer = infer_grid_sample,
    .formula = grid_sample,
    .expand = move_channels_last,
    .expands = has_many_leading_channels,
};
