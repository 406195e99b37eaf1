/* An image as the input of a model. */
#ifndef QCC_FRONTEND_SAMPLES_IMAGE_H
#define QCC_FRONTEND_SAMPLES_IMAGE_H

#include "frontend/samples/inputs.h"
#include "frontend/samples/samples.h"

/* What an input wants of an image. */
typedef struct fe_image_format {
    int channels; /* 0 if the input is no image. */
    bool channels_last;
    int64_t height, width; /* FE_FREE_SIZE where the model leaves it free. */
    const fe_input *input;
    fe_normalization normalization; /* For u8, only its order counts. */
} fe_image_format;

/* Whether there is just one input, of f32 or u8, with 1 or 3 channels before or after its height
 * and width. */
bool fe_takes_images(fe_inputs inputs);

/* `path` names an image in errors. */
qcc_status fe_choose_image_format(ir_arena *arena, const char *path, fe_inputs inputs,
                                  const fe_sample_options *options, fe_image_format *out,
                                  qcc_error *error);
qcc_status fe_read_image(ir_arena *arena, const char *path, fe_image_format f, qcc_array *out,
                         qcc_error *error);

#endif
