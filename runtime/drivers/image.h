/* The input of a convolution or pool, and the window that slides over it. */
#ifndef QCC_RUNTIME_DRIVERS_IMAGE_H
#define QCC_RUNTIME_DRIVERS_IMAGE_H

#include "runtime/drivers/job.h"

/* Pairs are height, then width. */
typedef struct rt_image {
    const char *data, *end;
    int64_t pixel_bytes, pitch; /* The pitch is in bytes too. */
    int64_t count, input[2], output[2], kernel[2], stride[2], dilation[2], before[2];
    uint8_t padding; /* Every byte of a padding pixel. */
} rt_image;

rt_image rt_image_of(const rt_job *job);

/* NULL in the padding. */
static inline const char *rt_pixel(const rt_image *m, int64_t image, int64_t y, int64_t x)
{
    if (y < 0 || y >= m->input[0] || x < 0 || x >= m->input[1])
        return NULL;
    return m->data + ((image * m->input[0] + y) * m->input[1] + x) * m->pitch;
}

/* Gathering may write this many bytes past its last row. */
enum { RT_PATCH_SLACK = 32 };

/* Writes the patches of `count` output pixels from `first` on, each as one row. */
void rt_gather_patches(const rt_image *m, int64_t first, int64_t count, char *rows, int64_t pitch);
/* Writes one patch, whose first tap is at (top, left). */
void rt_gather_patch(const rt_image *m, int64_t image, int64_t top, int64_t left, char *row);

/* The step's scheme for Winograd's method that is quickest, and exact for its weights; NULL if none
 * is quicker than multiplying patches. */
qcc_status rt_choose_winograd(rt_job *job, const rt_image *image, const rt_scheme **out);
qcc_status rt_drive_winograd(rt_job *job, const rt_image *image, const rt_scheme *scheme);

#endif
