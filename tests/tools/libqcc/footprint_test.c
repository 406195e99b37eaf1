/* What a long-lived host pays: memory must level off, and an idle program must sleep. */
#include "tests/support/guarded.h"
#include "tests/support/ledger.h"
#include "tests/support/network.h"
#include "tests/support/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static test_ledger ledger;

static qcc_options *counted(qcc_options *options)
{
    test_use_ledger(options, &ledger);
    return options;
}

/* Leaves out pages of files, which come and go as the system likes. */
static int64_t resident_bytes(void)
{
    char line[256], *rest;
    FILE *file = fopen("/proc/self/statm", "re");
    ck_assert(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    int64_t resident = strtoll(strchr(line, ' '), &rest, 10), shared = strtoll(rest, NULL, 10);
    return (resident - shared) * sysconf(_SC_PAGESIZE);
}

/* Each cycle has code and names of its own, so nothing that LLVM interns can level off by luck. */
static void compile_and_free(const qcc_options *options, int cycle)
{
    char text[256];
    int size = snprintf(text, sizeof text,
                        "module @m%d {\nmethod @forward(%%self, %%x: f32[n%d, 1]) {\n"
                        "%%y%d = add %%x, %d\nreturn %%y%d\n}\n}",
                        cycle, cycle, cycle, cycle, cycle);
    qcc_model *model;
    qcc_program *program;
    qcc_context *context;
    ASSERT_OK(qcc_model_load_memory(text, (size_t)size, "m.qir", options, &model, &test_error));
    ASSERT_OK(qcc_compile(model, options, &program, &test_error));
    ASSERT_OK(qcc_context_new(program, &context, &test_error));
    ASSERT_OK(qcc_run(context, &(qcc_array){"x", QCC_F32, 2, {1, 1}, &(float){1}}, 1, &test_error));
    ck_assert(*(const float *)qcc_context_output(context, 0)->data == (float)cycle + 1);
    qcc_context_free(context);
    qcc_program_free(program);
    qcc_model_free(model);
    ck_assert_int_eq(ledger.bytes, 0);
}

/* A page of code left behind by each cycle would be 3.6 MB. The sanitizer holds freed memory back,
 * but counts exactly, and so needs fewer cycles. */
START_TEST(compiling_and_freeing_does_not_grow_memory)
{
    const qcc_options *options = counted(TEST_OPTIONS("optimize", "0"));
    int cycles = TEST_UNDER_ASAN ? 100 : 1000, cycle = 0;
    while (cycle < cycles / 10)
        compile_and_free(options, cycle++);
    int64_t heap = test_heap_bytes(), resident = resident_bytes();
    while (cycle < cycles)
        compile_and_free(options, cycle++);
    ck_assert_int_le(test_heap_bytes() - heap, TEST_UNDER_ASAN ? 0 : 64 << 10);
    if (!TEST_UNDER_ASAN)
        ck_assert_int_le(resident_bytes() - resident, 1 << 20);
}

/* Runs at every batch size up to the input's, in a jumbled order. */
static void run_many(qcc_context *context, qcc_array input, int runs)
{
    int64_t most = input.shape[0];
    qcc_status status = QCC_OK;
    for (int64_t i = 0; i < runs && status == QCC_OK; i++) {
        input.shape[0] = i * 7 % (most + 1);
        status = qcc_run(context, &input, 1, &test_error);
    }
    ASSERT_OK(status);
}

START_TEST(runs_at_changing_shapes_do_not_grow_memory)
{
    const char *digits = QCC_SOURCE_DIR "/docs/examples/digits.qir";
    qcc_context *context =
        test_context(test_program(digits, counted(TEST_OPTIONS("threads", "1"))));
    qcc_array pixels = rt_tensor_array(TEST_FLOATS(32, 64), "pixels");
    run_many(context, pixels, 2 * 33);
    int64_t calls = ledger.calls, heap = test_heap_bytes(), resident = resident_bytes();
    run_many(context, pixels, 100000);
    ck_assert_int_eq(ledger.calls, calls);
    /* The sanitizer counts the heap exactly, but touches ever more pages for its own stacks. */
    ck_assert_int_le(test_heap_bytes() - heap, TEST_UNDER_ASAN ? 0 : 64 << 10);
    if (!TEST_UNDER_ASAN)
        ck_assert_int_le(resident_bytes() - resident, 256 << 10);
}

static const char *const variants[][7] = {
    {"threads", "1", "quantize", "dynamic"},
    {"threads", "3", "calibrate", "samples.npz"},
    {"threads", "2", "quantize", "none", "profile", "1"},
};

static void run_every_shape(qcc_context *context, qcc_array images)
{
    for (images.shape[2] = 1; images.shape[2] <= 12; images.shape[2] += 3)
        run_many(context, images, 2 * 5);
}

START_TEST(a_warm_run_allocates_nothing)
{
    test_write_network();
    const qcc_options *options = counted(test_options(variants[_i]));
    qcc_context *context = test_context(test_program("network.qmod", options));
    qcc_array images = test_images(4, 12);
    run_every_shape(context, images);
    int64_t calls = ledger.calls;
    run_every_shape(context, images);
    ck_assert_int_eq(ledger.calls, calls);
}

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

/* Three spinning workers would use hundreds of milliseconds. A busy machine can only lower this. */
START_TEST(an_idle_program_uses_no_cpu)
{
    test_write_network();
    const qcc_options *options = TEST_OPTIONS("threads", "4", "optimize", "0");
    qcc_context *context = test_context(test_program("network.qmod", options));
    int threads = test_count_threads();
    run_many(context, test_images(4, 16), 5);
    ck_assert_int_eq(test_count_threads(), threads + 3);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    double before = cpu_seconds();
    nanosleep(&(struct timespec){.tv_nsec = 500000000}, NULL);
    ck_assert_double_lt(cpu_seconds() - before, 0.01);
}

/* ---- The caller's memory ---- */

static const char *const engines[][5] = {
    {"quantize", "dynamic"},
    {"calibrate", "samples.npz"},
    {"quantize", "none", "block", "op:softmax"},
};

/* Sanitizers cannot see into generated code, so everything ends or starts at a page that faults. */
START_TEST(a_run_stays_inside_the_callers_buffers)
{
    test_write_network();
    qcc_options *options = test_options(engines[_i]);
    rt_allocator guarded = test_guarded_allocator();
    qcc_options_set_allocator(options, guarded.allocate, guarded.release, NULL);
    qcc_context *context = test_context(test_program("network.qmod", options));
    ASSERT_OK(qcc_options_set(options, "interpret", "1", &test_error));
    qcc_options_set_allocator(options, NULL, NULL, NULL);
    qcc_context *interpreter = test_context(test_program("network.qmod", options));
    for (int i = 0; i < 8; i++) {
        bool at_end = i % 2;
        test_answer answer = test_answer_for(interpreter, i / 2, 7 - i / 2 * 2);
        qcc_buffer buffers[TEST_NETWORK_OUTPUTS];
        for (int k = 0; k < TEST_NETWORK_OUTPUTS; k++)
            buffers[k] =
                test_guarded_buffer(test_ctx->arena, rt_tensor_bytes(answer.outputs[k]), at_end);
        qcc_array input = answer.input;
        input.data =
            memcpy(test_guarded_buffer(test_ctx->arena, rt_array_bytes(&input), at_end).data,
                   input.data, rt_array_bytes(&input));
        ASSERT_OK(qcc_run_into(context, &input, 1, buffers, RT_COUNT(buffers), &test_error));
        ck_assert(test_gave(context, &answer));
        for (size_t k = 0; k < TEST_NETWORK_OUTPUTS; k++)
            ck_assert_ptr_eq(qcc_context_output(context, k)->data, buffers[k].data);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("libqcc/footprint");
    tcase_add_test(test_scratch_case(suite, "cycles"), compiling_and_freeing_does_not_grow_memory);
    TCase *tests = test_scratch_case(suite, "runs");
    tcase_add_test(tests, runs_at_changing_shapes_do_not_grow_memory);
    tcase_add_loop_test(tests, a_warm_run_allocates_nothing, 0, RT_COUNT(variants));
    tcase_add_test(tests, an_idle_program_uses_no_cpu);
    tcase_add_loop_test(tests, a_run_stays_inside_the_callers_buffers, 0, RT_COUNT(engines));
    return suite;
}
