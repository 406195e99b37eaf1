#ifndef QCC_PASSES_QUANTIZE_ATTENTION_H
#define QCC_PASSES_QUANTIZE_ATTENTION_H

#include "passes/pass.h"

/* As `quantize-attention`, but whatever the layers around it and the qconfigs are. */
qcc_status pass_quantize_all_attention(pass_context *pc);

#endif
