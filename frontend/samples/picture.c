#include "frontend/samples/picture.h"

#include "frontend/samples/decoder.h"

#include <inttypes.h>
#include <limits.h>

qcc_status fe_check_pixel_count(const fe_decoder *d, uint64_t height, uint64_t width)
{
    if (height * width <= FE_MAX_PIXELS)
        return QCC_OK;
    return fe_refuse_image(d, "expected at most %d pixels, found %" PRIu64 "x%" PRIu64,
                           FE_MAX_PIXELS, height, width);
}

static qcc_status decode(fe_decoder *d)
{
    if (d->kind == FE_NO_IMAGE)
        return fe_refuse_image(d, "expected a " FE_IMAGE_FORMATS " image, found %s",
                               fe_describe_foreign(d->file));
    if (d->kind == FE_UNREADABLE_IMAGE)
        return fe_refuse_image(
            d, "qcc cannot read this format of image; convert it to " FE_IMAGE_FORMATS
               ", or remove it");
    if (d->file.size > INT_MAX)
        return fe_refuse_image(d, "expected an image, found a file of over 2 GiB");
    switch (d->kind) {
    case FE_JPEG: return fe_decode_jpeg(d);
    case FE_WEBP: return fe_decode_webp(d);
    case FE_TIFF: return fe_decode_tiff(d);
    default: return fe_decode_with_stb(d);
    }
}

/* What makes the stored pixels upright: first the flips, then the transposition. */
typedef struct turn {
    bool flip_rows, flip_columns, transpose;
} turn;

static turn turn_for(int orientation)
{
    static const turn turns[] = {
        [2] = {.flip_columns = true},
        [3] = {.flip_rows = true, .flip_columns = true},
        [4] = {.flip_rows = true},
        [5] = {.transpose = true},
        [6] = {.flip_rows = true, .transpose = true},
        [7] = {.flip_rows = true, .flip_columns = true, .transpose = true},
        [8] = {.flip_columns = true, .transpose = true},
    };
    return turns[orientation < RT_COUNT(turns) ? orientation : 0];
}

static unsigned value_at(const fe_picture *picture, int64_t pixel, int channel)
{
    int64_t index = pixel * picture->channels + channel;
    return picture->wide ? ((const uint16_t *)picture->values)[index]
                         : ((const uint8_t *)picture->values)[index];
}

/* BT.601 luma, with the weights in 256ths that stb gives the other formats. */
static unsigned grey_at(const fe_picture *picture, int64_t pixel)
{
    return (77 * value_at(picture, pixel, 0) + 150 * value_at(picture, pixel, 1) +
            29 * value_at(picture, pixel, 2)) >>
           8;
}

static void copy_pixel(const fe_picture *stored, int64_t from, int channels, void *values,
                       int64_t to)
{
    for (int channel = 0; channel < channels; channel++) {
        unsigned value = channels == 1 && stored->channels > 1 ? grey_at(stored, from)
                                                               : value_at(stored, from, channel);
        if (stored->wide)
            ((uint16_t *)values)[to * channels + channel] = (uint16_t)value;
        else
            ((uint8_t *)values)[to * channels + channel] = (uint8_t)value;
    }
}

/* Turns the picture upright, and gives it the wanted channels. */
static fe_picture rearrange(ir_arena *arena, fe_picture stored, turn t, int channels)
{
    if (!t.flip_rows && !t.flip_columns && !t.transpose && stored.channels == channels)
        return stored;
    void *values =
        ir_alloc(arena, (size_t)(stored.height * stored.width * channels), stored.wide ? 2 : 1);
    for (int64_t row = 0; row < stored.height; row++) {
        for (int64_t column = 0; column < stored.width; column++) {
            int64_t y = t.flip_rows ? stored.height - 1 - row : row;
            int64_t x = t.flip_columns ? stored.width - 1 - column : column;
            int64_t to = t.transpose ? x * stored.height + y : y * stored.width + x;
            copy_pixel(&stored, row * stored.width + column, channels, values, to);
        }
    }
    return (fe_picture){t.transpose ? stored.width : stored.height,
                        t.transpose ? stored.height : stored.width, channels, stored.wide, values};
}

qcc_status fe_read_picture(ir_arena *arena, const char *path, int channels, fe_picture *out,
                           qcc_error *error)
{
    enum { MOST_GIB = 2 };
    fe_chunk file;
    RT_TRY(fe_read_file(arena, path, MOST_GIB, &file, error));
    fe_decoder d = {arena, path, error, file, fe_kind_of_image(path, file), channels};
    RT_TRY(decode(&d));
    *out = rearrange(arena, d.stored, turn_for(d.orientation), channels);
    return QCC_OK;
}
