/* Writing the model instead of running it: the option -o. */
#ifndef QCC_TOOLS_QCC_SAVE_H
#define QCC_TOOLS_QCC_SAVE_H

#include "arguments.h"

qcc_status save_model(const arguments *args, qcc_model *model, const qcc_options *options);
/* Whether this is the name of an object or a shared library. Allows NULL. */
bool is_standalone(const char *path);

#endif
