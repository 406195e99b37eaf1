/* The Hadamard transform H, in blocks. It is orthogonal and its own inverse. */
#ifndef QCC_IR_OPS_HADAMARD_H
#define QCC_IR_OPS_HADAMARD_H

#include "ir/builder.h"

/* Multiplies each block of RT_HADAMARD_BLOCK values by H. */
void ir_apply_hadamard(float *values, int64_t count);
/* What `hadamard` does, from views and elementwise ops, to the bit. */
ir_value *ir_spell_out_hadamard(ir_builder *b, ir_value *x);
/* `hadamard` as a `matmul`, which rounds differently. */
ir_value *ir_hadamard_as_matmul(ir_builder *b, ir_value *x);

#endif
