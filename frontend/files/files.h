/* Naming files, reading whole ones, and writing them so that no reader sees half of one. */
#ifndef QCC_FRONTEND_FILES_FILES_H
#define QCC_FRONTEND_FILES_FILES_H

#include "frontend/files/reader.h"

typedef struct fe_chunk {
    const void *data;
    size_t size;
} fe_chunk;

/* ---- Names ---- */

/* Of ASCII letters only, whatever the locale. */
bool fe_equal_in_any_case(const char *a, const char *b);
/* `extension` is such as ".qir", and matches in any case. */
bool fe_has_extension(const char *path, const char *extension);
/* What follows the last '/'. */
const char *fe_base_name(const char *path);
/* How many characters precede the base name. */
int fe_folder_length(const char *path);
/* `path`, with `extension` in place of all from its last '.' on. */
const char *fe_with_extension(ir_arena *arena, const char *path, const char *extension);
/* Where `name` lies if it is relative to the folder of `path`. */
const char *fe_path_beside(ir_arena *arena, const char *path, const char *name);
/* Whether both exist and are one file, by whatever links. */
bool fe_is_same_file(const char *a, const char *b);

/* ---- Reading ---- */

/* Gives `arena` a whole file, unless it has over `most_gib` GiB. See reader.h for parts of one. */
qcc_status fe_read_file(ir_arena *arena, const char *path, int most_gib, fe_chunk *out,
                        qcc_error *error);
/* As much of a file's start as tells its format. */
qcc_status fe_read_start(ir_arena *arena, fe_reader *file, fe_chunk *out, qcc_error *error);

bool fe_starts_with(fe_chunk bytes, const char *prefix);
/* What a file is that is not what it should be, such as "an empty file" or "another format". */
const char *fe_describe_foreign(fe_chunk contents);
/* Whether these bytes are what Git leaves in place of a large file that it has not fetched. */
bool fe_is_lfs_pointer(const void *data, size_t size);
#define FE_LFS_POINTER_TEXT "a Git LFS pointer; fetch the file itself with 'git lfs pull'"

/* ---- Writing ---- */

/* Replaces the file with the chunks, or fails and leaves it as it was. Mappings of the old file
 * stay valid. A link is followed, and a device or pipe is simply written to. Ctrl-C waits until no
 * temporary file is left. */
qcc_status fe_write_file(const char *path, const fe_chunk *chunks, size_t count, qcc_error *error);

/* fe_write_file without waiting for the disk, for a file that can be checked or made again. */
qcc_status fe_write_scratch_file(const char *path, const fe_chunk *chunks, size_t count,
                                 qcc_error *error);

typedef struct fe_file {
    const char *path;
    const fe_chunk *chunks;
    size_t count;
    bool is_scratch;
    /* For a stand-in: the file whose permissions it takes, and which errors name. */
    const char *stands_for;
    /* Writes the contents itself, in place of chunks, unless it is NULL. Returns 0 or an errno. */
    int (*produce)(int descriptor, void *producer);
    void *producer;
} fe_file;

enum { FE_MOST_FILES_AT_ONCE = 4 };

/* fe_write_file for files that belong together. Once all are on disk, they replace the old files in
 * order. */
qcc_status fe_write_files(const fe_file *files, int count, qcc_error *error);

/* For a producer. Returns 0 or an errno. */
int fe_write_chunk(int descriptor, fe_chunk chunk);

/* Replaces a file in an open folder with one that only the user can read, following no link. */
bool fe_write_private_file(int folder, const fe_file *file);

/* Whether a file is named as these functions name one that is still being written. */
bool fe_is_temporary(const char *name);
/* Makes the folders that lead to a file, as far as it can. Only the user may enter them. */
void fe_make_folders(ir_arena *arena, const char *path);

#endif
