/* Finding the files in a folder. */
#ifndef QCC_FRONTEND_SAMPLES_FOLDER_H
#define QCC_FRONTEND_SAMPLES_FOLDER_H

#include "ir/support/arena.h"

typedef IR_LIST(const char *) fe_paths;

bool fe_is_folder(const char *path);
/* Unlike a pipe, a regular file can be read twice, and without waiting. */
bool fe_is_regular_file(const char *path);

/* The files in and below a folder, sorted by their paths' bytes. Hidden files and folders
 * are left out. Links are followed, but no folder is listed twice. */
qcc_status fe_list_folder(ir_arena *arena, const char *path, fe_paths *out, qcc_error *error);

#endif
