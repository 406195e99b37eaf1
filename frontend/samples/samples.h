/* Calibration data: a .npz or .npy file with samples stacked on axis 0, an image, or a
 * folder of such files; or batches from the host. Only the last sample read is in memory. */
#ifndef QCC_FRONTEND_SAMPLES_SAMPLES_H
#define QCC_FRONTEND_SAMPLES_SAMPLES_H

#include "frontend/samples/normalization.h"
#include "ir/module.h"

typedef struct fe_samples fe_samples;

/* See qcc_options_set_samples. */
typedef struct fe_feed {
    qcc_status (*read)(void *user, int64_t index, const qcc_array **arrays, size_t *count,
                       qcc_error *error);
    void *user;
    int64_t batches;
} fe_feed;

/* Where samples come from, and how images become inputs. All zeros means the defaults. */
typedef struct fe_sample_options {
    int64_t height, width; /* By default the model's, else each image's own. */
    fe_normalization_options normalization;
    const char *model_path; /* Near which a preprocessing file may lie; or NULL. */
    fe_feed feed;           /* With a feed, the path only names the data in errors. */
} fe_sample_options;

/* Finds the samples for a method's inputs. They live in `arena`, and no longer need the method.
 * Errors, also those of reading, go to the method's context. `options` may be NULL. */
qcc_status fe_open_samples(ir_arena *arena, const char *path, const ir_method *method,
                           const fe_sample_options *options, fe_samples **out);
/* At least 1. A sample is the inputs of one run: a batch of one, unless the model fixes it. */
int64_t fe_sample_count(const fe_samples *s);
/* Gives one array for each input, valid until the next call, and the name of their file. Reading
 * in rising order is fastest. */
qcc_status fe_read_sample(fe_samples *s, int64_t index, const qcc_array **inputs,
                          const char **source);

#endif
