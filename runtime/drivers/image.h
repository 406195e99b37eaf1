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

/* Whether the taps of one line of a window are neighbours in memory. */
static inline bool rt_has_dense_lines(const rt_image *m)
{
    return m->kernel[1] == 1 || (m->dilation[1] == 1 && m->pitch == m->pixel_bytes);
}

/* A pixel of the output. */
typedef struct rt_position {
    int64_t image, y, x;
} rt_position;

rt_position rt_position_of(const rt_image *m, int64_t pixel);
/* Moves on by some pixels, at most as far as the start of the next line. */
void rt_advance(const rt_image *m, rt_position *at, int64_t count);

/* Copies so many taps of one line of a window, from (y, x) on. */
void rt_gather_line(const rt_image *m, int64_t image, int64_t y, int64_t x, int64_t taps, char *to);

/* Gathering patches may write this many bytes past the last. */
enum { RT_PATCH_SLACK = 32 };

/* Where copies of patches go. Pitches are in bytes. */
typedef struct rt_copies {
    char *data;
    int64_t line_pitch, pitch;
} rt_copies;

/* Copies the patches of `count` output pixels from `first` on. */
void rt_gather_patches(const rt_image *m, int64_t first, int64_t count, rt_copies to);
/* Copies one patch, whose first tap is at (top, left). */
void rt_gather_patch(const rt_image *m, int64_t image, int64_t top, int64_t left, rt_copies to);

/* The step's scheme for Winograd's method that is quickest, and exact for its weights; NULL if none
 * is quicker than multiplying patches. */
qcc_status rt_choose_winograd(rt_job *job, const rt_image *image, const rt_scheme **out);
qcc_status rt_drive_winograd(rt_job *job, const rt_image *image, const rt_scheme *scheme);

#endif
