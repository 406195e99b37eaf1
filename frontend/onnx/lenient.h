/* A walk that goes on after a node that cannot be imported, with guesses in place of its results.
 * It only finds what else qcc lacks, or which nodes it can take; what it builds is never run. */
#ifndef QCC_FRONTEND_ONNX_LENIENT_H
#define QCC_FRONTEND_ONNX_LENIENT_H

#include "frontend/onnx/frame.h"

/* Converts the node; or else adds its refusal to the importer's problems, and guesses. */
qcc_status onnx_run_leniently(onnx_frame *f, const onnx_node *node, ir_arena *arena);
/* Binds each output of the node to a value of unknown sizes. It has the element type and rank that
 * the file declares, if it does; else the type of the first input, and the greatest rank of any. */
qcc_status onnx_guess_outputs(onnx_frame *f, const onnx_node *node, ir_arena *arena);

#endif
