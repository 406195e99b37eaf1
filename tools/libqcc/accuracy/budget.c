/* The "min-sqnr" option. */
#include "tools/libqcc/accuracy/attempts.h"
#include "tools/libqcc/accuracy/findings.h"
#include "tools/libqcc/accuracy/notebook.h"

#include <math.h>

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

static double noise_of(const api_lab *lab, int output, const pass_match *match)
{
    return api_has_signal(lab, output) ? pass_worst_noise(match) : 0;
}

static qcc_status fail_out_of_reach(const api_attempts *a)
{
    ir_arena *arena = a->lab.arena;
    int quantized = -a->best.float_layers;
    for (int i = 0; i < a->survey.layers.count; i++)
        quantized += a->survey.layers.items[i].is_rounded;
    return rt_fail(
        a->lab.error, QCC_UNSUPPORTED, a->lab.exact->loc.file,
        "a signal-to-noise ratio of %s dB is out of reach: the best is %s dB, with %d of "
        "%d layers in int8",
        api_fixed(arena, a->lab.options->min_sqnr, 1),
        api_fixed(arena, floor(10 * pass_decibels(a->best.worst)) / 10, 1), quantized,
        a->survey.layers.count);
}

/* Only a very tight budget notices their errors. */
static qcc_status try_without_int16(api_attempts *a)
{
    pass_qconfigs qconfigs = api_without_int16(a, a->best.qconfigs);
    return qconfigs.count > a->best.qconfigs.count ? api_try(a, qconfigs) : QCC_OK;
}

static qcc_status meet_budget(void *data)
{
    api_attempts *a = data;
    api_lab *lab = &a->lab;
    RT_TRY(check_kind(lab));
    qcc_options *options = ir_copy(lab->arena, lab->options, 1, sizeof *options);
    options->notebook = api_new_notebook(lab->arena);
    lab->options = options;
    qcc_options any_size = api_host_options(lab->options);
    RT_TRY(api_open_lab(lab, &any_size));
    if (lab->options->quantize == API_AUTO && api_is_quantized(lab->exact->graph))
        return rt_fail(lab->error, QCC_BAD_USAGE, lab->exact->loc.file,
                       "min-sqnr needs a float model, but this one is quantized already");
    RT_TRY(api_check_data_varies(lab));
    a->selection = (api_selection){api_sample_count(lab)};
    RT_TRY(api_record_reference(lab, a->selection));
    RT_TRY(api_try(a, lab->options->passes.qconfigs));
    if (!api_is_met(a))
        RT_TRY(api_search_layers(a));
    if (!api_is_met(a))
        RT_TRY(try_without_int16(a));
    if (!api_is_met(a))
        return fail_out_of_reach(a);
    lab->model->observations = api_copy_arrays(lab->model->arena, a->best.model->observations);
    const char *decibels = api_fixed(lab->arena, lab->options->min_sqnr, 1);
    api_adopt_best(a, lab->model, ir_format(lab->arena, "a budget of %s dB", decibels));
    return QCC_OK;
}

qcc_status api_quantize_to_budget(qcc_model *model, const qcc_options *options)
{
    api_attempts a = {.lab = {model, options, ir_arena_new(model->arena), model->ctx->error},
                      .limit = pow(10, -options->min_sqnr / 10.0),
                      .noise_of = noise_of,
                      .search_work = API_THOROUGH_SEARCH};
    qcc_status status = ir_protect(model->arena, meet_budget, &a, a.lab.error);
    ir_arena_free(a.lab.arena);
    return status;
}
