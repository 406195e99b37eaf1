/* qcc-opt: reads a model, runs the passes that it is told to, and prints the IR. */
#include "frontend/model.h"
#include "ir/print.h"
#include "passes/partition/block.h"
#include "passes/pass.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const char usage[] =
    "usage: qcc-opt MODEL [options]\n"
    "  --passes=A,B,...          run these passes on each method of the root module\n"
    "  --method=NAME             on this method alone\n"
    "  --qconfig=[NAME=]PRESET   how to quantize all layers, or those named\n"
    "  --quantize=dynamic|static whether insert-observers observes activations too\n"
    "  --block=WHAT              keep on the host: a position, node:NAME or op:NAME\n"
    "  --elide                   print large tensors as \"...\"\n"
    "  --list-passes             show each pass, and what it does\n"
    "  --help                    show this text\n"
    "  --version                 show the version\n";

typedef struct tool {
    int argc;
    char **argv;
    ir_arena *arena;
    qcc_error error;
    const char *method;
    IR_LIST(const pass *) passes;
    pass_options options;
    pass_blocks blocks;
    ir_print_options printing;
    bool done;
} tool;

static qcc_status add_passes(tool *t, char *names)
{
    for (char *name; (name = strsep(&names, ","));) {
        const pass *found;
        if (!*name)
            continue;
        RT_TRY(pass_find(name, &found, &t->error));
        IR_PUSH(t->arena, t->passes, found);
    }
    return QCC_OK;
}

static void list_passes(void)
{
    for (const pass *const *p = pass_all; *p; p++)
        printf("%-22s%s\n", (*p)->name, (*p)->doc);
}

static qcc_status set_quantize(tool *t, const char *mode)
{
    t->options.observe_activations = strcmp(mode, "static") == 0;
    if (t->options.observe_activations || strcmp(mode, "dynamic") == 0)
        return QCC_OK;
    return rt_fail(&t->error, QCC_BAD_USAGE, "qcc-opt",
                   "expected dynamic or static for --quantize, found '%s'", mode);
}

static qcc_status take_option(tool *t, int option)
{
    switch (option) {
    case 'p': return add_passes(t, optarg);
    case 'q': return pass_add_qconfig(t->arena, &t->options.qconfigs, optarg, &t->error);
    case 'Q': return set_quantize(t, optarg);
    case 'b': return pass_add_block(t->arena, &t->blocks, optarg, &t->error);
    case 'm': t->method = optarg; return QCC_OK;
    case 'e': t->printing.elide = true; return QCC_OK;
    case 'l': list_passes(); break;
    case 'h': fputs(usage, stdout); break;
    case 'v': puts("qcc-opt " QCC_VERSION); break;
    default:
        return rt_fail(&t->error, QCC_BAD_USAGE, "qcc-opt", "cannot make sense of '%s'\n%s",
                       t->argv[optind - 1], usage);
    }
    t->done = true;
    return QCC_OK;
}

static qcc_status parse_arguments(tool *t)
{
    static const struct option options[] = {
        {"block", required_argument, NULL, 'b'},   {"passes", required_argument, NULL, 'p'},
        {"qconfig", required_argument, NULL, 'q'}, {"quantize", required_argument, NULL, 'Q'},
        {"method", required_argument, NULL, 'm'},  {"elide", no_argument, NULL, 'e'},
        {"list-passes", no_argument, NULL, 'l'},   {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},       {0},
    };
    opterr = 0;
    for (int option; (option = getopt_long(t->argc, t->argv, "h", options, NULL)) != -1;)
        RT_TRY(take_option(t, option));
    IR_PUSH(t->arena, t->passes, NULL);
    if (t->done || optind == t->argc - 1)
        return QCC_OK;
    return rt_fail(&t->error, QCC_BAD_USAGE, "qcc-opt", "expected one model\n%s", usage);
}

static qcc_status transform(tool *t, ir_module *module)
{
    ir_method *only = NULL;
    if (t->method)
        RT_TRY(pass_find_entry(module, t->method, &only));
    int count = module->methods.count; /* Passes may add more. */
    for (int i = 0; i < count; i++)
        if (!only || module->methods.items[i] == only)
            RT_TRY(pass_run(t->passes.items, module->methods.items[i], &t->options));
    return QCC_OK;
}

static qcc_status load(void *path, ir_context *ctx, ir_module **out)
{
    return fe_load_model(ctx, path, out);
}

static qcc_status run(void *data)
{
    tool *t = data;
    RT_TRY(parse_arguments(t));
    if (t->done)
        return QCC_OK;
    ir_module *module;
    pass_loading loading = {load, t->argv[optind], t->method, t->blocks};
    RT_TRY(pass_load_for_host(ir_context_new(t->arena, &t->error), &loading, &module));
    RT_TRY(transform(t, module));
    ir_text text = {t->arena};
    ir_print_module(&text, module, &t->printing);
    if (fputs(ir_string(&text), stdout) == EOF || fflush(stdout) == EOF)
        return rt_fail(&t->error, QCC_IO_ERROR, "qcc-opt", "cannot write the output");
    return QCC_OK;
}

int main(int argc, char **argv)
{
    tool t = {argc, argv, ir_arena_root((rt_allocator){0})};
    qcc_status status = t.arena ? ir_protect(t.arena, run, &t, &t.error) : rt_no_memory(&t.error);
    ir_arena_free(t.arena);
    if (status == QCC_OK)
        return 0;
    fprintf(stderr, "%s\n", t.error.message);
    return status == QCC_BAD_USAGE ? 2 : 1;
}
