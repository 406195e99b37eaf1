/* Convolutions on 16-bit codes, for layers that 8 bits would ruin. x86 multiplies 16-bit integers
 * twice as fast as floats. Two codes share an i32, as they share a lane of pmaddwd. */
#ifndef QCC_IR_OPS_INT16_H
#define QCC_IR_OPS_INT16_H

#include "ir/ops/window.h"

/* Channels are padded to a multiple of this. */
enum { IR_CHANNEL_UNIT16 = 8 };

/* `convolve` in f32, by way of codes that are chosen for each image and each filter. The channels
 * must be a multiple of IR_CHANNEL_UNIT16, and the weight's size fixed. */
ir_value *ir_convolve_in_16_bits(ir_builder *b, ir_value *x, ir_value *weight, const ir_window *w);

/* The expansion of `convolve_int16` into products of bytes. */
void ir_convolve_by_bytes(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y);

#endif
