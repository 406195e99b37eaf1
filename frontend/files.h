/* Reading files by mapping them, and writing them so that no reader sees half of one. */
#ifndef QCC_FRONTEND_FILES_H
#define QCC_FRONTEND_FILES_H

#include "ir/arena.h"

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
/* `path`, whose last '.' starts its extension, with that one instead. */
const char *fe_with_extension(ir_arena *arena, const char *path, const char *extension);
/* Where `name` lies if it is relative to the folder of `path`. */
const char *fe_path_beside(ir_arena *arena, const char *path, const char *name);
/* Whether both exist and are one file, by whatever links. */
bool fe_is_same_file(const char *a, const char *b);

/* ---- Reading ---- */

/* The arena releases the mapping. */
qcc_status fe_map_file(ir_arena *arena, const char *path, rt_mapping **out, qcc_error *error);
/* The same for a copy of a file's contents. */
rt_mapping *fe_map_copy(ir_arena *arena, const void *data, size_t size);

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

/* The same without waiting for the disk, for a file that can be checked or made again. */
qcc_status fe_write_scratch_file(const char *path, const fe_chunk *chunks, size_t count,
                                 qcc_error *error);

typedef struct fe_file {
    const char *path;
    const fe_chunk *chunks;
    size_t count;
    bool is_scratch;
    /* For a stand-in: the file whose permissions it takes, and which errors name. */
    const char *stands_for;
} fe_file;

enum { FE_MOST_FILES_AT_ONCE = 4 };

/* The same for files that belong together. Once all are on disk, they replace the old ones in
 * order. */
qcc_status fe_write_files(const fe_file *files, int count, qcc_error *error);

/* Whether a file is named as these functions name one that is still being written. */
bool fe_is_temporary(const char *name);
/* Makes the folders that lead to a file, as far as it can. Only the user may enter them. */
void fe_make_folders(ir_arena *arena, const char *path);

#endif
