/* The report for people. */
#include "report.h"

#include "arrays.h"

#include <stdio.h>
#include <string.h>

enum { LABEL_WIDTH = 9, SHOWN_DIGITS = 4, MAX_COLUMN_WIDTH = 64 };

static void print_line(const char *label, const char *text)
{
    printf("%-*s%s\n", LABEL_WIDTH, label, text);
}

static const char *count_text(size_t count, const char *noun)
{
    return format_text("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

/* Three significant digits, in the largest unit that leaves one before the point. */
static const char *scaled_text(double value, const char *const *units)
{
    for (; value >= 999.5 && units[1]; units++)
        value /= 1000;
    return format_text("%.*f %s", (value < 99.95) + (value < 9.995), value, *units);
}

static const char *time_text(double seconds)
{
    return scaled_text(seconds * 1e6, (const char *[]){"us", "ms", "s", NULL});
}

static const char *size_text(int64_t bytes)
{
    if (bytes < 1000)
        return count_text((size_t)bytes, "byte");
    return scaled_text((double)bytes / 1000, (const char *[]){"kB", "MB", "GB", NULL});
}

/* The width of a column once it holds `text`. One very long name does not stretch it. */
static int widen_column(int width, const char *text)
{
    size_t length = strlen(text);
    return length > (size_t)width && length <= MAX_COLUMN_WIDTH ? (int)length : width;
}

/* ---- The program. ---- */

static const char *quantization_text(qcc_quantization done)
{
    if (done.samples > 0)
        return format_text("%s, calibrated on %s", done.kind,
                           count_text((size_t)done.samples, "sample"));
    return strcmp(done.kind, "none") == 0 ? "none added" : done.kind;
}

static void print_share(const char *label, const name_list *layers, size_t total)
{
    const char *text = format_text("%zu of %s", layers->count, count_text(total, "layer"));
    if (layers->count > 0 && layers->count <= LISTED_NAMES)
        text = format_text("%s: %s", text, list_text(layers));
    print_line(label, text);
}

static void print_layers(const qcc_program *program)
{
    name_list int8 = {0}, int4 = {0}, others = {0};
    const qcc_layer *layer;
    for (size_t i = 0; (layer = qcc_program_layer(program, i)); i++)
        list_add(strcmp(layer->op, "linear_int4") == 0 ? &int4
                 : layer->weight_dtype == QCC_I8       ? &int8
                                                       : &others,
                 layer->name);

    size_t total = int4.count + int8.count + others.count;
    if (int4.count > 0)
        print_share("int4", &int4, total);
    print_share("int8", &int8, total);
    if (others.count < total && others.count > 0)
        print_line("float", list_text(&others));
}

name_list host_nodes(const qcc_program *program)
{
    name_list names = {0};
    const qcc_kernel *kernel;
    for (size_t i = 0; (kernel = qcc_program_kernel(program, i)); i++)
        if (strcmp(kernel->kind, "host") == 0)
            list_add(&names, kernel->name);
    return names;
}

static void print_kernels(const run_report *report)
{
    name_list hosted = host_nodes(report->program);
    size_t count = 0;
    while (qcc_program_kernel(report->program, count))
        count++;
    const char *device = qcc_program_device(report->program);
    if (strcmp(device, "cpu") == 0)
        device = count_text((size_t)report->threads, "thread");
    if (report->args->interpret)
        print_line("kernels", "none: run by the interpreter");
    else
        print_line("kernels", format_text("%zu for %s, on %s", count - hosted.count,
                                          qcc_program_cpu(report->program), device));
    if (hosted.count > 0)
        print_line("host", format_text("%s, on the interpreter: %s",
                                       count_text(hosted.count, "node"), list_text(&hosted)));
}

static void print_times(const run_report *report)
{
    const timings *warm = &report->warm;
    const char *first = time_text(report->first_run_seconds);
    const char *packing = report->args->interpret ? "" : ", which packs weights";
    print_line("compile", format_text("%s%s", time_text(report->compile_seconds),
                                      report->quantization.cached ? ", from the cache" : ""));
    if (warm->runs == 0)
        print_line("run", format_text("%s (the first run%s)", first, packing));
    else
        print_line("run", format_text("%s (%s for the first run%s)", time_text(warm->median), first,
                                      packing));
    if (report->args->bench)
        print_line("bench", format_text("median %s, min %s, %s; peak memory %.0f MiB",
                                        time_text(warm->median), time_text(warm->min),
                                        count_text(warm->runs, "run"), report->peak_rss_mb));
}

/* ---- Inputs and outputs. ---- */

static void print_first_values(const qcc_array *array)
{
    size_t count = element_count(array);
    for (size_t i = 0; i < count && i < PREVIEW_LENGTH; i++)
        printf("%s%s", i ? " " : " = ", element_text(array, i, SHOWN_DIGITS));
    if (count > PREVIEW_LENGTH)
        printf(" ...");
}

static void print_array(const char *label, const qcc_array *array, bool with_values)
{
    printf("%-*s%s: %s", LABEL_WIDTH, label, printable(array->name), array_type(array));
    if (with_values)
        print_first_values(array);
}

static void print_arrays(const run_report *report)
{
    const inputs *in = report->in;
    for (size_t i = 0; i < in->count; i++) {
        print_array("input", &in->arrays[i], false);
        if (in->paths[i])
            printf("%s %s\n", in->bundled ? ", bundled in" : " from", printable(in->paths[i]));
        else
            printf(", seeded random values%s\n", i == 0 ? " (use --input for your own)" : "");
    }
    for (size_t i = 0; i < report->output_count; i++) {
        print_array("output", &report->outputs[i], true);
        putchar('\n');
    }
    if (report->args->output)
        print_line("wrote", printable(report->args->output));
}

static void print_accuracy(const arguments *args, qcc_quantization done, const char *findings)
{
    if (args->budget)
        print_line("budget",
                   format_text("%s dB, met with %.1f dB%s", args->budget, done.sqnr,
                               args->save_qconfig ? "" : " (--save-qconfig keeps the choice)"));
    else if (done.qconfig)
        print_line("mended", format_text("plain int8 was under the floor%s",
                                         args->save_qconfig ? "" : " (--save-qconfig shows how)"));
    if (args->save_qconfig)
        print_line("wrote", printable(args->save_qconfig));
    if (args->report && strcmp(args->report, "-") != 0)
        print_line("wrote", printable(args->report));
    if (findings)
        fputs(findings, stdout);
}

/* ---- The profile. ---- */

enum { FIRST_NUMBER = 4, COLUMNS = 10 };

typedef struct row {
    const char *cells[COLUMNS];
} row;

static const char *shape_text(const qcc_timing *timing)
{
    const char *text = timing->rank ? "" : "-";
    for (int axis = 0; axis < timing->rank; axis++)
        text = format_text("%s%s%lld", text, axis ? "x" : "", (long long)timing->shape[axis]);
    return text;
}

static const char *rate_text(double rate)
{
    return rate > 0 ? format_text("%.1f", rate) : "-";
}

static row kernel_row(const run_report *report, size_t index)
{
    const qcc_kernel *kernel = qcc_program_kernel(report->program, index);
    const qcc_timing *timing = &report->warm.kernels[index];
    name_list others = {0};
    for (const char *const *name = kernel->nodes + 1; *name; name++)
        list_add(&others, printable(*name));
    return (row){{printable(kernel->name), kernel->kind, shape_text(timing),
                  timing->multiply_adds ? timing->algorithm : "-",
                  format_text("%lld", (long long)timing->runs),
                  timing->runs ? time_text(timing->seconds) : "-",
                  format_text("%.1f%%", 100 * kernel_share(&report->warm, index)),
                  rate_text(kernel_gmacs(timing)), rate_text(kernel_gigabytes(timing)),
                  others.count ? format_text("%s (with %s)", kernel->ops, list_text(&others))
                               : kernel->ops}};
}

/* Text goes to the left of its column, and numbers to the right. The last may be any length. */
static void print_table(const row *rows, size_t count)
{
    int widths[COLUMNS] = {0};
    for (size_t r = 0; r < count; r++) {
        for (int c = 0; c < COLUMNS; c++)
            widths[c] = widen_column(widths[c], rows[r].cells[c]);
    }
    for (size_t r = 0; r < count; r++) {
        for (int c = 0; c < COLUMNS - 1; c++)
            printf("%*s  ", c < FIRST_NUMBER ? -widths[c] : widths[c], rows[r].cells[c]);
        puts(rows[r].cells[COLUMNS - 1]);
    }
}

static void print_profile(const run_report *report)
{
    const timings *warm = &report->warm;
    row *rows = allocate(warm->kernel_count + 1, sizeof *rows);
    rows[0] = (row){{"layer", "kernel", "shape", "algorithm", "runs", "median", "share", "GMAC/s",
                     "GB/s", "ops"}};
    for (size_t k = 0; k < warm->kernel_count; k++)
        rows[k + 1] = kernel_row(report, k);
    putchar('\n');
    print_table(rows, warm->kernel_count + 1);
    printf("%s in %s, over %s\n", time_text(warm->kernel_seconds),
           count_text(warm->kernel_count, "kernel"), count_text(warm->runs, "run"));
}

void print_run_summary(const run_report *report)
{
    print_line("model", printable(report->args->model));
    print_line("quantize", quantization_text(report->quantization));
    print_layers(report->program);
    print_kernels(report);
    print_line("weights", size_text(qcc_program_weight_bytes(report->program)));
    print_times(report);
    print_arrays(report);
    print_accuracy(report->args, report->quantization, report->accuracy);
    if (report->args->profile)
        print_profile(report);
}

void print_save_summary(const save_report *report)
{
    if (report->quantization.samples > 0)
        print_line("quantize", quantization_text(report->quantization));
    for (size_t i = 0; i < report->file_count; i++)
        printf("wrote %s (%s)\n", printable(report->files[i].path),
               size_text(report->files[i].bytes));
    print_accuracy(report->args, report->quantization, report->accuracy);
}
