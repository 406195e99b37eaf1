/* The findings as JSON. */
#include "frontend/json/json.h"

#include "tools/libqcc/accuracy/findings.h"

#include <math.h>

enum { FORMAT_VERSION = 1, F32_DIGITS = 9 };

static json_t *text_json(const char *text)
{
    return text ? fe_json_string(text) : json_null();
}

/* JSON has no infinities, so they are strings. NaN, which means "not measured", is null. */
static json_t *real_json(double number)
{
    if (isnan(number))
        return json_null();
    return isinf((float)number) ? json_string(number < 0 ? "-inf" : "inf")
                                : json_real((float)number);
}

static json_t *range_json(rt_range range)
{
    if (range.low > range.high)
        return json_null();
    return json_pack("[oo]", real_json(range.low), real_json(range.high));
}

static json_t *histogram_json(const api_layer_finding *layer)
{
    json_t *counts = json_array();
    for (int i = 0; i < API_SHOWN_BINS && layer->seen.low <= layer->seen.high; i++)
        counts = fe_json_append(counts, json_integer(llroundf(ceilf(layer->counts[i]))));
    return counts;
}

static json_t *output_json(const api_output_finding *output)
{
    const qcc_output_accuracy *figures = &output->public;
    return FE_JSON_OBJECT(
        {"name", text_json(figures->name)}, {"dtype", json_string(rt_dtype_name(output->dtype))},
        {"sqnr_db", real_json(figures->sqnr)}, {"cosine", real_json(figures->cosine)},
        {"column_sqnr_db", real_json(figures->column_sqnr)},
        {"top1_agreement", real_json(figures->top1_agreement)},
        {"differing", real_json(output->differing)},
        {"shape_mismatches", json_integer(output->misshapen)},
        {"warning", text_json(figures->warning)});
}

static json_t *layer_json(const api_layer_finding *layer)
{
    const qcc_layer_accuracy *figures = &layer->public;
    return FE_JSON_OBJECT(
        {"name", text_json(figures->name)}, {"op", text_json(layer->op)},
        {"weight_dtype", json_string(rt_dtype_name(figures->weight_dtype))},
        {"reason", text_json(figures->reason)},
        {"rank", layer->rank ? json_integer(layer->rank) : json_null()},
        {"output_sqnr_db", real_json(figures->output_sqnr)},
        {"own_sqnr_db", real_json(figures->own_sqnr)},
        {"accumulated_sqnr_db", real_json(figures->accumulated_sqnr)},
        {"multiply_adds", json_integer(llround(layer->multiply_adds))},
        {"time_ms", real_json(layer->seconds * 1000)}, {"warning", text_json(figures->warning)},
        {"seen_range", range_json(layer->seen)}, {"chosen_range", range_json(layer->chosen)},
        {"clipped", real_json(layer->clipped)}, {"erased", real_json(layer->erased)},
        {"histogram", histogram_json(layer)});
}

static json_t *findings_json(const qcc_accuracy *accuracy)
{
    json_t *outputs = json_array(), *layers = json_array();
    for (int i = 0; i < accuracy->outputs.count; i++)
        outputs = fe_json_append(outputs, output_json(&accuracy->outputs.items[i]));
    for (int i = 0; i < accuracy->layers.count; i++)
        layers = fe_json_append(layers, layer_json(&accuracy->layers.items[i]));
    api_selection for_outputs = accuracy->for_outputs, for_layers = accuracy->for_layers;
    return FE_JSON_OBJECT(
        {"format_version", json_integer(FORMAT_VERSION)}, {"model", text_json(accuracy->model)},
        {"data", text_json(accuracy->data)},
        {"available_samples", json_integer(accuracy->available)},
        {"samples", json_integer(for_outputs.samples)},
        {"rows", json_integer(for_outputs.rows), .is_omitted = !for_outputs.rows},
        {"outputs", outputs},
        {"layer_samples", json_integer(for_layers.samples), .is_omitted = !for_layers.samples},
        {"layer_rows", json_integer(for_layers.rows),
         .is_omitted = !for_layers.samples || !for_layers.rows},
        {"layers", layers, .is_omitted = !for_layers.samples});
}

void api_put_json(ir_text *text, const qcc_accuracy *accuracy)
{
    /* As escapes, the control characters in a name can neither steer a terminal nor reorder text.
     */
    const size_t flags = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(F32_DIGITS);
    void **holder = fe_json_holder(text->arena);
    *holder = findings_json(accuracy);
    ir_printf(text, "%s\n", fe_json_text(text->arena, *holder, flags));
}
