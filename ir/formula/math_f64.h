/* The functions of ir/formula/math.h for f64, which that file calls for such operands. They are
 * written to be accurate and short, not fast. Errors are in units of the last place of f64. */
#ifndef QCC_IR_FORMULA_MATH_F64_H
#define QCC_IR_FORMULA_MATH_F64_H

#include "ir/formula/formula.h"

/* Within 1 ulp. A result that f64 can hold is exact. */
ir_term ir_exp_f64(ir_formula *f, ir_term x);
ir_term ir_expm1_f64(ir_formula *f, ir_term x);
ir_term ir_log_f64(ir_formula *f, ir_term x);
/* |a| to the power b. */
ir_term ir_magnitude_power_f64(ir_formula *f, ir_term a, ir_term b);
/* sin(x + quarters * pi / 2), for any finite x. Right beside a zero, within 2^-98. */
ir_term ir_sin_f64(ir_formula *f, ir_term x, int quarters);

/* Within 6 ulp. */
ir_term ir_sigmoid_f64(ir_formula *f, ir_term x);
ir_term ir_silu_f64(ir_formula *f, ir_term x);
ir_term ir_softplus_f64(ir_formula *f, ir_term x);
ir_term ir_tanh_f64(ir_formula *f, ir_term x);
ir_term ir_erf_f64(ir_formula *f, ir_term x);
ir_term ir_erfc_f64(ir_formula *f, ir_term x);

/* Within 1e-15 * max(|x|, 1). */
ir_term ir_gelu_f64(ir_formula *f, ir_term x);
ir_term ir_gelu_tanh_f64(ir_formula *f, ir_term x);

#endif
