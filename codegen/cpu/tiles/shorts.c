/* The GEMM microkernels that multiply 16-bit operands, with vpmaddwd or plain IR: `int16`, which
 * widens 8-bit operands first, and the one for operands that have 16 bits already. With AVX2, MR x
 * NR is 6 x 16, and each pair of k takes 6 broadcasts and 12 vpmaddwd. */
#include "codegen/cpu/tiles/panels.h"

/* ---- Int16: both sides are widened, so nothing can saturate. Any CPU can do it. ---- */

/* Widens each quad of codes to its even pair and then its odd pair, since shifts take the weights
 * apart in that order. */
static void widen_quads(cg_builder *b, cg_value bytes, cg_value to)
{
    int order[RT_DEPTH_UNIT];
    for (int i = 0; i < RT_DEPTH_UNIT; i++)
        order[i] = i / 4 * 4 + (const int[]){0, 2, 1, 3}[i % 4];
    bytes = cg_shuffle(b, bytes, bytes, order, RT_DEPTH_UNIT);
    cg_store(b, LLVMBuildZExt(b->ir, bytes, cg_vector(b->i16, RT_DEPTH_UNIT), ""), to);
}

static void prepare_int16(cg_builder *b)
{
    cg_emit_doubling(b, widen_quads);
}

static void add_pair_products(const cg_tile *t, const cg_value *weights, int64_t pair)
{
    cg_builder *b = t->b;
    for (int r = 0; r < t->rows; r++) {
        cg_value x = cg_broadcast(b, cg_offset_by(b, t->inputs[r], 4 * pair), t->lanes);
        x = cg_bitcast(b, x, LLVMTypeOf(weights[0]));
        for (int v = 0; v < t->vectors; v++) {
            cg_var sum = t->sums[r][v];
            cg_set(b, sum, cg_add_short_products(b, cg_get(b, sum), x, weights[v]));
        }
    }
}

static void int16_update(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_type shorts = cg_vector(b->i16, 2 * t->lanes);
    cg_prefetch_panels(t, 0);
    for (int64_t odd = 0; odd < 2; odd++) {
        cg_value weights[CG_MOST_VECTORS];
        for (int v = 0; v < t->vectors; v++) {
            cg_value w = cg_weights_at(t, b->i16, v, 0);
            w = odd ? w : LLVMBuildShl(b->ir, w, cg_int(shorts, 8), "");
            weights[v] = LLVMBuildAShr(b->ir, w, cg_int(shorts, 8), "");
        }
        add_pair_products(t, weights, odd);
    }
}

static void multiply_int16(cg_builder *b, int rows)
{
    const cg_microkernel kernel = {
        .weight_size = 1, .depth = 4, .input_size = 2, .most_panels = 1, .update = int16_update};
    cg_emit_multiply(b, &kernel, rows);
}

cg_scheme cg_int16_scheme(const cg_level *level)
{
    return (cg_scheme){.scheme = cg_panel_scheme("int16", level, 2),
                       .prepare = prepare_int16,
                       .multiply = multiply_int16};
}

/* ---- Pairs, for operands that are int16 already: Winograd's, attention's and others ---- */

static void pair_update(const cg_tile *t)
{
    cg_value weights[CG_MOST_VECTORS] = {0};
    for (int v = 0; v < t->vectors; v++)
        weights[v] = cg_weights_at(t, t->b->i16, v, 0);
    add_pair_products(t, weights, 0);
}

static void multiply_pairs(cg_builder *b, int rows)
{
    const cg_microkernel kernel = {.weight_size = 2,
                                   .depth = 2,
                                   .input_size = 2,
                                   .most_panels = 4,
                                   .update = pair_update,
                                   .unrolled = b->target->level->lanes < RT_PANEL ? 2 : 0,
                                   .in_place = true};
    cg_emit_multiply(b, &kernel, rows);
}

rt_scheme cg_emit_pair_scheme(cg_builder *b, const char *name)
{
    rt_scheme scheme = cg_in_place_scheme(name, b->target->level, sizeof(int16_t));
    for (int rows = 1; rows <= scheme.tile_rows; rows++) {
        scheme.multiply[rows - 1] =
            cg_begin_tile(b, ir_format(b->arena, "%s.multiply%d", name, rows));
        (cg_is_arm(b->target->level) ? cg_multiply_pairs_on_arm : multiply_pairs)(b, rows);
        cg_return(b, NULL);
    }
    return scheme;
}
