/* The primitives of formulas, in LLVM, on scalars or vectors. */
#ifndef QCC_CODEGEN_FORMULA_PRIMITIVES_H
#define QCC_CODEGEN_FORMULA_PRIMITIVES_H

#include "codegen/emit.h"
#include "ir/formula/formula.h"

cg_value cg_number(const cg_builder *b, const ir_term_def *number);
/* Emits a primitive from IR_ADD on. `from` is the type of its last operand. */
cg_value cg_primitive(cg_builder *b, ir_primitive primitive, qcc_dtype dtype, qcc_dtype from,
                      const cg_value *x);
/* Combines `x` into the total of the reduction `reduce`. A float minimum or maximum needs more: see
 * IR_LANES. */
cg_value cg_combine(cg_builder *b, const ir_term_def *reduce, cg_value total, cg_value x);
bool cg_is_float_extreme(const ir_term_def *reduce);

/* The scale of a block of inputs to a `linear_int4`, from their greatest magnitude. */
cg_value cg_int4_input_scale(cg_builder *b, cg_value greatest);

#endif
