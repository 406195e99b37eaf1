/* Bringing the operands of a product into shared memory, while earlier parts are multiplied.
 *
 * A *panel* is a part of some lines of a matrix, such as 128 bytes of each of 64 lines. A *stage*
 * is a panel of each operand. A block has room for a few stages, which it uses in turn: while it
 * multiplies one, the copies for the others are under way. */
#ifndef QCC_CODEGEN_CUDA_STAGING_H
#define QCC_CODEGEN_CUDA_STAGING_H

#include "codegen/cuda/matrix.h"

/* Threads that read the same place in 8 lines at once must meet different banks of shared memory.
 */
typedef enum gpu_layout {
    GPU_PADDED,   /* For that, a chunk of padding follows each line; */
    GPU_SWIZZLED, /* or the numbers of its chunks are XORed with its own, as `wgmma` expects. */
    GPU_PLAIN,    /* For threads that all read one line. */
} gpu_layout;

typedef struct gpu_panel {
    int lines, line_bytes; /* The second is a power of two. */
    gpu_layout layout;
    /* If this is over 2, the lines are reordered so that the tensor cores give each thread runs of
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
    cg_value line, chunk; /* Its first line in the panel, and its chunk of each. */
    int sweeps;           /* The number of its lines, */
    gpu_offset *lines;    /* and their places in the matrix. */
} gpu_loader;

gpu_loader gpu_loader_new(gpu_matrix matrix, gpu_panel panel, cg_value first_line);
/* Starts to copy the panel that begins at position `start` of the lines. */
void gpu_start_panel(const gpu_loader *loader, cg_value start, cg_value shared);

typedef struct gpu_pipeline {
    gpu_loader left, right; /* Their lines are equally long, and so are those of their panels. */
    /* Unless this is set. The right operand then has a line for each step of depth, and its panels
     * all start at this position. Its loader needs only a matrix and a panel. */
    cg_value first_column;
    int stages;      /* At most; and at least 2. */
    cg_value memory; /* For gpu_pipeline_bytes. */
    /* For `wgmma`, which only starts a product: waits for it, once the next copies have begun. */
    void (*await_product)(const void *data);
} gpu_pipeline;

/* Multiplies the two panels of a stage. `start` is their position along the lines. */
typedef void (*gpu_multiply_fn)(const void *data, cg_value left, cg_value right, cg_value start);

int gpu_pipeline_bytes(const gpu_pipeline *p);
/* Starts the first copies. */
void gpu_prime_pipeline(const gpu_pipeline *p);
/* Takes every stage. Afterwards a barrier must pass before its memory is used again. */
void gpu_run_pipeline(const gpu_pipeline *p, gpu_multiply_fn multiply, const void *data);

#endif
