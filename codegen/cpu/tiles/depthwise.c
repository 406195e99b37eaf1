/* Depthwise int8 convolution for AVX2, with a known number of taps. Its tile is that of window.c.
 *
 * Each weight is split into nibbles of at most 8, so sixteen taps add up to at most 16 * 255 * 8 =
 * 32640, and vpmaddubsw is exact. That takes a third fewer instructions than widening the inputs.
 * A vector holds two panels, one in each half. */
#include "codegen/cpu/tiles/tiles.h"

enum { TAPS_PER_SUM = 16, VECTOR = 2 * RT_PANEL, QUARTERS = 4 };

typedef struct pixel {
    cg_builder *b;
    int tap_count, panels;
    cg_value taps[CG_MOST_DEPTHWISE_TAPS], weights, shift;
} pixel;

/* The first or second halves of each 16 bytes of `x` and `y`, in turn. */
static cg_value interleave(cg_builder *b, cg_value x, cg_value y, int per_half, int second)
{
    int lanes[VECTOR], count = cg_width(x);
    for (int i = 0; i < count; i++)
        lanes[i] =
            i / per_half * per_half + second * per_half / 2 + i % per_half / 2 + i % 2 * count;
    return cg_shuffle(b, x, y, lanes, count);
}

/* `sums` is by nibble, and then for the first and second eight channels of each panel. */
static void add_pair(const pixel *p, int tap, cg_value sums[2][2])
{
    cg_builder *b = p->b;
    cg_type bytes = cg_vector(b->i8, p->panels * RT_PANEL);
    cg_value x = cg_load(b, bytes, cg_offset(b, p->taps[tap], p->shift)), y = x;
    if (tap + 1 < p->tap_count)
        y = cg_load(b, bytes, cg_offset(b, p->taps[tap + 1], p->shift));
    for (int half = 0; half < 2; half++) {
        cg_value pairs = interleave(b, x, y, RT_PANEL, half);
        for (int nibble = 0; nibble < 2; nibble++) {
            int64_t place = (int64_t)(2 * tap + 2 * nibble + half) * VECTOR;
            cg_value weights = cg_load(b, bytes, cg_offset_by(b, p->weights, place));
            cg_value products = cg_multiply_bytes(b, pairs, weights), *sum = &sums[nibble][half];
            *sum = *sum ? cg_accumulate(b, *sum, products) : products;
        }
    }
}

/* Each of `totals` is for four channels of each panel. */
static void add_taps(const pixel *p, int first, cg_value totals[QUARTERS])
{
    cg_builder *b = p->b;
    cg_value sums[2][2] = {0};
    for (int tap = first; tap < rt_min(first + TAPS_PER_SUM, p->tap_count); tap += 2)
        add_pair(p, tap, sums);
    cg_value worth = cg_int(cg_vector(b->i32, p->panels * 4), 1 | 16 << 16);
    for (int i = 0; i < QUARTERS; i++) {
        cg_value both = interleave(b, sums[0][i / 2], sums[1][i / 2], RT_PANEL / 2, i % 2);
        cg_value wide = cg_multiply_shorts(b, both, cg_bitcast(b, worth, LLVMTypeOf(both)));
        totals[i] = totals[i] ? cg_add(b, totals[i], wide) : wide;
    }
}

static void emit_pixel(const pixel *p, cg_value target)
{
    cg_value totals[QUARTERS] = {0};
    for (int first = 0; first < p->tap_count; first += TAPS_PER_SUM)
        add_taps(p, first, totals);
    for (int panel = 0; panel < p->panels; panel++)
        for (int i = 0; i < QUARTERS; i += 2) {
            int lanes[8];
            for (int j = 0; j < 8; j++)
                lanes[j] = 4 * panel + j % 4 + j / 4 * 4 * p->panels;
            cg_value sums = cg_shuffle(p->b, totals[i], totals[i + 1], lanes, 8);
            cg_store(p->b, sums,
                     cg_offset_by(p->b, target, (int64_t)(panel * RT_PANEL + 4 * i) * 4));
        }
}

void cg_emit_depthwise(cg_builder *b, int tap_count)
{
    pixel p = {b, tap_count};
    for (int64_t i = 0; i < tap_count; i++)
        p.taps[i] = cg_load(b, b->pointer, cg_offset_by(b, CG_TILE(b, pointer, source), 8 * i));
    cg_value count = CG_TILE(b, i64, panel_count), rows = CG_TILE(b, i64, rows),
             done = cg_i64(b, 0);
    for (p.panels = 2; p.panels > 0; p.panels--) {
        cg_value end = LLVMBuildAnd(b->ir, count, cg_i64(b, -p.panels), "");
        CG_FOR (b, panel, done, end, p.panels) {
            cg_value start = cg_scale(b, panel.index, RT_PANEL);
            cg_value skipped = cg_mul(b, panel.index, CG_TILE(b, i64, panel_pitch));
            p.weights = cg_offset(b, CG_TILE(b, pointer, panels), skipped);
            cg_value target = CG_TILE(b, pointer, target), pitch = CG_TILE(b, i64, target_pitch);
            target = cg_offset(b, target, cg_scale(b, start, 4));
            cg_value step = CG_TILE(b, i64, source_pitch);
            CG_FOR (b, row, cg_i64(b, 0), rows, 1) {
                p.shift = cg_add(b, start, cg_mul(b, row.index, step));
                emit_pixel(&p, cg_offset(b, target, cg_mul(b, row.index, pitch)));
            }
        }
        done = end;
    }
}
