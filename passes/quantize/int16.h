/* Which of the convolutions that cannot be int8 get 16-bit codes. */
#ifndef QCC_PASSES_QUANTIZE_INT16_H
#define QCC_PASSES_QUANTIZE_INT16_H

#include "passes/quantize/qconfig.h"

/* Any node may be asked. One whose weight is observed or rounded already does not. */
bool pass_suits_int16(const pass_qconfig_index *qconfigs, const ir_node *n);

#endif
