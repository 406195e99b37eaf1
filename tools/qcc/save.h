/* Writing the model instead of running it: the option -o. */
#ifndef QCC_TOOLS_QCC_SAVE_H
#define QCC_TOOLS_QCC_SAVE_H

#include "arguments.h"

qcc_status save_model(const arguments *args, qcc_model *model, const qcc_options *options);

#endif
