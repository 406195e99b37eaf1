/* --bundle-inputs and --verify, which need the inputs before there is a program. */
#ifndef QCC_TOOLS_QCC_BUNDLE_H
#define QCC_TOOLS_QCC_BUNDLE_H

#include "arguments.h"

/* Stores the arrays of --input in the model. */
qcc_status bundle_inputs(const arguments *args, qcc_model *model, qcc_options *options);
/* Quantizes the model, checking each step on the inputs that a run would have. */
qcc_status verify_model(const arguments *args, qcc_model *model, qcc_options *options);

#endif
