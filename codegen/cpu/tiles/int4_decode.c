/* Turns 4-bit codes into bytes that hold a weight plus RT_INT4_OFFSET. With levels, one byte
 * shuffle looks up a whole vector: code 3 is the level -15, and so the byte 17. With a zero point
 * of 8, code 3 is the weight -5, and so the byte 27. */
#include "codegen/cpu/tiles/int4.h"

enum { TABLE_BYTES = RT_INT4_CODES };

static cg_value table_of_levels(cg_builder *b, int width)
{
    static const int8_t levels[TABLE_BYTES] = RT_INT4_LEVELS;
    cg_value items[RT_LINE_SIZE];
    for (int i = 0; i < width; i++)
        items[i] = cg_int(b->i8, levels[i % TABLE_BYTES] + RT_INT4_OFFSET);
    return LLVMConstVector(items, (unsigned)width);
}

static cg_value look_up_each(cg_builder *b, cg_value codes)
{
    cg_value table = cg_in_memory(b, table_of_levels(b, TABLE_BYTES)), weights = codes;
    for (int i = 0; i < cg_width(codes); i++) {
        cg_value code = LLVMBuildExtractElement(b->ir, codes, cg_i64(b, i), "");
        cg_value at = cg_offset(b, table, LLVMBuildZExt(b->ir, code, b->i64, ""));
        weights = LLVMBuildInsertElement(b->ir, weights, cg_load(b, b->i8, at), cg_i64(b, i), "");
    }
    return weights;
}

static cg_value look_up(cg_builder *b, cg_value codes)
{
    const cg_level *level = b->target->level;
    cg_value table = table_of_levels(b, cg_width(codes));
    if (cg_is_arm(level))
        return cg_intrinsic(b, "llvm.aarch64.neon.tbl1", CG_TYPES(LLVMTypeOf(codes)),
                            CG_ARGS(table, codes));
    if (level->products == CG_PORTABLE || (b->target->emulated && cg_width(codes) == RT_LINE_SIZE))
        return look_up_each(b, codes);
    return cg_intrinsic(b,
                        cg_width(codes) == RT_LINE_SIZE ? "llvm.x86.avx512.pshuf.b.512"
                                                        : "llvm.x86.avx2.pshuf.b",
                        NULL, 0, CG_ARGS(table, codes));
}

cg_value cg_int4_qparams_index(cg_builder *b, cg_value block, cg_value panel)
{
    cg_value earlier = cg_mul(b, block, CG_INT4_TILE(b, i64, block_pitch));
    return cg_add(b, earlier, cg_scale(b, panel, RT_PANEL));
}

cg_value cg_int4_addends_at(cg_builder *b, cg_int4_source from, cg_value index, int vector)
{
    if (from != CG_INT4_ZERO_POINTS)
        return NULL;
    int lanes = b->target->level->lanes, spread[RT_LINE_SIZE];
    cg_type type = cg_vector(b->i8, lanes);
    cg_value at = cg_offset(b, CG_INT4_TILE(b, pointer, zero_points), index);
    if (vector == 0)
        cg_prefetch_far(b, cg_offset_by(b, at, RT_COLUMN_UNIT));
    cg_value x = cg_load(b, type, cg_offset_by(b, at, (int64_t)vector * lanes));
    x = LLVMBuildAnd(b->ir, x, cg_int(type, RT_INT4_CODES - 1), "");
    x = cg_sub(b, cg_int(type, RT_INT4_OFFSET), x);
    for (int i = 0; i < lanes * RT_QUAD; i++)
        spread[i] = i / RT_QUAD;
    return cg_shuffle(b, x, x, spread, lanes * RT_QUAD);
}

cg_value cg_int4_decode_half(cg_builder *b, cg_value bytes, int half, cg_value addends)
{
    cg_type type = LLVMTypeOf(bytes);
    cg_value codes = half ? LLVMBuildLShr(b->ir, bytes, cg_int(type, 4), "")
                          : LLVMBuildAnd(b->ir, bytes, cg_int(type, RT_INT4_CODES - 1), "");
    return addends ? cg_add(b, codes, addends) : look_up(b, codes);
}

cg_value cg_int4_load_weights(cg_builder *b, cg_value at)
{
    return cg_load(b, cg_vector(b->i8, b->target->level->lanes * RT_QUAD), at);
}

/* Decodes one block of one panel. Each line of codes becomes two lines of weights. */
static void decode_block(cg_builder *b, cg_int4_source from, cg_value panel, cg_value block)
{
    int lanes = b->target->level->lanes;
    cg_value addends[RT_PANEL] = {0}, index = cg_int4_qparams_index(b, block, panel);
    for (int v = 0; v < RT_PANEL / lanes; v++)
        addends[v] = cg_int4_addends_at(b, from, index, v);
    cg_value codes = CG_TILE(b, pointer, panels), weights = CG_TILE(b, pointer, target);
    codes = cg_offset(b, codes, cg_mul(b, panel, CG_TILE(b, i64, panel_pitch)));
    weights = cg_offset(b, weights, cg_mul(b, panel, CG_TILE(b, i64, target_pitch)));
    cg_value depth = CG_TILE(b, i64, depth), first = cg_mul(b, block, depth);
    cg_value end = cg_add(b, first, depth);
    CG_FOR (b, k, first, end, CG_INT4_DEPTH) {
        cg_value line = cg_offset(b, codes, cg_scale(b, k.index, RT_PANEL / 2));
        cg_value lines = cg_offset(b, weights, cg_scale(b, k.index, RT_PANEL));
        for (int64_t v = 0, within = 0; within < RT_LINE_SIZE;
             v++, within += (int64_t)lanes * RT_QUAD) {
            cg_value bytes = cg_int4_load_weights(b, cg_offset_by(b, line, within));
            for (int half = 0; half < 2; half++) {
                cg_value decoded = cg_int4_decode_half(b, bytes, half, addends[v]);
                cg_store(b, decoded, cg_offset_by(b, lines, within + (int64_t)half * RT_LINE_SIZE));
            }
        }
    }
}

void cg_int4_decode_panels(cg_builder *b, cg_int4_source from)
{
    cg_value panels = CG_TILE(b, i64, panel_count), blocks = CG_TILE(b, i64, pieces);
    CG_FOR (b, panel, cg_i64(b, 0), panels, 1)
        CG_FOR (b, block, cg_i64(b, 0), blocks, 1)
            decode_block(b, from, panel.index, block.index);
}
