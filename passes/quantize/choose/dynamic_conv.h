/* Which convolutions can be int8 with no calibration, and how their inputs are then scaled. */
#ifndef QCC_PASSES_QUANTIZE_CHOOSE_DYNAMIC_CONV_H
#define QCC_PASSES_QUANTIZE_CHOOSE_DYNAMIC_CONV_H

#include "ir/ops/quantize.h"

/* Why a layer other than a `linear` cannot be dynamic; NULL if it can. Its weight has a fixed size.
 */
const char *pass_why_not_dynamic(const ir_node *conv);
ir_image_scope pass_scope_for(const ir_node *conv);
/* Whether each window of the convolution is one pixel of the input, with all its channels. */
bool pass_is_pointwise(const ir_node *conv);
/* False for NULL. */
bool pass_has_no_negative(const rt_tensor *tensor);

#endif
