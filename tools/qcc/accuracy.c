#include "accuracy.h"

#include "progress.h"
#include "save.h"

#include <math.h>
#include <string.h>

/* The float model is loaded again only now, so that it adds to no time or peak that is reported. */
static qcc_status measure(const arguments *args, qcc_options *options, const qcc_program *program,
                          const inputs *in, qcc_accuracy **out, qcc_error *error)
{
    qcc_model *original;
    TRY(qcc_model_load(args->model, options, &original, error));
    bool prefers_inputs = in->file_count > 0 || (in->bundled && !args->calibrate);
    progress shown = {0};
    watch_progress(&shown, options);
    qcc_status status = qcc_measure(original, program, options, prefers_inputs ? in->arrays : NULL,
                                    prefers_inputs ? in->count : 0,
                                    args->report ? QCC_MEASURE_LAYERS : 0, out, error);
    clear_progress(&shown);
    qcc_options_set_progress(options, NULL, NULL);
    qcc_model_free(original);
    return status;
}

/* Nobody asked for the summary's figures, so a run that went well does not fail for them. */
static qcc_status check_measuring(const arguments *args, qcc_status status, const qcc_error *error)
{
    if (args->report || status == QCC_OK)
        return check_library(status, error, args->model);
    const char *cause = error->message, *next;
    while ((next = strstr(cause, "error: ")))
        cause = next + strlen("error: ");
    print_note(args->model, "accuracy was not measured: %s",
               printable(format_text("%.*s", (int)strcspn(cause, "\n"), cause)));
    return QCC_OK;
}

static const char *decibels_text(const qcc_output_accuracy *output)
{
    if (output->column_sqnr < output->sqnr)
        return format_text("%.1f dB, %.1f by column", output->sqnr, output->column_sqnr);
    return format_text("%.1f dB", output->sqnr);
}

static void warn(const arguments *args, const qcc_accuracy *accuracy)
{
    const qcc_output_accuracy *output;
    for (size_t i = 0; (output = qcc_accuracy_output(accuracy, i)); i++)
        if (isnan(output->sqnr))
            print_warning(args->model, "output '%s' %s", printable(output->name), output->warning);
        else if (output->warning)
            print_warning(args->model, "output '%s' %s (%s)%s", printable(output->name),
                          output->warning, decibels_text(output),
                          args->report ? "" : "; --report finds the layers, --min-sqnr mends them");
}

static qcc_status write_findings(const arguments *args, qcc_accuracy *accuracy,
                                 const char **findings)
{
    qcc_error error;
    const char *text;
    bool to_file = args->report && strcmp(args->report, "-") != 0;
    if (to_file)
        TRY(check_library(qcc_accuracy_save(accuracy, args->report, &error), &error, args->report));
    TRY(check_library(qcc_accuracy_text(accuracy, args->json ? "json" : "txt", &text, &error),
                      &error, args->model));
    /* In the text, an empty line parts the outputs from the layers. */
    const char *end = to_file ? strstr(text, "\n\n") : NULL;
    *findings = end ? format_text("%.*s\n", (int)(end - text), text) : format_text("%s", text);
    return QCC_OK;
}

static qcc_status examine(const arguments *args, qcc_options *options, const qcc_program *program,
                          const inputs *in, const char **findings)
{
    qcc_error error;
    qcc_accuracy *accuracy = NULL;
    TRY(check_measuring(args, measure(args, options, program, in, &accuracy, &error), &error));
    if (!accuracy)
        return QCC_OK;
    warn(args, accuracy);
    qcc_status status = write_findings(args, accuracy, findings);
    qcc_accuracy_free(accuracy);
    return status;
}

static bool is_wanted(const arguments *args, qcc_quantization done, bool has_inputs)
{
    bool has_samples = args->calibrate && strcmp(done.kind, "on-device") != 0;
    return args->report || (strcmp(done.kind, "none") != 0 && (has_inputs || has_samples));
}

qcc_status measure_program(const arguments *args, const qcc_program *program, const inputs *in,
                           qcc_quantization done, const char **findings)
{
    *findings = NULL;
    if (!is_wanted(args, done, in->file_count > 0 || in->bundled))
        return QCC_OK;
    return examine(args, args->options, program, in, findings);
}

bool has_bundled_inputs(const arguments *args, qcc_model *model)
{
    qcc_arrays *bundled = NULL;
    qcc_model_bundled_inputs(model, args->options, &bundled, NULL);
    bool found = bundled != NULL;
    qcc_arrays_free(bundled);
    return found;
}

qcc_status measure_model(const arguments *args, qcc_model *model, const char **findings)
{
    *findings = NULL;
    bool reads_inputs =
        args->input_count > 0 && (args->bundle || args->report || is_standalone(args->save));
    if (!is_wanted(args, *qcc_model_quantization(model),
                   reads_inputs || has_bundled_inputs(args, model)))
        return QCC_OK;
    qcc_error error;
    qcc_program *program;
    TRY(check_measuring(args, qcc_compile(model, args->host_options, &program, &error), &error));
    inputs in = {0};
    qcc_status status = program && reads_inputs ? gather_inputs(args, program, NULL, &in) : QCC_OK;
    if (program && status == QCC_OK)
        status = examine(args, args->host_options, program, &in, findings);
    free_inputs(&in);
    qcc_program_free(program);
    return status;
}

qcc_status fail_for_lack_of_data(const arguments *args)
{
    if (!args->budget)
        return fail_usage("--report needs real data, from --input or --calibrate");
    /* The budget reads --input as bundled inputs, which -o would write. */
    if (args->save)
        return fail_usage("with -o, --min-sqnr needs real data from --calibrate, not --input; add "
                          "--quantize=dynamic to keep the model dynamic");
    return fail_usage("--min-sqnr needs real data, from --input or --calibrate");
}
