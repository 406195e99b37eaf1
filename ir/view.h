/* Strided views: how reshapes, transposes and slices become indexing, not copies. */
#ifndef QCC_IR_VIEW_H
#define QCC_IR_VIEW_H

#include "ir/op.h"

/* Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ..., in elements. */
struct ir_view {
    ir_shape shape;
    ir_dim offset;
    ir_dim strides[QCC_MAX_RANK];
};

ir_view ir_dense_view(ir_context *ctx, const ir_shape *shape);
/* Whether the elements lie one after another, in order. */
bool ir_view_is_dense(ir_context *ctx, const ir_view *view);
/* Whether the elements along the last axis do. */
bool ir_view_has_dense_rows(const ir_view *view);
/* Makes the view two-dimensional, keeping its last axis, or returns false if no strides can. */
bool ir_view_as_matrix(ir_context *ctx, ir_view *view);
/* Gives the view a shape with as many elements, or returns false if no strides can. */
bool ir_view_reshape(ir_context *ctx, ir_view *view, const ir_shape *shape);
void ir_view_broadcast(ir_context *ctx, ir_view *view, const ir_shape *shape);
/* Cuts a part of the given shape off the front of `rest`, along `axis`. */
ir_view ir_view_take(ir_context *ctx, ir_view *rest, int64_t axis, const ir_shape *shape);

#endif
