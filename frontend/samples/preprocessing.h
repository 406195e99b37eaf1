/* The files in which Hugging Face and timm say how a model's images are normalized. */
#ifndef QCC_FRONTEND_SAMPLES_PREPROCESSING_H
#define QCC_FRONTEND_SAMPLES_PREPROCESSING_H

#include "frontend/samples/normalization.h"

/* Looks beside the model, and then one folder up if the model is in one called "onnx". Finding no
 * such file is no error, but one that does not settle the normalization is. `model_path` comes from
 * fe_anchor_model_path. */
qcc_status fe_read_preprocessing(ir_arena *arena, const char *model_path, bool *found,
                                 fe_normalization *out, qcc_error *error);

/* A path by which to find the model's preprocessing files later, whatever the working folder is by
 * then. A link to the model is not followed, since in Hugging Face's cache it leads away from the
 * files. NULL if the folder is gone. */
const char *fe_anchor_model_path(ir_arena *arena, const char *path);

#endif
