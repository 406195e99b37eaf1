/* The filter is Pillow's bilinear one. stb has a resizer too, but it fails an assertion, and so
 * ends the process, on ordinary sizes such as 551 x 316 to 224 x 224. */
#include "frontend/samples/resize.h"

#include <math.h>
#include <string.h>

/* The source pixels that make one pixel of the result, along one axis. */
typedef struct taps {
    int64_t first, count;
    float *weights;
} taps;

/* A triangle, widened when shrinking so that every pixel counts. */
static taps taps_around(ir_arena *arena, double centre, double step, int64_t size)
{
    double radius = fmax(step, 1), total = 0;
    taps t = {.first = rt_max((int64_t)floor(centre - radius + 0.5), 0)};
    t.count = rt_min((int64_t)floor(centre + radius + 0.5), size) - t.first;
    t.weights = IR_ARRAY(arena, float, t.count);
    for (int64_t i = 0; i < t.count; i++) {
        t.weights[i] = (float)fmax(1 - fabs((double)(t.first + i) + 0.5 - centre) / radius, 0);
        total += t.weights[i];
    }
    for (int64_t i = 0; i < t.count; i++)
        t.weights[i] = (float)(t.weights[i] / total);
    return t;
}

static taps *taps_of_axis(ir_arena *arena, int64_t from, int64_t to, double step)
{
    taps *all = IR_ARRAY(arena, taps, to);
    double margin = ((double)from - (double)to * step) / 2;
    for (int64_t i = 0; i < to; i++)
        all[i] = taps_around(arena, margin + ((double)i + 0.5) * step, step, from);
    return all;
}

static void blend_rows(const fe_picture *picture, taps rows, float *line)
{
    int64_t length = picture->width * picture->channels;
    const uint8_t *narrow = picture->values;
    const uint16_t *wide = picture->values;
    memset(line, 0, (size_t)length * sizeof *line);
    for (int64_t row = 0, at = rows.first * length; row < rows.count; row++, at += length)
        for (int64_t i = 0; i < length; i++)
            line[i] += rows.weights[row] * (float)(picture->wide ? wide[at + i] : narrow[at + i]);
}

static void blend_columns(const fe_picture *picture, taps columns, const float *line, float *pixel)
{
    for (int channel = 0; channel < picture->channels; channel++) {
        float sum = 0;
        for (int64_t i = 0; i < columns.count; i++)
            sum += columns.weights[i] * line[(columns.first + i) * picture->channels + channel];
        pixel[channel] = fminf(sum / (float)(picture->wide ? UINT16_MAX : UINT8_MAX), 1);
    }
}

float *fe_fit_picture(ir_arena *arena, const fe_picture *picture, int64_t height, int64_t width)
{
    double step =
        fmin((double)picture->height / (double)height, (double)picture->width / (double)width);
    const taps *rows = taps_of_axis(arena, picture->height, height, step);
    const taps *columns = taps_of_axis(arena, picture->width, width, step);
    float *line = IR_ARRAY(arena, float, picture->width * picture->channels);
    float *result = IR_ARRAY(arena, float, picture->channels *height *width);
    for (int64_t y = 0; y < height; y++) {
        blend_rows(picture, rows[y], line);
        for (int64_t x = 0; x < width; x++)
            blend_columns(picture, columns[x], line, result + (y * width + x) * picture->channels);
    }
    return result;
}
