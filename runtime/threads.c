#ifndef _GNU_SOURCE /* Users compile this file too, with flags of their own. */
#define _GNU_SOURCE
#endif

#include "runtime/threads.h"

#include "runtime/cgroup.h"
#include "runtime/float_mode.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* Waking a thread costs tens of microseconds, so an idle worker spins this long before it
 * sleeps. */
static const double SPIN_SECONDS = 1e-3;

/* Yielding is a system call, so a spinning thread does it only this often. */
enum { TURNS_PER_YIELD = 1024 };

/* The gate holds a job's number, whether workers may still enter, and how many are inside. A job
 * never waits for a worker that has not entered, so a late or descheduled one costs nothing. */
static const uint64_t OPEN = 1U << 16, INSIDE = (1U << 16) - 1, NEXT_JOB = 1U << 17;

typedef struct worker {
    alignas(RT_ALIGNMENT) _Atomic int64_t next; /* The next task of this worker's share. */
    int64_t end;
    rt_pool *pool;
    pthread_t thread;
} worker;

struct rt_pool {
    _Atomic uint64_t gate;
    rt_task_fn fn;
    void *data;
    int job_workers;
    atomic_int sleepers;
    atomic_bool stopping;

    rt_threads threads;
    int started;
    pid_t process; /* The process that started the threads; a forked child has none of them. */
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    worker workers[];
};

double rt_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int rt_available_cores(void)
{
    cpu_set_t set;
    int64_t cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                                : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)rt_max(1, rt_min(rt_min(cores, rt_quota_cores("")), RT_MAX_THREADS));
}

/* One turn of a spin wait. Now and then it yields, in case the awaited thread needs this core, and
 * returns true. */
static bool relax(unsigned turn)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    return turn % TURNS_PER_YIELD == 0 && sched_yield() == 0;
}

static void work(rt_pool *pool, int self)
{
    for (int i = 0; self < pool->job_workers && i < pool->job_workers; i++) {
        worker *share = &pool->workers[(self + i) % pool->job_workers];
        while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
            int64_t task = atomic_fetch_add_explicit(&share->next, 1, memory_order_relaxed);
            if (task < share->end)
                pool->fn(pool->data, task, self);
        }
    }
}

static void sleep_until_after(rt_pool *pool, uint64_t job)
{
    pthread_mutex_lock(&pool->mutex);
    pool->sleepers++;
    while (pool->gate / NEXT_JOB == job)
        pthread_cond_wait(&pool->wake, &pool->mutex);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->mutex);
}

static uint64_t await_job_after(rt_pool *pool, uint64_t job)
{
    double deadline = rt_seconds() + SPIN_SECONDS;
    uint64_t gate;
    for (unsigned turn = 1; (gate = pool->gate) / NEXT_JOB == job; turn++)
        if (relax(turn) && rt_seconds() > deadline)
            sleep_until_after(pool, job);
    return gate;
}

static void *serve(void *data)
{
    worker *self = data;
    rt_pool *pool = self->pool;
    for (uint64_t job = 0; !pool->stopping;) {
        uint64_t gate = await_job_after(pool, job);
        while (gate & OPEN && !atomic_compare_exchange_weak(&pool->gate, &gate, gate + 1))
            continue;
        job = gate / NEXT_JOB;
        if (gate & OPEN) {
            work(pool, (int)(self - pool->workers));
            pool->gate--;
        }
    }
    return NULL;
}

static void announce(rt_pool *pool, uint64_t flags)
{
    pool->gate += NEXT_JOB + flags;
    if (pool->sleepers && pool->process == getpid()) {
        pthread_mutex_lock(&pool->mutex);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->mutex);
    }
}

static void start_threads(rt_pool *pool)
{
    sigset_t all, previous; /* The host's signals are for the host's threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pool->process = getpid();
    for (pool->started = 1; pool->started < pool->threads.count; pool->started++) {
        worker *w = &pool->workers[pool->started];
        w->pool = pool;
        if (pthread_create(&w->thread, NULL, serve, w) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void work_for_host(void *pool, int self)
{
    rt_float_mode mode = rt_use_standard_floats();
    work(pool, self);
    rt_restore_floats(mode);
}

static void work_with_own_threads(rt_pool *pool)
{
    if (!pool->started)
        start_threads(pool);
    announce(pool, OPEN);
    work(pool, 0);
    pool->gate -= OPEN;
    for (unsigned turn = 1; pool->gate & INSIDE; turn++)
        relax(turn);
}

void rt_pool_run(rt_pool *pool, int workers, int64_t tasks, rt_task_fn fn, void *data)
{
    if (workers <= 1 || tasks <= 1) {
        for (int64_t task = 0; task < tasks; task++)
            fn(data, task, 0);
        return;
    }
    for (int i = 0; i < workers; i++) {
        atomic_store_explicit(&pool->workers[i].next, tasks * i / workers, memory_order_relaxed);
        pool->workers[i].end = tasks * (i + 1) / workers;
    }
    pool->fn = fn;
    pool->data = data;
    pool->job_workers = workers;
    if (pool->threads.parallel)
        pool->threads.parallel(pool->threads.user, workers, work_for_host, pool);
    else
        work_with_own_threads(pool);
}

rt_pool *rt_pool_new(rt_allocator allocator, rt_threads threads)
{
    rt_pool *pool =
        rt_alloc_zeroed(allocator, sizeof *pool + (size_t)threads.count * sizeof(worker));
    if (!pool)
        return NULL;
    pool->threads = threads;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    return pool;
}

void rt_pool_free(rt_pool *pool)
{
    if (pool && (!pool->started || pool->process == getpid())) {
        pool->stopping = true;
        announce(pool, 0);
        for (int i = 1; i < pool->started; i++)
            pthread_join(pool->workers[i].thread, NULL);
        pthread_cond_destroy(&pool->wake);
        pthread_mutex_destroy(&pool->mutex);
    }
    rt_free(pool);
}
