/* The terms of a kernel for which LLVM does not find NEON's best instructions by itself. */
#ifndef QCC_CODEGEN_CPU_NEON_H
#define QCC_CODEGEN_CPU_NEON_H

#include "codegen/emit.h"

/* Whether the target has NEON, and `x` is a vector of several registers of `element`. */
bool cg_suits_neon(const cg_builder *b, cg_value x, cg_type element);
/* Rounds f32 to i32, with ties to even. */
cg_value cg_neon_round(cg_builder *b, cg_value x);
/* Narrows i32 to bytes, with saturation. */
cg_value cg_neon_narrow(cg_builder *b, cg_value x, bool to_signed);

#endif
