#include "frontend/samples/picture.h"

#include "frontend/files.h"

#include <limits.h>
#include <math.h>
#include <stb_image.h>
#include <string.h>

/* ---- Decoding. ---- */

/* stb knows more formats, some of which it would see in almost any bytes. */
static const char *describe_foreign(const rt_mapping *file)
{
    if (file->size == 0)
        return "an empty file";
    if (file->size > INT_MAX)
        return "a file of over 2 GiB";
    if (fe_is_lfs_pointer(file->data, file->size))
        return FE_LFS_POINTER_TEXT;
    bool known = file->size >= 4 && (memcmp(file->data, "\xFF\xD8\xFF", 3) == 0 ||
                                     memcmp(file->data, "\x89PNG", 4) == 0);
    return known ? NULL : "another format";
}

static qcc_status undecodable(const char *path, qcc_error *error)
{
    const char *cause = stbi_failure_reason();
    if (cause && strcmp(cause, "outofmem") == 0)
        return rt_no_memory(error);
    return rt_fail(error, QCC_BAD_DATA, path, "the image is truncated, damaged or of a rare kind");
}

qcc_status fe_read_picture(ir_arena *arena, const char *path, int channels, fe_picture *out,
                           qcc_error *error)
{
    rt_mapping *file;
    RT_TRY(fe_map_file(arena, path, &file, error));
    if (describe_foreign(file))
        return rt_fail(error, QCC_BAD_DATA, path, "expected a JPEG or PNG image, found %s",
                       describe_foreign(file));
    int size = (int)file->size, width, height, stored;
    if (!stbi_info_from_memory(file->data, size, &width, &height, &stored))
        return undecodable(path, error);
    if ((int64_t)height * width > FE_MAX_PIXELS)
        return rt_fail(error, QCC_BAD_DATA, path, "expected at most %d pixels, found %dx%d",
                       FE_MAX_PIXELS, height, width);

    bool wide = stbi_is_16_bit_from_memory(file->data, size);
    void **values = ir_arena_defer(arena, stbi_image_free);
    if (wide)
        *values = stbi_load_16_from_memory(file->data, size, &width, &height, &stored, channels);
    else
        *values = stbi_load_from_memory(file->data, size, &width, &height, &stored, channels);
    *out = (fe_picture){height, width, channels, wide, *values};
    return *values ? QCC_OK : undecodable(path, error);
}

/* ---- Resizing, with the antialiased filter that models are usually trained with ---- */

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
    float *result = IR_ARRAY(arena, float, height *width * picture->channels);
    for (int64_t y = 0; y < height; y++) {
        blend_rows(picture, rows[y], line);
        for (int64_t x = 0; x < width; x++)
            blend_columns(picture, columns[x], line, result + (y * width + x) * picture->channels);
    }
    return result;
}
