#include "runtime/threads.h"

#include "runtime/drivers/job.h"
#include "tests/support/trial.h"

#include <sched.h>
#include <time.h>

enum { THREADS = 4, MOST_TASKS = 100 };

typedef struct tally {
    int workers;
    int runs[MOST_TASKS];
    atomic_int busy[THREADS], faults;
} tally;

static void count_task(void *data, int64_t task, int worker)
{
    tally *t = data;
    if (worker >= t->workers || t->busy[worker]++) {
        t->faults++;
        return;
    }
    t->runs[task]++;
    t->busy[worker]--;
}

START_TEST(every_task_runs_once_on_a_worker_of_its_own)
{
    rt_pool *pool = rt_pool_new((rt_allocator){0}, (rt_threads){THREADS});
    int wrong = 0;
    for (int job = 0; job < 5000; job++) {
        tally t = {1 + test_random(THREADS)};
        int tasks = test_random(MOST_TASKS + 1);
        rt_pool_run(pool, t.workers, tasks, count_task, &t);
        wrong += t.faults;
        for (int i = 0; i < MOST_TASKS; i++)
            wrong += t.runs[i] != (i < tasks);
    }
    ck_assert_int_eq(wrong, 0);
    rt_pool_free(pool);
}
END_TEST

/* Returns only once every thread of the pool is inside a task. */
static void meet(void *data, int64_t task, int worker)
{
    atomic_int *arrived = data;
    ++*arrived;
    while (*arrived < THREADS)
        sched_yield();
}

START_TEST(threads_start_on_first_need_and_wake_from_sleep)
{
    int before = test_count_threads();
    rt_pool *pool = rt_pool_new((rt_allocator){0}, (rt_threads){THREADS});
    rt_pool_run(pool, THREADS, 1, count_task, &(tally){1});
    ck_assert_int_eq(test_count_threads(), before);
    for (int job = 0; job < 3; job++) {
        atomic_int arrived = 0;
        rt_pool_run(pool, THREADS, THREADS, meet, &arrived);
        ck_assert_int_eq(arrived, THREADS);
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL); /* Longer than they spin. */
    }
    rt_pool_free(pool);
}
END_TEST

START_TEST(cores_follow_the_affinity)
{
    cpu_set_t all, one;
    ck_assert_int_eq(sched_getaffinity(0, sizeof all, &all), 0);
    ck_assert_int_le(rt_available_cores(), CPU_COUNT(&all));
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_int_eq(rt_available_cores(), 1);
    ck_assert_int_eq(sched_setaffinity(0, sizeof all, &all), 0);
}
END_TEST

START_TEST(shares_cover_the_work_in_whole_units)
{
    for (int64_t size = 0; size < 100; size++)
        for (int64_t count = 1; count < 9; count++) {
            int64_t next = 0;
            for (int64_t i = 0; i < count; i++) {
                rt_span share = rt_share(size, 16, i, count);
                ck_assert(share.begin == next && (share.end % 16 == 0 || share.end == size));
                next = share.end;
            }
            ck_assert_int_eq(next, size);
        }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("threads");
    TCase *tests = test_scratch_case(suite, "pool");
    tcase_add_test(tests, every_task_runs_once_on_a_worker_of_its_own);
    tcase_add_test(tests, threads_start_on_first_need_and_wake_from_sleep);
    tcase_add_test(tests, cores_follow_the_affinity);
    tcase_add_test(tests, shares_cover_the_work_in_whole_units);
    return suite;
}
