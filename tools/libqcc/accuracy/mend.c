/* The default for a calibrated model: check it against float on the calibration data, and if it is
 * under a floor, mend it by the cheapest means that will do. */
#include "passes/pipelines.h"
#include "tools/libqcc/accuracy/attempts.h"
#include "tools/libqcc/accuracy/notebook.h"

#include <math.h>

/* As noise, for a whole output and by column. */
typedef struct noise_floor {
    double whole, column;
} noise_floor;

/* 25 and 20 dB. But a few float layers slow a large model by milliseconds, and the logits of a good
 * classifier may be under 20 dB by column, so a large model's floor is 24 and 15 dB. */
static noise_floor floor_of(const api_lab *lab)
{
    const double large = 1e8; /* In multiply-adds. */
    return lab->work < large ? (noise_floor){.whole = 0.00316, .column = 0.01}
                             : (noise_floor){.whole = 0.00398, .column = 0.0316};
}

/* A static model with more than this many times the floor's noise is tried as a dynamic one. Floats
 * could bring it to the floor on this data, but its ranges would still clip on other data. */
static const double NEAR_MISS = 1.5;
/* In multiply-adds: for each check, and for finding every layer's effect. */
static const double CHECK_WORK = 1e11, SEARCH_WORK = 5e11;

typedef struct mender {
    api_attempts attempts;
    qcc_model *model;
    qcc_options quiet;
    bool
        has_quantized; /* A failure then leaves a model that nobody has checked, or an empty one. */
} mender;

bool api_may_mend(const qcc_options *options)
{
    const pass_qconfig *general = pass_general_qconfig(&options->passes.qconfigs);
    bool is_static = options->quantize == API_AUTO || options->quantize == API_STATIC;
    return is_static && options->calibrate && !options->observations.count &&
           !options->has_budget && !options->passes.skipped.count && general->refine &&
           !general->four_bits;
}

/* Indices and selections jump at the least error, so no floor could hold for them. */
static double noise_of(const api_lab *lab, int output, const pass_match *match)
{
    if (!rt_dtype_is_float(ir_arg(lab->exact->graph->last, output)->type->dtype) ||
        api_is_late(lab->reference->program, (size_t)output))
        return 0;
    noise_floor most = floor_of(lab);
    return fmax(pass_noise(match), pass_column_noise(match) * (most.whole / most.column));
}

/* Does nothing if the user has chosen a preset for all layers. */
static qcc_status try_preset(api_attempts *a, const char *preset)
{
    pass_qconfigs qconfigs = pass_copy_qconfigs(a->lab.options->passes.qconfigs);
    if (pass_general_qconfig(&qconfigs) != pass_find_preset("default"))
        return QCC_OK;
    pass_choose(a->lab.arena, &qconfigs, NULL, preset);
    return api_try(a, qconfigs);
}

static qcc_status climb(api_attempts *a)
{
    RT_TRY(try_preset(a, "unclipped"));
    if (!api_is_met(a))
        RT_TRY(try_preset(a, "mixed"));
    if (a->best.worst > NEAR_MISS * a->limit)
        RT_TRY(try_preset(a, "dynamic"));
    pass_qconfigs start = a->best.qconfigs;
    if (!api_is_met(a))
        RT_TRY(api_search_layers(a));
    return api_is_met(a) ? QCC_OK : api_try(a, api_all_in_float(a, start));
}

static qcc_status quantize_and_mend(void *data)
{
    mender *m = data;
    api_attempts *a = &m->attempts;
    api_lab *lab = &a->lab;
    qcc_options options = *lab->options;
    options.notebook = m->quiet.notebook = api_new_notebook(lab->arena);
    qcc_model *original;
    RT_TRY(api_copy_model(m->model, ir_arena_new(lab->arena), &original));
    RT_TRY(api_quantize_with(m->model, &options, pass_convert));
    if (!m->model->quantization.samples)
        return QCC_OK;

    m->has_quantized = true;
    lab->model = original;
    lab->options = &m->quiet;
    qcc_options any_size = api_host_options(&options);
    RT_TRY(api_open_lab(lab, &any_size));
    a->limit = floor_of(lab).whole;
    a->selection = api_select(lab, CHECK_WORK);
    RT_TRY(api_record_reference(lab, a->selection));
    a->best = (api_attempt){m->model, options.passes.qconfigs};
    RT_TRY(api_judge(a, &a->best));
    if (!api_is_met(a))
        RT_TRY(climb(a));
    if (a->best.model != m->model)
        api_adopt_best(a, m->model, "the default floor");
    return QCC_OK;
}

qcc_status api_quantize_and_mend(qcc_model *model, const qcc_options *options)
{
    mender m = {{.lab = {model, options, ir_arena_new(model->arena), model->ctx->error},
                 .noise_of = noise_of,
                 .search_work = SEARCH_WORK,
                 .keeps_named = true},
                model,
                *options};
    m.quiet.passes.log = NULL;
    m.quiet.passes.checker = NULL;
    qcc_status status = ir_protect(model->arena, quantize_and_mend, &m, model->ctx->error);
    ir_arena_free(m.attempts.lab.arena);
    model->is_spoiled |= m.has_quantized && status != QCC_OK;
    return status;
}
