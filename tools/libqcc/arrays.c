#include "tools/libqcc/handles.h"

typedef struct request {
    const char *path;
    qcc_error *error;
    qcc_arrays *loaded;
    const qcc_array *arrays;
    size_t count;
    ir_arena *arena;
} request;

static qcc_status load(ir_arena *arena, void *data)
{
    request *r = data;
    r->loaded = IR_NEW(arena, qcc_arrays);
    r->loaded->arena = arena;
    return fe_read_arrays(arena, r->path, &r->loaded->list, r->error);
}

qcc_status qcc_arrays_load(const char *path, qcc_arrays **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(path != NULL, error);
    request r = {path, error};
    RT_TRY(api_create(load, &r, error));
    *out = r.loaded;
    return QCC_OK;
}

void qcc_arrays_free(qcc_arrays *arrays)
{
    if (arrays)
        ir_arena_free(arrays->arena);
}

size_t qcc_arrays_count(const qcc_arrays *arrays)
{
    return (size_t)arrays->list.count;
}

const qcc_array *qcc_arrays_get(const qcc_arrays *arrays, size_t index)
{
    return API_ITEM(arrays->list, index);
}

static qcc_status save(ir_arena *arena, void *data)
{
    request *r = data;
    r->arena = arena;
    return fe_write_arrays(arena, r->path, r->arrays, r->count, r->error);
}

qcc_status qcc_arrays_save(const char *path, const qcc_array *arrays, size_t count,
                           qcc_error *error)
{
    API_REQUIRE(path != NULL && (arrays != NULL || count == 0), error);
    request r = {path, error, .arrays = arrays, .count = count};
    RT_TRY(api_create(save, &r, error));
    ir_arena_free(r.arena);
    return QCC_OK;
}
