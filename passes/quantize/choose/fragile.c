#include "passes/quantize/choose/fragile.h"

#include "ir/infer.h"
#include "passes/quantize/choose/dynamic_conv.h"
#include "passes/quantize/choose/roles.h"
#include "passes/refine/refine.h"

#include <math.h>

enum {
    /* A layer with so few inputs or outputs gains no time from int8. */
    FEW_INPUTS = 8,
    FEW_OUTPUTS = 4,
    FEW_RAW_INPUTS = 48, /* Up to this many inputs are a table's columns, or a short series. */
    UNLIKE_RATIO = 16,   /* Between two inputs' weights; the smaller keeps 4 of its 8 bits. */
};

/* ---- What magnifies an error ---- */

/* An error is a share of a row's greatest value, so it swamps the small values. These ops make
 * small values matter: log(1e-9) is far from log(1e-3), and an angle counts only modulo a turn. */
static const char *magnifies(const ir_node *n, int operand)
{
    if (n->op == &ir_op_log)
        return "it feeds a logarithm";
    if (n->op == &ir_op_sin || n->op == &ir_op_cos || n->op == &ir_op_atan2)
        return "it feeds an angle";
    const rt_tensor *power =
        n->op == &ir_op_pow && operand == 0 ? ir_peek_constant(ir_arg(n, 1)) : NULL;
    if (power && power->count == 1 && rt_get_real(power, 0) < 0.5)
        return "it feeds a low power";
    bool divides =
        n->op == &ir_op_div ? operand == 1 : n->op == &ir_op_reciprocal || n->op == &ir_op_rsqrt;
    return divides ? "it feeds a divisor" : NULL;
}

/* As in log(1 + x), which has no small values. */
static bool adds_a_floor(const ir_node *n)
{
    for (int i = 0; n->op == &ir_op_add && i < 2; i++) {
        const rt_tensor *addend = ir_peek_constant(ir_arg(n, i));
        if (addend && addend->count == 1 && rt_get_real(addend, 0) >= 1)
            return true;
    }
    return false;
}

/* Whether a small operand can give a small result. A sum along an axis counts only if it is short,
 * as of a real and an imaginary part; and a layer only if it is a bank of filters. */
static bool keeps_small_values(const ir_node *n)
{
    static const ir_op *const arithmetic[] = {
        &ir_op_add,   &ir_op_sub,      &ir_op_mul,     &ir_op_div,    &ir_op_neg,
        &ir_op_abs,   &ir_op_pow,      &ir_op_sqrt,    &ir_op_cast,   &ir_op_relu,
        &ir_op_clamp, &ir_op_hardtanh, &ir_op_maximum, &ir_op_minimum};
    for (int i = 0; i < RT_COUNT(arithmetic); i++)
        if (n->op == arithmetic[i])
            return !adds_a_floor(n);
    if (n->op == &ir_op_sum) {
        const ir_attr *axes = ir_attr_of(n, "axes");
        return axes->count == 1 && ir_dim_is(ir_arg_shape(n, 0)->dims[axes->ints[0]], 2);
    }
    if (n->op->role == IR_WEIGHTED)
        return pass_has_no_negative(ir_constant_of(ir_arg(n, 1)));
    return ir_has(n, IR_MOVES_DATA);
}

/* Fills a table from each value to what magnifies its errors, if anything does. */
static void trace_back(const ir_graph *graph, ir_table *magnified)
{
    IR_EACH_NODE_REVERSED (n, graph) {
        for (int i = 0; i < IR_MAX_REGIONS && n->regions[i]; i++)
            trace_back(n->regions[i], magnified);
        const char *later = n->results.count ? ir_pointer_find(magnified, ir_result(n, 0)) : NULL;
        if (later && !keeps_small_values(n))
            later = NULL;
        for (int i = 0; i < n->arg_count; i++) {
            const char *reason = magnifies(n, i) ? magnifies(n, i) : later;
            if (reason)
                *ir_pointer_place(magnified, ir_arg(n, i)) = (void *)reason;
        }
    }
}

/* ---- What becomes sound ---- */

/* A vocoder stretches its frames to samples with transposed convolutions along one axis. */
static bool stretches_a_signal(const ir_node *n)
{
    if (n->op != &ir_op_conv_transpose2d || !ir_dim_is(ir_shape_of(ir_result(n, 0))->dims[2], 1))
        return false;
    const ir_attr *stride = ir_attr_of(n, "stride");
    return stride->count && stride->ints[1] > 1;
}

/* Fills a table with the nodes that lead to one. An error there shifts pitch and phase. All of a
 * region counts if its owner does. */
static void trace_from_sound(const ir_graph *graph, bool all_count, ir_table *voiced)
{
    IR_EACH_NODE_REVERSED (n, graph) {
        bool counts = all_count || ir_pointer_find(voiced, n);
        if (counts)
            *ir_pointer_place(voiced, n) = n;
        for (int i = 0; i < IR_MAX_REGIONS && n->regions[i]; i++)
            trace_from_sound(n->regions[i], counts, voiced);
        for (int i = 0; (counts || stretches_a_signal(n)) && i < n->arg_count; i++)
            if (ir_arg(n, i)->node)
                *ir_pointer_place(voiced, ir_arg(n, i)->node) = n;
    }
}

/* Wider windows along one axis are not int8 in any case, unless calibration has checked them. */
static bool is_voiced(const ir_node *n, const ir_table *voiced)
{
    bool is_pointwise = n->op == &ir_op_linear || (n->op == &ir_op_conv2d && pass_is_pointwise(n));
    return is_pointwise && ir_pointer_find(voiced, n);
}

/* ---- Raw inputs ---- */

/* Arithmetic with constants, and filling in gaps, may leave the inputs' units as unlike as they
 * were. */
static bool may_keep_units(const ir_node *n)
{
    if (n->op == &ir_op_add || n->op == &ir_op_sub || n->op == &ir_op_mul || n->op == &ir_op_div)
        return ir_peek_constant(ir_arg(n, 0)) || ir_peek_constant(ir_arg(n, 1));
    return n->op == &ir_op_where || n->op == &ir_op_clamp || n->op == &ir_op_neg;
}

/* Without `may_be_scaled`, a product or a quotient is taken to have evened the units out. */
static bool is_raw(const ir_value *x, bool may_be_scaled, int *budget)
{
    const ir_node *n = x->node;
    if (!n)
        return true;
    bool computes = may_keep_units(n), scales = n->op == &ir_op_mul || n->op == &ir_op_div;
    if (--*budget < 0 || (scales && !may_be_scaled) ||
        !(computes || ir_has(n, IR_MOVES_DATA) || n->op == &ir_op_cast))
        return false;
    for (int i = n->op == &ir_op_where; i < (computes ? n->arg_count : pass_source_count(n)); i++)
        if (is_raw(ir_arg(n, i), may_be_scaled, budget))
            return true;
    return false;
}

/* Such a network's weights need not show it, as training hardly moves them. The largest column then
 * swamps every hidden layer too, and the result is a small difference of large numbers. */
static bool reads_an_unscaled_table(const ir_graph *graph)
{
    IR_EACH_NODE (n, graph)
        if (graph->ctx->is_tabular && n->op == &ir_op_linear &&
            is_raw(ir_arg(n, 0), false, &(int){PASS_LONGEST_LOOK_BACK}))
            return true;
    return false;
}

/* Training gives an input of large units small weights. It does the same to one that tells nothing,
 * such as an image's corner, and therefore the smallest quarter is left to `smooth-outliers`. */
static bool has_unlike_columns(ir_arena *arena, const pass_weighted *l)
{
    int64_t count = l->inputs * l->groups;
    double *squares = IR_ARRAY(arena, double, count), greatest = 0;
    pass_add_column_shares(l, arena, squares);
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(squares[i]))
            return false;
        greatest = fmax(greatest, squares[i]);
    }
    double small = pass_quantile(arena, squares, count, 4);
    return small > 0 && greatest > small * UNLIKE_RATIO * UNLIKE_RATIO;
}

/* A forecast of a series that lies far from 0 must hand the series' level on, or cancel it, so each
 * output's weights have the same sum. In other layers the sums differ by about the weights'
 * norm. */
static bool expects_a_level(const pass_weighted *l)
{
    const double most_variance = 0.01;
    const float *weight = l->weight->data;
    double total = 0, squared_sums = 0, squares = 0;
    for (int64_t output = 0; output < l->outputs; output++) {
        double sum = 0;
        for (int64_t i = 0; i < l->inputs; i++, weight++) {
            sum += *weight;
            squares += (double)*weight * *weight;
        }
        total += sum;
        squared_sums += sum * sum;
    }
    return squared_sums - total * total / (double)l->outputs < most_variance * squares;
}

/* A bias that cancels a series' level is far larger than what inputs near 1 would add. */
static bool cancels_a_level(const pass_weighted *l)
{
    const double least_ratio = 100;
    const rt_tensor *bias = ir_constant_of(ir_arg(l->node, 2));
    double biases = 0, squares = 0;
    for (int64_t i = 0; bias && i < bias->count; i++)
        biases += rt_get_real(bias, i) * rt_get_real(bias, i);
    const float *weight = l->weight->data;
    for (int64_t i = 0; bias && i < l->weight->count; i++)
        squares += (double)weight[i] * weight[i];
    return biases > least_ratio * least_ratio * squares;
}

static const char *why_raw_input_suffers(ir_arena *arena, const pass_weighted *l)
{
    bool is_linear = l->node->op == &ir_op_linear;
    if (is_linear && l->inputs <= FEW_RAW_INPUTS)
        return "it reads a few raw inputs, whose units may differ";
    if (l->inputs > 1 && has_unlike_columns(arena, l))
        return "it reads raw inputs of unlike units";
    return is_linear && (expects_a_level(l) || cancels_a_level(l))
               ? "it reads raw inputs that lie far from 0"
               : NULL;
}

/* ---- The choice ---- */

/* `pass_read_layer` would decline a weight that is shared, which does not matter here. */
static bool read_weight(ir_node *n, pass_weighted *l)
{
    const rt_tensor *weight = ir_peek_constant(ir_arg(n, 1));
    if (!weight || !weight->count || pass_channel_axis(n))
        return false;
    *l = (pass_weighted){.node = n,
                         .weight = weight,
                         .outputs = weight->dims[0],
                         .inputs = weight->dims[1],
                         .taps = weight->count / weight->dims[0] / weight->dims[1],
                         .groups = n->op == &ir_op_conv2d ? ir_int_attr(n, "groups") : 1};
    return true;
}

static bool holds_probabilities(const ir_value *x)
{
    const ir_node *power = ir_producer(pass_qparams_source(x), &ir_op_exp);
    return power ? ir_producer(pass_qparams_source(ir_arg(power, 0)), &ir_op_log_softmax)
                 : ir_producer(pass_qparams_source(x), &ir_op_softmax);
}

static const char *why_fragile(ir_arena *arena, ir_node *n, const ir_table *magnified,
                               const ir_table *voiced)
{
    if (is_voiced(n, voiced))
        return "it leads to a vocoder, where an error shifts pitch and phase";
    const char *reason = ir_pointer_find(magnified, ir_result(n, 0));
    pass_weighted l;
    if (reason || !read_weight(n, &l))
        return reason;
    if (l.groups == 1 && (l.inputs * l.taps <= FEW_INPUTS || l.outputs <= FEW_OUTPUTS))
        return "it has too few inputs or outputs to gain from int8";
    if (holds_probabilities(ir_arg(n, 0)))
        return "it reads probabilities, most of which would round to 0";
    bool raw = !n->graph->owner && is_raw(ir_arg(n, 0), true, &(int){PASS_LONGEST_LOOK_BACK});
    if (!raw)
        return NULL;
    ir_arena *scratch = ir_arena_new(arena);
    l = pass_with_elements(&l, scratch);
    reason = why_raw_input_suffers(scratch, &l);
    ir_arena_free(scratch);
    return reason;
}

/* As in a squeeze-and-excite gate. What a whole image comes to differs widely between images, and
 * with one row a scale of its own costs nothing. */
static bool reads_one_pixel(const ir_node *n)
{
    const ir_dim *size = ir_arg_shape(n, 0)->dims + 2;
    return n->op == &ir_op_conv2d && pass_is_pointwise(n) && ir_dim_is(size[0], 1) &&
           ir_dim_is(size[1], 1);
}

ir_table pass_spare_fragile_layers(ir_arena *arena, const ir_graph *graph, pass_qconfigs *qconfigs)
{
    ir_table reasons = {arena};
    if (!pass_general_qconfig(qconfigs)->refine)
        return reasons;
    ir_table magnified = {ir_arena_new(arena)}, voiced = {magnified.arena};
    const pass_qconfigs given = *qconfigs;
    const pass_qconfig_index *index = pass_index_qconfigs(magnified.arena, &given, graph);
    *qconfigs = pass_copy_qconfigs(given);
    trace_back(graph, &magnified);
    trace_from_sound(graph, false, &voiced);
    bool is_unscaled = reads_an_unscaled_table(graph);
    IR_EACH_NESTED_NODE (n, graph) {
        if (pass_role_of(n) != IR_WEIGHTED || pass_is_named(index, n))
            continue;
        const char *reason = is_unscaled ? "the model reads a table's columns unscaled"
                                         : why_fragile(magnified.arena, n, &magnified, &voiced);
        if (!reason && reads_one_pixel(n))
            pass_choose(arena, qconfigs, ir_node_label(n), "dynamic");
        if (!reason)
            continue;
        *ir_name_place(&reasons, ir_strdup(arena, ir_node_label(n))) = (void *)reason;
        pass_choose(arena, qconfigs, ir_node_label(n), "float");
    }
    ir_arena_free(magnified.arena);
    return reasons;
}
