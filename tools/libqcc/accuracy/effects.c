#include "tools/libqcc/accuracy/effects.h"

#include "passes/budget/probes.h"
#include "passes/quantize/affine.h"

#include <math.h>
#include <string.h>

/* The probe returns all of a run's activations, so a run must stay small. */
#define MOST_WORK_IN_A_RUN 1e10

typedef struct study {
    api_lab *lab;
    const pass_survey *survey;
    api_effects *effects;
    pass_taps *taps;
    qcc_context *probe, *injector;
    int64_t runs, total_runs;
} study;

static const qcc_array *tapped(const study *s, int index)
{
    return qcc_context_output(s->probe, (size_t)index);
}

/* ---- Spreads ---- */

static api_spread *new_spreads(const study *s, ir_arena *arena)
{
    const rt_range empty = {INFINITY, -INFINITY};
    api_spread *spreads = IR_ARRAY(arena, api_spread, s->survey->sites.count);
    for (int i = 0; i < s->survey->sites.count; i++) {
        pass_affine q;
        spreads[i].seen = spreads[i].chosen = empty;
        spreads[i].part_sizes = IR_ARRAY(arena, float, s->taps[i].part_count);
        if (pass_read_affine(s->survey->sites.items[i].dequantize, &q))
            spreads[i].chosen = (rt_range){(float)(rt_dtype_min(q.dtype) - q.zero_point) * q.scale,
                                           (float)(rt_dtype_max(q.dtype) - q.zero_point) * q.scale};
    }
    return spreads;
}

static bool range_of(const qcc_array *array, rt_range *range)
{
    return rt_finite_range(array->data, pass_element_count(array), range) &&
           range->low <= range->high;
}

static void add_to_spread(api_spread *spread, const qcc_array *exact, const qcc_array *rounded)
{
    const float *x = exact->data, *y = rounded->data;
    int64_t count = pass_element_count(exact);
    rt_range range, chosen = spread->chosen;
    if (!range_of(exact, &range))
        return;
    range = (rt_range){fminf(range.low, spread->seen.low), fmaxf(range.high, spread->seen.high)};
    float before[RT_BINS];
    memcpy(before, spread->counts, sizeof before);
    rt_rebin(before, spread->seen, range, spread->counts);
    rt_count(x, count, range, spread->counts);
    spread->seen = range;

    float slack = (chosen.high - chosen.low) / (2 * UINT8_MAX); /* Half a step is only rounding. */
    for (int64_t i = 0; i < count; i++) {
        spread->clipped += slack > 0 && (x[i] < chosen.low - slack || x[i] > chosen.high + slack);
        spread->nonzero += x[i] != 0;
        spread->erased += x[i] != 0 && y[i] == 0;
    }
    spread->count += count;
}

static void add_to_spreads(const study *s)
{
    for (int i = 0; i < s->survey->sites.count; i++) {
        if (s->survey->sites.items[i].is_nested)
            continue;
        const pass_taps *taps = &s->taps[i];
        api_spread *spread = &s->effects->spreads[i];
        add_to_spread(spread, tapped(s, taps->input), tapped(s, taps->input + 1));
        rt_range range;
        for (int p = 0; p < taps->part_count; p++)
            if (range_of(tapped(s, taps->parts + p), &range))
                spread->part_sizes[p] = fmaxf(spread->part_sizes[p], fmaxf(-range.low, range.high));
    }
}

/* ---- Errors ---- */

static const float *error_at(const study *s, int site, ir_arena *arena)
{
    const qcc_array *exact = tapped(s, s->taps[site].error);
    const float *x = exact->data, *y = tapped(s, s->taps[site].error + 1)->data;
    int64_t count = pass_element_count(exact);
    float *error = ir_tensor_new(arena, QCC_F32, 1, &count)->data;
    for (int64_t i = 0; i < count; i++)
        error[i] = isfinite(x[i]) ? y[i] - x[i] : 0;
    return error;
}

/* The injector's inputs, with no error anywhere. */
static qcc_array *quiet_inputs(const study *s, ir_arena *arena)
{
    const api_lab *lab = s->lab;
    int sites = s->survey->sites.count;
    int64_t longest = 1;
    for (int i = 0; i < sites; i++)
        if (!pass_is_switched(&s->survey->sites.items[i]))
            longest = rt_max(longest, pass_element_count(tapped(s, s->taps[i].error)));
    const float *zeros = IR_ARRAY(arena, float, longest);
    qcc_array *inputs = IR_ARRAY(arena, qcc_array, lab->input_count + (size_t)sites);
    memcpy(inputs, lab->inputs, lab->input_count * sizeof *inputs);
    for (int i = 0; i < sites; i++) {
        qcc_array *error = &inputs[lab->input_count + (size_t)i];
        *error = pass_is_switched(&s->survey->sites.items[i]) ? (qcc_array){.dtype = QCC_BOOL}
                                                              : *tapped(s, s->taps[i].error);
        error->name = NULL;
        error->data = zeros;
    }
    return inputs;
}

static qcc_status study_layer(study *s, int layer, const qcc_array *quiet, ir_arena *arena)
{
    static const bool switched_on = true;
    const api_lab *lab = s->lab;
    size_t count = lab->input_count + (size_t)s->survey->sites.count;
    qcc_array *inputs = ir_copy(arena, quiet, count, sizeof *quiet);
    for (int i = 0; i < s->survey->sites.count; i++) {
        const pass_site *site = &s->survey->sites.items[i];
        if (site->layer != layer)
            continue;
        inputs[lab->input_count + (size_t)i].data =
            pass_is_switched(site) ? (const void *)&switched_on : error_at(s, i, arena);
        if (pass_is_layer(site->node) && !site->is_nested)
            pass_add_match(&s->effects->own[layer], tapped(s, s->taps[i].error),
                           tapped(s, s->taps[i].error + 1));
    }
    RT_TRY(api_run_on(lab, s->injector, inputs, count));
    pass_match *alone = s->effects->alone + (size_t)layer * (size_t)lab->output_count;
    for (int o = 0; o < lab->output_count; o++)
        api_add_output(lab, lab->reference->program, (size_t)o, tapped(s, o),
                       qcc_context_output(s->injector, (size_t)o), &alone[o]);
    return api_progress(lab->options, "analyze", ++s->runs, s->total_runs, lab->error);
}

static qcc_status study_sample(study *s, ir_arena *arena)
{
    RT_TRY(api_run(s->lab, s->probe));
    if (s->effects->spreads)
        add_to_spreads(s);
    const qcc_array *quiet = quiet_inputs(s, arena);
    for (int i = 0; i < s->survey->layers.count; i++) {
        ir_arena *scratch = ir_arena_new(arena);
        if (s->survey->layers.items[i].is_rounded)
            RT_TRY(study_layer(s, i, quiet, scratch));
        ir_arena_free(scratch);
    }
    return QCC_OK;
}

static qcc_status start(study *s, qcc_model *draft, bool with_spreads, ir_arena *arena)
{
    ir_method *probe, *injector;
    s->taps = IR_ARRAY(arena, pass_taps, s->survey->sites.count);
    RT_TRY(pass_build_probe(s->survey, with_spreads, arena, s->taps, &probe));
    RT_TRY(pass_build_injector(s->survey, arena, &injector));
    RT_TRY(api_start(s->lab, draft, probe, arena, &s->probe));
    return api_start(s->lab, draft, injector, arena, &s->injector);
}

qcc_status api_find_effects(api_lab *lab, qcc_model *draft, const pass_survey *survey,
                            double most_work, bool with_spreads, ir_arena *arena, api_effects *out)
{
    int layers = survey->layers.count, rounded = 0;
    for (int i = 0; i < layers; i++)
        rounded += survey->layers.items[i].is_rounded;
    double work = most_work / (rounded + 1);
    *out = (api_effects){api_select(lab, lab->rows ? fmin(work, MOST_WORK_IN_A_RUN) : work),
                         IR_ARRAY(arena, pass_match, layers),
                         IR_ARRAY(arena, pass_match, (size_t)layers * (size_t)lab->output_count)};
    if (!rounded)
        return QCC_OK;

    study s = {lab, survey, out, .total_runs = out->selection.samples * rounded};
    ir_arena *programs = ir_arena_new(arena);
    RT_TRY(api_progress(lab->options, "analyze", 0, s.total_runs, lab->error));
    RT_TRY(start(&s, draft, with_spreads, programs));
    out->spreads = with_spreads ? new_spreads(&s, arena) : NULL;
    for (int64_t i = 0; i < out->selection.samples; i++) {
        ir_arena *scratch = ir_arena_new(programs);
        RT_TRY(api_load_sample(lab, out->selection, i));
        RT_TRY(study_sample(&s, scratch));
        ir_arena_free(scratch);
    }
    ir_arena_free(programs);
    return QCC_OK;
}

double api_noise_alone(const api_lab *lab, const api_effects *effects, int layer, int output)
{
    const pass_match *alone = effects->alone + (size_t)layer * (size_t)lab->output_count;
    return api_has_signal(lab, output) ? pass_worst_noise(&alone[output]) : 0;
}

bool api_changes_outputs(const api_lab *lab, const api_effects *effects, int layer)
{
    const pass_match *alone = effects->alone + (size_t)layer * (size_t)lab->output_count;
    bool changes = false;
    for (int o = 0; o < lab->output_count; o++)
        changes |= alone[o].differing > 0;
    return changes;
}

double api_worst_noise_alone(const api_lab *lab, const api_effects *effects, int layer)
{
    double worst = 0;
    for (int o = 0; o < lab->output_count; o++)
        worst = fmax(worst, api_noise_alone(lab, effects, layer, o));
    return worst;
}
