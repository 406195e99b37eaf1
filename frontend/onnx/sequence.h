/* Sequences. QIR has none, so the importer keeps each as tensors. The value that ONNX's name is
 * bound to is only a token, whose facts lead to those. */
#ifndef QCC_FRONTEND_ONNX_SEQUENCE_H
#define QCC_FRONTEND_ONNX_SEQUENCE_H

#include "frontend/onnx/call.h"

typedef enum onnx_sequence_form {
    ONNX_LISTED,  /* Its length is known now, and `items` has each. */
    ONNX_STACKED, /* They have one shape, and lie along the first axis of `whole`. */
    ONNX_RAGGED,  /* They differ along `axis`. With that moved to the front, `whole` joins them, and
                   * `lengths` says how much each has. */
} onnx_sequence_form;

typedef struct onnx_sequence {
    onnx_sequence_form form;
    ir_values items;
    ir_value *whole, *lengths;
    int axis;
} onnx_sequence;

ir_value *onnx_sequence_token(onnx_call *c, onnx_sequence sequence);
/* NULL if the value is a tensor, or is NULL. */
const onnx_sequence *onnx_sequence_of(onnx_call *c, const ir_value *value);
ir_dim onnx_sequence_length(onnx_call *c, const onnx_sequence *s);

/* These give the same items in another form. A listed sequence must not be empty. A run fails if
 * items that are to be stacked or joined do not fit. */
ir_value *onnx_stack(onnx_call *c, const onnx_sequence *s);
onnx_sequence onnx_as_ragged(onnx_call *c, const onnx_sequence *s, int axis);
/* Stacked if all the items are sure to have one shape, and otherwise ragged. */
onnx_sequence onnx_as_whole(onnx_call *c, const onnx_sequence *s);

/* The items of both. */
onnx_sequence onnx_join_sequences(onnx_call *c, const onnx_sequence *first,
                                  const onnx_sequence *second);

#endif
