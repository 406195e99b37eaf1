/* Reductions along a row, in the order that ir/formula/formula.h defines. */
#include "codegen/cpu/emitter.h"
#include "codegen/formula/primitives.h"

void cg_begin_reduction(cg_emitter *e, ir_term term)
{
    const ir_term_def *def = cg_def_of(e, term);
    e->totals[term] = cg_sum_new(e->b, cg_splat(e->b, e->scalars[def->in[1]], CG_WIDTH),
                                 cg_is_long_reduction(def, cg_column_count(e)));
    if (!cg_is_float_extreme(def))
        return;
    cg_type bits = cg_vector(def->dtype == QCC_F32 ? e->b->i32 : e->b->i64, CG_WIDTH);
    e->ordered[def->in[0]] = cg_var_new(e->b, cg_int(bits, -1));
    e->signs[term] = cg_var_new(e->b, cg_int(bits, def->integer == IR_MINIMUM ? 0 : -1));
}

/* A comparison cannot tell -0 from +0, so the sign is gathered apart: a minimum is negative if any
 * element is, and a maximum if all are. Only the top bit of `signs` counts. */
static void gather_signs(cg_emitter *e, ir_term term, const cg_value *x, int count)
{
    LLVMOpcode join = cg_def_of(e, term)->integer == IR_MINIMUM ? LLVMOr : LLVMAnd;
    cg_value signs = cg_get(e->b, e->signs[term]);
    for (int i = 0; i < count; i++)
        signs =
            LLVMBuildBinOp(e->b->ir, join, signs, cg_bitcast(e->b, x[i], LLVMTypeOf(signs)), "");
    cg_set(e->b, e->signs[term], signs);
}

/* One comparison finds a NaN in either of two vectors. */
static void gather_nans(cg_builder *b, cg_var ordered, const cg_value *x, int count)
{
    cg_value all = NULL;
    for (int i = 0; i < count; i += 2) {
        cg_value both = LLVMBuildFCmp(b->ir, LLVMRealORD, x[i], x[i + 1 < count ? i + 1 : i], "");
        all = all ? LLVMBuildAnd(b->ir, all, both, "") : both;
    }
    cg_set(b, ordered, cg_select(b, all, cg_get(b, ordered), LLVMConstNull(ordered.type)));
}

void cg_reduce_chunk(cg_emitter *e, ir_term term, const cg_chunk *chunk)
{
    cg_builder *b = e->b;
    const ir_term_def *def = cg_def_of(e, term);
    cg_value x[CG_MOST_STRETCHES];
    int count = chunk->count;
    cg_interleave(e, def->in[0], chunk);
    for (int i = 0; i < count; i++) {
        const cg_stretch *at = &chunk->items[i];
        x[i] = cg_value_of(e, def->in[0], at);
        if (at->mask)
            x[i] = cg_select(b, at->mask, x[i], cg_value_of(e, def->in[1], at));
    }
    if (cg_is_float_extreme(def)) {
        gather_signs(e, term, x, count);
        gather_nans(b, e->ordered[def->in[0]], x, count);
        /* A minimum or maximum may take any order, so the total waits for only one operation in
         * each turn. */
        for (; count > 1; count--)
            x[0] = cg_combine(b, def, x[0], x[count - 1]);
    }
    cg_var total = e->totals[term].span;
    for (int i = 0; i < count; i++)
        cg_set(b, total, cg_combine(b, def, cg_get(b, total), x[i]));
}

/* Turns the bits of a float into an integer that sorts in the same order, or back. */
static cg_value flip_negatives(cg_builder *b, cg_value bits, int width)
{
    cg_type type = LLVMTypeOf(bits);
    cg_value negative = LLVMBuildAShr(b->ir, bits, cg_int(type, width - 1), "");
    return LLVMBuildXor(b->ir, bits, LLVMBuildLShr(b->ir, negative, cg_int(type, 1), ""), "");
}

/* Reduces the lanes of a float minimum or maximum. Each lane gets its sign, and becomes an integer
 * that sorts alike. A lane that has met NaN becomes the most extreme integer, which as a float is
 * NaN too. */
static cg_value finish_extreme(cg_emitter *e, ir_term term, cg_value totals)
{
    cg_builder *b = e->b;
    const ir_term_def *def = cg_def_of(e, term);
    bool is_minimum = def->integer == IR_MINIMUM;
    int width = def->dtype == QCC_F32 ? 32 : 64;
    cg_value signs = cg_bitcast(b, cg_get(b, e->signs[term]), LLVMTypeOf(totals));
    totals = cg_intrinsic(b, "llvm.copysign", CG_TYPES(LLVMTypeOf(totals)), CG_ARGS(totals, signs));
    cg_value ordered = cg_get(b, e->ordered[def->in[0]]);
    cg_type type = LLVMTypeOf(ordered);
    cg_value keys = flip_negatives(b, cg_bitcast(b, totals, type), width);
    int64_t highest = INT64_MAX >> (64 - width);
    keys = cg_select(b, cg_compare(b, LLVMIntSLT, ordered, LLVMConstNull(type)), keys,
                     cg_int(type, is_minimum ? ~highest : highest));
    cg_value key =
        cg_intrinsic(b, is_minimum ? "llvm.vector.reduce.smin" : "llvm.vector.reduce.smax",
                     CG_TYPES(type), CG_ARGS(keys));
    return cg_bitcast(b, flip_negatives(b, key, width), cg_scalar_type(b, def->dtype));
}

cg_value cg_end_reduction(cg_emitter *e, ir_term term)
{
    cg_builder *b = e->b;
    const ir_term_def *def = cg_def_of(e, term);
    cg_value total = cg_sum_total(b, e->totals[term]);
    if (cg_is_float_extreme(def))
        return finish_extreme(e, term, total);
    for (int half = CG_WIDTH / 2; half > 0; half /= 2) {
        cg_value low = cg_lanes(b, total, 0, 1, half);
        total = cg_combine(b, def, low, cg_lanes(b, total, half, 1, half));
    }
    return LLVMBuildExtractElement(b->ir, total, cg_i64(b, 0), "");
}
