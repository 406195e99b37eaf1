/* Bringing the operands of a product into shared memory, while earlier parts are multiplied.
 *
 * A *panel* is a part of some lines of a matrix, such as 128 bytes of each of 64 lines. A *stage*
 * is a panel of each operand. A block has room for a few stages, which it uses in turn: while it
 * multiplies one, the copies for the others are under way. */
#ifndef QCC_CODEGEN_CUDA_STAGING_H
#define QCC_CODEGEN_CUDA_STAGING_H

#include "codegen/cuda/matrix.h"

/* How a panel avoids bank conflicts. Threads that read the same place in 8 lines at once must meet
 * different banks of shared memory. */
typedef enum gpu_layout {
    GPU_PADDED,   /* A chunk of padding follows each line. */
    GPU_SWIZZLED, /* Each chunk's number is XORed with its line's, as `wgmma` expects. */
    GPU_PLAIN,    /* Neither, for threads that all read one line. */
} gpu_layout;

typedef struct gpu_panel {
    int lines, line_bytes; /* `line_bytes` is a power of two. */
    gpu_layout layout;
    /* If `run` is over 2, the lines are reordered so that the tensor cores give each thread runs of
     * this many neighbouring columns, in place of pairs. */
    int run;
} gpu_panel;

int gpu_panel_pitch(gpu_panel panel);
int gpu_panel_bytes(gpu_panel panel);
/* The offset of one of a line's chunks. */
cg_value gpu_chunk_in_panel(cg_builder *b, gpu_panel panel, cg_value line, cg_value chunk);

/* One thread's share of copying panels of the same lines. */
typedef struct gpu_loader {
    gpu_matrix matrix;
    gpu_panel panel;
    cg_value line, chunk; /* The thread's first line in the panel, and its chunk of each line. */
    int sweeps;           /* How many lines the thread copies. */
    gpu_offset *lines;    /* The place of each of the thread's lines in the matrix. */
} gpu_loader;

gpu_loader gpu_loader_new(gpu_matrix matrix, gpu_panel panel, cg_value first_line);
/* Starts to copy the panel that begins at position `start` of the lines. */
void gpu_start_panel(const gpu_loader *loader, cg_value start, cg_value shared);

typedef struct gpu_pipeline {
    gpu_loader left, right; /* Both have equally long lines, unless `first_column` is set. */
    /* If `first_column` is set, the right operand has a line for each k, and its panels all start
     * at this position. Its loader then needs only a matrix and a panel. */
    cg_value first_column;
    int stages;      /* The most stages in shared memory at once; at least 2. */
    cg_value memory; /* Shared memory of gpu_pipeline_bytes. */
    /* For `wgmma`, which only starts a product: waits for it, once the next copies have begun. */
    void (*await_product)(const void *data);
} gpu_pipeline;

/* Multiplies the two panels of a stage. `start` is their position along the lines. */
typedef void (*gpu_multiply_fn)(const void *data, cg_value left, cg_value right, cg_value start);

int gpu_pipeline_bytes(const gpu_pipeline *p);
/* Starts the copies of the first stages. */
void gpu_prime_pipeline(const gpu_pipeline *p);
/* Multiplies every stage. A barrier must pass before the pipeline's memory is used again. */
void gpu_run_pipeline(const gpu_pipeline *p, gpu_multiply_fn multiply, const void *data);

#endif
