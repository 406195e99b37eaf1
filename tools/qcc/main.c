/* qcc: quantize a model, compile it and run it. See docs/running.md. */
#include "accuracy.h"
#include "bench.h"
#include "bundle.h"
#include "overwrites.h"
#include "progress.h"
#include "report.h"
#include "run.h"
#include "save.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_BAD_USAGE = 2 };

/* What main frees, however far the work got. */
typedef struct handles {
    qcc_options *options, *host_options;
    qcc_model *model;
    qcc_arrays *bundled;
    qcc_program *program;
    progress progress;
} handles;

static void write_log(void *stream, const char *text, size_t size)
{
    fwrite(text, 1, size, stream);
}

static const char *why_uncalibrated(const qcc_model *model)
{
    if (strcmp(qcc_model_quantization(model)->kind, "on-device") == 0)
        return "the model is prepared for on-device quantization, which is dynamic; calibrate the "
               "model that it was made from";
    return "the model is quantized already, or --quantize is not static";
}

/* NULL if the qconfigs had their say. */
static const char *why_unconfigured(const arguments *args, const qcc_quantization *done)
{
    if (strcmp(done->kind, "on-device") == 0)
        return "the model's qconfig was settled when it was prepared for the device";
    if (strcmp(done->kind, "none") == 0 && !args->prepares)
        return "the model is quantized or prepared already, or --quantize is none";
    return NULL;
}

static qcc_status quantize_model(const arguments *args, handles *h)
{
    qcc_error error;
    watch_progress(&h->progress, h->options);
    qcc_status status = h->model
                            ? qcc_model_quantize(h->model, h->options, &error)
                            : qcc_model_load_quantized(args->model, h->options, &h->model, &error);
    clear_progress(&h->progress);
    return check_library(status, &error, args->model);
}

static qcc_status prepare_model(const arguments *args, handles *h)
{
    TRY(args->verify ? verify_model(args, h->model, h->options) : quantize_model(args, h));
    TRY(check_overwrites(args, h->model, NULL));
    const qcc_quantization *done = qcc_model_quantization(h->model);
    if (args->calibrate && !done->samples && strcmp(done->kind, "dynamic") != 0 && !args->report)
        print_note("qcc", "ignoring --calibrate, since %s", why_uncalibrated(h->model));
    if (args->qconfig_count && why_unconfigured(args, done))
        print_note("qcc", "ignoring --qconfig, since %s", why_unconfigured(args, done));
    qcc_error error;
    if (args->save_qconfig)
        TRY(check_library(qcc_model_save(h->model, args->save_qconfig, h->options, &error), &error,
                          args->save_qconfig));
    return QCC_OK;
}

/* Loads the float model, and so does without the cache, if more than quantizing needs it; or for
 * -o, since a cached model has other names for its temporaries, which would change the file. */
static qcc_status load_if_needed(const arguments *args, handles *h)
{
    /* An object's weights are packed for the size of the bundled inputs. A budget reads them. */
    bool feeds_budget = args->budget && !args->calibrate && !args->save;
    bool bundles =
        args->bundle || (args->input_count && (is_standalone(args->save) || feeds_budget));
    bool lacks_data = !args->calibrate && (args->budget || (args->report && !args->input_count));
    if (!bundles && !lacks_data && !args->verify && !args->save)
        return QCC_OK;
    qcc_error error;
    const char *path = args->model;
    TRY(check_library(qcc_model_load(path, h->options, &h->model, &error), &error, path));
    if (bundles)
        return bundle_inputs(args, h->model, h->options);
    return lacks_data && !has_bundled_inputs(args, h->model) ? fail_for_lack_of_data(args) : QCC_OK;
}

static qcc_status process_model(const arguments *args, handles *h)
{
    const char *path = args->model;
    qcc_error error;
    double start = now();
    TRY(check_overwrites(args, NULL, h->options));
    TRY(load_if_needed(args, h));
    TRY(prepare_model(args, h));
    if (args->save)
        return save_model(args, h->model, h->options);

    TRY(check_library(qcc_compile(h->model, h->options, &h->program, &error), &error, path));
    double compile_seconds = now() - start;
    qcc_quantization quantization = *qcc_model_quantization(h->model);
    quantization.kind = format_text("%s", quantization.kind); /* The text must outlive the model. */
    quantization.qconfig = NULL;
    if (args->input_count == 0)
        TRY(check_library(qcc_model_bundled_inputs(h->model, h->options, &h->bundled, &error),
                          &error, path));
    /* Machine code does not need the model, so give its memory back. */
    if (!args->interpret && host_nodes(h->program).count == 0) {
        qcc_model_free(h->model);
        h->model = NULL;
    }
    return run_program(args, h->program, h->bundled, quantization, compile_seconds);
}

static qcc_status execute(int argc, char **argv, handles *h)
{
    arguments args;
    qcc_error error;
    TRY(check_library(qcc_options_new(&h->options, &error), &error, "qcc"));
    TRY(check_library(qcc_options_new(&h->host_options, &error), &error, "qcc"));
    qcc_options_set_log(h->options, write_log, stderr);
    TRY(check_library(qcc_options_set(h->options, "cache", "1", &error), &error, "qcc"));
    TRY(check_library(qcc_options_set(h->options, "lazy-weights", "1", &error), &error, "qcc"));
    TRY(check_library(qcc_options_set(h->host_options, "lazy-weights", "1", &error), &error,
                      "qcc"));
    if (getenv("PERF_BUILDID_DIR")) /* perf sets this for the commands that it starts. */
        TRY(check_library(qcc_options_set(h->options, "perf-map", "1", &error), &error, "qcc"));
    TRY(parse_arguments(argc, argv, h->options, h->host_options, &args));
    if (args.help)
        print_help();
    else if (args.version)
        printf("qcc %s\n", qcc_version());
    else
        return process_model(&args, h);
    return QCC_OK;
}

/* A reader that stops early, as head does, has what it wanted. A full disk is an error. */
static qcc_status flush_output(void)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return QCC_OK;
    return fail(QCC_IO_ERROR, "qcc", "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    /* Writes then fail instead of ending the process, which could leave a temporary file behind. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    handles h = {0};
    qcc_status status = execute(argc, argv, &h);
    if (status == QCC_OK)
        status = flush_output();
    qcc_program_free(h.program);
    qcc_arrays_free(h.bundled);
    qcc_model_free(h.model);
    qcc_options_free(h.options);
    qcc_options_free(h.host_options);
    release_memory();
    if (status == QCC_BAD_USAGE)
        return EXIT_BAD_USAGE;
    return status == QCC_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
