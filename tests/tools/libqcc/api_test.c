/* The library as a host program sees it. */
#include "tests/support/samples.h"
#include "tools/libqcc/qcc.h"

#include <fenv.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static const char digits[] = QCC_SOURCE_DIR "/docs/examples/digits.qir";
static const char pair[] = "module @pair {\n"
                           "method @forward(%self, %a: f32[n, 2], %b: f32[n, 2])\n"
                           "    -> (%sum: f32[n, 2], %difference: f32[n, 2]) {\n"
                           "  %sum = add %a, %b\n"
                           "  %difference = sub %a, %b\n"
                           "  return %sum, %difference\n"
                           "}\n"
                           "}";

typedef struct session {
    qcc_options *options;
    qcc_model *model;
    qcc_program *program;
    qcc_context *context;
} session;

static session open_session(const char *path, const char *option, const char *value)
{
    session s;
    ASSERT_OK(qcc_options_new(&s.options, &test_error));
    ASSERT_OK(qcc_options_set(s.options, option, value, &test_error));
    ASSERT_OK(qcc_model_load(path, s.options, &s.model, &test_error));
    ASSERT_OK(qcc_model_quantize(s.model, s.options, &test_error));
    ASSERT_OK(qcc_compile(s.model, s.options, &s.program, &test_error));
    ASSERT_OK(qcc_context_new(s.program, &s.context, &test_error));
    return s;
}

static session open_text(const char *text, bool interpret)
{
    test_write("model.qir", text, strlen(text));
    return open_session("model.qir", "interpret", interpret ? "1" : "0");
}

static void close_session(const session *s)
{
    qcc_context_free(s->context);
    qcc_program_free(s->program);
    qcc_model_free(s->model);
    qcc_options_free(s->options);
}

static qcc_status run_pair(const session *s, qcc_array first, qcc_array second)
{
    return qcc_run(s->context, (qcc_array[]){first, second}, 2, &test_error);
}

static void expect_output(const session *s, size_t index, float first, float second)
{
    const float *found = qcc_context_output(s->context, index)->data;
    ck_assert_msg(found[0] == first && found[1] == second, "found %g, %g", found[0], found[1]);
}

static qcc_array row(const char *name, const float *data)
{
    return (qcc_array){name, QCC_F32, 2, {1, 2}, data};
}

static const float ones[] = {1, 2, 3, 4}, tens[] = {10, 20};

/* ---- Errors ---- */

START_TEST(a_half_quantized_model_is_refused)
{
    session s;
    ASSERT_OK(qcc_options_new(&s.options, &test_error));
    ASSERT_OK(qcc_options_set(s.options, "calibrate", "absent.npz", &test_error));
    ASSERT_OK(qcc_model_load(digits, NULL, &s.model, &test_error));
    ASSERT_FAILS(qcc_model_quantize(s.model, s.options, &test_error), QCC_IO_ERROR, "absent.npz");
    ASSERT_FAILS(qcc_model_quantize(s.model, NULL, &test_error), QCC_BAD_USAGE, "load it again");
    ASSERT_FAILS(qcc_model_save(s.model, "m.qmod", NULL, &test_error), QCC_BAD_USAGE, "half way");
    ASSERT_FAILS(qcc_compile(s.model, NULL, &s.program, &test_error), QCC_BAD_USAGE, "half way");
    qcc_model_free(s.model);
    qcc_options_free(s.options);
}
END_TEST

START_TEST(absent_arrays_are_an_empty_set)
{
    session s = open_text(pair, true);
    ck_assert_uint_eq(qcc_arrays_count(qcc_model_observations(s.model)), 0);
    ck_assert_ptr_null(qcc_arrays_get(qcc_model_observations(s.model), 0));
    close_session(&s);
}
END_TEST

START_TEST(bad_options_are_refused)
{
    static const char *const settings[][3] = {
        {"colour", "red", "there is no option 'colour'"},
        {"optimize", "3", "expected a number from 0 to 2 for 'optimize', found '3'"},
        {"threads", "0", "from 1 to"},
        {"threads", "2x", "found '2x'"},
        {"dim", "=4", "NAME=N"},
        {"dim", "n=99999999999999999999", "expected a number"},
        {"quantize", "", "expected auto, none"},
        {"qconfig", "fc1=int3", "no qconfig preset 'int3'"},
        {"print-after", "fuze", "no pass 'fuze'"},
    };
    qcc_options *options;
    ASSERT_OK(qcc_options_new(&options, NULL));
    for (int i = 0; i < RT_COUNT(settings); i++)
        ASSERT_FAILS(qcc_options_set(options, settings[i][0], settings[i][1], &test_error),
                     QCC_BAD_USAGE, settings[i][2]);
    ck_assert_int_eq(qcc_options_set(options, "threads", NULL, NULL), QCC_BAD_USAGE);
    qcc_options_free(options);
}
END_TEST

START_TEST(a_failure_leaves_no_handle)
{
    session s = open_text(pair, false), failed = s;
    ASSERT_FAILS(qcc_model_load("missing.qir", NULL, &failed.model, &test_error), QCC_IO_ERROR,
                 "missing.qir");
    ck_assert_int_eq(qcc_context_new(NULL, &failed.context, NULL), QCC_BAD_USAGE);
    ASSERT_OK(qcc_options_set(s.options, "cpu", "abacus", &test_error));
    ASSERT_FAILS(qcc_compile(s.model, s.options, &failed.program, &test_error), QCC_BAD_USAGE,
                 "no CPU 'abacus'");
    ck_assert(!failed.model && !failed.program && !failed.context);
    ASSERT_OK(qcc_options_set(s.options, "dim", "batch=1", &test_error));
    ASSERT_FAILS(qcc_compile(s.model, s.options, &failed.program, &test_error), QCC_BAD_USAGE,
                 "no dimension 'batch'");
    ASSERT_OK(qcc_compile(s.model, NULL, &failed.program, &test_error));
    failed.options = NULL;
    close_session(&failed);
    close_session(&s);
}
END_TEST

START_TEST(bad_inputs_are_refused)
{
    const struct {
        qcc_array b;
        qcc_status status;
        const char *message;
    } cases[] = {
        {row("c", ones), QCC_BAD_DATA, "there is no input 'c'; the model takes 'a' f32[n, 2]"},
        {row("a", ones), QCC_BAD_DATA, "input 'a' is given twice"},
        {{"b", QCC_I32, 2, {1, 2}, ones}, QCC_BAD_DATA, "expected f32[n, 2], found i32[1, 2]"},
        {{"b", QCC_F32, 1, {2}, ones}, QCC_BAD_DATA, "found f32[2]"},
        {{"b", QCC_F32, 2, {1, 3}, ones}, QCC_BAD_DATA, "found f32[1, 3]"},
        {{"b", QCC_F32, 2, {2, 2}, ones}, QCC_BAD_DATA, "must be 1, like axis 0 of 'a'"},
        {{"b", QCC_F32, 2, {-1, 2}, ones}, QCC_BAD_USAGE, "negative or too large"},
        {{"b", QCC_F32, 2, {INT64_MAX, 2}, ones}, QCC_BAD_USAGE, "negative or too large"},
        {{"b", QCC_F32, 9, {1, 2}, ones}, QCC_BAD_USAGE, "an impossible rank"},
        {{"b", QCC_F32, 2, {1, 2}, (const char *)ones + 1}, QCC_BAD_USAGE, "misaligned"},
        {row("b", NULL), QCC_BAD_USAGE, "missing"},
    };
    session s = open_text(pair, _i);
    for (int i = 0; i < RT_COUNT(cases); i++) {
        ASSERT_OK(run_pair(&s, row("a", ones), row("b", ones)));
        ASSERT_FAILS(run_pair(&s, row("a", ones), cases[i].b), cases[i].status, cases[i].message);
        ck_assert_ptr_null(qcc_context_output(s.context, 0));
    }
    ASSERT_FAILS(qcc_run(s.context, NULL, 0, &test_error), QCC_BAD_DATA, "expected 2 inputs");
    ASSERT_OK(run_pair(&s, row("a", ones), row("b", ones)));
    ASSERT_FAILS(qcc_run(s.context, NULL, 2, &test_error), QCC_BAD_USAGE, "found NULL");
    ck_assert_ptr_null(qcc_context_output(s.context, 0));
    close_session(&s);
}
END_TEST

/* ---- Running ---- */

START_TEST(inputs_go_by_name_or_position)
{
    session s = open_text(pair, _i);
    ASSERT_OK(run_pair(&s, row(NULL, tens), row(NULL, ones)));
    expect_output(&s, 1, 9, 18);
    ASSERT_OK(run_pair(&s, row("b", tens), row("a", ones)));
    expect_output(&s, 1, -9, -18);
    ck_assert_str_eq(qcc_context_output(s.context, 1)->name, "difference");
    ck_assert_ptr_null(qcc_context_output(s.context, 2));
    qcc_array empty = {NULL, QCC_F32, 2, {0, 2}};
    ASSERT_OK(run_pair(&s, empty, empty));
    ck_assert_int_eq(qcc_context_output(s.context, 0)->shape[0], 0);

    const qcc_port *port = qcc_program_input(s.program, 1);
    ck_assert(port->shape[0] == -1 && port->shape[1] == 2 && !port->dim_names[1]);
    ck_assert_str_eq(port->dim_names[0], "n");
    close_session(&s);
}
END_TEST

/* The output grows, so its memory has to move while the last one is being read. */
START_TEST(outputs_may_be_the_next_inputs)
{
    session s = open_text("module @grow {\n"
                          "method @forward(%self, %x: f32[n, 2]) {\n"
                          "  %next = add %x, 1\n"
                          "  %y = cat %next, %x {axis = 0}\n"
                          "  return %y\n"
                          "}\n"
                          "}",
                          _i);
    qcc_array x = row(NULL, tens);
    for (int step = 1; step <= 16; step++) {
        ASSERT_OK(qcc_run(s.context, &x, 1, &test_error));
        expect_output(&s, 0, 10 + (float)step, 20 + (float)step);
        x = *qcc_context_output(s.context, 0);
        x.name = NULL;
        ck_assert_int_eq(x.shape[0], (int64_t)1 << step);
    }
    close_session(&s);
}
END_TEST

/* The digits network on enough rows to be shared among threads, and what the interpreter gives. */
typedef struct workload {
    const qcc_program *program;
    qcc_array pixels;
    const float *expected;
} workload;

static workload digits_workload(const qcc_program *program)
{
    workload w = {program, rt_tensor_array(TEST_FLOATS(300, 64), "pixels")};
    session s = open_session(digits, "interpret", "1");
    ASSERT_OK(qcc_run(s.context, &w.pixels, 1, &test_error));
    w.expected = ir_copy(test_ctx->arena, qcc_context_output(s.context, 0)->data, 3000, 4);
    close_session(&s);
    return w;
}

static bool runs_correctly(qcc_context *context, const workload *w)
{
    static const int64_t batches[] = {7, 300, 1, 128, 300};
    qcc_array pixels = w->pixels;
    bool correct = true;
    for (int i = 0; correct && i < RT_COUNT(batches); i++) {
        pixels.shape[0] = batches[i];
        size_t bytes = (size_t)batches[i] * 10 * sizeof(float);
        correct = qcc_run(context, &pixels, 1, NULL) == QCC_OK &&
                  memcmp(qcc_context_output(context, 0)->data, w->expected, bytes) == 0;
    }
    return correct;
}

START_TEST(a_program_outlives_its_model_and_options)
{
    session s = open_session(digits, "profile", "1");
    close_session(&(session){s.options, s.model});
    workload w = digits_workload(s.program);
    ck_assert(runs_correctly(s.context, &w));
    ck_assert_str_eq(qcc_program_layer(s.program, 0)->name, "fc1");
    ck_assert_int_eq(qcc_program_layer(s.program, 0)->weight_dtype, QCC_I8);
    int64_t products = 0, weights = 0;
    for (size_t i = 0; qcc_program_kernel(s.program, i); i++)
        products += qcc_context_timing(s.context, i)->multiply_adds;
    for (size_t i = 0; qcc_program_layer(s.program, i); i++)
        weights += qcc_program_layer(s.program, i)->weight_count;
    ck_assert_int_eq(products, 300 * weights);
    close_session(&(session){.program = s.program, .context = s.context});
}
END_TEST

START_TEST(an_interpreted_program_outlives_its_model)
{
    session s = open_session(digits, "interpret", "1");
    close_session(&(session){s.options, s.model});
    workload w = digits_workload(s.program);
    ck_assert(runs_correctly(s.context, &w));
    close_session(&(session){.program = s.program, .context = s.context});
}
END_TEST

/* Returns NULL on failure. */
static void *run_in_own_context(void *data)
{
    const workload *w = data;
    qcc_context *context;
    bool correct =
        qcc_context_new(w->program, &context, NULL) == QCC_OK && runs_correctly(context, w);
    qcc_context_free(context);
    return correct ? data : NULL;
}

/* No run has packed the weights yet, so the threads race to do it. */
START_TEST(many_contexts_share_a_program)
{
    session s = open_session(digits, "threads", "2");
    workload w = digits_workload(s.program);
    pthread_t threads[8];
    for (int i = 0; i < RT_COUNT(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_in_own_context, &w), 0);
    for (int i = 0; i < RT_COUNT(threads); i++) {
        void *result;
        ck_assert(pthread_join(threads[i], &result) == 0 && result);
    }
    close_session(&s);
}
END_TEST

START_TEST(a_forked_child_can_use_a_warm_context)
{
    session s = open_session(digits, "threads", "3");
    workload w = digits_workload(s.program);
    ck_assert(runs_correctly(s.context, &w));
    pid_t child = fork();
    if (child == 0) {
        bool correct = runs_correctly(s.context, &w);
        close_session(&s);
        _exit(!correct);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    ck_assert(runs_correctly(s.context, &w));
    close_session(&s);
}
END_TEST

/* By hand: the codes are {{64, -32}, {16, 127}} and {0, 127}, with a zero point of 42. */
START_TEST(dynamic_linear_gives_the_worked_values)
{
    static const char layer[] = "module @layer {\n"
                                "method @forward(%self, %x: f32[n, 2]) {\n"
                                "  %w = constant [[1.0, -0.5], [0.25, 2.0]]\n"
                                "  %b = constant [0.5, -1.0]\n"
                                "  %y = linear %x, %w, %b\n"
                                "  return %y\n"
                                "}\n"
                                "}";
    test_write("layer.qir", layer, strlen(layer));
    session s = open_session("layer.qir", "qconfig", "default_dynamic");
    ASSERT_OK(qcc_run(s.context, (qcc_array[]){row("x", (float[]){-1, 2})}, 1, &test_error));
    expect_output(&s, 0, -1.50389075F, 2.75099611F);
    ASSERT_OK(qcc_run(s.context, (qcc_array[]){row("x", (float[]){0, 0})}, 1, &test_error));
    expect_output(&s, 0, 0.5F, -1);
    close_session(&s);
}
END_TEST

START_TEST(outputs_go_to_the_callers_memory)
{
    session s = open_text(pair, _i);
    const qcc_array inputs[] = {row("a", ones), row("b", tens)};
    ASSERT_OK(qcc_infer_shapes(s.context, inputs, 2, &test_error));
    ck_assert_int_eq(qcc_context_output(s.context, 1)->shape[0], 1);
    ck_assert_ptr_null(qcc_context_output(s.context, 1)->data);

    float memory[4] = {0};
    qcc_buffer difference = {"difference", memory, 8};
    ASSERT_OK(qcc_run_into(s.context, inputs, 2, &difference, 1, &test_error));
    ck_assert_ptr_eq(qcc_context_output(s.context, 1)->data, memory);
    expect_output(&s, 0, 11, 22);
    expect_output(&s, 1, -9, -18);
    ASSERT_OK(run_pair(&s, row("a", tens), row("b", ones)));
    ck_assert(memory[0] == -9 && memory[2] == 0);

    const struct {
        qcc_buffer buffers[2];
        const char *message;
    } cases[] = {
        {{{"sum", memory, 7}}, "'sum': expected room for f32[1, 2], which is 8 bytes, found 7"},
        {{{"product", memory, 8}}, "no output 'product'; the model gives 'sum', 'difference'"},
        {{{NULL, memory, 8}, {"sum", memory + 2, 8}}, "output 'sum' is given twice"},
        {{{NULL, memory, 8}, {NULL, memory + 1, 8}}, "output 'difference' overlaps 'sum'"},
        {{{NULL, (void *)tens, 8}}, "output 'sum' overlaps 'b'"},
        {{{NULL, NULL, 8}}, "output 'sum' has data that is missing or misaligned"},
    };
    for (int i = 0; i < RT_COUNT(cases); i++)
        ASSERT_FAILS(qcc_run_into(s.context, inputs, 2, cases[i].buffers, 2, &test_error),
                     QCC_BAD_USAGE, cases[i].message);
    close_session(&s);
}
END_TEST

START_TEST(a_context_stays_cancelled_until_it_resumes)
{
    session s = open_text(pair, _i);
    qcc_context_cancel(s.context);
    for (int i = 0; i < 2; i++)
        ASSERT_FAILS(run_pair(&s, row("a", ones), row("b", tens)), QCC_CANCELLED, "cancelled");
    qcc_context_resume(s.context);
    ASSERT_OK(run_pair(&s, row("a", ones), row("b", tens)));
    close_session(&s);
}
END_TEST

START_TEST(the_hosts_rounding_mode_changes_nothing)
{
    fesetround(FE_UPWARD);
    session s = open_text(pair, _i);
    ASSERT_OK(run_pair(&s, row("a", ones), row("b", (float[]){0x1p-30F, 0})));
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    expect_output(&s, 0, 1, 2);
    close_session(&s);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("libqcc");
    TCase *tests = test_scratch_case(suite, "api");
    tcase_add_test(tests, bad_options_are_refused);
    tcase_add_test(tests, a_failure_leaves_no_handle);
    tcase_add_test(tests, a_half_quantized_model_is_refused);
    tcase_add_test(tests, absent_arrays_are_an_empty_set);
    /* These run compiled, then interpreted. */
    tcase_add_loop_test(tests, bad_inputs_are_refused, 0, 2);
    tcase_add_loop_test(tests, inputs_go_by_name_or_position, 0, 2);
    tcase_add_loop_test(tests, outputs_may_be_the_next_inputs, 0, 2);
    tcase_add_loop_test(tests, outputs_go_to_the_callers_memory, 0, 2);
    tcase_add_loop_test(tests, a_context_stays_cancelled_until_it_resumes, 0, 2);
    tcase_add_loop_test(tests, the_hosts_rounding_mode_changes_nothing, 0, 2);
    tcase_add_test(tests, a_program_outlives_its_model_and_options);
    tcase_add_test(tests, an_interpreted_program_outlives_its_model);
    tcase_add_test(tests, many_contexts_share_a_program);
    tcase_add_test(tests, a_forked_child_can_use_a_warm_context);
    tcase_add_test(tests, dynamic_linear_gives_the_worked_values);
    return suite;
}
