/* The loops of a kernel over its rows. Most kernels take each row through one pass, and one more
 * after each level of reductions; columns.c emits a pass.
 *
 * An epilogue instead goes down each chunk of columns in turn. Its scales and biases belong to the
 * columns, and so are read once and stay in registers. */
#include "codegen/cpu/emitter.h"

#include <string.h>

/* ---- Rows ---- */

/* A scalar's vector is made at once, since LLVM would leave a later broadcast inside the loop that
 * uses it. */
static void define_scalar(cg_emitter *e, ir_term term, cg_value value)
{
    e->scalars[term] = value;
    e->splats[term] = cg_splat(e->b, value, CG_WIDTH);
}

static void emit_scalars(cg_emitter *e, cg_rate rate)
{
    for (ir_term term = 0; term < e->k->formula.terms.count; term++) {
        const cg_term_schedule *scheduled = &e->k->schedule[term];
        if (!scheduled->live || scheduled->rate != rate || scheduled->pass != e->pass)
            continue;
        bool reduces = cg_def_of(e, term)->primitive == IR_REDUCE;
        define_scalar(e, term, reduces ? cg_end_reduction(e, term) : cg_emit_term(e, term, NULL));
    }
}

/* The address of an access's column 0 in the current row. `earlier` is how many sums the block has
 * before this row. */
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
    return cg_element_at(b, e->bases[index], cg_def_of(e, access->term)->dtype, offset);
}

/* Works out the coordinates of the block's first row. Later rows get theirs by counting, since a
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

/* Emits a loop that has `emit` for each row from `begin` to `end`. There must be a row, so that no
 * size is 0. */
static void emit_rows(cg_emitter *e, cg_value begin, cg_value end, cg_chunk_fn emit,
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

/* Works out the row's scalars for the current pass, and keeps them for later passes. */
static void finish_scalars(cg_emitter *e)
{
    emit_scalars(e, CG_EACH_ROW);
    write_scalars(e);
    for (ir_term term = 0; e->k->reduces && term < e->k->formula.terms.count; term++) {
        const cg_term_schedule *scheduled = &e->k->schedule[term];
        if (scheduled->live && scheduled->rate == CG_EACH_ROW && scheduled->pass == e->pass)
            cg_store(e->b, e->scalars[term], kept_place(e, term));
    }
}

static void recall_scalars(cg_emitter *e)
{
    for (ir_term term = 0; term < e->k->formula.terms.count; term++)
        if (e->kept[term])
            define_scalar(e, term,
                          cg_load(e->b, LLVMTypeOf(e->scalars[term]), kept_place(e, term)));
}

/* Emits one row's share of a pass, which ends with the scalars that the next pass needs. */
static void emit_pass(cg_emitter *e, const cg_chunk *unused)
{
    if (e->pass == 0)
        finish_scalars(e);
    else
        recall_scalars(e);
    cg_emit_along_row(e);
    if (++e->pass < e->k->passes)
        finish_scalars(e);
}

/* Emits what rt_rows_together computes. */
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

/* The distance, in elements, to the block that a GEMM's epilogue will get next. That block has the
 * following columns, or in a narrow result the following rows. */
static cg_value next_block(cg_emitter *e, const cg_access *access)
{
    int64_t columns = cg_column_count(e)->high;
    if (columns > RT_COLUMN_UNIT || cg_last_axis(e) == 0)
        return cg_i64(e->b, RT_COLUMN_UNIT);
    int64_t rows = RT_NARROW_SUMS / rt_max(columns, RT_PANEL);
    return cg_scale(e->b, cg_size_of(e, access->view.strides[cg_last_axis(e) - 1]), rows);
}

/* Prefetches the next block's operands and results. Streaming weights have long since evicted them,
 * and no hardware foresees a jump from row to row, or goes on prefetching while a tile runs. */
static void fetch_next_block(cg_emitter *e, const cg_chunk *chunk)
{
    const int64_t line = 64;
    for (int i = 0; i < e->k->accesses.count; i++) {
        const cg_access *a = &e->k->accesses.items[i];
        if (!cg_follows_domain(e->k, a) || !e->k->schedule[a->term].differs_by_row ||
            !ir_dim_is(a->view.strides[cg_last_axis(e)], 1))
            continue;
        cg_span span = cg_span_of(e, i, chunk->items);
        int64_t size = (int64_t)rt_dtype_size(span.dtype);
        if (cg_column_count(e)->high <= line / size)
            continue;
        cg_value next = cg_element_at(e->b, span.first, span.dtype, next_block(e, a));
        for (int64_t offset = 0; offset < size * chunk->count * CG_WIDTH; offset += line)
            cg_prefetch_far(e->b, cg_offset_by(e->b, next, offset));
    }
}

/* Emits one row of a chunk. `known` has the values that all rows share. */
static void emit_row_of_chunk(cg_emitter *e, const cg_chunk *known)
{
    cg_chunk chunk = *known;
    for (int i = 0; i < chunk.count; i++)
        chunk.items[i].values = ir_copy(e->b->arena, (const void *)known->items[i].values,
                                        (size_t)e->k->formula.terms.count, sizeof(cg_value));
    emit_scalars(e, CG_EACH_ROW);
    fetch_next_block(e, &chunk);
    cg_emit_chunk(e, &chunk);
}

static void emit_down_chunk(cg_emitter *e, const cg_chunk *chunk)
{
    memcpy((void *)e->rows, (const void *)e->bases,
           (size_t)e->k->accesses.count * sizeof(cg_value));
    for (ir_term term = 0; term < e->k->formula.terms.count; term++) {
        const cg_term_schedule *scheduled = &e->k->schedule[term];
        for (int i = 0; scheduled->live && cg_varies(e, term) && !scheduled->differs_by_row &&
                        i < chunk->count;
             i++)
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
    int term_count = k->formula.terms.count;
    cg_emitter e = {
        .b = b, .k = k, .function = {cg_begin_function(b, stem, b->i32, 2)}, .sizes = {b->arena}};
    e.bases = IR_ARRAY(b->arena, cg_value, k->accesses.count);
    e.rows = IR_ARRAY(b->arena, cg_value, k->accesses.count);
    e.scalars = cg_no_values(&e);
    e.splats = cg_no_values(&e);
    e.kept = cg_no_values(&e);
    e.totals = IR_ARRAY(b->arena, cg_sum, term_count);
    e.ordered = IR_ARRAY(b->arena, cg_var, term_count);
    e.signs = IR_ARRAY(b->arena, cg_var, term_count);
    load_arguments(&e);
    emit_scalars(&e, CG_ONCE);
    CG_IF (b, cg_compare(b, LLVMIntSLT, e.row_begin, e.row_end)) {
        if (k->keeps_rows && !k->reduces)
            cg_for_each_chunk(&e, emit_down_chunk);
        else
            emit_passes(&e);
    }
    cg_return(b, cg_int(b->i32, 0));
    return e.function;
}
