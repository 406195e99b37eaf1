/* Random models go through every pass and engine, and keep their answers. They reach the
 * combinations of ops, sizes and values that nobody thought to write down.
 *
 * QCC_GRAPHS=FIRST:END tries that range of seeds. */
#include "frontend/qir/qir.h"
#include "frontend/qmod.h"
#include "ir/copy/clone.h"
#include "ir/interpreter/interpret.h"
#include "ir/region.h"
#include "passes/check.h"
#include "passes/compare.h"
#include "passes/partition/block.h"
#include "passes/pipelines.h"
#include "passes/quantize/observe/observers.h"
#include "passes/self_quantizing/helpers.h"
#include "tests/random/generator/generator.h"
#include "tests/support/trial.h"

#include <stdio.h>
#include <stdlib.h>

enum { USUAL_GRAPHS = 120, USUAL_GRAPHS_UNDER_ASAN = 40, LONG_GRAPHS = 500 };

#define PASSES(...) ((const pass *const[]){__VA_ARGS__, NULL})

static gen_model *model;
static const char *source; /* Its text. */

static void expect(bool condition, const char *cause)
{
    if (condition)
        return;
    fputs(source, stderr);
    for (int i = 0; i < model->examples.count; i++)
        fprintf(stderr, "[%s] ", test_dims_text(model->examples.items[i]));
    fprintf(stderr, "\n%s\n", cause);
    ck_abort_msg("%.500s", cause);
}

static void expect_ok(qcc_status status)
{
    expect(status == QCC_OK, test_error.message);
}

static ir_method *forward_of(const ir_module *module)
{
    return ir_find_method(module, "forward");
}

/* On the examples; the attributes stay as they were. */
static qcc_status interpret(const ir_method *method, rt_tensor ***results)
{
    ir_arena *state = ir_arena_new(test_ctx->arena);
    pass_keep_state(state, method->owner);
    *results = IR_ARRAY(test_ctx->arena, rt_tensor *, method->graph->last->arg_count);
    qcc_status status = ir_interpret(method, model->examples.items, test_ctx->arena, *results);
    ir_arena_free(state);
    return status;
}

static void expect_same_results(const ir_method *a, const ir_method *b, const char *cause)
{
    rt_tensor **expected, **found;
    qcc_status status = interpret(a, &expected);
    expect(interpret(b, &found) == status, cause);
    for (int i = 0; status == QCC_OK && i < a->graph->last->arg_count; i++)
        expect(pass_first_difference(expected[i], found[i]) < 0, cause);
}

/* ---- Text and files ---- */

static void check_printing(const ir_module *module)
{
    const char *text = test_print(module);
    ir_module *parsed;
    expect_ok(fe_parse_qir(test_ctx, "printed.qir", text, strlen(text), &parsed));
    expect(strcmp(test_print(parsed), text) == 0, "parsing changes the text");
    expect_same_results(forward_of(module), forward_of(parsed), "parsing changes a result");
}

static fe_chunk qmod_of(const ir_module *module)
{
    fe_file file;
    expect_ok(fe_qmod_file(test_ctx->arena, module, "saved.qmod", &file));
    ir_text bytes = {test_ctx->arena};
    for (size_t i = 0; i < file.count; i++)
        ir_write(&bytes, file.chunks[i].data, file.chunks[i].size);
    return (fe_chunk){ir_string(&bytes), bytes.size};
}

static void check_saving(const ir_module *module)
{
    fe_chunk saved = qmod_of(module);
    ir_module *loaded;
    expect_ok(fe_read_qmod(test_ctx, "saved.qmod", saved, &loaded));
    fe_chunk again = qmod_of(loaded);
    expect(again.size == saved.size && memcmp(again.data, saved.data, saved.size) == 0,
           "loading changes the file");
    expect_same_results(forward_of(module), forward_of(loaded), "loading changes a result");
}

/* ---- Passes ---- */

static qcc_status run_watched(const pass *const *passes, ir_method *method, pass_options options)
{
    ir_arena *arena = ir_arena_new(test_ctx->arena);
    qcc_status status = pass_start_checking(arena, method, model->examples.items, &options);
    if (status == QCC_OK)
        status = pass_run(passes, method, &options);
    ir_arena_free(arena);
    return status;
}

/* Which leaves that observer with no range. */
static bool observes_an_empty_tensor(const ir_method *method)
{
    IR_EACH_NESTED_NODE (n, method->graph) {
        if (!pass_observer_of(n))
            continue;
        ir_dim count = ir_shape_count(test_ctx, ir_shape_of(ir_result(n, 0)));
        /* A size that the run binds has no value here, but may have been 0. */
        if (ir_dim_substitute(test_ctx, count, &model->sizes)->low <= 0)
            return true;
    }
    return false;
}

/* An observer has no range then; and a mean that has become a pool refuses an empty image. */
static bool fails_for_emptiness(const ir_method *method)
{
    if (strstr(test_error.message, "has seen no finite value"))
        return observes_an_empty_tensor(method);
    return strstr(test_error.message, "avg_pool2d") &&
           strstr(test_error.message, "size to be at least 1, found 0");
}

/* Extreme values make any change of rounding a large one, so only the exact passes are held to a
 * wild model's results. Returns false if one of the others refuses it, or makes it fail. */
static bool run_passes(const pass *const *passes, ir_method *method, const pass_options *options)
{
    if (!model->wild) {
        qcc_status status = run_watched(passes, method, *options);
        expect(status == QCC_OK || fails_for_emptiness(method), test_error.message);
        return status == QCC_OK;
    }
    for (rt_tensor **results; *passes; passes++) {
        if ((*passes)->fidelity == PASS_EXACT && *passes != &pass_insert_observers) {
            expect_ok(run_watched(PASSES(*passes), method, *options));
            continue;
        }
        qcc_status status = pass_run(PASSES(*passes), method, options);
        expect(status != QCC_INTERNAL_ERROR, test_error.message);
        if (status != QCC_OK || interpret(method, &results) != QCC_OK)
            return false;
    }
    return true;
}

static ir_module *copy_of(const ir_module *module)
{
    return test_parse(test_print(module));
}

static void check_side_passes(const pass *const *passes, const ir_module *module, int optimize)
{
    ir_module *copy = copy_of(module);
    if (run_passes(passes, forward_of(copy), &(pass_options){optimize}))
        check_printing(copy);
}

static qcc_status parse_source(void *data, ir_context *ctx, ir_module **out)
{
    return fe_parse_qir(ctx, "blocked.qir", source, strlen(source), out);
}

static void check_partitioning(void)
{
    pass_loading loading = {parse_source};
    const char *position = ir_format(test_ctx->arena, "%d", test_random(6));
    expect_ok(pass_add_block(test_ctx->arena, &loading.blocks, position, &test_error));
    ir_module *module;
    qcc_status status = pass_load_for_host(test_ctx, &loading, &module);
    if (status == QCC_BAD_USAGE) /* There is no such node. */
        return;
    expect_ok(status);
    expect_same_results(model->forward, forward_of(module), "blocking changes a result");
    status = run_watched(PASSES(&pass_dce, &pass_partition), forward_of(module), (pass_options){0});
    /* The host cannot be given a packed weight that a run makes, and stages are straight. */
    bool is_refused = strstr(test_error.message, "packed weight") ||
                      strstr(test_error.message, "cannot outline branches");
    expect(status == QCC_OK || is_refused, test_error.message);
}

/* ---- Flows. Each returns false if the model is refused. ---- */

static pass_options with_preset(const char *const *presets, int count)
{
    pass_options options = {0};
    expect_ok(pass_add_qconfig(test_ctx->arena, &options.qconfigs, presets[test_random(count)],
                               &test_error));
    return options;
}

static pass_options dynamic_options(void)
{
    static const char *const presets[] = {"default", "compact", "default_dynamic",
                                          "per_channel_dynamic"};
    return with_preset(presets, RT_COUNT(presets));
}

static bool leave_alone(ir_method *method)
{
    return true;
}

static bool adopt(ir_method *method)
{
    return run_passes(pass_prepare, method, &(pass_options){0}) &&
           run_passes(pass_adopt_trained, method, &(pass_options){0});
}

static bool quantize_dynamically(ir_method *method)
{
    pass_options options = dynamic_options();
    return run_passes(pass_prepare, method, &options) &&
           run_passes(pass_observe, method, &options) && run_passes(pass_convert, method, &options);
}

static bool calibrate(const ir_method *method)
{
    ir_method cut = *method;
    expect_ok(ir_clone_graph(method->graph, test_ctx->arena, NULL, &cut.graph));
    expect_ok(pass_run(PASSES(&pass_keep_observations), &cut, &(pass_options){0}));
    qcc_status status = ir_interpret(&cut, model->examples.items, test_ctx->arena, NULL);
    expect(status == QCC_OK || model->wild, test_error.message);
    return status == QCC_OK;
}

static bool quantize_statically(ir_method *method)
{
    static const char *const presets[] = {"default", "default",   "compact",        "minmax",
                                          "x86",     "histogram", "moving_average", "qnnpack"};
    pass_options options = with_preset(presets, RT_COUNT(presets));
    options.observe_activations = true;
    return run_passes(pass_prepare, method, &options) &&
           run_passes(pass_observe, method, &options) && calibrate(method) &&
           run_passes(pass_convert, method, &options);
}

static bool run_helper(const ir_method *method, pass_helper which)
{
    const ir_method *helper = pass_helper_of(method, which);
    rt_tensor **results = IR_ARRAY(test_ctx->arena, rt_tensor *, helper->graph->last->arg_count);
    qcc_status status = ir_interpret(helper, model->examples.items, test_ctx->arena, results);
    expect(status == QCC_OK || model->wild, test_error.message);
    return status == QCC_OK;
}

/* Which must come to the same as quantizing ahead of time. */
static bool quantize_on_device(ir_method *method)
{
    pass_options options = dynamic_options();
    if (!run_passes(pass_prepare, method, &options))
        return false;
    ir_method *ahead = forward_of(copy_of(method->owner));
    if (!run_passes(pass_on_device, method, &options))
        return false;
    check_saving(method->owner);
    pass_observe_without_stores(method);
    if (!run_helper(method, PASS_RESET) || !run_helper(method, PASS_OBSERVE) ||
        !run_helper(method, PASS_QUANTIZE))
        return false;
    expect_ok(pass_finish_on_device(method, &options));
    options.only_linears = true; /* As on a device. */
    if (run_passes(pass_observe, ahead, &options) && run_passes(pass_convert, ahead, &options))
        expect_same_results(ahead, method, "the device quantizes differently");
    return true;
}

/* ---- Engines ---- */

/* Most often this machine's tiles, but at times those of another kind of CPU. */
static void add_optimized_build(test_trial *trial)
{
    static const char *const cpus[] = {"x86-64", "alderlake", "znver4", TEST_ARM_BASELINE};
    if (test_random(8) || !test_add_build(trial, cpus[test_random(RT_COUNT(cpus))], 2))
        test_add_build(trial, NULL, 2);
}

/* These models are small, so only a small GPU gives them its large tiles. */
static void add_gpu_build(test_trial *trial)
{
    static const int multiprocessors[] = {0, 1, 4};
    const char *level = test_random(2) ? "sm_80" : "sm_90a";
    int optimize = test_random(4) ? 2 : 0;
    test_add_gpu_build(trial, level, optimize,
                       multiprocessors[test_random(RT_COUNT(multiprocessors))]);
}

/* Only the interpreter would meet the errors in what a callee computes for nobody, or in the
 * operand of a check that reads nothing but its size. */
static void drop_unneeded_work(ir_graph *graph)
{
    IR_EACH_NODE_REVERSED (n, graph) {
        for (int i = 0; i < ir_region_count(n); i++)
            drop_unneeded_work(n->regions[i]);
        if (n->regions[0]) { /* Which drops the captures that are no longer used. */
            ir_open_regions(n);
            ir_close_regions(n);
        }
        if (!ir_is_used(n) && (n->op == &ir_op_check_size || !ir_has(n, IR_EFFECT)))
            ir_remove_node(n);
    }
}

/* Nor does compiled code work for a branch that is never taken. */
static void drop_constant_branches(ir_method *method)
{
    bool has_branch = false;
    IR_EACH_NESTED_NODE (n, method->graph)
        has_branch |= n->op == &ir_op_if;
    if (has_branch)
        expect_ok(pass_run(PASSES(&pass_freeze, &pass_fold_constants), method, &(pass_options){0}));
}

static void check_engines(const ir_module *module)
{
    expect_ok(pass_run(PASSES(&pass_inline), forward_of(module), &(pass_options){0}));
    drop_constant_branches(forward_of(module));
    drop_unneeded_work(forward_of(module)->graph);
    test_trial *trial = test_trial_of(module);
    test_add_build(trial, NULL, 0);
    add_optimized_build(trial);
    add_gpu_build(trial);
    expect_ok(test_compare(trial, model->examples.items));
    /* An error leaves the interpreter's attributes half written, so nothing can follow one. */
    bool has_state =
        ir_attributes_used_by(test_ctx->arena, trial->reference, &ir_op_set_attr).count;
    for (int run = 0; run < 3; run++)
        if (test_compare(trial, gen_other_inputs(model, run == 2, run == 1)) != QCC_OK && has_state)
            break;
}

/* This machine cannot run the code, but LLVM would end the process on what it cannot compile. */
static void check_foreign_target(const ir_module *module)
{
    static const cg_options targets[] = {{"znver4", "x86_64-linux-gnu", 2},
                                         {"alderlake", "x86_64-linux-gnu", 0},
                                         {"cortex-a53", "aarch64-linux-gnu", 0},
                                         {"neoverse-v2", "aarch64-linux-gnu", 2}};
    const cg_options *target = &targets[test_random(RT_COUNT(targets))];
    ir_method *method = forward_of(copy_of(module));
    expect_ok(pass_run(pass_lowering(target->optimize, target->on_gpu), method,
                       &(pass_options){target->optimize}));
    expect_ok(cg_list(method, target, CG_ASSEMBLY, &(ir_text){test_ctx->arena}));
}

static bool uses(const ir_module *module, const ir_op *op)
{
    ir_method_list methods = ir_all_methods(test_ctx->arena, module);
    for (int i = 0; i < methods.count; i++)
        IR_EACH_NESTED_NODE (n, methods.items[i]->graph)
            if (n->op == op)
                return true;
    return false;
}

/* Users save quantized models, so quantizing must not bring in an op that may change. */
static void check_no_new_internal_op(const ir_module *module)
{
    for (const ir_op *const *op = ir_ops; *op; op++)
        if ((*op)->traits & IR_INTERNAL && uses(module, *op))
            expect(uses(model->module, *op), (*op)->name);
}

START_TEST(keeps_its_answer)
{
    static bool (*const flows[])(ir_method *) = {leave_alone,
                                                 leave_alone,
                                                 adopt,
                                                 adopt,
                                                 quantize_statically,
                                                 quantize_statically,
                                                 quantize_dynamically,
                                                 quantize_on_device};
    test_seed((uint64_t)_i);
    model = gen_new_model(NULL);
    source = test_print(model->module);
    check_printing(model->module);
    check_partitioning();

    ir_module *module = test_parse(source);
    if (!flows[test_random(RT_COUNT(flows))](forward_of(module)))
        module = model->module;
    check_printing(module);
    check_saving(module);
    check_no_new_internal_op(module);
    check_side_passes(pass_export, module, 0);
    check_side_passes(pass_lowering(0, false), module, 0);
    check_side_passes(pass_lowering(2, false), module, 2);
    if (test_random(4) == 0)
        check_side_passes(pass_lowering(2, true), module, 2);
    check_engines(module);
    if (test_random(16) == 0)
        check_foreign_target(module);
}

START_TEST(every_op_comes_up)
{
    ir_text missing = {test_ctx->arena};
    for (const ir_op *const *op = ir_ops; *op; op++) {
        test_seed(1); /* So that a new op does not change the luck of those after it. */
        if (gen_builds_from_record(*op) && !gen_new_model(*op) && !gen_new_model(*op))
            ir_printf(&missing, " %s", (*op)->name);
    }
    ck_assert_msg(!missing.size, "tests/random/generator/records.c cannot build:%s",
                  ir_string(&missing));
}

START_TEST(control_flow_comes_up)
{
    static const ir_op *const ops[] = {&ir_op_if,      &ir_op_loop,   &ir_op_bind_size,
                                       &ir_op_nonzero, &ir_op_unique, &ir_op_set_attr};
    ir_table in_regions = {test_ctx->arena};
    for (int seed = 0; seed < 2000 && in_regions.count < RT_COUNT(ops); seed++) {
        test_seed((uint64_t)seed);
        const ir_graph *graph = gen_new_model(NULL)->forward->graph;
        IR_EACH_NESTED_NODE (n, graph)
            for (int i = 0; n->graph->owner && i < RT_COUNT(ops); i++)
                if (n->op == ops[i])
                    *ir_pointer_place(&in_regions, n->op) = n;
    }
    ck_assert_int_eq(in_regions.count, RT_COUNT(ops));
}

Suite *test_suite(void)
{
    char *range = getenv("QCC_GRAPHS");
    int first = range ? (int)strtol(range, &range, 10) : 0;
    int count = test_is_long()    ? LONG_GRAPHS
                : TEST_UNDER_ASAN ? USUAL_GRAPHS_UNDER_ASAN
                                  : USUAL_GRAPHS;
    int end = range && *range ? (int)strtol(range + 1, NULL, 10) : first + (range ? 1 : count);
    Suite *suite = suite_create("random graphs");
    tcase_add_test(test_scratch_case(suite, "generator"), every_op_comes_up);
    tcase_add_test(test_scratch_case(suite, "control"), control_flow_comes_up);
    tcase_add_loop_test(test_scratch_case(suite, "graphs"), keeps_its_answer, first, end);
    return suite;
}
