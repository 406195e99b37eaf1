#include "frontend/numpy/zip_sink.h"

#include "frontend/files/files.h"

#include <errno.h>
#include <unistd.h>

static zip_int64_t write_all(fe_zip_sink *sink, const void *data, zip_uint64_t size)
{
    sink->problem = fe_write_chunk(sink->descriptor, (fe_chunk){data, size});
    return sink->problem ? -1 : (zip_int64_t)size;
}

static zip_int64_t seek(fe_zip_sink *sink, zip_int64_t offset, int whence)
{
    off_t position = lseek(sink->descriptor, offset, whence);
    if (position < 0)
        sink->problem = errno;
    return position;
}

static zip_int64_t describe_problem(const fe_zip_sink *sink, int codes[2])
{
    codes[0] = ZIP_ER_WRITE;
    codes[1] = sink->problem;
    return 2 * sizeof *codes;
}

/* The commands that read find an empty file, and the caller commits or discards the new one. */
static zip_int64_t obey(void *sink, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    const zip_source_args_seek_t *to = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_WRITE: return write_all(sink, data, size);
    case ZIP_SOURCE_SEEK_WRITE: return seek(sink, to->offset, to->whence) < 0 ? -1 : 0;
    case ZIP_SOURCE_TELL_WRITE: return seek(sink, 0, SEEK_CUR);
    case ZIP_SOURCE_ERROR: return describe_problem(sink, data);
    default: return 0;
    }
}

zip_t *fe_new_zip(fe_zip_sink *sink)
{
    zip_source_t *source = zip_source_function_create(obey, sink, NULL);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
    if (!archive)
        zip_source_free(source);
    return archive;
}
