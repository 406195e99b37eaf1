/* Allocations are refused one at a time: the call must fail with QCC_NO_MEMORY, and leak nothing.
 */
#include "tests/gpu/emulator/emulator.h"
#include "tests/support/ledger.h"
#include "tests/support/network.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CUSTOM_OP QCC_SOURCE_DIR "/docs/examples/custom_op.onnx"

/* So small a layer is quantized only if a pattern names it. */
#define ALL_INT8 "qconfig", "*=default"

static const char layer[] = "module @layer {\n"
                            "method @forward(%self, %x: f32[n, 2]) {\n"
                            "  %w = constant [[1.0, -0.5], [0.25, 2.0]]\n"
                            "  %y = linear %x, %w\n"
                            "  return %y\n"
                            "}\n"
                            "}";

static const char routine[] = "module @routine {\n"
                              "attr @total: f32[] = 0.0\n"
                              "method @forward(%self, %x: f32[n, 2]) {\n"
                              "  %y = cumsum %x {axis = 0}\n"
                              "  %total = sum %y\n"
                              "  set_attr %self, @total, %total\n"
                              "  return %y\n"
                              "}\n"
                              "}";

/* A model is loaded and quantized, and then saved or run. */
static const struct story {
    const char *model;
    const char *settings[7];
    const char *save;
    bool verify, measure;
    bool cached; /* What cannot be fetched is made anew, so a refusal need not fail. */
} stories[] = {
    {"network.qir", {"quantize", "dynamic"}},
    {"network.qmod", {"calibrate", "samples.npz"}},
    {CUSTOM_OP, {"interpret", "1", "calibrate", "rows.npy", "qconfig", "histogram"}},
    {"network.qmod", {"quantize", "none", "block", "op:softmax", "optimize", "0"}},
    {"prepared.qmod", {"quantize", "on-device", "optimize", "0"}},
    {"network.qmod", {"quantize", "prepare-on-device"}, "out/saved.qmod"},
    {"network.qmod", {"quantize", "none"}, "out/saved.qir"},
    {"network.qmod", {NULL}, "out/saved.onnx"},
    {"network.onnx", {"optimize", "0"}, "out/saved.o"},
    {"layer.qir", {ALL_INT8, "interpret", "1", "min-sqnr", "20"}},
    {"layer.qir", {ALL_INT8, "optimize", "0"}, .verify = true},
    {"layer.qir", {ALL_INT8, "interpret", "1"}, .measure = true},
    {"layer.qir", {ALL_INT8, "cache", "1", "cache-dir", "cache"}, .cached = true},
    {"layer.qir", {ALL_INT8, "device", "cuda", "profile", "1"}},
    {"routine.qir", {"device", "cuda"}},
    {"layer.qir", {ALL_INT8, "cpu", "sm_80"}, "out/saved.o"},
};

static test_ledger ledger;
static int64_t bypasses;

static bool is_in_qcc(const void *code)
{
    Dl_info info;
    return dladdr(code, &info) && strstr(info.dli_fname, "libqcc.so");
}

/* qcc calls this where it has no allocator from the host. So does a newer libstdc++, for LLVM. */
QCC_API int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    bypasses += alignment == RT_ALIGNMENT && is_in_qcc(__builtin_return_address(0));
    return (*memptr = memalign(alignment, size)) ? 0 : ENOMEM;
}

static qcc_status copy_input(void *user, const qcc_host_call *call, qcc_error *error)
{
    memcpy(call->output_data[0], call->inputs->data, rt_array_bytes(call->inputs));
    return QCC_OK;
}

typedef struct telling {
    const struct story *story;
    const qcc_options *options;
    qcc_array input;
    qcc_model *model, *original;
    qcc_accuracy *accuracy;
    qcc_arrays *bundled;
    qcc_program *program;
    qcc_context *context;
} telling;

/* A context must survive a run that failed. */
static qcc_status run(const telling *t)
{
    qcc_status status = qcc_run(t->context, &t->input, 1, &test_error);
    if (status != QCC_OK && qcc_run(t->context, &t->input, 1, &test_error) != QCC_OK)
        return QCC_INTERNAL_ERROR;
    return status;
}

static qcc_status measure(telling *t)
{
    const char *page;
    RT_TRY(qcc_model_load(t->story->model, t->options, &t->original, &test_error));
    RT_TRY(qcc_measure(t->original, t->program, t->options, &t->input, 1, QCC_MEASURE_LAYERS,
                       &t->accuracy, &test_error));
    return qcc_accuracy_text(t->accuracy, "html", &page, &test_error);
}

static qcc_status load_and_quantize(telling *t)
{
    if (t->story->cached)
        return qcc_model_load_quantized(t->story->model, t->options, &t->model, &test_error);
    RT_TRY(qcc_model_load(t->story->model, t->options, &t->model, &test_error));
    RT_TRY(qcc_model_bundle_inputs(t->model, t->options, &t->input, 1, &test_error));
    if (t->story->verify)
        return qcc_model_verify(t->model, t->options, &t->input, 1, &test_error);
    return qcc_model_quantize(t->model, t->options, &test_error);
}

static qcc_status take_steps(telling *t)
{
    RT_TRY(load_and_quantize(t));
    if (t->story->save)
        return qcc_model_save(t->model, t->story->save, t->options, &test_error);
    RT_TRY(qcc_model_bundled_inputs(t->model, t->options, &t->bundled, &test_error));
    RT_TRY(qcc_compile(t->model, t->options, &t->program, &test_error));
    RT_TRY(qcc_context_new(t->program, &t->context, &test_error));
    RT_TRY(run(t));
    return t->story->measure ? measure(t) : run(t);
}

static qcc_status tell(telling t)
{
    qcc_status status = take_steps(&t);
    qcc_accuracy_free(t.accuracy);
    qcc_model_free(t.original);
    qcc_context_free(t.context);
    qcc_program_free(t.program);
    qcc_arrays_free(t.bundled);
    qcc_model_free(t.model);
    return status;
}

static void convert_network(const char *quantize, const char *path)
{
    struct story story = {"network.qmod", .save = path};
    ASSERT_OK(tell((telling){&story, TEST_OPTIONS("quantize", quantize), test_images(1, 8)}));
}

/* ---- Refusing ---- */

/* Each refusal takes a fork, which is slower still under the sanitizer. */
static int calls_per_refusal(void)
{
    if (test_is_long())
        return TEST_UNDER_ASAN ? 29 : 1;
    return TEST_UNDER_ASAN ? 59 : 7;
}

static int children, most_children;
static bool child_failed;
static int64_t refused_call; /* 0 in the parent. */

static void wait_for_children(int left)
{
    for (int status; children > left; children--)
        child_failed |= wait(&status) < 0 || status != 0;
}

/* A child process meets the refusal, while the parent goes on. So LLVM's work is done only once. */
static bool refuses_in_a_child(void)
{
    if (refused_call)
        return ledger.calls == refused_call; /* When the story is told again. */
    if (child_failed || ledger.calls % calls_per_refusal())
        return false;
    if (fork() == 0) {
        refused_call = ledger.calls;
        return true;
    }
    children++;
    wait_for_children(most_children);
    return false;
}

static int lowest_free_file(void)
{
    int file = dup(STDERR_FILENO);
    close(file);
    return file;
}

static const char heap_grew[] = "a library's memory leaked";

/* What went wrong, or NULL. */
static const char *tell_and_audit(const telling *t)
{
    int file = lowest_free_file();
    int64_t heap = test_heap_bytes();
    ledger.calls = bypasses = 0;
    qcc_status status = tell(*t);
    if (status == QCC_OK && refused_call && !t->story->cached)
        return "the call succeeded";
    if (status != QCC_OK &&
        !(refused_call && status == QCC_NO_MEMORY && strstr(test_error.message, "memory")))
        return test_error.message;
    if (ledger.bytes != 0)
        return "the host's memory leaked";
    if (emu_read_counters().live_allocations || emu_read_counters().live_handles)
        return "something stayed on the GPU";
    /* LLVM 19 keeps 48 bytes for each odd vector type that it meets at a new address. */
    if (test_heap_bytes() > heap + 256)
        return heap_grew;
    if (lowest_free_file() != file)
        return "a file stayed open";
    /* The folder can be removed only if it is empty. */
    if (refused_call && t->story->save && (rmdir("out") != 0 || mkdir("out", 0700) != 0))
        return "a failed save left a file";
    return bypasses ? "an allocation bypassed the host's allocator" : NULL;
}

static void sweep(const telling *t)
{
    ledger.refuses = refuses_in_a_child;
    most_children = t->story->save ? 0 : 8; /* A parent that saves must not run ahead. */
    const char *fault = tell_and_audit(t);
    /* A leak comes every time, whereas malloc's count also shifts with the heap's layout. */
    ledger.refuses = refused_call ? ledger.refuses : NULL;
    for (int again = 0; again < 5 && fault == heap_grew; again++)
        fault = tell_and_audit(t);
    if (refused_call) {
        if (fault)
            fprintf(stderr, "refusing allocation %lld: %s\n", (long long)refused_call, fault);
        _exit(fault != NULL);
    }
    wait_for_children(0);
    ck_assert_msg(!child_failed, "a refusal went wrong");
    ck_assert_msg(!fault, "%s", fault);
}

START_TEST(each_allocation_may_fail)
{
    const struct story *story = &stories[_i];
    test_write_network();
    test_write("layer.qir", layer, strlen(layer));
    test_write("routine.qir", routine, strlen(routine));
    ck_assert_int_eq(mkdir("out", 0700), 0);
    convert_network("prepare-on-device", "prepared.qmod");
    convert_network("none", "network.onnx");
    qcc_options *options = test_options(story->settings);
    ck_assert_msg(bypasses > 0, "the allocations made with no allocator went unseen");
    ASSERT_OK(qcc_options_set(options, "threads", "1", &test_error));
    ASSERT_OK(qcc_options_set_host_op(options, "com.example.Swish", copy_input, NULL, &test_error));
    ledger = (test_ledger){0};
    test_use_ledger(options, &ledger);
    telling t = {story, options, test_images(1, 8)};
    if (strcmp(story->model, CUSTOM_OP) == 0 || strcmp(story->model, "layer.qir") == 0 ||
        strcmp(story->model, "routine.qir") == 0) {
        t.input = rt_tensor_array(TEST_FLOATS(3, 2), "x");
        ASSERT_OK(qcc_arrays_save("rows.npy", &t.input, 1, &test_error));
    }

    /* LLVM and libc allocate a few things once and for all. */
    ASSERT_OK(tell(t));
    ck_assert_int_gt(ledger.calls, 20);
    ck_assert(rename("out", "first") == 0 && mkdir("out", 0700) == 0);
    sweep(&t);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("libqcc/no_memory");
    tcase_add_loop_test(test_scratch_case(suite, "sweep"), each_allocation_may_fail, 0,
                        RT_COUNT(stories));
    return suite;
}
