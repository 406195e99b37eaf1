/* The fast Walsh-Hadamard transform of 64 floats, for runtime/drivers/hadamard.c. Each of six
 * butterfly rounds turns pairs (a, b) into (a + b, a - b), and the block stays in registers
 * throughout. With AVX-512 a block is four vectors: four rounds mix lanes, two mix vectors, and a
 * factor of 1 / 8 ends it. */
#include "codegen/cpu/tiles/tiles.h"

enum { BLOCK = RT_HADAMARD_BLOCK };

/* A butterfly round between lanes that are `half` apart. A product with 1 or -1 is exact, so it may
 * be fused or not. */
static cg_value mix_lanes(cg_builder *b, cg_value x, int half)
{
    int partners[BLOCK];
    cg_value signs[BLOCK];
    for (int i = 0; i < cg_width(x); i++) {
        partners[i] = i ^ half;
        signs[i] = LLVMConstReal(b->f32, i & half ? -1 : 1);
    }
    cg_value partner = cg_shuffle(b, x, x, partners, cg_width(x));
    return cg_intrinsic(b, "llvm.fmuladd", CG_TYPES(LLVMTypeOf(x)),
                        CG_ARGS(x, LLVMConstVector(signs, (unsigned)cg_width(x)), partner));
}

/* A butterfly round between vectors that are `half` apart. */
static void mix_vectors(cg_builder *b, cg_value *x, int count, int half)
{
    for (int i = 0; i < count; i++) {
        if (i & half)
            continue;
        cg_value left = x[i], right = x[i + half];
        x[i] = LLVMBuildFAdd(b->ir, left, right, "");
        x[i + half] = LLVMBuildFSub(b->ir, left, right, "");
    }
}

static void transform_block(cg_builder *b, cg_value source, cg_value target)
{
    int lanes = b->target->level->lanes, count = BLOCK / lanes;
    int64_t bytes = lanes * (int64_t)sizeof(float);
    cg_value x[BLOCK] = {0};
    for (int i = 0; i < count; i++) {
        x[i] = cg_load(b, cg_vector(b->f32, lanes), cg_offset_by(b, source, i * bytes));
        for (int half = 1; half < lanes; half *= 2)
            x[i] = mix_lanes(b, x[i], half);
    }
    for (int half = 1; half < count; half *= 2)
        mix_vectors(b, x, count, half);
    cg_value factor = cg_splat(b, LLVMConstReal(b->f32, 1.0 / RT_HADAMARD_ROOT), lanes);
    for (int i = 0; i < count; i++) {
        cg_value y = LLVMBuildFMul(b->ir, x[i], factor, "");
        cg_store(b, y, cg_offset_by(b, target, i * bytes));
    }
}

rt_scheme cg_emit_hadamard(cg_builder *b)
{
    rt_scheme scheme = {.name = "hadamard", .multiply = {cg_begin_tile(b, "hadamard.transform")}};
    cg_value rows = CG_TILE(b, i64, rows);
    cg_value bytes = cg_scale(b, CG_TILE(b, i64, depth), sizeof(float));
    CG_FOR (b, row, cg_i64(b, 0), rows, 1) {
        cg_value source = CG_TILE(b, pointer, source), target = CG_TILE(b, pointer, target);
        source = cg_offset(b, source, cg_mul(b, row.index, CG_TILE(b, i64, source_pitch)));
        target = cg_offset(b, target, cg_mul(b, row.index, bytes));
        CG_FOR (b, at, cg_i64(b, 0), bytes, BLOCK * sizeof(float)) {
            cg_value block = cg_offset(b, source, at.index);
            transform_block(b, block, cg_offset(b, target, at.index));
        }
    }
    cg_return(b, NULL);
    return scheme;
}
