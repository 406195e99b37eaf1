/* A pool of threads: the one place that knows how the system does them. */
#ifndef QCC_RUNTIME_THREADS_H
#define QCC_RUNTIME_THREADS_H

#include "runtime/memory.h"

enum { RT_MAX_THREADS = 1024 };

typedef struct rt_pool rt_pool;
typedef void (*rt_task_fn)(void *data, int64_t task, int worker);

/* How many threads to use, the caller among them; and the host's pool, if it lends them. */
typedef struct rt_threads {
    int count;
    qcc_parallel_fn parallel;
    void *user;
} rt_threads;

/* The cores that this process may use, by its affinity and its cgroups' quotas. */
int rt_available_cores(void);

/* Makes a pool, or returns NULL if memory is short. The pool's threads start on first need; if the
 * system refuses some, the rest do their work. */
rt_pool *rt_pool_new(rt_allocator allocator, rt_threads threads);
void rt_pool_free(rt_pool *pool);

/* Runs every task once, on workers numbered below `workers`, and returns when all are done. Worker
 * w starts on the w-th share of the tasks, so that it tends to meet data that it wrote itself. */
void rt_pool_run(rt_pool *pool, int workers, int64_t tasks, rt_task_fn fn, void *data);

double rt_seconds(void);

#endif
