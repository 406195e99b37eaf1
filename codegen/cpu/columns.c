/* The loops of a kernel along one row: whole chunks of vectors, and then one masked vector for what
 * is left, so that every element meets the same instructions. In chunks of four vectors, a row of
 * 150 columns is two turns of 64, and a last chunk of one whole vector and one of 6 lanes. */
#include "codegen/cpu/emitter.h"
#include "codegen/formula/primitives.h"

/* Chunks of several vectors repay their time to compile in a pass of about this many
 * instructions. */
enum { LEAST_CHUNKED_COST = 12, MOST_CHUNKED_COST = 48 };

/* ---- One chunk ---- */

cg_value *cg_no_values(const cg_emitter *e)
{
    return IR_ARRAY(e->b->arena, cg_value, e->k->formula.terms.count);
}

static cg_chunk chunk_at(cg_emitter *e, cg_value column, int count, cg_value mask)
{
    cg_chunk chunk = {count};
    for (int64_t i = 0; i < count; i++)
        chunk.items[i] = (cg_stretch){.column = cg_add(e->b, column, cg_i64(e->b, i * CG_WIDTH)),
                                      .mask = i + 1 == count ? mask : NULL,
                                      .values = cg_no_values(e)};
    return chunk;
}

static void write_chunk(cg_emitter *e, int access, const cg_chunk *chunk)
{
    const cg_access *a = &e->k->accesses.items[access];
    cg_value mask = chunk->items[chunk->count - 1].mask;
    if (cg_packs_codes(e, a) && (!mask || cg_known_prefix(e->b, mask))) {
        cg_write_codes(e, access, chunk);
        return;
    }
    cg_interleave(e, a->term, chunk);
    IR_EACH_ITEM (at, *chunk) {
        cg_value value = cg_value_of(e, a->term, at);
        cg_write(e->b, cg_span_of(e, access, at), value);
    }
}

/* The hardware stops prefetching while rows go through their later passes, and does not follow rows
 * that are parts of longer ones. So the first pass prefetches the next rows. */
static void fetch_next_rows(cg_emitter *e, const cg_chunk *chunk)
{
    int down = cg_last_axis(e) - 1;
    for (int i = 0; down >= 0 && i < e->k->accesses.count; i++) {
        const cg_access *a = &e->k->accesses.items[i];
        if (a->writes || !cg_follows_domain(e->k, a) || cg_def_of(e, a->term)->dtype != QCC_F32 ||
            ir_dim_is(a->view.strides[down], 0) || !ir_dim_is(a->view.strides[down + 1], 1))
            continue;
        int64_t rows = rt_rows_together(cg_column_count(e)->high);
        cg_value ahead =
            cg_scale(e->b, cg_size_of(e, a->view.strides[down]), rows * (int64_t)sizeof(float));
        for (int j = 0; j < chunk->count; j++)
            cg_prefetch_far(e->b, cg_offset(e->b, cg_span_of(e, i, &chunk->items[j]).first, ahead));
    }
}

void cg_emit_chunk(cg_emitter *e, const cg_chunk *chunk)
{
    if (e->k->reduces && e->pass == 0)
        fetch_next_rows(e, chunk);
    for (ir_term term = 0; term < e->k->formula.terms.count; term++) {
        const cg_term_schedule *scheduled = &e->k->schedule[term];
        if (cg_is_reduced_in(e->k, term, e->pass))
            cg_reduce_chunk(e, term, chunk);
        if (scheduled->spill < 0 || scheduled->pass != e->pass)
            continue;
        cg_interleave(e, term, chunk);
        for (int i = 0; i < chunk->count; i++) {
            cg_value value = cg_value_of(e, term, &chunk->items[i]);
            cg_write(e->b, cg_spill_of(e, term, &chunk->items[i]), value);
        }
    }
    for (int i = 0; i < e->k->accesses.count; i++)
        if (cg_is_written_in(e->k, &e->k->accesses.items[i], e->pass, true))
            write_chunk(e, i, chunk);
}

static int pass_cost(const cg_emitter *e)
{
    int cost = 0;
    for (ir_term term = 0; term < e->k->formula.terms.count; term++)
        cost +=
            e->k->schedule[term].live && cg_varies(e, term) && e->k->schedule[term].pass == e->pass;
    return cost;
}

/* The stretches in a chunk. Four registers at a time pay where the kernel goes down columns, has a
 * long chain of instructions, finds a minimum or maximum, or packs four registers into one. */
static int chunk_length(const cg_emitter *e, bool goes_down)
{
    bool pays = goes_down || pass_cost(e) >= LEAST_CHUNKED_COST;
    for (ir_term term = 0; term < e->k->formula.terms.count; term++)
        pays |= cg_is_reduced_in(e->k, term, e->pass) && cg_is_float_extreme(cg_def_of(e, term));
    for (int i = 0; i < e->k->accesses.count; i++) {
        const cg_access *access = &e->k->accesses.items[i];
        pays |= cg_is_written_in(e->k, access, e->pass, true) && cg_packs_codes(e, access);
    }
    return pays && pass_cost(e) <= MOST_CHUNKED_COST ? 4 * e->b->target->level->lanes / CG_WIDTH
                                                     : 1;
}

/* ---- Along a row ---- */

/* Emits a loop over the whole chunks that fit between two columns. Returns the column at which they
 * end. */
static cg_value emit_whole_chunks(cg_emitter *e, cg_value begin, cg_value end, int length,
                                  cg_chunk_fn emit)
{
    int64_t columns = (int64_t)length * CG_WIDTH;
    if (cg_column_count(e)->high < columns)
        return begin;
    end = LLVMBuildAnd(e->b->ir, end, cg_i64(e->b, -columns), "");
    CG_FOR (e->b, column, begin, end, columns) {
        cg_chunk chunk = chunk_at(e, column.index, length, NULL);
        emit(e, &chunk);
    }
    return end;
}

static ir_dim columns_left(const cg_emitter *e, int length)
{
    ir_context *ctx = e->k->formula.ctx;
    return ir_dim_mod(ctx, cg_column_count(e), ir_dim_const(ctx, (int64_t)length * CG_WIDTH));
}

/* Emits one chunk for the end of the row, if the block reaches that far. The chunk has `length`
 * stretches. */
static void emit_last_chunk(cg_emitter *e, cg_value begin, int length, cg_chunk_fn emit)
{
    cg_builder *b = e->b;
    ir_dim rest = columns_left(e, 1);
    CG_IF (b, cg_compare(b, LLVMIntSLT, begin, e->column_end)) {
        cg_type narrow = cg_vector(b->i32, CG_WIDTH);
        cg_value count =
            LLVMBuildTrunc(b->ir, cg_splat(b, cg_size_of(e, rest), CG_WIDTH), narrow, "");
        cg_value lanes = LLVMBuildTrunc(b->ir, cg_lane_numbers(b, CG_WIDTH), narrow, "");
        cg_value mask = ir_dim_is(rest, 0) ? NULL : cg_compare(b, LLVMIntSLT, lanes, count);
        cg_chunk chunk = chunk_at(e, begin, length, mask);
        emit(e, &chunk);
    }
}

/* Emits the columns that are left after the last whole chunk of `length` stretches. */
static void emit_rest(cg_emitter *e, cg_value begin, int length, cg_chunk_fn emit)
{
    ir_dim rest = columns_left(e, length);
    if (ir_dim_is_const(rest)) {
        if (rest->constant)
            emit_last_chunk(e, begin, (int)rt_ceil_div(rest->constant, CG_WIDTH), emit);
    } else if (length > 1) {
        emit_rest(e, emit_whole_chunks(e, begin, e->column_end, 1, emit), 1, emit);
    } else {
        emit_last_chunk(e, begin, 1, emit);
    }
}

static void emit_columns(cg_emitter *e, int length, cg_chunk_fn emit)
{
    emit_rest(e, emit_whole_chunks(e, e->column_begin, e->column_end, length, emit), length, emit);
}

static void for_each_reduction(cg_emitter *e, void (*emit)(cg_emitter *e, ir_term term))
{
    for (ir_term term = 0; term < e->k->formula.terms.count; term++)
        if (cg_is_reduced_in(e->k, term, e->pass))
            emit(e, term);
}

static bool has_long_sum(const cg_emitter *e)
{
    for (ir_term term = 0; term < e->k->formula.terms.count; term++)
        if (cg_is_reduced_in(e->k, term, e->pass) && e->totals[term].earlier.type)
            return true;
    return false;
}

static void end_span(cg_emitter *e, ir_term term)
{
    cg_end_span(e->b, e->totals[term]);
}

/* Emits a row with long float sums: the whole chunks a span at a time, and then what is left. */
static void emit_spans(cg_emitter *e, int length)
{
    cg_builder *b = e->b;
    cg_value whole = LLVMBuildAnd(b->ir, e->column_end, cg_i64(b, -(int64_t)length * CG_WIDTH), "");
    CG_FOR (b, start, cg_i64(b, 0), whole, IR_ROW_SPAN) {
        cg_value end = cg_add(b, start.index, cg_i64(b, IR_ROW_SPAN));
        cg_value is_full = cg_compare(b, LLVMIntSLE, end, whole);
        emit_whole_chunks(e, start.index, cg_select(b, is_full, end, whole), length, cg_emit_chunk);
        CG_IF (b, is_full)
            for_each_reduction(e, end_span);
    }
    emit_rest(e, whole, length, cg_emit_chunk);
}

void cg_emit_along_row(cg_emitter *e)
{
    for_each_reduction(e, cg_begin_reduction);
    if (has_long_sum(e))
        emit_spans(e, chunk_length(e, false));
    else
        emit_columns(e, chunk_length(e, false), cg_emit_chunk);
}

void cg_for_each_chunk(cg_emitter *e, cg_chunk_fn emit)
{
    emit_columns(e, chunk_length(e, true), emit);
}
