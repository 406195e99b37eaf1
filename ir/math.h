/* Transcendental functions as formulas on f32, so that no result depends on a C library. */
#ifndef QCC_IR_MATH_H
#define QCC_IR_MATH_H

#include "ir/formula.h"

/* Within 1 ulp. Results below 2^-125 may become 0, so that none is subnormal and slow. */
ir_term ir_exp(ir_formula *f, ir_term x);
ir_term ir_sigmoid(ir_formula *f, ir_term x);

#endif
