/* The tile of runtime/drivers/transpose.h, whose squares are as wide as a register. */
#include "codegen/cpu/tiles/tiles.h"

enum { SIZE = sizeof(float), PER_128_BITS = 4 };

/* Interleaves groups of `width` lanes, from the first or second half of each 128 bits. */
static cg_value unpack(cg_builder *b, cg_value x, cg_value y, int width, int second)
{
    int lanes = cg_width(x), order[RT_PANEL];
    for (int i = 0; i < lanes; i++) {
        int within = i % PER_128_BITS, first = i - within + second * PER_128_BITS / 2;
        order[i] =
            first + within / (2 * width) * width + within % width + within / width % 2 * lanes;
    }
    return cg_shuffle(b, x, y, order, lanes);
}

/* The even or odd blocks of 128 bits: those of `x`, and then those of `y`. */
static cg_value take_blocks(cg_builder *b, cg_value x, cg_value y, int odd)
{
    int lanes = cg_width(x), order[RT_PANEL];
    for (int i = 0; i < lanes; i++)
        order[i] = (i / PER_128_BITS * 2 + odd) * PER_128_BITS + i % PER_128_BITS;
    return cg_shuffle(b, x, y, order, lanes);
}

/* Each four vectors are transposed within their blocks, and then the blocks are. */
static void transpose_vectors(cg_builder *b, cg_value *x, int lanes)
{
    cg_value y[RT_PANEL];
    for (int first = 0; first < lanes; first += PER_128_BITS) {
        for (int i = 0; i < PER_128_BITS; i++)
            y[i] = unpack(b, x[first + i / 2 * 2], x[first + i / 2 * 2 + 1], 1, i % 2);
        for (int i = 0; i < PER_128_BITS; i++)
            x[first + i] = unpack(b, y[i / 2], y[i / 2 + 2], 2, i % 2);
    }
    for (int distance = PER_128_BITS; distance < lanes; distance *= 2) {
        for (int i = 0; i < lanes; i++)
            y[i] = take_blocks(b, x[i & ~distance], x[i | distance], (i & distance) != 0);
        for (int i = 0; i < lanes; i++)
            x[i] = y[i];
    }
}

static void emit_square(cg_builder *b, cg_value from, cg_value from_pitch, cg_value to,
                        cg_value to_pitch)
{
    int lanes = b->target->level->lanes;
    cg_value x[RT_PANEL] = {0};
    for (int i = 0; i < lanes; i++, from = cg_offset(b, from, from_pitch))
        x[i] = cg_load(b, cg_vector(b->f32, lanes), from);
    transpose_vectors(b, x, lanes);
    for (int i = 0; i < lanes; i++, to = cg_offset(b, to, to_pitch))
        cg_store(b, x[i], to);
}

rt_transposer cg_emit_transposer(cg_builder *b)
{
    int lanes = b->target->level->lanes;
    rt_transposer transposer = {cg_begin_tile(b, "transpose"), lanes};
    cg_value source = CG_TILE(b, pointer, source), source_pitch = CG_TILE(b, i64, source_pitch);
    cg_value target = CG_TILE(b, pointer, target), target_pitch = CG_TILE(b, i64, target_pitch);
    cg_value rows = CG_TILE(b, i64, rows), columns = CG_TILE(b, i64, depth);
    CG_FOR (b, column, cg_i64(b, 0), columns, lanes)
        CG_FOR (b, row, cg_i64(b, 0), rows, lanes) {
            cg_value from = cg_offset(b, source, cg_mul(b, column.index, source_pitch));
            from = cg_offset(b, from, cg_scale(b, row.index, SIZE));
            cg_value to = cg_offset(b, target, cg_mul(b, row.index, target_pitch));
            to = cg_offset(b, to, cg_scale(b, column.index, SIZE));
            emit_square(b, from, source_pitch, to, target_pitch);
        }
    cg_return(b, NULL);
    return transposer;
}
