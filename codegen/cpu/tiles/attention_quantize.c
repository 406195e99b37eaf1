/* Quantizes attention's queries, keys and values to 16-bit codes, for runtime/drivers/attention.h.
 * Each vector is scaled to a fixed Euclidean length, so no dot product of codes can overflow. A key
 * (3, 4) has the length 5, and becomes 0.6 and 0.8 times IR_CODE_NORM. */
#include "codegen/cpu/tiles/attention_vectors.h"

#define QUANTIZING(b, type, field) CG_FIELD(b, type, cg_param(b, 0), rt_quantizing, field)

typedef struct quantizer {
    cg_builder *b;
    int width;
    cg_value source, pitch, last_row;
    cg_value factors;
} quantizer;

static cg_value row_at(const quantizer *q, cg_value row)
{
    row = cg_intrinsic(q->b, "llvm.smin", CG_TYPES(q->b->i64), CG_ARGS(row, q->last_row));
    return cg_offset(q->b, q->source, cg_mul(q->b, row, q->pitch));
}

/* 16 floats of a row from `first` on, with zeros past the end of the row. */
static cg_value elements_at(const quantizer *q, cg_value row, int64_t first)
{
    cg_builder *b = q->b;
    cg_span span = {.dtype = QCC_F32,
                    .width = LANES,
                    .first = cg_offset_by(b, row, first * (int64_t)sizeof(float))};
    if (first + LANES <= q->width)
        return cg_read(b, span);
    cg_value count = cg_splat(b, cg_i64(b, q->width - first), LANES);
    span.mask = cg_compare(b, LLVMIntSLT, cg_lane_numbers(b, LANES), count);
    return cg_select(b, span.mask, cg_read(b, span), real(b, 0));
}

/* Writes each row's scale, and keeps the factors that turn its floats into codes. */
static quantizer measure_rows(cg_builder *b, int width, double norm)
{
    quantizer q = {.b = b, .width = width, .factors = new_vectors(b, 1)};
    q.source = QUANTIZING(b, pointer, source);
    q.pitch = QUANTIZING(b, i64, source_pitch);
    q.last_row = cg_sub(b, QUANTIZING(b, i64, count), cg_i64(b, 1));
    cg_value partials = new_vectors(b, RT_TOKENS);
    CG_FOR (b, row, cg_i64(b, 0), cg_i64(b, RT_TOKENS), 1) {
        cg_value start = row_at(&q, row.index), sum = NULL;
        for (int first = 0; first < width; first += LANES) {
            cg_value x = elements_at(&q, start, first), square = apply(b, IR_MUL, x, x);
            sum = sum ? apply(b, IR_ADD, sum, square) : square;
        }
        set_vector(b, partials, row.index, sum);
    }
    cg_value squares = apply(b, IR_ADD, fold_rows(b, IR_ADD, partials), real(b, IR_LEAST_SQUARES));
    cg_value factors = apply(b, IR_DIV, real(b, norm), apply(b, IR_SQRT, squares, NULL));
    cg_store(b, factors, q.factors);
    cg_value scales = apply(b, IR_MUL, squares, factors);
    scales = apply(b, IR_MUL, scales, real(b, 1 / norm / norm));
    cg_store(b, scales, QUANTIZING(b, pointer, scales));
    return q;
}

/* 16 codes of a row. They need no clamp, since a row with codes out of range has a scale of NaN. */
static cg_value codes_at(const quantizer *q, cg_value row, int first)
{
    cg_builder *b = q->b;
    if (first >= q->width)
        return LLVMConstNull(cg_vector(b->i32, LANES));
    cg_value x = elements_at(q, row_at(q, row), first);
    return rounded(b, apply(b, IR_MUL, x, spread(b, b->f32, q->factors, row)));
}

static void quantize_rows(cg_builder *b, int width, double norm)
{
    quantizer q = measure_rows(b, width, norm);
    int64_t padded = rt_round_up(width, RT_HEAD_UNIT), size = sizeof(int16_t);
    cg_value codes = QUANTIZING(b, pointer, codes);
    CG_FOR (b, row, cg_i64(b, 0), cg_i64(b, RT_TOKENS), 1) {
        cg_value to = cg_offset(b, codes, cg_scale(b, row.index, padded * size));
        for (int first = 0; first < padded; first += LANES) {
            cg_value x = codes_at(&q, row.index, first);
            store_codes(b, x, cg_offset_by(b, to, first * size));
        }
    }
}

void cg_emit_quantize_keys(cg_builder *b, int width)
{
    quantize_rows(b, width, IR_CODE_NORM);
}

void cg_emit_quantize_value_rows(cg_builder *b, int width)
{
    quantize_rows(b, width, IR_VALUE_NORM);
}

void cg_emit_quantize_values(cg_builder *b, int width)
{
    quantizer q = measure_rows(b, width, IR_VALUE_NORM);
    cg_type words = cg_vector(b->i32, LANES);
    cg_value codes = QUANTIZING(b, pointer, codes), pitch = QUANTIZING(b, i64, panel_pitch);
    CG_FOR (b, row, cg_i64(b, 0), cg_i64(b, RT_TOKENS), 2) {
        cg_value line = cg_offset(b, codes, cg_scale(b, row.index, VECTOR_SIZE / 2));
        for (int first = 0; first < width; first += LANES, line = cg_offset(b, line, pitch)) {
            cg_value even = codes_at(&q, row.index, first);
            cg_value odd = codes_at(&q, cg_add(b, row.index, cg_i64(b, 1)), first);
            even = LLVMBuildAnd(b->ir, even, cg_int(words, UINT16_MAX), "");
            odd = LLVMBuildShl(b->ir, odd, cg_int(words, 16), "");
            cg_store(b, LLVMBuildOr(b->ir, even, odd, ""), line);
        }
    }
}
