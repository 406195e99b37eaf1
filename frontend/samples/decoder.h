/* What the decoders of image formats share. Each is a thin layer over a library. */
#ifndef QCC_FRONTEND_SAMPLES_DECODER_H
#define QCC_FRONTEND_SAMPLES_DECODER_H

#include "frontend/samples/image_kind.h"
#include "frontend/samples/picture.h"

typedef struct fe_decoder {
    ir_arena *arena;
    const char *path;
    qcc_error *error;
    fe_chunk file;
    fe_image_kind kind;
    int channels; /* The channels wanted: 1 or 3. */

    fe_picture stored; /* The result. It has the wanted channels, or else is RGB or RGBA. */
    int orientation;   /* EXIF's code for how to turn the picture, or 0. */
} fe_decoder;

#define fe_refuse_image(d, ...) rt_fail((d)->error, QCC_BAD_DATA, (d)->path, __VA_ARGS__)
#define FE_DAMAGED_IMAGE "the image is truncated, damaged or of a rare kind"

/* To be called before any memory is taken for the pixels. Each side is below 2^32. */
qcc_status fe_check_pixel_count(const fe_decoder *d, uint64_t height, uint64_t width);

qcc_status fe_decode_with_stb(fe_decoder *d); /* PNG, BMP and GIF. */
qcc_status fe_decode_jpeg(fe_decoder *d);
qcc_status fe_decode_webp(fe_decoder *d);
qcc_status fe_decode_tiff(fe_decoder *d);

#endif
