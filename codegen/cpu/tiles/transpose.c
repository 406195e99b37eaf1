/* Transposes floats in registers, for runtime/drivers/transpose.h. With AVX-512, a 16 x 16 square
 * is 16 loads, 64 shuffles and 16 stores. One side of the matrix is a multiple of a register's
 * width, and the other side a multiple of four. The tile prefetches unless its `upcoming_pace` is
 * 0. */
#include "codegen/cpu/tiles/tiles.h"

enum { SIZE = sizeof(float), PER_128_BITS = 4, FETCH_AHEAD = 256 };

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

/* Transposes the 4 x 4 square that four vectors hold in each 128 bits. */
static void transpose_blocks(cg_builder *b, cg_value *x)
{
    cg_value y[PER_128_BITS];
    for (int i = 0; i < PER_128_BITS; i++)
        y[i] = unpack(b, x[i & ~1], x[i | 1], 1, i % 2);
    for (int i = 0; i < PER_128_BITS; i++)
        x[i] = unpack(b, y[i / 2], y[i / 2 + 2], 2, i % 2);
}

static void transpose_vectors(cg_builder *b, cg_value *x, int lanes)
{
    cg_value y[RT_PANEL];
    for (int first = 0; first < lanes; first += PER_128_BITS)
        transpose_blocks(b, x + first);
    for (int distance = PER_128_BITS; distance < lanes; distance *= 2) {
        for (int i = 0; i < lanes; i++)
            y[i] = take_blocks(b, x[i & ~distance], x[i | distance], (i & distance) != 0);
        for (int i = 0; i < lanes; i++)
            x[i] = y[i];
    }
}

/* ---- Pieces ---- */

typedef struct piece {
    cg_value from, from_pitch, to, to_pitch;
    int lanes;
    bool fetches;
} piece;

static void emit_square(cg_builder *b, piece p)
{
    cg_value x[RT_PANEL] = {0};
    for (int i = 0; i < p.lanes; i++, p.from = cg_offset(b, p.from, p.from_pitch)) {
        x[i] = cg_load(b, cg_vector(b->f32, p.lanes), p.from);
        if (p.fetches)
            cg_prefetch_far(b, cg_offset_by(b, p.from, FETCH_AHEAD));
    }
    transpose_vectors(b, x, p.lanes);
    for (int i = 0; i < p.lanes; i++, p.to = cg_offset(b, p.to, p.to_pitch)) {
        cg_store(b, x[i], p.to);
        if (p.fetches)
            cg_prefetch(b, cg_offset_by(b, p.to, FETCH_AHEAD / 2));
    }
}

/* `x`, with its 128 bits number `index` replaced by `block`. */
static cg_value insert_block(cg_builder *b, cg_value x, cg_value block, int index)
{
    int lanes = cg_width(x), repeated[RT_PANEL], merged[RT_PANEL];
    for (int i = 0; i < lanes; i++) {
        repeated[i] = i % PER_128_BITS;
        merged[i] = i / PER_128_BITS == index ? lanes + i : i;
    }
    return cg_shuffle(b, x, cg_shuffle(b, block, block, repeated, lanes), merged, lanes);
}

static void emit_four_rows(cg_builder *b, piece p)
{
    cg_value x[PER_128_BITS];
    for (int i = 0; i < PER_128_BITS; i++)
        x[i] = LLVMGetPoison(cg_vector(b->f32, p.lanes));
    for (int i = 0; i < p.lanes; i++, p.from = cg_offset(b, p.from, p.from_pitch)) {
        cg_value block = cg_load(b, cg_vector(b->f32, PER_128_BITS), p.from);
        x[i % PER_128_BITS] = insert_block(b, x[i % PER_128_BITS], block, i / PER_128_BITS);
    }
    for (int i = 0; i < PER_128_BITS; i++)
        x[i] = cg_pin(b, x[i]);
    transpose_blocks(b, x);
    for (int i = 0; i < PER_128_BITS; i++, p.to = cg_offset(b, p.to, p.to_pitch))
        cg_store(b, x[i], p.to);
}

static void emit_four_columns(cg_builder *b, piece p)
{
    cg_value x[PER_128_BITS];
    for (int i = 0; i < PER_128_BITS; i++, p.from = cg_offset(b, p.from, p.from_pitch))
        x[i] = cg_load(b, cg_vector(b->f32, p.lanes), p.from);
    transpose_blocks(b, x);
    for (int i = 0; i < PER_128_BITS; i++)
        x[i] = cg_pin(b, x[i]);
    for (int i = 0; i < p.lanes; i++, p.to = cg_offset(b, p.to, p.to_pitch))
        cg_store(b, cg_lanes(b, x[i % PER_128_BITS], i - i % PER_128_BITS, 1, PER_128_BITS), p.to);
}

/* ---- The loops ---- */

static void emit_pieces(cg_builder *b, int height, int width, bool fetches)
{
    piece p = {.lanes = b->target->level->lanes, .fetches = fetches};
    cg_value source = CG_TILE(b, pointer, source), target = CG_TILE(b, pointer, target);
    cg_value rows = CG_TILE(b, i64, rows), columns = CG_TILE(b, i64, depth);
    p.from_pitch = CG_TILE(b, i64, source_pitch);
    p.to_pitch = CG_TILE(b, i64, target_pitch);
    CG_FOR (b, column, cg_i64(b, 0), columns, width)
        CG_FOR (b, row, cg_i64(b, 0), rows, height) {
            p.from = cg_offset(b, source, cg_mul(b, column.index, p.from_pitch));
            p.from = cg_offset(b, p.from, cg_scale(b, row.index, SIZE));
            p.to = cg_offset(b, target, cg_mul(b, row.index, p.to_pitch));
            p.to = cg_offset(b, p.to, cg_scale(b, column.index, SIZE));
            (height == width  ? emit_square
             : height < width ? emit_four_rows
                              : emit_four_columns)(b, p);
        }
    cg_return(b, NULL);
}

static cg_value is_ragged(cg_builder *b, cg_value side)
{
    cg_value rest = LLVMBuildAnd(b->ir, side, cg_i64(b, b->target->level->lanes - 1), "");
    return cg_compare(b, LLVMIntNE, rest, cg_i64(b, 0));
}

/* The tile prefetches a matrix that is not in the cache, whose rows are too many streams for the
 * hardware to follow. */
rt_transposer cg_emit_transposer(cg_builder *b)
{
    int lanes = b->target->level->lanes;
    rt_transposer transposer = {cg_begin_tile(b, "transpose"), lanes};
    if (lanes > PER_128_BITS) {
        CG_IF (b, is_ragged(b, CG_TILE(b, i64, rows)))
            emit_pieces(b, PER_128_BITS, lanes, false);
        CG_IF (b, is_ragged(b, CG_TILE(b, i64, depth)))
            emit_pieces(b, lanes, PER_128_BITS, false);
    }
    CG_IF (b, cg_compare(b, LLVMIntNE, CG_TILE(b, i64, upcoming_pace), cg_i64(b, 0)))
        emit_pieces(b, lanes, lanes, true);
    emit_pieces(b, lanes, lanes, false);
    return transposer;
}
