/* libtiff's RGBA interface reads strips and tiles of any compression and colour space. It would
 * also flip the picture, multiply it by alpha and cut it to 8 bits, all prevented here.
 */
#include "frontend/samples/decoder.h"

#include <stdio.h>
#include <tiffio.h>

typedef struct tiff_reader {
    TIFFRGBAImage image; /* First, since libtiff gives copy_wide_block nothing else. */
    uint16_t *wide_values;
    char complaint[1024]; /* libtiff's first. The size is what TIFFRGBAImageBegin demands. */
} tiff_reader;

static int keep_error(TIFF *tiff, void *user, const char *module, const char *format, va_list args)
{
    tiff_reader *r = user;
    if (!*r->complaint)
        vsnprintf(r->complaint, sizeof r->complaint, format, args);
    return 1; /* Handled, so libtiff prints nothing. */
}

static int drop_warning(TIFF *tiff, void *user, const char *module, const char *format,
                        va_list args)
{
    return 1;
}

static qcc_status undecodable(const fe_decoder *d, const tiff_reader *r)
{
    return fe_refuse_image(d, FE_DAMAGED_IMAGE ": %s", *r->complaint ? r->complaint : "no pixels");
}

static void close_tiff(void *tiff)
{
    TIFFClose(tiff);
}

static void end_image(void *image)
{
    TIFFRGBAImageEnd(image);
}

static TIFF *open_tiff(const fe_decoder *d, tiff_reader *r)
{
    void **holder = ir_arena_defer(d->arena, close_tiff);
    TIFFOpenOptions *options = ir_require(d->arena, TIFFOpenOptionsAlloc());
    TIFFOpenOptionsSetErrorHandlerExtR(options, keep_error, r);
    TIFFOpenOptionsSetWarningHandlerExtR(options, drop_warning, NULL);
    *holder = TIFFOpenExt(d->path, "r", options);
    TIFFOpenOptionsFree(options);
    return *holder;
}

static uint16_t short_field(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

/* A side as it is stored: tiles are unpacked whole, even where they overhang the picture. */
static uint64_t stored_side(TIFF *tiff, uint32_t side_tag, uint32_t tile_tag)
{
    uint32_t side = 0, tile = 0;
    TIFFGetField(tiff, side_tag, &side);
    TIFFGetField(tiff, tile_tag, &tile);
    return (uint64_t)(tile ? rt_min(rt_ceil_div(side, tile) * tile, UINT32_MAX) : side);
}

/* libtiff would take signed values for unsigned, and the first of many bands for the picture. */
static qcc_status check_samples(const fe_decoder *d, TIFF *tiff)
{
    enum { GREY_AND_ALPHA = 2, CMYK_AND_ALPHA = 5 };
    if (short_field(tiff, TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT)
        return fe_refuse_image(d, "expected unsigned integers in a TIFF image, found signed ones "
                                  "or floats, whose range is not known; use .npy");
    int bands = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    bool is_grey = short_field(tiff, TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_MINISBLACK;
    if (bands > (is_grey ? GREY_AND_ALPHA : CMYK_AND_ALPHA))
        return fe_refuse_image(d, "expected a grey or colour image, found %d bands; use .npy",
                               bands);
    return QCC_OK;
}

/* libtiff leaves colours alone if it believes that they are multiplied by alpha already. */
static void ignore_alpha(TIFF *tiff)
{
    uint16_t count = 0, *kinds;
    if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) && count > 0)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, (uint16_t[]){EXTRASAMPLE_ASSOCALPHA});
}

static bool is_wide(const TIFFRGBAImage *image)
{
    return image->bitspersample == 16 && image->isContig &&
           (image->photometric == PHOTOMETRIC_RGB || image->photometric == PHOTOMETRIC_MINISBLACK);
}

/* Takes the place of libtiff's routine that converts a strip or tile, and keeps all 16 bits. Each
 * row of the block is followed by `unused` pixels. */
// NOLINTBEGIN(readability-non-const-parameter): libtiff fixes the signature.
static void copy_wide_block(TIFFRGBAImage *image, uint32_t *raster, uint32_t left, uint32_t top,
                            uint32_t width, uint32_t height, int32_t unused, int32_t raster_skew,
                            unsigned char *block)
{
    bool is_rgb = image->photometric == PHOTOMETRIC_RGB;
    for (int64_t y = 0; y < height; y++) {
        const uint16_t *from =
            (const uint16_t *)block + y * ((int64_t)width + unused) * image->samplesperpixel;
        uint16_t *to =
            ((tiff_reader *)image)->wide_values + ((top + y) * image->width + left) * FE_RGB;
        for (uint32_t x = 0; x < width; x++, from += image->samplesperpixel)
            for (int channel = 0; channel < FE_RGB; channel++)
                *to++ = from[is_rgb ? channel : 0];
    }
}
// NOLINTEND(readability-non-const-parameter)

static qcc_status read_pixels(fe_decoder *d, tiff_reader *r)
{
    TIFFRGBAImage *image = &r->image;
    bool wide = is_wide(image);
    int64_t dims[] = {image->height, image->width, wide ? FE_RGB * sizeof(uint16_t) : FE_RGBA};
    void *values = ir_tensor_new(d->arena, QCC_U8, RT_COUNT(dims), dims)->data;
    d->stored = (fe_picture){image->height, image->width, wide ? FE_RGB : FE_RGBA, wide, values};
    d->orientation = image->orientation;
    image->orientation = image->req_orientation = ORIENTATION_TOPLEFT;
    if (wide) {
        r->wide_values = values;
        image->put.contig = copy_wide_block;
    }
    bool is_read = image->height && image->width &&
                   TIFFRGBAImageGet(image, values, image->width, image->height);
    return is_read ? QCC_OK : undecodable(d, r);
}

qcc_status fe_decode_tiff(fe_decoder *d)
{
    enum { STOP_ON_ERROR = 1 };
    tiff_reader *r = IR_NEW(d->arena, tiff_reader);
    TIFF *tiff = open_tiff(d, r);
    if (!tiff)
        return undecodable(d, r);
    RT_TRY(fe_check_pixel_count(d, stored_side(tiff, TIFFTAG_IMAGELENGTH, TIFFTAG_TILELENGTH),
                                stored_side(tiff, TIFFTAG_IMAGEWIDTH, TIFFTAG_TILEWIDTH)));
    RT_TRY(check_samples(d, tiff));
    ignore_alpha(tiff);
    void **holder = ir_arena_defer(d->arena, end_image);
    if (!TIFFRGBAImageBegin(&r->image, tiff, STOP_ON_ERROR, r->complaint))
        return undecodable(d, r);
    *holder = &r->image;
    return read_pixels(d, r);
}
