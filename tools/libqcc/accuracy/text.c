/* The findings for a terminal. */
#include "tools/libqcc/accuracy/findings.h"

#include <inttypes.h>
#include <math.h>

/* Columns nearly always lose a few decibels more than the whole, which is not worth saying. */
#define NOTABLE_DECIBELS 6

static void put_name(ir_text *text, const char *name)
{
    while (*name) {
        const char *start = name;
        uint32_t c = api_next_character(&name);
        if (api_is_control(c) || c == 0xFFFD)
            ir_puts(text, "?");
        else
            ir_write(text, start, (size_t)(name - start));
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
    /* Those with no rank come last. */
    for (int rank = 1; rank <= accuracy->layers.count + 1; rank++)
        for (int i = 0; i < accuracy->layers.count; i++)
            if (accuracy->layers.items[i].rank == rank % (accuracy->layers.count + 1))
                put_layer(text, &accuracy->layers.items[i]);
}
