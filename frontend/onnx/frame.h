/* What walk.c shares with the other ways of taking a node: lenient.c and regions/verdicts.c. */
#ifndef QCC_FRONTEND_ONNX_FRAME_H
#define QCC_FRONTEND_ONNX_FRAME_H

#include "frontend/onnx/call.h"

/* One use of a graph. Binding a name adds its readers to the value's holders, and each reader
 * then releases it, so that a weight is freed as soon as its last reader has transformed it. */
typedef struct onnx_frame {
    onnx_importer *importer;
    const onnx_graph *graph;
    const ir_table *opsets;
    onnx_attributes arguments; /* Of the enclosing function. */
    const char *prefix;        /* For the names of its nodes. */
    ir_value **values;         /* By edge. */
    int *elements;             /* Likewise; see onnx_call. */
} onnx_frame;

/* Converts a node, and binds its outputs. `arena` lasts until the next node. */
qcc_status onnx_run_node(onnx_frame *f, const onnx_node *node, ir_arena *arena);
onnx_call onnx_call_with_inputs(onnx_frame *f, const onnx_node *node, ir_arena *arena);
/* `inner` is the graph that gave the outputs, or NULL. */
qcc_status onnx_bind_outputs(onnx_frame *f, onnx_call *c, const onnx_frame *inner);
/* The value that a name stands for. NULL if it has none yet, or none any longer. */
ir_value *onnx_bound_value(const onnx_frame *f, const char *name);

#endif
