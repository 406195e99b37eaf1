#include "frontend/samples/decoder.h"
#include "frontend/samples/image_file.h"

#include <limits.h>
#include <stb_image.h>
#include <stdlib.h>
#include <string.h>

typedef struct header {
    int height, width, channels;
    bool wide;
} header;

static bool failed_with(const char *reason)
{
    return stbi_failure_reason() && strcmp(stbi_failure_reason(), reason) == 0;
}

static qcc_status undecodable(const fe_decoder *d)
{
    return failed_with("outofmem") ? rt_no_memory(d->error) : fe_refuse_image(d, FE_DAMAGED_IMAGE);
}

static qcc_status read_header(const fe_decoder *d, header *out)
{
    int size = (int)d->file.size;
    bool known =
        stbi_info_from_memory(d->file.data, size, &out->width, &out->height, &out->channels);
    /* The height of a BMP file is negative if its top row comes first. */
    fe_image_size claimed = {(uint64_t)llabs(out->height), (uint32_t)out->width};
    if (d->kind == FE_PNG) /* stb gives no size for a PNG file that it finds too large. */
        claimed = fe_size_of_png(d->file);
    RT_TRY(fe_check_pixel_count(d, claimed.height, claimed.width));
    if (!known || claimed.height * claimed.width == 0)
        return undecodable(d);
    out->wide = stbi_is_16_bit_from_memory(d->file.data, size);
    return QCC_OK;
}

/* stb would unpack all of a PNG file's stream, however few pixels the header announces. So this
 * first tries it in a buffer that cannot grow. */
static qcc_status check_unpacking(const fe_decoder *d, header h)
{
    enum { ROW_OVERHEAD = 4, ALLOWANCE = 1 << 20 }; /* Filter bytes, interlacing and padding. */
    int64_t row = (int64_t)h.width * h.channels * (h.wide ? 2 : 1) + ROW_OVERHEAD;
    int64_t room = rt_min(row * h.height + ALLOWANCE, INT_MAX);
    ir_arena *scratch = ir_arena_new(d->arena);
    fe_chunk stream = fe_png_stream(scratch, d->file);
    char *buffer = ir_tensor_new(scratch, QCC_U8, 1, &room)->data;
    int size = stbi_zlib_decode_buffer(buffer, (int)room, stream.data, (int)stream.size);
    ir_arena_free(scratch);
    if (size >= 0)
        return QCC_OK;
    if (failed_with("output buffer limit"))
        return fe_refuse_image(d, "the image unpacks to more than its %dx%d pixels need", h.height,
                               h.width);
    return undecodable(d);
}

/* stb makes up the pixels that a truncated file lacks. Reading through callbacks shows when it
 * asks for bytes past the end. */
typedef struct reader {
    const char *at, *end;
    bool ran_out;
} reader;

static void skip_bytes(void *user, int count)
{
    reader *r = user;
    r->at += rt_min(count, r->end - r->at);
}

static int read_bytes(void *user, char *target, int count)
{
    reader *r = user;
    int found = (int)rt_min(count, r->end - r->at);
    r->ran_out |= found == 0 && count > 0;
    memcpy(target, r->at, (size_t)found);
    r->at += found;
    return found;
}

static int is_at_end(void *user)
{
    const reader *r = user;
    return r->at == r->end;
}

static qcc_status decode(fe_decoder *d, header h)
{
    static const stbi_io_callbacks io = {.read = read_bytes, .skip = skip_bytes, .eof = is_at_end};
    reader r = {d->file.data, (const char *)d->file.data + d->file.size};
    void **values = ir_arena_defer(d->arena, stbi_image_free);
    if (h.wide)
        *values =
            stbi_load_16_from_callbacks(&io, &r, &h.width, &h.height, &h.channels, d->channels);
    else
        *values = stbi_load_from_callbacks(&io, &r, &h.width, &h.height, &h.channels, d->channels);
    d->stored = (fe_picture){h.height, h.width, d->channels, h.wide, *values};
    if (r.ran_out)
        return fe_refuse_image(d, "the image is truncated");
    return *values ? QCC_OK : undecodable(d);
}

qcc_status fe_decode_with_stb(fe_decoder *d)
{
    header h = {0};
    RT_TRY(read_header(d, &h));
    if (d->kind == FE_PNG) {
        RT_TRY(check_unpacking(d, h));
        d->orientation = fe_orientation_in(d->arena, fe_exif_of_png(d->file));
    }
    return decode(d, h);
}
