/* Sizes that come from data. A converter works such a size out with ordinary nodes, and then binds
 * it to a symbol, with which all that follows deals as with an input's size. */
#ifndef QCC_FRONTEND_ONNX_SIZES_LATE_H
#define QCC_FRONTEND_ONNX_SIZES_LATE_H

#include "frontend/onnx/call.h"

/* A new symbol, for a node of the present graph to bind. */
ir_dim onnx_new_symbol(onnx_call *c, const char *stem);
/* Whether a size has a symbol that is bound in `scope`, and so means nothing outside it. */
bool onnx_is_local(const onnx_scope *scope, ir_dim dim);

/* The size that an integer scalar holds. A run fails if that is negative. */
ir_dim onnx_bind(onnx_call *c, ir_value *scalar);
/* onnx_bind, but a negative number counts as 0, and a number too large to be a size as the largest
 * size. */
ir_dim onnx_bind_limit(onnx_call *c, ir_value *scalar);
/* Like onnx_open_sizes, but binds the items that depend on data. One element has one symbol,
 * whichever nodes read it. */
onnx_list onnx_bound_sizes(onnx_call *c, int index, const char *name, int count);

/* Element `position` of a value, as a scalar. */
ir_value *onnx_item(onnx_call *c, ir_value *x, int position);
/* Item `position` of what onnx_open_sizes gave for input `index`, as an i64 scalar. */
ir_value *onnx_size_item(onnx_call *c, onnx_list list, int index, int position);
bool onnx_is_open(onnx_list list);
ir_value *onnx_i64(onnx_call *c, int64_t number);

#endif
