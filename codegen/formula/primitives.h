/* The primitives of formulas, in LLVM, on scalars or vectors. */
#ifndef QCC_CODEGEN_FORMULA_PRIMITIVES_H
#define QCC_CODEGEN_FORMULA_PRIMITIVES_H

#include "codegen/emit.h"
#include "ir/formula.h"

cg_value cg_number(const cg_builder *b, const ir_step *number);
/* Emits a primitive from IR_ADD on. `from` is the type of its last operand. */
cg_value cg_primitive(cg_builder *b, ir_primitive primitive, qcc_dtype dtype, qcc_dtype from,
                      const cg_value *x);

#endif
