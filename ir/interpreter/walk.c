#include "ir/interpreter/walk.h"

#include "ir/infer.h"
#include "ir/support/transpose.h"
#include "ir/view.h"

#include <string.h>

ir_walk ir_walk_of(const ir_evaluation *e, const ir_view *view)
{
    ir_walk walk = {1, {1}, {1}, ir_evaluate_dim(e, view->offset)};
    for (int i = 0; i < view->shape.rank; i++) {
        int64_t size = ir_evaluate_dim(e, view->shape.dims[i]);
        int64_t stride = ir_evaluate_dim(e, view->strides[i]);
        int last = walk.rank - 1;
        if (size == 1)
            continue;
        if (walk.dims[last] == 1 || walk.strides[last] == size * stride)
            size *= walk.dims[last];
        else
            last = walk.rank++;
        walk.dims[last] = size;
        walk.strides[last] = stride;
    }
    return walk;
}

ir_run ir_run_at(const ir_walk *walk, int64_t index, int64_t most)
{
    int last = walk->rank - 1;
    ir_run run = {walk->offset, walk->strides[last]};
    run.count = rt_min(most, walk->dims[last] - index % walk->dims[last]);
    for (int i = last; i >= 0; i--) {
        run.offset += index % walk->dims[i] * walk->strides[i];
        index /= walk->dims[i];
    }
    return run;
}

static void copy_run(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                     int64_t count, int64_t size)
{
    if (to_stride == 1 && from_stride == 1)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 4) /* A constant size makes the copy one instruction. */
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * to_stride * 4, from + i * from_stride * 4, 4);
    else
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
}

enum { STRIP = 64 };

static void transpose(rt_tensor *target, const rt_tensor *source, const ir_walk *walk)
{
    int64_t columns = walk->dims[1], pitch = walk->strides[1];
    for (int64_t column = 0; column < columns; column += STRIP)
        ir_transpose_words((uint32_t *)target->data + column, columns,
                           (const uint32_t *)source->data + walk->offset + column * pitch, pitch,
                           walk->dims[0], rt_min(STRIP, columns - column));
}

/* Copies in strips of columns, so that a transpose finds its source lines still in the cache. */
static void gather(rt_tensor *target, const rt_tensor *source, const ir_walk *walk)
{
    int64_t size = (int64_t)rt_dtype_size(source->dtype), columns = walk->dims[walk->rank - 1];
    int64_t strip = walk->strides[walk->rank - 1] > 1 ? STRIP : columns;
    for (int64_t column = 0; column < columns; column += strip)
        for (int64_t at = column; at < target->count; at += columns) {
            ir_run run = ir_run_at(walk, at, strip);
            copy_run((char *)target->data + at * size, 1,
                     (const char *)source->data + run.offset * size, run.stride, run.count, size);
        }
}

rt_tensor *ir_read_view(ir_evaluation *e, rt_tensor *source, const ir_view *view)
{
    ir_walk walk = ir_walk_of(e, view);
    int64_t dims[QCC_MAX_RANK];
    for (int i = 0; i < view->shape.rank; i++)
        dims[i] = ir_evaluate_dim(e, view->shape.dims[i]);
    if (walk.rank == 1 && walk.dims[0] == source->count && walk.strides[0] == 1) {
        rt_tensor **alias = ir_tensor_holder(e->arena);
        *alias = rt_tensor_alias(source, view->shape.rank, dims);
        return ir_require(e->arena, *alias);
    }
    rt_tensor *result = ir_tensor_new(e->arena, source->dtype, view->shape.rank, dims);
    if (result->count && walk.rank == 2 && walk.strides[0] == 1 &&
        rt_dtype_size(source->dtype) == 4)
        transpose(result, source, &walk);
    else if (result->count)
        gather(result, source, &walk);
    return result;
}

void ir_write_view(ir_evaluation *e, rt_tensor *target, const ir_view *view,
                   const rt_tensor *source)
{
    ir_walk walk = ir_walk_of(e, view);
    int64_t size = (int64_t)rt_dtype_size(source->dtype);
    for (int64_t at = 0; at < source->count;) {
        ir_run run = ir_run_at(&walk, at, source->count);
        copy_run((char *)target->data + run.offset * size, run.stride,
                 (const char *)source->data + at * size, 1, run.count, size);
        at += run.count;
    }
}
