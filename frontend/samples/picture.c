#include "frontend/samples/picture.h"

#include "frontend/samples/image_file.h"

#include <inttypes.h>
#include <limits.h>
#include <stb_image.h>
#include <string.h>

typedef struct decoder {
    ir_arena *arena;
    const char *path;
    qcc_error *error;
    fe_chunk file;
    int height, width, stored_channels;
    bool wide;
} decoder;

#define refuse(d, ...) rt_fail((d)->error, QCC_BAD_DATA, (d)->path, __VA_ARGS__)

static bool failed_with(const char *reason)
{
    return stbi_failure_reason() && strcmp(stbi_failure_reason(), reason) == 0;
}

static qcc_status undecodable(const decoder *d)
{
    if (failed_with("outofmem"))
        return rt_no_memory(d->error);
    return refuse(d, "the image is truncated, damaged or of a rare kind");
}

static qcc_status read_header(decoder *d)
{
    /* stb knows more formats, some of which it would see in almost any bytes. */
    if (!fe_is_jpeg(d->file) && !fe_is_png(d->file))
        return refuse(d, "expected a JPEG or PNG image, found %s", fe_describe_foreign(d->file));
    if (d->file.size > INT_MAX)
        return refuse(d, "expected a JPEG or PNG image, found a file of over 2 GiB");
    int size = (int)d->file.size;
    /* stb gives no size for a PNG file that it finds too large. */
    bool known =
        stbi_info_from_memory(d->file.data, size, &d->width, &d->height, &d->stored_channels);
    fe_image_size claimed =
        fe_is_png(d->file) ? fe_size_of_png(d->file) : (fe_image_size){d->height, d->width};
    if (claimed.height * claimed.width > FE_MAX_PIXELS)
        return refuse(d, "expected at most %d pixels, found %" PRIu64 "x%" PRIu64, FE_MAX_PIXELS,
                      claimed.height, claimed.width);
    if (!known)
        return undecodable(d);
    d->wide = stbi_is_16_bit_from_memory(d->file.data, size);
    return QCC_OK;
}

/* stb would unpack all of a PNG file's stream, however few pixels the header announces. So this
 * first tries it in a buffer that cannot grow. */
static qcc_status check_unpacking(const decoder *d)
{
    enum { ROW_OVERHEAD = 4, ALLOWANCE = 1 << 20 }; /* Filter bytes, interlacing and padding. */
    int64_t row = (int64_t)d->width * d->stored_channels * (d->wide ? 2 : 1) + ROW_OVERHEAD;
    int64_t room = rt_min(row * d->height + ALLOWANCE, INT_MAX);
    ir_arena *scratch = ir_arena_new(d->arena);
    fe_chunk stream = fe_png_stream(scratch, d->file);
    char *buffer = ir_tensor_new(scratch, QCC_U8, 1, &room)->data;
    int size = stbi_zlib_decode_buffer(buffer, (int)room, stream.data, (int)stream.size);
    ir_arena_free(scratch);
    if (size >= 0)
        return QCC_OK;
    if (failed_with("output buffer limit"))
        return refuse(d, "the image unpacks to more than its %dx%d pixels need", d->height,
                      d->width);
    return undecodable(d);
}

static qcc_status decode(decoder *d, int channels, fe_picture *out)
{
    const uint8_t *data = d->file.data;
    int size = (int)d->file.size, stored;
    void **values = ir_arena_defer(d->arena, stbi_image_free);
    if (d->wide)
        *values = stbi_load_16_from_memory(data, size, &d->width, &d->height, &stored, channels);
    else
        *values = stbi_load_from_memory(data, size, &d->width, &d->height, &stored, channels);
    *out = (fe_picture){d->height, d->width, channels, d->wide, *values};
    return *values ? QCC_OK : undecodable(d);
}

static fe_picture turn_upright(ir_arena *arena, fe_picture stored, fe_orientation turn)
{
    if (!turn.flip_rows && !turn.flip_columns && !turn.transpose)
        return stored;
    size_t pixel = (size_t)stored.channels * (stored.wide ? 2 : 1);
    char *values = ir_alloc(arena, (size_t)(stored.height * stored.width), pixel);
    const char *from = stored.values;
    for (int64_t row = 0; row < stored.height; row++) {
        for (int64_t column = 0; column < stored.width; column++, from += pixel) {
            int64_t y = turn.flip_rows ? stored.height - 1 - row : row;
            int64_t x = turn.flip_columns ? stored.width - 1 - column : column;
            int64_t to = turn.transpose ? x * stored.height + y : y * stored.width + x;
            memcpy(values + (size_t)to * pixel, from, pixel);
        }
    }
    return (fe_picture){turn.transpose ? stored.width : stored.height,
                        turn.transpose ? stored.height : stored.width, stored.channels, stored.wide,
                        values};
}

qcc_status fe_read_picture(ir_arena *arena, const char *path, int channels, fe_picture *out,
                           qcc_error *error)
{
    enum { MOST_GIB = 2 };
    decoder d = {arena, path, error};
    RT_TRY(fe_read_file(arena, path, MOST_GIB, &d.file, error));
    RT_TRY(read_header(&d));
    if (fe_is_png(d.file))
        RT_TRY(check_unpacking(&d));
    else if (!fe_jpeg_has_end(d.file)) /* A newer stb would make up the missing pixels. */
        return refuse(&d, "the image is truncated");
    RT_TRY(decode(&d, channels, out));
    *out = turn_upright(arena, *out, fe_orientation_of(d.file));
    return QCC_OK;
}
