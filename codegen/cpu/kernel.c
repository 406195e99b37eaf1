/* The loops of a kernel. Most kernels are a loop over rows, each of which takes one pass, and one
 * more after each level of reductions. A pass is a loop over whole vectors and then one masked
 * vector for what is left, so that every element meets the same instructions.
 *
 * An epilogue instead goes down each chunk of columns in turn. Its scales and biases belong to the
 * columns, and so are read once and stay in registers. */
#include "codegen/cpu/emitter.h"
#include "codegen/formula/primitives.h"

#include <string.h>

/* The instructions in a pass for which chunks are worth their time to compile. */
enum { LEAST_CHUNKED_COST = 12, MOST_CHUNKED_COST = 48 };

/* ---- Chunks ---- */

static cg_value *no_values(const cg_emitter *e)
{
    return IR_ARRAY(e->b->arena, cg_value, e->k->formula.steps.count);
}

static cg_chunk chunk_at(cg_emitter *e, cg_value column, int count, cg_value mask)
{
    cg_chunk chunk = {count};
    for (int64_t i = 0; i < count; i++)
        chunk.items[i] = (cg_stretch){cg_add(e->b, column, cg_i64(e->b, i * CG_WIDTH)),
                                      i + 1 == count ? mask : NULL, no_values(e)};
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
    for (const cg_stretch *at = chunk->items; at < chunk->items + chunk->count; at++) {
        cg_value value = cg_value_of(e, a->term, at);
        cg_write(e->b, cg_span_of(e, access, at), value);
    }
}

static void emit_chunk(cg_emitter *e, const cg_chunk *chunk)
{
    for (ir_term term = 0; term < e->k->formula.steps.count; term++) {
        const cg_slot *slot = &e->k->slots[term];
        if (cg_is_reduced_in(e->k, term, e->pass))
            cg_reduce_chunk(e, term, chunk);
        if (slot->spill < 0 || slot->pass != e->pass)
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
    for (ir_term term = 0; term < e->k->formula.steps.count; term++)
        cost += e->k->slots[term].live && cg_varies(e, term) && e->k->slots[term].pass == e->pass;
    return cost;
}

/* Four registers at a time pay where they go down columns, take a long chain of instructions, are
 * compared, or are packed into one. */
static int chunk_length(const cg_emitter *e, bool goes_down)
{
    bool pays = goes_down || pass_cost(e) >= LEAST_CHUNKED_COST;
    for (ir_term term = 0; term < e->k->formula.steps.count; term++)
        pays |= cg_is_reduced_in(e->k, term, e->pass) && cg_is_float_extreme(cg_step_of(e, term));
    for (int i = 0; i < e->k->accesses.count; i++) {
        const cg_access *access = &e->k->accesses.items[i];
        pays |= cg_is_written_in(e->k, access, e->pass, true) && cg_packs_codes(e, access);
    }
    return pays && pass_cost(e) <= MOST_CHUNKED_COST ? 4 * e->b->target->level->lanes / CG_WIDTH
                                                     : 1;
}

/* ---- Along a row ---- */

typedef void (*chunk_fn)(cg_emitter *e, const cg_chunk *chunk);

/* As many as fit between those columns. Returns where they end. */
static cg_value emit_whole_chunks(cg_emitter *e, cg_value begin, cg_value end, int length,
                                  chunk_fn emit)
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

/* One chunk for the end of the row, if the block has it. Its length must be known. */
static void emit_last_chunk(cg_emitter *e, cg_value begin, int length, chunk_fn emit)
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

/* For the columns after the last whole chunk of that length. */
static void emit_rest(cg_emitter *e, cg_value begin, int length, chunk_fn emit)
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

static void emit_columns(cg_emitter *e, int length, chunk_fn emit)
{
    emit_rest(e, emit_whole_chunks(e, e->column_begin, e->column_end, length, emit), length, emit);
}

static void for_each_reduction(cg_emitter *e, void (*emit)(cg_emitter *e, ir_term term))
{
    for (ir_term term = 0; term < e->k->formula.steps.count; term++)
        if (cg_is_reduced_in(e->k, term, e->pass))
            emit(e, term);
}

static bool has_long_sum(const cg_emitter *e)
{
    for (ir_term term = 0; term < e->k->formula.steps.count; term++)
        if (cg_is_reduced_in(e->k, term, e->pass) && e->totals[term].earlier.type)
            return true;
    return false;
}

static void end_span(cg_emitter *e, ir_term term)
{
    cg_end_span(e->b, e->totals[term]);
}

/* The whole chunks of a row a span at a time, and then what is left. */
static void emit_spans(cg_emitter *e, int length)
{
    cg_builder *b = e->b;
    cg_value whole = LLVMBuildAnd(b->ir, e->column_end, cg_i64(b, -(int64_t)length * CG_WIDTH), "");
    CG_FOR (b, start, cg_i64(b, 0), whole, IR_ROW_SPAN) {
        cg_value end = cg_add(b, start.index, cg_i64(b, IR_ROW_SPAN));
        cg_value is_full = cg_compare(b, LLVMIntSLE, end, whole);
        emit_whole_chunks(e, start.index, cg_select(b, is_full, end, whole), length, emit_chunk);
        CG_IF (b, is_full)
            for_each_reduction(e, end_span);
    }
    emit_rest(e, whole, length, emit_chunk);
}

/* ---- Rows ---- */

/* The vector is made here, since LLVM would leave it inside the loop that uses it. */
static void define_scalar(cg_emitter *e, ir_term term, cg_value value)
{
    e->scalars[term] = value;
    e->splats[term] = cg_splat(e->b, value, CG_WIDTH);
}

static void emit_scalars(cg_emitter *e, cg_rate rate)
{
    for (ir_term term = 0; term < e->k->formula.steps.count; term++) {
        const cg_slot *slot = &e->k->slots[term];
        if (!slot->live || slot->rate != rate || slot->pass != e->pass)
            continue;
        bool reduces = cg_step_of(e, term)->primitive == IR_REDUCE;
        define_scalar(e, term, reduces ? cg_end_reduction(e, term) : cg_emit_term(e, term, NULL));
    }
}

/* `earlier` is how many sums the block has before this row. */
static cg_value row_of(cg_emitter *e, int index, cg_value earlier)
{
    cg_builder *b = e->b;
    const cg_access *access = &e->k->accesses.items[index];
    cg_value offset = cg_i64(b, 0);
    if (access->memory == CG_SUMS || access->memory == CG_NEXT) {
        offset = cg_sub(b, earlier, e->column_begin);
    } else if (cg_follows_domain(e->k, access)) {
        for (int axis = 0; axis < cg_last_axis(e); axis++) {
            cg_value stride = cg_size_of(e, access->view.strides[axis]);
            offset = cg_add(b, offset, cg_mul(b, e->coordinates[axis], stride));
        }
    }
    return cg_element_at(b, e->bases[index], cg_step_of(e, access->term)->dtype, offset);
}

/* The coordinates of the block's first row. Those of the next ones come by counting, since a
 * division takes longer than a short row. */
static void start_coordinates(cg_emitter *e, cg_value row, cg_var *counters)
{
    for (int axis = cg_last_axis(e) - 1; axis > 0; axis--) {
        cg_value size = cg_size_of(e, e->k->domain.dims[axis]);
        counters[axis] = cg_var_new(e->b, LLVMBuildURem(e->b->ir, row, size, ""));
        row = LLVMBuildUDiv(e->b->ir, row, size, "");
    }
    counters[0] = cg_var_new(e->b, row);
}

static void count_row(cg_emitter *e, const cg_var *counters)
{
    cg_builder *b = e->b;
    cg_value carry = cg_i64(b, 1);
    for (int axis = cg_last_axis(e) - 1; axis > 0; axis--) {
        cg_value next = cg_add(b, e->coordinates[axis], carry);
        cg_value wraps = cg_compare(b, LLVMIntEQ, next, cg_size_of(e, e->k->domain.dims[axis]));
        cg_set(b, counters[axis], cg_select(b, wraps, cg_i64(b, 0), next));
        carry = LLVMBuildZExt(b->ir, wraps, b->i64, "");
    }
    cg_set(b, counters[0], cg_add(b, e->coordinates[0], carry));
}

/* Calls `emit` for each of some rows of the block; at least one, so that no size is 0. */
static void emit_rows(cg_emitter *e, cg_value begin, cg_value end, chunk_fn emit,
                      const cg_chunk *chunk)
{
    cg_builder *b = e->b;
    cg_value earlier = cg_sub(b, begin, e->row_begin);
    cg_value pitch = CG_FIELD(b, i64, e->block, rt_block, pitch), count = cg_sub(b, end, begin);
    cg_var counters[QCC_MAX_RANK];
    start_coordinates(e, begin, counters);
    CG_FOR (b, row, cg_i64(b, 0), count, 1) {
        e->row = row.index;
        for (int axis = 0; axis == 0 || axis < cg_last_axis(e); axis++)
            e->coordinates[axis] = cg_get(b, counters[axis]);
        cg_value sums = cg_mul(b, cg_add(b, earlier, row.index), pitch);
        for (int i = 0; i < e->k->accesses.count; i++)
            e->rows[i] = row_of(e, i, sums);
        emit(e, chunk);
        count_row(e, counters);
    }
}

/* ---- Passes ---- */

static void write_scalars(cg_emitter *e)
{
    for (int i = 0; i < e->k->accesses.count; i++) {
        const cg_access *access = &e->k->accesses.items[i];
        if (cg_is_written_in(e->k, access, e->pass, false))
            cg_write(e->b, cg_span_of(e, i, NULL), e->scalars[access->term]);
    }
}

static cg_value kept_place(cg_emitter *e, ir_term term)
{
    if (!e->kept[term])
        e->kept[term] =
            LLVMBuildAlloca(e->b->entry, LLVMArrayType2(e->b->i64, RT_MOST_ROWS_TOGETHER), "");
    return cg_offset(e->b, e->kept[term], cg_scale(e->b, e->row, sizeof(int64_t)));
}

/* Works out the row's scalars for the current pass, and keeps them for later ones. */
static void finish_scalars(cg_emitter *e)
{
    emit_scalars(e, CG_EACH_ROW);
    write_scalars(e);
    for (ir_term term = 0; e->k->reduces && term < e->k->formula.steps.count; term++) {
        const cg_slot *slot = &e->k->slots[term];
        if (slot->live && slot->rate == CG_EACH_ROW && slot->pass == e->pass)
            cg_store(e->b, e->scalars[term], kept_place(e, term));
    }
}

static void recall_scalars(cg_emitter *e)
{
    for (ir_term term = 0; term < e->k->formula.steps.count; term++)
        if (e->kept[term])
            define_scalar(e, term,
                          cg_load(e->b, LLVMTypeOf(e->scalars[term]), kept_place(e, term)));
}

/* One row's share of a pass, which ends with the scalars that the next one needs. */
static void emit_pass(cg_emitter *e, const cg_chunk *unused)
{
    if (e->pass == 0)
        finish_scalars(e);
    else
        recall_scalars(e);
    for_each_reduction(e, cg_begin_reduction);
    if (has_long_sum(e))
        emit_spans(e, chunk_length(e, false));
    else
        emit_columns(e, chunk_length(e, false), emit_chunk);
    if (++e->pass < e->k->passes)
        finish_scalars(e);
}

/* As rt_rows_together has it. */
static cg_value rows_together(cg_emitter *e)
{
    cg_builder *b = e->b;
    cg_value one = cg_i64(b, 1), most = cg_i64(b, RT_MOST_ROWS_TOGETHER);
    cg_value columns =
        cg_select(b, cg_compare(b, LLVMIntSLT, e->column_end, one), one, e->column_end);
    cg_value fitting = LLVMBuildUDiv(b->ir, cg_i64(b, RT_COLUMNS_TOGETHER), columns, "");
    fitting = cg_intrinsic(b, "llvm.smax", CG_TYPES(b->i64), CG_ARGS(fitting, one));
    return cg_intrinsic(b, "llvm.smin", CG_TYPES(b->i64), CG_ARGS(fitting, most));
}

static void emit_passes(cg_emitter *e)
{
    cg_builder *b = e->b;
    cg_value count = cg_sub(b, e->row_end, e->row_begin),
             together = e->k->reduces ? rows_together(e) : count;
    cg_value groups =
        LLVMBuildUDiv(b->ir, cg_sub(b, cg_add(b, count, together), cg_i64(b, 1)), together, "");
    CG_FOR (b, group, cg_i64(b, 0), groups, 1) {
        cg_value begin = cg_add(b, e->row_begin, cg_mul(b, group.index, together));
        cg_value end = cg_add(b, begin, together);
        end = cg_intrinsic(b, "llvm.smin", CG_TYPES(b->i64), CG_ARGS(end, e->row_end));
        while (e->pass < e->k->passes)
            emit_rows(e, begin, end, emit_pass, NULL);
    }
}

/* ---- Down columns ---- */

/* The next block of a product has the same rows, and the columns after these. Streaming weights
 * have long since evicted those, and no hardware foresees a jump from row to row. */
static void fetch_next_block(cg_emitter *e, const cg_chunk *chunk)
{
    const int64_t line = 64;
    for (int i = 0; i < e->k->accesses.count; i++) {
        const cg_access *a = &e->k->accesses.items[i];
        if (!cg_follows_domain(e->k, a) || !e->k->slots[a->term].differs_by_row ||
            !ir_dim_is(a->view.strides[cg_last_axis(e)], 1))
            continue;
        cg_span span = cg_span_of(e, i, chunk->items);
        int64_t size = (int64_t)rt_dtype_size(span.dtype);
        for (int64_t offset = 0; offset < size * chunk->count * CG_WIDTH; offset += line)
            cg_prefetch_far(e->b, cg_offset_by(e->b, span.first, RT_COLUMN_UNIT * size + offset));
    }
}

/* `known` has the values that all rows share. */
static void emit_row_of_chunk(cg_emitter *e, const cg_chunk *known)
{
    cg_chunk chunk = *known;
    for (int i = 0; i < chunk.count; i++)
        chunk.items[i].values = ir_copy(e->b->arena, (const void *)known->items[i].values,
                                        (size_t)e->k->formula.steps.count, sizeof(cg_value));
    emit_scalars(e, CG_EACH_ROW);
    if (cg_column_count(e)->high > RT_COLUMN_UNIT)
        fetch_next_block(e, &chunk);
    emit_chunk(e, &chunk);
}

static void emit_down_chunk(cg_emitter *e, const cg_chunk *chunk)
{
    memcpy((void *)e->rows, (const void *)e->bases,
           (size_t)e->k->accesses.count * sizeof(cg_value));
    for (ir_term term = 0; term < e->k->formula.steps.count; term++) {
        const cg_slot *slot = &e->k->slots[term];
        for (int i = 0;
             slot->live && cg_varies(e, term) && !slot->differs_by_row && i < chunk->count; i++)
            cg_value_of(e, term, &chunk->items[i]);
    }
    emit_rows(e, e->row_begin, e->row_end, emit_row_of_chunk, chunk);
}

/* ---- The function ---- */

static void load_arguments(cg_emitter *e)
{
    static const size_t fields[] = {[CG_SUMS] = offsetof(rt_block, sums),
                                    [CG_WEIGHT_SUMS] = offsetof(rt_block, weight_sums),
                                    [CG_NEXT] = offsetof(rt_block, next)};
    cg_builder *b = e->b;
    e->block = cg_param(b, 1);
    e->row_begin = CG_FIELD(b, i64, e->block, rt_block, row_begin);
    e->row_end = CG_FIELD(b, i64, e->block, rt_block, row_end);
    for (int i = 0; i < e->k->accesses.count; i++) {
        cg_memory memory = e->k->accesses.items[i].memory;
        e->rows[i] = e->bases[i] =
            memory == CG_TENSOR
                ? cg_word(b, b->pointer, e->address_count++)
                : cg_load(b, b->pointer, cg_offset_by(b, e->block, (int64_t)fields[memory]));
    }
    if (!e->k->reduces) {
        e->column_begin = CG_FIELD(b, i64, e->block, rt_block, column_begin);
        e->column_end = CG_FIELD(b, i64, e->block, rt_block, column_end);
        return;
    }
    e->column_begin = cg_i64(b, 0);
    e->column_end = cg_size_of(e, cg_column_count(e));
    e->spill = CG_FIELD(b, pointer, e->block, rt_block, spill);
    cg_value padded = cg_add(b, e->column_end, cg_i64(b, CG_WIDTH - 1));
    e->spill_pitch = LLVMBuildAnd(b->ir, padded, cg_i64(b, -CG_WIDTH), "");
}

cg_function cg_emit_kernel(cg_builder *b, const cg_kernel *k, const char *stem)
{
    int steps = k->formula.steps.count;
    cg_emitter e = {b, k, {cg_begin_function(b, stem, b->i32, 2)}, .sizes = {b->arena}};
    e.bases = IR_ARRAY(b->arena, cg_value, k->accesses.count);
    e.rows = IR_ARRAY(b->arena, cg_value, k->accesses.count);
    e.scalars = no_values(&e);
    e.splats = no_values(&e);
    e.kept = no_values(&e);
    e.totals = IR_ARRAY(b->arena, cg_sum, steps);
    e.ordered = IR_ARRAY(b->arena, cg_var, steps);
    e.signs = IR_ARRAY(b->arena, cg_var, steps);
    load_arguments(&e);
    emit_scalars(&e, CG_ONCE);
    CG_IF (b, cg_compare(b, LLVMIntSLT, e.row_begin, e.row_end)) {
        if (k->keeps_rows && !k->reduces)
            emit_columns(&e, chunk_length(&e, true), emit_down_chunk);
        else
            emit_passes(&e);
    }
    cg_return(b, cg_int(b->i32, 0));
    return e.function;
}
