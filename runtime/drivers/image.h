/* The input of a convolution or pool, and the window that slides over it. */
#ifndef QCC_RUNTIME_DRIVERS_IMAGE_H
#define QCC_RUNTIME_DRIVERS_IMAGE_H

#include "runtime/drivers/job.h"

/* `count` NHWC images and their window. Each pair of numbers is height, then width, and `before` is
 * the padding above and to the left. A *line* is a row of pixels, of the image or of the window,
 * and a *tap* is one position in the window. */
typedef struct rt_image {
    const char *data, *end;
    int64_t pixel_bytes, pitch; /* A pixel's size, and the bytes from one pixel to the next. */
    int64_t count, input[2], output[2], kernel[2], stride[2], dilation[2], before[2];
    uint8_t padding; /* Every byte of a padding pixel: the input's zero point, if it has one. */
} rt_image;

rt_image rt_image_of(const rt_job *job);

/* The address of an input pixel; NULL in the padding. */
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

/* The place of a pixel in a batch of images. */
typedef struct rt_position {
    int64_t image, y, x;
} rt_position;

/* The place of the output pixel that has this number. */
rt_position rt_position_of(const rt_image *m, int64_t pixel);
/* Moves `at` on by `count` pixels, at most as far as the start of the next line. */
void rt_advance(const rt_image *m, rt_position *at, int64_t count);

/* Copies `taps` pixels of one line of a window, from (y, x) on. */
void rt_gather_line(const rt_image *m, int64_t image, int64_t y, int64_t x, int64_t taps, char *to);

/* A tile that reads whole panels of channels would overrun the input at its last pixels. So the
 * tile reads those pixels, the *tail*, from a copy in the workspace. */
typedef struct rt_tail {
    const char *start;
    int64_t copy; /* The copy's offset in the workspace. */
} rt_tail;

/* Adds room to a workspace for the tail of an image whose tiles read `bytes` of each pixel. */
rt_tail rt_set_tail_aside(const rt_image *m, int64_t bytes, int64_t *workspace_size);
void rt_copy_tail(const rt_image *m, rt_tail tail, char *workspace);

static inline const char *rt_safe_pixel(rt_tail tail, const char *pixel, const char *workspace)
{
    return pixel < tail.start ? pixel : workspace + tail.copy + (pixel - tail.start);
}

/* Gathering patches may write this many bytes past the last patch. */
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

/* Chooses the fastest of the step's Winograd schemes that is exact for its weights; NULL if a GEMM
 * on patches is faster. */
qcc_status rt_choose_winograd(rt_job *job, const rt_image *image, const rt_scheme **out);
qcc_status rt_drive_winograd(rt_job *job, const rt_image *image, const rt_scheme *scheme);

#endif
