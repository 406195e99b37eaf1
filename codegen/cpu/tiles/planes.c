/* The microkernel for runtime/drivers/planes.c: a float convolution whose vector lanes are pixels,
 * and whose weights are broadcast. For 2 output channels with AVX-512, a tile is 128 pixels, so
 * each term takes 8 loads, 2 broadcasts and 16 fma. */
#include "codegen/cpu/tiles/tiles.h"

enum { MOST_VECTORS = 8, SIZE = sizeof(float) };

static void add_term(cg_builder *b, cg_value k, cg_value start, int outputs, int vectors,
                     cg_var sums[][MOST_VECTORS])
{
    cg_type type = sums[0][0].type;
    int lanes = b->target->level->lanes;
    cg_value table = CG_TILE(b, pointer, source), weights = CG_TILE(b, pointer, panels),
             x[MOST_VECTORS];
    cg_value entry = cg_offset(b, table, cg_scale(b, k, sizeof(rt_word)));
    cg_value run = cg_offset(b, cg_load(b, b->pointer, entry), start);
    weights = cg_offset(b, weights, cg_scale(b, k, (int64_t)RT_PANEL * SIZE));
    for (int64_t v = 0; v < vectors; v++)
        x[v] = cg_load(b, type, cg_offset_by(b, run, v * lanes * SIZE));
    for (int64_t o = 0; o < outputs; o++) {
        cg_value w = cg_splat(b, cg_load(b, b->f32, cg_offset_by(b, weights, o * SIZE)), lanes);
        for (int v = 0; v < vectors; v++) {
            cg_value sum = cg_get(b, sums[o][v]);
            sum = cg_intrinsic(b, "llvm.fma", CG_TYPES(type), CG_ARGS(x[v], w, sum));
            cg_set(b, sums[o][v], cg_pin(b, sum));
        }
    }
}

static void emit_pixels(cg_builder *b, cg_value first, int outputs, int vectors)
{
    int lanes = b->target->level->lanes;
    cg_var sums[RT_MOST_PLANES][MOST_VECTORS] = {0};
    for (int o = 0; o < outputs; o++)
        for (int v = 0; v < vectors; v++)
            sums[o][v] = cg_var_new(b, LLVMConstNull(cg_vector(b->f32, lanes)));
    cg_value start = cg_scale(b, first, SIZE), depth = CG_TILE(b, i64, depth);
    CG_FOR (b, k, cg_i64(b, 0), depth, 1)
        add_term(b, k.index, start, outputs, vectors, sums);
    cg_value target = cg_offset(b, CG_TILE(b, pointer, target), start);
    cg_value pitch = CG_TILE(b, i64, target_pitch);
    for (int o = 0; o < outputs; o++, target = cg_offset(b, target, pitch))
        for (int64_t v = 0; v < vectors; v++) {
            cg_value sum = cg_get(b, sums[o][v]);
            cg_store(b, sum, cg_offset_by(b, target, v * lanes * SIZE));
        }
}

void cg_emit_planes(cg_builder *b, int outputs)
{
    const cg_level *level = b->target->level;
    int vectors = MOST_VECTORS;
    while (vectors > 1 && vectors * (outputs + 1) >= level->registers)
        vectors /= 2;
    cg_value count = CG_TILE(b, i64, rows), done = cg_i64(b, 0);
    for (; vectors > 0; vectors /= 2) {
        int64_t pixels = (int64_t)vectors * level->lanes;
        cg_value end = LLVMBuildAnd(b->ir, count, cg_i64(b, -pixels), "");
        CG_FOR (b, pixel, done, end, pixels)
            emit_pixels(b, pixel.index, outputs, vectors);
        done = end;
    }
}
