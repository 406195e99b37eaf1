/* Whether a layer is to be float, dynamic or static. */
#ifndef QCC_PASSES_QUANTIZE_CHOOSE_TREATMENT_H
#define QCC_PASSES_QUANTIZE_CHOOSE_TREATMENT_H

#include "passes/pass.h"

typedef enum pass_treatment { PASS_AS_FLOAT, PASS_AS_DYNAMIC, PASS_AS_STATIC } pass_treatment;

/* The layer's weight must be of a fixed size. */
pass_treatment pass_treatment_of(const pass_context *pc, const ir_node *layer);

#endif
