/* Keeping the command from writing over what it reads. */
#ifndef QCC_TOOLS_QCC_OVERWRITES_H
#define QCC_TOOLS_QCC_OVERWRITES_H

#include "arguments.h"

/* Fails if a file that one argument writes is, by whatever links, a file that another reads. */
qcc_status check_overwrites(const arguments *args);

#endif
