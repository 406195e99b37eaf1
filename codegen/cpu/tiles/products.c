/* The instructions that the integer schemes are made of. */
#include "codegen/cpu/tiles/tiles.h"

#include <string.h>

static bool has_avx2(const cg_builder *b)
{
    return b->target->level->features & RT_AVX2;
}

cg_value cg_multiply_bytes(cg_builder *b, cg_value unsigned_bytes, cg_value signed_bytes)
{
    bool is_half = LLVMTypeOf(signed_bytes) == cg_vector(b->i8, 16);
    return cg_intrinsic(b, is_half ? "llvm.x86.ssse3.pmadd.ub.sw.128" : "llvm.x86.avx2.pmadd.ub.sw",
                        NULL, 0, CG_ARGS(unsigned_bytes, signed_bytes));
}

cg_value cg_multiply_shorts(cg_builder *b, cg_value x, cg_value y)
{
    if (has_avx2(b) && cg_width(x) <= 16)
        return cg_intrinsic(b,
                            cg_width(x) == 8 ? "llvm.x86.sse2.pmadd.wd" : "llvm.x86.avx2.pmadd.wd",
                            NULL, 0, CG_ARGS(x, y));
    int count = cg_width(x);
    cg_value wide_x = LLVMBuildSExt(b->ir, x, cg_vector(b->i32, count), "");
    cg_value products = cg_mul(b, wide_x, LLVMBuildSExt(b->ir, y, LLVMTypeOf(wide_x), ""));
    cg_value even = cg_lanes(b, products, 0, 2, count / 2);
    return cg_add(b, even, cg_lanes(b, products, 1, 2, count / 2));
}

cg_value cg_pin(cg_builder *b, cg_value x)
{
    bool arm = cg_is_arm(b->target->level);
    const char *in_place = arm ? "=w,0" : "=v,0";
    /* An emulated level's vectors may be wider than any register. */
    if (!arm && (!has_avx2(b) || (b->target->emulated && b->target->level->lanes > 8)))
        return x;
    cg_type vector = LLVMTypeOf(x), type = LLVMFunctionType(vector, &vector, 1, false);
    cg_value nothing = LLVMGetInlineAsm(type, "", 0, in_place, strlen(in_place), true, false,
                                        LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(b->ir, type, nothing, &x, 1, "");
}

cg_value cg_accumulate(cg_builder *b, cg_value sum, cg_value x)
{
    return cg_pin(b, cg_add(b, sum, x));
}

cg_value cg_broadcast(cg_builder *b, cg_value pointer, int lanes)
{
    return cg_splat(b, cg_load(b, b->i32, pointer), lanes);
}

void cg_source_rows(cg_builder *b, cg_value first, int count, cg_value *rows)
{
    cg_value source = CG_TILE(b, pointer, source), pitch = CG_TILE(b, i64, source_pitch);
    cg_value last = cg_sub(b, CG_TILE(b, i64, rows), cg_i64(b, 1));
    for (int i = 0; i < count; i++) {
        cg_value index = cg_add(b, first, cg_i64(b, i));
        index = cg_intrinsic(b, "llvm.smin", CG_TYPES(b->i64), CG_ARGS(index, last));
        rows[i] = cg_offset(b, source, cg_mul(b, index, pitch));
    }
}
