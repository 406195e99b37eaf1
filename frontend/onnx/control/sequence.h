/* ONNX's sequences. QIR has none, so the importer keeps a sequence as tensors. ONNX's name for it
 * is bound to a token, whose onnx_facts lead to the tensors. */
#ifndef QCC_FRONTEND_ONNX_CONTROL_SEQUENCE_H
#define QCC_FRONTEND_ONNX_CONTROL_SEQUENCE_H

#include "frontend/onnx/call.h"

typedef enum onnx_sequence_form {
    ONNX_LISTED,  /* The length is known now, and `items` has each item. */
    ONNX_STACKED, /* The items have one shape, and lie along the first axis of `whole`. */
    /* The items differ along `axis`. `whole` joins them with that axis moved to the front, and
     * `lengths` has each item's size. */
    ONNX_RAGGED,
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

/* Converting a sequence to another form. A listed sequence must not be empty. A run fails if items
 * that are to be stacked or joined do not fit. */
ir_value *onnx_stack(onnx_call *c, const onnx_sequence *s);
onnx_sequence onnx_as_ragged(onnx_call *c, const onnx_sequence *s, int axis);
/* Stacked if all the items are sure to have one shape, and otherwise ragged. */
onnx_sequence onnx_as_whole(onnx_call *c, const onnx_sequence *s);

/* The items of both. */
onnx_sequence onnx_join_sequences(onnx_call *c, const onnx_sequence *first,
                                  const onnx_sequence *second);

#endif
