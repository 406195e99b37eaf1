/* The parts of JPEG and PNG files that the decoder does not give. Whatever is damaged is absent. */
#ifndef QCC_FRONTEND_SAMPLES_IMAGE_FILE_H
#define QCC_FRONTEND_SAMPLES_IMAGE_FILE_H

#include "frontend/files.h"

bool fe_is_jpeg(fe_chunk file);
bool fe_is_png(fe_chunk file);
/* Whether the marker that ends an image follows the pixels. */
bool fe_jpeg_has_end(fe_chunk file);

/* What makes the stored pixels upright: first the flips, then the transposition. */
typedef struct fe_orientation {
    bool flip_rows, flip_columns, transpose;
} fe_orientation;

/* As the file's EXIF data gives it. */
fe_orientation fe_orientation_of(fe_chunk file);

typedef struct fe_image_size {
    uint64_t height, width; /* Below 2^32. */
} fe_image_size;

fe_image_size fe_size_of_png(fe_chunk file);
/* The compressed pixels of a PNG file, in one piece. */
fe_chunk fe_png_stream(ir_arena *arena, fe_chunk file);

#endif
