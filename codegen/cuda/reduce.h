/* Reductions along rows that several threads share.
 *
 * Only a float sum or product depends on its order, which IR_LANES defines: 16 partial results,
 * each gathered from left to right, and then folded in halves. For any other, each thread gathers
 * its own columns, and the threads fold their totals in any order. */
#ifndef QCC_CODEGEN_CUDA_REDUCE_H
#define QCC_CODEGEN_CUDA_REDUCE_H

#include "codegen/cuda/patch.h"

/* Runs the statement for each reduction that a pass gathers. */
#define GPU_EACH_REDUCTION(term, rows, pass)                                           \
    for (ir_term term = 0; term < (rows)->segment->kernel.formula.terms.count; term++) \
        if (cg_is_reduced_in(&(rows)->segment->kernel, term, pass))

bool gpu_is_ordered(const gpu_rows *rows, ir_term term);
/* Whether the pass gathers or writes anything for each column. */
bool gpu_visits_columns(const gpu_rows *rows, int pass);

/* Starts the totals of the pass's reductions. Call it after gpu_begin_pass. */
void gpu_begin_reductions(gpu_rows *rows, int pass, bool may_be_long);
/* Ends the span of each long sum, if one ends just before `column`. */
void gpu_reach_column(const gpu_rows *rows, int pass, cg_value column);
/* What an element adds to the reduction: past the edge, the value that changes nothing. */
cg_value gpu_contribution(const gpu_patch *patch, ir_term term, int row, int column);
void gpu_add_to_total(const gpu_rows *rows, ir_term term, int row, cg_value x);
/* Adds the patch's elements to this thread's totals, from left to right. */
void gpu_gather(const gpu_patch *patch, ir_term term);
/* Folds the totals of `count` lanes, `spacing` apart, in halves. Each of those lanes gets the
 * result. */
cg_value gpu_fold_lanes(const gpu_rows *rows, ir_term term, int row, int count, int spacing);

#endif
