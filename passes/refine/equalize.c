/* An activation has one scale, so its narrow channels get few codes. Stretching one by g, in the
 * layer that makes it, divides the error of its codes by g; but the layers that read it divide
 * their weights by g, and that error is multiplied by g. Calibration tells the size of each, and
 * their sum of squares is least where g^4 is their ratio. No channel outgrows the widest. */
#include "passes/quantize/choose/roles.h"
#include "passes/quantize/observe/observers.h"
#include "passes/refine/channels.h"

#include <math.h>
#include <string.h>

/* A channel that calibration seldom saw active may be far wider than it seemed. */
static const double LEAST_ACTIVITY = 0.05, FEWEST_ACTIVE = 24;
/* A channel whose peak is more than this share of all its squares has a long tail, and may be far
 * wider than it seemed. */
static const double GREATEST_PEAK_SHARE = 0.25;

/* How far below 0 a range may be widened, as a share of how far it reaches above. */
static const double LOW_SHARE = 0.25;
/* A crossing must take away this much noise, as a share of a layer's signal. */
static const double LEAST_BENEFIT = 1e-4;

static double summary_at(const rt_tensor *summary, int row, int64_t channel)
{
    return rt_get_real(summary, row * summary->dims[1] + channel);
}

static double share_of(const rt_tensor *summary, int row, int64_t channel)
{
    return summary_at(summary, row, channel) / summary_at(summary, RT_COUNTS, channel);
}

static double variance_of(const rt_tensor *summary, int64_t channel)
{
    double mean = share_of(summary, RT_SUMS, channel);
    return fmax(share_of(summary, RT_SQUARES, channel) - mean * mean, 0);
}

/* ---- How far a channel may grow ---- */

static bool is_well_seen(const rt_tensor *summary, int64_t channel)
{
    double peak =
        fmax(-summary_at(summary, RT_LOWS, channel), summary_at(summary, RT_HIGHS, channel));
    return share_of(summary, RT_NONZEROS, channel) >= LEAST_ACTIVITY &&
           summary_at(summary, RT_NONZEROS, channel) >= FEWEST_ACTIVE &&
           peak * peak <= GREATEST_PEAK_SHARE * summary_at(summary, RT_SQUARES, channel);
}

/* Of the room that the channel has, as much again is kept for data that calibration did not see. */
static double room_for(const rt_tensor *summary, int64_t channel, const pass_affine *q)
{
    const double most_kept = 4, most = 1 << 16;
    double low = summary_at(summary, RT_LOWS, channel);
    double high = summary_at(summary, RT_HIGHS, channel), room = most;
    if (!is_well_seen(summary, channel))
        return 1;
    double below = (double)q->scale * q->zero_point;
    double above = (double)q->scale * (UINT8_MAX - q->zero_point);
    /* After a `hardswish` or a `silu` all channels reach equally low, so that end has to give. */
    if (low < 0)
        room = fmin(room, fmax(below, above * LOW_SHARE) / -low);
    if (high > 0)
        room = fmin(room, above / high);
    return fmax(room / fmin(sqrt(room), most_kept), 1);
}

/* Whether an observed value is a part of a `cat`. The whole's range then binds the part, whose own
 * range is widened to fit. */
static bool is_joined(const ir_node *call)
{
    IR_EACH_USE (use, ir_result(call, 0))
        if (use->user->op == &ir_op_cat)
            return true;
    return false;
}

static qcc_status limit(const pass_channels *c, const ir_node *call)
{
    const ir_value *x = ir_result(call, 0);
    pass_affine q;
    RT_TRY(pass_observed_qparams(call, c->pc->arena, &q));
    for (int64_t i = 0, count = pass_channel_count(c, x); i < count; i++) {
        pass_class *class = pass_class_of(c, x, i);
        double room = room_for(pass_channels_of(call)->slot->tensor, i, &q);
        class->room = class->room > 0 ? fmin(class->room, room) : room;
    }
    return QCC_OK;
}

/* ---- What growing gains and costs ---- */

/* For each group, the sum over its outputs of the square of the weights' step. */
static double *squared_steps(ir_arena *arena, const pass_weighted *l)
{
    double *sums = IR_ARRAY(arena, double, l->groups);
    int64_t length = l->inputs * l->taps;
    for (int64_t output = 0; output < l->outputs; output++) {
        rt_range range;
        rt_range_if_finite((const float *)l->weight->data + output * length, length, &range);
        double step = fmaxf(-range.low, range.high) / INT8_MAX;
        sums[pass_first_input(l, output) / l->inputs] += step * step;
    }
    return sums;
}

/* Both errors are taken relative to the layer's signal, so that layers can be added up. */
static qcc_status weigh(const pass_channels *c, const pass_weighted *l, ir_arena *arena)
{
    const ir_value *x = ir_arg(l->node, 0);
    const ir_attribute *channels = pass_channels_of(x->node);
    int64_t count = pass_channel_count(c, x);
    if (!channels || !count)
        return QCC_OK;
    pass_affine q;
    RT_TRY(pass_observed_qparams(x->node, arena, &q));
    const rt_tensor *summary = channels->slot->tensor;
    pass_weighted loaded = pass_with_elements(l, arena);
    double *columns = IR_ARRAY(arena, double, count), signal = 0;
    const double *steps = squared_steps(arena, &loaded);
    pass_add_column_squares(&loaded, columns);
    for (int64_t i = 0; i < count; i++)
        signal += columns[i] * variance_of(summary, i);
    for (int64_t i = 0; i < count && signal > 0; i++) {
        pass_class *class = pass_class_of(c, x, i);
        double noise = (double)q.scale * q.scale * share_of(summary, RT_NONZEROS, i);
        class->gain += noise * columns[i] / signal;
        if (l->inputs > 1) /* With one input, the step is divided along with the weights. */
            class->cost +=
                steps[i / l->inputs] * (double)l->taps * variance_of(summary, i) / signal;
    }
    return QCC_OK;
}

/* What a reader that is no layer makes of each channel is unknown, so all channels count alike. */
static qcc_status weigh_other_reader(const pass_channels *c, const ir_value *x)
{
    const ir_node *call = pass_qparams_source(x)->node;
    const ir_attribute *channels = pass_channels_of(call);
    int64_t count = pass_channel_count(c, x);
    if (!channels || channels->slot->tensor->dims[1] != count)
        return QCC_OK;
    pass_affine q;
    RT_TRY(pass_observed_qparams(call, c->pc->arena, &q));
    const rt_tensor *summary = channels->slot->tensor;
    for (int64_t i = 0; i < count; i++) {
        double noise = (double)q.scale * q.scale * share_of(summary, RT_NONZEROS, i);
        if (variance_of(summary, i) > 0)
            pass_class_of(c, x, i)->gain += noise / variance_of(summary, i) / (double)count;
    }
    return QCC_OK;
}

static float factor_of(const pass_class *class)
{
    if (class->fixed || !(class->room > 1) || !(class->gain > class->cost))
        return 1;
    return (float)fmin(sqrt(sqrt(class->gain / class->cost)), class->room);
}

/* NULL if all are 1. */
static float *factors_of(const pass_channels *c, const ir_value *x, ir_arena *arena)
{
    int64_t count = pass_channel_count(c, x);
    float *factors = IR_ARRAY(arena, float, count);
    bool any = false;
    for (int64_t i = 0; i < count; i++) {
        factors[i] = factor_of(pass_class_of(c, x, i));
        any |= factors[i] != 1;
    }
    return any ? factors : NULL;
}

/* Gains and costs are in squared steps, and rounding's noise is a twelfth of a squared step. */
static void drop_if_needless(const pass_channels *c, const ir_value *x)
{
    int64_t count = pass_channel_count(c, x);
    double benefit = 0;
    for (int64_t i = 0; i < count; i++) {
        const pass_class *class = pass_class_of(c, x, i);
        double square = (double)factor_of(class) * factor_of(class);
        benefit += (class->gain * (1 - 1 / square) - class->cost * (square - 1)) / 12;
    }
    for (int64_t i = 0; i < count && benefit < LEAST_BENEFIT; i++)
        pass_class_of(c, x, i)->fixed = true;
}

/* ---- Scaling ---- */

static qcc_status scale_layer(const pass_channels *c, pass_weighted *l, ir_arena *arena)
{
    float *by_input = factors_of(c, ir_arg(l->node, 0), arena);
    const float *by_output = factors_of(c, ir_result(l->node, 0), arena);
    for (int64_t i = 0; by_input && i < l->inputs * l->groups; i++)
        by_input[i] = 1 / by_input[i];
    return by_input || by_output ? pass_scale_layer(l, arena, by_output, by_input) : QCC_OK;
}

/* The summary becomes what calibration would now give. */
static qcc_status scale_summary(const pass_channels *c, const ir_node *call, ir_arena *arena)
{
    const float *factors = factors_of(c, ir_result(call, 0), arena);
    if (!factors)
        return QCC_OK;
    rt_slot *slot = pass_channels_of(call)->slot;
    rt_tensor *summary = ir_tensor_new(arena, QCC_F32, 2, slot->tensor->dims);
    float *rows = memcpy(summary->data, slot->tensor->data, rt_tensor_bytes(summary));
    for (int row = RT_LOWS; row <= RT_SQUARES; row++)
        for (int64_t i = 0; i < summary->dims[1]; i++)
            *rows++ *= row == RT_SQUARES ? factors[i] * factors[i] : factors[i];
    rt_slot_store(slot, summary);
    rt_range needed = {0, 0};
    float margin = is_joined(call) ? 1.5F : 1;
    for (int64_t i = 0; i < summary->dims[1]; i++) {
        if (factors[i] == 1)
            continue;
        needed.low = fminf(needed.low, margin * (float)summary_at(summary, RT_LOWS, i));
        needed.high = fmaxf(needed.high, margin * (float)summary_at(summary, RT_HIGHS, i));
    }
    return pass_widen_range(call, needed, arena);
}

static ir_value *multiply(ir_builder *b, ir_value *x, const float *factors, ir_arena *arena)
{
    const ir_shape *shape = ir_shape_of(x);
    rt_tensor *tensor =
        ir_tensor_new(arena, QCC_F32, shape->rank - 1, (int64_t[]){shape->dims[1]->constant, 1, 1});
    memcpy(tensor->data, factors, rt_tensor_bytes(tensor));
    return IR_BUILD(b, mul, x, ir_constant(b, tensor));
}

static qcc_status enter(ir_graph *graph, ir_value *x, const float *factors, ir_arena *arena)
{
    ir_builder b = ir_builder_before(x->node ? x->node : x->uses->user);
    b.before = x->node ? x->node->next : graph->first;
    ir_value *scaled = multiply(&b, x, factors, arena);
    RT_TRY(b.status);
    for (ir_use *use = x->uses, *next; use; use = next) {
        next = use->next;
        if (use->user != scaled->node)
            ir_set_arg(use->user, (int)(use - use->user->args), scaled);
    }
    return QCC_OK;
}

static qcc_status cross(const pass_channels *c, const pass_crossing *crossing)
{
    ir_arena *arena = c->pc->arena;
    float *factors = factors_of(c, crossing->value, arena);
    if (!factors)
        return QCC_OK;
    if (!crossing->user)
        return enter(c->pc->method->graph, crossing->value, factors, arena);
    for (int64_t i = 0; i < pass_channel_count(c, crossing->value); i++)
        factors[i] = 1 / factors[i];
    ir_builder b = ir_builder_before(crossing->user);
    ir_value *x = multiply(&b, ir_arg(crossing->user, crossing->operand), factors, arena);
    RT_TRY(b.status);
    ir_set_arg(crossing->user, crossing->operand, x);
    return QCC_OK;
}

static qcc_status visit(const pass_channels *c, ir_node *n, bool is_scaling)
{
    ir_arena *arena = ir_arena_new(c->pc->arena);
    pass_weighted l;
    if (pass_read_scaler(c->pc, n, &l))
        RT_TRY(is_scaling ? scale_layer(c, &l, arena) : weigh(c, &l, arena));
    else if (pass_channels_of(n) && is_scaling)
        RT_TRY(scale_summary(c, n, arena));
    else if (pass_channels_of(n) && !is_joined(n))
        RT_TRY(limit(c, n));
    ir_arena_free(arena);
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    if (!pc->options->observe_activations)
        return QCC_OK;
    pass_channels c = pass_find_channels(pc);
    IR_EACH_NODE (n, pc->method->graph)
        RT_TRY(visit(&c, n, false));
    const pass_crossing *crossings = c.crossings.items;
    for (int i = 0; i < c.crossings.count; i++)
        if (crossings[i].user)
            RT_TRY(weigh_other_reader(&c, crossings[i].value));
    for (int i = 0; i < c.crossings.count; i++)
        drop_if_needless(&c, crossings[i].value);
    IR_EACH_NODE (n, pc->method->graph)
        RT_TRY(visit(&c, n, true));
    for (int i = 0; i < c.crossings.count; i++)
        RT_TRY(cross(&c, &crossings[i]));
    return QCC_OK;
}

const pass pass_equalize_channels = {
    .name = "equalize-channels",
    .doc = "After calibration, stretches an activation's narrow channels where they are made, "
           "and shrinks them again where they are read. It changes rounding.",
    .fidelity = PASS_ROUNDS,
    .optional = true,
    .run = run,
};
