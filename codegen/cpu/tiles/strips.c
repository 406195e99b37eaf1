/* The depthwise microkernel for floats and for VNNI. runtime/drivers/strips.c calls it with a table
 * of input pixels' addresses. Vector lanes are channels, and a *strip* is the sums of 8
 * neighbouring output pixels. Each input column is loaded once, and used by every output whose
 * window covers it.
 *
 * vpdpbusd adds four products into each lane. In a GEMM those are four input channels, but a
 * depthwise sum reads only one. So the four come from the window's lines: the codes of up to four
 * pixels of one column are shuffled into a quad for each channel. runtime/pack/taps.c packs the
 * weights to match, as RT_FORM_QUADS. For a 3 x 3 window:
 *
 *     lane c of the input     line 0     line 1     line 2     (anything)    of channel c
 *     lane c of the weights   w[0][x]    w[1][x]    w[2][x]    0             for window column x
 *
 * One vpdpbusd then takes a whole column of the window, for 16 channels with AVX-512. A strip of
 * stride 1 covers 10 columns, so it takes 30 loads of codes, 30 shuffles and 8 x 3 vpdpbusd.
 * Floats need no shuffles, and take the window one line at a time. */
#include "codegen/cpu/tiles/tiles.h"

enum { MOST_VECTORS = 2 };

typedef struct strip {
    cg_builder *b;
    const cg_strip_shape *shape;
    int lanes, vectors;
    /* With AVX-512: for each byte of a quad, the mask that selects it. */
    cg_value bytes_of[RT_QUAD];
    cg_value skip; /* The bytes from a pixel's address to the strip's channels. */
    cg_value weights[MOST_VECTORS];
    cg_var sums[RT_STRIP][MOST_VECTORS];
} strip;

/* ---- Quads ---- */

static bool has_byte_masks(const strip *s)
{
    return s->shape->has_quads && s->lanes == RT_PANEL && !s->b->target->emulated;
}

/* The masks come from memory, since LLVM would turn a known mask into two more instructions. */
static void load_byte_masks(strip *s)
{
    cg_builder *b = s->b;
    for (int byte = 1; byte < RT_QUAD; byte++) {
        cg_value bits = cg_in_memory(b, cg_i64(b, (int64_t)(0x1111111111111111ULL << byte)));
        s->bytes_of[byte] = cg_bitcast(b, cg_load(b, b->i64, bits), cg_vector(b->i1, RT_LINE_SIZE));
    }
}

/* Loads one pixel's codes, and puts each in byte `byte` of its channel's quad. Byte 0 starts new
 * quads. The load repeats the codes in every 128 bits, since a byte shuffle cannot reach further.
 * With AVX-512 the shuffle fills all four bytes, and a mask picks one; otherwise it zeroes the
 * other three, and an OR joins the pixels. */
static cg_value insert_codes(const strip *s, cg_value quads, cg_value address, int byte)
{
    cg_builder *b = s->b;
    int count = s->lanes * RT_CELL, order[RT_LINE_SIZE];
    cg_value codes = cg_load(b, cg_vector(b->i8, s->lanes), address);
    for (int i = 0; i < count; i++)
        order[i] = i % s->lanes;
    codes = cg_pin(b, cg_shuffle(b, codes, codes, order, count));
    for (int i = 0; i < count; i++) {
        bool is_wanted = has_byte_masks(s) || i % RT_CELL == byte;
        order[i] = is_wanted ? i / 16 * 16 + i / RT_CELL : count;
    }
    codes = cg_shuffle(b, codes, LLVMConstNull(LLVMTypeOf(codes)), order, count);
    if (!byte)
        return codes;
    return has_byte_masks(s) ? cg_select(b, s->bytes_of[byte], codes, quads)
                             : LLVMBuildOr(b->ir, quads, codes, "");
}

/* ---- Strips ---- */

/* Loads one input column from `count` lines of the table: a float, or a quad of codes, for each
 * channel. */
static void load_column(const strip *s, const cg_value *lines, int count, int64_t column,
                        cg_value *cells)
{
    cg_builder *b = s->b;
    for (int i = 0; i < count; i++) {
        cg_value entry = cg_offset_by(b, lines[i], column * (int64_t)sizeof(rt_word));
        cg_value pixel = cg_offset(b, cg_load(b, b->pointer, entry), s->skip);
        for (int64_t v = 0; v < s->vectors; v++)
            cells[v] = s->shape->has_quads
                           ? insert_codes(s, cells[v], cg_offset_by(b, pixel, v * s->lanes), i)
                           : cg_load(b, cg_vector(b->f32, s->lanes),
                                     cg_offset_by(b, pixel, v * s->lanes * RT_CELL));
    }
}

static void add_product(const strip *s, cg_var sum, cg_value cells, cg_value weights)
{
    cg_builder *b = s->b;
    cg_value total = cg_get(b, sum);
    total = s->shape->has_quads
                ? cg_add_quad_products(b, total, cells, weights)
                : cg_intrinsic(b, "llvm.fma", CG_TYPES(sum.type), CG_ARGS(cells, weights, total));
    cg_set(b, sum, cg_pin(b, total));
}

/* Adds the products of one line of floats, or of up to four lines of codes, to the whole strip. */
static void add_lines(const strip *s, const cg_value *lines, int count, cg_value earlier_weights)
{
    cg_builder *b = s->b;
    const cg_strip_shape *shape = s->shape;
    int64_t reach = (RT_STRIP - 1) * shape->stride + (shape->width - 1) * shape->dilation + 1;
    cg_value(*weights)[MOST_VECTORS] =
        (void *)IR_ARRAY(b->arena, cg_value, shape->width * MOST_VECTORS);
    for (int64_t column = 0; column < reach; column++) {
        cg_value cells[MOST_VECTORS] = {0};
        /* The column lies `offset` pixels into the window of output `i`. */
        for (int64_t i = 0, offset = column; i < RT_STRIP && offset >= 0;
             i++, offset -= shape->stride) {
            int64_t tap = offset / shape->dilation;
            if (offset % shape->dilation || tap >= shape->width)
                continue;
            if (!cells[0])
                load_column(s, lines, count, column, cells);
            for (int v = 0; v < s->vectors; v++) {
                cg_value place = cg_offset_by(b, cg_offset(b, s->weights[v], earlier_weights),
                                              tap * RT_LINE_SIZE);
                if (!weights[tap][v])
                    weights[tap][v] = cg_load(b, s->sums[i][v].type, place);
                add_product(s, s->sums[i][v], cells[v], weights[tap][v]);
            }
        }
    }
}

/* Adds the window's lines from `begin` to `end`, `count` at a time. */
static void add_window(const strip *s, cg_value table, int64_t begin, int64_t end, int count)
{
    cg_builder *b = s->b;
    int64_t weight_bytes = s->shape->width * RT_LINE_SIZE / (s->shape->has_quads ? RT_QUAD : 1);
    cg_value pitch = CG_TILE(b, i64, source_pitch), lines[RT_QUAD];
    CG_FOR (b, line, cg_i64(b, begin), cg_i64(b, end), count) {
        for (int i = 0; i < count; i++)
            lines[i] = cg_offset(b, table, cg_mul(b, cg_add(b, line.index, cg_i64(b, i)), pitch));
        add_lines(s, lines, count, cg_scale(b, line.index, weight_bytes));
    }
}

static void emit_strip(strip *s, cg_value x, cg_value channel)
{
    cg_builder *b = s->b;
    for (int i = 0; i < RT_STRIP; i++)
        for (int v = 0; v < s->vectors; v++)
            s->sums[i][v] = cg_var_new(
                b, LLVMConstNull(cg_vector(s->shape->has_quads ? b->i32 : b->f32, s->lanes)));
    cg_value earlier = cg_scale(b, x, s->shape->stride * (int64_t)sizeof(rt_word));
    cg_value table = cg_offset(b, CG_TILE(b, pointer, source), earlier);
    int64_t together = s->shape->has_quads ? RT_QUAD : 1, rest = s->shape->height % together;
    if (s->shape->height > rest)
        add_window(s, table, 0, s->shape->height - rest, (int)together);
    if (rest)
        add_window(s, table, s->shape->height - rest, s->shape->height, (int)rest);
    cg_value pitch = CG_TILE(b, i64, target_pitch), target = CG_TILE(b, pointer, target);
    target = cg_offset(b, target, cg_mul(b, x, pitch));
    target = cg_offset(b, target, cg_scale(b, channel, RT_CELL));
    for (int i = 0; i < RT_STRIP; i++, target = cg_offset(b, target, pitch))
        for (int64_t v = 0; v < s->vectors; v++) {
            cg_value sum = cg_get(b, s->sums[i][v]);
            cg_store(b, sum, cg_offset_by(b, target, v * s->lanes * RT_CELL));
        }
}

static void emit_channels(strip *s, cg_value channel)
{
    cg_builder *b = s->b;
    s->skip = cg_scale(b, channel, s->shape->has_quads ? 1 : RT_CELL);
    s->skip = cg_add(b, s->skip, CG_TILE(b, i64, skip));
    for (int64_t v = 0; v < s->vectors; v++) {
        cg_value first = cg_add(b, channel, cg_i64(b, v * s->lanes));
        cg_value panel = LLVMBuildUDiv(b->ir, first, cg_i64(b, RT_PANEL), "");
        cg_value within =
            cg_scale(b, LLVMBuildURem(b->ir, first, cg_i64(b, RT_PANEL), ""), RT_CELL);
        cg_value earlier = cg_add(b, cg_mul(b, panel, CG_TILE(b, i64, panel_pitch)), within);
        s->weights[v] = cg_offset(b, CG_TILE(b, pointer, panels), earlier);
    }
    cg_value rows = CG_TILE(b, i64, rows);
    CG_FOR (b, x, cg_i64(b, 0), rows, RT_STRIP)
        emit_strip(s, x.index, channel);
}

/* Two vectors of channels share the loads from the table, if the registers can hold, for each, a
 * strip of sums, a line of the window's weights, and two vectors of input. */
void cg_emit_strips(cg_builder *b, const cg_strip_shape *shape)
{
    const cg_level *level = b->target->level;
    strip s = {.b = b, .shape = shape, .lanes = level->lanes};
    if (has_byte_masks(&s))
        load_byte_masks(&s);
    cg_value count = cg_scale(b, CG_TILE(b, i64, panel_count), RT_PANEL), done = cg_i64(b, 0);
    bool has_room = MOST_VECTORS * (RT_STRIP + shape->width + 2) <= level->registers;
    for (s.vectors = has_room ? MOST_VECTORS : 1; s.vectors > 0; s.vectors--) {
        int64_t channels = (int64_t)s.vectors * s.lanes;
        cg_value end = LLVMBuildAnd(b->ir, count, cg_i64(b, -channels), "");
        CG_FOR (b, channel, done, end, channels)
            emit_channels(&s, channel.index);
        done = end;
        if (channels <= RT_PANEL)
            break;
    }
}
