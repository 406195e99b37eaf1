/* The GEMM microkernel for 4-bit weights, on every CPU; runtime/drivers/int4.c calls it.
 *
 * Vector lanes are output channels. One update takes 8 inputs: each lane then has four bytes of
 * codes, whose low halves decode to one quad of weights and whose high halves to another. With
 * AVX-512, one 64-byte load so serves 16 channels, and each row takes two vpdpbusd. After each
 * block of inputs, the integer sums are scaled and added to float totals. */
#include "codegen/cpu/tiles/int4.h"

/* How far ahead the microkernel prefetches codes that stream in from memory. */
enum { PREFETCH_BYTES = 2048 };

/* ---- Products of weights and inputs ---- */

/* Whether one instruction adds a quad's products to a 32-bit sum. Any other CPU takes both quads of
 * an update together, and so widens their 16-bit sums only once. */
static bool has_dot_product(const cg_level *level)
{
    return cg_has_vnni(level) || level->features & RT_DOTPROD;
}

static cg_value add_dot_products(cg_builder *b, cg_value sum, cg_value weights, cg_value x)
{
    if (!cg_is_arm(b->target->level))
        return cg_add_quad_products(b, sum, weights, x);
    return cg_intrinsic(b, "llvm.aarch64.neon.sdot", CG_TYPES(LLVMTypeOf(sum), LLVMTypeOf(x)),
                        CG_ARGS(sum, weights, x));
}

static cg_value widened(cg_builder *b, cg_value x, cg_type element)
{
    return LLVMBuildSExt(b->ir, x, cg_vector(element, cg_width(x)), "");
}

static cg_value add_neighbours(cg_builder *b, cg_value x)
{
    cg_value even = cg_lanes(b, x, 0, 2, cg_width(x) / 2);
    return cg_add(b, even, cg_lanes(b, x, 1, 2, cg_width(x) / 2));
}

static cg_value sum_two_quads(cg_builder *b, const cg_value weights[2], const cg_value x[2])
{
    bool has_maddubs = b->target->level->products == CG_MADDUBS;
    cg_value products[2];
    for (int half = 0; half < 2; half++) {
        cg_value w = has_maddubs ? weights[half] : widened(b, weights[half], b->i16);
        products[half] = has_maddubs ? cg_multiply_bytes(b, w, x[half])
                                     : cg_mul(b, w, widened(b, x[half], b->i16));
    }
    cg_value shorts = cg_add(b, products[0], products[1]);
    return has_maddubs ? cg_multiply_shorts(b, shorts, cg_int(LLVMTypeOf(shorts), 1))
                       : add_neighbours(b, widened(b, add_neighbours(b, shorts), b->i32));
}

/* ---- Multiplying ---- */

typedef struct tile {
    cg_tile t; /* The inputs and weights of `t` point at the start of the block. */
    cg_int4_source from;
    cg_value panel, block;
    cg_value addends[CG_MOST_VECTORS];
    cg_value jump; /* The bytes from the end of a panel to the start of the upcoming one. */
    /* From this input of the block on, the prefetch lies past the end of the panel. */
    cg_value turn;
} tile;

/* How far ahead to prefetch. A panel is only a few times that long, so the prefetch must jump on
 * into the upcoming panel. */
static cg_value prefetch_offset(const tile *s, cg_value k)
{
    cg_builder *b = s->t.b;
    cg_value has_turned = cg_compare(b, LLVMIntSGE, k, s->turn);
    return cg_add(b, cg_select(b, has_turned, s->jump, cg_i64(b, 0)), cg_i64(b, PREFETCH_BYTES));
}

static cg_value weights_of(const tile *s, cg_value k, int vector, int half)
{
    cg_builder *b = s->t.b;
    bool is_decoded = s->from == CG_INT4_DECODED;
    cg_value at = cg_scale(b, k, is_decoded ? RT_PANEL : RT_PANEL / 2);
    at = cg_offset(b, s->t.weights[vector], at);
    if (is_decoded)
        return cg_int4_load_weights(b, cg_offset_by(b, at, (int64_t)half * RT_LINE_SIZE));
    if (half == 0 && vector * s->t.lanes % RT_PANEL == 0)
        cg_prefetch(b, cg_offset(b, at, prefetch_offset(s, k)));
    return cg_int4_decode_half(b, cg_int4_load_weights(b, at), half, s->addends[vector]);
}

static cg_value inputs_of(const tile *s, cg_value k, int row, int half)
{
    cg_builder *b = s->t.b;
    cg_value at = cg_offset_by(b, cg_offset(b, s->t.inputs[row], k), (int64_t)half * RT_QUAD);
    return cg_bitcast(b, cg_broadcast(b, at, s->t.lanes), cg_vector(b->i8, s->t.lanes * RT_QUAD));
}

/* Multiplies `count` of an update's two quads, from `first` on. */
static void multiply_quads(const tile *s, cg_value k, int first, int count)
{
    cg_builder *b = s->t.b;
    cg_value weights[CG_MOST_VECTORS][2] = {{0}}, x[2] = {0};
    for (int r = 0; r < s->t.rows; r++) {
        for (int i = 0; i < count; i++)
            x[i] = inputs_of(s, k, r, first + i);
        for (int v = 0; v < s->t.vectors; v++) {
            for (int i = 0; r == 0 && i < count; i++)
                weights[v][i] = weights_of(s, k, v, first + i);
            cg_value sum = cg_get(b, s->t.sums[r][v]);
            sum = count == 1 ? add_dot_products(b, sum, weights[v][0], x[0])
                             : cg_add(b, sum, sum_two_quads(b, weights[v], x));
            cg_set(b, s->t.sums[r][v], cg_pin(b, sum));
        }
    }
}

static cg_value trailer_field(const tile *s, int row, cg_type type, size_t offset)
{
    cg_builder *b = s->t.b;
    cg_value trailer = cg_offset(b, s->t.inputs[row], CG_TILE(b, i64, depth));
    return cg_splat(b, cg_load(b, type, cg_offset_by(b, trailer, (int64_t)offset)), s->t.lanes);
}

/* The address of a vector's weights for the block. A vector past the last panel repeats that
 * panel. */
static cg_value locate_weights(const tile *s, int vector)
{
    cg_builder *b = s->t.b;
    int64_t channel = (int64_t)vector * s->t.lanes;
    cg_value last = cg_sub(b, CG_TILE(b, i64, panel_count), cg_i64(b, 1));
    cg_value panel = cg_add(b, s->panel, cg_i64(b, channel / RT_PANEL));
    panel = cg_intrinsic(b, "llvm.smin", CG_TYPES(b->i64), CG_ARGS(panel, last));
    cg_value offset = cg_mul(b, panel, CG_TILE(b, i64, panel_pitch));
    cg_value earlier = cg_mul(b, s->block, CG_TILE(b, i64, depth));
    offset = cg_add(b, offset,
                    cg_scale(b, earlier, s->from == CG_INT4_DECODED ? RT_PANEL : RT_PANEL / 2));
    offset = cg_add(b, offset, cg_i64(b, channel % RT_PANEL * RT_QUAD));
    return cg_offset(b, CG_TILE(b, pointer, panels), offset);
}

static void begin_block(tile *s)
{
    cg_builder *b = s->t.b;
    cg_value index = cg_int4_qparams_index(b, s->block, s->panel),
             offset = cg_int4_block_offset(b, s->block);
    cg_value first = cg_offset(b, CG_TILE(b, pointer, source), offset);
    cg_value depth = CG_TILE(b, i64, depth),
             blocks_left = cg_sub(b, CG_TILE(b, i64, pieces), s->block);
    s->turn = cg_sub(b, cg_mul(b, blocks_left, depth), cg_i64(b, PREFETCH_BYTES / (RT_PANEL / 2)));
    for (int v = 0; v < s->t.vectors; v++) {
        s->t.weights[v] = locate_weights(s, v);
        s->addends[v] = cg_int4_addends_at(b, s->from, index, v);
    }
    for (int r = 0; r < s->t.rows; r++) {
        s->t.inputs[r] = cg_offset(b, first, cg_scale(b, CG_TILE(b, i64, source_pitch), r));
        cg_value start = trailer_field(s, r, b->i32, offsetof(rt_int4_trailer, start));
        for (int v = 0; v < s->t.vectors; v++)
            s->t.sums[r][v] = cg_var_new(b, start);
    }
}

/* Scales the block's integer sums, and adds them to the float totals in the target. */
static void add_block_to_totals(const tile *s, bool is_first)
{
    cg_builder *b = s->t.b;
    cg_type floats = cg_vector(b->f32, s->t.lanes);
    int64_t vector_bytes = s->t.lanes * (int64_t)sizeof(float);
    cg_value scales[CG_MOST_VECTORS];
    cg_value at = cg_scale(b, cg_int4_qparams_index(b, s->block, s->panel), sizeof(float));
    at = cg_offset(b, CG_INT4_TILE(b, pointer, scales), at);
    for (int v = 0; v < s->t.vectors; v++) {
        scales[v] = cg_load(b, floats, cg_offset_by(b, at, v * vector_bytes));
        if (v * vector_bytes % RT_LINE_SIZE == 0)
            cg_prefetch_far(
                b, cg_offset_by(b, at, v * vector_bytes + RT_COLUMN_UNIT * (int64_t)sizeof(float)));
    }
    at = cg_scale(b, s->panel, RT_PANEL * sizeof(float));
    at = cg_offset(b, CG_TILE(b, pointer, target), at);
    for (int r = 0; r < s->t.rows; r++) {
        cg_value scale = trailer_field(s, r, b->f32, offsetof(rt_int4_trailer, scale));
        for (int v = 0; v < s->t.vectors; v++) {
            cg_value total = cg_offset_by(b, at, v * vector_bytes);
            cg_value sum = LLVMBuildSIToFP(b->ir, cg_get(b, s->t.sums[r][v]), floats, "");
            cg_value factor = LLVMBuildFMul(b->ir, scale, scales[v], "");
            cg_value before = is_first ? LLVMConstNull(floats) : cg_load(b, floats, total);
            cg_store(b, cg_intrinsic(b, "llvm.fma", CG_TYPES(floats), CG_ARGS(sum, factor, before)),
                     total);
        }
        at = cg_offset(b, at, CG_TILE(b, i64, target_pitch));
    }
}

static void multiply_block(tile *s, cg_var upcoming)
{
    cg_builder *b = s->t.b;
    int together = has_dot_product(b->target->level) ? 1 : 2;
    begin_block(s);
    cg_value depth = CG_TILE(b, i64, depth), pace = CG_TILE(b, i64, upcoming_pace);
    CG_FOR (b, k, cg_i64(b, 0), depth, CG_INT4_DEPTH) {
        if (s->from == CG_INT4_DECODED) {
            cg_prefetch_far(b, cg_get(b, upcoming));
            cg_set(b, upcoming, cg_offset(b, cg_get(b, upcoming), pace));
        }
        for (int first = 0; first < 2; first += together)
            multiply_quads(s, k.index, first, together);
    }
    CG_IF (b, cg_compare(b, LLVMIntEQ, s->block, cg_i64(b, 0)))
        add_block_to_totals(s, true);
    CG_IF (b, cg_compare(b, LLVMIntNE, s->block, cg_i64(b, 0)))
        add_block_to_totals(s, false);
}

/* A tile is four vectors wide, or two where four would leave too few registers. */
static void multiply(cg_builder *b, cg_int4_source from, int rows)
{
    const cg_level *level = b->target->level;
    int vectors = level->lanes == RT_PANEL / 2 && rows > 1 ? 2 : 4;
    tile s = {{.b = b, .rows = rows, .vectors = vectors, .lanes = level->lanes}, from};
    cg_value panels = CG_TILE(b, i64, panel_count), blocks = CG_TILE(b, i64, pieces);
    cg_value pitch = CG_TILE(b, i64, panel_pitch);
    cg_value end = cg_add(b, CG_TILE(b, i64, panels), pitch);
    s.jump = cg_sub(b, CG_TILE(b, i64, upcoming), end);
    CG_FOR (b, panel, cg_i64(b, 0), panels, vectors * level->lanes / RT_PANEL) {
        cg_var upcoming = cg_var_new(b, CG_TILE(b, pointer, upcoming));
        CG_FOR (b, block, cg_i64(b, 0), blocks, 1) {
            s.panel = panel.index;
            s.block = block.index;
            multiply_block(&s, upcoming);
        }
    }
}

/* ---- The schemes ---- */

static void decode_levels(cg_builder *b)
{
    cg_int4_decode_panels(b, CG_INT4_LEVELS);
}

static void decode_zero_points(cg_builder *b)
{
    cg_int4_decode_panels(b, CG_INT4_ZERO_POINTS);
}

static void multiply_levels(cg_builder *b, int rows)
{
    multiply(b, CG_INT4_LEVELS, rows);
}

static void multiply_zero_points(cg_builder *b, int rows)
{
    multiply(b, CG_INT4_ZERO_POINTS, rows);
}

static void multiply_decoded(cg_builder *b, int rows)
{
    multiply(b, CG_INT4_DECODED, rows);
}

cg_schemes cg_int4_schemes(const cg_level *level, bool has_zero_points)
{
    int tallest = level->products == CG_PORTABLE ? 2 : has_dot_product(level) ? CG_MOST_ROWS : 4;
    /* Decoding in the loop needs registers, which leaves fewer rows. */
    int few = tallest == 2 ? 1 : level->lanes == RT_PANEL / 2 ? 3 : 4;
    cg_scheme streamed = {.scheme = {.name = "int4",
                                     .form = RT_FORM_PANELS,
                                     .least_rows = 1,
                                     .row_unit = 1,
                                     .tile_rows = few},
                          .prepare = cg_int4_quantize_rows,
                          .multiply = has_zero_points ? multiply_zero_points : multiply_levels};
    cg_scheme decoded = {.scheme = {.name = "int4-cached",
                                    .form = RT_FORM_PANELS,
                                    .least_rows = 2 * few + 1,
                                    .row_unit = 1,
                                    .tile_rows = tallest},
                         .prepare = cg_int4_quantize_rows,
                         .multiply = multiply_decoded,
                         .finish = has_zero_points ? decode_zero_points : decode_levels};
    return (cg_schemes){
        .count = 2, .items = {streamed, decoded}, .planned = {streamed.scheme, decoded.scheme}};
}
