/* Checking that IR is well formed. The builder checks each node as it is made; this catches what
 * later edits may break, and what concerns a method as a whole. */
#ifndef QCC_IR_VERIFY_H
#define QCC_IR_VERIFY_H

#include "ir/module.h"

qcc_status ir_verify_method(const ir_method *method);
/* Also holds each method to the limits on its size. */
qcc_status ir_verify_module(const ir_module *module);

#endif
