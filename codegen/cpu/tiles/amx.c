/* The int8 GEMM microkernel for AMX, with MR x NR = 32 x 32. It has run only under emulation.
 *
 * One tdpbusd multiplies 16 rows of 64 codes by 64 x 16 weights, which is 1 KB of a panel just as
 * it lies. An update loads two registers of rows and two of weights, and adds to the sums in the
 * other four: 65,536 products in four instructions. */
#include "codegen/cpu/tiles/amx_instructions.h"

enum {
    SIDE = 2,
    ROWS = SIDE * CG_AMX_ROWS,
    FIRST_CODES = SIDE * SIDE,
    FIRST_WEIGHTS = FIRST_CODES + SIDE
};

/* Copies the rows as [depth / 64][32][64], so that a register loads one stretch of memory. A last
 * tile's missing rows keep whatever was there, and nothing reads their sums. */
static void prepare(cg_builder *b)
{
    cg_value source = CG_TILE(b, pointer, source), pitch = CG_TILE(b, i64, source_pitch);
    cg_value target = CG_TILE(b, pointer, target), rows = CG_TILE(b, i64, rows);
    cg_value depth = CG_TILE(b, i64, depth);
    CG_FOR (b, row, cg_i64(b, 0), rows, 1) {
        cg_value from = cg_offset(b, source, cg_mul(b, row.index, pitch));
        cg_value to = cg_offset(b, target, cg_scale(b, row.index, RT_AMX_DEPTH));
        CG_FOR (b, k, cg_i64(b, 0), depth, RT_AMX_DEPTH) {
            cg_value codes =
                cg_load(b, cg_vector(b->i8, RT_AMX_DEPTH), cg_offset(b, from, k.index));
            cg_store(b, codes, cg_offset(b, to, cg_scale(b, k.index, ROWS)));
        }
    }
}

/* A block of sums, whose height and width count AMX registers. */
typedef struct block {
    const cg_amx *amx;
    int height, width;
    cg_value panel;
} block;

static void move_sums(const block *at, void (*move)(const cg_amx *, int, cg_value, cg_value))
{
    cg_builder *b = at->amx->b;
    cg_value target = CG_TILE(b, pointer, target), pitch = CG_TILE(b, i64, target_pitch);
    target = cg_offset(b, target, cg_scale(b, at->panel, RT_LINE_SIZE));
    for (int i = 0; i < at->height; i++) {
        cg_value line = cg_offset(b, target, cg_scale(b, pitch, (int64_t)i * CG_AMX_ROWS));
        for (int j = 0; j < at->width; j++)
            move(at->amx, i * SIDE + j, cg_offset_by(b, line, (int64_t)j * RT_LINE_SIZE), pitch);
    }
}

static void emit_update(const block *at, cg_value k)
{
    cg_builder *b = at->amx->b;
    cg_value dense = cg_i64(b, RT_AMX_DEPTH), codes = CG_TILE(b, pointer, source);
    cg_value weights = CG_TILE(b, pointer, panels), pitch = CG_TILE(b, i64, panel_pitch);
    codes = cg_offset(b, codes, cg_scale(b, k, ROWS));
    weights = cg_offset(b, weights, cg_mul(b, at->panel, pitch));
    weights = cg_offset(b, weights, cg_scale(b, k, RT_PANEL));
    for (int j = 0; j < at->width; j++, weights = cg_offset(b, weights, pitch)) {
        cg_amx_load(at->amx, FIRST_WEIGHTS + j, weights, dense);
        for (int i = 0; i < at->height; i++) {
            if (j == 0)
                cg_amx_load(at->amx, FIRST_CODES + i,
                            cg_offset_by(b, codes, (int64_t)i * CG_AMX_BYTES), dense);
            cg_amx_multiply(at->amx, i * SIDE + j, FIRST_CODES + i, FIRST_WEIGHTS + j);
        }
    }
}

static void emit_block(const block *at)
{
    cg_builder *b = at->amx->b;
    for (int i = 0; i < at->height * at->width; i++)
        cg_amx_zero(at->amx, i / at->width * SIDE + i % at->width);
    CG_IF (b, cg_compare(b, LLVMIntNE, CG_TILE(b, i64, accumulate), cg_i64(b, 0)))
        move_sums(at, cg_amx_load);
    cg_value depth = CG_TILE(b, i64, depth);
    CG_FOR (b, k, cg_i64(b, 0), depth, RT_AMX_DEPTH)
        emit_update(at, k.index);
    move_sums(at, cg_amx_store);
}

static void multiply(cg_builder *b, int rows)
{
    cg_amx amx = cg_begin_amx(b);
    cg_value count = CG_TILE(b, i64, panel_count), done = cg_i64(b, 0);
    for (int width = SIDE; width > 0; width--) {
        cg_value end = LLVMBuildAnd(b->ir, count, cg_i64(b, -width), "");
        CG_FOR (b, panel, done, end, width)
            emit_block(&(block){
                .amx = &amx, .height = rows / CG_AMX_ROWS, .width = width, .panel = panel.index});
        done = end;
    }
    cg_end_amx(&amx);
}

cg_scheme cg_amx_scheme(void)
{
    rt_scheme scheme = {.name = "amx",
                        .form = RT_FORM_TILES,
                        .least_depth = RT_AMX_DEPTH,
                        .row_unit = CG_AMX_ROWS,
                        .tile_rows = ROWS,
                        .prepared_size = 1,
                        .depth_pitch = ROWS};
    return (cg_scheme){.scheme = scheme, .prepare = prepare, .multiply = multiply};
}
