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
    if (job->rehearsal) { /* It has no image, and reads none. */
        m.data = m.end = (const char *)args;
        return m;
    }
    int64_t pixels = m.count * m.input[0] * m.input[1];
    m.end = pixels ? m.data + rt_max((pixels - 1) * m.pitch, 0) + m.pixel_bytes : m.data;
    if (size == 1 && args->operation == RT_WINDOW_DOT)
        m.padding = (uint8_t)*args->zero_point;
    return m;
}

/* Whether each line of the patch is one run of bytes. */
static bool lies_in_lines(const rt_image *m, int64_t top, int64_t left)
{
    return m->dilation[1] == 1 && m->pitch == m->pixel_bytes && top >= 0 && left >= 0 &&
           top + (m->kernel[0] - 1) * m->dilation[0] < m->input[0] &&
           left + m->kernel[1] <= m->input[1];
}

/* For `count` patches side by side, which all lie in lines. */
static void gather_lines(const rt_image *m, const char *from, int64_t count, char *row,
                         int64_t pitch)
{
    int64_t length = m->kernel[1] * m->pixel_bytes, step = m->dilation[0] * m->input[1] * m->pitch;
    int64_t lines = m->kernel[0], next = count > 1 ? m->stride[1] * m->pitch : 0;
    /* A first layer's lines are a few bytes, and a copy of fixed size is two instructions. */
    bool has_slack = m->end - from >= (lines - 1) * step + (count - 1) * next + RT_PATCH_SLACK;
    for (; count > 0; count--, from += next, row += pitch)
        if (has_slack && length <= RT_PATCH_SLACK / 2)
            for (int64_t i = 0; i < lines; i++)
                memcpy(row + i * length, from + i * step, RT_PATCH_SLACK / 2);
        else if (has_slack && length <= RT_PATCH_SLACK)
            for (int64_t i = 0; i < lines; i++)
                memcpy(row + i * length, from + i * step, RT_PATCH_SLACK);
        else
            for (int64_t i = 0; i < lines; i++)
                memcpy(row + i * length, from + i * step, (size_t)length);
}

void rt_gather_patch(const rt_image *m, int64_t image, int64_t top, int64_t left, char *row)
{
    if (lies_in_lines(m, top, left)) {
        gather_lines(m, rt_pixel(m, image, top, left), 1, row, 0);
        return;
    }
    for (int64_t i = 0; i < m->kernel[0]; i++)
        for (int64_t j = 0; j < m->kernel[1]; j++, row += m->pixel_bytes) {
            const char *pixel =
                rt_pixel(m, image, top + i * m->dilation[0], left + j * m->dilation[1]);
            if (pixel)
                memcpy(row, pixel, (size_t)m->pixel_bytes);
            else
                memset(row, m->padding, (size_t)m->pixel_bytes);
        }
}

void rt_gather_patches(const rt_image *m, int64_t first, int64_t count, char *rows, int64_t pitch)
{
    int64_t x = first % m->output[1], y = first / m->output[1] % m->output[0];
    int64_t image = first / m->output[1] / m->output[0];
    for (int64_t i = 0, run; i < count; i += run) {
        int64_t top = y * m->stride[0] - m->before[0], left = x * m->stride[1] - m->before[1];
        run = 1;
        if (lies_in_lines(m, top, left)) {
            run = rt_min(rt_min(count - i, m->output[1] - x),
                         (m->input[1] - m->kernel[1] - left) / m->stride[1] + 1);
            gather_lines(m, rt_pixel(m, image, top, left), run, rows + i * pitch, pitch);
        } else {
            rt_gather_patch(m, image, top, left, rows + i * pitch);
        }
        x += run;
        if (x < m->output[1])
            continue;
        x = 0;
        y = y + 1 < m->output[0] ? y + 1 : 0;
        image += y == 0;
    }
}
