/* Keeping the command from writing over what it reads. */
#ifndef QCC_TOOLS_QCC_OVERWRITES_H
#define QCC_TOOLS_QCC_OVERWRITES_H

#include "arguments.h"

/* Fails if a file that one argument writes is, by whatever links, a file that another reads.
 * Only a loaded model tells of its weights files, but `model` may be NULL. */
qcc_status check_overwrites(const arguments *args, const qcc_model *model,
                            const qcc_options *options);

#endif
