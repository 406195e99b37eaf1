/* RT_FORM_GROUPED_QUADS, which makes AVX2's vpmaddubsw exact and still saves most of the widening.
 * Profiles call its scheme `grouped`; it has nothing to do with grouped convolution.
 *
 * vpmaddubsw adds two u8 * i8 products into a 16-bit lane. A lane cannot overflow, whatever the
 * activations, while its positive weights sum to at most 128 and so do the magnitudes of its
 * negative ones. So the packer takes two channels at a time, cuts them into quads of four k, and
 * gathers quads from anywhere in a block into groups that respect this limit. The microkernel sums
 * a whole group in 16 bits and widens once. A quad that breaks the limit alone is split in two.
 *
 * Say three quads give one lane the weights (40, -20), (30, 10) and (-50, 45). The positive ones
 * sum to 125 and the negative ones to -70, so the lane stays between 255 * -70 and 255 * 125 =
 * 31,875.
 *
 * The limit assumes the worst activations. A bound measured at run time allows groups of only 6 to
 * 8, and leaves up to 14% of real inputs to correct. A second order within each quad would save 3
 * to 5% of the instructions, but needs twice the first-level cache.
 *
 * For each pair of channels, the stream holds a 16-bit word for each size of group, from 1 up, that
 * says where the groups of that size end; and then the groups' quads, in that order. */
#ifndef QCC_RUNTIME_PACK_GROUPED_QUADS_H
#define QCC_RUNTIME_PACK_GROUPED_QUADS_H

#include <stdint.h>

enum {
    RT_GROUPED_CHANNELS = 2,
    RT_GROUPED_ROWS = 8, /* Prepared rows are [rows / 8][K / 4][8][4]. */
    /* Each size of group is a loop, and rare sizes cost more in branches than they save. */
    RT_LARGEST_GROUP = 5,
};

typedef struct rt_grouped_quad {
    /* The byte offset of the quad's inputs within eight prepared rows. A one-byte position would
     * make the weights 10% smaller, but runs 3 to 5% slower. */
    uint16_t offset;
    int8_t weights[RT_GROUPED_CHANNELS * 4];
} rt_grouped_quad;

#endif
