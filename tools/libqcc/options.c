/* The qcc_options handle, its callbacks, and what the other folders need of it. settings.c reads
 * the options that have names. */
#include "tools/libqcc/handles.h"

#include <inttypes.h>
#include <string.h>

static const qcc_options defaults = {.passes = {.optimize = 2}, .cache_megabytes = 4000};

const qcc_options *api_options(const qcc_options *options)
{
    return options ? options : &defaults;
}

cg_options api_target(const qcc_options *options)
{
    return (cg_options){.cpu = options->cpu,
                        .triple = options->triple,
                        .optimize = options->passes.optimize,
                        .no_winograd = options->no_winograd,
                        .context = options->context,
                        .profile = options->profile,
                        .perf_map = options->perf_map,
                        .on_gpu = options->has_gpu ||
                                  (options->cpu && strncmp(options->cpu, "sm_", 3) == 0),
                        .gpu_ordinal = options->gpu_ordinal,
                        .private_state = options->private_state};
}

static qcc_status check_bound(const qcc_options *options, const pass_fixed_dim *bound,
                              qcc_error *error)
{
    for (int i = 0; i < options->dims.count; i++) {
        const pass_fixed_dim *dim = &options->dims.items[i];
        if (!dim->is_bound && strcmp(dim->name, bound->name) == 0 && dim->size > bound->size)
            return rt_fail(error, QCC_BAD_USAGE, NULL,
                           "expected the dimension '%s' to be at most %" PRId64
                           ", but it is fixed at %" PRId64,
                           dim->name, bound->size, dim->size);
    }
    return QCC_OK;
}

qcc_status api_bounded_target(const qcc_options *options, ir_arena *arena, cg_options *out,
                              qcc_error *error)
{
    cg_bound *bounds = IR_ARRAY(arena, cg_bound, options->dims.count);
    *out = api_target(options);
    out->bounds = bounds;
    for (int i = 0; i < options->dims.count; i++) {
        const pass_fixed_dim *dim = &options->dims.items[i];
        if (!dim->is_bound)
            continue;
        RT_TRY(check_bound(options, dim, error));
        bounds[out->bound_count++] = (cg_bound){dim->name, dim->size};
    }
    return QCC_OK;
}

rt_threads api_threads(const qcc_options *options)
{
    rt_threads threads = options->threads;
    threads.count = threads.count ? threads.count : rt_available_cores();
    return threads;
}

static qcc_status create(ir_arena *arena, void *out)
{
    qcc_options *options = ir_copy(arena, &defaults, 1, sizeof defaults);
    options->arena = arena;
    *(qcc_options **)out = options;
    return QCC_OK;
}

qcc_status qcc_options_new(qcc_options **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    return api_create(NULL, create, (void *)out, error);
}

void qcc_options_free(qcc_options *options)
{
    if (options)
        ir_arena_free(options->arena);
}

void qcc_options_set_log(qcc_options *options, qcc_write_fn write, void *user)
{
    options->passes.log = write;
    options->passes.log_user = user;
}

void qcc_options_set_progress(qcc_options *options, qcc_progress_fn progress, void *user)
{
    options->progress = progress;
    options->progress_user = user;
}

void qcc_options_set_poll(qcc_options *options, qcc_poll_fn poll, void *user)
{
    options->passes.poll = (ir_poll){poll, user};
}

void qcc_options_set_samples(qcc_options *options, int64_t batches, qcc_samples_fn fn, void *user)
{
    options->images.feed = (fe_feed){fn, user, batches};
    options->calibrate = fn ? "calibrate" : NULL;
}

void qcc_options_set_allocator(qcc_options *options, qcc_allocate_fn allocate,
                               qcc_release_fn release, void *user)
{
    options->allocator = (rt_allocator){release ? allocate : NULL, release, user};
}

void qcc_options_set_thread_pool(qcc_options *options, qcc_parallel_fn parallel, void *user)
{
    options->threads.parallel = parallel;
    options->threads.user = user;
}

qcc_status api_progress(const qcc_options *options, const char *stage, int64_t done, int64_t total,
                        qcc_error *error)
{
    if (!options->progress || options->progress(options->progress_user, stage, done, total) == 0)
        return QCC_OK;
    return rt_fail(error, QCC_CANCELLED, NULL, "cancelled in the stage '%s'", stage);
}

fe_cache *api_open_cache(ir_arena *arena, const qcc_options *options)
{
    if (!options->cache)
        return NULL;
    return fe_open_cache(arena, options->cache_folder, options->cache_megabytes);
}
