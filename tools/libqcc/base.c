#include "tools/libqcc/handles.h"

const char *qcc_version(void)
{
    return QCC_VERSION;
}

const char *qcc_dtype_name(qcc_dtype dtype)
{
    return (unsigned)dtype < RT_DTYPE_COUNT ? rt_dtype_name(dtype) : NULL;
}

size_t qcc_dtype_size(qcc_dtype dtype)
{
    return (unsigned)dtype < RT_DTYPE_COUNT ? rt_dtype_size(dtype) : 0;
}

typedef struct creation {
    ir_arena *arena;
    qcc_status (*fill)(ir_arena *arena, void *data);
    void *data;
} creation;

static qcc_status create(void *data)
{
    const creation *c = data;
    return c->fill(c->arena, c->data);
}

qcc_status api_create(const qcc_options *options, qcc_status (*fill)(ir_arena *arena, void *data),
                      void *data, qcc_error *error)
{
    creation c = {ir_arena_root(api_options(options)->allocator), fill, data};
    qcc_status status = c.arena ? ir_protect(c.arena, create, &c, error) : rt_no_memory(error);
    if (status != QCC_OK)
        ir_arena_free(c.arena);
    return status;
}

static void free_runtime(void *context)
{
    rt_context_free(context);
}

rt_context *api_new_runtime(ir_arena *arena, const rt_program *program, rt_threads threads)
{
    void **holder = ir_arena_defer(arena, free_runtime);
    *holder = rt_context_new(ir_arena_allocator(arena), program, threads, false);
    return ir_require(arena, *holder);
}
