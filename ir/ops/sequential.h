#ifndef QCC_IR_OPS_SEQUENTIAL_H
#define QCC_IR_OPS_SEQUENTIAL_H

#include "ir/op.h"

/* The `eval` of every op that has a routine. */
qcc_status ir_eval_routine(ir_evaluation *e);

#endif
