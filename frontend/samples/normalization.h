/* How a model wants its pixels: (value - mean) / std, of values from 0 to 1. Nothing in a graph
 * says so, and calibrating on other values gives a model that only seems accurate. So qcc is told,
 * by the options or by the model's preprocessing file, and has no default. */
#ifndef QCC_FRONTEND_SAMPLES_NORMALIZATION_H
#define QCC_FRONTEND_SAMPLES_NORMALIZATION_H

#include "frontend/samples/picture.h"

typedef enum fe_channel_order { FE_ORDER_NOT_GIVEN, FE_ORDER_RGB, FE_ORDER_BGR } fe_channel_order;

typedef struct fe_normalization {
    float mean[FE_RGB], std[FE_RGB]; /* Of red, green and blue, whatever the order. */
    fe_channel_order order;
} fe_normalization;

/* The ready-made choices. */
#define FE_NORMALIZATION_NAMES "imagenet, clip, caffe, 0..1, -1..1 or 0..255"
/* NULL if `name` is not among FE_NORMALIZATION_NAMES. */
const fe_normalization *fe_find_normalization(const char *name);

/* What the options say. Each of the `parts` that was given replaces that part of the preset. */
typedef struct fe_normalization_options {
    const fe_normalization *preset;
    fe_normalization parts;
    bool has_mean, has_std;
} fe_normalization_options;

/* Whether the options give any numbers to normalize by. */
bool fe_normalizes(const fe_normalization_options *options);

/* Takes the options, else the preprocessing file of the model at `model_path`, which may be NULL.
 * With neither, it refuses `image_path` and lists the choices. */
qcc_status fe_choose_normalization(ir_arena *arena, const fe_normalization_options *options,
                                   const char *model_path, const char *image_path,
                                   fe_normalization *out, qcc_error *error);

#endif
