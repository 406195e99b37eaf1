/* The "min-sqnr" option. Every attempt is an ordinary quantization with more qconfigs, so a file of
 * those gives the same model to the bit. */
#include "passes/budget/search.h"
#include "passes/pipelines.h"
#include "passes/quantize/qconfig_file.h"
#include "tools/libqcc/accuracy/effects.h"
#include "tools/libqcc/accuracy/findings.h"

#include <math.h>

typedef struct budget {
    api_lab lab;
    double limit;                   /* On the noise. */
    const qcc_arrays *observations; /* Of the first attempt, which spare the survey its own. */
    pass_survey survey;
    api_effects effects;
    IR_LIST(int) candidates; /* The survey's layers that may be kept in float. */

    double least_noise;  /* Of any attempt's worst output. */
    int least_quantized; /* How many candidates that attempt quantized. */
    qcc_model *winner;   /* The last attempt within the limit. It owns its arena. */
    double winner_noise;
    const bool *winner_in_float; /* By the survey's layers. */
} budget;

static qcc_status check_kind(const api_lab *lab)
{
    api_quantize mode = lab->options->quantize;
    ir_method *entry;
    RT_TRY(pass_find_entry(lab->model->module, lab->options->method, &entry));
    if (mode == API_NONE || mode == API_PREPARE_ON_DEVICE || api_is_for_device(entry, mode))
        return rt_fail(lab->error, QCC_BAD_USAGE, NULL,
                       "min-sqnr works only with dynamic or static quantization");
    if (lab->options->observations.count)
        return rt_fail(lab->error, QCC_BAD_USAGE, NULL,
                       "min-sqnr changes what is observed, so it cannot use observations");
    return QCC_OK;
}

static qcc_status measure_draft(budget *b, qcc_model *draft, double *noise, double *worst)
{
    api_lab *lab = &b->lab;
    ir_arena *scratch = ir_arena_new(draft->arena);
    api_match *matches = IR_ARRAY(scratch, api_match, lab->output_count);
    qcc_context *context;
    RT_TRY(api_start(lab, draft, NULL, scratch, &context));
    RT_TRY(
        api_compare(lab, (api_selection){api_sample_count(lab)}, lab->reference, context, matches));
    *worst = 0;
    for (int o = 0; o < lab->output_count; o++) {
        noise[o] = api_has_signal(lab, o) ? api_worst_noise(&matches[o]) : 0;
        *worst = fmax(*worst, noise[o]);
    }
    ir_arena_free(scratch);
    return QCC_OK;
}

/* `chosen` is NULL in the first, which keeps nothing in float. */
static qcc_status attempt(void *user, const bool *chosen, double *noise)
{
    budget *b = user;
    ir_arena *arena = ir_arena_new(b->lab.arena);
    bool *in_float = IR_ARRAY(arena, bool, b->survey.layers.count);
    int quantized = 0;
    for (int i = 0; chosen && i < b->candidates.count; i++) {
        in_float[b->candidates.items[i]] = chosen[i];
        quantized += !chosen[i];
    }
    qcc_options options = api_keep_in_float(&b->lab, &b->survey, in_float, arena);
    qcc_model *draft;
    double worst;
    RT_TRY(api_draft(&b->lab, &options, pass_convert, arena, &draft));
    RT_TRY(measure_draft(b, draft, noise, &worst));
    if (!chosen)
        b->observations = api_copy_arrays(b->lab.arena, draft->observations);
    if (worst < b->least_noise) {
        b->least_noise = worst;
        b->least_quantized = quantized;
    }
    if (worst > b->limit) {
        ir_arena_free(arena);
        return QCC_OK;
    }
    ir_arena_free(b->winner ? b->winner->arena : NULL);
    b->winner = draft;
    b->winner_noise = worst;
    b->winner_in_float = in_float;
    return QCC_OK;
}

static double *float_costs(const budget *b)
{
    double *costs = IR_ARRAY(b->lab.arena, double, b->survey.layers.count);
    IR_EACH_NESTED_NODE (n, b->survey.graph)
        if (pass_is_layer(n))
            costs[pass_layer_number(&b->survey, n)] += pass_float_cost(n, &b->lab.sizes);
    return costs;
}

static qcc_status search(budget *b, const double *plain)
{
    api_lab *lab = &b->lab;
    qcc_model *draft;
    qcc_options calibrated = *lab->options;
    if (b->observations)
        calibrated.observations = b->observations->list;
    RT_TRY(api_survey(lab, &calibrated, lab->arena, &draft, &b->survey));
    RT_TRY(api_find_effects(lab, draft, &b->survey, false, lab->arena, &b->effects));
    const double *by_layer = float_costs(b);
    IR_LIST(double) costs = {0}, alone = {0};
    for (int i = 0; i < b->survey.layers.count; i++) {
        if (!b->survey.layers.items[i].is_rounded)
            continue;
        IR_PUSH(lab->arena, b->candidates, i);
        IR_PUSH(lab->arena, costs, by_layer[i]);
        for (int o = 0; o < lab->output_count; o++)
            IR_PUSH(lab->arena, alone, api_noise_alone(lab, &b->effects, i, o));
    }
    b->least_quantized = b->candidates.count;
    pass_budget problem = {costs.count, lab->output_count, b->limit, plain,
                           alone.items, costs.items,       attempt,  b};
    return costs.count ? pass_search_budget(&problem, lab->arena) : QCC_OK;
}

static qcc_status fail_out_of_reach(const budget *b)
{
    ir_arena *arena = b->lab.arena;
    return rt_fail(
        b->lab.error, QCC_UNSUPPORTED, b->lab.exact->loc.file,
        "a signal-to-noise ratio of %s dB is out of reach: the best is %s dB, with %d of "
        "%d layers in int8",
        api_fixed(arena, b->lab.options->min_sqnr, 1),
        api_fixed(arena, floor(10 * api_decibels(b->least_noise)) / 10, 1), b->least_quantized,
        b->survey.layers.count);
}

static const char *choice_text(const budget *b)
{
    const api_lab *lab = &b->lab;
    ir_text text = {lab->arena};
    qcc_options chosen = api_keep_in_float(lab, &b->survey, b->winner_in_float, lab->arena);
    const pass_qconfigs *given = &lab->options->passes.qconfigs;
    pass_put_qconfigs(&text, given);
    ir_printf(&text, "\n# For a budget of %s dB, %s quantization reached %s dB.\n",
              api_fixed(lab->arena, lab->options->min_sqnr, 1), b->winner->quantization.kind,
              api_fixed(lab->arena, api_decibels(b->winner_noise), 1));
    const pass_qconfig_choice *added = chosen.passes.qconfigs.items;
    for (int i = 0, next = given->count; i < b->survey.layers.count; i++) {
        if (!b->winner_in_float[i])
            continue;
        double alone = api_decibels(api_worst_noise_alone(lab, &b->effects, i));
        pass_put_qconfig(&text, &added[next++]);
        ir_printf(&text, "  # %s dB if only this is int8\n", api_fixed(lab->arena, alone, 1));
    }
    return ir_strdup(lab->model->arena, ir_string(&text));
}

static qcc_status meet_budget(void *data)
{
    budget *b = data;
    api_lab *lab = &b->lab;
    RT_TRY(check_kind(lab));
    qcc_options any_size = api_host_options(lab->options);
    RT_TRY(api_open_lab(lab, &any_size));
    if (lab->options->quantize == API_AUTO && api_is_quantized(lab->exact->graph))
        return rt_fail(lab->error, QCC_BAD_USAGE, lab->exact->loc.file,
                       "min-sqnr needs a float model, but this one is quantized already");
    RT_TRY(api_check_data_varies(lab));
    double *plain = IR_ARRAY(lab->arena, double, lab->output_count);
    RT_TRY(attempt(b, NULL, plain));
    if (!b->winner)
        RT_TRY(search(b, plain));
    if (!b->winner)
        return fail_out_of_reach(b);

    qcc_model *model = lab->model;
    model->quantization = b->winner->quantization;
    model->observations = api_copy_arrays(model->arena, b->winner->observations);
    model->quantization.qconfig = choice_text(b);
    model->quantization.sqnr = api_decibels(b->winner_noise);
    /* The float model is freed in the winner's place. */
    ir_module *original = model->module;
    model->module = b->winner->module;
    b->winner->module = original;
    return QCC_OK;
}

qcc_status api_quantize_to_budget(qcc_model *model, const qcc_options *options)
{
    budget b = {{model, options, ir_arena_new(model->arena), model->ctx->error},
                pow(10, -options->min_sqnr / 10.0),
                .least_noise = INFINITY};
    qcc_status status = ir_protect(model->arena, meet_budget, &b, b.lab.error);
    ir_arena_free(b.lab.arena);
    return status;
}
