#include "passes/budget/survey.h"

#include "passes/pipelines.h"
#include "passes/quantize/known.h"
#include "passes/quantize/observers.h"
#include "passes/quantize/roles.h"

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

ir_value *pass_unrounded(const pass_survey *survey, const ir_node *n)
{
    if (!n || n->op != &ir_op_dequantize || n->id < survey->first_added)
        return NULL;
    const ir_node *quantize = ir_arg(n, 0)->node;
    const ir_op *op = quantize ? quantize->op : NULL;
    bool rounds = op == &ir_op_quantize_per_tensor || op == &ir_op_quantize_per_channel ||
                  op == &ir_op_quantize_dynamic;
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

static bool add_site(pass_survey *survey, ir_arena *arena, const ir_node *n, int operand, int layer)
{
    const ir_node *dequantize = rounding_of(survey, ir_arg(n, operand));
    if (!dequantize)
        return false;
    const ir_node *origin = origin_of(survey, pass_unrounded(survey, dequantize));
    IR_PUSH(arena, survey->sites, (pass_site){n, operand, layer, dequantize, origin});
    return true;
}

static void find_sites(pass_survey *survey, ir_arena *arena)
{
    /* By node: the last rounded layer that leads to it, or -1. */
    int *blamed = IR_ARRAY(arena, int, survey->graph->node_count);
    IR_EACH_NODE (n, survey->graph) {
        int last = -1;
        for (int i = 0; i < n->arg_count; i++)
            if (ir_arg(n, i)->node)
                last = (int)rt_max(last, blamed[ir_arg(n, i)->node->id]);
        if (pass_is_layer(n)) {
            int layer = add_layer(survey, arena, n);
            if (ir_pointer_find(&survey->exact, n) && add_site(survey, arena, n, 0, layer))
                survey->layers.items[last = layer].is_rounded = true;
        } else if (last >= 0 && n->id < survey->first_added &&
                   pass_role_of(n) != IR_KEEPS_QPARAMS) {
            for (int i = 0; i < n->arg_count; i++)
                add_site(survey, arena, n, i, last);
        }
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
    IR_EACH_NODE (n, pc->method->graph) {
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

qcc_status pass_survey_rounding(ir_method *method, const pass_options *options, ir_arena *arena,
                                pass_survey *out)
{
    *out = (pass_survey){.exact = {arena}, .numbers = {arena}};
    operand_list operands = {0};
    for (const pass *const *p = pass_convert; *p != &pass_fold_prepack; p++) {
        if ((*p)->fidelity == PASS_QUANTIZES && !out->first_added) {
            RT_TRY(note_operands(&(pass_context){method->graph->ctx, method, arena}, &operands));
            out->first_added = method->graph->node_count;
        }
        RT_TRY(pass_run((const pass *const[]){*p, NULL}, method, options));
    }
    out->graph = method->graph;
    int next = 0;
    IR_EACH_NODE (n, out->graph) {
        if (n->op->role != IR_WEIGHTED || next == operands.count)
            continue;
        pass_exact_operands *exact = &operands.items[next++];
        *ir_pointer_place(&out->exact, n) = exact->weight ? exact : NULL;
    }
    find_sites(out, arena);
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
    return size_at(n, ir_shape_count(n->graph->ctx, ir_shape_of(x)), bindings);
}

double pass_multiply_adds(const ir_node *n, const ir_table *bindings)
{
    if (n->op->role != IR_WEIGHTED)
        return 0;
    /* Each weight is used once at each position: of the result, or if transposed of the input. */
    const ir_value *map = pass_channel_axis(n) ? ir_arg(n, 0) : ir_result(n, 0);
    double channels = size_at(n, ir_shape_of(ir_arg(n, 1))->dims[0], bindings);
    double positions = channels > 0 ? element_count(n, map, bindings) / channels : 0;
    return positions * element_count(n, ir_arg(n, 1), bindings);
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
    return pass_multiply_adds(n, bindings) + traffic * elements;
}
