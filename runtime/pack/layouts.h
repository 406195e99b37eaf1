/* The layouts of packed weights, as types that packers and microkernels share. A panel is a list of
 * *lines*. A line is 64 bytes, or one AVX-512 load, and holds a *cell* of four bytes for each of
 * the panel's 16 channels. A cell is what one 32-bit lane multiplies in one instruction. */
#ifndef QCC_RUNTIME_PACK_LAYOUTS_H
#define QCC_RUNTIME_PACK_LAYOUTS_H

#include "runtime/abi.h"

enum { RT_CELL = 4, RT_LINE_SIZE = RT_PANEL * RT_CELL };

/* A line of any element type. */
typedef struct rt_cell_line {
    char cell[RT_PANEL][RT_CELL];
} rt_cell_line;

/* Four i8 weights of each channel, for vpdpbusd. */
typedef struct rt_quad_line {
    int8_t weight[RT_PANEL][RT_QUAD];
} rt_quad_line;

/* Two i16 weights of each channel, for vpmaddwd. */
typedef struct rt_pair_line {
    int16_t weight[RT_PANEL][2];
} rt_pair_line;

/* RT_FORM_SIGNS: a quad of each channel's weights, as the xor microkernel takes them. */
typedef struct rt_sign_quad {
    uint8_t magnitude[RT_PANEL][RT_QUAD];
    uint8_t mask[RT_PANEL][RT_QUAD]; /* 0x7F for a negative weight, else 0x80. */
} rt_sign_quad;

typedef struct rt_sign_panel {
    uint32_t starts[RT_PANEL]; /* What each channel's sum starts from. */
    rt_sign_quad quads[];
} rt_sign_panel;

/* RT_FORM_SPLIT_TAPS: one AVX2 load, with two taps of eight channels from each of two panels. */
typedef struct rt_tap_vector {
    int8_t weight[2][RT_PANEL / 2][2]; /* By panel, channel and tap. */
} rt_tap_vector;

/* Two taps of two panels. A weight is low + 16 * high, and neither part is beyond 8 from zero. Each
 * part has a vector for the first eight channels of the panels, and one for the second eight. */
typedef struct rt_split_taps {
    rt_tap_vector low[2], high[2];
} rt_split_taps;

_Static_assert(sizeof(rt_cell_line) == RT_LINE_SIZE && sizeof(rt_quad_line) == RT_LINE_SIZE &&
                   sizeof(rt_pair_line) == RT_LINE_SIZE,
               "a line is one 64-byte load");
_Static_assert(sizeof(rt_tap_vector) == 32, "a vector of taps is one AVX2 load");

#endif
