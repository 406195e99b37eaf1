/* What attention's quantizers and softmax share. Each of their float operations is one of
 * expand_attend in ir/ops/attention.c.
 *
 * They take 16 rows at a time. A row's sum or maximum starts as 16 partial results, and folding 16
 * such vectors together leaves one, with a lane for each row. That takes 3 instructions for each
 * row in place of 8, and one division then serves them all. */
#ifndef QCC_CODEGEN_CPU_TILES_ATTENTION_VECTORS_H
#define QCC_CODEGEN_CPU_TILES_ATTENTION_VECTORS_H

#include "codegen/cpu/memory.h"
#include "codegen/cpu/tiles/tiles.h"
#include "codegen/formula/primitives.h"
#include "ir/ops/attention.h"

enum { LANES = IR_LANES, VECTOR_SIZE = LANES * sizeof(float) };

/* ---- Vectors of floats ---- */

static inline cg_type floats(const cg_builder *b)
{
    return cg_vector(b->f32, LANES);
}

static inline cg_value real(cg_builder *b, double number)
{
    return cg_splat(b, LLVMConstReal(b->f32, number), LANES);
}

static inline cg_value apply(cg_builder *b, ir_primitive primitive, cg_value x, cg_value y)
{
    return cg_primitive(b, primitive, QCC_F32, QCC_F32, (const cg_value[3]){x, y});
}

static inline cg_value fused(cg_builder *b, cg_value x, cg_value factor, cg_value addend)
{
    return cg_primitive(b, IR_FMA, QCC_F32, QCC_F32, (const cg_value[]){x, factor, addend});
}

static inline cg_value rounded(cg_builder *b, cg_value x)
{
    return cg_primitive(b, IR_ROUND_TO_I32, QCC_I32, QCC_F32, &x);
}

static inline void store_codes(cg_builder *b, cg_value codes, cg_value to)
{
    cg_store(b, LLVMBuildTrunc(b->ir, codes, cg_vector(b->i16, LANES), ""), to);
}

static inline cg_value word_at(cg_builder *b, cg_value words, cg_value index)
{
    return cg_element_at(b, words, QCC_F32, index);
}

/* A row's entry of the array `words`, in every lane. */
static inline cg_value spread(cg_builder *b, cg_type type, cg_value words, cg_value row)
{
    return cg_splat(b, cg_load(b, type, word_at(b, words, row)), LANES);
}

/* ---- A vector of partial results for each row ---- */

static inline cg_value new_vectors(cg_builder *b, int count)
{
    return LLVMBuildAlloca(b->entry, LLVMArrayType2(floats(b), (uint64_t)count), "");
}

static inline void set_vector(cg_builder *b, cg_value vectors, cg_value row, cg_value x)
{
    cg_store(b, x, cg_offset(b, vectors, cg_scale(b, row, VECTOR_SIZE)));
}

/* Folds `count` rows from `first` on, into a vector in which each has LANES / count lanes. */
static inline cg_value fold(cg_builder *b, ir_primitive how, cg_value partials, int64_t first,
                            int count)
{
    if (count == 1)
        return cg_load(b, floats(b), cg_offset_by(b, partials, first * VECTOR_SIZE));
    cg_value x = fold(b, how, partials, first, count / 2);
    cg_value y = fold(b, how, partials, first + count / 2, count / 2);
    int half = LANES / count, lower[LANES], upper[LANES];
    for (int i = 0; i < LANES; i++) {
        lower[i] = i / half * 2 * half + i % half;
        upper[i] = lower[i] + half;
    }
    cg_value lows = cg_shuffle(b, x, y, lower, LANES);
    return apply(b, how, lows, cg_shuffle(b, x, y, upper, LANES));
}

static inline cg_value fold_rows(cg_builder *b, ir_primitive how, cg_value partials)
{
    return fold(b, how, partials, 0, RT_TOKENS);
}

#endif
