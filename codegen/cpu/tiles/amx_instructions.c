/* Emits each instruction of AMX, or for an emulated target a loop that does the same. The emulated
 * tdpbusd is 16 x 16 uses of vpdpbusd. */
#include "codegen/cpu/tiles/amx_instructions.h"

/* The layout that ldtilecfg reads: a palette, each register's width in 16 bits from byte WIDTHS on,
 * and each register's height in 8 bits from byte HEIGHTS on. */
enum { CONFIGURATION_BYTES = 64, WIDTHS = 16, HEIGHTS = 48 };

static cg_value configuration(cg_builder *b)
{
    char bytes[CONFIGURATION_BYTES] = {1};
    for (int i = 0; i < CG_AMX_REGISTERS; i++) {
        bytes[WIDTHS + 2 * i] = RT_AMX_DEPTH;
        bytes[HEIGHTS + i] = CG_AMX_ROWS;
    }
    return cg_in_memory(b, LLVMConstStringInContext(b->llvm, bytes, sizeof bytes, true));
}

cg_amx cg_begin_amx(cg_builder *b)
{
    cg_type registers = LLVMArrayType2(b->i8, (uint64_t)CG_AMX_REGISTERS * CG_AMX_BYTES);
    if (b->target->emulated)
        return (cg_amx){b, LLVMBuildAlloca(b->entry, registers, "")};
    cg_value shapes = configuration(b);
    cg_intrinsic(b, "llvm.x86.ldtilecfg", NULL, 0, &shapes, 1);
    return (cg_amx){b};
}

void cg_end_amx(const cg_amx *amx)
{
    if (!amx->registers)
        cg_intrinsic(amx->b, "llvm.x86.tilerelease", NULL, 0, NULL, 0);
}

static cg_value number_of(const cg_amx *amx, int tile)
{
    return cg_int(amx->b->i8, tile);
}

static cg_type row_type(const cg_amx *amx)
{
    return cg_vector(amx->b->i32, RT_AMX_DEPTH / RT_QUAD);
}

static cg_value emulated_row(const cg_amx *amx, int tile, cg_value row)
{
    cg_value first = cg_offset_by(amx->b, amx->registers, (int64_t)tile * CG_AMX_BYTES);
    return cg_offset(amx->b, first, cg_scale(amx->b, row, RT_AMX_DEPTH));
}

void cg_amx_zero(const cg_amx *amx, int tile)
{
    cg_builder *b = amx->b;
    if (!amx->registers) {
        cg_intrinsic(b, "llvm.x86.tilezero", NULL, 0, CG_ARGS(number_of(amx, tile)));
        return;
    }
    CG_FOR (b, row, cg_i64(b, 0), cg_i64(b, CG_AMX_ROWS), 1)
        cg_store(b, LLVMConstNull(row_type(amx)), emulated_row(amx, tile, row.index));
}

static void move_rows(const cg_amx *amx, int tile, cg_value address, cg_value pitch, bool stores)
{
    cg_builder *b = amx->b;
    if (!amx->registers) {
        cg_intrinsic(b, stores ? "llvm.x86.tilestored64" : "llvm.x86.tileloadd64", NULL, 0,
                     CG_ARGS(number_of(amx, tile), address, pitch));
        return;
    }
    CG_FOR (b, row, cg_i64(b, 0), cg_i64(b, CG_AMX_ROWS), 1) {
        cg_value memory = cg_offset(b, address, cg_mul(b, row.index, pitch));
        cg_value own = emulated_row(amx, tile, row.index);
        cg_store(b, cg_load(b, row_type(amx), stores ? own : memory), stores ? memory : own);
    }
}

void cg_amx_load(const cg_amx *amx, int tile, cg_value address, cg_value pitch)
{
    move_rows(amx, tile, address, pitch, false);
}

void cg_amx_store(const cg_amx *amx, int tile, cg_value address, cg_value pitch)
{
    move_rows(amx, tile, address, pitch, true);
}

void cg_amx_multiply(const cg_amx *amx, int sums, int codes, int weights)
{
    cg_builder *b = amx->b;
    if (!amx->registers) {
        cg_intrinsic(b, "llvm.x86.tdpbusd", NULL, 0,
                     CG_ARGS(number_of(amx, sums), number_of(amx, codes), number_of(amx, weights)));
        return;
    }
    CG_FOR (b, m, cg_i64(b, 0), cg_i64(b, CG_AMX_ROWS), 1) {
        cg_value place = emulated_row(amx, sums, m.index),
                 quads = emulated_row(amx, codes, m.index);
        CG_FOR (b, k, cg_i64(b, 0), cg_i64(b, CG_AMX_ROWS), 1) {
            cg_value x =
                cg_broadcast(b, cg_offset(b, quads, cg_scale(b, k.index, RT_QUAD)), RT_PANEL);
            cg_value w = cg_load(b, row_type(amx), emulated_row(amx, weights, k.index));
            cg_value total = cg_load(b, row_type(amx), place);
            cg_store(b, cg_add_quad_products(b, total, x, w), place);
        }
    }
}
