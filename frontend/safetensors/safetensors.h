/* The safetensors format: an 8-byte length, a JSON header that long, and the tensors' bytes. */
#ifndef QCC_FRONTEND_SAFETENSORS_SAFETENSORS_H
#define QCC_FRONTEND_SAFETENSORS_SAFETENSORS_H

#include "frontend/files/files.h"
#include "ir/support/table.h"

/* ---- Reading ---- */

/* A tensor as a file holds it. */
typedef struct fe_stored_tensor {
    const char *key;
    const char *format; /* Such as "BF16". */
    qcc_dtype dtype;    /* The nearest type that models compute in. */
    int rank;
    int64_t dims[QCC_MAX_RANK];
    int64_t begin, end;                /* In the bytes after the header. */
    rt_tensor *loaded[RT_DTYPE_COUNT]; /* Converts a key once, however often it is used. */
    rt_tensor *lazy;
} fe_stored_tensor;

typedef struct fe_safetensors {
    ir_arena *arena;
    const char *path;
    fe_reader *reader;
    bool lends_tensors;                /* Whether tensors may lie in a mapping; false at first. */
    ir_arena *open_files;              /* If set, tensors may be lazy for as long as it lives. */
    fe_reader *lasting_reader;         /* The reader of the lazy tensors. */
    fe_chunk head;                     /* The length with the header. The tensors' bytes follow. */
    ir_table metadata;                 /* From names to texts. */
    IR_LIST(fe_stored_tensor) tensors; /* In the order of their bytes. */
    ir_table index;                    /* From keys to `tensors`. */
} fe_safetensors;

/* Opens the file and checks its header, but reads no tensor. The result lives in `arena`. */
qcc_status fe_open_safetensors(ir_arena *arena, const char *path, fe_safetensors **out,
                               qcc_error *error);
/* fe_open_safetensors for a file that is open. The result lives in the reader's arena. */
qcc_status fe_read_safetensors(fe_reader *reader, fe_safetensors **out, qcc_error *error);
/* Gives a tensor to which the file's arena has a reference. It is a copy, unless the file lends its
 * tensors and this one needs no conversion: of any float to f32, or of any integer to an integer
 * type that holds its values. */
qcc_status fe_load_tensor(fe_safetensors *file, fe_stored_tensor *stored, qcc_dtype dtype,
                          rt_tensor **out, qcc_error *error);
/* Gives a large matrix of 16- or 32-bit floats as a lazy tensor (ir/lazy.h); or NULL. */
rt_tensor *fe_lazy_tensor(fe_safetensors *file, fe_stored_tensor *stored);

/* ---- Writing ---- */

enum { FE_LARGEST_HEADER = 100 * 1000 * 1000 };

typedef struct fe_metadatum {
    const char *name, *text; /* In UTF-8. */
} fe_metadatum;

/* The tensors for a new file, which must outlive it. */
typedef struct fe_tensor_store {
    ir_arena *arena;
    IR_LIST(qcc_array) arrays;
    IR_LIST(fe_metadatum) metadata;
    ir_table keys;     /* From each key to the last suffix tried for it. */
    ir_table contents; /* From each tensor's address and type to its key. */
} fe_tensor_store;

fe_tensor_store fe_tensor_store_new(ir_arena *arena);
/* Adds a tensor, unless it is there already, and returns its key: `hint`, if that can be. */
const char *fe_store_tensor(fe_tensor_store *store, const rt_tensor *tensor, const char *hint);
/* The file's contents, in the store's arena. The first chunk is the length with the header. Every
 * tensor is aligned to its element size. */
fe_file fe_safetensors_file(const fe_tensor_store *store, const char *path);

#endif
