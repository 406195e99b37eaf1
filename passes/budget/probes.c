#include "passes/budget/probes.h"

#include "ir/clone.h"
#include "passes/pipelines.h"

typedef struct maker {
    const pass_survey *survey;
    ir_arena *arena;
    ir_method *method;
    ir_builder b;
    ir_cloner exact;
    IR_LIST(ir_value *) results;
} maker;

static maker *start(const pass_survey *survey, ir_arena *arena)
{
    const ir_graph *source = survey->graph;
    maker *m = IR_NEW(arena, maker);
    ir_module *owner = source->params.items[0]->type->module;
    ir_method *method = ir_add_method(owner, ir_free_member_name(owner, "probe"));
    *m = (maker){survey, arena, method, {method->graph, .loc = source->last->loc}};
    m->exact = ir_cloner_new(&m->b, arena, source, NULL);
    for (int i = 0; i < source->params.count; i++) {
        const ir_value *param = source->params.items[i];
        m->exact.copies[param->id] = i ? ir_add_param(method->graph, param->type, param->name)
                                       : method->graph->params.items[0];
    }
    return m;
}

static ir_value *copy_of(const maker *m, const ir_value *x)
{
    return m->exact.copies[x->id];
}

/* Returns the index. */
static int add_result(maker *m, ir_value *x)
{
    IR_PUSH(m->arena, m->results, x);
    return m->results.count - 1;
}

static void add_outputs(maker *m)
{
    const ir_node *last = m->survey->graph->last;
    for (int i = 0; i < last->arg_count; i++)
        add_result(m, copy_of(m, ir_arg(last, i)));
}

static qcc_status finish(maker *m, ir_method **out)
{
    ir_return(&m->b, IR_VALUES(m->results));
    RT_TRY(m->b.status);
    ir_remove_dead_nodes(m->b.graph);
    *out = m->method;
    return pass_run(pass_adopt, m->method, &(pass_options){0});
}

static void copy_layer(maker *m, const ir_node *n, const pass_exact_operands *exact)
{
    ir_value *args[] = {copy_of(m, ir_arg(n, 0)), ir_constant(&m->b, exact->weight), NULL};
    if (exact->keeps_bias || exact->bias)
        args[2] = exact->bias ? ir_constant(&m->b, exact->bias) : copy_of(m, ir_arg(n, 2));
    ir_node *copy = ir_build_like(&m->b, n, (ir_values){args[2] ? 3 : 2, args}, NULL);
    m->exact.copies[ir_result(n, 0)->id] = ir_result(copy, 0);
}

/* Copies a node, but goes around a round trip. Its quantize is copied, for `round_like`. */
static void copy_exactly(maker *m, const ir_node *n)
{
    const ir_value *source = pass_unrounded(m->survey, n);
    const pass_exact_operands *exact = ir_pointer_find(&m->survey->exact, n);
    if (exact)
        copy_layer(m, n, exact);
    else if (source)
        m->exact.copies[ir_result(n, 0)->id] = copy_of(m, source);
    else if (n->op != &ir_op_return)
        ir_clone_node(&m->exact, n);
}

/* Sends `x` on a round trip like the one that ends in `dequantize`. */
static ir_value *round_like(maker *m, const ir_node *dequantize, ir_value *x)
{
    const ir_node *quantize = ir_arg(dequantize, 0)->node;
    ir_value **args = IR_ARRAY(m->arena, ir_value *, IR_MAX_OPERANDS);
    for (int i = 0; i < quantize->arg_count; i++)
        args[i] = i ? copy_of(m, ir_arg(quantize, i)) : x;
    ir_node *codes = ir_build_like(&m->b, quantize, (ir_values){quantize->arg_count, args}, NULL);
    for (int i = 0; i < dequantize->arg_count; i++) {
        const ir_value *arg = ir_arg(dequantize, i);
        args[i] = arg->node == quantize ? ir_result(codes, arg->index) : copy_of(m, arg);
    }
    ir_values operands = {dequantize->arg_count, args};
    return ir_result(ir_build_like(&m->b, dequantize, operands, NULL), 0);
}

static ir_value *rounded_layer(maker *m, const ir_node *n, ir_value *input)
{
    const ir_node *dequantize = ir_arg(n, 1)->node;
    ir_values codes = ir_cloned_args(&m->exact, dequantize);
    ir_value *weight = ir_result(ir_build_like(&m->b, dequantize, codes, NULL), 0);
    ir_value *args[] = {input, weight, ir_arg(n, 2) ? copy_of(m, ir_arg(n, 2)) : NULL};
    return ir_result(ir_build_like(&m->b, n, (ir_values){n->arg_count, args}, NULL), 0);
}

static int add_pair(maker *m, ir_value *exact, ir_value *rounded)
{
    add_result(m, exact);
    return add_result(m, rounded) - 1;
}

static pass_taps tap_site(maker *m, const pass_site *site, bool with_inputs)
{
    const ir_node *n = site->node;
    ir_value *x = copy_of(m, ir_arg(n, site->operand));
    ir_value *rounded = round_like(m, site->dequantize, x);
    pass_taps taps = {.input = -1};
    if (with_inputs || !pass_is_layer(n))
        taps.error = taps.input = add_pair(m, x, rounded);
    if (pass_is_layer(n))
        taps.error = add_pair(m, copy_of(m, ir_result(n, 0)), rounded_layer(m, n, rounded));
    taps.parts = m->results.count;
    if (with_inputs && site->origin && site->origin->op == &ir_op_cat)
        for (; taps.part_count < site->origin->arg_count; taps.part_count++)
            add_result(m, copy_of(m, ir_arg(site->origin, taps.part_count)));
    return taps;
}

qcc_status pass_build_probe(const pass_survey *survey, bool with_inputs, ir_arena *arena,
                            pass_taps *taps, ir_method **out)
{
    maker *m = start(survey, arena);
    IR_EACH_NODE (n, survey->graph)
        copy_exactly(m, n);
    add_outputs(m);
    for (int i = 0; i < survey->sites.count; i++)
        taps[i] = tap_site(m, &survey->sites.items[i], with_inputs);
    return finish(m, out);
}

static ir_value *add_error(maker *m, ir_value *x, int site)
{
    if (!x)
        return NULL;
    const char *name = ir_format(m->arena, "(error %d)", site);
    return IR_BUILD(&m->b, add, x, ir_add_param(m->b.graph, x->type, name));
}

qcc_status pass_build_injector(const pass_survey *survey, ir_arena *arena, ir_method **out)
{
    maker *m = start(survey, arena);
    int next = 0;
    IR_EACH_NODE (n, survey->graph) {
        copy_exactly(m, n);
        for (; next < survey->sites.count && survey->sites.items[next].node == n; next++) {
            RT_TRY(m->b.status);
            ir_value **result = &m->exact.copies[ir_result(n, 0)->id];
            if (pass_is_layer(n)) {
                *result = add_error(m, *result, next);
                continue;
            }
            ir_node *copy = m->b.before = (*result)->node;
            int operand = survey->sites.items[next].operand;
            ir_value *sum = add_error(m, ir_arg(copy, operand), next);
            RT_TRY(m->b.status);
            ir_set_arg(copy, operand, sum);
            m->b.before = NULL;
        }
    }
    add_outputs(m);
    return finish(m, out);
}

qcc_status pass_build_trace(const pass_survey *survey, bool rounds, ir_arena *arena,
                            ir_method **out)
{
    maker *m = start(survey, arena);
    IR_EACH_NODE (n, survey->graph) {
        if (rounds && n->op != &ir_op_return)
            ir_clone_node(&m->exact, n);
        else
            copy_exactly(m, n);
        if (pass_is_layer(n))
            add_result(m, copy_of(m, ir_result(n, 0)));
    }
    return finish(m, out);
}
