#include "ir/support/workers.h"

enum {
    MOST_WORKERS = 8,        /* More would only wait for memory. */
    TASK_ELEMENTS = 1 << 16, /* As floats they fit the second-level cache. */
};

static void take_threads_back(void *context)
{
    ir_context *ctx = context;
    rt_pool_free(ctx->pool);
    ctx->pool = NULL;
}

void ir_lend_threads(ir_context *ctx, ir_arena *arena, rt_threads threads)
{
    if (ctx->pool)
        return;
    threads.count = ctx->workers = (int)rt_min(threads.count, MOST_WORKERS);
    *ir_arena_defer(arena, take_threads_back) = ctx;
    ctx->pool = ir_require(arena, rt_pool_new(ir_arena_allocator(arena), threads));
}

int ir_workers(const ir_context *ctx)
{
    return ctx->pool ? ctx->workers : 1;
}

typedef struct work {
    ir_work_fn fn;
    void *data;
    int64_t count, per_task;
} work;

static void run_task(void *data, int64_t task, int worker)
{
    const work *w = data;
    w->fn(w->data, task * w->per_task, rt_min((task + 1) * w->per_task, w->count), worker);
}

void ir_share_work(const ir_context *ctx, int64_t count, int64_t elements, ir_work_fn fn,
                   void *data)
{
    work w = {fn, data, count, rt_ceil_div(TASK_ELEMENTS, rt_max(elements, 1))};
    int64_t tasks = rt_ceil_div(count, w.per_task);
    rt_pool_run(ctx->pool, (int)rt_min(ir_workers(ctx), tasks), tasks, run_task, &w);
}
