#include "ir/lazy.h"
#include "ir/ops/window.h"
#include "passes/rewrite.h"
#include "runtime/statistics.h"

#include <math.h>
#include <string.h>

/* A convolution or linear with constant weights, whose result only one node needs. */
typedef struct layer {
    const ir_node *n;
    const rt_tensor *weight, *bias; /* The weight may be lazy, and the bias NULL. */
    int axis;                       /* Of the channels, in the value that the node uses. */
    int64_t channels;
} layer;

/* What that node does to a channel: x * scale + shift. */
typedef struct affine {
    double scale, shift;
} affine;

/* A convolution along one axis is followed by a reshape that leaves its channels in place. */
static const ir_value *before_view(const ir_value *value)
{
    const ir_node *view = ir_producer(value, &ir_op_reshape);
    if (!view || view->guards.count || ir_producer(ir_arg(view, 0), &ir_op_linear))
        return value;
    const ir_shape *from = ir_shape_of(ir_arg(view, 0)), *to = ir_shape_of(value);
    bool stay = from->rank >= 2 && to->rank >= 2 && from->dims[0] == to->dims[0] &&
                from->dims[1] == to->dims[1];
    return stay ? ir_arg(view, 0) : value;
}

static bool find_layer(const ir_value *value, layer *out)
{
    const ir_value *y = before_view(value);
    bool linear = ir_producer(y, &ir_op_linear);
    if (!linear && !ir_producer(y, &ir_op_conv2d) && !ir_producer(y, &ir_op_conv_transpose2d))
        return false;
    if (y->type->dtype != QCC_F32)
        return false;
    const ir_node *n = y->node;
    int axis = linear ? ir_shape_of(y)->rank - 1 : 1;
    *out = (layer){n, ir_peek_constant(ir_arg(n, 1)), ir_constant_of(ir_arg(n, 2)), axis,
                   ir_shape_of(y)->dims[axis]->constant};
    return out->weight && out->weight->count > 0 && (out->bias || !ir_arg(n, 2)) &&
           ir_only_user(y) && ir_only_user(value);
}

/* The output channel of a run of weights: a row, or a transposed convolution's kernel. */
static int64_t channel_of_run(const layer *l, int64_t run)
{
    if (l->n->op != &ir_op_conv_transpose2d)
        return run;
    int64_t outputs = l->weight->dims[1], input = run / outputs;
    int64_t group = input / (l->weight->dims[0] / ir_int_attr(l->n, "groups"));
    return group * outputs + run % outputs;
}

typedef struct run_scales {
    int64_t runs_in_a_row;
    double scales[];
} run_scales;

static void scale_runs(const void *params, int64_t row, float *weights, int64_t length)
{
    const run_scales *s = params;
    int64_t run_length = length / s->runs_in_a_row;
    for (int64_t run = 0; run < s->runs_in_a_row; run++, weights += run_length) {
        double scale = s->scales[row * s->runs_in_a_row + run];
        for (int64_t i = 0; i < run_length; i++)
            weights[i] = (float)(weights[i] * scale);
    }
}

/* Scaling a weight or a bias gives NULL if an element is not finite, since 0 * inf would make a
 * NaN. */
static rt_tensor *scale_weight(ir_arena *arena, const layer *l, const affine *by)
{
    const ir_context *ctx = l->n->graph->ctx;
    int64_t runs_in_a_row = l->n->op == &ir_op_conv_transpose2d ? l->weight->dims[1] : 1;
    int64_t runs = l->weight->dims[0] * runs_in_a_row;
    size_t size = sizeof(run_scales) + (size_t)runs * sizeof(double);
    run_scales *s = ir_alloc(arena, 1, size);
    s->runs_in_a_row = runs_in_a_row;
    for (int64_t run = 0; run < runs; run++)
        s->scales[run] = by[channel_of_run(l, run)].scale;
    rt_tensor *weight = ir_edit_rows(ctx, arena, l->weight, (ir_row_edit){scale_runs, s, size});
    const float *scaled = ir_read_tensor(ctx, arena, weight)->data;
    return rt_range_if_finite(scaled, weight->count, &(rt_range){0}) ? weight : NULL;
}

static rt_tensor *map_bias(ir_arena *arena, const layer *l, const affine *by)
{
    rt_tensor *bias = ir_tensor_new(arena, QCC_F32, 1, &l->channels);
    float *to = bias->data;
    for (int64_t i = 0; i < l->channels; i++) {
        to[i] = (float)((l->bias ? rt_get_real(l->bias, i) : 0) * by[i].scale + by[i].shift);
        if (!isfinite(to[i]))
            return NULL;
    }
    return bias;
}

static ir_value *constant_for(ir_builder *b, const ir_value *old, rt_tensor *tensor)
{
    ir_value *value = ir_constant(b, tensor);
    if (value && old)
        value->name = old->name;
    return value;
}

/* Builds the layer anew in place of `n`. The old weights stay as they are for any other user. */
static ir_value *fold_into(pass_rewriter *rw, const ir_node *n, const layer *l, const affine *by)
{
    ir_arena *arena = ir_arena_new(rw->pc->arena);
    bool scales = n->op != &ir_op_add && n->op != &ir_op_sub;
    rt_tensor *weight = scales ? scale_weight(arena, l, by) : NULL, *bias = map_bias(arena, l, by);
    ir_value *y = NULL;
    if (bias && (weight || !scales)) {
        ir_value *args[] = {ir_arg(l->n, 0), ir_arg(l->n, 1), ir_arg(l->n, 2)};
        args[1] = weight ? constant_for(rw->b, args[1], weight) : args[1];
        args[2] = constant_for(rw->b, args[2], bias);
        y = ir_result(ir_build_like(rw->b, l->n, (ir_values){RT_COUNT(args), args}, NULL), 0);
        y = ir_reshape(rw->b, y, *ir_shape_of(ir_result(n, 0)));
    }
    ir_arena_free(arena);
    return y;
}

static ir_value *fold_norm(pass_rewriter *rw, ir_node *n)
{
    enum { WEIGHT = 1, BIAS, MEAN, VARIANCE };
    layer l;
    if (!find_layer(ir_arg(n, 0), &l) || l.axis != 1)
        return NULL;
    const rt_tensor *args[VARIANCE + 1];
    for (int i = WEIGHT; i <= VARIANCE; i++) {
        args[i] = ir_constant_of(ir_arg(n, i));
        if (!args[i])
            return NULL;
    }
    affine *by = IR_ARRAY(rw->pc->arena, affine, l.channels);
    for (int64_t i = 0; i < l.channels; i++) {
        double deviation = sqrt(rt_get_real(args[VARIANCE], i) + ir_attr_of(n, "eps")->real);
        by[i].scale = rt_get_real(args[WEIGHT], i) / deviation;
        by[i].shift = rt_get_real(args[BIAS], i) - rt_get_real(args[MEAN], i) * by[i].scale;
    }
    return fold_into(rw, n, &l, by);
}

/* Whether the constant, broadcast to `rank`, varies along no axis but the channels'. */
static bool is_per_channel(const rt_tensor *constant, const layer *l, int rank)
{
    int axis = l->axis - (rank - constant->rank);
    return constant->count == 1 ||
           (constant->count == l->channels && axis >= 0 && constant->dims[axis] == l->channels);
}

static affine affine_of(const ir_op *op, double operand)
{
    if (op == &ir_op_mul || op == &ir_op_div)
        return (affine){op == &ir_op_mul ? operand : 1 / operand, 0};
    return (affine){1, op == &ir_op_add ? operand : -operand};
}

static ir_value *fold_arithmetic(pass_rewriter *rw, ir_node *n)
{
    int side = ir_has(n, IR_COMMUTATIVE) && ir_constant_of(ir_arg(n, 0));
    const ir_value *y = ir_arg(n, side);
    const rt_tensor *constant = ir_constant_of(ir_arg(n, 1 - side));
    layer l;
    if (!constant || !ir_same_storage(y->type, ir_result(n, 0)->type) || !find_layer(y, &l) ||
        !is_per_channel(constant, &l, ir_shape_of(y)->rank))
        return NULL;
    affine *by = IR_ARRAY(rw->pc->arena, affine, l.channels);
    for (int64_t i = 0; i < l.channels; i++)
        by[i] = affine_of(n->op, rt_get_real(constant, i % constant->count));
    return fold_into(rw, n, &l, by);
}

/* ---- Padding ---- */

/* What a `pad` adds to each axis of a convolution's input. */
typedef struct border {
    ir_dim before[4], after[4];
} border;

/* Which axis of the operand of `view` is axis `axis` of the image that it makes; -1 for none. A
 * signal gains a height of 1, and TensorFlow pads before it moves the channels. */
static int source_axis(const ir_node *view, int axis)
{
    if (!view)
        return axis;
    if (view->op == &ir_op_permute)
        return (int)ir_attr_of(view, "axes")->ints[axis];
    return axis == 2 ? -1 : axis - (axis > 2);
}

static ir_shape with_height(ir_context *ctx, const ir_shape *signal)
{
    return (ir_shape){4, {signal->dims[0], signal->dims[1], ir_dim_const(ctx, 1), signal->dims[2]}};
}

static bool adds_height(const ir_node *reshape)
{
    const ir_shape *from = ir_shape_of(ir_arg(reshape, 0));
    if (from->rank != 3)
        return false;
    ir_shape image = with_height(reshape->graph->ctx, from);
    return ir_same_shape(&image, ir_shape_of(ir_result(reshape, 0)));
}

/* Fails unless it only adds zeros, and only to the height and width. */
static bool read_border(const ir_node *pad, const ir_node *view, border *out)
{
    const ir_attr *mode = ir_attr_of(pad, "mode");
    ir_dim zero = ir_dim_const(pad->graph->ctx, 0);
    bool fits = strcmp(mode->choices[mode->integer], "constant") == 0 &&
                (!ir_arg(pad, 1) || ir_is_all(ir_arg(pad, 1), 0));
    for (int i = 0; i < 4; i++) {
        int axis = source_axis(view, i);
        ir_dim before = out->before[i] = axis < 0 ? zero : ir_attr_of(pad, "before")->dims[axis];
        ir_dim after = out->after[i] = axis < 0 ? zero : ir_attr_of(pad, "after")->dims[axis];
        fits &= i < 2 ? before == zero && after == zero : before->low >= 0 && after->low >= 0;
    }
    return fits;
}

static ir_value *view_again(ir_builder *b, const ir_node *view, ir_value *x)
{
    if (!view)
        return x;
    return view->op == &ir_op_permute
               ? ir_permute(b, x, ir_attr_of(view, "axes")->ints)
               : ir_reshape(b, x, with_height(b->graph->ctx, ir_shape_of(x)));
}

static ir_value *fold_pad(pass_rewriter *rw, ir_node *n)
{
    const ir_node *view = ir_producer(ir_arg(n, 0), &ir_op_reshape);
    view = view && adds_height(view) ? view : ir_producer(ir_arg(n, 0), &ir_op_permute);
    const ir_node *pad = ir_producer(ir_arg(view ? view : n, 0), &ir_op_pad);
    border added;
    if (!pad || !read_border(pad, view, &added))
        return NULL;
    ir_window w = ir_read_window(n, ir_shape_of(ir_arg(n, 1))->dims + 2);
    ir_dim pads[4];
    for (int i = 0; i < 2; i++) {
        pads[i] = ir_dim_add(rw->pc->ctx, w.before[i], added.before[2 + i]);
        pads[2 + i] = ir_dim_add(rw->pc->ctx, w.after[i], added.after[2 + i]);
    }
    ir_value *x = view_again(rw->b, view, ir_arg(pad, 0));
    return ir_build(rw->b, n->op, IR_ARGS(x, ir_arg(n, 1), ir_arg(n, 2)),
                    IR_ATTRS(*ir_attr_of(n, "groups"), *ir_attr_of(n, "stride"),
                             *ir_attr_of(n, "dilation"), IR_DIMS("pads", 4, pads)));
}

static const pass_rule rules[] = {
    {&ir_op_batch_norm, fold_norm},
    {&ir_op_mul, fold_arithmetic},
    {&ir_op_div, fold_arithmetic},
    {&ir_op_add, fold_arithmetic},
    {&ir_op_sub, fold_arithmetic},
    {&ir_op_conv2d, fold_pad},
    {0},
};

const pass pass_fold_batch_norm = {
    .name = "fold-batch-norm",
    .doc = "Folds batch norms, and other arithmetic with a constant for each channel, into the "
           "weight and bias of the layer before; and zero padding into the convolution after. It "
           "changes rounding.",
    .fidelity = PASS_ROUNDS,
    .rules = rules,
};
