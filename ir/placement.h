/* Where each value of a fused graph lies in memory.
 *
 * Views take their place from their operand. In the other direction, a kernel's result takes its
 * place from its user where that saves a copy: inside a `cat`, or in the order of a `permute`. */
#ifndef QCC_IR_PLACEMENT_H
#define QCC_IR_PLACEMENT_H

#include "ir/view.h"

typedef struct ir_place {
    const ir_value *root; /* The value that fills the memory, densely. */
    ir_view view;
    const ir_use *exit; /* In a root: the use by which the memory leaves the graph, if it does. */
} ir_place;

typedef struct ir_placement {
    ir_place *places; /* By value. */
    /* The uses that need a `copy`. Codegen needs there to be none. */
    IR_LIST(const ir_use *) misfits;
} ir_placement;

ir_placement ir_place_values(const ir_graph *graph, ir_arena *arena);

/* Whether a run has a step for the node: a kernel, or a call to the host. */
bool ir_is_step(const ir_node *n);
/* Whether a loop's body returns carried value `index` as it got it, so that nothing has to move. */
bool ir_passes_through(const ir_graph *region, int index);

/* A node's operands, and then its results. */
const ir_value *ir_touched(const ir_node *n, int index);

/* Whether steps fill the root, as opposed to the caller, a constant, an attribute or a region. */
bool ir_is_computed(const ir_value *root);

#endif
