/* A .npz file: a zip archive with a member NAME.npy for each array. */
#ifndef QCC_FRONTEND_NUMPY_NPZ_H
#define QCC_FRONTEND_NUMPY_NPZ_H

#include "frontend/numpy/array_file.h"

/* Opens the archive that the file's reader has open, and lists its arrays. */
qcc_status fe_npz_open(ir_arena *arena, fe_array_file *file);
/* Gives `source` the bytes of an array, for as long as `arena` lives. */
qcc_status fe_npz_open_array(ir_arena *arena, const fe_array_file *file,
                             const fe_array_entry *entry, fe_npy_source *source);
qcc_status fe_npz_write(ir_arena *scratch, const char *path, const qcc_array *arrays, size_t count,
                        qcc_error *error);

#endif
