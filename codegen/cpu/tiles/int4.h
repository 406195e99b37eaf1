/* What the tiles for 4-bit weights share; runtime/int4.h has the formats. */
#ifndef QCC_CODEGEN_CPU_TILES_INT4_H
#define QCC_CODEGEN_CPU_TILES_INT4_H

#include "codegen/cpu/tiles/panels.h"
#include "runtime/int4.h"

/* The inputs in one update, whose codes are four bytes for each channel. */
enum { CG_INT4_DEPTH = 2 * RT_QUAD };

#define CG_INT4_TILE(b, type, field) CG_FIELD(b, type, cg_param(b, 0), rt_int4_tile, field)

/* Where a tile gets its weights. */
typedef enum cg_int4_source {
    CG_INT4_LEVELS,      /* From codes that pick among RT_INT4_LEVELS. */
    CG_INT4_ZERO_POINTS, /* From codes less a zero point. */
    CG_INT4_DECODED,     /* From the bytes that cg_int4_decode_panels has made. */
} cg_int4_source;

/* ---- int4_quantize.c ---- */

/* Emits the body of `prepare`. */
void cg_int4_quantize_rows(cg_builder *b);
/* The offset of a block in a quantized row. */
cg_value cg_int4_block_offset(cg_builder *b, cg_value block);

/* ---- int4_decode.c ---- */

/* Emits the body of `decode`. */
void cg_int4_decode_panels(cg_builder *b, cg_int4_source from);
/* Among the scales or the zero points, the index of a panel's first channel in one block. */
cg_value cg_int4_qparams_index(cg_builder *b, cg_value block, cg_value panel);
/* What to add to each code of a vector to get its weight; or NULL if codes pick levels. */
cg_value cg_int4_addends_at(cg_builder *b, cg_int4_source from, cg_value index, int vector);
/* Loads one register of codes, or of decoded weights. */
cg_value cg_int4_load_weights(cg_builder *b, cg_value at);
/* The weights for the low or the high half of each byte of codes. */
cg_value cg_int4_decode_half(cg_builder *b, cg_value bytes, int half, cg_value addends);

#endif
