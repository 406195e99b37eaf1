#include "frontend/files.h"

#include "frontend/interrupts.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Names ---- */

/* Not tolower, for which a Turkish locale has other ideas about 'I'. */
static int ascii_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool fe_equal_in_any_case(const char *a, const char *b)
{
    while (*a && ascii_lower(*a) == ascii_lower(*b))
        a++, b++;
    return *a == *b;
}

bool fe_has_extension(const char *path, const char *extension)
{
    size_t length = strlen(path), tail = strlen(extension);
    return length >= tail && fe_equal_in_any_case(path + length - tail, extension);
}

const char *fe_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int folder_length(const char *path)
{
    return (int)(fe_base_name(path) - path);
}

const char *fe_with_extension(ir_arena *arena, const char *path, const char *extension)
{
    const char *dot = strrchr(fe_base_name(path), '.');
    return ir_format(arena, "%.*s%s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path,
                     extension);
}

const char *fe_path_beside(ir_arena *arena, const char *path, const char *name)
{
    return ir_format(arena, "%.*s%s", name[0] == '/' ? 0 : folder_length(path), path, name);
}

bool fe_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* ---- Reading ---- */

static void release_mapping(void *mapping)
{
    rt_mapping_release(mapping);
}

static bool is_broken_link(const char *path)
{
    struct stat facts;
    return stat(path, &facts) != 0 && errno == ENOENT && lstat(path, &facts) == 0;
}

qcc_status fe_map_file(ir_arena *arena, const char *path, rt_mapping **out, qcc_error *error)
{
    void **holder = ir_arena_defer(arena, release_mapping);
    qcc_status status = rt_mapping_open(ir_arena_allocator(arena), path, out, error);
    if (status == QCC_OK)
        *holder = *out;
    else if (status == QCC_IO_ERROR && is_broken_link(path))
        rt_append(error, " (it is a broken link)");
    return status;
}

rt_mapping *fe_map_copy(ir_arena *arena, const void *data, size_t size)
{
    void **holder = ir_arena_defer(arena, release_mapping);
    *holder = rt_mapping_copy(ir_arena_allocator(arena), data, size);
    return ir_require(arena, *holder);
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

/* ---- Writing ----
 * The functions that return an int give 0 or an errno. */

enum { NAME_ATTEMPTS = 1000 };

/* New contents, waiting beside the file that they will replace. */
typedef struct draft {
    char target[PATH_MAX];
    char temporary[PATH_MAX + 64]; /* Empty unless that file exists. */
} draft;

static int write_chunk(int descriptor, fe_chunk chunk)
{
    for (size_t done = 0; done < chunk.size;) {
        ssize_t written = write(descriptor, (const char *)chunk.data + done, chunk.size - done);
        if (written < 0 && errno != EINTR)
            return errno;
        done += written < 0 ? 0 : (size_t)written;
    }
    return 0;
}

static int write_and_close(int descriptor, const fe_file *file)
{
    int problem = 0;
    for (size_t i = 0; !problem && i < file->count; i++)
        problem = write_chunk(descriptor, file->chunks[i]);
    /* Not everything can be synced. */
    if (!problem && !file->is_scratch && fsync(descriptor) != 0 && errno != EINVAL)
        problem = errno;
    if (close(descriptor) != 0 && !problem)
        problem = errno;
    return problem;
}

bool fe_is_temporary(const char *name)
{
    return strncmp(name, ".qcc-", strlen(".qcc-")) == 0 && fe_has_extension(name, ".tmp");
}

/* Not mkstemp, whose files ignore the umask. Returns a descriptor, or -1 and sets errno. */
static int create_temporary(draft *d)
{
    char path[sizeof d->temporary];
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        snprintf(path, sizeof path, "%.*s.qcc-%ld-%d.tmp", folder_length(d->target), d->target,
                 (long)getpid(), attempt);
        int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0)
            memcpy(d->temporary, path, strlen(path) + 1);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

/* Such as a device or a pipe, which cannot be replaced. */
static bool is_special(const fe_file *file)
{
    struct stat facts;
    return stat(file->path, &facts) == 0 && !S_ISREG(facts.st_mode);
}

static int write_in_place(const fe_file *file)
{
    int descriptor = open(file->path, O_WRONLY | O_CLOEXEC);
    return descriptor < 0 ? errno : write_and_close(descriptor, file);
}

static const char *subject_of(const fe_file *file)
{
    return file->stands_for ? file->stands_for : file->path;
}

static int write_draft(draft *d, const fe_file *file)
{
    struct stat old;
    bool exists = stat(subject_of(file), &old) == 0;
    if (!realpath(file->path, d->target) &&
        snprintf(d->target, sizeof d->target, "%s", file->path) >= PATH_MAX)
        return ENAMETOOLONG;
    int descriptor = create_temporary(d);
    if (descriptor < 0)
        return errno;
    if (exists)
        fchmod(descriptor, old.st_mode & ACCESSPERMS);
    return write_and_close(descriptor, file);
}

static int publish_draft(draft *d)
{
    if (d->temporary[0] && rename(d->temporary, d->target) != 0)
        return errno;
    d->temporary[0] = '\0';
    return 0;
}

static qcc_status check(int problem, const fe_file *file, qcc_error *error)
{
    if (!problem)
        return QCC_OK;
    return rt_fail(error, QCC_IO_ERROR, subject_of(file), "cannot write the file: %s",
                   strerror(problem));
}

static qcc_status replace_files(const fe_file *files, int count, qcc_error *error)
{
    draft drafts[FE_MOST_FILES_AT_ONCE] = {0};
    sigset_t signals = fe_hold_interrupts();
    qcc_status status = QCC_OK;
    for (int i = 0; status == QCC_OK && i < count; i++)
        status = check(write_draft(&drafts[i], &files[i]), &files[i], error);
    for (int i = 0; status == QCC_OK && i < count; i++)
        status = check(publish_draft(&drafts[i]), &files[i], error);
    for (int i = 0; i < count; i++)
        if (drafts[i].temporary[0])
            unlink(drafts[i].temporary);
    fe_release_interrupts(&signals);
    return status;
}

qcc_status fe_write_files(const fe_file *files, int count, qcc_error *error)
{
    assert(count <= FE_MOST_FILES_AT_ONCE);
    fe_file regular[FE_MOST_FILES_AT_ONCE];
    int regular_count = 0;
    /* A pipe may wait for ever for its reader, so it is written while Ctrl-C still works. */
    for (int i = 0; i < count; i++)
        if (is_special(&files[i]))
            RT_TRY(check(write_in_place(&files[i]), &files[i], error));
        else
            regular[regular_count++] = files[i];
    return replace_files(regular, regular_count, error);
}

qcc_status fe_write_file(const char *path, const fe_chunk *chunks, size_t count, qcc_error *error)
{
    return fe_write_files(&(fe_file){path, chunks, count}, 1, error);
}

qcc_status fe_write_scratch_file(const char *path, const fe_chunk *chunks, size_t count,
                                 qcc_error *error)
{
    return fe_write_files(&(fe_file){path, chunks, count, true}, 1, error);
}

void fe_make_folders(ir_arena *arena, const char *path)
{
    char *copy = ir_strdup(arena, path);
    for (char *slash = strchr(copy, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, S_IRWXU);
        *slash = '/';
    }
}
