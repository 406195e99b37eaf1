#include "frontend/numpy/array_file.h"

#include "frontend/numpy/npz.h"

#include <inttypes.h>

/* An archive may unpack to this allowance, plus this many times its own size. Real data shrinks
 * far less, unless it is mostly padding or masks, and then only many samples of it are large. What
 * is streamed costs time but no memory, so it may go further; constant data shrinks 1,000 times. */
enum { UNPACK_ALLOWANCE = 256 << 20, HELD_RATIO = 100, STREAMED_RATIO = 500 };

typedef struct cursor {
    fe_reader *file;
    size_t offset;
} cursor;

static const char *read_at_cursor(void *stream, void *target, size_t size)
{
    cursor *c = stream;
    c->offset += size;
    return fe_try_read_part(c->file, c->offset - size, target, size);
}

qcc_status fe_open_array_file(ir_arena *arena, const char *path, fe_array_file *out,
                              qcc_error *error)
{
    *out = (fe_array_file){path, error};
    fe_chunk contents;
    RT_TRY(fe_open_reader(arena, path, &out->bytes, error));
    RT_TRY(fe_read_start(arena, out->bytes, &contents, error));
    if (fe_starts_with(contents, "PK"))
        return fe_npz_open(arena, out);
    if (!fe_starts_with(contents, FE_NPY_MAGIC))
        return rt_fail(error, QCC_BAD_DATA, path, "expected a .npy or .npz file, found %s",
                       fe_describe_foreign(contents));
    IR_PUSH(arena, out->entries, (fe_array_entry){NULL, out->bytes->size});
    return QCC_OK;
}

qcc_status fe_open_array(ir_arena *arena, const fe_array_file *file, const fe_array_entry *entry,
                         fe_npy_source *out)
{
    *out = (fe_npy_source){file->path, entry->name, file->error, entry->size};
    if (file->archive)
        return fe_npz_open_array(arena, file, entry, out);
    out->read = read_at_cursor;
    out->stream = ir_copy(arena, &(cursor){file->bytes}, 1, sizeof(cursor));
    return QCC_OK;
}

static qcc_status check_ratio(const fe_array_file *file, const fe_npy_source *source, uint64_t size,
                              uint64_t held, int ratio)
{
    if (size <= UNPACK_ALLOWANCE + file->bytes->size * (uint64_t)ratio - held)
        return QCC_OK;
    return fe_npy_fail(source,
                       "unpacks to %" PRIu64 " bytes, which takes the archive past %d MiB plus "
                       "%d times its size; if that is intended, save it uncompressed",
                       size, UNPACK_ALLOWANCE >> 20, ratio);
}

qcc_status fe_check_unpacking(const fe_array_file *file, const fe_npy_source *source, uint64_t size,
                              uint64_t held)
{
    return check_ratio(file, source, size, held, HELD_RATIO);
}

qcc_status fe_check_streaming(const fe_array_file *file, const fe_npy_source *source, uint64_t size)
{
    return check_ratio(file, source, size, 0, STREAMED_RATIO);
}
