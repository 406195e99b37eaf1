#include "frontend/numpy/numpy.h"

#include "frontend/numpy/npz.h"

static qcc_status read_file(ir_arena *arena, ir_arena *scratch, const char *path, fe_arrays *out,
                            qcc_error *error)
{
    fe_array_file file;
    RT_TRY(fe_open_array_file(scratch, path, &file, error));
    uint64_t total = 0;
    for (int i = 0; i < file.entries.count; i++) {
        const fe_array_entry *entry = &file.entries.items[i];
        ir_arena *stream = ir_arena_new(scratch);
        fe_npy_source source;
        fe_npy_header header;
        rt_tensor *tensor;
        RT_TRY(fe_open_array(stream, &file, entry, &source));
        RT_TRY(fe_check_unpacking(&file, &source, entry->size, total));
        RT_TRY(fe_npy_read_header(stream, &source, &header));
        RT_TRY(fe_npy_read_elements(arena, &source, &header, &tensor));
        IR_PUSH(arena, *out, rt_tensor_array(tensor, ir_strdup(arena, entry->name)));
        ir_arena_free(stream);
        total += entry->size;
    }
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

static qcc_status write_file(ir_arena *scratch, const char *path, const qcc_array *arrays,
                             size_t count, qcc_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *defect = rt_array_flaw(&arrays[i]);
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
