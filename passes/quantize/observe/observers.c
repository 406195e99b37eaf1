#include "passes/quantize/observe/observers.h"

#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "ir/ops/reduce.h"
#include "passes/quantize/choose/roles.h"

#include <math.h>
#include <string.h>

/* The weight of each new range in a moving average, as in PyTorch's MovingAverageMinMaxObserver. */
static const double AVERAGING_CONSTANT = 0.01;
/* The share of values that Percentile trims from each end. Ten times as many costs ResNet-50 4 dB.
 * Weights are never trimmed: that would enlarge their codes, which slows AVX2's grouped kernel. */
static const double PERCENTILE_TAIL = 1e-5;

typedef struct range {
    ir_value *end[2];
} range;

/* The two ends of a range are treated alike. */
static const struct end {
    const char *name;
    float start;
    const ir_op *reduce, *merge;
} ends[2] = {
    {"min", INFINITY, &ir_op_amin, &ir_op_minimum},
    {"max", -INFINITY, &ir_op_amax, &ir_op_maximum},
};

/* The builder for a new method, whose nodes are blamed on the observed layer. */
static ir_builder start_method(const ir_builder *site, ir_module *observer, const char *name)
{
    return (ir_builder){ir_add_method(observer, name)->graph, .loc = site->loc, .name = site->name};
}

static ir_value *self_of(const ir_builder *b)
{
    return b->graph->params.items[0];
}

static bool has_histogram(const pass_observer_spec *spec)
{
    return spec->kind == PASS_HISTOGRAM || spec->kind == PASS_PERCENTILE;
}

/* 0 unless it is fixed. */
static int64_t channel_count(const ir_type *type)
{
    ir_dim size = type->shape.rank ? type->shape.dims[pass_observed_axis(type)] : NULL;
    return size && ir_dim_is_const(size) ? size->constant : 0;
}

/* ---- State ---- */

static void add_attribute(ir_builder *reset, const char *name, int rank, const int64_t *dims,
                          float start)
{
    ir_module *observer = self_of(reset)->type->module;
    rt_tensor *tensor = ir_tensor_new(reset->graph->arena, QCC_F32, rank, dims);
    for (int64_t i = 0; i < tensor->count; i++)
        ((float *)tensor->data)[i] = start;
    const ir_type *type = ir_type_of_tensor(observer->ctx, tensor);
    ir_add_attribute(observer, name, type, tensor);
    ir_value *filled = ir_expand(reset, ir_scalar(reset, QCC_F32, start), type->shape);
    ir_set_attr(reset, self_of(reset), name, filled);
}

/* Gives the observer its attributes, and the method @reset that restores them. */
static qcc_status add_state(const ir_builder *site, ir_module *observer, const ir_type *type,
                            const pass_observer_spec *spec)
{
    ir_builder b = start_method(site, observer, "reset");
    int64_t channels = spec->per_channel ? type->shape.dims[spec->axis]->constant : 1;
    for (int i = 0; i < 2 && spec->kind != PASS_FIXED; i++)
        add_attribute(&b, ends[i].name, spec->per_channel, &channels, ends[i].start);
    if (has_histogram(spec))
        add_attribute(&b, "histogram", 1, &(int64_t){RT_BINS}, 0);
    if (spec->summarize && channel_count(type))
        add_attribute(&b, "channels", 2, (int64_t[]){RT_SUMMARY_ROWS, channel_count(type)}, 0);
    ir_return(&b, IR_NO_ARGS);
    return b.status;
}

static range stored_range(ir_builder *b)
{
    range stored;
    for (int i = 0; i < 2; i++)
        stored.end[i] = ir_get_attr(b, self_of(b), ends[i].name);
    return stored;
}

static range results_of(const ir_node *n)
{
    return (range){{ir_result(n, 0), ir_result(n, 1)}};
}

/* ---- Observing ---- */

/* The observed type, with a symbol of the observer's own for each size that is not fixed. */
static const ir_type *parameter_type(ir_context *ctx, const ir_type *observed)
{
    ir_shape shape = observed->shape;
    for (int i = 0; i < shape.rank; i++)
        if (!ir_dim_is_const(shape.dims[i]))
            shape.dims[i] = ir_dim_symbol(ctx, ir_format(ctx->arena, "size%d", i));
    return ir_tensor_type(ctx, QCC_F32, shape);
}

static range range_of(ir_builder *b, ir_value *x, const pass_observer_spec *spec)
{
    if (!spec->is_weight)
        return results_of(ir_build_node(b, &ir_op_finite_range, IR_ARGS(x), IR_NO_ATTRS));
    range seen;
    unsigned axes = spec->per_channel ? ~(1U << spec->axis) : ~0U;
    for (int i = 0; i < 2; i++)
        seen.end[i] = ir_reduce_axes(b, ends[i].reduce, x, axes, false);
    return seen;
}

static range union_of(ir_builder *b, range known, range seen)
{
    for (int i = 0; i < 2; i++)
        known.end[i] = ir_build(b, ends[i].merge, IR_ARGS(known.end[i], seen.end[i]), IR_NO_ATTRS);
    return known;
}

/* If either range is empty, the other one stands. */
static range moving_average(ir_builder *b, range known, range seen)
{
    range result = union_of(b, known, seen);
    ir_value *started = IR_BUILD(b, le, known.end[0], known.end[1]);
    ir_value *both = IR_BUILD(b, logical_and, started, IR_BUILD(b, le, seen.end[0], seen.end[1]));
    for (int i = 0; i < 2; i++) {
        ir_value *gap = IR_BUILD(b, sub, seen.end[i], known.end[i]);
        ir_value *step = IR_BUILD(b, mul, gap, ir_scalar(b, QCC_F32, AVERAGING_CONSTANT));
        result.end[i] =
            IR_BUILD(b, where, both, IR_BUILD(b, add, known.end[i], step), result.end[i]);
    }
    return result;
}

static void take_note(ir_builder *b, ir_value *x, const pass_observer_spec *spec)
{
    range known = stored_range(b), seen = range_of(b, x, spec);
    range next = spec->kind == PASS_MOVING_AVERAGE ? moving_average(b, known, seen)
                                                   : union_of(b, known, seen);
    for (int i = 0; i < 2; i++)
        ir_set_attr(b, self_of(b), ends[i].name, next.end[i]);
    if (!has_histogram(spec))
        return;
    ir_value *counts = ir_get_attr(b, self_of(b), "histogram");
    counts = IR_BUILD(b, update_histogram, x, counts, known.end[0], known.end[1], next.end[0],
                      next.end[1]);
    ir_set_attr(b, self_of(b), "histogram", counts);
}

static void summarize(ir_builder *b, ir_value *x)
{
    ir_value *rows = ir_move_axis(b, x, pass_observed_axis(x->type), -1);
    ir_value *summary = ir_get_attr(b, self_of(b), "channels");
    ir_set_attr(b, self_of(b), "channels", IR_BUILD(b, update_summary, rows, summary));
}

static qcc_status add_forward(const ir_builder *site, ir_module *observer, const ir_type *type,
                              const pass_observer_spec *spec)
{
    ir_builder b = start_method(site, observer, "forward");
    ir_value *x = ir_add_param(b.graph, parameter_type(observer->ctx, type), "x");
    if (spec->kind != PASS_FIXED)
        take_note(&b, x, spec);
    if (ir_find_attribute(observer, "channels"))
        summarize(&b, x);
    ir_return(&b, IR_ARGS(x));
    return b.status;
}

/* ---- Choosing qparams ---- */

static range chosen_range(ir_builder *b, const pass_observer_spec *spec)
{
    range seen = stored_range(b);
    if (!has_histogram(spec))
        return seen;
    ir_value *counts = ir_get_attr(b, self_of(b), "histogram");
    ir_value *tail = spec->kind == PASS_PERCENTILE ? ir_scalar(b, QCC_F32, PERCENTILE_TAIL) : NULL;
    return results_of(ir_build_node(b, tail ? &ir_op_trimmed_range : &ir_op_least_error_range,
                                    IR_ARGS(counts, seen.end[0], seen.end[1], tail), IR_NO_ATTRS));
}

static qcc_status add_calculate_qparams(const ir_builder *site, ir_module *observer,
                                        const pass_observer_spec *spec)
{
    ir_builder b = start_method(site, observer, "calculate_qparams");
    if (spec->kind == PASS_FIXED) {
        ir_value *scale = ir_scalar(&b, QCC_F32, spec->scale);
        ir_return(&b, IR_ARGS(scale, ir_scalar(&b, QCC_I32, spec->zero_point)));
        return b.status;
    }
    range chosen = chosen_range(&b, spec);
    ir_node *n = ir_build_node(&b, &ir_op_choose_qparams, IR_ARGS(chosen.end[0], chosen.end[1]),
                               IR_ATTRS(IR_INT("rule", spec->is_weight ? IR_SYMMETRIC : IR_AFFINE),
                                        IR_INT("dtype", spec->is_weight ? QCC_I8 : QCC_U8),
                                        IR_INT("reduce_range", spec->reduce_range)));
    ir_return(&b, IR_ARGS(ir_result(n, 0), ir_result(n, 1)));
    return b.status;
}

/* ---- Making and finding observers ---- */

static qcc_status define(const ir_builder *site, ir_module *observer, const ir_type *type,
                         const pass_observer_spec *spec)
{
    static const char *const names[] = {[PASS_MIN_MAX] = "MinMax",
                                        [PASS_MOVING_AVERAGE] = "MovingAverage",
                                        [PASS_HISTOGRAM] = "Histogram",
                                        [PASS_PERCENTILE] = "Percentile",
                                        [PASS_FIXED] = "Fixed"};
    observer->observer = spec->per_channel ? "PerChannelMinMax" : names[spec->kind];
    RT_TRY(add_state(site, observer, type, spec));
    RT_TRY(add_forward(site, observer, type, spec));
    return add_calculate_qparams(site, observer, spec);
}

ir_value *pass_observe_value(ir_builder *b, ir_value *self, ir_value *x,
                             const pass_observer_spec *spec)
{
    if (b->status != QCC_OK)
        return NULL;
    ir_module *owner = self->type->module;
    const char *name = ir_format(owner->ctx->arena, "observer_%d", owner->modules.count);
    ir_module *observer = ir_module_new(owner->ctx, owner, ir_free_member_name(owner, name));
    observer->loc = b->loc;
    b->status = define(b, observer, x->type, spec);
    ir_value *module = ir_get_attr(b, self, observer->name);
    return ir_build(b, &ir_op_call_method, IR_ARGS(module, x), IR_ATTRS(IR_MEMBER("forward")));
}

ir_value *pass_weight_codes(ir_builder *b, ir_value *weight, ir_value *scale, ir_value *zero_point,
                            int axis)
{
    ir_values args = IR_ARGS(weight, scale, zero_point);
    ir_attr type = IR_INT("dtype", QCC_I8);
    if (scale && ir_shape_of(scale)->rank)
        return ir_build(b, &ir_op_quantize_per_channel, args, IR_ATTRS(type, IR_INT("axis", axis)));
    return ir_build(b, &ir_op_quantize_per_tensor, args, IR_ATTRS(type));
}

ir_module *pass_observer_of(const ir_node *n)
{
    if (!n || n->op != &ir_op_call_method || n->arg_count != 2 || n->results.count != 1)
        return NULL;
    const ir_method *callee = ir_callee_of(n);
    bool keeps_type = ir_same_storage(ir_arg(n, 1)->type, ir_result(n, 0)->type);
    bool observes = callee->owner->observer && strcmp(callee->name, "forward") == 0;
    return observes && keeps_type ? callee->owner : NULL;
}

void pass_bypass_observer(ir_node *call)
{
    ir_replace_uses(ir_result(call, 0), ir_arg(call, 1));
    ir_remove_node(call);
}

bool pass_is_observed(const ir_value *x)
{
    return pass_observer_of(pass_qparams_source(x)->node) != NULL;
}

const ir_node *pass_layer_weighted_by(const ir_node *n)
{
    if (pass_observer_of(n))
        IR_EACH_USE (use, ir_result(n, 0))
            if (use->user->op->role == IR_WEIGHTED && use == &use->user->args[1])
                return use->user;
    return NULL;
}

qcc_status pass_call_observer(const ir_node *n, const char *name, ir_arena *arena, rt_tensor *arg,
                              rt_tensor **results, int result_count)
{
    const ir_module *observer = pass_observer_of(n);
    const ir_method *method = ir_find_method(observer, name);
    if (!method || method->graph->params.count != (arg ? 2 : 1) ||
        method->graph->last->arg_count != result_count)
        return ir_invalid(n, "expected observer @%s to have a method @%s with %d results",
                          observer->name, name, result_count);
    return ir_interpret(method, &arg, arena, results);
}

/* ---- What observers have seen ---- */

int pass_observed_axis(const ir_type *type)
{
    return type->shape.rank == 4 ? 1 : type->shape.rank - 1;
}

ir_attribute *pass_channels_of(const ir_node *n)
{
    const ir_module *observer = pass_observer_of(n);
    ir_attribute *summary = observer ? ir_find_attribute(observer, "channels") : NULL;
    const rt_tensor *tensor = summary ? summary->slot->tensor : NULL;
    bool fits = tensor && tensor->dtype == QCC_F32 && tensor->rank == 2 &&
                tensor->dims[0] == RT_SUMMARY_ROWS && tensor->dims[1] > 0 &&
                tensor->dims[1] == channel_count(ir_result(n, 0)->type);
    return fits ? summary : NULL;
}

bool pass_saw_nothing(const ir_module *observer)
{
    const ir_attribute *low = ir_find_attribute(observer, "min");
    const rt_tensor *tensor = low ? low->slot->tensor : NULL;
    return tensor && tensor->count == 1 && rt_get_real(tensor, 0) == INFINITY;
}

qcc_status pass_observed_qparams(const ir_node *call, ir_arena *arena, pass_affine *q)
{
    const ir_module *observer = pass_observer_of(call);
    if (ir_dim_is(ir_shape_count(ir_ctx(call), ir_shape_of(ir_result(call, 0))), 0)) {
        *q = (pass_affine){QCC_U8, 1}; /* Any serve a tensor that is always empty. */
        return QCC_OK;
    }
    if (pass_saw_nothing(observer))
        return ir_invalid(call,
                          "observer @%s has seen no finite value: run the model on calibration "
                          "data for which this tensor is not empty, or leave the layer in float",
                          observer->name);
    rt_tensor *qparams[2];
    if (pass_call_observer(call, "calculate_qparams", arena, NULL, qparams, 2) != QCC_OK)
        return QCC_BAD_MODEL;
    if (qparams[0]->rank || qparams[1]->rank || qparams[0]->dtype != QCC_F32 ||
        qparams[1]->dtype != QCC_I32)
        return ir_invalid(call,
                          "expected observer @%s to give a scalar f32 scale and i32 zero point",
                          observer->name);
    *q = (pass_affine){QCC_U8, (float)rt_get_real(qparams[0], 0),
                       (int)rt_get_integer(qparams[1], 0)};
    return QCC_OK;
}

/* Does nothing if the observer has no such attribute. */
static void fill_attribute(const ir_node *call, const char *name, float value, ir_arena *arena)
{
    const ir_attribute *attribute = ir_find_attribute(pass_observer_of(call), name);
    const rt_tensor *old = attribute ? attribute->slot->tensor : NULL;
    if (!old || old->dtype != QCC_F32)
        return;
    rt_tensor *tensor = ir_tensor_new(arena, QCC_F32, old->rank, old->dims);
    for (int64_t i = 0; i < tensor->count; i++)
        ((float *)tensor->data)[i] = value;
    rt_slot_store(attribute->slot, tensor);
}

qcc_status pass_widen_range(const ir_node *call, rt_range needed, ir_arena *arena)
{
    pass_affine q;
    RT_TRY(pass_observed_qparams(call, arena, &q));
    rt_range old = {q.scale * (float)-q.zero_point, q.scale * (float)(UINT8_MAX - q.zero_point)};
    if (needed.low >= old.low && needed.high <= old.high)
        return QCC_OK;
    fill_attribute(call, "min", fminf(needed.low, old.low), arena);
    fill_attribute(call, "max", fmaxf(needed.high, old.high), arena);
    fill_attribute(call, "histogram", 1, arena); /* A flat histogram has no tails to trim. */
    return QCC_OK;
}
