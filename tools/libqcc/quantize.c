#include "ir/lazy.h"
#include "ir/support/workers.h"
#include "passes/pipelines.h"
#include "passes/quantize/choose/fragile.h"
#include "tools/libqcc/handles.h"

typedef struct request {
    qcc_model *model;
    const qcc_options *options;
    ir_arena *scratch;
} request;

bool api_is_quantized(const ir_graph *graph)
{
    IR_EACH_NESTED_NODE (n, graph)
        if (ir_has(n, IR_QUANTIZED) || (n->body && api_is_quantized(n->body)))
            return true;
    return false;
}

static qcc_status observe_and_convert(qcc_model *model, ir_method *method, const qcc_options *given,
                                      const pass_options *options, const pass *const *convert)
{
    if (given->quantize == API_PREPARE_ON_DEVICE)
        return pass_run(pass_on_device, method, options);
    model->quantization.kind = options->observe_activations ? "static" : "dynamic";
    RT_TRY(pass_run(pass_observe, method, options));
    if (options->observe_activations)
        RT_TRY(api_calibrate(model, method, given));
    return pass_run(convert, method, options);
}

qcc_status api_quantize_with(qcc_model *model, const qcc_options *given, const pass *const *convert)
{
    pass_options options = given->passes;
    api_quantize mode = given->quantize;
    ir_method *method;
    RT_TRY(pass_find_entry(model->module, given->method, &method));
    model->quantization = (qcc_quantization){"none"};
    if (api_is_for_device(method, mode))
        return api_quantize_for_device(model, given, method);
    if (mode == API_STATIC && !api_can_calibrate(given))
        return rt_fail(model->ctx->error, QCC_BAD_USAGE, NULL,
                       "static quantization needs calibration data");
    RT_TRY(pass_run(pass_prepare, method, &options));
    if (mode == API_NONE || (mode == API_AUTO && api_is_quantized(method->graph))) {
        RT_TRY(pass_check_qconfigs(&options.qconfigs, method->graph, method->loc, true));
        return pass_run(mode == API_AUTO ? pass_adopt_trained : pass_adopt, method, &options);
    }
    bool is_static = (mode == API_AUTO || mode == API_STATIC) && api_can_calibrate(given) &&
                     !pass_calibrates_only_weights(&options.qconfigs);
    options.calibration = api_lend_calibration(model->arena, model, given);
    options.observe_activations = is_static;
    RT_TRY(pass_check_qconfigs(&options.qconfigs, method->graph, method->loc, is_static));
    options.as_first_observed = is_static && api_are_first_observations(given->observations);
    if (!pass_skips_all(&options) && !options.as_first_observed)
        model->spared = pass_spare_fragile_layers(model->arena, method->graph, &options.qconfigs);
    qcc_status status = observe_and_convert(model, method, given, &options, convert);
    model->is_spoiled = status != QCC_OK;
    return status;
}

qcc_status api_quantize_fully(qcc_model *model, const qcc_options *options)
{
    if (options->has_budget)
        return api_quantize_to_budget(model, options);
    return api_may_mend(options) ? api_quantize_and_mend(model, options)
                                 : api_quantize_with(model, options, pass_convert);
}

static qcc_status quantize(void *data)
{
    request *r = data;
    ir_context *ctx = r->model->ctx;
    r->scratch = ir_arena_new(r->model->arena);
    ir_lend_threads(ctx, r->scratch, api_threads(r->options));
    ir_recycle_copies(ctx, r->scratch);
    RT_TRY(api_quantize_fully(r->model, r->options));
    if (ctx->open_files)
        ir_load_module(r->scratch, r->model->module);
    ir_arena_free(ctx->open_files);
    ctx->open_files = NULL;
    return QCC_OK;
}

qcc_status qcc_model_quantize(qcc_model *model, const qcc_options *options, qcc_error *error)
{
    API_REQUIRE(model != NULL, error);
    model->ctx->revision++;
    request r = {model, api_options(options)};
    qcc_status status = api_use_model(model, quantize, &r, error);
    ir_arena_free(r.scratch);
    model->is_spoiled |= status == QCC_NO_MEMORY; /* Running out may interrupt any pass. */
    return status;
}

const qcc_quantization *qcc_model_quantization(const qcc_model *model)
{
    return &model->quantization;
}
