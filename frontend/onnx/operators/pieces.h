/* Small pieces of graph that many converters build. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_PIECES_H
#define QCC_FRONTEND_ONNX_OPERATORS_PIECES_H

#include "frontend/onnx/call.h"

/* A scalar of the type of `x`, which must be able to hold it. */
ir_value *onnx_like(onnx_call *c, const ir_value *x, double value);
/* A constant with a copy of these elements. */
ir_value *onnx_literal(onnx_call *c, qcc_dtype dtype, int rank, const int64_t *dims,
                       const void *data);
/* A required attribute of ONNX_INTS or ONNX_FLOATS, as a constant vector that is not empty. */
ir_value *onnx_list_attribute(onnx_call *c, const char *name, onnx_kind kind);
/* Where the greatest element of each row first stands. The last axis goes. */
ir_value *onnx_first_greatest(onnx_call *c, ir_value *x);
/* A float as it is; anything else as f32. */
ir_value *onnx_as_real(onnx_call *c, ir_value *x);
/* `x * factor`, or `x` itself for 1. */
ir_value *onnx_scale(onnx_call *c, ir_value *x, double factor);
/* A tensor of one element, as a scalar. NULL stays NULL. */
ir_value *onnx_as_scalar(onnx_call *c, ir_value *x);
ir_value *onnx_scalar_if_single(onnx_call *c, ir_value *x);
ir_value *onnx_unsqueeze(onnx_call *c, ir_value *x, int axis);
ir_value *onnx_squeeze(onnx_call *c, ir_value *x, int axis);
/* Merges the axes from `axis` on into one. */
ir_value *onnx_merge_from(onnx_call *c, ir_value *x, int axis);
/* Shapes a vector so that it broadcasts along `axis` of a tensor of `rank`. Scalars stay. */
ir_value *onnx_along(onnx_call *c, ir_value *vector, int axis, int rank);
ir_value *onnx_arange(onnx_call *c, ir_dim size);
ir_value *onnx_cat(onnx_call *c, ir_values parts, int64_t axis);
ir_value *onnx_select(onnx_call *c, ir_value *x, ir_value *indices, int64_t axis);
/* The lengths of a batch of sequences as i64. A run fails unless each is from 0 to `longest`. */
ir_value *onnx_sequence_lengths(onnx_call *c, ir_value *lengths, ir_dim batch, ir_dim longest);
/* With its first axis in the opposite order. */
ir_value *onnx_reversed(onnx_call *c, ir_value *x);
/* The run-time values of dimensions. */
ir_value *onnx_vector(onnx_call *c, const ir_dim *dims, int count);
/* A matrix that holds each element's column less its row. */
ir_value *onnx_diagonals(onnx_call *c, ir_dim rows, ir_dim columns);
/* Repeats along an axis: `each` slice in turn, or else all of them as a whole. */
ir_value *onnx_repeat(onnx_call *c, ir_value *x, int axis, ir_dim times, bool each);
/* With a scalar, or with zeros if that is NULL. */
ir_value *onnx_pad_axis(onnx_call *c, ir_value *x, int axis, ir_dim before, ir_dim after,
                        ir_value *value);

#endif
