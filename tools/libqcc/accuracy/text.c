/* The findings for a terminal. */
#include "frontend/json/utf8.h"
#include "tools/libqcc/accuracy/findings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Columns nearly always lose a few decibels more than the whole, which is not worth saying. */
#define NOTABLE_DECIBELS 6

const char *api_fixed(ir_arena *arena, double number, int decimals)
{
    if (!isfinite(number))
        return isnan(number) ? "-" : number < 0 ? "-inf" : "inf";
    /* With no decimals, printf has no use for the locale's point. */
    double scaled = round(fabs(number) * pow(10, decimals));
    const char *digits = ir_format(arena, "%0*.0f", decimals + 1, scaled);
    int whole = (int)strlen(digits) - decimals;
    return ir_format(arena, "%s%.*s%s%s", number < 0 && scaled > 0 ? "-" : "", whole, digits,
                     decimals ? "." : "", digits + whole);
}

/* Whether a terminal would obey a UTF-8 character, or it would reorder the text around it. */
static bool is_control(const char *character, size_t length)
{
    static const struct {
        const char *lead;        /* All bytes but the last. */
        unsigned char low, high; /* The range of the last. */
    } ranges[] = {
        {"", .low = 0x01, .high = 0x1F},         {"", .low = 0x7F, .high = 0x7F},
        {"\xC2", .low = 0x80, .high = 0x9F},     /* U+0080 to U+009F */
        {"\xE2\x80", .low = 0xA8, .high = 0xAE}, /* U+2028 to U+202E */
        {"\xE2\x81", .low = 0xA6, .high = 0xA9}, /* U+2066 to U+2069 */
    };
    unsigned char last = (unsigned char)character[length - 1];
    for (int i = 0; i < RT_COUNT(ranges); i++)
        if (strncmp(character, ranges[i].lead, length - 1) == 0 && last >= ranges[i].low &&
            last <= ranges[i].high)
            return true;
    return false;
}

/* With '?' for each control character, and for each byte that is not UTF-8. */
static void put_name(ir_text *text, const char *name)
{
    while (*name) {
        size_t length = fe_utf8_length(name);
        if (length && !is_control(name, length))
            ir_write(text, name, length);
        else
            ir_puts(text, "?");
        name += length ? length : 1;
    }
}

static void put_data(ir_text *text, const qcc_accuracy *accuracy, api_selection part)
{
    if (part.rows)
        ir_printf(text, "the first %" PRId64 " rows of ", part.rows);
    else if (part.samples < accuracy->available)
        ir_printf(text, "%" PRId64 " of the %" PRId64 " samples of ", part.samples,
                  accuracy->available);
    ir_printf(text, "the %s", accuracy->data);
}

static void put_output(ir_text *text, const qcc_accuracy *accuracy,
                       const api_output_finding *output)
{
    ir_arena *arena = text->arena;
    ir_puts(text, "accuracy ");
    put_name(text, output->public.name);
    const qcc_output_accuracy *figures = &output->public;
    ir_printf(text, ": %s dB", api_fixed(arena, figures->sqnr, 1));
    if (figures->column_sqnr < figures->sqnr - NOTABLE_DECIBELS)
        ir_printf(text, " (%s by column)", api_fixed(arena, figures->column_sqnr, 1));
    ir_printf(text, ", cosine %s", api_fixed(arena, figures->cosine, 5));
    if (!isnan(figures->top1_agreement)) /* Rounded down, so that 100% means every row. */
        ir_printf(text, ", top-1 %s%%",
                  api_fixed(arena, floor(1000 * figures->top1_agreement + 1e-9) / 10, 1));
    if (!rt_dtype_is_float(output->dtype))
        ir_printf(text, ", %s%% differ", api_fixed(arena, 100 * output->differing, 1));
    ir_puts(text, " against float, on ");
    put_data(text, accuracy, accuracy->for_outputs);
    ir_printf(text, "%s%s\n", output->public.warning ? "; it " : "",
              output->public.warning ? output->public.warning : "");
}

/* Three significant digits, and no exponent. */
static const char *brief(ir_arena *arena, double number)
{
    int decimals = isfinite(number) && number != 0 ? 2 - (int)floor(log10(fabs(number))) : 0;
    return api_fixed(arena, number, (int)rt_max(0, rt_min(decimals, 6)));
}

static const char *range_text(ir_arena *arena, rt_range range)
{
    if (range.low > range.high)
        return "-";
    return ir_format(arena, "%s to %s", brief(arena, range.low), brief(arena, range.high));
}

#define ROW "%4s  %7s  %7s  %7s  %16s  %16s  %9s  %8s  %-5s  "

static void put_layer(ir_text *text, const api_layer_finding *layer)
{
    ir_arena *arena = text->arena;
    const qcc_layer_accuracy *figures = &layer->public;
    ir_printf(text, ROW, layer->rank ? ir_format(arena, "%d", layer->rank) : "-",
              api_fixed(arena, figures->output_sqnr, 1), api_fixed(arena, figures->own_sqnr, 1),
              api_fixed(arena, figures->accumulated_sqnr, 1), range_text(arena, layer->seen),
              range_text(arena, layer->chosen), api_fixed(arena, 100 * layer->clipped, 3),
              brief(arena, 1000 * layer->seconds),
              rt_dtype_is_float(figures->weight_dtype) ? "float" : "int8");
    put_name(text, figures->name);
    ir_printf(text, " (%s)\n", figures->reason);
    if (!figures->warning)
        return;
    ir_puts(text, "      warning: ");
    put_name(text, figures->warning);
    ir_puts(text, "\n");
}

void api_put_text(ir_text *text, const qcc_accuracy *accuracy)
{
    for (int i = 0; i < accuracy->outputs.count; i++)
        put_output(text, accuracy, &accuracy->outputs.items[i]);
    if (!accuracy->layers.count)
        return;
    ir_puts(text, "\nLayers, most harmful first, on ");
    put_data(text, accuracy, accuracy->for_layers);
    ir_printf(text, ". The first three figures are in dB.\n" ROW "layer\n", "rank", "alone", "own",
              "so far", "input", "chosen range", "% clipped", "ms", "type");
    /* Layers with no rank come last. */
    for (int rank = 1; rank <= accuracy->layers.count + 1; rank++)
        for (int i = 0; i < accuracy->layers.count; i++)
            if (accuracy->layers.items[i].rank == rank % (accuracy->layers.count + 1))
                put_layer(text, &accuracy->layers.items[i]);
}
