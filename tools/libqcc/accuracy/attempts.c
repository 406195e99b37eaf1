#include "tools/libqcc/accuracy/attempts.h"

#include "ir/copy/clone.h"
#include "passes/budget/search.h"
#include "passes/pipelines.h"
#include "passes/quantize/int16.h"
#include "passes/quantize/qconfig_file.h"
#include "tools/libqcc/accuracy/findings.h"

#include <math.h>
#include <string.h>

/* ---- One attempt ---- */

/* The tensor in which a node has its weights, if nothing but that node's model can reach it. */
static rt_tensor *unshared_weights(const ir_node *n)
{
    if (n->constant)
        return (*n->constant)->references == 1 ? *n->constant : NULL;
    const ir_attribute *read = n->op == &ir_op_get_attr ? ir_attribute_of(n) : NULL;
    const rt_tensor *bundle = read && read->slot->references == 1 ? read->slot->tensor : NULL;
    rt_tensor *codes = bundle && bundle->references == 1 ? bundle->parts[RT_CODES] : NULL;
    return codes && codes->references == 1 + (bundle->base == codes) ? codes : NULL;
}

/* A run leaves a packed copy with each weight, which would double the model's size. */
static void drop_forms(const qcc_model *model, ir_arena *arena)
{
    ir_method_list methods = ir_all_methods(arena, model->module);
    for (int i = 0; i < methods.count; i++)
        IR_EACH_NESTED_NODE (n, methods.items[i]->graph)
            if (unshared_weights(n))
                rt_tensor_drop_forms(unshared_weights(n));
}

qcc_status api_judge(api_attempts *a, api_attempt *attempt)
{
    api_lab *lab = &a->lab;
    ir_arena *scratch = ir_arena_new(lab->arena);
    pass_match *matches = IR_ARRAY(scratch, pass_match, lab->output_count);
    qcc_context *context;
    RT_TRY(api_start(lab, attempt->model, NULL, scratch, &context));
    RT_TRY(api_compare(lab, a->selection, lab->reference, context, matches));
    attempt->noise = IR_ARRAY(lab->arena, double, lab->output_count);
    attempt->worst = 0;
    for (int o = 0; o < lab->output_count; o++) {
        attempt->noise[o] = a->noise_of(lab, o, &matches[o]);
        attempt->worst = fmax(attempt->worst, attempt->noise[o]);
    }
    ir_arena_free(scratch);
    drop_forms(attempt->model, lab->arena);
    return QCC_OK;
}

static qcc_status make_attempt(api_attempts *a, api_attempt *attempt)
{
    qcc_options options = *a->lab.options;
    options.passes.qconfigs = attempt->qconfigs;
    RT_TRY(api_draft(&a->lab, &options, pass_convert, ir_arena_new(a->lab.arena), &attempt->model));
    RT_TRY(api_judge(a, attempt));
    bool is_best = !a->best.model || attempt->worst <= a->limit || attempt->worst < a->best.worst;
    const qcc_model *loser = is_best ? a->best.model : attempt->model;
    if (is_best)
        a->best = *attempt;
    if (loser && ir_arena_parent(loser->arena) == a->lab.arena)
        ir_arena_free(loser->arena);
    else if (loser) /* The caller's own, which will adopt the best. */
        ir_empty_module(loser->module);
    return QCC_OK;
}

qcc_status api_try(api_attempts *a, pass_qconfigs qconfigs)
{
    return make_attempt(a, &(api_attempt){.qconfigs = qconfigs});
}

/* ---- Keeping layers in float ---- */

typedef struct search {
    api_attempts *attempts;
    pass_qconfigs start;
    IR_LIST(int) candidates; /* Among the survey's layers. */
    IR_LIST(double) costs, alone;
} search;

static qcc_status attempt_choice(void *user, const bool *in_float, double *noise)
{
    search *s = user;
    api_attempts *a = s->attempts;
    api_attempt attempt = {.qconfigs = pass_copy_qconfigs(s->start)};
    for (int i = 0; i < s->candidates.count; i++) {
        if (!in_float[i])
            continue;
        const char *name = a->survey.layers.items[s->candidates.items[i]].name;
        pass_choose(a->lab.arena, &attempt.qconfigs, name, "float");
        attempt.float_layers++;
    }
    RT_TRY(make_attempt(a, &attempt));
    memcpy(noise, attempt.noise, (size_t)a->lab.output_count * sizeof *noise);
    return QCC_OK;
}

static double *float_costs(const api_attempts *a)
{
    double *costs = IR_ARRAY(a->lab.arena, double, a->survey.layers.count);
    IR_EACH_NESTED_NODE (n, a->survey.graph)
        if (pass_is_layer(n))
            costs[pass_layer_number(&a->survey, n)] += pass_float_cost(n, &a->lab.sizes);
    return costs;
}

static bool *find_candidates(const api_attempts *a)
{
    const pass_qconfig_index *given =
        pass_index_qconfigs(a->lab.arena, &a->lab.options->passes.qconfigs, a->survey.graph);
    bool *is_candidate = IR_ARRAY(a->lab.arena, bool, a->survey.layers.count);
    for (int i = 0; i < a->survey.layers.count; i++) {
        const pass_named_layer *layer = &a->survey.layers.items[i];
        is_candidate[i] =
            layer->is_rounded && !(a->keeps_named && pass_is_named(given, layer->node));
    }
    return is_candidate;
}

static qcc_status survey_best(api_attempts *a)
{
    api_lab *lab = &a->lab;
    qcc_model *draft;
    qcc_options calibrated = *lab->options;
    calibrated.passes.qconfigs = a->best.qconfigs;
    if (a->best.model->observations)
        calibrated.observations = a->best.model->observations->list;
    RT_TRY(api_survey(lab, &calibrated, lab->arena, &draft, &a->survey));
    return api_find_effects(lab, draft, &a->survey, a->search_work, false, lab->arena, &a->effects);
}

qcc_status api_search_layers(api_attempts *a)
{
    api_lab *lab = &a->lab;
    RT_TRY(survey_best(a));
    search s = {a, a->best.qconfigs};
    const double *costs = float_costs(a);
    const bool *is_candidate = find_candidates(a);
    for (int i = 0; i < a->survey.layers.count; i++) {
        if (!is_candidate[i])
            continue;
        const pass_match *alone = a->effects.alone + (size_t)i * (size_t)lab->output_count;
        IR_PUSH(lab->arena, s.candidates, i);
        IR_PUSH(lab->arena, s.costs, costs[i]);
        for (int o = 0; o < lab->output_count; o++)
            IR_PUSH(lab->arena, s.alone, a->noise_of(lab, o, &alone[o]));
    }
    pass_budget problem = {.layer_count = s.costs.count,
                           .output_count = lab->output_count,
                           .limit = a->limit,
                           .plain = a->best.noise,
                           .alone = s.alone.items,
                           .cost = s.costs.items,
                           .attempt = attempt_choice,
                           .user = &s};
    return s.costs.count ? pass_search_budget(&problem, lab->arena) : QCC_OK;
}

pass_qconfigs api_without_int16(const api_attempts *a, pass_qconfigs qconfigs)
{
    const ir_graph *graph = a->survey.graph;
    const pass_qconfig_index *given =
        pass_index_qconfigs(a->lab.arena, &a->lab.options->passes.qconfigs, graph);
    qconfigs = pass_copy_qconfigs(qconfigs);
    IR_EACH_NESTED_NODE (n, graph)
        if (pass_suits_int16(given, n) && !(a->keeps_named && pass_is_named(given, n)))
            pass_choose(a->lab.arena, &qconfigs,
                        a->survey.layers.items[pass_layer_number(&a->survey, n)].name, "float");
    return qconfigs;
}

pass_qconfigs api_all_in_float(const api_attempts *a, pass_qconfigs qconfigs)
{
    const bool *is_candidate = find_candidates(a);
    qconfigs = api_without_int16(a, qconfigs);
    for (int i = 0; i < a->survey.layers.count; i++)
        if (is_candidate[i])
            pass_choose(a->lab.arena, &qconfigs, a->survey.layers.items[i].name, "float");
    return qconfigs;
}

/* ---- The outcome ---- */

static const char *choice_text(const api_attempts *a, const char *goal)
{
    const api_lab *lab = &a->lab;
    ir_text text = {lab->arena};
    const pass_qconfigs *given = &lab->options->passes.qconfigs;
    pass_put_qconfigs(&text, given);
    ir_printf(&text, "\n# For %s, %s quantization reached %s dB.\n", goal,
              a->best.model->quantization.kind,
              api_fixed(lab->arena, pass_decibels(a->best.worst), 1));
    for (int i = given->count; i < a->best.qconfigs.count; i++) {
        const pass_qconfig_choice *choice = &a->best.qconfigs.items[i];
        pass_put_qconfig(&text, choice);
        const int *layer =
            choice->pattern
                ? ir_name_find(&a->survey.numbers, choice->pattern + strlen(PASS_EXACT_PREFIX))
                : NULL;
        if (layer && a->survey.layers.items[*layer].is_rounded) {
            double alone = pass_decibels(api_worst_noise_alone(lab, &a->effects, *layer));
            ir_printf(&text, "  # %s dB if only this is int8", api_fixed(lab->arena, alone, 1));
        }
        ir_puts(&text, "\n");
    }
    return ir_string(&text);
}

void api_adopt_best(api_attempts *a, qcc_model *model, const char *goal)
{
    qcc_model *best = a->best.model;
    const char *text = ir_strdup(model->arena, choice_text(a, goal));
    model->quantization = best->quantization;
    model->quantization.qconfig = text;
    model->quantization.sqnr = pass_decibels(a->best.worst);
    /* The model's old module is freed in the attempt's place. */
    ir_module *old = model->module;
    model->module = best->module;
    best->module = old;
}
