/* The grouped form, which makes AVX2's vpmaddubsw exact and still saves most of the widening.
 *
 * vpmaddubsw adds two u8 * i8 products into a 16-bit lane. A lane cannot overflow, whatever the
 * activations, while its positive weights sum to at most 128 and so do the magnitudes of its
 * negative ones. So the packer takes two channels at a time, cuts them into quads of four k, and
 * gathers quads from anywhere in a block into groups that respect this limit. The kernel sums a
 * whole group in 16 bits and widens once. A quad that breaks the limit alone is split in two.
 *
 * For each pair of channels the stream holds a 16-bit word for each size of group, from 1 up, that
 * says where those groups end; and then their steps, in that order. */
#ifndef QCC_RUNTIME_PACK_GROUPED_H
#define QCC_RUNTIME_PACK_GROUPED_H

#include <stdint.h>

enum {
    RT_GROUPED_CHANNELS = 2,
    RT_GROUPED_ROWS = 8,  /* Prepared rows are [rows / 8][K / 4][8][4]. */
    RT_LARGEST_GROUP = 5, /* Each size is a loop; rare ones cost more in branches than they save. */
};

typedef struct rt_grouped_step {
    uint16_t offset; /* Of the quad in eight of the block's prepared rows, in bytes. */
    int8_t weights[RT_GROUPED_CHANNELS * 4];
} rt_grouped_step;

#endif
