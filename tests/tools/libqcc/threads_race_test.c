/* The host's threads against one program. */
#include "tests/support/network.h"
#include "tests/support/trial.h"

#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 8, SHAPES = 4 };

/* LLVM is not built for the sanitizer, which therefore misses the atomics that order its work. */
QCC_API const char *__tsan_default_suppressions(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return "race:libLLVM";
}

typedef struct workload {
    const qcc_program *program;
    test_answer answers[SHAPES];
    pthread_barrier_t start;
    atomic_int arrivals;
} workload;

/* No run has packed its weights yet. The shapes need different packed forms. */
static workload *workload_with(qcc_options *options)
{
    static const int64_t shapes[SHAPES][2] = {{1, 1}, {2, 16}, {3, 5}, {1, 8}};
    test_write_network();
    workload *w = IR_NEW(test_ctx->arena, workload);
    w->program = test_program("network.qmod", options);
    ASSERT_OK(qcc_options_set(options, "interpret", "1", &test_error));
    qcc_context *interpreter = test_context(test_program("network.qmod", options));
    for (int i = 0; i < SHAPES; i++)
        w->answers[i] = test_answer_for(interpreter, shapes[i][0], shapes[i][1]);
    return w;
}

static bool runs_correctly(qcc_context *context, const workload *w, int first)
{
    for (int i = first; i < first + 2 * SHAPES; i++) {
        const test_answer *answer = &w->answers[i % SHAPES];
        if (qcc_run(context, &answer->input, 1, NULL) != QCC_OK || !test_gave(context, answer))
            return false;
    }
    return true;
}

/* Each thread gives NULL if it failed. */
static void run_threads(void *(*body)(void *workload), workload *w)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&w->start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, body, w), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        ck_assert(pthread_join(threads[i], &result) == 0 && result);
    }
    pthread_barrier_destroy(&w->start);
}

static void *use_own_context(void *data)
{
    workload *w = data;
    int first = w->arrivals++;
    pthread_barrier_wait(&w->start);
    qcc_context *context;
    bool correct =
        qcc_context_new(w->program, &context, NULL) == QCC_OK && runs_correctly(context, w, first);
    qcc_context_free(context);
    return correct ? w : NULL;
}

static const char *const variants[][7] = {
    {"threads", "1", "quantize", "dynamic"},
    {"threads", "3", "calibrate", "samples.npz"},
    {"threads", "2", "quantize", "none", "profile", "1"},
};

START_TEST(eight_threads_share_a_program)
{
    run_threads(use_own_context, workload_with(test_options(variants[_i])));
}

static void *compile_own_model(void *data)
{
    workload *w = data;
    qcc_model *model = NULL;
    qcc_program *program = NULL;
    qcc_context *context = NULL;
    pthread_barrier_wait(&w->start);
    bool failed = qcc_model_load("network.qmod", NULL, &model, NULL) ||
                  qcc_model_quantize(model, NULL, NULL) ||
                  qcc_compile(model, NULL, &program, NULL) ||
                  qcc_context_new(program, &context, NULL) || !runs_correctly(context, w, 0);
    qcc_context_free(context);
    qcc_program_free(program);
    qcc_model_free(model);
    return failed ? NULL : w;
}

/* These are the process's first compilations, so they also race to set LLVM up. */
START_TEST(eight_threads_compile_at_once)
{
    run_threads(compile_own_model, workload_with(TEST_OPTIONS("interpret", "1")));
}

/* ---- The host's pool ---- */

typedef struct call {
    pthread_t thread;
    qcc_work_fn work;
    void *data;
    int index;
} call;

static void *make_call(void *data)
{
    const call *c = data;
    c->work(c->data, c->index);
    return NULL;
}

static void on_new_threads(void *jobs, int count, qcc_work_fn work, void *data)
{
    call calls[3];
    if (count > RT_COUNT(calls))
        abort();
    ++*(atomic_int *)jobs;
    for (int i = 0; i < count; i++) {
        calls[i] = (call){.work = work, .data = data, .index = i};
        if (pthread_create(&calls[i].thread, NULL, make_call, &calls[i]) != 0)
            abort();
    }
    for (int i = 0; i < count; i++)
        pthread_join(calls[i].thread, NULL);
}

static void backwards_on_this_thread(void *jobs, int count, qcc_work_fn work, void *data)
{
    ++*(atomic_int *)jobs;
    while (count--)
        work(data, count);
}

START_TEST(runs_use_the_hosts_pool)
{
    static atomic_int jobs;
    qcc_options *options = TEST_OPTIONS("threads", "3", "calibrate", "samples.npz");
    qcc_options_set_thread_pool(options, _i ? on_new_threads : backwards_on_this_thread, &jobs);
    int threads = test_count_threads();
    workload *w = workload_with(options);
    jobs = 0;
    ck_assert(runs_correctly(test_context(w->program), w, 0));
    ck_assert_int_gt(jobs, 0);
    if (_i == 0)
        ck_assert_int_eq(test_count_threads(), threads);
    run_threads(use_own_context, w);
}

/* ---- Cancelling ---- */

static void *cancel(void *context)
{
    qcc_context_cancel(context);
    return NULL;
}

/* Has another thread cancel the run in the middle of one of its jobs. */
typedef struct saboteur {
    qcc_context *context;
    int jobs_left;
} saboteur;

static void cancelling_pool(void *user, int count, qcc_work_fn work, void *data)
{
    saboteur *s = user;
    pthread_t thread;
    if (--s->jobs_left == 0)
        ck_assert(!pthread_create(&thread, NULL, cancel, s->context) &&
                  !pthread_join(thread, NULL));
    while (count--)
        work(data, count);
}

START_TEST(a_run_stops_at_the_next_kernel)
{
    static saboteur s;
    qcc_options *options = TEST_OPTIONS("threads", "2");
    qcc_options_set_thread_pool(options, cancelling_pool, &s);
    workload *w = workload_with(options);
    s = (saboteur){test_context(w->program), 1};
    const qcc_array *input = &w->answers[1].input;
    ASSERT_FAILS(qcc_run(s.context, input, 1, &test_error), QCC_CANCELLED, "cancelled");
    ck_assert_ptr_null(qcc_context_output(s.context, 0));
    int cancelled_jobs = 1 - s.jobs_left;

    ck_assert(runs_correctly(test_context(w->program), w, 0));
    qcc_context_resume(s.context);
    s.jobs_left = 0;
    ASSERT_OK(qcc_run(s.context, input, 1, &test_error));
    ck_assert(test_gave(s.context, &w->answers[1]));
    ck_assert_int_lt(cancelled_jobs, -s.jobs_left);
}

static const char *const engines[][5] = {
    {"threads", "3"}, {"interpret", "1"}, {"block", "op:softmax", "optimize", "0"}};

/* Wherever the other thread's call falls, a run gives the right answer or none. */
START_TEST(cancelling_may_come_at_any_moment)
{
    workload *w = workload_with(test_options(engines[_i]));
    qcc_context *context = test_context(w->program);
    for (int round = 0; round < 12; round++) {
        const test_answer *answer = &w->answers[round % SHAPES];
        pthread_t thread;
        ck_assert_int_eq(pthread_create(&thread, NULL, cancel, context), 0);
        qcc_status status;
        while ((status = qcc_run(context, &answer->input, 1, NULL)) == QCC_OK)
            ck_assert(test_gave(context, answer));
        ck_assert_int_eq(status, QCC_CANCELLED);
        pthread_join(thread, NULL);
        qcc_context_resume(context);
    }
    ASSERT_OK(qcc_run(context, &w->answers->input, 1, &test_error));
    ck_assert(test_gave(context, w->answers));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("libqcc/threads");
    TCase *tests = test_scratch_case(suite, "threads");
    tcase_add_loop_test(tests, eight_threads_share_a_program, 0, RT_COUNT(variants));
    tcase_add_test(tests, eight_threads_compile_at_once);
    tcase_add_loop_test(tests, runs_use_the_hosts_pool, 0, 2);
    tcase_add_test(tests, a_run_stops_at_the_next_kernel);
    tcase_add_loop_test(tests, cancelling_may_come_at_any_moment, 0, RT_COUNT(engines));
    return suite;
}
