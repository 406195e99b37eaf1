/* Cutting a method into stages: regions that qcc compiles, and the host nodes between them. */
#ifndef QCC_PASSES_PARTITION_STAGES_H
#define QCC_PASSES_PARTITION_STAGES_H

#include "passes/pass.h"

typedef struct pass_stage {
    const ir_node *host; /* NULL for a region. */
    /* A region as the body of a method, with its own copies of the constants that it reads. */
    ir_graph *graph;
    ir_values args, results; /* The original's values that it takes and returns. */
} pass_stage;

typedef IR_LIST(pass_stage) pass_stages;

/* Inlines the method's calls, and gives its stages in an order in which they can run. Each of the
 * method's results comes from a stage. */
qcc_status pass_find_stages(pass_context *pc, pass_stages *out);

#endif
