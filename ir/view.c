#include "ir/view.h"

#include "ir/infer.h"

ir_view ir_dense_view(ir_context *ctx, const ir_shape *shape)
{
    ir_view view = {*shape, ir_dim_const(ctx, 0)};
    ir_dim stride = ir_dim_const(ctx, 1);
    for (int i = shape->rank - 1; i >= 0; i--) {
        view.strides[i] = stride;
        stride = ir_dim_mul(ctx, stride, shape->dims[i]);
    }
    return view;
}

/* The same elements on as few axes as possible. */
static ir_view coalesce(ir_context *ctx, const ir_view *view)
{
    ir_view runs = {.offset = view->offset};
    for (int i = 0; i < view->shape.rank; i++) {
        ir_dim size = view->shape.dims[i], stride = view->strides[i];
        int last = runs.shape.rank - 1;
        if (ir_dim_is(size, 1))
            continue;
        if (last >= 0 && runs.strides[last] == ir_dim_mul(ctx, size, stride))
            size = ir_dim_mul(ctx, size, runs.shape.dims[last]);
        else
            last = runs.shape.rank++;
        runs.shape.dims[last] = size;
        runs.strides[last] = stride;
    }
    return runs;
}

bool ir_view_is_dense(ir_context *ctx, const ir_view *view)
{
    ir_view runs = coalesce(ctx, view);
    return runs.shape.rank <= 1 && ir_view_has_dense_rows(&runs);
}

bool ir_view_has_dense_rows(const ir_view *view)
{
    int last = view->shape.rank - 1;
    return last < 0 || ir_dim_is(view->strides[last], 1) || ir_dim_is(view->shape.dims[last], 1);
}

bool ir_view_reshape(ir_context *ctx, ir_view *view, const ir_shape *shape)
{
    ir_view runs = coalesce(ctx, view), result = {*shape, view->offset};
    ir_dim one = ir_dim_const(ctx, 1), covered = one;
    int run = runs.shape.rank - 1;
    /* The new axes must tile each run exactly; the outermost takes whatever is left. */
    for (int i = shape->rank - 1; i >= 0; i--) {
        result.strides[i] = ir_dim_mul(ctx, covered, run >= 0 ? runs.strides[run] : one);
        covered = ir_dim_mul(ctx, covered, shape->dims[i]);
        if (run > 0 && covered == runs.shape.dims[run]) {
            covered = one;
            run--;
        }
    }
    if (run > 0)
        return false;
    *view = result;
    return true;
}

static ir_dim broadcast_stride(ir_context *ctx, ir_dim size, ir_dim stride, ir_dim target)
{
    if (ir_dim_is(size, 1))
        return ir_dim_const(ctx, 0);
    if (size == target || !ir_may_broadcast(size))
        return stride;
    ir_dim beyond_one = ir_dim_min(ctx, ir_dim_affine(ctx, size, 1, -1), ir_dim_const(ctx, 1));
    return ir_dim_mul(ctx, stride, beyond_one);
}

void ir_view_broadcast(ir_context *ctx, ir_view *view, const ir_shape *shape)
{
    ir_view result = {*shape, view->offset};
    for (int i = 0, own = view->shape.rank - shape->rank; i < shape->rank; i++, own++)
        result.strides[i] = own < 0 ? ir_dim_const(ctx, 0)
                                    : broadcast_stride(ctx, view->shape.dims[own],
                                                       view->strides[own], shape->dims[i]);
    *view = result;
}

ir_view ir_view_take(ir_context *ctx, ir_view *rest, int64_t axis, const ir_shape *shape)
{
    ir_view part = *rest;
    part.shape = *shape;
    ir_dim taken = ir_dim_mul(ctx, shape->dims[axis], rest->strides[axis]);
    rest->offset = ir_dim_add(ctx, rest->offset, taken);
    return part;
}

bool ir_view_as_matrix(ir_context *ctx, ir_view *view)
{
    ir_dim rows = ir_dim_product(ctx, view->shape.dims, view->shape.rank - 1);
    return ir_view_reshape(ctx, view, &(ir_shape){2, {rows, ir_last_dim(ctx, &view->shape)}});
}
