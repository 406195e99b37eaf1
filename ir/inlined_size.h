/* How large methods are once their calls are inlined. Calls that fan out grow exponentially, so
 * this is worked out before anything inlines or interprets them. */
#ifndef QCC_IR_INLINED_SIZE_H
#define QCC_IR_INLINED_SIZE_H

#include "ir/module.h"

/* Fails if a method of the module, or of one below it, passes IR_MAX_NODES, IR_MAX_BULK or
 * IR_MAX_REGION_DEPTH. */
qcc_status ir_check_inlined_sizes(const ir_module *module);

#endif
