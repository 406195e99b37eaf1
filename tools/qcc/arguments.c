#include "arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

typedef enum action {
    FORWARD, /* Only the library cares. */
    DISABLE, /* Only the library cares, and its option is set to "0". */
    TARGET,  /* Only the library cares, and only for the final code. */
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

typedef struct flag {
    const char *name;
    const char *value;   /* As the help shows it; NULL for a switch. */
    const char *setting; /* The library's option, if it has one. */
    action action;
    const char *help;
} flag;

static const flag table[] = {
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
     "default, compact, int4, float, default_dynamic, per_channel_dynamic,\n"
     "minmax, moving_average, histogram, percentile, default_static, x86,\n"
     "qnnpack; or a .qconfig file of such choices"},
    {"--skip-pass", "PASS", "skip-pass", FORWARD, "leave out a pass that wins accuracy, or all"},
    {"--min-sqnr", "DB", "min-sqnr", BUDGET,
     "keep layers in float until every output reaches this\n"
     "signal-to-noise ratio on --calibrate, or else --input"},
    {"--save-qconfig", "FILE", NULL, SAVE_QCONFIG, "write that choice to a .qconfig file"},
    {"--report", "FILE", NULL, REPORT,
     "write each layer's error to .html, .txt or .json;\n"
     "'-' prints it"},
    {"--method", "NAME", "method", FORWARD, "the entry method (default: forward)"},
    {"--outputs", "NAME,...", "outputs", FORWARD, "cut an ONNX model, to give these values"},
    {"--dim", "NAME=N", "dim", TARGET, "fix a named dimension, or bound it with 'NAME<=N'"},
    {"--seed", "N|input", "seed", FORWARD,
     "the seed of the model's random numbers (default: 0),\n"
     "or make it an input, for new numbers in each run"},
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
    {"--context", "N", "context", FORWARD, "compile a decoder, for sequences of up to N tokens"},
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
    for (const flag *o = table; o < table + COUNT(table); o++) {
        const char *joint = is_long(o->name) ? "=" : " ";
        print_option(o->value ? format_text("%s%s%s", o->name, joint, o->value) : o->name, o->help);
    }
    puts("\n--qconfig, --skip-pass, --outputs, --dim, --block, --input and --print-after\n"
         "may be repeated.\n"
         "Exit status: 0 on success, 1 for a bad model or data, 2 for bad usage.");
}

static qcc_status set_option(qcc_options *options, const char *setting, const char *value)
{
    qcc_error error;
    return check_library(qcc_options_set(options, setting, value, &error), &error, "qcc");
}

static qcc_status apply(arguments *out, const flag *o, const char *value)
{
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

static const flag *find_flag(const char *name, size_t length)
{
    for (const flag *o = table; o < table + COUNT(table); o++)
        if (strlen(o->name) == length && strncmp(name, o->name, length) == 0)
            return o;
    return NULL;
}

/* The table's long flags, for getopt_long. */
static const struct option *long_options(void)
{
    struct option *options = allocate(COUNT(table) + 1, sizeof *options), *next = options;
    for (const flag *o = table; o < table + COUNT(table); o++)
        if (is_long(o->name))
            *next++ = (struct option){.name = o->name + 2,
                                      .has_arg = o->value ? required_argument : no_argument};
    return options;
}

static qcc_status set_model(arguments *out, const char *path)
{
    if (out->model)
        return fail_usage("expected one model, found '%s' and '%s'", out->model, path);
    out->model = path;
    return QCC_OK;
}

static qcc_status set_level(arguments *out, const char *level)
{
    if (level && (level[1] || !strchr("012", level[0])))
        return fail_usage("expected -O0, -O1 or -O2, found '-O%s'", level);
    return set_option(out->options, "optimize", level ? level : "2");
}

/* Takes a flag that getopt_long found in `word`. It would accept abbreviations, which a later flag
 * could make ambiguous, so the name is looked up as it was spelt. */
static qcc_status take_flag(arguments *out, const char *word, bool is_well_formed)
{
    size_t length = strcspn(word, "=");
    const flag *o = find_flag(word, length);
    if (!o)
        return fail_usage("unknown option '%.*s'; qcc --help lists them", (int)length, word);
    if (!o->value)
        return is_well_formed ? apply(out, o, "1") : fail_usage("%s takes no value", o->name);
    const char *value = word[length] ? word + length + 1 : optarg;
    if (!is_well_formed || !*value || (!word[length] && is_long(value)))
        return fail_usage("%s needs a value: %s %s", o->name, o->name, o->value);
    return apply(out, o, value);
}

static qcc_status take_words(arguments *out, int argc, char **argv)
{
    enum { OPERAND = 1 };
    const struct option *options = long_options();
    while (optind < argc && !out->help && !out->version) {
        const char *word = argv[optind];
        /* '-' keeps the words in order, and ':' leaves the messages to us. */
        int found = getopt_long(argc, argv, "-:hO::o:", options, NULL);
        if (found == -1) /* After "--", all that is left are operands. */
            break;
        if (found == OPERAND && word[0] != '-')
            TRY(set_model(out, word));
        else if (found == 'O')
            TRY(set_level(out, optarg));
        else
            TRY(take_flag(out, strcmp(word, "-h") == 0 ? "--help" : word,
                          found != '?' && found != ':'));
    }
    for (; optind < argc && !out->help && !out->version; optind++)
        TRY(set_model(out, argv[optind]));
    return QCC_OK;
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
    TRY(take_words(out, argc, argv));
    return out->help || out->version ? QCC_OK : check_combination(out);
}
