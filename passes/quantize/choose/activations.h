/* Which activations static quantization stores as codes. */
#ifndef QCC_PASSES_QUANTIZE_CHOOSE_ACTIVATIONS_H
#define QCC_PASSES_QUANTIZE_CHOOSE_ACTIVATIONS_H

#include "passes/quantize/choose/known.h"

/* Observes the inputs of `layers`, a set of nodes, and the feature maps that pass between them. */
qcc_status pass_observe_activations(pass_context *pc, pass_known *known, const ir_table *layers);

#endif
