/* A formula on registers. Every kernel evaluates its formula through this.
 *
 * The formula's domain is seen as a matrix, of which a thread has a *patch*: a few rows, and in
 * each the same few runs of neighbouring columns. With rows 5 and 13, and runs of 4 from the
 * columns 8 and 24, a bias is read by two loads of 16 bytes, a row's scale by one load for each
 * row, and the result is written by four stores. A term is emitted when it is first needed, and
 * only as often as it varies: once, for each row, for each column, or for each element.
 *
 * Past an edge of the domain a thread repeats the last row or column, and only its stores are
 * skipped. So nothing branches, and every load is in bounds. */
#ifndef QCC_CODEGEN_CUDA_PATCH_H
#define QCC_CODEGEN_CUDA_PATCH_H

#include "codegen/cuda/work.h"
#include "codegen/formula/sums.h"

/* Indices first, first + stride, ... along an axis. A block's threads together cover a `tile` of
 * them, which starts at a multiple of its length. */
typedef struct gpu_comb {
    cg_value first;
    int stride, count, tile;
} gpu_comb;

typedef struct gpu_row {
    cg_value inside; /* Whether the row is in the domain; NULL if it always is. */
    cg_value coordinates[QCC_MAX_RANK];
    cg_value *offsets; /* By access: the offset of column 0. */
    cg_value *values;  /* The row's values, by term. The first row has those that all rows share. */
    cg_sum *totals;    /* By term: this thread's part of a reduction. */
} gpu_row;

/* A thread's rows. They can serve one patch after another along the row. */
typedef struct gpu_rows {
    gpu_kernel *k;
    const gpu_segment *segment;
    bool *varies_by_row; /* Whether each term's value differs from row to row. */
    int count;
    gpu_row *items;
} gpu_rows;

typedef struct gpu_patch {
    gpu_rows *rows;
    int columns;      /* The columns in all the patch's runs. */
    int width;        /* The columns in a *group*, which are read and written together. */
    cg_value *starts; /* Each group's first column in the domain. */
    cg_value *inside; /* Whether each group is inside the domain; NULL if it always is. */
    cg_value *values; /* The patch's values, by row, column and term. */
} gpu_patch;

/* The number of rows of the segment's domain, and of columns. */
ir_dim gpu_row_count(const gpu_segment *segment);
ir_dim gpu_column_count(const gpu_segment *segment);
/* The longest run, up to `most`, into which the columns always divide. */
int gpu_dividing_run(const gpu_segment *segment, int most);
/* Whether the segment reads a tensor that varies by both row and column, such as a residual. */
bool gpu_reads_each_element(const gpu_segment *segment);
/* The size of the largest element that the segment reads or writes for each row and column. */
int gpu_widest_element(const gpu_segment *segment);

/* A thread's rows. The comb counts within a matrix of `size` rows, which starts at row `base` of
 * the domain, or with NULL at row 0. */
gpu_rows *gpu_rows_new(gpu_kernel *k, const gpu_segment *segment, gpu_comb comb, ir_dim size,
                       cg_value base);
/* A thread's patch. The comb gives the start of each run. The domain must have a column. */
gpu_patch gpu_patch_new(gpu_rows *rows, gpu_comb comb, int run);

/* Gives an element the contraction's sum. */
void gpu_set_sum(const gpu_patch *patch, int row, int column, cg_value sum);
cg_value gpu_value(const gpu_patch *patch, ir_term term, int row, int column);

/* Emits loads ahead of their use, since the assembler cannot move them before a store or a loop.
 * Constants that vary by column are loaded only `with_constants`. */
void gpu_load_early(const gpu_patch *patch, bool with_constants);
/* Computes all that does not vary by column, up to the given pass. This must come before a loop
 * over patches, for the values to outlast it. Then makes the pass's writes of one element for a
 * row, in the threads for which `writes` holds. */
void gpu_begin_pass(gpu_rows *rows, int pass, cg_value writes);
/* Makes the pass's writes of the patch's elements. */
void gpu_write_patch(const gpu_patch *patch, int pass);

#endif
