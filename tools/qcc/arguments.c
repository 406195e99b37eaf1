#include "arguments.h"

#include <stdio.h>
#include <string.h>

typedef enum action {
    FORWARD, /* Only the library cares. */
    DISABLE, /* Likewise, and it is told "0". */
    TARGET,  /* Likewise, and only for the final code. */
    CALIBRATE,
    BUDGET,
    MODE,
    QCONFIG,
    SAVE_QCONFIG,
    REPORT,
    IMAGE,
    INPUT,
    BUNDLE,
    OUTPUT,
    SAVE,
    INTERPRET,
    VERIFY,
    BENCH,
    PROFILE,
    JSON,
    HELP,
    VERSION
} action;

typedef struct option {
    const char *name;
    const char *value;   /* As the help shows it; NULL for a switch. */
    const char *setting; /* The library's option, if it has one. */
    action action;
    const char *help;
} option;

static const option table[] = {
    {"--quantize", "MODE", "quantize", MODE,
     "auto (the default), none, dynamic, static,\n"
     "prepare-on-device or on-device"},
    {"--calibrate", "DATA", "calibrate", CALIBRATE,
     "samples for static quantization: .npz or .npy,\n"
     "or a folder of those or of images"},
    {"--image-size", "N|HxW", "image-size", IMAGE,
     "scale and crop images (default: the model's size)"},
    {"--image-normalize", "NAME", "image-normalize", IMAGE,
     "the pixels that the model takes: imagenet, clip, caffe,\n"
     "0..1, -1..1 or 0..255 (default: as its preprocessing file says)"},
    {"--image-mean", "R,G,B", "image-mean", IMAGE, "or subtract this from pixels of 0 to 1,"},
    {"--image-std", "R,G,B", "image-std", IMAGE, "and then divide by this"},
    {"--image-channels", "ORDER", "image-channels", IMAGE, "rgb or bgr"},
    {"--qconfig", "[NAME=]PRESET", "qconfig", QCONFIG,
     "how to quantize all layers, or those under NAME:\n"
     "default, compact, float, default_dynamic, per_channel_dynamic, minmax,\n"
     "moving_average, histogram, percentile, default_static, x86, qnnpack;\n"
     "or a .qconfig file of such choices"},
    {"--skip-pass", "PASS", "skip-pass", FORWARD, "leave out a pass that wins accuracy, or all"},
    {"--min-sqnr", "DB", "min-sqnr", BUDGET,
     "keep layers in float until every output reaches this\n"
     "signal-to-noise ratio on --calibrate, or else --input"},
    {"--save-qconfig", "FILE", NULL, SAVE_QCONFIG, "write that choice to a .qconfig file"},
    {"--report", "FILE", NULL, REPORT,
     "write each layer's error to .html, .txt or .json;\n"
     "'-' prints it"},
    {"--method", "NAME", "method", FORWARD, "the entry method (default: forward)"},
    {"--dim", "NAME=N", "dim", TARGET, "fix a named dimension, or bound it with 'NAME<=N'"},
    {"--block", "WHAT", "block", FORWARD, "keep on the host: a position, node:NAME or op:NAME"},
    {"--input", "[NAME=]FILE", NULL, INPUT,
     "read inputs from .npz, .npy or an image\n"
     "(default: the bundled inputs, else random ones)"},
    {"--bundle-inputs", NULL, NULL, BUNDLE, "store --input in the model that -o writes"},
    {"--output", "FILE", NULL, OUTPUT, "write the outputs to .npz or .npy"},
    {"-o", "FILE", NULL, SAVE,
     "write .qmod, .qir, .onnx, .ll, .s, .ptx, .o or .so\n"
     "instead of running"},
    {"--threads", "N", "threads", FORWARD, "threads for a run (default: the usable cores)"},
    {"--device", "NAME", "device", TARGET,
     "cpu (the default), or cuda or cuda:N for an NVIDIA GPU"},
    {"--cpu", "NAME", "cpu", TARGET,
     "LLVM's name of a CPU, or a GPU's such as sm_80\n"
     "(default: this machine's)"},
    {"--target", "TRIPLE", "target", TARGET, "LLVM's target triple (default: this machine)"},
    {"--no-winograd", NULL, "winograd", DISABLE, "save memory, at some cost to 3x3 convolutions"},
    {"--map-weights", NULL, "map-weights", FORWARD,
     "save memory by leaving weights in their files"},
    {"--no-cache", NULL, "cache", DISABLE, "neither read nor write the cache of compiled models"},
    {"--cache-dir", "DIR", "cache-dir", FORWARD, "its folder (default: ~/.cache/qcc/compiled)"},
    {"--cache-size", "MB", "cache-size", FORWARD, "its greatest size (default: 4000)"},
    {"--interpret", NULL, "interpret", INTERPRET, "run on the reference interpreter"},
    {"--verify", NULL, NULL, VERIFY, "check that each pass, and the code, keeps the outputs"},
    {"--print-after", "PASS", "print-after", FORWARD, "show the IR after a pass, or after all"},
    {"--bench", NULL, NULL, BENCH, "time runs for about a second"},
    {"--profile", NULL, "profile", PROFILE, "time each kernel"},
    {"--perf-map", NULL, "perf-map", FORWARD,
     "name the kernels for perf (default: if perf runs qcc)"},
    {"--json", NULL, NULL, JSON, "print one JSON object instead of the summary"},
    {"--help", NULL, NULL, HELP, "show this text"},
    {"--version", NULL, NULL, VERSION, "show the version"},
};

#define USAGE "usage: qcc MODEL [options]"

static bool is_long(const char *word)
{
    return strncmp(word, "--", 2) == 0;
}

static void print_option(const char *spelling, const char *help)
{
    while (*help) {
        int length = (int)strcspn(help, "\n");
        printf("  %-24s %.*s\n", spelling, length, help);
        help += length + (help[length] != '\0');
        spelling = "";
    }
}

void print_help(void)
{
    puts(USAGE "\n\n"
               "Quantizes a .qir, .onnx or .qmod model to int8, compiles it and runs it.\n");
    print_option("-O0, -O1, -O2", "how hard to optimize (default: -O2)");
    for (const option *o = table; o < table + COUNT(table); o++) {
        const char *joint = is_long(o->name) ? "=" : " ";
        print_option(o->value ? format_text("%s%s%s", o->name, joint, o->value) : o->name, o->help);
    }
    puts("\n--qconfig, --skip-pass, --dim, --block, --input and --print-after may be repeated.\n"
         "Exit status: 0 on success, 1 for a bad model or data, 2 for bad usage.");
}

typedef struct parser {
    char **next; /* Ends with NULL. */
    arguments *out;
} parser;

static qcc_status set_option(qcc_options *options, const char *setting, const char *value)
{
    qcc_error error;
    return check_library(qcc_options_set(options, setting, value, &error), &error, "qcc");
}

static qcc_status apply(const parser *p, const option *o, const char *value)
{
    arguments *out = p->out;
    switch (o->action) {
    case FORWARD:
    case TARGET: break;
    case BUDGET: out->budget = value; break;
    case MODE: out->prepares = strcmp(value, "prepare-on-device") == 0; break;
    case QCONFIG: out->qconfig_count++; break;
    case SAVE_QCONFIG: out->save_qconfig = value; break;
    case REPORT: out->report = value; break;
    case DISABLE: value = "0"; break;
    case CALIBRATE: out->calibrate = value; break;
    case IMAGE: out->image_option = o->name; break;
    case INPUT: out->inputs[out->input_count++] = value; break;
    case BUNDLE: out->bundle = true; break;
    case OUTPUT: out->output = value; break;
    case SAVE: out->save = value; break;
    case INTERPRET: out->interpret = true; break;
    case VERIFY: out->verify = true; break;
    case BENCH: out->bench = true; break;
    case PROFILE: out->profile = true; break;
    case JSON: out->json = true; break;
    case HELP: out->help = true; break;
    case VERSION: out->version = true; break;
    }
    if (o->setting)
        TRY(set_option(out->options, o->setting, value));
    return o->setting && o->action != TARGET ? set_option(out->host_options, o->setting, value)
                                             : QCC_OK;
}

/* `value` is what followed '=' in the same word, or NULL. */
static qcc_status take_value(parser *p, const option *o, const char *value)
{
    if (!o->value)
        return value ? fail_usage("%s takes no value", o->name) : apply(p, o, "1");
    if (!value && *p->next && !is_long(*p->next))
        value = *p->next++;
    if (!value || !*value)
        return fail_usage("%s needs a value: %s %s", o->name, o->name, o->value);
    return apply(p, o, value);
}

static qcc_status parse_option(parser *p, const char *word)
{
    if (word[1] == 'O') {
        if (word[2] && (word[3] || !strchr("012", word[2])))
            return fail_usage("expected -O0, -O1 or -O2, found '%s'", word);
        return set_option(p->out->options, "optimize", word[2] ? word + 2 : "2");
    }
    if (strcmp(word, "-h") == 0)
        word = "--help";
    size_t length = strcspn(word, "=");
    for (const option *o = table; o < table + COUNT(table); o++) {
        if (strlen(o->name) == length && strncmp(word, o->name, length) == 0)
            return take_value(p, o, word[length] ? word + length + 1 : NULL);
    }
    return fail_usage("unknown option '%.*s'; qcc --help lists them", (int)length, word);
}

static qcc_status check_accuracy_files(const arguments *args)
{
    const char *report = args->report, *qconfig = args->save_qconfig;
    if (report && strcmp(report, "-") != 0 && !has_extension(report, ".html") &&
        !has_extension(report, ".txt") && !has_extension(report, ".json"))
        return fail_usage("--report: expected a .html, .txt or .json file, or '-', found '%s'",
                          report);
    if (qconfig && !has_extension(qconfig, ".qconfig"))
        return fail_usage("--save-qconfig: expected a .qconfig file, found '%s'", qconfig);
    return QCC_OK;
}

static qcc_status check_combination(const arguments *args)
{
    if (!args->model)
        return fail_usage("no model given\n" USAGE "; qcc --help lists the options");
    const char *needs_run = args->output    ? "--output"
                            : args->bench   ? "--bench"
                            : args->profile ? "--profile"
                                            : NULL;
    if (args->save && needs_run)
        return fail_usage("%s needs a run, but -o writes the model instead of running it",
                          needs_run);
    if (args->bundle &&
        (!args->input_count || !args->save ||
         !(has_extension(args->save, ".qmod") || has_extension(args->save, ".qir"))))
        return fail_usage("--bundle-inputs needs --input, and -o with a .qmod or .qir file");
    if (args->image_option && !args->calibrate && !args->input_count)
        return fail_usage("%s needs images, from --calibrate or --input", args->image_option);
    if (args->profile && args->interpret)
        return fail_usage("--profile times kernels, but with --interpret there are none");
    if (args->output && !has_extension(args->output, ".npz") &&
        !has_extension(args->output, ".npy"))
        return fail_usage("--output: expected a .npz or .npy file, found '%s'; -o writes the model",
                          args->output);
    return check_accuracy_files(args);
}

qcc_status parse_arguments(int argc, char **argv, qcc_options *options, qcc_options *host_options,
                           arguments *out)
{
    *out = (arguments){.options = options,
                       .host_options = host_options,
                       .inputs = (const char **)allocate((size_t)argc, sizeof *out->inputs)};
    parser p = {argv + (argc > 0), out};
    bool options_ended = false;
    while (*p.next && !out->help && !out->version) {
        const char *word = *p.next++;
        if (options_ended || word[0] != '-') {
            if (out->model)
                return fail_usage("expected one model, found '%s' and '%s'", out->model, word);
            out->model = word;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else {
            TRY(parse_option(&p, word));
        }
    }
    return out->help || out->version ? QCC_OK : check_combination(out);
}
