/* Transcendental functions as formulas, so that no result depends on a C library. What follows
 * is for f32; ir/formula/math_f64.h has the errors in f64.
 *
 * None branches. All keep NaN, and have the right limits at infinity and the right sign of zero.
 * The coefficients are minimax fits. The errors are against the exact value, in units of the last
 * place (ulp) of f32, and tests/ir/ops/math_test.c checks them. */
#ifndef QCC_IR_FORMULA_MATH_H
#define QCC_IR_FORMULA_MATH_H

#include "ir/formula/formula.h"

/* Results below 2^-124 may become 0 in these five, so that none is subnormal and slow. */
ir_term ir_exp(ir_formula *f, ir_term x);      /* 1 ulp */
ir_term ir_sigmoid(ir_formula *f, ir_term x);  /* 7 ulp */
ir_term ir_silu(ir_formula *f, ir_term x);     /* 7 ulp; 0 where the sigmoid is */
ir_term ir_softplus(ir_formula *f, ir_term x); /* 4 ulp */
/* exp(x) - 1 for x < 0. */
ir_term ir_expm1_negative(ir_formula *f, ir_term x); /* 1 ulp */

/* ir_tanh and ir_erf never leave [-1, 1], and reach its ends. */
ir_term ir_tanh(ir_formula *f, ir_term x); /* 6 ulp */
ir_term ir_erf(ir_formula *f, ir_term x);  /* 6 ulp */

/* Within 2.5e-7 * max(|x|, 1). Beyond 5.2 either way they are exactly x or 0. */
ir_term ir_gelu(ir_formula *f, ir_term x);
ir_term ir_gelu_tanh(ir_formula *f, ir_term x);

/* ir_log, ir_pow and ir_erfc compute in f64. A power that f32 can hold is exact, and its special
 * cases are C's. */
ir_term ir_log(ir_formula *f, ir_term x);            /* 0.501 ulp */
ir_term ir_pow(ir_formula *f, ir_term a, ir_term b); /* 0.501 ulp */
ir_term ir_erfc(ir_formula *f, ir_term x);           /* 0.55 ulp */
/* For any finite x: 0.6 ulp, or 2^-50 right beside a zero. */
ir_term ir_sin(ir_formula *f, ir_term x);
ir_term ir_cos(ir_formula *f, ir_term x);

#endif
