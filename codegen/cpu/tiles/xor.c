/* The int8 GEMM microkernel for short rows on AVX2, called `xor`; runtime/pack/signs.c says why it
 * is exact. MR x NR is 4 x 16, and 32 products take four instructions: xor, vpmaddubsw, vpmaddwd
 * and add.
 *
 * The `grouped` scheme takes about two and a half. But this one neither prepares nor transposes,
 * and does not care that the weights of a short row are large. So it wins at small depths. */
#include "codegen/cpu/tiles/tiles.h"

enum {
    LANES = 8,
    VECTOR = LANES * RT_CELL,
    VECTORS = RT_PANEL / LANES,
    ROWS = 4,        /* MR: eight registers of sums leave room for the magnitudes and masks. */
    CALL_ROWS = 32,  /* A short row has too little work to repay a call of its own. */
    MOST_DEPTH = 56, /* The `grouped` scheme takes longer rows. */
};

/* Loads one vector of the line that lies `line` bytes after `pointer`. */
static cg_value load_vector(cg_builder *b, cg_value pointer, size_t line, int64_t vector)
{
    return cg_load(b, cg_vector(b->i32, LANES),
                   cg_offset_by(b, pointer, (int64_t)line + vector * VECTOR));
}

static void emit_quad(cg_builder *b, const cg_value inputs[ROWS], cg_value k, cg_value panel,
                      cg_var sums[ROWS][VECTORS])
{
    cg_value quad = cg_offset(b, panel, cg_scale(b, k, sizeof(rt_sign_quad) / RT_QUAD)),
             magnitudes[VECTORS], masks[VECTORS];
    for (int v = 0; v < VECTORS; v++) {
        magnitudes[v] = load_vector(
            b, quad, offsetof(rt_sign_panel, quads) + offsetof(rt_sign_quad, magnitude), v);
        masks[v] =
            load_vector(b, quad, offsetof(rt_sign_panel, quads) + offsetof(rt_sign_quad, mask), v);
    }
    for (int r = 0; r < ROWS; r++) {
        cg_value x = cg_broadcast(b, cg_offset(b, inputs[r], k), LANES);
        for (int v = 0; v < VECTORS; v++) {
            cg_value pairs =
                cg_multiply_bytes(b, magnitudes[v], LLVMBuildXor(b->ir, x, masks[v], ""));
            cg_value wide = cg_multiply_shorts(b, pairs, cg_int(LLVMTypeOf(pairs), 1));
            cg_set(b, sums[r][v], cg_accumulate(b, cg_get(b, sums[r][v]), wide));
        }
    }
}

static void emit_block(cg_builder *b, const cg_value inputs[ROWS], cg_value depth, cg_value panel,
                       cg_value target, cg_value target_pitch)
{
    cg_var sums[ROWS][VECTORS];
    for (int v = 0; v < VECTORS; v++) {
        cg_value start = load_vector(b, panel, offsetof(rt_sign_panel, starts), v);
        for (int r = 0; r < ROWS; r++)
            sums[r][v] = cg_var_new(b, start);
    }
    CG_FOR (b, k, cg_i64(b, 0), depth, RT_QUAD)
        emit_quad(b, inputs, k.index, panel, sums);
    for (int r = 0; r < ROWS; r++, target = cg_offset(b, target, target_pitch))
        for (int64_t v = 0; v < VECTORS; v++) {
            cg_value address = cg_offset_by(b, target, v * VECTOR);
            cg_store(b, cg_get(b, sums[r][v]), address);
        }
}

static void multiply(cg_builder *b, int most_rows)
{
    cg_value rows = CG_TILE(b, i64, rows), depth = CG_TILE(b, i64, depth);
    cg_value target_pitch = CG_TILE(b, i64, target_pitch);
    CG_FOR (b, row, cg_i64(b, 0), rows, ROWS) {
        cg_value inputs[ROWS];
        cg_source_rows(b, row.index, ROWS, inputs);
        cg_value target = CG_TILE(b, pointer, target), count = CG_TILE(b, i64, panel_count);
        cg_var panel = cg_var_new(b, CG_TILE(b, pointer, panels));
        target = cg_offset(b, target, cg_mul(b, row.index, target_pitch));
        cg_value end = cg_scale(b, count, RT_LINE_SIZE);
        CG_FOR (b, column, cg_i64(b, 0), end, RT_LINE_SIZE) {
            cg_value weights = cg_get(b, panel);
            emit_block(b, inputs, depth, weights, cg_offset(b, target, column.index), target_pitch);
            cg_set(b, panel, cg_offset(b, weights, CG_TILE(b, i64, panel_pitch)));
        }
    }
}

cg_scheme cg_xor_scheme(void)
{
    rt_scheme scheme = {.name = "xor",
                        .form = RT_FORM_SIGNS,
                        .most_depth = MOST_DEPTH,
                        .row_unit = CALL_ROWS,
                        .tile_rows = CALL_ROWS,
                        .prepared_size = 1,
                        .depth_pitch = 1};
    return (cg_scheme){.scheme = scheme, .multiply = multiply};
}
