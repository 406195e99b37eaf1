/* Telling images from other files, and one format of image from another. */
#ifndef QCC_FRONTEND_SAMPLES_IMAGE_KIND_H
#define QCC_FRONTEND_SAMPLES_IMAGE_KIND_H

#include "frontend/files/files.h"

#define FE_IMAGE_FORMATS "JPEG, PNG, WebP, TIFF, BMP or GIF"

typedef enum fe_image_kind {
    FE_NO_IMAGE,
    FE_JPEG,
    FE_PNG,
    FE_WEBP,
    FE_TIFF,
    FE_BMP,
    FE_GIF,
    FE_UNREADABLE_IMAGE /* HEIC, AVIF, a camera's raw data and so on. */
} fe_image_kind;

/* Judges by the file's first bytes. The name only tells formats that the bytes do not. */
fe_image_kind fe_kind_of_image(const char *path, fe_chunk contents);

/* Whether the file's name or contents are an image's, even one that qcc cannot read. */
bool fe_is_image(const char *path);

#endif
