/* The primitives of formulas, in C, on a batch of elements at a time. */
#ifndef QCC_IR_INTERPRETER_PRIMITIVES_H
#define QCC_IR_INTERPRETER_PRIMITIVES_H

#include "ir/formula/formula.h"
#include "ir/interpreter/walk.h"

enum { IR_BATCH = 256 };

/* The values of one term. Every integer type, and bool, is held widened. */
typedef union ir_batch {
    float f32[IR_BATCH];
    double f64[IR_BATCH];
    int64_t i64[IR_BATCH];
} ir_batch;

void ir_batch_fill(ir_batch *y, const ir_term_def *number);
/* Sets elements from `at` on to a run of `tensor`. */
void ir_batch_read(ir_batch *y, int64_t at, const rt_tensor *tensor, ir_run run);
void ir_batch_write(const ir_batch *x, rt_tensor *tensor, int64_t offset, int count);
/* Applies a primitive from IR_ADD on. `from` is the type of its last operand. `y` may be one. */
void ir_batch_apply(ir_primitive primitive, qcc_dtype dtype, qcc_dtype from, ir_batch *y,
                    const ir_batch *const x[3], int count);

#endif
