/* Cutting a method into stages: regions that qcc compiles, and the host nodes between them. */
#ifndef QCC_PASSES_PARTITION_STAGES_H
#define QCC_PASSES_PARTITION_STAGES_H

#include "passes/pass.h"

typedef struct pass_stage {
    const ir_node *host; /* NULL for a region. */
    /* The stage as the body of a method, with its own copies of the constants that it reads. */
    ir_graph *graph;
    /* The original's values that it takes, after %self, and that it returns. */
    IR_LIST(ir_value *) args, results;
} pass_stage;

typedef IR_LIST(pass_stage) pass_stages;

/* Inlines the method's calls, and gives its stages in an order in which they can run. Their graphs
 * are made in `arena`. Each of the method's results comes from a stage. */
qcc_status pass_find_stages(pass_context *pc, ir_arena *arena, pass_stages *out);

#endif
