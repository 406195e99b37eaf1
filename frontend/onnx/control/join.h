/* Giving the results of two branches common types. */
#ifndef QCC_FRONTEND_ONNX_CONTROL_JOIN_H
#define QCC_FRONTEND_ONNX_CONTROL_JOIN_H

#include "frontend/onnx/call.h"

/* An open region that lacks only its `return`. */
typedef struct onnx_side {
    ir_builder builder;
    onnx_scope *scope;
    ir_value **results;
} onnx_side;

/* Whether the branches give a result two ranks, or give a sequence, which no `if` can. */
bool onnx_ranks_differ(onnx_call *c, const onnx_side sides[2], int count);

/* Ends both sides and makes their `if`. A size in which they differ becomes a new symbol. Where
 * ranks differ, the lower one gains axes, and the result's facts say how to hide them. `size` is
 * the condition, if it is one on sizes. */
void onnx_join(onnx_call *c, ir_value *flag, ir_dim size, onnx_side sides[2], int count,
               ir_value **results);

#endif
