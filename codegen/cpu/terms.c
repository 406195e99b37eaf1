/* The values of a kernel's formula, as LLVM's vectors and scalars. */
#include "codegen/cpu/emitter.h"
#include "codegen/cpu/neon.h"
#include "codegen/formula/primitives.h"

cg_value cg_word(cg_builder *b, cg_type type, int index)
{
    return cg_load(b, type, cg_offset_by(b, cg_param(b, 0), index * (int64_t)sizeof(rt_word)));
}

cg_value cg_size_of(cg_emitter *e, ir_dim dim)
{
    if (ir_dim_is_const(dim))
        return cg_i64(e->b, dim->constant);
    void **value = ir_pointer_place(&e->sizes, dim);
    if (!*value) {
        cg_builder top = *e->b;
        top.ir = top.entry;
        *value = cg_word(&top, top.i64, e->address_count + e->function.sizes.count);
        IR_PUSH(e->b->arena, e->function.sizes, dim);
    }
    return *value;
}

/* ---- Memory ---- */

cg_span cg_span_of(cg_emitter *e, int access, const cg_stretch *at)
{
    const cg_access *a = &e->k->accesses.items[access];
    cg_span span = {.dtype = cg_def_of(e, a->term)->dtype,
                    .width = at ? CG_WIDTH : 0,
                    .first = e->rows[access]};
    if (!at)
        return span;
    if (a->memory == CG_TENSOR)
        span.stride = cg_size_of(e, a->view.strides[cg_last_axis(e)]);
    if (a->memory == CG_TENSOR || a->memory == CG_WEIGHT_SUMS)
        span.mask = at->mask; /* Only tensors need the mask: a block's rows of sums are padded. */
    cg_value offset = span.stride ? cg_mul(e->b, at->column, span.stride) : at->column;
    span.first = cg_element_at(e->b, span.first, span.dtype, offset);
    return span;
}

cg_span cg_spill_of(cg_emitter *e, ir_term term, const cg_stretch *at)
{
    cg_value place = cg_scale(e->b, e->row, e->k->spill_size);
    place = cg_add(e->b, place, cg_i64(e->b, e->k->schedule[term].spill));
    cg_value start = cg_offset(e->b, e->spill, cg_mul(e->b, place, e->spill_pitch));
    qcc_dtype dtype = cg_def_of(e, term)->dtype;
    return (cg_span){
        .dtype = dtype, .width = CG_WIDTH, .first = cg_element_at(e->b, start, dtype, at->column)};
}

/* ---- Terms ---- */

/* If a term rises by one from each column to the next, the value of its lane 0; else NULL. */
static cg_value start_of_run(cg_emitter *e, ir_term term, cg_value column)
{
    const ir_term_def *def = cg_def_of(e, term);
    if (def->primitive == IR_COORDINATE)
        return column;
    if (def->primitive != IR_ADD && def->primitive != IR_SUB)
        return NULL;
    int rising = def->primitive == IR_ADD && cg_varies(e, def->in[1]);
    cg_value start =
        cg_varies(e, def->in[!rising]) ? NULL : start_of_run(e, def->in[rising], column);
    if (!start)
        return NULL;
    cg_value other = e->scalars[def->in[!rising]];
    return def->primitive == IR_ADD ? cg_add(e->b, start, other) : cg_sub(e->b, start, other);
}

static cg_value emit_load(cg_emitter *e, ir_term term, const cg_stretch *at)
{
    cg_builder *b = e->b;
    const ir_term_def *def = cg_def_of(e, term);
    int access = e->k->schedule[term].access, varying = 0;
    for (int axis = 0; axis < def->count; axis++)
        varying += cg_varies(e, def->in[axis]);
    cg_span span = {.dtype = def->dtype, .width = at ? CG_WIDTH : 0, .mask = at ? at->mask : NULL};
    cg_value offset = cg_i64(b, 0);
    for (int axis = 0; axis < def->count; axis++) {
        ir_term index = def->in[axis];
        cg_value stride = cg_size_of(e, e->k->accesses.items[access].view.strides[axis]);
        cg_value first = !cg_varies(e, index) ? e->scalars[index]
                         : at && varying == 1 ? start_of_run(e, index, at->column)
                                              : NULL;
        if (first) {
            offset = cg_add(b, offset, cg_mul(b, first, stride));
            span.stride = cg_varies(e, index) ? stride : span.stride;
            continue;
        }
        cg_value lanes = cg_value_of(e, index, at);
        lanes = cg_mul(b, lanes, cg_splat(b, stride, CG_WIDTH));
        span.offsets = span.offsets ? cg_add(b, span.offsets, lanes) : lanes;
    }
    span.first = cg_element_at(b, e->bases[access], def->dtype, offset);
    return cg_read(b, span);
}

static void report_fault(cg_emitter *e, const ir_term_def *check, const cg_value *x, cg_value lane)
{
    cg_builder *b = e->b;
    for (int64_t i = 0; i < 2; i++) {
        qcc_dtype dtype = cg_def_of(e, check->in[i + 1])->dtype;
        cg_value value = lane ? LLVMBuildExtractElement(b->ir, x[i + 1], lane, "") : x[i + 1];
        value = rt_dtype_is_float(dtype) ? cg_i64(b, 0)
                                         : cg_primitive(b, IR_CONVERT, QCC_I64, dtype, &value);
        cg_store(b, value, cg_offset_by(b, e->block, (int64_t)offsetof(rt_block, fault) + 8 * i));
    }
}

static void emit_check(cg_emitter *e, ir_term term, const cg_value *x, const cg_stretch *at)
{
    cg_builder *b = e->b;
    cg_value failed = LLVMBuildNot(b->ir, x[0], "");
    if (at && at->mask)
        failed = cg_select(b, at->mask, failed, at->mask);
    if (at)
        failed = cg_bitcast(b, failed, LLVMIntTypeInContext(b->llvm, CG_WIDTH));
    cg_type bits = LLVMTypeOf(failed);
    CG_IF (b, cg_compare(b, LLVMIntNE, failed, cg_int(bits, 0))) {
        cg_value lane =
            at ? cg_intrinsic(b, "llvm.cttz", CG_TYPES(bits), CG_ARGS(failed, cg_int(b->i1, 0)))
               : NULL;
        report_fault(e, cg_def_of(e, term), x, lane);
        cg_return(b, cg_int(b->i32, e->k->schedule[term].check));
    }
}

cg_value cg_emit_term(cg_emitter *e, ir_term term, const cg_stretch *at)
{
    cg_builder *b = e->b;
    const ir_term_def *def = cg_def_of(e, term);
    const cg_term_schedule *scheduled = &e->k->schedule[term];
    switch (def->primitive) {
    case IR_NUMBER: return cg_number(b, def);
    case IR_SIZE: return cg_size_of(e, def->dim);
    case IR_ELEMENT: return cg_read(b, cg_span_of(e, scheduled->access, at));
    case IR_LOAD: return emit_load(e, term, at);
    case IR_COORDINATE:
        return at ? cg_add(b, cg_splat(b, at->column, CG_WIDTH), cg_lane_numbers(b, CG_WIDTH))
                  : e->coordinates[scheduled->axis];
    default: break;
    }
    cg_value x[3] = {0};
    for (int i = 0; i < def->count; i++)
        x[i] = cg_value_of(e, def->in[i], at);
    if (def->primitive == IR_ROUND_TO_I32 && cg_suits_neon(b, x[0], b->f32))
        return cg_neon_round(b, x[0]);
    if (def->primitive == IR_NARROW && cg_suits_neon(b, x[0], b->i32))
        return cg_neon_narrow(b, x[0], def->dtype == QCC_I8);
    if (def->primitive != IR_CHECK)
        return cg_primitive(b, def->primitive, def->dtype,
                            cg_def_of(e, def->in[def->count - 1])->dtype, x);
    emit_check(e, term, x, at);
    return x[1];
}

static bool is_spilled(const cg_emitter *e, ir_term term)
{
    return e->k->schedule[term].spill >= 0 && e->k->schedule[term].pass < e->pass;
}

cg_value cg_value_of(cg_emitter *e, ir_term term, const cg_stretch *at)
{
    if (!at)
        return e->scalars[term];
    if (at->values[term])
        return at->values[term];
    if (!cg_varies(e, term))
        return e->splats[term];
    if (is_spilled(e, term))
        at->values[term] = cg_read(e->b, cg_spill_of(e, term, at));
    else
        at->values[term] = cg_emit_term(e, term, at);
    return at->values[term];
}

void cg_interleave(cg_emitter *e, ir_term term, const cg_chunk *chunk)
{
    const ir_term_def *def = cg_def_of(e, term);
    if (!cg_varies(e, term) || chunk->items[0].values[term])
        return;
    for (int i = 0; def->primitive != IR_LOAD && !is_spilled(e, term) && i < def->count; i++)
        cg_interleave(e, def->in[i], chunk);
    for (int i = 0; i < chunk->count; i++)
        cg_value_of(e, term, &chunk->items[i]);
}
