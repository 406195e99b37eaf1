#include "frontend/files/reader.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
enum { OPEN_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK };

static const char changed[] = "it changed while it was being read";

static qcc_status check(const fe_reader *reader, const char *cause, qcc_error *error)
{
    if (!cause)
        return QCC_OK;
    return rt_fail(error, QCC_IO_ERROR, reader->path, "cannot read the file: %s", cause);
}

/* ---- Opening and closing ---- */

void fe_pause_reader(fe_reader *reader)
{
    if (reader->descriptor >= 0)
        close(reader->descriptor);
    reader->descriptor = -1;
}

static void close_reader(void *reader)
{
    fe_pause_reader(reader);
    rt_mapping_release(((fe_reader *)reader)->mapping);
}

fe_reader *fe_new_reader(ir_arena *arena, const char *path)
{
    fe_reader *reader = IR_NEW(arena, fe_reader);
    *reader = (fe_reader){.path = ir_strdup(arena, path), .descriptor = -1, .arena = arena};
    *ir_arena_defer(arena, close_reader) = reader;
    return reader;
}

fe_reader *fe_memory_reader(ir_arena *arena, const char *name, const void *data, size_t size)
{
    fe_reader *reader = fe_new_reader(arena, name);
    reader->memory = size ? data : (const void *)"";
    reader->size = size;
    return reader;
}

qcc_status fe_adopt_file(fe_reader *reader, int descriptor, qcc_error *error)
{
    reader->descriptor = descriptor;
    if (descriptor < 0 || fstat(descriptor, &reader->facts) != 0)
        return check(reader, strerror(errno), error);
    mode_t mode = reader->facts.st_mode;
    if (!S_ISREG(mode))
        return check(reader, S_ISDIR(mode) ? "it is a folder" : "it is not a regular file", error);
    reader->size = (size_t)reader->facts.st_size;
    return QCC_OK;
}

qcc_status fe_narrow_reader(fe_reader *reader, size_t start, size_t size, qcc_error *error)
{
    if (start > reader->size || size > reader->size - start)
        return check(reader, "it ends too soon", error);
    reader->start += start;
    reader->size = size;
    return QCC_OK;
}

fe_reader *fe_copy_reader(ir_arena *arena, const fe_reader *reader)
{
    fe_reader *copy = fe_new_reader(arena, reader->path);
    copy->start = reader->start;
    copy->size = reader->size;
    copy->facts = reader->facts;
    copy->descriptor = fcntl(reader->descriptor, F_DUPFD_CLOEXEC, 0);
    return copy->descriptor >= 0 ? copy : NULL;
}

static bool is_broken_link(const char *path)
{
    struct stat facts;
    return stat(path, &facts) != 0 && errno == ENOENT && lstat(path, &facts) == 0;
}

qcc_status fe_open_reader(ir_arena *arena, const char *path, fe_reader **out, qcc_error *error)
{
    *out = fe_new_reader(arena, path);
    qcc_status status = fe_adopt_file(*out, open(path, OPEN_FLAGS), error);
    if (status != QCC_OK && is_broken_link(path))
        rt_append(error, " (it is a broken link)");
    return status;
}

/* ---- Reading. The functions that return text give NULL or the cause of failure. ---- */

static const char *verify(const fe_reader *reader)
{
    struct stat now;
    const struct stat *then = &reader->facts;
    if (fstat(reader->descriptor, &now) != 0)
        return strerror(errno);
    bool is_same = now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
                   now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                   now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
    return is_same ? NULL : changed;
}

/* Leaves errno set if it fails. The path may lead to another file by now, which `verify` finds. */
static bool resume(fe_reader *reader)
{
    if (reader->descriptor < 0)
        reader->descriptor = open(reader->path, OPEN_FLAGS);
    return reader->descriptor >= 0;
}

static const char *read_fully(int descriptor, size_t offset, char *target, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(descriptor, target + done, size - done, (off_t)(offset + done));
        if (count == 0)
            return changed;
        if (count < 0 && errno != EINTR)
            return strerror(errno);
        done += count < 0 ? 0 : (size_t)count;
    }
    return NULL;
}

const char *fe_try_read_part(fe_reader *reader, size_t offset, void *target, size_t size)
{
    assert(offset <= reader->size && size <= reader->size - offset);
    if (reader->memory) {
        memcpy(target, reader->memory + offset, size);
        return NULL;
    }
    if (!resume(reader))
        return strerror(errno);
    const char *cause = read_fully(reader->descriptor, reader->start + offset, target, size);
    return cause ? cause : verify(reader);
}

qcc_status fe_read_part(fe_reader *reader, size_t offset, void *target, size_t size,
                        qcc_error *error)
{
    return check(reader, fe_try_read_part(reader, offset, target, size), error);
}

qcc_status fe_check_reader(fe_reader *reader, qcc_error *error)
{
    return check(reader, resume(reader) ? verify(reader) : strerror(errno), error);
}

qcc_status fe_map_reader(fe_reader *reader, qcc_error *error)
{
    if (reader->mapping)
        return QCC_OK;
    RT_TRY(fe_check_reader(reader, error));
    return rt_mapping_new(ir_arena_allocator(reader->arena), reader->path, reader->descriptor,
                          reader->start + reader->size, &reader->mapping, error);
}
