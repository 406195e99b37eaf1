/* The instructions that the integer microkernels are made of. Each multiplies narrow lanes and adds
 * neighbours: vpmaddwd makes (1, 2) and (3, 4) into 11, in one 32-bit lane. */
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

/* Emits what vpdpbusd or vpdpwssd does, in plain IR. Each operand has `bits` bits. */
static cg_value emulate_products(cg_builder *b, cg_value sum, cg_value x, cg_value weights,
                                 int bits)
{
    cg_type type = LLVMTypeOf(sum);
    cg_value top = cg_int(type, 32 - bits);
    x = cg_bitcast(b, x, type);
    weights = cg_bitcast(b, weights, type);
    for (int shift = 0; shift < 32; shift += bits) {
        cg_value up = cg_int(type, shift), input = LLVMBuildShl(b->ir, x, up, "");
        input = LLVMBuildBinOp(b->ir, bits == 8 ? LLVMLShr : LLVMAShr, input, top, "");
        cg_value weight = LLVMBuildAShr(b->ir, LLVMBuildShl(b->ir, weights, up, ""), top, "");
        sum = cg_add(b, sum, cg_mul(b, input, weight));
    }
    return sum;
}

static cg_value add_by_vnni(cg_builder *b, cg_value sum, cg_value x, cg_value weights, int bits)
{
    if (b->target->emulated)
        return emulate_products(b, sum, x, weights, bits);
    const char *name = ir_format(b->arena, "llvm.x86.avx512.%s.%d",
                                 bits == 8 ? "vpdpbusd" : "vpdpwssd", 32 * cg_width(sum));
    return cg_intrinsic(b, name, NULL, 0, CG_ARGS(sum, x, weights));
}

cg_value cg_add_quad_products(cg_builder *b, cg_value sum, cg_value codes, cg_value weights)
{
    return add_by_vnni(b, sum, codes, weights, 8);
}

cg_value cg_add_short_products(cg_builder *b, cg_value sum, cg_value x, cg_value y)
{
    return cg_has_vnni(b->target->level) ? add_by_vnni(b, sum, x, y, 16)
                                         : cg_accumulate(b, sum, cg_multiply_shorts(b, x, y));
}

cg_value cg_pin(cg_builder *b, cg_value x)
{
    bool arm = cg_is_arm(b->target->level);
    const char *in_place = LLVMTypeOf(x) == b->pointer ? "=r,0" : arm ? "=w,0" : "=v,0";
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

void cg_emit_doubling(cg_builder *b, void (*rewrite)(cg_builder *b, cg_value bytes, cg_value to))
{
    cg_value source = CG_TILE(b, pointer, source), source_pitch = CG_TILE(b, i64, source_pitch);
    cg_value target = CG_TILE(b, pointer, target), target_pitch = CG_TILE(b, i64, target_pitch);
    cg_value rows = CG_TILE(b, i64, rows), depth = CG_TILE(b, i64, depth);
    CG_FOR (b, row, cg_i64(b, 0), rows, 1) {
        cg_value from = cg_offset(b, source, cg_mul(b, row.index, source_pitch));
        cg_value to = cg_offset(b, target, cg_mul(b, row.index, target_pitch));
        CG_FOR (b, k, cg_i64(b, 0), depth, RT_DEPTH_UNIT) {
            cg_value bytes =
                cg_load(b, cg_vector(b->i8, RT_DEPTH_UNIT), cg_offset(b, from, k.index));
            rewrite(b, bytes, cg_offset(b, to, cg_scale(b, k.index, 2)));
        }
    }
}
