/* The findings as JSON. It is written by hand so that it lives in an arena, and suits a page. */
#include "tools/libqcc/accuracy/findings.h"

#include <math.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };

/* Starts a member, or for NULL an element. */
static void put_key(ir_text *text, const char *key)
{
    if (text->size && !strchr("{[", text->data[text->size - 1]))
        ir_puts(text, ", ");
    if (key)
        ir_printf(text, "\"%s\": ", key);
}

static void put_word(ir_text *text, const char *key, const char *word)
{
    put_key(text, key);
    ir_puts(text, word);
}

static void put_string(ir_text *text, const char *key, const char *string)
{
    put_word(text, key, string ? "\"" : "null");
    if (!string)
        return;
    while (*string) {
        const char *start = string;
        uint32_t c = api_next_character(&string);
        if (api_is_control(c) || c == 0xFFFD || (c < 0x80 && strchr("\"\\<>&", (int)c)))
            ir_printf(text, "\\u%04x", (unsigned)c);
        else
            ir_write(text, start, (size_t)(string - start));
    }
    ir_puts(text, "\"");
}

static void put_real(ir_text *text, const char *key, double number)
{
    put_key(text, key);
    if (isfinite(number))
        ir_put_float(text, (float)number);
    else
        ir_puts(text, isnan(number) ? "null" : number < 0 ? "\"-inf\"" : "\"inf\"");
}

static void put_whole(ir_text *text, const char *key, double number)
{
    put_key(text, key);
    ir_printf(text, "%.0f", number);
}

static void put_range(ir_text *text, const char *key, rt_range range)
{
    put_word(text, key, range.low <= range.high ? "[" : "null");
    if (range.low > range.high)
        return;
    put_real(text, NULL, range.low);
    put_real(text, NULL, range.high);
    ir_puts(text, "]");
}

static void put_output(ir_text *text, const api_output_finding *output)
{
    put_word(text, NULL, "{");
    put_string(text, "name", output->public.name);
    put_string(text, "dtype", rt_dtype_name(output->dtype));
    put_real(text, "sqnr_db", output->public.sqnr);
    put_real(text, "cosine", output->public.cosine);
    put_real(text, "column_sqnr_db", output->public.column_sqnr);
    put_real(text, "top1_agreement", output->public.top1_agreement);
    put_real(text, "differing", output->differing);
    put_whole(text, "shape_mismatches", (double)output->misshapen);
    put_string(text, "warning", output->public.warning);
    ir_puts(text, "}");
}

static void put_input(ir_text *text, const api_layer_finding *layer)
{
    put_range(text, "seen_range", layer->seen);
    put_range(text, "chosen_range", layer->chosen);
    put_real(text, "clipped", layer->clipped);
    put_real(text, "erased", layer->erased);
    put_word(text, "histogram", "[");
    for (int i = 0; i < API_SHOWN_BINS && layer->seen.low <= layer->seen.high; i++)
        put_whole(text, NULL, ceilf(layer->counts[i]));
    ir_puts(text, "]");
}

static void put_layer(ir_text *text, const api_layer_finding *layer)
{
    put_word(text, NULL, "{");
    put_string(text, "name", layer->public.name);
    put_string(text, "op", layer->op);
    put_string(text, "weight_dtype", rt_dtype_name(layer->public.weight_dtype));
    put_string(text, "reason", layer->public.reason);
    put_word(text, "rank", layer->rank ? ir_format(text->arena, "%d", layer->rank) : "null");
    put_real(text, "output_sqnr_db", layer->public.output_sqnr);
    put_real(text, "own_sqnr_db", layer->public.own_sqnr);
    put_real(text, "accumulated_sqnr_db", layer->public.accumulated_sqnr);
    put_whole(text, "multiply_adds", layer->multiply_adds);
    put_real(text, "time_ms", layer->seconds * 1000);
    put_string(text, "warning", layer->public.warning);
    put_input(text, layer);
    ir_puts(text, "}");
}

void api_put_json(ir_text *text, const qcc_accuracy *accuracy)
{
    ir_puts(text, "{");
    put_whole(text, "format_version", FORMAT_VERSION);
    put_string(text, "model", accuracy->model);
    put_string(text, "data", accuracy->data);
    put_whole(text, "available_samples", (double)accuracy->available);
    put_whole(text, "samples", (double)accuracy->for_outputs.samples);
    if (accuracy->for_outputs.rows)
        put_whole(text, "rows", (double)accuracy->for_outputs.rows);
    put_word(text, "outputs", "[");
    for (int i = 0; i < accuracy->outputs.count; i++)
        put_output(text, &accuracy->outputs.items[i]);
    ir_puts(text, "]");
    if (accuracy->for_layers.samples) {
        put_whole(text, "layer_samples", (double)accuracy->for_layers.samples);
        if (accuracy->for_layers.rows)
            put_whole(text, "layer_rows", (double)accuracy->for_layers.rows);
        put_word(text, "layers", "[");
        for (int i = 0; i < accuracy->layers.count; i++)
            put_layer(text, &accuracy->layers.items[i]);
        ir_puts(text, "]");
    }
    ir_puts(text, "}\n");
}
