/* A kernel is a loop over rows. Each row takes one pass, and one more after each level of
 * reductions. A pass is a loop over whole vectors and then one masked vector for what is left, so
 * that every element meets the same instructions. */
#include "codegen/cpu/kernel.h"

#include "codegen/cpu/memory.h"
#include "codegen/cpu/neon.h"
#include "codegen/formula/primitives.h"
#include "codegen/formula/sums.h"

typedef struct emitter {
    cg_builder *b;
    const cg_kernel *k;
    cg_function function;
    int address_count;
    ir_table sizes; /* From a dimension to its value. */

    cg_value block, column_begin, column_end, spill, spill_pitch;
    cg_value coordinates[QCC_MAX_RANK];
    cg_value *bases, *rows; /* By access: its memory, and column 0 of the current row there. */
    cg_value *scalars;      /* By step: those that are the same along a row. */
    cg_sum *totals;         /* By step: a reduction's. */
    cg_var *nans;           /* By step: whether it has been NaN, if a reduction reads it. */
    cg_var *signs;          /* By step: see join_signs. */

    int pass;
    cg_value column, mask, *vectors; /* Of the vector being emitted. */
} emitter;

static const ir_step *step_of(const emitter *e, ir_term term)
{
    return &e->k->formula.steps.items[term];
}

static int last_axis(const emitter *e)
{
    return e->k->domain.rank - 1;
}

static ir_dim column_count(const emitter *e)
{
    return e->k->domain.dims[last_axis(e)];
}

static cg_value word(cg_builder *b, cg_type type, int index)
{
    return cg_load(b, type, cg_offset_by(b, cg_param(b, 0), index * (int64_t)sizeof(rt_word)));
}

/* A size that is not fixed becomes a word, loaded once at the top of the function. */
static cg_value size_of(emitter *e, ir_dim dim)
{
    if (ir_dim_is_const(dim))
        return cg_i64(e->b, dim->constant);
    void **value = ir_pointer_place(&e->sizes, dim);
    if (!*value) {
        cg_builder top = *e->b;
        top.ir = top.entry;
        *value = word(&top, top.i64, e->address_count + e->function.sizes.count);
        IR_PUSH(e->b->arena, e->function.sizes, dim);
    }
    return *value;
}

/* ---- Memory ---- */

/* The current vector of an access's row, or with no width its one element there. */
static cg_span span_of(emitter *e, int index, int width)
{
    const cg_access *access = &e->k->accesses.items[index];
    cg_span span = {step_of(e, access->term)->dtype, width, e->rows[index]};
    if (!width)
        return span;
    if (access->memory == CG_TENSOR)
        span.stride = size_of(e, access->view.strides[last_axis(e)]);
    if (access->memory == CG_TENSOR || access->memory == CG_WEIGHT_SUMS)
        span.mask = e->mask; /* The rows of a block are padded. */
    cg_value offset = span.stride ? cg_mul(e->b, e->column, span.stride) : e->column;
    span.first = cg_element_at(e->b, span.first, span.dtype, offset);
    return span;
}

static cg_span spill_of(emitter *e, ir_term term)
{
    cg_value start =
        cg_offset(e->b, e->spill, cg_scale(e->b, e->spill_pitch, e->k->slots[term].spill));
    qcc_dtype dtype = step_of(e, term)->dtype;
    return (cg_span){dtype, CG_WIDTH, cg_element_at(e->b, start, dtype, e->column)};
}

/* ---- Steps ---- */

static cg_value value_of(emitter *e, ir_term term, int width);

static bool varies(const emitter *e, ir_term term)
{
    return e->k->slots[term].rate == CG_EACH_COLUMN;
}

/* Lane 0 of a term that rises by one from each column to the next; NULL for any other. */
static cg_value start_of_run(emitter *e, ir_term term)
{
    const ir_step *step = step_of(e, term);
    if (step->primitive == IR_COORDINATE)
        return e->column;
    if (step->primitive != IR_ADD && step->primitive != IR_SUB)
        return NULL;
    int rising = step->primitive == IR_ADD && varies(e, step->in[1]);
    cg_value start = varies(e, step->in[!rising]) ? NULL : start_of_run(e, step->in[rising]);
    if (!start)
        return NULL;
    cg_value other = e->scalars[step->in[!rising]];
    return step->primitive == IR_ADD ? cg_add(e->b, start, other) : cg_sub(e->b, start, other);
}

static cg_value emit_load(emitter *e, ir_term term, int width)
{
    cg_builder *b = e->b;
    const ir_step *step = step_of(e, term);
    int access = e->k->slots[term].access, varying = 0;
    for (int axis = 0; axis < step->count; axis++)
        varying += varies(e, step->in[axis]);
    cg_span span = {step->dtype, width, .mask = width ? e->mask : NULL};
    cg_value offset = cg_i64(b, 0);
    for (int axis = 0; axis < step->count; axis++) {
        ir_term at = step->in[axis];
        cg_value stride = size_of(e, e->k->accesses.items[access].view.strides[axis]);
        cg_value first = !varies(e, at) ? e->scalars[at]
                         : varying == 1 ? start_of_run(e, at)
                                        : NULL;
        if (first) {
            offset = cg_add(b, offset, cg_mul(b, first, stride));
            span.stride = varies(e, at) ? stride : span.stride;
            continue;
        }
        cg_value lanes = value_of(e, at, width);
        lanes = cg_mul(b, lanes, cg_splat(b, stride, width));
        span.offsets = span.offsets ? cg_add(b, span.offsets, lanes) : lanes;
    }
    span.first = cg_element_at(b, e->bases[access], step->dtype, offset);
    return cg_read(b, span);
}

static void report_fault(emitter *e, const ir_step *check, const cg_value *x, cg_value lane)
{
    cg_builder *b = e->b;
    for (int64_t i = 0; i < 2; i++) {
        qcc_dtype dtype = step_of(e, check->in[i + 1])->dtype;
        cg_value value = lane ? LLVMBuildExtractElement(b->ir, x[i + 1], lane, "") : x[i + 1];
        value = rt_dtype_is_float(dtype) ? cg_i64(b, 0)
                                         : cg_primitive(b, IR_CONVERT, QCC_I64, dtype, &value);
        cg_store(b, value, cg_offset_by(b, e->block, (int64_t)offsetof(rt_block, fault) + 8 * i));
    }
}

static void emit_check(emitter *e, ir_term term, const cg_value *x, int width)
{
    cg_builder *b = e->b;
    cg_value failed = LLVMBuildNot(b->ir, x[0], "");
    if (width && e->mask)
        failed = cg_select(b, e->mask, failed, e->mask);
    if (width)
        failed = cg_bitcast(b, failed, LLVMIntTypeInContext(b->llvm, (unsigned)width));
    cg_type bits = LLVMTypeOf(failed);
    CG_IF (b, cg_compare(b, LLVMIntNE, failed, cg_int(bits, 0))) {
        cg_value lane =
            width ? cg_intrinsic(b, "llvm.cttz", CG_TYPES(bits), CG_ARGS(failed, cg_int(b->i1, 0)))
                  : NULL;
        report_fault(e, step_of(e, term), x, lane);
        cg_return(b, cg_int(b->i32, e->k->slots[term].check));
    }
}

static cg_value emit_step(emitter *e, ir_term term, int width)
{
    cg_builder *b = e->b;
    const ir_step *step = step_of(e, term);
    const cg_slot *slot = &e->k->slots[term];
    switch (step->primitive) {
    case IR_NUMBER: return cg_number(b, step);
    case IR_SIZE: return size_of(e, step->dim);
    case IR_ELEMENT: return cg_read(b, span_of(e, slot->access, width));
    case IR_LOAD: return emit_load(e, term, width);
    case IR_COORDINATE:
        return width ? cg_add(b, cg_splat(b, e->column, width), cg_lane_numbers(b, width))
                     : e->coordinates[slot->axis];
    default: break;
    }
    cg_value x[3] = {0};
    for (int i = 0; i < step->count; i++)
        x[i] = value_of(e, step->in[i], width);
    if (step->primitive == IR_ROUND_TO_I32 && cg_suits_neon(b, x[0], b->f32))
        return cg_neon_round(b, x[0]);
    if (step->primitive == IR_NARROW && cg_suits_neon(b, x[0], b->i32))
        return cg_neon_narrow(b, x[0], step->dtype == QCC_I8);
    if (step->primitive != IR_CHECK)
        return cg_primitive(b, step->primitive, step->dtype,
                            step_of(e, step->in[step->count - 1])->dtype, x);
    emit_check(e, term, x, width);
    return x[1];
}

static cg_value value_of(emitter *e, ir_term term, int width)
{
    const cg_slot *slot = &e->k->slots[term];
    if (!width)
        return e->scalars[term];
    if (e->vectors[term])
        return e->vectors[term];
    if (!varies(e, term))
        e->vectors[term] = cg_splat(e->b, e->scalars[term], width);
    else if (slot->spill >= 0 && slot->pass < e->pass)
        e->vectors[term] = cg_read(e->b, spill_of(e, term));
    else
        e->vectors[term] = emit_step(e, term, width);
    return e->vectors[term];
}

/* ---- Reductions ---- */

/* A comparison cannot tell -0 from +0, so the sign is gathered apart: a minimum is negative if any
 * element is, and a maximum if all are. Only the top bit of the result counts. */
static cg_value join_signs(cg_builder *b, const ir_step *reduce, cg_value signs, cg_value x)
{
    return LLVMBuildBinOp(b->ir, reduce->integer == IR_MINIMUM ? LLVMOr : LLVMAnd, signs,
                          cg_bitcast(b, x, LLVMTypeOf(signs)), "");
}

static void begin_reduction(emitter *e, ir_term term)
{
    const ir_step *step = step_of(e, term);
    e->totals[term] = cg_sum_new(e->b, cg_splat(e->b, e->scalars[step->in[1]], CG_WIDTH),
                                 cg_is_long_reduction(step, column_count(e)));
    if (!cg_is_float_extreme(step))
        return;
    cg_type bits = cg_vector(step->dtype == QCC_F32 ? e->b->i32 : e->b->i64, CG_WIDTH);
    e->nans[step->in[0]] = cg_var_new(e->b, cg_int(bits, 0));
    e->signs[term] = cg_var_new(e->b, cg_int(bits, step->integer == IR_MINIMUM ? 0 : -1));
}

static void accumulate(emitter *e, ir_term term)
{
    cg_builder *b = e->b;
    const ir_step *step = step_of(e, term);
    cg_value x = value_of(e, step->in[0], CG_WIDTH);
    if (e->mask)
        x = cg_select(b, e->mask, x, value_of(e, step->in[1], CG_WIDTH));
    cg_var total = e->totals[term].span;
    cg_set(b, total, cg_combine(b, step, cg_get(b, total), x));
    if (!cg_is_float_extreme(step))
        return;
    cg_set(b, e->signs[term], join_signs(b, step, cg_get(b, e->signs[term]), x));
    cg_var nans = e->nans[step->in[0]];
    cg_value found =
        LLVMBuildSExt(b->ir, LLVMBuildFCmp(b->ir, LLVMRealUNO, x, x, ""), nans.type, "");
    cg_set(b, nans, LLVMBuildOr(b->ir, cg_get(b, nans), found, ""));
}

/* Gives a minimum or maximum its sign, and makes it NaN if any element was. */
static cg_value finish_extreme(emitter *e, ir_term term, cg_value total)
{
    cg_builder *b = e->b;
    const ir_step *step = step_of(e, term);
    const char *join =
        step->integer == IR_MINIMUM ? "llvm.vector.reduce.or" : "llvm.vector.reduce.and";
    cg_value sign = cg_get(b, e->signs[term]), nans = cg_get(b, e->nans[step->in[0]]);
    sign = cg_intrinsic(b, join, CG_TYPES(LLVMTypeOf(sign)), CG_ARGS(sign));
    cg_type type = LLVMTypeOf(total);
    total =
        cg_intrinsic(b, "llvm.copysign", CG_TYPES(type), CG_ARGS(total, cg_bitcast(b, sign, type)));
    nans = cg_intrinsic(b, "llvm.vector.reduce.or", CG_TYPES(LLVMTypeOf(nans)), CG_ARGS(nans));
    total = LLVMBuildOr(b->ir, cg_bitcast(b, total, LLVMTypeOf(nans)), nans,
                        ""); /* All ones is a NaN. */
    return cg_bitcast(b, total, type);
}

static void end_reduction(emitter *e, ir_term term)
{
    cg_builder *b = e->b;
    const ir_step *step = step_of(e, term);
    cg_value total = cg_sum_total(b, e->totals[term]);
    for (int half = CG_WIDTH / 2; half > 0; half /= 2) {
        cg_value low = cg_lanes(b, total, 0, 1, half);
        total = cg_combine(b, step, low, cg_lanes(b, total, half, 1, half));
    }
    total = LLVMBuildExtractElement(b->ir, total, cg_i64(b, 0), "");
    e->scalars[term] = cg_is_float_extreme(step) ? finish_extreme(e, term, total) : total;
}

/* ---- Loops ---- */

static void emit_writes(emitter *e, int width)
{
    for (int i = 0; i < e->k->accesses.count; i++) {
        const cg_access *access = &e->k->accesses.items[i];
        if (!cg_is_written_in(e->k, access, e->pass, width > 0))
            continue;
        cg_value value = value_of(e, access->term, width);
        cg_write(e->b, span_of(e, i, width), value);
    }
}

static void emit_vector(emitter *e, cg_value column, cg_value mask)
{
    int count = e->k->formula.steps.count;
    e->column = column;
    e->mask = mask;
    e->vectors = IR_ARRAY(e->b->arena, cg_value, count);
    for (ir_term term = 0; term < count; term++) {
        if (cg_is_reduced_in(e->k, term, e->pass))
            accumulate(e, term);
        if (e->k->slots[term].spill >= 0 && e->k->slots[term].pass == e->pass) {
            cg_value value = value_of(e, term, CG_WIDTH);
            cg_write(e->b, spill_of(e, term), value);
        }
    }
    emit_writes(e, CG_WIDTH);
}

static void for_each_reduction(emitter *e, void (*emit)(emitter *e, ir_term term))
{
    for (ir_term term = 0; term < e->k->formula.steps.count; term++)
        if (cg_is_reduced_in(e->k, term, e->pass))
            emit(e, term);
}

static void emit_vectors(emitter *e, cg_value begin, cg_value end)
{
    CG_FOR (e->b, column, begin, end, CG_WIDTH)
        emit_vector(e, column.index, NULL);
}

static bool has_long_sum(const emitter *e)
{
    for (ir_term term = 0; term < e->k->formula.steps.count; term++)
        if (cg_is_reduced_in(e->k, term, e->pass) && e->totals[term].earlier.type)
            return true;
    return false;
}

static void end_span(emitter *e, ir_term term)
{
    cg_end_span(e->b, e->totals[term]);
}

/* The whole vectors of a row, a span at a time. */
static void emit_spans(emitter *e, cg_value whole)
{
    cg_builder *b = e->b;
    CG_FOR (b, start, cg_i64(b, 0), whole, IR_ROW_SPAN) {
        cg_value end = cg_add(b, start.index, cg_i64(b, IR_ROW_SPAN));
        cg_value is_full = cg_compare(b, LLVMIntSLE, end, whole);
        emit_vectors(e, start.index, cg_select(b, is_full, end, whole));
        CG_IF (b, is_full)
            for_each_reduction(e, end_span);
    }
}

static void emit_columns(emitter *e)
{
    cg_builder *b = e->b;
    cg_value whole = LLVMBuildAnd(b->ir, e->column_end, cg_i64(b, -CG_WIDTH), "");
    ir_dim columns = column_count(e);
    if (has_long_sum(e))
        emit_spans(e, whole);
    else if (columns->high >= CG_WIDTH)
        emit_vectors(e, e->column_begin, whole);
    ir_dim rest = ir_dim_mod(e->k->formula.ctx, columns, ir_dim_const(e->k->formula.ctx, CG_WIDTH));
    if (ir_dim_is(rest, 0))
        return;
    CG_IF (b, cg_compare(b, LLVMIntSLT, whole, e->column_end)) {
        cg_type narrow = cg_vector(b->i32, CG_WIDTH);
        cg_value count = LLVMBuildTrunc(b->ir, cg_splat(b, size_of(e, rest), CG_WIDTH), narrow, "");
        cg_value lanes = LLVMBuildTrunc(b->ir, cg_lane_numbers(b, CG_WIDTH), narrow, "");
        emit_vector(e, whole, cg_compare(b, LLVMIntSLT, lanes, count));
    }
}

static void emit_scalars(emitter *e, cg_rate rate)
{
    for (ir_term term = 0; term < e->k->formula.steps.count; term++) {
        const cg_slot *slot = &e->k->slots[term];
        if (slot->live && slot->rate == rate && slot->pass == e->pass && !e->scalars[term])
            e->scalars[term] = emit_step(e, term, 0);
    }
}

static cg_value row_of(emitter *e, int index, cg_value row)
{
    cg_builder *b = e->b;
    const cg_access *access = &e->k->accesses.items[index];
    cg_value offset = cg_i64(b, 0);
    if (access->memory == CG_SUMS || access->memory == CG_NEXT) {
        cg_value local = cg_sub(b, row, CG_FIELD(b, i64, e->block, rt_block, row_begin));
        offset = cg_mul(b, local, CG_FIELD(b, i64, e->block, rt_block, pitch));
        offset = cg_sub(b, offset, e->column_begin);
    } else if (cg_follows_domain(e->k, access)) {
        for (int axis = 0; axis < last_axis(e); axis++) {
            cg_value stride = size_of(e, access->view.strides[axis]);
            offset = cg_add(b, offset, cg_mul(b, e->coordinates[axis], stride));
        }
    }
    return cg_element_at(b, e->bases[index], step_of(e, access->term)->dtype, offset);
}

static void emit_row(emitter *e, cg_value row)
{
    cg_value rest = row;
    for (int axis = last_axis(e) - 1; axis > 0; axis--) {
        cg_value size = size_of(e, e->k->domain.dims[axis]);
        e->coordinates[axis] = LLVMBuildURem(e->b->ir, rest, size, "");
        rest = LLVMBuildUDiv(e->b->ir, rest, size, "");
    }
    e->coordinates[0] = rest;
    for (int i = 0; i < e->k->accesses.count; i++)
        e->rows[i] = row_of(e, i, row);
    for (e->pass = 0; e->pass < e->k->passes; e->pass++) {
        emit_scalars(e, CG_EACH_ROW);
        emit_writes(e, 0);
        for_each_reduction(e, begin_reduction);
        emit_columns(e);
        for_each_reduction(e, end_reduction);
    }
}

static void load_arguments(emitter *e)
{
    static const size_t fields[] = {[CG_SUMS] = offsetof(rt_block, sums),
                                    [CG_WEIGHT_SUMS] = offsetof(rt_block, weight_sums),
                                    [CG_NEXT] = offsetof(rt_block, next)};
    cg_builder *b = e->b;
    e->block = cg_param(b, 1);
    for (int i = 0; i < e->k->accesses.count; i++) {
        cg_memory memory = e->k->accesses.items[i].memory;
        e->rows[i] = e->bases[i] =
            memory == CG_TENSOR
                ? word(b, b->pointer, e->address_count++)
                : cg_load(b, b->pointer, cg_offset_by(b, e->block, (int64_t)fields[memory]));
    }
    if (!e->k->reduces) {
        e->column_begin = CG_FIELD(b, i64, e->block, rt_block, column_begin);
        e->column_end = CG_FIELD(b, i64, e->block, rt_block, column_end);
        return;
    }
    e->column_begin = cg_i64(b, 0);
    e->column_end = size_of(e, column_count(e));
    e->spill = CG_FIELD(b, pointer, e->block, rt_block, spill);
    cg_value padded = cg_add(b, e->column_end, cg_i64(b, CG_WIDTH - 1));
    e->spill_pitch = LLVMBuildAnd(b->ir, padded, cg_i64(b, -CG_WIDTH), "");
}

cg_function cg_emit_kernel(cg_builder *b, const cg_kernel *k, const char *stem)
{
    int steps = k->formula.steps.count;
    emitter e = {b, k, {cg_begin_function(b, stem, b->i32, 2)}, .sizes = {b->arena}};
    e.bases = IR_ARRAY(b->arena, cg_value, k->accesses.count);
    e.rows = IR_ARRAY(b->arena, cg_value, k->accesses.count);
    e.scalars = IR_ARRAY(b->arena, cg_value, steps);
    e.totals = IR_ARRAY(b->arena, cg_sum, steps);
    e.nans = IR_ARRAY(b->arena, cg_var, steps);
    e.signs = IR_ARRAY(b->arena, cg_var, steps);
    load_arguments(&e);
    emit_scalars(&e, CG_ONCE);
    cg_value begin = CG_FIELD(b, i64, e.block, rt_block, row_begin);
    cg_value end = CG_FIELD(b, i64, e.block, rt_block, row_end);
    CG_FOR (b, row, begin, end, 1)
        emit_row(&e, row.index);
    cg_return(b, cg_int(b->i32, 0));
    return e.function;
}
