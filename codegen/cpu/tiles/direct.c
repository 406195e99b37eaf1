/* The microkernel of direct convolution, for runtime/drivers/direct.c. It keeps the sums of some
 * neighbouring pixels by some panels in registers, and broadcasts each pixel's input from a fixed
 * offset.
 *
 * For 32 output channels with AVX-512, MR x NR is 14 x 32. Each term then takes 2 loads of weights,
 * 14 broadcasts and 28 multiply-adds. */
#include "codegen/cpu/tiles/tiles.h"

enum {
    MOST_PIXELS = 16,
    MOST_PANELS = 4,
    MOST_LINE_TERMS = 15,
    BUSY_SUMS = 8, /* With fewer sums in flight, each multiply-add waits for the one before. */
};

typedef struct tile {
    cg_builder *b;
    const cg_direct_shape *shape;
    int pixels, vectors, lanes;
    cg_var sums[MOST_PIXELS][MOST_PANELS];
    cg_value weights[MOST_PANELS]; /* For each vector, the address of its first term's weights. */
} tile;

/* ---- Choosing a shape ---- */

static int64_t vectors_of(const cg_level *level, const cg_direct_shape *shape)
{
    return shape->panels * RT_PANEL / level->lanes;
}

/* The number of pixels in a tile that covers a line of this width fastest. For each term, a tile
 * pays for its multiply-adds and for loading its weights. */
static int64_t best_height(int64_t width, int64_t tallest, int64_t vectors)
{
    int64_t best = tallest, least = INT64_MAX;
    for (int64_t pixels = tallest; pixels > 0; pixels--) {
        int64_t cost =
            rt_ceil_div(width, pixels) * (rt_max(pixels * vectors, BUSY_SUMS) + vectors + 1);
        best = cost < least ? pixels : best;
        least = rt_min(cost, least);
    }
    return best;
}

cg_direct_shape cg_shape_direct(const cg_level *level, qcc_dtype dtype, int64_t outputs,
                                ir_dim width, int64_t window_pitch)
{
    cg_direct_shape shape = {.dtype = dtype,
                             .panels = level->lanes == RT_PANEL ? MOST_PANELS : 1,
                             .window_pitch = window_pitch};
    while (rt_ceil_div(outputs, RT_PANEL) % shape.panels)
        shape.panels--;
    int64_t vectors = vectors_of(level, &shape), spare = vectors + 2;
    int64_t tallest = rt_min((level->registers - spare) / vectors, MOST_PIXELS);
    shape.pixels =
        ir_dim_is_const(width) ? best_height(width->constant, tallest, vectors) : tallest;
    if (!ir_dim_is_const(width) && tallest % 2 == 0)
        shape.last_pixels = tallest / 2;
    return shape;
}

/* With one vector to a pixel, each product needs a load, and Intel's CPUs then reach two thirds of
 * their rate. Neighbouring windows can share the loads, if a line's weights fit the spare
 * registers. */
void cg_share_direct_loads(const cg_level *level, cg_direct_shape *shape, int64_t taps,
                           int64_t channels, int64_t stride)
{
    if (vectors_of(level, shape) > 1 || taps <= stride || taps * channels > MOST_LINE_TERMS)
        return;
    shape->taps = taps;
    shape->channels = channels;
    shape->stride = stride;
}

/* ---- Emitting ---- */

static cg_value add_products(const tile *t, cg_value sum, cg_value x, cg_value weights)
{
    cg_builder *b = t->b;
    if (t->shape->dtype == QCC_F32)
        return cg_intrinsic(b, "llvm.fma", CG_TYPES(LLVMTypeOf(x)), CG_ARGS(x, weights, sum));
    if (t->shape->dtype == QCC_U8)
        return cg_add_quad_products(b, sum, x, weights);
    cg_type shorts = cg_vector(b->i16, 2 * t->lanes);
    x = cg_bitcast(b, x, shorts);
    return cg_add_short_products(b, sum, x, cg_bitcast(b, weights, shorts));
}

static void add_to_sum(const tile *t, cg_var sum, cg_value x, cg_value weights)
{
    cg_set(t->b, sum, cg_pin(t->b, add_products(t, cg_get(t->b, sum), x, weights)));
}

static void add_term(tile *t, cg_value k, cg_value table, cg_value skip)
{
    cg_builder *b = t->b;
    cg_type vector = t->sums[0][0].type;
    cg_value entry = cg_offset(b, table, cg_scale(b, k, sizeof(rt_word)));
    /* The address is pinned, since Intel's CPUs split an instruction whose address has two
     * registers. */
    cg_value first = cg_pin(b, cg_offset(b, cg_load(b, b->pointer, entry), skip));
    cg_value weights[MOST_PANELS];
    cg_value along = cg_scale(b, k, (int64_t)RT_PANEL * RT_CELL);
    for (int v = 0; v < t->vectors; v++)
        weights[v] = cg_load(b, vector, cg_offset(b, t->weights[v], along));
    for (int p = 0; p < t->pixels; p++) {
        cg_value x = cg_load(b, LLVMGetElementType(vector),
                             cg_offset_by(b, first, p * t->shape->window_pitch));
        x = cg_splat(b, x, t->lanes);
        for (int v = 0; v < t->vectors; v++)
            add_to_sum(t, t->sums[p][v], x, weights[v]);
    }
}

/* Adds a whole line of the window, and loads each input once for all the pixels that use it. Each
 * sum still meets its terms in order, since the columns go from left to right. */
static void add_line(tile *t, cg_value k, cg_value table, cg_value skip)
{
    cg_builder *b = t->b;
    const cg_direct_shape *shape = t->shape;
    cg_value weights[MOST_LINE_TERMS] = {0}, firsts[MOST_LINE_TERMS] = {0};
    cg_value entries = cg_offset(b, table, cg_scale(b, k, sizeof(rt_word)));
    cg_value along = cg_offset(b, t->weights[0], cg_scale(b, k, (int64_t)RT_PANEL * RT_CELL));
    for (int64_t i = 0; i < shape->taps * shape->channels; i++)
        weights[i] = cg_pin(
            b, cg_load(b, t->sums[0][0].type, cg_offset_by(b, along, i * RT_PANEL * RT_CELL)));
    for (int64_t c = 0; c < shape->channels; c++) {
        cg_value entry = cg_offset_by(b, entries, c * (int64_t)sizeof(rt_word));
        firsts[c] = cg_pin(b, cg_offset(b, cg_load(b, b->pointer, entry), skip));
    }
    for (int64_t column = 0; column < (t->pixels - 1) * shape->stride + shape->taps; column++)
        for (int64_t c = 0; c < shape->channels; c++) {
            cg_value place =
                cg_offset_by(b, firsts[c], column * shape->window_pitch / shape->stride);
            cg_value x = cg_splat(b, cg_load(b, b->f32, place), t->lanes);
            for (int64_t p = 0, tap = column; p < t->pixels && tap >= 0; p++, tap -= shape->stride)
                if (tap < shape->taps)
                    add_to_sum(t, t->sums[p][0], x, weights[tap * shape->channels + c]);
        }
}

static void store_sums(const tile *t, cg_value pixel, cg_value panel)
{
    cg_builder *b = t->b;
    cg_value target = CG_TILE(b, pointer, target), pitch = CG_TILE(b, i64, target_pitch);
    target = cg_offset(b, target, cg_scale(b, panel, (int64_t)RT_PANEL * RT_CELL));
    target = cg_offset(b, target, cg_mul(b, pixel, pitch));
    for (int p = 0; p < t->pixels; p++, target = cg_offset(b, target, pitch))
        for (int64_t v = 0; v < t->vectors; v++) {
            cg_value sum = cg_get(b, t->sums[p][v]);
            cg_store(b, sum, cg_offset_by(b, target, v * t->lanes * RT_CELL));
        }
}

static void emit_tile(tile t, cg_value pixel, cg_value panel)
{
    cg_builder *b = t.b;
    cg_type vector = cg_vector(t.shape->dtype == QCC_F32 ? b->f32 : b->i32, t.lanes);
    for (int p = 0; p < t.pixels; p++)
        for (int v = 0; v < t.vectors; v++)
            t.sums[p][v] = cg_var_new(b, LLVMConstNull(vector));
    cg_value table = CG_TILE(b, pointer, source), depth = CG_TILE(b, i64, depth);
    cg_value skip = CG_TILE(b, i64, skip);
    skip = cg_add(b, skip, cg_scale(b, pixel, t.shape->window_pitch));
    CG_FOR (b, k, cg_i64(b, 0), depth, rt_max(t.shape->taps * t.shape->channels, 1))
        (t.shape->taps ? add_line : add_term)(&t, k.index, table, skip);
    store_sums(&t, pixel, panel);
}

/* Covers a line with tiles. If lines may have any length, a smaller tile takes what the full ones
 * leave. */
static void emit_line(tile t, cg_value panel)
{
    cg_builder *b = t.b;
    cg_value count = CG_TILE(b, i64, rows), end = count;
    if (t.shape->last_pixels)
        end = cg_sub(b, count, cg_i64(b, t.shape->last_pixels));
    cg_var done = cg_var_new(b, cg_i64(b, 0));
    t.pixels = (int)t.shape->pixels;
    CG_FOR (b, pixel, cg_i64(b, 0), end, t.pixels) {
        emit_tile(t, pixel.index, panel);
        cg_set(b, done, cg_add(b, pixel.index, cg_i64(b, t.pixels)));
    }
    t.pixels = (int)t.shape->last_pixels;
    if (!t.pixels)
        return;
    cg_value first = cg_get(b, done);
    CG_IF (b, cg_compare(b, LLVMIntSLT, first, count))
        emit_tile(t, first, panel);
}

void cg_emit_direct(cg_builder *b, const cg_direct_shape *shape)
{
    const cg_level *level = b->target->level;
    tile t = {
        .b = b, .shape = shape, .vectors = (int)vectors_of(level, shape), .lanes = level->lanes};
    cg_value count = CG_TILE(b, i64, panel_count), pitch = CG_TILE(b, i64, panel_pitch);
    cg_value panels = CG_TILE(b, pointer, panels);
    CG_FOR (b, panel, cg_i64(b, 0), count, shape->panels) {
        for (int64_t v = 0; v < t.vectors; v++) {
            cg_value own = cg_add(b, panel.index, cg_i64(b, v * t.lanes / RT_PANEL));
            own = cg_offset(b, panels, cg_mul(b, own, pitch));
            t.weights[v] = cg_offset_by(b, own, v * t.lanes % RT_PANEL * RT_CELL);
        }
        emit_line(t, panel.index);
    }
}
