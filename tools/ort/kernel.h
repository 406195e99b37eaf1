/* A compiled region, as the kernel of the one node that replaces it in the host's graph. */
#ifndef QCC_TOOLS_ORT_KERNEL_H
#define QCC_TOOLS_ORT_KERNEL_H

#include "tools/ort/host.h"

/* A qcc_parallel_fn that lends a kernel the threads of the session that is running it. So the
 * session's settings hold, and no threads of qcc's spin while the host's have work. */
void ep_use_host_threads(void *user, int count, qcc_work_fn work, void *data);

/* Takes `program`, even if it fails. Its ports are matched to the node's by name. */
OrtStatus *ep_new_kernel(qcc_program *program, const OrtNode *node, OrtNodeComputeInfo **out);
void ep_free_kernel(OrtNodeComputeInfo *info);

#endif
