#include "passes/budget/probes.h"

#include "ir/copy/clone.h"
#include "ir/region.h"
#include "passes/pipelines.h"

typedef struct maker {
    const pass_survey *survey;
    ir_arena *arena;
    ir_method *method;
    ir_builder b;
    ir_cloner exact;
    IR_LIST(ir_value *) results;
    int *next_site; /* NULL unless this makes the injector. */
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

static qcc_status finish(maker *m, ir_method **out)
{
    ir_return(&m->b, IR_VALUES(m->results));
    RT_TRY(m->b.status);
    ir_remove_dead_nodes(m->b.graph);
    *out = m->method;
    return pass_run(pass_adopt, m->method, &(pass_options){0});
}

/* ---- Rounding on the side ---- */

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

/* The injector's next site if it is at `n`, and otherwise NULL. */
static const pass_site *take_site(const maker *m, const ir_node *n)
{
    if (!m->next_site || *m->next_site == m->survey->sites.count)
        return NULL;
    const pass_site *site = &m->survey->sites.items[*m->next_site];
    *m->next_site += site->node == n;
    return site->node == n ? site : NULL;
}

/* `exact` is the result of the site's layer, or the operand of any other node. */
static ir_value *inject(maker *m, const pass_site *site, ir_value *exact)
{
    if (m->b.status != QCC_OK)
        return NULL;
    ir_graph *whole = m->method->graph;
    const char *name = ir_format(m->arena, "(error %d)", (int)(site - m->survey->sites.items));
    if (!pass_is_switched(site))
        return IR_BUILD(&m->b, add, exact, ir_add_param(whole, exact->type, name));
    const ir_node *n = site->node;
    ir_value *rounded = round_like(m, site->dequantize, copy_of(m, ir_arg(n, site->operand)));
    if (pass_is_layer(n))
        rounded = rounded_layer(m, n, rounded);
    ir_value *on = ir_add_param(whole, ir_tensor_type(whole->ctx, QCC_BOOL, (ir_shape){0}), name);
    return IR_BUILD(&m->b, where, on, rounded, exact);
}

/* ---- Copying without the rounding ---- */

static ir_values copy_nodes(maker *m, const ir_graph *source);

static ir_values operands_for(maker *m, const ir_node *n)
{
    ir_value **args = (ir_value **)ir_cloned_args(&m->exact, n).items;
    for (const pass_site *site; (site = take_site(m, n));)
        args[site->operand] = inject(m, site, args[site->operand]);
    return (ir_values){n->arg_count, args};
}

static void copy_layer(maker *m, const ir_node *n, const pass_exact_operands *exact)
{
    ir_value *args[] = {copy_of(m, ir_arg(n, 0)), ir_constant(&m->b, exact->weight), NULL};
    if (exact->keeps_bias || exact->bias)
        args[2] = exact->bias ? ir_constant(&m->b, exact->bias) : copy_of(m, ir_arg(n, 2));
    ir_value *y = ir_result(ir_build_like(&m->b, n, (ir_values){args[2] ? 3 : 2, args}, NULL), 0);
    const pass_site *site = take_site(m, n);
    m->exact.copies[ir_result(n, 0)->id] = site ? inject(m, site, y) : y;
}

/* An open copy, for an owner with the operands `args`. */
static ir_builder copy_region(const maker *outer, const ir_graph *region, ir_values args)
{
    maker m = *outer;
    m.b = ir_begin_branch(&outer->b);
    m.exact = ir_cloner_new(&m.b, m.arena, region, NULL);
    int own = region->params.count - (args.count - region->owner->first_capture);
    m.exact.copies[region->params.items[0]->id] = m.b.graph->params.items[0];
    for (int i = 1; i < region->params.count; i++) {
        const ir_value *param = region->params.items[i];
        m.exact.copies[param->id] = i < own ? ir_add_param(m.b.graph, param->type, param->name)
                                            : args.items[region->owner->first_capture + i - own];
    }
    ir_build_like(&m.b, region->last, copy_nodes(&m, region), NULL);
    return m.b;
}

static ir_node *copy_owner(maker *m, const ir_node *n, ir_values args)
{
    ir_builder regions[IR_MAX_REGIONS];
    for (int i = 0; i < ir_region_count(n); i++)
        regions[i] = copy_region(m, n->regions[i], args);
    ir_attrs attrs = {ir_attr_count(n->op), n->attrs};
    if (n->op == &ir_op_if)
        return ir_build_if(&m->b, args.items[0], regions, n->declared, attrs);
    return ir_build_loop(&m->b, (ir_values){n->first_capture, args.items}, regions, attrs);
}

static void copy_other(maker *m, const ir_node *n)
{
    ir_values args = operands_for(m, n);
    const ir_node *copy =
        n->regions[0] ? copy_owner(m, n, args) : ir_build_like(&m->b, n, args, NULL);
    if (copy)
        ir_map_values(&m->exact, IR_VALUES(n->results), IR_VALUES(copy->results));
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
    else
        copy_other(m, n);
}

/* Copies all but the `return`, and gives its operands. */
static ir_values copy_nodes(maker *m, const ir_graph *source)
{
    for (const ir_node *n = source->first; n != source->last; n = n->next)
        copy_exactly(m, n);
    return operands_for(m, source->last);
}

static void copy_with_outputs(maker *m)
{
    ir_values outputs = copy_nodes(m, m->survey->graph);
    for (int i = 0; i < outputs.count; i++)
        add_result(m, outputs.items[i]);
}

/* ---- The methods ---- */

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
    copy_with_outputs(m);
    for (int i = 0; i < survey->sites.count; i++)
        if (!survey->sites.items[i].is_nested)
            taps[i] = tap_site(m, &survey->sites.items[i], with_inputs);
    return finish(m, out);
}

qcc_status pass_build_injector(const pass_survey *survey, ir_arena *arena, ir_method **out)
{
    maker *m = start(survey, arena);
    m->next_site = IR_NEW(arena, int);
    copy_with_outputs(m);
    return finish(m, out);
}

qcc_status pass_build_trace(const pass_survey *survey, bool rounds, ir_arena *arena,
                            ir_method **out)
{
    maker *m = start(survey, arena);
    IR_EACH_NODE (n, survey->graph) {
        if (n->op == &ir_op_return)
            break;
        if (rounds)
            ir_clone_node(&m->exact, n);
        else
            copy_exactly(m, n);
        if (pass_is_layer(n))
            add_result(m, copy_of(m, ir_result(n, 0)));
    }
    return finish(m, out);
}
