/* One array in the .npy format, whether it is a file or a member of an archive. */
#ifndef QCC_FRONTEND_NUMPY_NPY_H
#define QCC_FRONTEND_NUMPY_NPY_H

#include "frontend/files/files.h"
#include "ir/support/arena.h"

#define FE_NPY_MAGIC "\x93NUMPY"
enum { FE_NPY_MAGIC_SIZE = sizeof FE_NPY_MAGIC - 1 };

/* Where an array's bytes come from. */
typedef struct fe_npy_source {
    const char *path;
    const char *name; /* NULL outside an archive. */
    qcc_error *error;
    uint64_t remaining;
    /* Copies the next bytes, of which there are enough. Returns NULL, or the cause of failure. */
    const char *(*read)(void *stream, void *target, size_t size);
    void *stream;
    /* Called after the last byte, unless it is NULL. Returns as `read` does. */
    const char *(*finish)(void *stream);
    bool is_unrepresentable; /* Set by fe_npy_decline. */
} fe_npy_source;

/* An element type as it is stored. */
typedef struct fe_npy_type {
    char kind; /* 'b', 'i', 'u' or 'f'. */
    size_t size;
    qcc_dtype dtype; /* What it is read as. */
} fe_npy_type;

typedef struct fe_npy_header {
    fe_npy_type type;
    bool big_endian, fortran_order;
    int rank;
    int64_t shape[QCC_MAX_RANK];
} fe_npy_header;

/* Reports a fault in the source's data, naming the file and the array. */
void fe_npy_report(const fe_npy_source *source, const char *format, ...) RT_PRINTF(2);
#define fe_npy_fail(source, ...) (fe_npy_report(source, __VA_ARGS__), QCC_BAD_DATA)
/* fe_npy_fail for an array that is sound, but that no qcc_array can hold, such as strings. */
#define fe_npy_decline(source, ...) \
    ((source)->is_unrepresentable = true, fe_npy_fail(source, __VA_ARGS__))

/* Parses the Python dictionary that describes an array. */
qcc_status fe_npy_parse_header(fe_npy_source *source, const char *text, fe_npy_header *out);
/* Everything that goes before the array's data. */
fe_chunk fe_npy_format_header(ir_arena *arena, const qcc_array *array);

/* Reads the header, and checks that the rest of the source has the size that it implies. */
qcc_status fe_npy_read_header(ir_arena *scratch, fe_npy_source *source, fe_npy_header *out);
/* Reads the next elements, as many as `header` describes. */
qcc_status fe_npy_read_elements(ir_arena *arena, fe_npy_source *source, const fe_npy_header *header,
                                rt_tensor **out);

/* The bytes of an array's file. */
enum { FE_NPY_CHUNK_COUNT = 2 };
void fe_npy_encode(ir_arena *arena, const qcc_array *array, fe_chunk chunks[FE_NPY_CHUNK_COUNT]);

#endif
