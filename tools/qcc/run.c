#include "run.h"

#include "accuracy.h"
#include "arrays.h"
#include "report.h"

#include <string.h>

/* A run this slow is not repeated just to show its warm time. */
#define SLOW_RUN_SECONDS 3.0

/* The library knows inputs only by name, so the message needs to say where they came from. */
static qcc_status check_run(const run_report *report, qcc_status status, const qcc_error *error)
{
    const inputs *in = report->in;
    check_library(status, error, report->args->model);
    if (status != QCC_BAD_DATA)
        return status;
    name_list list = {0};
    for (size_t i = 0; i < in->count; i++)
        list_add(&list, format_text("%s: %s", in->arrays[i].name, array_type(&in->arrays[i])));
    if (in->file_count > 0)
        print_note(input_paths(in), "the inputs came from here: %s", list_text(&list));
    else if (in->bundled)
        print_note(report->args->model, "the inputs were the bundled ones: %s", list_text(&list));
    else if (in->count > 0)
        print_note("qcc", "the inputs were random (%s); give --input, or set sizes with --dim",
                   list_text(&list));
    return status;
}

static void collect_outputs(const qcc_context *context, run_report *report)
{
    while (qcc_context_output(context, report->output_count))
        report->output_count++;
    report->outputs = allocate(report->output_count, sizeof *report->outputs);
    for (size_t i = 0; i < report->output_count; i++)
        report->outputs[i] = *qcc_context_output(context, i);
}

/* Detaches an output from the context, whose next run will overwrite it. */
static void keep_preview(qcc_array *output)
{
    size_t count = element_count(output), size = qcc_dtype_size(output->dtype);
    void *preview = allocate(PREVIEW_LENGTH, size);
    if (count > 0)
        memcpy(preview, output->data, (count < PREVIEW_LENGTH ? count : PREVIEW_LENGTH) * size);
    output->data = preview;
}

/* Outputs are those of the first run, since a method that writes attributes may give others next.
 */
static qcc_status run_first(qcc_context *context, run_report *report)
{
    const char *path = report->args->output;
    qcc_error error;
    TRY(check_run(report, time_run(context, report->in, &report->first_run_seconds, &error),
                  &error));
    collect_outputs(context, report);
    if (path)
        TRY(check_library(qcc_arrays_save(path, report->outputs, report->output_count, &error),
                          &error, path));
    for (size_t i = 0; i < report->output_count; i++)
        keep_preview(&report->outputs[i]);
    return QCC_OK;
}

static qcc_status run_warm(qcc_context *context, run_report *report)
{
    qcc_error error;
    if (report->args->bench || report->args->profile)
        return check_run(report, time_many_runs(context, report->in, &report->warm, &error),
                         &error);

    /* Nobody asked for these runs, so they may fail, as in a method that uses up an attribute. */
    if (report->first_run_seconds < SLOW_RUN_SECONDS)
        report->warm = time_few_runs(context, report->in);
    return QCC_OK;
}

static qcc_status run_and_report(qcc_context *context, run_report *report)
{
    report->threads = qcc_context_threads(context);
    TRY(run_first(context, report));
    TRY(run_warm(context, report));
    report->peak_rss_mb = peak_rss_mb();
    TRY(measure_program(report->args, report->program, report->in, report->quantization,
                        &report->accuracy));
    (report->args->json ? print_run_json : print_run_summary)(report);
    return QCC_OK;
}

qcc_status run_program(const arguments *args, const qcc_program *program, const qcc_arrays *bundled,
                       qcc_quantization quantization, double compile_seconds)
{
    inputs in;
    qcc_context *context = NULL;
    qcc_error error;
    run_report report = {args, program, .quantization = quantization, .in = &in,
                         .compile_seconds = compile_seconds};
    qcc_status status = gather_inputs(args, program, bundled, &in);
    if (status == QCC_OK)
        status = check_library(qcc_context_new(program, &context, &error), &error, args->model);
    if (status == QCC_OK)
        status = run_and_report(context, &report);
    qcc_context_free(context);
    free_inputs(&in);
    return status;
}
