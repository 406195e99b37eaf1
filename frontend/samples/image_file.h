/* The parts of image files that their decoders do not give. Whatever is damaged is absent. */
#ifndef QCC_FRONTEND_SAMPLES_IMAGE_FILE_H
#define QCC_FRONTEND_SAMPLES_IMAGE_FILE_H

#include "frontend/files/files.h"

/* Empty if there is none. */
fe_chunk fe_exif_of_png(fe_chunk file);
/* The value of the orientation tag in EXIF data, or 0. */
int fe_orientation_in(ir_arena *arena, fe_chunk exif);

typedef struct fe_image_size {
    uint64_t height, width; /* Below 2^32. */
} fe_image_size;

fe_image_size fe_size_of_png(fe_chunk file);
/* The compressed pixels of a PNG file, in one piece. */
fe_chunk fe_png_stream(ir_arena *arena, fe_chunk file);

#endif
