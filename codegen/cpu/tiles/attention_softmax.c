/* The softmax of integer attention, and the scaling of its result; see runtime/drivers/attention.h.
 * Three passes along each row turn integer sums into scores, scores into weights, and weights into
 * 16-bit codes. Scores of (1, 3) become the weights (0.135, 1), each times its value's scale. The
 * division by their total of 1.135 is left to the scale of the result. */
#include "codegen/cpu/tiles/attention_vectors.h"
#include "codegen/formula/sums.h"
#include "ir/formula/math.h"

#include <float.h>
#include <math.h>

/* Rows that share a loop, so that one row's instructions hide the other's latency. */
enum { TOGETHER = 2 };

/* ---- The softmax ---- */

#define WEIGHING(b, type, field) CG_FIELD(b, type, cg_param(b, 0), rt_weighing, field)
#define QUERIES(b, field) \
    cg_offset_by(b, WEIGHING(b, pointer, queries), offsetof(rt_queries, field))

typedef struct row {
    cg_value index;
    cg_value sums, bias, codes; /* Each points at the row's key 0. */
    cg_value number; /* The row's scale, best score or factor, by the pass; in every lane. */
} row;

static void locate_rows(cg_builder *b, cg_value first, cg_value numbers, row rows[TOGETHER])
{
    for (int i = 0; i < TOGETHER; i++) {
        cg_value index = cg_add(b, first, cg_i64(b, i));
        cg_value start = cg_mul(b, index, WEIGHING(b, i64, pitch));
        rows[i] = (row){.index = index, .number = spread(b, b->f32, numbers, index)};
        rows[i].sums = word_at(b, WEIGHING(b, pointer, sums), start);
        rows[i].bias = word_at(b, WEIGHING(b, pointer, bias), start);
        cg_value codes = WEIGHING(b, pointer, codes);
        rows[i].codes = cg_offset(b, codes, cg_scale(b, start, sizeof(int16_t)));
    }
}

/* Adds the bias, and gives -inf to the keys out of range. */
static cg_value restrict_scores(cg_builder *b, const row *r, cg_value key, cg_value scores)
{
    cg_type words = cg_vector(b->i32, LANES);
    cg_value is_biased = cg_compare(
        b, LLVMIntNE, spread(b, b->i32, QUERIES(b, is_biased), r->index), LLVMConstNull(words));
    cg_value bias = cg_load(b, floats(b), word_at(b, r->bias, key));
    scores = apply(b, IR_ADD, scores, cg_select(b, is_biased, bias, real(b, 0)));
    cg_value keys = cg_splat(b, LLVMBuildTrunc(b->ir, key, b->i32, ""), LANES);
    keys = cg_add(b, keys, LLVMBuildTrunc(b->ir, cg_lane_numbers(b, LANES), words, ""));
    cg_value first = spread(b, b->i32, QUERIES(b, first_key), r->index);
    cg_value has_begun = cg_compare(b, LLVMIntSGE, keys, first);
    cg_value end = spread(b, b->i32, QUERIES(b, end_key), r->index);
    cg_value is_seen = LLVMBuildAnd(b->ir, has_begun, cg_compare(b, LLVMIntSLT, keys, end), "");
    return cg_select(b, is_seen, scores, real(b, -INFINITY));
}

/* Emits the formula of the op `tanh`, which has nothing but numbers and arithmetic. */
static cg_value hyperbolic_tangent(cg_builder *b, cg_value x)
{
    ir_formula f = ir_formula_new(NULL, b->arena);
    ir_term input = ir_real(&f, QCC_F32, NAN), result = ir_tanh(&f, input);
    cg_value *values = IR_ARRAY(b->arena, cg_value, f.terms.count);
    values[input] = x;
    for (ir_term term = input + 1; term <= result; term++) {
        const ir_term_def *def = &f.terms.items[term];
        cg_value operands[3] = {0};
        for (int i = 0; i < def->count; i++)
            operands[i] = values[def->in[i]];
        values[term] = def->count
                           ? cg_primitive(b, def->primitive, def->dtype,
                                          ir_term_dtype(&f, def->in[def->count - 1]), operands)
                           : cg_splat(b, cg_number(b, def), LANES);
    }
    return values[result];
}

/* Turns sums into scores for the keys from `begin` to `end`. `cap` may be NULL. The maximum may
 * miss a NaN, which still reaches the sum of the weights. */
static void score_keys(cg_builder *b, const row *rows, const cg_var *best, cg_value cap,
                       cg_value begin, cg_value end, bool is_plain)
{
    cg_value key_scales = WEIGHING(b, pointer, key_scales);
    CG_FOR (b, key, begin, end, LANES) {
        cg_value scales = cg_load(b, floats(b), word_at(b, key_scales, key.index));
        for (int i = 0; i < TOGETHER; i++) {
            cg_value place = word_at(b, rows[i].sums, key.index);
            cg_value x = cg_load(b, cg_vector(b->i32, LANES), place);
            x = apply(b, IR_MUL, LLVMBuildSIToFP(b->ir, x, floats(b), ""), scales);
            x = apply(b, IR_MUL, x, rows[i].number);
            x = cap ? apply(b, IR_MUL, hyperbolic_tangent(b, x), cap) : x;
            x = is_plain ? x : restrict_scores(b, &rows[i], key.index, x);
            cg_store(b, x, place);
            cg_set(b, best[i], apply(b, IR_MAX, x, cg_get(b, best[i])));
        }
    }
}

/* Room for each row's partial results. Rows that a short block lacks still go through the folds, so
 * they get zeros. */
static cg_value new_partials(cg_builder *b)
{
    cg_value partials = new_vectors(b, RT_TOKENS);
    CG_FOR (b, absent, WEIGHING(b, i64, rows), cg_i64(b, RT_TOKENS), 1)
        set_vector(b, partials, absent.index, real(b, 0));
    return partials;
}

/* Turns sums into scores. Returns the address of a vector with each row's best score. */
static cg_value emit_scores(cg_builder *b, cg_value cap)
{
    cg_value partials = new_partials(b), bests = new_vectors(b, 1);
    cg_value begin = WEIGHING(b, i64, begin), plain_begin = WEIGHING(b, i64, plain_begin);
    cg_value plain_end = WEIGHING(b, i64, plain_end), end = WEIGHING(b, i64, end);
    CG_FOR (b, first, cg_i64(b, 0), WEIGHING(b, i64, rows), TOGETHER) {
        row rows[TOGETHER];
        cg_var best[TOGETHER];
        locate_rows(b, first.index, QUERIES(b, score_scales), rows);
        for (int i = 0; i < TOGETHER; i++)
            best[i] = cg_var_new(b, real(b, -FLT_MAX));
        score_keys(b, rows, best, cap, begin, plain_begin, false);
        score_keys(b, rows, best, cap, plain_begin, plain_end, true);
        score_keys(b, rows, best, cap, plain_end, end, false);
        for (int i = 0; i < TOGETHER; i++)
            set_vector(b, partials, rows[i].index, cg_get(b, best[i]));
    }
    cg_store(b, fold_rows(b, IR_MAX, partials), bests);
    return bests;
}

/* exp(x), as the op `attend` defines it but without the clamp: the caller discards the results for
 * which that matters. */
static cg_value rough_exp(cg_builder *b, cg_value x)
{
    cg_type words = cg_vector(b->i32, LANES);
    cg_value log2e = real(b, M_LOG2E), shifter = real(b, IR_EXPONENT_SHIFTER);
    cg_value shifted = fused(b, x, log2e, shifter);
    cg_value rest = fused(b, x, log2e, apply(b, IR_SUB, shifter, shifted));
    cg_value y = real(b, ir_rough_power_of_two[0]);
    for (int i = 1; i < RT_COUNT(ir_rough_power_of_two); i++)
        y = fused(b, y, rest, real(b, ir_rough_power_of_two[i]));
    cg_value power = LLVMBuildShl(b->ir, cg_bitcast(b, shifted, words), cg_int(words, 23), "");
    return apply(b, IR_MUL, y, cg_bitcast(b, power, floats(b)));
}

/* What is gathered along a row: two sums, and then the greatest weight. */
enum { POWERS, WEIGHTS, SUM_COUNT, GREATEST = SUM_COUNT, GATHERED_COUNT };

static void weigh_keys(cg_builder *b, const row *r, cg_value key, cg_value value_scales,
                       const cg_sum sums[GATHERED_COUNT])
{
    cg_value place = word_at(b, r->sums, key), terms[SUM_COUNT];
    cg_value gaps = apply(b, IR_SUB, cg_load(b, floats(b), place), r->number);
    cg_value counts = LLVMBuildFCmp(b->ir, LLVMRealUGE, gaps, real(b, -IR_NEGLIGIBLE_GAP), "");
    terms[POWERS] = cg_select(b, counts, rough_exp(b, gaps), real(b, 0));
    terms[WEIGHTS] =
        cg_select(b, counts, apply(b, IR_MUL, terms[POWERS], value_scales), real(b, 0));
    cg_store(b, terms[WEIGHTS], place);
    for (int i = 0; i < SUM_COUNT; i++)
        cg_set(b, sums[i].span, apply(b, IR_ADD, cg_get(b, sums[i].span), terms[i]));
    cg_var greatest = sums[GREATEST].span;
    cg_set(b, greatest, apply(b, IR_MAX, terms[WEIGHTS], cg_get(b, greatest)));
}

#define EACH_SUM(r, s)                 \
    for (int r = 0; r < TOGETHER; r++) \
        for (int s = 0; s < GATHERED_COUNT; s++)

/* Turns scores into weights, and gathers each row's POWERS, WEIGHTS and GREATEST. */
static void emit_weights(cg_builder *b, cg_value bests, const cg_value partials[GATHERED_COUNT])
{
    cg_value begin = WEIGHING(b, i64, begin), end = WEIGHING(b, i64, end);
    cg_value value_scales = WEIGHING(b, pointer, value_scales);
    CG_FOR (b, first, cg_i64(b, 0), WEIGHING(b, i64, rows), TOGETHER) {
        row rows[TOGETHER];
        cg_sum sums[TOGETHER][GATHERED_COUNT];
        locate_rows(b, first.index, bests, rows);
        EACH_SUM(r, s)
        sums[r][s] = cg_sum_new(b, real(b, 0), s < SUM_COUNT);
        CG_FOR (b, span, LLVMBuildAnd(b->ir, begin, cg_i64(b, -IR_ROW_SPAN), ""), end,
                IR_ROW_SPAN) {
            cg_value next = cg_add(b, span.index, cg_i64(b, IR_ROW_SPAN));
            cg_value from =
                cg_intrinsic(b, "llvm.smax", CG_TYPES(b->i64), CG_ARGS(span.index, begin));
            cg_value to = cg_intrinsic(b, "llvm.smin", CG_TYPES(b->i64), CG_ARGS(next, end));
            CG_FOR (b, key, from, to, LANES) {
                cg_value scales = cg_load(b, floats(b), word_at(b, value_scales, key.index));
                for (int r = 0; r < TOGETHER; r++)
                    weigh_keys(b, &rows[r], key.index, scales, sums[r]);
            }
            CG_IF (b, cg_compare(b, LLVMIntSLT, next, end))
                EACH_SUM(r, s)
            cg_end_span(b, sums[r][s]);
        }
        CG_IF (b, cg_compare(b, LLVMIntSGT, end, cg_i64(b, IR_ROW_SPAN)))
            EACH_SUM(r, s)
        cg_set(b, sums[r][s].span, cg_sum_total(b, sums[r][s]));
        EACH_SUM(r, s)
        set_vector(b, partials[s], rows[r].index, cg_get(b, sums[r][s].span));
    }
}

/* Writes the scales of the results. Returns the address of the factors that turn weights into
 * codes. */
static cg_value emit_factors(cg_builder *b, const cg_value partials[GATHERED_COUNT])
{
    cg_value norm = real(b, IR_CODE_NORM), factors = new_vectors(b, 1);
    cg_value total = apply(b, IR_MAX, fold_rows(b, IR_ADD, partials[POWERS]), real(b, 0.5));
    cg_value share = fold_rows(b, IR_ADD, partials[WEIGHTS]);
    share = apply(b, IR_MUL, share, real(b, 1.0 / IR_MOST_WEIGHT));
    /* NaN if `share` is. */
    cg_value top = apply(b, IR_MAX, fold_rows(b, IR_MAX, partials[GREATEST]), share);
    top = apply(b, IR_ADD, top, real(b, IR_LEAST_WEIGHTS));
    cg_store(b, apply(b, IR_DIV, norm, top), factors);
    cg_value scales = apply(b, IR_DIV, top, apply(b, IR_MUL, total, norm));
    cg_store(b, scales, QUERIES(b, result_scales));
    return factors;
}

static cg_value dither_table(cg_builder *b)
{
    cg_value offsets[IR_DITHER_PERIOD];
    for (int i = 0; i < IR_DITHER_PERIOD; i++)
        offsets[i] = LLVMConstReal(b->f32, ir_dither(i));
    return cg_in_memory(b, LLVMConstArray2(b->f32, offsets, IR_DITHER_PERIOD));
}

static void emit_codes(cg_builder *b, cg_value factors)
{
    cg_value begin = WEIGHING(b, i64, begin), end = WEIGHING(b, i64, end), table = dither_table(b);
    CG_FOR (b, first, cg_i64(b, 0), WEIGHING(b, i64, rows), TOGETHER) {
        row rows[TOGETHER];
        locate_rows(b, first.index, factors, rows);
        CG_FOR (b, key, begin, end, LANES) {
            cg_value phase = LLVMBuildAnd(b->ir, key.index, cg_i64(b, IR_DITHER_PERIOD - 1), "");
            cg_value offsets = cg_load(b, floats(b), word_at(b, table, phase));
            for (const row *r = rows; r < rows + TOGETHER; r++) {
                cg_value x = cg_load(b, floats(b), word_at(b, r->sums, key.index));
                x = rounded(b, fused(b, x, r->number, offsets));
                store_codes(b, x, cg_offset(b, r->codes, cg_scale(b, key.index, sizeof(int16_t))));
            }
        }
    }
}

void cg_emit_weigh(cg_builder *b, int has_cap)
{
    cg_value cap = has_cap ? spread(b, b->f32, WEIGHING(b, pointer, cap), cg_i64(b, 0)) : NULL;
    cg_value bests = emit_scores(b, cap), partials[GATHERED_COUNT];
    for (int i = 0; i < GATHERED_COUNT; i++)
        partials[i] = new_partials(b);
    emit_weights(b, bests, partials);
    emit_codes(b, emit_factors(b, partials));
}

/* ---- The result ---- */

void cg_emit_rescale(cg_builder *b, int width)
{
    int64_t padded = rt_round_up(width, LANES);
    cg_value sums = WEIGHING(b, pointer, sums), scales = QUERIES(b, result_scales);
    CG_FOR (b, query, cg_i64(b, 0), WEIGHING(b, i64, rows), 1) {
        cg_value scale = spread(b, b->f32, scales, query.index);
        cg_value start = word_at(b, sums, cg_scale(b, query.index, padded));
        for (int64_t first = 0; first < padded; first += LANES) {
            cg_value place = word_at(b, start, cg_i64(b, first));
            cg_value x = cg_load(b, cg_vector(b->i32, LANES), place);
            cg_store(b, apply(b, IR_MUL, LLVMBuildSIToFP(b->ir, x, floats(b), ""), scale), place);
        }
    }
}
