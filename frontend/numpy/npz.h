/* A .npz file: a zip archive with a member NAME.npy for each array. */
#ifndef QCC_FRONTEND_NUMPY_NPZ_H
#define QCC_FRONTEND_NUMPY_NPZ_H

#include "frontend/numpy/numpy.h"

/* `arena` gets the arrays. `scratch` gets the rest, and must be freed no later than `file`. */
qcc_status fe_npz_read(ir_arena *arena, ir_arena *scratch, const char *path, const rt_mapping *file,
                       fe_arrays *out, qcc_error *error);
qcc_status fe_npz_write(ir_arena *scratch, const char *path, const qcc_array *arrays, size_t count,
                        qcc_error *error);

#endif
