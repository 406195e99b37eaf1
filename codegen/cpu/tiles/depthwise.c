/* The depthwise int8 microkernel for AVX2, for a known number of *taps*, or positions in the
 * window. runtime/drivers/window.c calls it with the address of each tap of a first pixel, and
 * runtime/pack/taps.c packs its weights. Vector lanes are channels, and a vector holds two panels,
 * one in each half. Floats and VNNI mostly use strips.c instead; codegen/cpu/windows.c chooses.
 *
 * vpmaddubsw adds two u8 * i8 products into a 16-bit lane, which full weights could saturate. So
 * the packer splits each weight as low + 16 * high, with neither part beyond 8 from zero. Sixteen
 * taps of one part then add up to at most 16 * 255 * 8 = 32,640, which is exact. For one pixel:
 *
 *     1. Interleave the codes of two taps, so that each 16-bit lane has a pair of one channel.
 *     2. vpmaddubsw the pairs by the low parts and by the high parts, and add up in 16 bits.
 *     3. After at most 16 taps, vpmaddwd by (1, 16) joins low and high into 32-bit sums.
 *
 * A weight of 100 is 4 + 16 * 6, so a code of 200 adds 800 to the low sum and 1,200 to the high
 * one, which join as 20,000. A 3 x 3 window over 32 channels takes 20 vpmaddubsw and 4 vpmaddwd: a
 * third fewer instructions than widening the inputs. */
#include "codegen/cpu/tiles/tiles.h"

enum {
    TAPS_PER_SUM = 16, /* The most that a 16-bit sum can take exactly. */
    VECTOR = sizeof(rt_tap_vector),
    QUARTERS = 4,                  /* The 32-bit sums of two panels fill four vectors. */
    QUARTER = RT_PANEL / QUARTERS, /* The channels of each panel in one such vector. */
};

typedef struct pixel {
    cg_builder *b;
    int tap_count, panels;
    cg_value taps[CG_MOST_DEPTHWISE_TAPS]; /* The address of each tap of the first pixel. */
    cg_value shift;   /* The bytes from those addresses to the current pixel and panel. */
    cg_value weights; /* The current panels' list of rt_split_taps. */
} pixel;

/* Interleaves the first or the second halves of each 128 bits of `x` and `y`, which have `per_128`
 * lanes in those bits. It is one vpunpckl or vpunpckh. */
static cg_value interleave(cg_builder *b, cg_value x, cg_value y, int per_128, int second)
{
    int lanes[VECTOR], count = cg_width(x);
    for (int i = 0; i < count; i++)
        lanes[i] = i / per_128 * per_128 + second * per_128 / 2 + i % per_128 / 2 + i % 2 * count;
    return cg_shuffle(b, x, y, lanes, count);
}

/* Adds the products of this tap and the next to the 16-bit sums[part][half]. The part is low or
 * high, and the half is the first or the second eight channels of each panel. */
static void add_pair(const pixel *p, int tap, cg_value sums[2][2])
{
    cg_builder *b = p->b;
    cg_type bytes = cg_vector(b->i8, p->panels * RT_PANEL);
    cg_value x = cg_load(b, bytes, cg_offset(b, p->taps[tap], p->shift)), y = x;
    if (tap + 1 < p->tap_count)
        y = cg_load(b, bytes, cg_offset(b, p->taps[tap + 1], p->shift));
    for (int half = 0; half < 2; half++) {
        cg_value pairs = interleave(b, x, y, RT_PANEL, half);
        for (int part = 0; part < 2; part++) {
            size_t within = part ? offsetof(rt_split_taps, high) : offsetof(rt_split_taps, low);
            int64_t place =
                tap / 2 * (int64_t)sizeof(rt_split_taps) + (int64_t)within + (int64_t)half * VECTOR;
            cg_value weights = cg_load(b, bytes, cg_offset_by(b, p->weights, place));
            cg_value products = cg_multiply_bytes(b, pairs, weights), *sum = &sums[part][half];
            *sum = *sum ? cg_accumulate(b, *sum, products) : products;
        }
    }
}

/* Adds up to TAPS_PER_SUM taps to the 32-bit `totals`. totals[i] has channels 4i to 4i + 3 of each
 * panel. */
static void add_taps(const pixel *p, int first, cg_value totals[QUARTERS])
{
    cg_builder *b = p->b;
    cg_value sums[2][2] = {0};
    for (int tap = first; tap < rt_min(first + TAPS_PER_SUM, p->tap_count); tap += 2)
        add_pair(p, tap, sums);
    cg_value worth =
        cg_int(cg_vector(b->i32, p->panels * QUARTER), 1 | 16 << 16); /* The pair (1, 16). */
    for (int i = 0; i < QUARTERS; i++) {
        cg_value both = interleave(b, sums[0][i / 2], sums[1][i / 2], RT_PANEL / 2, i % 2);
        cg_value wide = cg_multiply_shorts(b, both, cg_bitcast(b, worth, LLVMTypeOf(both)));
        totals[i] = totals[i] ? cg_add(b, totals[i], wide) : wide;
    }
}

/* Sums one pixel's taps, and stores the sums in the order of their channels. With two panels,
 * totals[0] has channels 0-3 and 16-19, and totals[1] has 4-7 and 20-23. So their first halves make
 * channels 0-7, and their second halves 16-23. */
static void emit_pixel(const pixel *p, cg_value target)
{
    cg_value totals[QUARTERS] = {0};
    for (int first = 0; first < p->tap_count; first += TAPS_PER_SUM)
        add_taps(p, first, totals);
    for (int panel = 0; panel < p->panels; panel++)
        for (int i = 0; i < QUARTERS; i += 2) {
            int lanes[2 * QUARTER], channel = panel * RT_PANEL + i * QUARTER;
            for (int j = 0; j < RT_COUNT(lanes); j++)
                lanes[j] = (j / QUARTER * p->panels + panel) * QUARTER + j % QUARTER;
            cg_value sums = cg_shuffle(p->b, totals[i], totals[i + 1], lanes, RT_COUNT(lanes));
            cg_store(p->b, sums, cg_offset_by(p->b, target, (int64_t)channel * RT_CELL));
        }
}

/* Takes the panels two at a time, and a last odd one in 128-bit vectors. */
void cg_emit_depthwise(cg_builder *b, int tap_count)
{
    pixel p = {.b = b, .tap_count = tap_count};
    for (int64_t i = 0; i < tap_count; i++)
        p.taps[i] =
            cg_load(b, b->pointer,
                    cg_offset_by(b, CG_TILE(b, pointer, source), i * (int64_t)sizeof(rt_word)));
    cg_value count = CG_TILE(b, i64, panel_count), rows = CG_TILE(b, i64, rows),
             done = cg_i64(b, 0);
    for (p.panels = 2; p.panels > 0; p.panels--) {
        cg_value end = LLVMBuildAnd(b->ir, count, cg_i64(b, -p.panels), "");
        CG_FOR (b, panel, done, end, p.panels) {
            cg_value start = cg_scale(b, panel.index, RT_PANEL);
            cg_value skipped = cg_mul(b, panel.index, CG_TILE(b, i64, panel_pitch));
            p.weights = cg_offset(b, CG_TILE(b, pointer, panels), skipped);
            cg_value target = CG_TILE(b, pointer, target), pitch = CG_TILE(b, i64, target_pitch);
            target = cg_offset(b, target, cg_scale(b, start, RT_CELL));
            cg_value stride = CG_TILE(b, i64, source_pitch);
            CG_FOR (b, row, cg_i64(b, 0), rows, 1) {
                p.shift = cg_add(b, start, cg_mul(b, row.index, stride));
                emit_pixel(&p, cg_offset(b, target, cg_mul(b, row.index, pitch)));
            }
        }
        done = end;
    }
}
