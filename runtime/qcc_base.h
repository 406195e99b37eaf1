/* The plain data types that qcc and its host exchange. */
#ifndef QCC_BASE_H
#define QCC_BASE_H

#include <stddef.h>
#include <stdint.h>

/* Later versions may add values: treat any other than QCC_OK as a failure. */
typedef enum qcc_status {
    QCC_OK = 0,
    QCC_BAD_USAGE = 1,   /* An option or argument makes no sense. */
    QCC_BAD_MODEL = 2,   /* The model is damaged or inconsistent. */
    QCC_BAD_DATA = 3,    /* Input data is damaged, or does not fit the model. */
    QCC_UNSUPPORTED = 4, /* The request is valid, but beyond qcc or this machine. */
    QCC_IO_ERROR = 5,
    QCC_NO_MEMORY = 6,
    QCC_CANCELLED = 7,
    QCC_INTERNAL_ERROR = 8 /* A bug in qcc. */
} qcc_status;

/* Says why a call failed: "file:line:col: error: cause", as far as a place is known. The text may
 * have several lines, has no final newline, and is left alone by a call that succeeds. */
typedef struct qcc_error {
    char message[4096];
} qcc_error;

/* Element types. A bool is one byte, 0 or 1. Later versions may add values. */
typedef enum qcc_dtype {
    QCC_F32 = 0,
    QCC_I8 = 1,
    QCC_U8 = 2,
    QCC_I32 = 3,
    QCC_I64 = 4,
    QCC_BOOL = 5,
    QCC_F64 = 6,
    QCC_I16 = 7,
    QCC_U16 = 8,
    QCC_U32 = 9,
    QCC_U64 = 10
} qcc_dtype;

#define QCC_MAX_RANK 8

/* A dense, row-major array. The structure owns nothing. */
typedef struct qcc_array {
    const char *name; /* May be NULL. */
    qcc_dtype dtype;
    int rank;
    int64_t shape[QCC_MAX_RANK];
    const void *data; /* Aligned to the element size. */
} qcc_array;

/* An input or output. Only qcc makes it, and later versions may add to its end. */
typedef struct qcc_port {
    const char *name;
    qcc_dtype dtype;
    int rank;
    int64_t shape[QCC_MAX_RANK];         /* -1 where the size is known only at run time. */
    const char *dim_names[QCC_MAX_RANK]; /* The symbol or expression of each -1; elsewhere NULL. */
    int64_t most[QCC_MAX_RANK]; /* As `shape`, but with the bound of an input that has one. */
} qcc_port;

/* Room for an output, in the caller's memory. */
typedef struct qcc_buffer {
    const char *name; /* May be NULL. */
    void *data;       /* Aligned to the element size. */
    size_t size;      /* In bytes. */
} qcc_buffer;

/* The host's allocator, which any thread may call. `alignment` is a power of two, at most 64.
 * Returning NULL makes the call in progress fail with QCC_NO_MEMORY. */
typedef void *(*qcc_allocate_fn)(void *user, size_t size, size_t alignment);
typedef void (*qcc_release_fn)(void *user, void *memory, size_t size);

/* The host's thread pool: calls work(data, i) once for each i from 0 to count - 1, and returns when
 * all have returned. The calls never wait for each other, so any threads and any order will do. */
typedef void (*qcc_work_fn)(void *data, int index);
typedef void (*qcc_parallel_fn)(void *user, int count, qcc_work_fn work, void *data);

#endif
