/* Building a `loop` from a body whose types are not known until it has been built. */
#ifndef QCC_FRONTEND_ONNX_CONTROL_LOOP_H
#define QCC_FRONTEND_ONNX_CONTROL_LOOP_H

#include "frontend/onnx/call.h"

/* A loop's values at the start of a turn. The body replaces them by the values at the turn's
 * end. */
typedef struct onnx_turn {
    ir_value *number;
    ir_value *goes_on; /* One bool; true at the start. */
    ir_value **carried;
    ir_value **stacked; /* NULL at the start. */
} onnx_turn;

typedef struct onnx_loop {
    ir_dim turns;        /* NULL for no limit. */
    ir_value *condition; /* For the first turn; NULL for true. */
    ir_values first;     /* The carried values. */
    int stack_count;
    /* May be called several times. It fails through the call's builder. */
    void (*build)(onnx_call *c, const void *data, onnx_turn *turn);
    const void *data;
} onnx_loop;

/* Returns the last carried values and then the stacks, in the call's arena; NULLs after a failure.
 */
ir_value **onnx_build_loop(onnx_call *c, const onnx_loop *loop);

#endif
