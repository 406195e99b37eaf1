/* NumPy's files: .npy holds one array, and .npz is a zip archive of them. */
#ifndef QCC_FRONTEND_NUMPY_NUMPY_H
#define QCC_FRONTEND_NUMPY_NUMPY_H

#include "ir/support/arena.h"

typedef IR_LIST(qcc_array) fe_arrays;

/* An array that is sound, but that no qcc_array can hold. */
typedef struct fe_omission {
    const char *name, *message;
} fe_omission;

typedef IR_LIST(fe_omission) fe_omissions;

/* Reads either kind of file, whatever its extension, into aligned row-major arrays that `arena`
 * owns. The array of a .npy file has no name. Float16 is widened to f32. An array of strings,
 * objects or the like is listed in `omitted`; it is an error if that is NULL, or if the file has no
 * other kind. */
qcc_status fe_read_arrays(ir_arena *arena, const char *path, fe_arrays *out, fe_omissions *omitted,
                          qcc_error *error);

/* Writes the kind of file that the extension names. In a .npz file, an array with no name is
 * called arr_N after its position. A failure leaves any old file as it was. */
qcc_status fe_write_arrays(ir_arena *arena, const char *path, const qcc_array *arrays, size_t count,
                           qcc_error *error);

#endif
