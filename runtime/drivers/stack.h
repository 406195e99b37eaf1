/* Finding one matrix in a stack of them. */
#ifndef QCC_RUNTIME_DRIVERS_STACK_H
#define QCC_RUNTIME_DRIVERS_STACK_H

#include "runtime/drivers/args.h"

static inline int64_t rt_matrix_count(const rt_batch_args *batch)
{
    int64_t count = 1;
    for (int axis = 0; axis < batch->rank; axis++)
        count *= batch->dims[axis];
    return count;
}

/* The offset of matrix `index` in a stack, in elements. */
static inline int64_t rt_matrix_start(const rt_batch_args *batch, const rt_stack_args *stack,
                                      int64_t index)
{
    int64_t start = 0;
    for (int64_t axis = batch->rank - 1; axis >= 0; axis--) {
        start += index % batch->dims[axis] * stack->batch_strides[axis];
        index /= batch->dims[axis];
    }
    return start;
}

/* The first element of a matrix in one of the stacks of `args`. */
#define RT_MATRIX(type, args, stack, index) \
    ((const type *)(args)->stack.data + rt_matrix_start(&(args)->batch, &(args)->stack, index))

#endif
