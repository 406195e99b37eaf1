/* Replacing files atomically: the new contents are written to a draft, which then takes the file's
 * name. Here, a function that returns an int gives 0 or an errno. */
#include "frontend/files/files.h"

#include "frontend/files/interrupts.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_ATTEMPTS = 1000, PRIVATE = S_IRUSR | S_IWUSR };

/* New contents, waiting to replace a file. They have no name until they are whole, so that a kill
 * leaves nothing behind; but some file systems, such as NFS, cannot do that. */
typedef struct draft {
    int folder; /* The folder that the paths are relative to. */
    int descriptor;
    char target[PATH_MAX];
    char temporary[PATH_MAX + 64]; /* Empty unless that file exists. */
} draft;

int fe_write_chunk(int descriptor, fe_chunk chunk)
{
    for (size_t done = 0; done < chunk.size;) {
        ssize_t written = write(descriptor, (const char *)chunk.data + done, chunk.size - done);
        if (written < 0 && errno != EINTR)
            return errno;
        done += written < 0 ? 0 : (size_t)written;
    }
    return 0;
}

static int write_contents(int descriptor, const fe_file *file)
{
    int problem = file->produce ? file->produce(descriptor, file->producer) : 0;
    for (size_t i = 0; !problem && i < file->count; i++)
        problem = fe_write_chunk(descriptor, file->chunks[i]);
    /* Not everything can be synced. */
    if (!problem && !file->is_scratch && fsync(descriptor) != 0 && errno != EINVAL)
        problem = errno;
    return problem;
}

bool fe_is_temporary(const char *name)
{
    return strncmp(name, ".qcc-", strlen(".qcc-")) == 0 && fe_has_extension(name, ".tmp");
}

/* Only through /proc can an ordinary user give an unnamed file a name. */
static rt_short_text path_in_proc(const draft *d)
{
    rt_short_text path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", d->descriptor);
    return path;
}

static int link_as(const draft *d, const char *path)
{
    return linkat(AT_FDCWD, path_in_proc(d).text, d->folder, path, AT_SYMLINK_FOLLOW) ? errno : 0;
}

static int create_as(draft *d, const char *path, mode_t mode)
{
    d->descriptor = openat(d->folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return d->descriptor < 0 ? errno : 0;
}

/* Gives the draft's file a temporary name; or, if it has no file, creates one with `mode`. */
static int take_temporary_name(draft *d, mode_t mode)
{
    char path[sizeof d->temporary];
    int problem = EEXIST;
    for (int attempt = 0; problem == EEXIST && attempt < NAME_ATTEMPTS; attempt++) {
        snprintf(path, sizeof path, "%.*s.qcc-%ld-%d.tmp", fe_folder_length(d->target), d->target,
                 (long)getpid(), attempt);
        problem = d->descriptor < 0 ? create_as(d, path, mode) : link_as(d, path);
    }
    if (!problem)
        memcpy(d->temporary, path, strlen(path) + 1);
    return problem;
}

static void discard_draft(draft *d)
{
    if (d->temporary[0])
        unlinkat(d->folder, d->temporary, 0);
    if (d->descriptor >= 0)
        close(d->descriptor);
    d->descriptor = -1;
}

static int create_draft(draft *d, mode_t mode)
{
    char parent[PATH_MAX + 1];
    snprintf(parent, sizeof parent, "%.*s.", fe_folder_length(d->target), d->target);
    d->descriptor = openat(d->folder, parent, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    if (d->descriptor >= 0 && access(path_in_proc(d).text, F_OK) == 0)
        return 0;
    discard_draft(d);
    return take_temporary_name(d, mode);
}

/* A link cannot replace a file, so an old one takes a link and then a rename. */
static int publish_draft(draft *d)
{
    if (!d->temporary[0]) {
        int problem = link_as(d, d->target);
        if (problem != EEXIST || (problem = take_temporary_name(d, 0)) != 0)
            return problem;
    }
    if (renameat(d->folder, d->temporary, d->folder, d->target) != 0)
        return errno;
    d->temporary[0] = '\0';
    return 0;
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
    if (descriptor < 0)
        return errno;
    int problem = write_contents(descriptor, file);
    close(descriptor);
    return problem;
}

static const char *subject_of(const fe_file *file)
{
    return file->stands_for ? file->stands_for : file->path;
}

/* A user who may not give a file to the old one's group must not open it to another group. */
static void take_permissions(int descriptor, const struct stat *old)
{
    bool has_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                     fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    mode_t mode = old->st_mode & ACCESSPERMS, group_as_others = (mode & S_IRWXO) << 3;
    fchmod(descriptor, has_group ? mode : mode & (~(mode_t)S_IRWXG | group_as_others));
}

static int write_draft(draft *d, const fe_file *file)
{
    struct stat old;
    bool exists = stat(subject_of(file), &old) == 0;
    if (!realpath(file->path, d->target) &&
        snprintf(d->target, sizeof d->target, "%s", file->path) >= PATH_MAX)
        return ENAMETOOLONG;
    int problem = create_draft(d, exists ? PRIVATE : DEFFILEMODE);
    if (!problem && exists)
        take_permissions(d->descriptor, &old);
    return problem ? problem : write_contents(d->descriptor, file);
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
    draft drafts[FE_MOST_FILES_AT_ONCE];
    for (int i = 0; i < count; i++)
        drafts[i] = (draft){.folder = AT_FDCWD, .descriptor = -1};
    sigset_t signals = fe_hold_interrupts();
    qcc_status status = QCC_OK;
    for (int i = 0; status == QCC_OK && i < count; i++)
        status = check(write_draft(&drafts[i], &files[i]), &files[i], error);
    for (int i = 0; status == QCC_OK && i < count; i++)
        status = check(publish_draft(&drafts[i]), &files[i], error);
    for (int i = 0; i < count; i++)
        discard_draft(&drafts[i]);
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

bool fe_write_private_file(int folder, const fe_file *file)
{
    draft d = {.folder = folder, .descriptor = -1};
    snprintf(d.target, sizeof d.target, "%s", file->path);
    sigset_t signals = fe_hold_interrupts();
    bool is_written = create_draft(&d, PRIVATE) == 0 && write_contents(d.descriptor, file) == 0 &&
                      publish_draft(&d) == 0;
    discard_draft(&d);
    fe_release_interrupts(&signals);
    return is_written;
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
