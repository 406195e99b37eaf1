#include "frontend/numpy/numpy.h"

#include "frontend/numpy/npy.h"
#include "frontend/numpy/npz.h"

#include <string.h>

static bool starts_with(const rt_mapping *file, const char *magic)
{
    return file->size >= strlen(magic) && memcmp(file->data, magic, strlen(magic)) == 0;
}

static const char *read_memory(void *stream, void *target, size_t size)
{
    const uint8_t **cursor = stream;
    memcpy(target, *cursor, size);
    *cursor += size;
    return NULL;
}

static const char *describe_foreign(const rt_mapping *file)
{
    if (file->size == 0)
        return "an empty file";
    return starts_with(file, "\x80") ? "pickled Python objects" : "another format";
}

static qcc_status read_file(ir_arena *arena, ir_arena *scratch, const char *path, fe_arrays *out,
                            qcc_error *error)
{
    rt_mapping *file;
    RT_TRY(fe_map_file(scratch, path, &file, error));
    if (starts_with(file, "PK"))
        return fe_npz_read(arena, scratch, path, file, out, error);
    if (!starts_with(file, FE_NPY_MAGIC))
        return rt_fail(error, QCC_BAD_DATA, path, "expected a .npy or .npz file, found %s",
                       describe_foreign(file));

    const uint8_t *cursor = file->data;
    fe_npy_source source = {path, NULL, error, file->size, read_memory, (void *)&cursor};
    qcc_array array;
    RT_TRY(fe_npy_read(arena, &source, &array));
    IR_PUSH(arena, *out, array);
    return QCC_OK;
}

qcc_status fe_read_arrays(ir_arena *arena, const char *path, fe_arrays *out, qcc_error *error)
{
    *out = (fe_arrays){0};
    ir_arena *scratch = ir_arena_new(arena);
    qcc_status status = read_file(arena, scratch, path, out, error);
    ir_arena_free(scratch);
    return status;
}

/* Arrays come straight from the library's caller. */
static const char *find_defect(const qcc_array *array)
{
    if ((unsigned)array->dtype >= RT_DTYPE_COUNT)
        return "an unknown element type";
    if (array->rank < 0 || array->rank > QCC_MAX_RANK)
        return "an impossible rank";
    int64_t count = rt_element_count(array->rank, array->shape);
    if (count < 0)
        return "an impossible shape";
    return count > 0 && !array->data ? "no data" : NULL;
}

static qcc_status write_file(ir_arena *scratch, const char *path, const qcc_array *arrays,
                             size_t count, qcc_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *defect = find_defect(&arrays[i]);
        if (defect)
            return rt_fail(error, QCC_BAD_USAGE, path, "array %zu has %s", i, defect);
    }
    if (fe_has_extension(path, ".npz"))
        return fe_npz_write(scratch, path, arrays, count, error);
    if (!fe_has_extension(path, ".npy"))
        return rt_fail(error, QCC_BAD_USAGE, path, "expected a name that ends in .npz or .npy");
    if (count != 1)
        return rt_fail(error, QCC_BAD_USAGE, path,
                       "a .npy file holds one array, but there are %zu; use .npz", count);
    fe_chunk chunks[FE_NPY_CHUNK_COUNT];
    fe_npy_encode(scratch, arrays, chunks);
    return fe_write_file(path, chunks, FE_NPY_CHUNK_COUNT, error);
}

qcc_status fe_write_arrays(ir_arena *arena, const char *path, const qcc_array *arrays, size_t count,
                           qcc_error *error)
{
    ir_arena *scratch = ir_arena_new(arena);
    qcc_status status = write_file(scratch, path, arrays, count, error);
    ir_arena_free(scratch);
    return status;
}
