/* Walking a plan's blocks. */
#ifndef QCC_RUNTIME_CONTROL_H
#define QCC_RUNTIME_CONTROL_H

#include "runtime/context.h"

/* Runs from the first block, whose sizes rt_bind has worked out, to the block that returns. */
qcc_status rt_run_blocks(rt_context *c, qcc_error *error);
/* Has the steps of every block pack their weights, with a guess for each variable size. */
qcc_status rt_rehearse_blocks(rt_context *c, qcc_error *error);

#endif
