/* --bundle-inputs. */
#ifndef QCC_TOOLS_QCC_BUNDLE_H
#define QCC_TOOLS_QCC_BUNDLE_H

#include "arguments.h"

/* Stores the arrays of --input in the model. */
qcc_status bundle_inputs(const arguments *args, qcc_model *model, qcc_options *options);

#endif
