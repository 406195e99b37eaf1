/* Reading a whole file, or enough of its start to say what it is. */
#include "frontend/files/files.h"

#include <string.h>

static qcc_status read_first(ir_arena *arena, fe_reader *file, size_t size, fe_chunk *out,
                             qcc_error *error)
{
    void *data = ir_alloc(arena, size, 1);
    *out = (fe_chunk){data, size};
    return fe_read_part(file, 0, data, size, error);
}

qcc_status fe_read_file(ir_arena *arena, const char *path, int most_gib, fe_chunk *out,
                        qcc_error *error)
{
    fe_reader *file;
    RT_TRY(fe_open_reader(arena, path, &file, error));
    if (file->size > (size_t)most_gib << 30)
        return rt_fail(error, QCC_UNSUPPORTED, path, "expected at most %d GiB, found %zu bytes",
                       most_gib, file->size);
    qcc_status status = read_first(arena, file, file->size, out, error);
    fe_pause_reader(file);
    return status;
}

qcc_status fe_read_start(ir_arena *arena, fe_reader *file, fe_chunk *out, qcc_error *error)
{
    enum { START_SIZE = 64 };
    return read_first(arena, file, (size_t)rt_min((int64_t)file->size, START_SIZE), out, error);
}

bool fe_starts_with(fe_chunk bytes, const char *prefix)
{
    return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

#define LFS_POINTER_START "version https://git-lfs"

bool fe_is_lfs_pointer(const void *data, size_t size)
{
    return fe_starts_with((fe_chunk){data, size}, LFS_POINTER_START);
}

const char *fe_describe_foreign(fe_chunk contents)
{
    static const struct {
        const char *start, *description;
    } kinds[] = {
        {LFS_POINTER_START, FE_LFS_POINTER_TEXT},
        {"<!DOCTYPE", "a web page"},
        {"<!doctype", "a web page"},
        {"PK\3\4", "a zip archive"},
        {"\x1F\x8B\x08", "a gzip file"},
        {"\x80\2", "pickled Python objects"},
        {"\x80\3", "pickled Python objects"},
        {"\x80\4", "pickled Python objects"},
        {"\x80\5", "pickled Python objects"},
    };
    for (int i = 0; i < RT_COUNT(kinds); i++)
        if (fe_starts_with(contents, kinds[i].start))
            return kinds[i].description;
    return contents.size ? "another format" : "an empty file";
}
