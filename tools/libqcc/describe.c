/* Telling what an ONNX file says of itself. */
#include "frontend/onnx/onnx.h"
#include "tools/libqcc/handles.h"

typedef struct request {
    const char *path;
    const fe_chunk *contents;
    fe_listener listener;
    qcc_error *error;
    ir_arena *arena;
} request;

static qcc_status describe(ir_arena *arena, void *data)
{
    request *r = data;
    r->arena = arena;
    return fe_describe_onnx(ir_context_new(arena, r->error), r->path, r->contents, r->listener);
}

qcc_status qcc_onnx_describe(const char *path, const void *data, size_t size, qcc_fact_fn tell,
                             void *user, qcc_error *error)
{
    API_REQUIRE(path != NULL && tell != NULL && size <= PTRDIFF_MAX, error);
    request r = {path, data ? &(fe_chunk){data, size} : NULL, {tell, user}, error};
    RT_TRY(api_create(NULL, describe, &r, error));
    ir_arena_free(r.arena);
    return QCC_OK;
}
