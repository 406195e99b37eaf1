/* What a lenient walk finds out for dividing a graph: which nodes of the main graph the host must
 * keep, and the type of each value, in case it comes to lie on the border of a region. */
#ifndef QCC_FRONTEND_ONNX_REGIONS_VERDICTS_H
#define QCC_FRONTEND_ONNX_REGIONS_VERDICTS_H

#include "frontend/onnx/frame.h"

typedef struct onnx_verdict {
    const char *reason; /* Why the host keeps the node; NULL if qcc can take it. */
    bool is_light;      /* It works on constants or on shapes, and so costs nothing in a region. */
} onnx_verdict;

typedef struct onnx_verdicts {
    ir_arena *arena;
    bool takes_random;
    onnx_verdict *nodes; /* By position. */
    /* By edge. A value can leave a region if it has an element type here, and enter one if it has
     * a shape too. */
    onnx_port *types;
    bool *is_opaque; /* By edge: too little is known of the value for any node to take it. */
    int failures;    /* Of nodes at any depth, so far. */
} onnx_verdicts;

/* The model must have been scheduled. */
onnx_verdicts onnx_no_verdicts(ir_arena *arena, const onnx_graph *graph, bool takes_random);
/* For the walk: once the main graph's inputs are bound, and for each of its nodes. */
void onnx_judge_inputs(const onnx_frame *f);
qcc_status onnx_run_and_judge(onnx_frame *f, const onnx_node *node, ir_arena *arena);

/* These concern the main graph's present node, and do nothing in a walk with no verdicts. */
void onnx_leave_to_host(onnx_importer *im, const char *reason);
/* The node, or one inside it, cannot be imported. */
void onnx_note_failure(onnx_importer *im, const char *reason);
/* The node, or one inside it, draws random numbers. */
void onnx_note_random(onnx_importer *im);

#endif
