#include "frontend/numpy/npz.h"

#include "frontend/numpy/zip_sink.h"
#include "ir/support/table.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#define MEMBER_EXTENSION ".npy"

static void discard_archive(void *archive)
{
    zip_discard(archive);
}

static void close_member(void *member)
{
    zip_fclose(member);
}

/* Reports `cause`, and releases it. */
static qcc_status open_failed(qcc_status status, const char *path, const char *what,
                              zip_error_t *cause, qcc_error *error)
{
    if (zip_error_code_zip(cause) == ZIP_ER_MEMORY)
        status = QCC_NO_MEMORY;
    rt_report(error, path, "%s: %s", what, zip_error_strerror(cause));
    zip_error_fini(cause);
    return status;
}

/* ---- Reading. ---- */

static const char *read_member(void *member, void *target, size_t size)
{
    enum { STEP = 1 << 30 }; /* zlib counts in 32 bits. */
    for (size_t done = 0; done < size;) {
        zip_int64_t count =
            zip_fread(member, (char *)target + done, (size_t)rt_min((int64_t)(size - done), STEP));
        if (count <= 0)
            return count < 0 ? zip_file_strerror(member) : "it is shorter than the archive says";
        done += (size_t)count;
    }
    return NULL;
}

/* Only reading past the end makes libzip compare the checksum. */
static const char *finish_member(void *member)
{
    char byte;
    zip_int64_t count = zip_fread(member, &byte, 1);
    if (count == 0)
        return NULL;
    return count < 0 ? zip_file_strerror(member) : "it is longer than the archive says";
}

qcc_status fe_npz_open_array(ir_arena *arena, const fe_array_file *file,
                             const fe_array_entry *entry, fe_npy_source *source)
{
    void **member = ir_arena_defer(arena, close_member);
    source->stream = *member = zip_fopen_index(file->archive, entry->member, 0);
    if (!source->stream)
        return fe_npy_fail(source, "cannot be read: %s", zip_strerror(file->archive));
    source->read = read_member;
    source->finish = finish_member;
    return QCC_OK;
}

/* Archives made by hand also hold folders, notes, and the file attributes of macOS. */
static bool is_array(const char *member)
{
    return fe_has_extension(member, MEMBER_EXTENSION) &&
           !fe_starts_with((fe_chunk){member, strlen(member)}, "__MACOSX/");
}

static qcc_status list_arrays(ir_arena *arena, fe_array_file *file)
{
    ir_table names = {arena};
    zip_int64_t count = zip_get_num_entries(file->archive, 0);
    for (zip_int64_t i = 0; i < count; i++) {
        zip_stat_t member;
        if (zip_stat_index(file->archive, (zip_uint64_t)i, ZIP_FL_ENC_RAW, &member) != 0)
            return rt_fail(file->error, QCC_BAD_DATA, file->path, "damaged .npz file: %s",
                           zip_strerror(file->archive));
        if (!is_array(member.name))
            continue;
        char *name = ir_strndup(arena, member.name, strlen(member.name) - strlen(MEMBER_EXTENSION));
        if (ir_name_find(&names, name))
            return rt_fail(file->error, QCC_BAD_DATA, file->path,
                           "array '%.500s': the archive has two arrays of this name", name);
        *ir_name_place(&names, name) = name;
        IR_PUSH(arena, file->entries, (fe_array_entry){name, member.size, member.index});
    }
    if (count > 0 && file->entries.count == 0)
        return rt_fail(file->error, QCC_BAD_DATA, file->path,
                       "expected a .npz file, found a zip archive with no .npy files in it");
    return QCC_OK;
}

/* libzip reads through a stream of its own, which it closes with the source. */
static zip_source_t *source_of(const fe_reader *reader, zip_error_t *cause)
{
    int descriptor = fcntl(reader->descriptor, F_DUPFD_CLOEXEC, 0);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "rb");
    if (!stream) {
        zip_error_set(cause, ZIP_ER_OPEN, errno);
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }
    zip_source_t *source = zip_source_filep_create(stream, 0, -1, cause);
    if (!source)
        fclose(stream);
    return source; /* NOLINT(clang-analyzer-unix.Stream): the source owns the stream. */
}

qcc_status fe_npz_open(ir_arena *arena, fe_array_file *file)
{
    void **archive = ir_arena_defer(arena, discard_archive);
    zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *bytes = source_of(file->bytes, &cause);
    file->archive = *archive = bytes ? zip_open_from_source(bytes, ZIP_RDONLY, &cause) : NULL;
    if (!file->archive) {
        zip_source_free(bytes);
        return open_failed(QCC_BAD_DATA, file->path, "truncated or damaged .npz file", &cause,
                           file->error);
    }
    return list_arrays(arena, file);
}

/* ---- Writing. ---- */

static bool add_array(ir_arena *scratch, zip_t *archive, const char *name, const qcc_array *array)
{
    enum { FIRST_DOS_DATE = 1 << 5 | 1 }; /* Undated, so that equal arrays give equal files. */
    const char *member = ir_format(scratch, "%s" MEMBER_EXTENSION, name);
    fe_chunk chunks[FE_NPY_CHUNK_COUNT];
    fe_npy_encode(scratch, array, chunks);
    zip_buffer_fragment_t fragments[FE_NPY_CHUNK_COUNT];
    for (int i = 0; i < FE_NPY_CHUNK_COUNT; i++)
        fragments[i] = (zip_buffer_fragment_t){(zip_uint8_t *)chunks[i].data, chunks[i].size};

    zip_source_t *bytes = zip_source_buffer_fragment(archive, fragments, FE_NPY_CHUNK_COUNT, 0);
    zip_int64_t index = bytes ? zip_file_add(archive, member, bytes, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) {
        zip_source_free(bytes);
        return false;
    }
    return zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(archive, (zip_uint64_t)index, 0, FIRST_DOS_DATE, 0) == 0;
}

static qcc_status add_arrays(ir_arena *scratch, zip_t *archive, const char *path,
                             const qcc_array *arrays, size_t count, qcc_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = arrays[i].name ? arrays[i].name : ir_format(scratch, "arr_%zu", i);
        if (strlen(name) + strlen(MEMBER_EXTENSION) > UINT16_MAX)
            return rt_fail(error, QCC_UNSUPPORTED, path, "the name '%.40s...' is too long", name);
        if (add_array(scratch, archive, name, &arrays[i]))
            continue;
        if (zip_error_code_zip(zip_get_error(archive)) == ZIP_ER_EXISTS)
            return rt_fail(error, QCC_BAD_DATA, path, "two arrays are named '%s'", name);
        return rt_fail(error, QCC_IO_ERROR, path, "cannot write array '%s': %s", name,
                       zip_strerror(archive));
    }
    return QCC_OK;
}

typedef struct pending {
    void **archive;
    fe_zip_sink *sink;
} pending;

/* libzip writes nothing until the archive is closed. */
static int write_archive(int descriptor, void *data)
{
    const pending *p = data;
    p->sink->descriptor = descriptor;
    if (zip_close(*p->archive) != 0)
        return p->sink->problem ? p->sink->problem : ENOMEM;
    *p->archive = NULL;
    return 0;
}

qcc_status fe_npz_write(ir_arena *scratch, const char *path, const qcc_array *arrays, size_t count,
                        qcc_error *error)
{
    if (count == 0) { /* libzip deletes an archive that has no members. */
        static const char end_record[22] = "PK\5\6";
        return fe_write_file(path, &(fe_chunk){end_record, sizeof end_record}, 1, error);
    }
    fe_zip_sink *sink = IR_NEW(scratch, fe_zip_sink);
    void **archive = ir_arena_defer(scratch, discard_archive);
    *archive = ir_require(scratch, fe_new_zip(sink));
    RT_TRY(add_arrays(scratch, *archive, path, arrays, count, error));
    fe_file file = {path, .produce = write_archive, .producer = &(pending){archive, sink}};
    return fe_write_files(&file, 1, error);
}
