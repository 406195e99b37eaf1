/* Resizing pictures, with the antialiased filter that models are usually trained with. */
#ifndef QCC_FRONTEND_SAMPLES_RESIZE_H
#define QCC_FRONTEND_SAMPLES_RESIZE_H

#include "frontend/samples/picture.h"

/* Scales the picture until it just covers the size, and cuts out the centre. Returns
 * [height, width, channels], from 0 to 1. */
float *fe_fit_picture(ir_arena *arena, const fe_picture *picture, int64_t height, int64_t width);

#endif
