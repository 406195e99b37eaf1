/* Cutting a method into pieces: regions that qcc compiles, and the host nodes between them. */
#ifndef QCC_PASSES_PARTITION_PIECES_H
#define QCC_PASSES_PARTITION_PIECES_H

#include "passes/pass.h"

typedef struct pass_piece {
    const ir_node *host; /* NULL for a region. */
    /* A region as the body of a method, with its own copies of the constants that it reads. */
    ir_graph *graph;
    ir_values args, results; /* The original's values that it takes and returns. */
} pass_piece;

typedef IR_LIST(pass_piece) pass_pieces;

/* Inlines the method's calls, and gives its pieces in an order in which they can run. Each of the
 * method's results comes from a piece. */
qcc_status pass_find_pieces(pass_context *pc, pass_pieces *out);

#endif
