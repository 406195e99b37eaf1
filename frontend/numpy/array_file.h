/* An open .npy or .npz file, whose arrays can be read one by one. */
#ifndef QCC_FRONTEND_NUMPY_ARRAY_FILE_H
#define QCC_FRONTEND_NUMPY_ARRAY_FILE_H

#include "frontend/numpy/npy.h"

typedef struct fe_array_entry {
    const char *name; /* NULL in a .npy file. */
    uint64_t size;    /* Unpacked, with the header. */
    uint64_t member;  /* The array's index in the archive. */
} fe_array_entry;

typedef struct fe_array_file {
    const char *path;
    qcc_error *error;
    fe_reader *bytes;
    struct zip *archive; /* NULL for a .npy file. */
    IR_LIST(fe_array_entry) entries;
} fe_array_file;

/* Opens either kind of file, whatever its extension, until `arena` is freed. */
qcc_status fe_open_array_file(ir_arena *arena, const char *path, fe_array_file *out,
                              qcc_error *error);
/* Starts at the array's first byte. `arena` must be freed no later than the file's. */
qcc_status fe_open_array(ir_arena *arena, const fe_array_file *file, const fe_array_entry *entry,
                         fe_npy_source *out);
/* Refuses to unpack `size` bytes, on top of the `held` that passed before, if that is out of all
 * proportion to the file. */
qcc_status fe_check_unpacking(const fe_array_file *file, const fe_npy_source *source, uint64_t size,
                              uint64_t held);
/* fe_check_unpacking with a higher limit, for bytes that are read a part at a time. */
qcc_status fe_check_streaming(const fe_array_file *file, const fe_npy_source *source,
                              uint64_t size);

#endif
