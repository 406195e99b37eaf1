#include "passes/budget/survey.h"

#include "ir/region.h"
#include "passes/pipelines.h"
#include "passes/quantize/choose/known.h"
#include "passes/quantize/choose/roles.h"
#include "passes/quantize/observe/observers.h"

bool pass_is_layer(const ir_node *n)
{
    for (const ir_node *inner = n->body ? n->body->first : NULL; inner; inner = inner->next)
        if (inner->op->role == IR_WEIGHTED)
            return n->results.count > 0;
    return n->op->role == IR_WEIGHTED;
}

int pass_layer_number(const pass_survey *survey, const ir_node *layer)
{
    return *(const int *)ir_name_find(&survey->numbers, ir_node_label(layer));
}

static bool is_models_own(const pass_survey *survey, const ir_node *n)
{
    return n->id < *(const int *)ir_pointer_find(&survey->first_added, n->graph);
}

ir_value *pass_unrounded(const pass_survey *survey, const ir_node *n)
{
    if (!n || n->op != &ir_op_dequantize || is_models_own(survey, n))
        return NULL;
    const ir_node *quantize = ir_arg(n, 0)->node;
    const ir_op *op = quantize ? quantize->op : NULL;
    bool rounds = op == &ir_op_quantize_per_tensor || op == &ir_op_quantize_per_channel ||
                  op == &ir_op_quantize_dynamic || op == &ir_op_quantize_image;
    return rounds ? ir_arg(quantize, 0) : NULL;
}

static const ir_node *rounding_of(const pass_survey *survey, const ir_value *x)
{
    x = pass_qparams_source(x);
    return pass_unrounded(survey, x->node) ? x->node : NULL;
}

static const ir_node *origin_of(const pass_survey *survey, const ir_value *x)
{
    for (int i = 0; i < PASS_LONGEST_LOOK_BACK && x->node; i++) {
        ir_role role = pass_role_of(x->node);
        if (x->node->op == &ir_op_cat || role == IR_FIXED_QPARAMS)
            return x->node;
        if (role != IR_KEEPS_QPARAMS && role != IR_ACTIVATION)
            break;
        x = ir_arg(x->node, 0);
    }
    return NULL;
}

static int add_layer(pass_survey *survey, ir_arena *arena, const ir_node *n)
{
    void **number = ir_name_place(&survey->numbers, ir_node_label(n));
    if (!*number) {
        *number = ir_copy(arena, &survey->layers.count, 1, sizeof(int));
        IR_PUSH(arena, survey->layers, (pass_named_layer){ir_strdup(arena, ir_node_label(n)), n});
    }
    return *(const int *)*number;
}

/* The symbols whose sizes come from values. */
static ir_table late_symbols(ir_arena *arena, const ir_graph *graph)
{
    ir_table symbols = {arena};
    IR_EACH_NESTED_NODE (n, graph)
        for (int i = 0; i < ir_binds(n)->count; i++)
            *ir_pointer_place(&symbols, ir_binds(n)->dims[i]) = n;
    return symbols;
}

typedef struct finder {
    pass_survey *survey;
    ir_arena *arena;
    ir_table late_symbols;
} finder;

static bool is_late(const finder *f, ir_dim dim)
{
    return dim->a ? is_late(f, dim->a) || is_late(f, dim->b)
                  : ir_pointer_find(&f->late_symbols, dim) != NULL;
}

/* NULL if the operand is not rounded. */
static const pass_site *add_site(const finder *f, const ir_node *n, int operand, int layer)
{
    pass_survey *survey = f->survey;
    const ir_node *dequantize = rounding_of(survey, ir_arg(n, operand));
    if (!dequantize)
        return NULL;
    const ir_node *origin = origin_of(survey, pass_unrounded(survey, dequantize));
    pass_site site = {n, operand, layer, dequantize, origin, n->graph != survey->graph};
    const ir_shape *shape = ir_shape_of(pass_is_layer(n) ? ir_result(n, 0) : ir_arg(n, operand));
    for (int axis = 0; axis < shape->rank; axis++)
        site.is_late |= is_late(f, shape->dims[axis]);
    IR_PUSH(f->arena, survey->sites, site);
    return &survey->sites.items[survey->sites.count - 1];
}

/* Gives the layer's number if it is rounded, or else -1. */
static int survey_layer(const finder *f, const ir_node *n)
{
    int number = add_layer(f->survey, f->arena, n);
    const pass_site *site =
        ir_pointer_find(&f->survey->exact, n) ? add_site(f, n, 0, number) : NULL;
    if (!site)
        return -1;
    pass_named_layer *layer = &f->survey->layers.items[number];
    layer->is_rounded = true;
    layer->is_dynamic = !ir_constant_of(ir_arg(site->dequantize, 1));
    return number;
}

static void find_sites(const finder *f, const ir_graph *graph)
{
    /* By node: the last rounded layer of this graph that leads to it, or -1. */
    int *blamed = IR_ARRAY(f->arena, int, graph->node_count);
    IR_EACH_NODE (n, graph) {
        int last = -1;
        for (int i = 0; i < n->arg_count; i++)
            if (ir_arg(n, i)->node)
                last = (int)rt_max(last, blamed[ir_arg(n, i)->node->id]);
        if (pass_is_layer(n)) {
            int layer = survey_layer(f, n);
            last = layer >= 0 ? layer : last;
        } else if (last >= 0 && is_models_own(f->survey, n) &&
                   pass_role_of(n) != IR_KEEPS_QPARAMS) {
            for (int i = 0; i < n->arg_count; i++)
                add_site(f, n, i, last);
        }
        for (int i = 0; i < ir_region_count(n); i++)
            find_sites(f, n->regions[i]);
        blamed[n->id] = last;
    }
}

typedef IR_LIST(pass_exact_operands) operand_list;

static qcc_status hold_value(const ir_value *value, ir_arena *arena, rt_tensor **out)
{
    RT_TRY(pass_known_value(value, arena, out));
    rt_tensor_assign(ir_tensor_holder(arena), *out);
    return QCC_OK;
}

/* One item for each node with weights, since a pass may put another node in its place. */
static qcc_status note_operands(const pass_context *pc, operand_list *list)
{
    pass_known known = pass_known_new(pc);
    IR_EACH_NESTED_NODE (n, pc->method->graph) {
        if (n->op->role != IR_WEIGHTED)
            continue;
        const ir_node *observation = ir_arg(n, 1)->node;
        const ir_value *bias = ir_arg(n, 2);
        pass_exact_operands exact = {.keeps_bias = bias && !pass_is_known(&known, bias)};
        if (pass_observer_of(observation) && pass_is_known(&known, ir_arg(observation, 1)))
            RT_TRY(hold_value(ir_arg(observation, 1), pc->arena, &exact.weight));
        if (exact.weight && bias && !exact.keeps_bias)
            RT_TRY(hold_value(bias, pc->arena, &exact.bias));
        IR_PUSH(pc->arena, *list, exact);
    }
    return QCC_OK;
}

static void note_node_counts(const ir_graph *graph, ir_table *counts)
{
    *ir_pointer_place(counts, graph) = ir_copy(counts->arena, &graph->node_count, 1, sizeof(int));
    IR_EACH_NODE (n, graph)
        for (int i = 0; i < ir_region_count(n); i++)
            note_node_counts(n->regions[i], counts);
}

qcc_status pass_survey_rounding(ir_method *method, const pass_options *options, ir_arena *arena,
                                pass_survey *out)
{
    *out = (pass_survey){.first_added = {arena}, .exact = {arena}, .numbers = {arena}};
    operand_list operands = {0};
    for (const pass *const *p = pass_convert; *p != &pass_fold_prepack; p++) {
        if ((*p)->fidelity == PASS_QUANTIZES && !out->first_added.count) {
            RT_TRY(note_operands(&(pass_context){method->graph->ctx, method, arena}, &operands));
            note_node_counts(method->graph, &out->first_added);
        }
        RT_TRY(pass_run((const pass *const[]){*p, NULL}, method, options));
    }
    out->graph = method->graph;
    int next = 0;
    IR_EACH_NESTED_NODE (n, out->graph) {
        if (n->op->role != IR_WEIGHTED || next == operands.count)
            continue;
        pass_exact_operands *exact = &operands.items[next++];
        *ir_pointer_place(&out->exact, n) = exact->weight ? exact : NULL;
    }
    find_sites(&(finder){out, arena, late_symbols(arena, out->graph)}, out->graph);
    return QCC_OK;
}

/* ---- Costs ---- */

static double size_at(const ir_node *n, ir_dim dim, const ir_table *bindings)
{
    dim = ir_dim_substitute(n->graph->ctx, dim, bindings);
    return ir_dim_is_const(dim) && dim->constant >= 0 ? (double)dim->constant : 1;
}

static double element_count(const ir_node *n, const ir_value *x, const ir_table *bindings)
{
    double count = 1;
    for (int axis = 0; axis < ir_shape_of(x)->rank; axis++)
        count *= size_at(n, ir_shape_of(x)->dims[axis], bindings);
    return count;
}

static double turns_around(const ir_node *n, const ir_table *bindings)
{
    double turns = 1;
    for (const ir_node *owner = n->graph->owner; owner; owner = owner->graph->owner)
        if (owner->op == &ir_op_loop && !ir_int_attr(owner, "while"))
            turns *= size_at(owner, ir_attr_of(owner, "turns")->dims[0], bindings);
    return turns;
}

double pass_multiply_adds(const ir_node *n, const ir_table *bindings)
{
    if (n->op->role != IR_WEIGHTED)
        return 0;
    /* Each weight is used once at each position: of the result, or if transposed of the input. */
    const ir_value *map = pass_channel_axis(n) ? ir_arg(n, 0) : ir_result(n, 0);
    double channels = size_at(n, ir_shape_of(ir_arg(n, 1))->dims[0], bindings);
    double positions = channels > 0 ? element_count(n, map, bindings) / channels : 0;
    return turns_around(n, bindings) * positions * element_count(n, ir_arg(n, 1), bindings);
}

double pass_float_cost(const ir_node *n, const ir_table *bindings)
{
    /* Moving an element takes about as long as this many multiply-adds. */
    const double traffic = 8;
    if (n->op->role != IR_WEIGHTED)
        return 0;
    double elements = element_count(n, ir_arg(n, 0), bindings) +
                      element_count(n, ir_arg(n, 1), bindings) +
                      element_count(n, ir_result(n, 0), bindings);
    return pass_multiply_adds(n, bindings) + traffic * elements * turns_around(n, bindings);
}
