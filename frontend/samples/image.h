/* An image as the input of a model. */
#ifndef QCC_FRONTEND_SAMPLES_IMAGE_H
#define QCC_FRONTEND_SAMPLES_IMAGE_H

#include "frontend/samples/inputs.h"
#include "frontend/samples/samples.h"

/* Whether there is just one input, of f32 or u8, with 1 or 3 channels before or after its height
 * and width. */
bool fe_takes_images(fe_inputs inputs);

qcc_status fe_read_image(ir_arena *arena, const char *path, fe_inputs inputs,
                         const fe_sample_options *options, qcc_array *out, qcc_error *error);

#endif
