/* How one of a Loop's carried values, which may be a sequence, travels through a `loop`. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_CARRIER_H
#define QCC_FRONTEND_ONNX_OPERATORS_CARRIER_H

#include "frontend/onnx/call.h"

typedef enum onnx_carriage {
    ONNX_STAYS, /* The body returns the value unchanged. Exporters pass weights this way. */
    ONNX_AS_TENSOR,
    ONNX_AS_STACK,   /* A sequence to which the body only adds one item, which the loop stacks. */
    ONNX_UNTRIED,    /* Any other sequence, until the body has shown what its items are. */
    ONNX_AS_STACKED, /* A sequence as the tensors of that form; see control/sequence.h. */
    ONNX_AS_RAGGED,
} onnx_carriage;

typedef struct onnx_carrier {
    onnx_carriage carriage;
    ir_value *first;
    const ir_type *whole; /* What the body has given, if it has changed the carrier. */
    int axis;
    bool is_placeholder; /* Whether `first` is one element, which may yet change its rank. */
} onnx_carrier;

/* Where the next carried value and the next stack lie, among those of a loop or of a turn. */
typedef struct onnx_cursor {
    ir_value **carried, **stacked;
} onnx_cursor;

/* For carried value `index` of the Loop. */
onnx_carrier onnx_choose_carrier(onnx_call *c, const onnx_graph *body, int index);
/* Writes the loop's first values, at most two. */
void onnx_load_carrier(onnx_call *c, const onnx_carrier *carrier, onnx_cursor *at);
/* Gives the body its input, or after the loop the node its output. Only the second has stacks. */
ir_value *onnx_read_carrier(onnx_call *c, const onnx_carrier *carrier, onnx_cursor *at);
/* Takes the body's output. If that needs another carriage, changes the carrier and returns false.
 */
bool onnx_write_carrier(onnx_call *c, onnx_carrier *carrier, ir_value *value, onnx_cursor *at);

#endif
