/* Evaluating nodes on small tensors whose elements depend on a run's sizes. This is what turns an
 * exporter's arithmetic on shapes into dimension expressions. */
#ifndef QCC_FRONTEND_ONNX_SIZES_SYMBOLIC_H
#define QCC_FRONTEND_ONNX_SIZES_SYMBOLIC_H

#include "frontend/onnx/sizes/fraction.h"
#include "ir/graph.h"

/* The number of elements in a value of static shape. */
int64_t onnx_static_count(ir_context *ctx, const ir_value *value);

/* Fills in the elements of the node's one result from those of its operands, all of static shape.
 * Returns false unless every one is known. */
bool onnx_evaluate(const ir_node *n, const onnx_fraction *const *args, onnx_fraction *result);

/* If element `*index` of the value is merely copied from an operand of static shape, returns that,
 * and changes the index to match. Else NULL. */
ir_value *onnx_trace(const ir_value *value, int64_t *index);
/* Whether floats hold the number exactly, taking sizes to be under 2^24. */
bool onnx_is_exact(onnx_fraction a);

#endif
