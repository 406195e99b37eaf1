#ifndef QCC_CODEGEN_CUDA_PRIMITIVES_H
#define QCC_CODEGEN_CUDA_PRIMITIVES_H

#include "codegen/formula/primitives.h"

/* cg_primitive on scalars, but with the GPU's own form where LLVM's is inexact or slow there. */
cg_value gpu_primitive(cg_builder *b, ir_primitive primitive, qcc_dtype dtype, qcc_dtype from,
                       const cg_value *x);
/* Combines `x` into the total of the reduction `reduce`. */
cg_value gpu_combine(cg_builder *b, const ir_term_def *reduce, cg_value total, cg_value x);

#endif
