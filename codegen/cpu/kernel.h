/* The CPU's generator for a scheduled formula. It makes an rt_kernel_fn. */
#ifndef QCC_CODEGEN_CPU_KERNEL_H
#define QCC_CODEGEN_CPU_KERNEL_H

#include "codegen/emit.h"
#include "codegen/formula/schedule.h"

/* Every CPU gets vectors this wide, which LLVM cuts into registers. */
enum { CG_WIDTH = IR_LANES };

typedef struct cg_function {
    const char *name;
    IR_LIST(ir_dim) sizes; /* The sizes that the kernel takes as words, after the addresses. */
} cg_function;

cg_function cg_emit_kernel(cg_builder *b, const cg_kernel *k, const char *stem);

#endif
