/* The primitives of formulas, in LLVM, on scalars or vectors. */
#ifndef QCC_CODEGEN_FORMULA_PRIMITIVES_H
#define QCC_CODEGEN_FORMULA_PRIMITIVES_H

#include "codegen/emit.h"
#include "ir/formula.h"

cg_value cg_number(const cg_builder *b, const ir_step *number);
/* Emits a primitive from IR_ADD on. `from` is the type of its last operand. */
cg_value cg_primitive(cg_builder *b, ir_primitive primitive, qcc_dtype dtype, qcc_dtype from,
                      const cg_value *x);
/* One step of the reduction `reduce`. A float minimum or maximum needs more: see IR_LANES. */
cg_value cg_combine(cg_builder *b, const ir_step *reduce, cg_value total, cg_value x);
bool cg_is_float_extreme(const ir_step *reduce);

#endif
