/* The part of `smooth-outliers` that is for dynamic convolutions. */
#ifndef QCC_PASSES_REFINE_UNITS_H
#define QCC_PASSES_REFINE_UNITS_H

#include "passes/refine/refine.h"

/* Brings the input's channels to one size, if the weights show that they differ. */
qcc_status pass_even_out_channels(const pass_context *pc, ir_arena *arena, ir_node *conv);

#endif
