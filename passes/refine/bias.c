/* A layer's inputs are not centred, least of all after a `relu`, so rounding its weights shifts the
 * mean of each output. Calibration gives the inputs' means, and the bias takes the shift back. */
#include "ir/infer.h"
#include "passes/quantize/observe/observers.h"
#include "passes/refine/rounding.h"

#include <math.h>

/* Padding is 0 whatever the mean, so taps that mostly fall on it shift nothing. */
static bool reads_mostly_padding(const ir_node *n)
{
    const ir_attr *pads = n->op == &ir_op_conv2d ? ir_attr_of(n, "pads") : NULL;
    for (int i = 0; pads && pads->count && i < 2; i++) {
        ir_dim size = ir_arg_shape(n, 0)->dims[2 + i];
        ir_dim padding = ir_dim_add(ir_ctx(n), pads->dims[i], pads->dims[2 + i]);
        if (size->high <= padding->low)
            return true;
    }
    return false;
}

static double *input_means(ir_arena *arena, const pass_weighted *l)
{
    const ir_value *x = ir_arg(l->node, 0);
    const ir_attribute *summary = pass_channels_of(x->node);
    int axis = l->node->op == &ir_op_linear ? ir_shape_of(x)->rank - 1 : 1;
    if (!summary || axis != pass_observed_axis(x->type))
        return NULL;
    int64_t channels = l->inputs * l->groups;
    const float *rows = summary->slot->tensor->data;
    double *means = IR_ARRAY(arena, double, channels);
    for (int64_t i = 0; i < channels; i++) {
        means[i] = (double)rows[RT_SUMS * channels + i] / rows[RT_COUNTS * channels + i];
        if (!isfinite(means[i]))
            return NULL;
    }
    return means;
}

static double *shifts_of(ir_arena *arena, const pass_weighted *l, const pass_rounded *rounded,
                         const double *means)
{
    double *shifts = IR_ARRAY(arena, double, l->outputs);
    const float *weight = l->weight->data;
    const int8_t *code = rounded->codes->data;
    for (int64_t output = 0; output < l->outputs; output++) {
        const double *own = means + pass_first_input(l, output);
        double scale = rt_get_real(rounded->scales, output), shift = 0;
        for (int64_t i = 0; i < l->inputs; i++) {
            double lost = 0;
            for (int64_t tap = 0; tap < l->taps; tap++)
                lost += *weight++ - *code++ * scale;
            shift += lost * own[i];
        }
        shifts[output] = shift;
    }
    return shifts;
}

static qcc_status run(pass_context *pc)
{
    bool balanced = !pass_is_skipped(pc->options, &pass_balance_rounding);
    IR_EACH_NODE (n, pc->method->graph) {
        pass_weighted l;
        if (!pass_read_layer(n, &l) || !pass_is_refined_static(pc, &l) || reads_mostly_padding(n))
            continue;
        ir_arena *arena = ir_arena_new(pc->arena);
        const double *means = input_means(arena, &l);
        pass_weighted loaded = means ? pass_with_elements(&l, arena) : l;
        pass_rounded rounded;
        if (means &&
            pass_round_rows(pc->ctx, arena, loaded.weight, balanced ? l.taps : 1, &rounded))
            RT_TRY(pass_add_to_bias(&l, arena, shifts_of(arena, &loaded, &rounded, means)));
        ir_arena_free(arena);
    }
    return QCC_OK;
}

const pass pass_correct_bias = {
    .name = "correct-bias",
    .doc = "After calibration, adds to a layer's bias what rounding its weight will take from the "
           "mean of each output.",
    .fidelity = PASS_QUANTIZES,
    .optional = true,
    .run = run,
};
