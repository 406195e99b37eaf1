/* The slicer rebuilds a stretch of a graph on fewer rows. Its user first *demands* cuts of some
 * values. A value whose every use demands the same cut is never needed whole, so its node is
 * *sliced*: it demands cuts of its own operands in turn. Any other value is computed whole, as
 * before, and then cut. */
#ifndef QCC_PASSES_SKIP_SLICER_H
#define QCC_PASSES_SKIP_SLICER_H

#include "passes/skip/cut.h"

typedef struct pass_slicer {
    ir_arena *arena;
    /* From a softmax, a matmul or an attention to a window of the axis that it sums. The user has
     * shown that the terms outside the window are zeros. */
    ir_table summed;
    /* Whether to slice lookups in constant tables too. All their indices are still checked. */
    bool slices_lookups;

    ir_table demands;          /* By value. */
    int waiting;               /* Nodes whose uses have all made their demands. */
    IR_LIST(ir_node *) sliced; /* The last first. */
} pass_slicer;

pass_slicer pass_slicer_new(ir_arena *arena);
/* One use of `value` needs only that cut. */
void pass_demand(pass_slicer *s, const ir_value *value, const pass_cut *cut);
/* Finds the nodes to slice, from `last` backwards. It changes nothing in the graph. */
void pass_plan_slices(pass_slicer *s, ir_node *last);
/* The cut to which a value's node is sliced, or NULL if it is not. */
const pass_cut *pass_cut_of(const pass_slicer *s, const ir_value *value);

/* Builds the sliced nodes with `b`, once the windows are complete. `outer` builds what must see all
 * rows; it may be the same. */
void pass_build_slices(pass_slicer *s, ir_builder *b, ir_builder *outer);
/* After that: a cut of any value. */
ir_value *pass_slice_of(const pass_slicer *s, ir_builder *b, ir_value *value, const pass_cut *cut);
/* Removes a node that has been replaced. A run still checks its guards. */
void pass_retire(ir_node *n);
/* pass_retire for each sliced node that has no use left. */
void pass_retire_sliced(const pass_slicer *s);

#endif
