/* Building regions, and from two of them an `if`.
 *
 * Each region is built on the assumption that its condition holds, or that it does not. That
 * decides any later node which depends on the same condition. */
#ifndef QCC_FRONTEND_ONNX_CONTROL_BRANCH_H
#define QCC_FRONTEND_ONNX_CONTROL_BRANCH_H

#include "frontend/onnx/call.h"

/* What the importer goes back to when a region ends. */
typedef struct onnx_outside {
    ir_builder builder;
    onnx_scope *scope;
} onnx_outside;

/* Between these two, the call builds in `region`. The second returns that region's builder. */
onnx_outside onnx_enter_region(onnx_call *c, ir_builder region);
ir_builder onnx_leave_region(onnx_call *c, onnx_outside outside);

/* IR_MAYBE, unless constants, fixed dimensions or an assumption decide it. */
ir_truth onnx_decide(onnx_call *c, const onnx_condition *condition);
/* Stops the node with no message, for the walk to take it again under each assumption. Returns
 * NULL. */
ir_value *onnx_ask_to_decide(onnx_call *c, onnx_condition condition);
/* The condition that a size is 1. */
ir_dim onnx_is_one(ir_context *ctx, ir_dim size);

/* Has a run fail with the message unless every element of `flags` is true. */
void onnx_require(onnx_call *c, ir_value *flags, const char *message);
/* Has a run fail unless `size`, which the message calls `subject`, is `expected`. */
void onnx_require_size(onnx_call *c, ir_dim size, ir_dim expected, const char *subject);

typedef struct onnx_choice_of_two {
    onnx_condition condition;
    int result_count;
    bool are_outputs; /* Of the model, whose ranks may vary. */
    /* Builds one side. It fails through the call's builder. */
    void (*build)(onnx_call *c, const void *data, bool holds, ir_value **results);
    const void *data;
} onnx_choice_of_two;

typedef enum onnx_outcome {
    ONNX_JOINED,  /* There is an `if`, and `results` are its own. Or else the call has failed. */
    ONNX_DECIDED, /* Only one side can run. That is now checked and assumed, but not yet built. */
    ONNX_RANKS_DIFFER, /* Nothing has been built. */
} onnx_outcome;

onnx_outcome onnx_branch(onnx_call *c, const onnx_choice_of_two *choice, ir_value **results);

#endif
