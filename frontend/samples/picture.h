/* Decoding images. */
#ifndef QCC_FRONTEND_SAMPLES_PICTURE_H
#define QCC_FRONTEND_SAMPLES_PICTURE_H

#include "ir/support/arena.h"

enum { FE_MAX_PIXELS = 1 << 28, FE_RGB = 3, FE_RGBA = 4 };

typedef struct fe_picture {
    int64_t height, width;
    int channels;
    bool wide;          /* 16 bits a value, not 8. */
    const void *values; /* [height, width, channels] */
} fe_picture;

/* Reads an image, or its first frame or page, as grey (1 channel) or RGB (3). Alpha is dropped, and
 * the picture is turned as its orientation tag says. `arena` owns the values. */
qcc_status fe_read_picture(ir_arena *arena, const char *path, int channels, fe_picture *out,
                           qcc_error *error);

#endif
