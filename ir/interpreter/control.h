/* The `eval` of the ops in ir/ops/control.c. */
#ifndef QCC_IR_INTERPRETER_CONTROL_H
#define QCC_IR_INTERPRETER_CONTROL_H

#include "ir/interpreter/interpret.h"

qcc_status ir_evaluate_if(ir_evaluation *e);
qcc_status ir_evaluate_loop(ir_evaluation *e);
qcc_status ir_evaluate_bind_size(ir_evaluation *e);

#endif
