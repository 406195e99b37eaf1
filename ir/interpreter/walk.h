/* Visiting the elements of a strided view in order, a run at a time. */
#ifndef QCC_IR_INTERPRETER_WALK_H
#define QCC_IR_INTERPRETER_WALK_H

#include "ir/interpreter/interpret.h"

typedef struct ir_walk {
    int rank; /* At least 1. */
    int64_t dims[QCC_MAX_RANK], strides[QCC_MAX_RANK], offset;
} ir_walk;

/* Elements that are evenly spaced. */
typedef struct ir_run {
    int64_t offset, stride, count;
} ir_run;

ir_walk ir_walk_of(const ir_evaluation *e, const ir_view *view);
/* The run that starts at element `index`, cut to `most` elements. */
ir_run ir_run_at(const ir_walk *walk, int64_t index, int64_t most);

#endif
