/* Evaluating the ops that are defined by a formula. */
#ifndef QCC_IR_INTERPRETER_FORMULAS_H
#define QCC_IR_INTERPRETER_FORMULAS_H

#include "ir/interpreter/interpret.h"

qcc_status ir_evaluate_formula(ir_evaluation *e);

#endif
