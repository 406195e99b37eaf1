#include "frontend/numpy/numpy.h"

#include "frontend/numpy/npz.h"

typedef struct reader {
    ir_arena *arena;
    fe_array_file file;
    qcc_error error; /* The file reports here, since an omission keeps its message. */
    uint64_t unpacked;
    fe_arrays *arrays;
    fe_omissions *omitted;
} reader;

static qcc_status read_array(reader *r, ir_arena *stream, const fe_array_entry *entry,
                             fe_npy_source *source)
{
    fe_npy_header header;
    rt_tensor *tensor;
    RT_TRY(fe_open_array(stream, &r->file, entry, source));
    RT_TRY(fe_npy_read_header(stream, source, &header));
    RT_TRY(fe_check_unpacking(&r->file, source, entry->size, r->unpacked));
    r->unpacked += entry->size;
    RT_TRY(fe_npy_read_elements(r->arena, source, &header, &tensor));
    IR_PUSH(r->arena, *r->arrays, rt_tensor_array(tensor, ir_strdup(r->arena, entry->name)));
    return QCC_OK;
}

static qcc_status read_file(reader *r, ir_arena *scratch, const char *path)
{
    RT_TRY(fe_open_array_file(scratch, path, &r->file, &r->error));
    for (int i = 0; i < r->file.entries.count; i++) {
        const fe_array_entry *entry = &r->file.entries.items[i];
        ir_arena *stream = ir_arena_new(scratch);
        fe_npy_source source;
        qcc_status status = read_array(r, stream, entry, &source);
        ir_arena_free(stream);
        if (status == QCC_OK)
            continue;
        if (!source.is_unrepresentable || !r->omitted)
            return status;
        IR_PUSH(
            r->arena, *r->omitted,
            (fe_omission){ir_strdup(r->arena, entry->name), ir_strdup(r->arena, r->error.message)});
    }
    return r->file.entries.count && !r->arrays->count ? QCC_BAD_DATA : QCC_OK;
}

qcc_status fe_read_arrays(ir_arena *arena, const char *path, fe_arrays *out, fe_omissions *omitted,
                          qcc_error *error)
{
    *out = (fe_arrays){0};
    ir_arena *scratch = ir_arena_new(arena);
    reader r = {arena, .arrays = out, .omitted = omitted};
    qcc_status status = read_file(&r, scratch, path);
    ir_arena_free(scratch);
    if (status != QCC_OK && error)
        *error = r.error;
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
