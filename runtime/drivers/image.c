/* Finding and copying the *patch* of an output pixel: the input under its window. Copying all the
 * patches is im2col. A 3 x 3 patch over 64 channels of codes is three lines of 192 bytes. */
#include "runtime/drivers/image.h"

#include <string.h>

rt_image rt_image_of(const rt_job *job)
{
    const rt_window_args *args = job->args.window;
    int64_t size = (int64_t)rt_dtype_size(job->step->dtype);
    rt_image m = {args->linear.input};
    m.pixel_bytes = args->input_channels * size;
    m.pitch = args->linear.pitch * size;
    for (int i = 0; i < 2; i++) {
        m.input[i] = args->input[i];
        m.output[i] = args->output[i];
        m.kernel[i] = args->kernel[i];
        m.stride[i] = args->stride[i];
        m.dilation[i] = args->dilation[i];
        m.before[i] = args->before[i];
    }
    m.count = args->linear.rows / rt_max(m.output[0] * m.output[1], 1);
    if (job->rehearsal) { /* A rehearsal has no image, and reads none. */
        m.data = m.end = (const char *)args;
        return m;
    }
    int64_t pixels = m.count * m.input[0] * m.input[1];
    m.end = pixels ? m.data + rt_max((pixels - 1) * m.pitch, 0) + m.pixel_bytes : m.data;
    if (size == 1 && args->operation == RT_WINDOW_DOT)
        m.padding = (uint8_t)*args->zero_point;
    return m;
}

rt_position rt_position_of(const rt_image *m, int64_t pixel)
{
    int64_t line = pixel / m->output[1];
    return (rt_position){
        .image = line / m->output[0], .y = line % m->output[0], .x = pixel % m->output[1]};
}

void rt_advance(const rt_image *m, rt_position *at, int64_t count)
{
    at->x += count;
    if (at->x < m->output[1])
        return;
    at->x = 0;
    at->y = at->y + 1 < m->output[0] ? at->y + 1 : 0;
    at->image += at->y == 0;
}

void rt_gather_line(const rt_image *m, int64_t image, int64_t y, int64_t x, int64_t taps, char *to)
{
    for (int64_t j = 0, run; j < taps; j += run, to += run * m->pixel_bytes) {
        int64_t column = x + j * m->dilation[1];
        const char *pixel = rt_pixel(m, image, y, column);
        /* The number of pixels from here on that are all image, or all padding. */
        run = pixel ? m->input[1] - column : column < 0 ? -column : taps;
        run = rt_has_dense_lines(m) ? rt_min(run, taps - j) : 1;
        if (pixel)
            memcpy(to, pixel, (size_t)(run * m->pixel_bytes));
        else
            memset(to, m->padding, (size_t)(run * m->pixel_bytes));
    }
}

rt_tail rt_set_tail_aside(const rt_image *m, int64_t bytes, int64_t *workspace_size)
{
    return (rt_tail){m->end - rt_min(m->end - m->data, bytes - 1),
                     rt_set_aside(workspace_size, 2 * bytes)};
}

void rt_copy_tail(const rt_image *m, rt_tail tail, char *workspace)
{
    memcpy(workspace + tail.copy, tail.start, (size_t)(m->end - tail.start));
}

/* Whether each line of the patch is one run of bytes. */
static bool lies_in_lines(const rt_image *m, int64_t top, int64_t left)
{
    return rt_has_dense_lines(m) && top >= 0 && left >= 0 &&
           top + (m->kernel[0] - 1) * m->dilation[0] < m->input[0] &&
           left + m->kernel[1] <= m->input[1];
}

/* Copies `count` neighbouring patches, for all of which lies_in_lines holds. */
static void gather_lines(const rt_image *m, const char *from, int64_t count, rt_copies to)
{
    int64_t length = m->kernel[1] * m->pixel_bytes, down = m->dilation[0] * m->input[1] * m->pitch;
    int64_t lines = m->kernel[0], next = count > 1 ? m->stride[1] * m->pitch : 0;
    /* A first layer's lines are a few bytes, and a copy of fixed size is two instructions. */
    bool has_slack = m->end - from >= (lines - 1) * down + (count - 1) * next + RT_PATCH_SLACK;
    for (; count > 0; count--, from += next, to.data += to.pitch)
        if (has_slack && length <= RT_PATCH_SLACK / 2)
            for (int64_t i = 0; i < lines; i++)
                memcpy(to.data + i * to.line_pitch, from + i * down, RT_PATCH_SLACK / 2);
        else if (has_slack && length <= RT_PATCH_SLACK)
            for (int64_t i = 0; i < lines; i++)
                memcpy(to.data + i * to.line_pitch, from + i * down, RT_PATCH_SLACK);
        else
            for (int64_t i = 0; i < lines; i++)
                memcpy(to.data + i * to.line_pitch, from + i * down, (size_t)length);
}

void rt_gather_patch(const rt_image *m, int64_t image, int64_t top, int64_t left, rt_copies to)
{
    for (int64_t i = 0; i < m->kernel[0]; i++)
        rt_gather_line(m, image, top + i * m->dilation[0], left, m->kernel[1],
                       to.data + i * to.line_pitch);
}

void rt_gather_patches(const rt_image *m, int64_t first, int64_t count, rt_copies to)
{
    rt_position at = rt_position_of(m, first);
    for (int64_t i = 0, run; i < count; i += run, to.data += run * to.pitch) {
        int64_t top = at.y * m->stride[0] - m->before[0], left = at.x * m->stride[1] - m->before[1];
        run = 1;
        if (lies_in_lines(m, top, left)) {
            run = rt_min(rt_min(count - i, m->output[1] - at.x),
                         (m->input[1] - m->kernel[1] - left) / m->stride[1] + 1);
            gather_lines(m, rt_pixel(m, at.image, top, left), run, to);
        } else {
            rt_gather_patch(m, at.image, top, left, to);
        }
        rt_advance(m, &at, run);
    }
}
