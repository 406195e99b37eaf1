/* A few channels of a transformer's norm are far larger than the rest, and set the step for all.
 * The model shows which, with no data: they have a large gain or bias in the norm, or small weights
 * in the layers that read it. So the layers take over the bias, and part of those gains.
 *
 * Where no norm comes before a layer, as after a gate, only the weights tell. A channel whose
 * weights are far smaller than the rest is shrunk until they are alike. Smoothing every other
 * layer by its weights would gain nothing, and using calibration statistics would need data. */
#include "ir/support/workers.h"
#include "passes/refine/units.h"
#include "runtime/statistics.h"

#include <math.h>

enum {
    MOST_VIEWS = 4,        /* Between a norm and the layers that read it. */
    GREATEST_EXCESS = 256, /* The most that a norm's channel is divided by: the span of 8 bits. */
    /* A hidden channel is an outlier if its weights differ from the median by this factor. */
    LEAST_HIDDEN_EXCESS = 8,
    GREATEST_HIDDEN_EXCESS = 1 << 16, /* Keeps the factor of a nearly dead channel finite. */
};

/* A large gain may only make up for a small channel, and then its weights must not grow so much
 * that they set the step for the others. This is the most, as a multiple of the usual column.
 * `rotate-inputs` deals with what is then left of the gain. */
static const double GREATEST_COLUMN = 2.5;
/* No choice of units makes one column so many times as small as the usual. */
static const double DECAYED = 1e10;

/* A value that is a norm's result, or some of its rows, and the layers that read it. */
typedef struct site {
    const ir_node *norm;
    IR_LIST(const ir_node *) views; /* From the value back to the norm. */
    IR_LIST(pass_weighted) layers;
    pass_weighted *loaded; /* `layers`, with the elements that their weights had at first. */
    int64_t channels;
    const rt_tensor *gain, *bias; /* The bias may be NULL. */
} site;

/* ---- Finding sites ---- */

static bool keeps_rows(const ir_node *n)
{
    bool selects = n->op == &ir_op_narrow || n->op == &ir_op_index_select;
    if (!selects && n->op != &ir_op_reshape)
        return false;
    ir_context *ctx = n->graph->ctx;
    const ir_shape *from = ir_shape_of(ir_arg(n, 0)), *to = ir_shape_of(ir_result(n, 0));
    return selects ? ir_int_attr(n, "axis") < from->rank - 1
                   : ir_last_dim(ctx, from) == ir_last_dim(ctx, to);
}

static bool is_finite_vector(const rt_tensor *tensor, int64_t count)
{
    bool valid = tensor && tensor->rank == 1 && tensor->count == count;
    for (int64_t i = 0; valid && i < count; i++)
        valid = isfinite(rt_get_real(tensor, i));
    return valid;
}

static bool find_site(const pass_context *pc, ir_arena *arena, const ir_value *x, site *s)
{
    const ir_node *n = x->node;
    for (; n && s->views.count < MOST_VIEWS && keeps_rows(n); n = ir_arg(n, 0)->node)
        IR_PUSH(arena, s->views, n);
    if (!n || (n->op != &ir_op_layer_norm && n->op != &ir_op_rms_norm))
        return false;
    bool any_refined = false;
    IR_EACH_USE (use, x) {
        pass_weighted l;
        if (use->user->op != &ir_op_linear || !pass_read_layer(use->user, &l))
            continue;
        IR_PUSH(arena, s->layers, l);
        s->channels = l.inputs;
        any_refined |= pass_is_refined(pc, l.node);
    }
    s->norm = n;
    s->gain = ir_constant_of(ir_arg(n, 1));
    s->bias = ir_constant_of(ir_arg(n, 2));
    return any_refined && is_finite_vector(s->gain, s->channels) &&
           (!ir_arg(n, 2) || is_finite_vector(s->bias, s->channels));
}

/* ---- Choosing factors ---- */

/* a / b, but at least 1. No channel is enlarged: a small gain often tames one that is large. */
static double excess(double a, double b)
{
    return a > b ? fmin(a / b, GREATEST_EXCESS) : 1;
}

/* What to divide each channel by. Layers that stay as they are count too, so that leaving one in
 * float does not change its neighbours. */
static float *choose_factors(ir_arena *arena, const site *s, bool is_bounded)
{
    double *gains = IR_ARRAY(arena, double, s->channels);
    double *columns = IR_ARRAY(arena, double, s->channels);
    for (int i = 0; i < s->layers.count; i++)
        pass_add_column_squares(&s->loaded[i], columns);
    for (int64_t i = 0; i < s->channels; i++) {
        if (!isfinite(columns[i]))
            return NULL;
        gains[i] = fabs(rt_get_real(s->gain, i));
        columns[i] = sqrt(columns[i]);
    }
    double usual_gain = pass_quantile(arena, gains, s->channels, 2);
    double usual_column = pass_quantile(arena, columns, s->channels, 2);
    float *factors = IR_ARRAY(arena, float, s->channels);
    for (int64_t i = 0; i < s->channels; i++) {
        double root = sqrt(usual_gain > 0 ? excess(gains[i], usual_gain) : 1);
        double wanted = root * sqrt(root) * sqrt(excess(usual_column, columns[i]));
        double most = excess(GREATEST_COLUMN * usual_column, columns[i]);
        factors[i] = (float)(is_bounded ? fmin(wanted, most) : wanted);
    }
    return factors;
}

/* ---- Rewriting ---- */

/* The norm's other readers keep the old norm. Once lowered, the two norms share all but their last
 * op. */
static qcc_status build_input(ir_arena *arena, const site *s, const float *factors, ir_value **x)
{
    float *gains = IR_ARRAY(arena, float, s->channels);
    for (int64_t i = 0; i < s->channels; i++)
        gains[i] = (float)rt_get_real(s->gain, i) / factors[i];
    ir_builder b = ir_builder_before((s->views.count ? s->views.items[0] : s->norm)->next);
    ir_value *gain = pass_vector(&b, gains, s->channels);
    *x = ir_result(ir_build_like(&b, s->norm, IR_ARGS(ir_arg(s->norm, 0), gain), NULL), 0);
    for (int i = s->views.count - 1; i >= 0; i--) {
        const ir_node *view = s->views.items[i];
        *x = ir_result(ir_build_like(&b, view, IR_ARGS(*x, ir_arg(view, 1)), NULL), 0);
    }
    return b.status;
}

/* A number for each row of a matrix. */
typedef struct row_results {
    const rt_tensor *matrix;
    const float *vector;
    double *results;
} row_results;

/* Partial sums let the additions overlap. */
static void multiply_rows(void *data, int64_t first, int64_t end, int worker)
{
    enum { LANES = 4 };
    const row_results *r = data;
    int64_t length = r->matrix->dims[1];
    for (int64_t output = first; output < end; output++) {
        const float *row = (const float *)r->matrix->data + output * length;
        double lanes[LANES] = {0};
        int64_t i = 0;
        for (; i + LANES <= length; i += LANES)
            for (int lane = 0; lane < LANES; lane++)
                lanes[lane] += (double)row[i + lane] * r->vector[i + lane];
        for (; i < length; i++)
            lanes[0] += (double)row[i] * r->vector[i];
        r->results[output] = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
    }
}

/* What the layer makes of the norm's bias. */
static double *weighted_bias(ir_arena *arena, const site *s, const pass_weighted *l)
{
    row_results r = {l->weight, s->bias->data, IR_ARRAY(arena, double, l->outputs)};
    ir_share_work(s->norm->graph->ctx, l->outputs, l->inputs, multiply_rows, &r);
    return r.results;
}

/* NaN aside. GCC 12 for ARM64 crashes on this loop if it calls `fmax`. */
static float peak_of(const float *values, int64_t count)
{
    float peak = 0;
    for (int64_t i = 0; i < count; i++)
        if (fabsf(values[i]) > peak)
            peak = fabsf(values[i]);
    return peak;
}

static void find_peaks(void *data, int64_t first, int64_t end, int worker)
{
    const row_results *r = data;
    int64_t length = r->matrix->dims[1];
    for (int64_t output = first; output < end; output++) {
        const float *row = (const float *)r->matrix->data + output * length;
        rt_range range;
        r->results[output] = rt_range_if_finite(row, length, &range) ? fmaxf(-range.low, range.high)
                                                                     : peak_of(row, length);
    }
}

/* The greatest magnitude in each row, NaN aside. */
static double *row_peaks(const ir_context *ctx, ir_arena *arena, const rt_tensor *weight)
{
    ir_arena *scratch = ir_arena_new(arena);
    row_results r = {ir_read_tensor(ctx, scratch, weight),
                     .results = IR_ARRAY(arena, double, weight->dims[0])};
    ir_share_work(ctx, weight->dims[0], weight->dims[1], find_peaks, &r);
    ir_arena_free(scratch);
    return r.results;
}

/* Training also takes the weights from a `relu` that never fires, and from a pixel that is always
 * dark. So tiny weights count only after a gate, on a raw input, or after a layer with huge ones.
 */
static bool may_be_huge(ir_arena *arena, const ir_value *x)
{
    const ir_node *n = x->node;
    if (!n || n->op == &ir_op_mul)
        return !n || (!ir_constant_of(ir_arg(n, 0)) && !ir_constant_of(ir_arg(n, 1)));
    if (n->op == &ir_op_relu || n->op->role == IR_ACTIVATION)
        n = ir_arg(n, 0)->node;
    const rt_tensor *weight = n && n->op == &ir_op_linear ? ir_peek_constant(ir_arg(n, 1)) : NULL;
    if (!weight || !weight->count)
        return false;
    const double *peaks = row_peaks(n->graph->ctx, arena, weight);
    double greatest = 0;
    for (int64_t i = 0; i < weight->dims[0]; i++)
        greatest = fmax(greatest, peaks[i]);
    return greatest > LEAST_HIDDEN_EXCESS * pass_quantile(arena, peaks, weight->dims[0], 2);
}

/* NULL unless a few channels have tiny weights. If many do, the layer was pruned; and if one
 * has next to none, weight decay is at work. */
static float *hidden_factors(ir_arena *arena, const pass_weighted *l)
{
    double *columns = IR_ARRAY(arena, double, l->inputs);
    pass_weighted loaded = pass_with_elements(l, arena);
    pass_add_column_shares(&loaded, arena, columns);
    for (int64_t i = 0; i < l->inputs; i++)
        if (!isfinite(columns[i] = sqrt(columns[i])))
            return NULL;
    double usual = pass_quantile(arena, columns, l->inputs, 2);
    float *factors = IR_ARRAY(arena, float, l->inputs);
    int64_t outliers = 0;
    for (int64_t i = 0; i < l->inputs; i++) {
        bool is_outlier = columns[i] > 0 && usual > LEAST_HIDDEN_EXCESS * columns[i];
        factors[i] = is_outlier ? (float)fmin(usual / columns[i], GREATEST_HIDDEN_EXCESS) : 1;
        outliers += is_outlier;
        if (is_outlier && usual > DECAYED * columns[i])
            return NULL;
    }
    return outliers && outliers <= l->inputs / 4 ? factors : NULL;
}

static qcc_status shrink_hidden_outliers(const pass_context *pc, ir_arena *arena, ir_node *n)
{
    pass_weighted l;
    bool applies = !pc->options->as_first_observed && n->op == &ir_op_linear &&
                   pass_read_layer(n, &l) && pass_is_refined(pc, n);
    float *factors = applies && may_be_huge(arena, ir_arg(n, 0)) ? hidden_factors(arena, &l) : NULL;
    if (!factors)
        return QCC_OK;
    RT_TRY(pass_scale_layer(&l, arena, NULL, factors));
    for (int64_t i = 0; i < l.inputs; i++)
        factors[i] = 1 / factors[i];
    ir_builder b = ir_builder_before(n);
    ir_value *x = IR_BUILD(&b, mul, ir_arg(n, 0), pass_vector(&b, factors, l.inputs));
    RT_TRY(b.status);
    ir_set_arg(n, 0, x);
    return QCC_OK;
}

static qcc_status smooth(const pass_context *pc, ir_arena *arena, ir_value *x)
{
    site s = {0};
    if (!find_site(pc, arena, x, &s)) {
        for (const ir_use *use = x->uses, *next; use; use = next) {
            next = use->next;
            if (use == use->user->args)
                RT_TRY(shrink_hidden_outliers(pc, arena, use->user));
        }
        return QCC_OK;
    }
    s.loaded = IR_ARRAY(arena, pass_weighted, s.layers.count);
    for (int i = 0; i < s.layers.count; i++)
        s.loaded[i] = pass_with_elements(&s.layers.items[i], arena);
    const float *factors = choose_factors(arena, &s, !pc->options->as_first_observed);
    if (!factors)
        return QCC_OK;
    RT_TRY(build_input(arena, &s, factors, &x));
    IR_EACH_ITEM (l, s.layers) {
        if (!pass_is_refined(pc, l->node))
            continue;
        ir_set_arg(l->node, 0, x);
        if (s.bias && !ir_is_all(ir_arg(s.norm, 2), 0))
            RT_TRY(pass_add_to_bias(l, arena,
                                    weighted_bias(arena, &s, &s.loaded[l - s.layers.items])));
        RT_TRY(pass_scale_layer(l, arena, NULL, factors));
    }
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    ir_values inputs = pass_first_operands(pc, &ir_op_linear);
    for (int i = 0; i < inputs.count; i++) {
        ir_arena *arena = ir_arena_new(pc->arena);
        RT_TRY(smooth(pc, arena, inputs.items[i]));
        ir_arena_free(arena);
    }
    IR_EACH_NODE (n, pc->method->graph) {
        if (n->op != &ir_op_conv2d)
            continue;
        ir_arena *arena = ir_arena_new(pc->arena);
        RT_TRY(pass_even_out_channels(pc, arena, n));
        ir_arena_free(arena);
    }
    ir_remove_dead_nodes(pc->method->graph);
    return QCC_OK;
}

const pass pass_smooth_outliers = {
    .name = "smooth-outliers",
    .doc = "Moves a norm's bias, and part of the size of its outlying channels, into the linear "
           "layers that read it, and shrinks any other input's channels whose weights are tiny. It "
           "evens out the input of a dynamic convolution likewise. It needs no data, and changes "
           "rounding.",
    .fidelity = PASS_ROUNDS,
    .optional = true,
    .run = run,
};
