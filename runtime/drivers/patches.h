/* A convolution as a GEMM: each row is the patch of one output pixel.
 *
 * Patches overlap, so copying them all (im2col) would write a 3 x 3 convolution's input nine times.
 * Where a scheme reads in place, a patch is instead some *pieces* that lie in the image as they
 * are. With 64 channels the pieces are three lines of 192 bytes, and only a line that crosses the
 * image's side is copied. If a window's taps are not neighbours in memory, each tap is a piece. */
#ifndef QCC_RUNTIME_DRIVERS_PATCHES_H
#define QCC_RUNTIME_DRIVERS_PATCHES_H

#include "runtime/drivers/image.h"

typedef struct rt_pieces {
    int64_t count;
    int64_t taps;  /* The taps in a piece. */
    int64_t bytes; /* What a tile reads of a piece: its taps, rounded up to whole quads. */
} rt_pieces;

rt_pieces rt_cut_patch(const rt_image *m);

/* Lists the pieces of the patches of some output pixels, in a table [pieces][table_pitch]. `spare`
 * has room for all those patches, and for one piece more. */
void rt_list_patches(const rt_image *m, rt_pieces pieces, rt_span pixels, const char **table,
                     int64_t table_pitch, char *spare);

#endif
