/* The host's threads against one program on a GPU, whose weights none has uploaded yet. */
#include "tests/support/network.h"

#include <pthread.h>

enum { THREADS = 4, RUNS = 6 };

/* LLVM is not built for the sanitizer, which therefore misses the atomics that order its work. */
QCC_API const char *__tsan_default_suppressions(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return "race:libLLVM";
}

typedef struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    const qcc_program *program;
    test_answer answers[2];
    int correct_runs;
} worker;

static void *work(void *data)
{
    worker *w = data;
    qcc_context *context = NULL;
    pthread_barrier_wait(w->start);
    qcc_status status = qcc_context_new(w->program, &context, NULL);
    for (int i = 0; i < RUNS && status == QCC_OK; i++) {
        status = qcc_run(context, &w->answers[i % 2].input, 1, NULL);
        w->correct_runs += test_gave(context, &w->answers[i % 2]);
    }
    qcc_context_free(context);
    return NULL;
}

START_TEST(threads_share_a_program)
{
    test_write_network();
    qcc_context *interpreter = test_context(
        test_program("network.qmod", TEST_OPTIONS("calibrate", "samples.npz", "interpret", "1")));
    const qcc_program *program =
        test_program("network.qmod", TEST_OPTIONS("calibrate", "samples.npz", "device", "cuda"));
    pthread_barrier_t start;
    worker workers[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (worker *w = workers; w < workers + THREADS; w++) {
        *w = (worker){.start = &start, .program = program};
        for (int i = 0; i < RT_COUNT(w->answers); i++)
            w->answers[i] = test_answer_for(interpreter, 1, 1);
        ck_assert_int_eq(pthread_create(&w->thread, NULL, work, w), 0);
    }
    for (worker *w = workers; w < workers + THREADS; w++) {
        ck_assert_int_eq(pthread_join(w->thread, NULL), 0);
        ck_assert_int_eq(w->correct_runs, RUNS);
    }
    pthread_barrier_destroy(&start);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("gpu/threads");
    tcase_add_test(test_scratch_case(suite, "threads"), threads_share_a_program);
    return suite;
}
