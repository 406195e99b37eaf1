#include "codegen/cuda/patch.h"

#include "codegen/cuda/elements.h"
#include "codegen/cuda/primitives.h"
#include "runtime/device.h"

static const ir_term_def *def_of(const gpu_segment *segment, ir_term term)
{
    return &segment->kernel.formula.terms.items[term];
}

static int term_count(const gpu_segment *segment)
{
    return segment->kernel.formula.terms.count;
}

static int last_axis(const gpu_segment *segment)
{
    return segment->kernel.domain.rank - 1;
}

static bool varies_by_column(const gpu_segment *segment, ir_term term)
{
    return segment->kernel.schedule[term].rate == CG_EACH_COLUMN;
}

/* ---- The domain ---- */

ir_dim gpu_row_count(const gpu_segment *segment)
{
    return ir_dim_product(segment->kernel.formula.ctx, segment->kernel.domain.dims,
                          last_axis(segment));
}

ir_dim gpu_column_count(const gpu_segment *segment)
{
    return segment->kernel.domain.dims[last_axis(segment)];
}

int gpu_dividing_run(const gpu_segment *segment, int most)
{
    while (!gpu_is_multiple(segment->kernel.formula.ctx, gpu_column_count(segment), most))
        most /= 2;
    return most;
}

static bool moves_with_rows(const gpu_segment *segment, const cg_access *access)
{
    for (int axis = 0; access->memory == CG_TENSOR && axis < last_axis(segment); axis++)
        if (!ir_dim_is(access->view.strides[axis], 0))
            return true;
    return access->memory != CG_TENSOR;
}

static bool is_for_each_element(const gpu_segment *segment, const cg_access *a)
{
    return cg_follows_domain(&segment->kernel, a) && varies_by_column(segment, a->term) &&
           (a->writes || moves_with_rows(segment, a));
}

bool gpu_reads_each_element(const gpu_segment *segment)
{
    const cg_kernel *k = &segment->kernel;
    IR_EACH_ITEM (a, k->accesses)
        if (!a->writes && is_for_each_element(segment, a))
            return true;
    return false;
}

int gpu_widest_element(const gpu_segment *segment)
{
    const cg_kernel *k = &segment->kernel;
    int64_t widest = 1;
    IR_EACH_ITEM (a, k->accesses)
        if (is_for_each_element(segment, a))
            widest = rt_max(widest, (int64_t)rt_dtype_size(def_of(segment, a->term)->dtype));
    return (int)widest;
}

static bool *find_row_dependence(ir_arena *arena, const gpu_segment *segment)
{
    bool *varies = IR_ARRAY(arena, bool, term_count(segment));
    for (ir_term term = 0; term < term_count(segment); term++) {
        const ir_term_def *def = def_of(segment, term);
        const cg_term_schedule *scheduled = &segment->kernel.schedule[term];
        varies[term] = scheduled->rate == CG_EACH_ROW;
        if (def->primitive == IR_ELEMENT)
            varies[term] =
                moves_with_rows(segment, &segment->kernel.accesses.items[scheduled->access]);
        for (int i = 0; i < def->count; i++)
            varies[term] |= varies[def->in[i]];
    }
    return varies;
}

static void locate_row(const gpu_rows *rows, gpu_row *row, cg_value index)
{
    gpu_kernel *k = rows->k;
    const cg_kernel *kernel = &rows->segment->kernel;
    for (int axis = last_axis(rows->segment) - 1; axis > 0; axis--)
        row->coordinates[axis] =
            gpu_split_off(k->b, &index, gpu_size(k, kernel->domain.dims[axis]));
    row->coordinates[0] = index;
    for (int i = 0; i < kernel->accesses.count; i++) {
        const cg_access *access = &kernel->accesses.items[i];
        row->offsets[i] = gpu_int(k->b, 0);
        for (int axis = 0; cg_follows_domain(kernel, access) && axis < last_axis(rows->segment);
             axis++)
            row->offsets[i] = cg_add(
                k->b, row->offsets[i],
                cg_mul(k->b, row->coordinates[axis], gpu_size(k, access->view.strides[axis])));
    }
}

gpu_rows *gpu_rows_new(gpu_kernel *k, const gpu_segment *segment, gpu_comb comb, ir_dim size,
                       cg_value base)
{
    cg_builder *b = k->b;
    gpu_rows *rows = IR_NEW(b->arena, gpu_rows);
    *rows = (gpu_rows){.k = k,
                       .segment = segment,
                       .varies_by_row = find_row_dependence(b->arena, segment),
                       .count = comb.count,
                       .items = IR_ARRAY(b->arena, gpu_row, comb.count)};
    for (int i = 0; i < comb.count; i++) {
        gpu_row *row = &rows->items[i];
        cg_value index = gpu_plus(b, comb.first, (int64_t)i * comb.stride);
        row->offsets = IR_ARRAY(b->arena, cg_value, segment->kernel.accesses.count);
        row->values = IR_ARRAY(b->arena, cg_value, term_count(segment));
        row->totals = IR_ARRAY(b->arena, cg_sum, term_count(segment));
        row->inside = gpu_is_inside(k, index, size, comb.tile);
        if (row->inside)
            index = gpu_min(b, index, gpu_plus(b, gpu_size(k, size), -1));
        locate_row(rows, row, base ? cg_add(b, base, index) : index);
    }
    return rows;
}

gpu_patch gpu_patch_new(gpu_rows *rows, gpu_comb comb, int run)
{
    gpu_kernel *k = rows->k;
    cg_builder *b = k->b;
    ir_dim size = gpu_column_count(rows->segment);
    gpu_patch p = {
        .rows = rows, .columns = comb.count * run, .width = gpu_dividing_run(rows->segment, run)};
    p.starts = IR_ARRAY(b->arena, cg_value, p.columns);
    p.inside = IR_ARRAY(b->arena, cg_value, p.columns);
    p.values =
        IR_ARRAY(b->arena, cg_value, (int64_t)rows->count * p.columns * term_count(rows->segment));
    for (int column = 0, group = 0; column < p.columns; column += p.width, group++) {
        p.starts[group] = gpu_plus(b, comb.first, column / run * comb.stride + column % run);
        p.inside[group] = gpu_is_inside(k, p.starts[group], size, comb.tile);
        if (p.inside[group])
            p.starts[group] = gpu_min(b, p.starts[group], gpu_plus(b, gpu_size(k, size), -p.width));
    }
    return p;
}

/* ---- Memory ---- */

/* How many elements of a group one instruction can move: all of them, or one. */
static int run_of(const gpu_patch *p, int access)
{
    const gpu_segment *segment = p->rows->segment;
    const gpu_operand *operand = &segment->operands[access];
    int unit = (int)rt_min(p->width, PTX_CHUNK / (int)rt_dtype_size(operand->dtype));
    bool together =
        ir_dim_is(operand->view.strides[last_axis(segment)], 1) && operand->alignment >= unit;
    for (int axis = 0; together && axis < last_axis(segment); axis++)
        together = gpu_is_multiple(p->rows->k->ctx, operand->view.strides[axis], unit);
    return together ? p->width : 1;
}

static cg_value column_index(const gpu_patch *p, int column)
{
    return gpu_plus(p->rows->k->b, p->starts[column / p->width], column % p->width);
}

static gpu_run run_at(gpu_kernel *k, const gpu_operand *operand, cg_value offset, int count)
{
    cg_value address =
        gpu_element_at(k->b, gpu_argument(k, operand->argument), operand->dtype, offset);
    return (gpu_run){.address = address, .dtype = operand->dtype, .count = count};
}

/* Where an access's run lies. A column of -1 stands for the row's one element. */
static gpu_run locate(const gpu_patch *p, int access, int row, int column, int count)
{
    gpu_kernel *k = p->rows->k;
    const gpu_operand *operand = &p->rows->segment->operands[access];
    cg_value offset = p->rows->items[row].offsets[access];
    if (column >= 0) {
        cg_value stride = gpu_size(k, operand->view.strides[last_axis(p->rows->segment)]);
        offset = cg_add(k->b, offset, cg_mul(k->b, column_index(p, column), stride));
    }
    return run_at(k, operand, offset, count);
}

/* ---- Terms ---- */

static cg_value *place_of(const gpu_patch *p, ir_term term, int row, int column)
{
    const gpu_segment *segment = p->rows->segment;
    ptrdiff_t own_row = p->rows->varies_by_row[term] ? row : 0;
    if (!varies_by_column(segment, term))
        return &p->rows->items[own_row].values[term];
    return &p->values[(own_row * p->columns + column) * term_count(segment) + term];
}

static cg_value emit_element(const gpu_patch *p, ir_term term, int row, int column)
{
    int access = p->rows->segment->kernel.schedule[term].access;
    cg_value values[GPU_LONGEST_RUN];
    if (!varies_by_column(p->rows->segment, term)) {
        gpu_read(p->rows->k->b, locate(p, access, row, -1, 1), values);
        return values[0];
    }
    int count = run_of(p, access), first = column / count * count;
    gpu_read(p->rows->k->b, locate(p, access, row, first, count), values);
    for (int i = 0; i < count; i++)
        *place_of(p, term, row, first + i) = values[i];
    return values[column - first];
}

/* The condition for a term's checks and lookups. Past the last column a contraction's sums mean
 * nothing, so those are skipped. */
static cg_value is_meant(const gpu_patch *p, ir_term term, int column)
{
    return varies_by_column(p->rows->segment, term) ? p->inside[column / p->width] : NULL;
}

static cg_value emit_lookup(const gpu_rows *rows, ir_term term, const cg_value *coordinates,
                            cg_value when)
{
    gpu_kernel *k = rows->k;
    const gpu_operand *table =
        &rows->segment->operands[rows->segment->kernel.schedule[term].access];
    cg_value offset = gpu_int(k->b, 0), value;
    for (int axis = 0; axis < def_of(rows->segment, term)->count; axis++) {
        cg_value at = LLVMBuildTrunc(k->b->ir, coordinates[axis], k->b->i32, "");
        offset = cg_add(k->b, offset, cg_mul(k->b, at, gpu_size(k, table->view.strides[axis])));
    }
    gpu_run run = run_at(k, table, offset, 1);
    run.when = when;
    run.fill = gpu_int(k->b, 0);
    gpu_read(k->b, run, &value);
    return value;
}

static void record_fault(const gpu_rows *rows, ir_term term, const cg_value *x)
{
    cg_builder *b = rows->k->b;
    const ir_term_def *check = def_of(rows->segment, term);
    cg_value fault = gpu_argument(rows->k, rows->segment->fault_argument);
    cg_value number =
        LLVMBuildTrunc(b->ir, gpu_argument(rows->k, rows->segment->check_argument), b->i32, "");
    cg_value earlier =
        ptx_claim(b, fault, gpu_plus(b, number, rows->segment->kernel.schedule[term].check));
    cg_value is_first = gpu_is_zero(b, earlier);
    for (int64_t i = 0; i < 2; i++) {
        qcc_dtype dtype = def_of(rows->segment, check->in[i + 1])->dtype;
        cg_value value = rt_dtype_is_float(dtype)
                             ? cg_i64(b, 0)
                             : cg_primitive(b, IR_CONVERT, QCC_I64, dtype, &x[i + 1]);
        cg_value address = gpu_plus(b, fault, (int64_t)offsetof(rt_device_fault, values) + 8 * i);
        gpu_write(b, (gpu_run){.address = address, .dtype = QCC_I64, .count = 1, .when = is_first},
                  &value);
    }
}

/* A thread whose check fails ends there. Later kernels may then read nonsense, but their own checks
 * keep them in bounds, and the first fault is the one that is reported. */
static void emit_check(const gpu_rows *rows, ir_term term, const cg_value *x, cg_value when)
{
    cg_builder *b = rows->k->b;
    CG_IF (b, gpu_both(b, when, LLVMBuildNot(b->ir, x[0], ""))) {
        record_fault(rows, term, x);
        cg_return(b, NULL);
    }
}

static cg_value emit_coordinate(const gpu_patch *p, ir_term term, int row, int column)
{
    cg_builder *b = p->rows->k->b;
    int axis = p->rows->segment->kernel.schedule[term].axis;
    cg_value index = axis == last_axis(p->rows->segment) ? column_index(p, column)
                                                         : p->rows->items[row].coordinates[axis];
    return LLVMBuildZExt(b->ir, index, b->i64, "");
}

static cg_value emit_term(const gpu_patch *p, ir_term term, int row, int column)
{
    gpu_kernel *k = p->rows->k;
    const ir_term_def *def = def_of(p->rows->segment, term);
    cg_value x[QCC_MAX_RANK] = {0};
    for (int i = 0; i < def->count; i++)
        x[i] = gpu_value(p, def->in[i], row, column);
    switch (def->primitive) {
    case IR_NUMBER: return cg_number(k->b, def);
    case IR_SIZE: return gpu_wide_size(k, def->dim);
    case IR_COORDINATE: return emit_coordinate(p, term, row, column);
    case IR_ELEMENT: return emit_element(p, term, row, column);
    case IR_LOAD: return emit_lookup(p->rows, term, x, is_meant(p, term, column));
    case IR_CHECK: emit_check(p->rows, term, x, is_meant(p, term, column)); return x[1];
    default:
        return gpu_primitive(k->b, def->primitive, def->dtype,
                             def_of(p->rows->segment, def->in[def->count - 1])->dtype, x);
    }
}

/* A term is emitted for a few columns in turn. A division branches, and the assembler overlaps
 * nothing across that, so one column at a time would leave a single chain of dependent terms. */
cg_value gpu_value(const gpu_patch *p, ir_term term, int row, int column)
{
    enum { INTERLEAVED = 4 };
    if (*place_of(p, term, row, column))
        return *place_of(p, term, row, column);
    int first = column / INTERLEAVED * INTERLEAVED;
    int end = varies_by_column(p->rows->segment, term)
                  ? (int)rt_min(first + INTERLEAVED, p->columns)
                  : first + 1;
    for (int each = first; each < end; each++)
        if (!*place_of(p, term, row, each))
            *place_of(p, term, row, each) = emit_term(p, term, row, each);
    return *place_of(p, term, row, column);
}

void gpu_set_sum(const gpu_patch *p, int row, int column, cg_value sum)
{
    const cg_kernel *k = &p->rows->segment->kernel;
    IR_EACH_ITEM (a, k->accesses)
        if (a->memory == CG_SUMS)
            *place_of(p, a->term, row, column) = sum;
}

/* ---- Passes ---- */

static void load_columns(const gpu_patch *p, int begin, int end, bool with_constants)
{
    const gpu_segment *segment = p->rows->segment;
    for (int i = 0; i < segment->kernel.accesses.count; i++) {
        const cg_access *access = &segment->kernel.accesses.items[i];
        bool can_wait = segment->operands[i].is_constant &&
                        varies_by_column(segment, access->term) && !with_constants;
        if (access->writes || can_wait || !cg_follows_domain(&segment->kernel, access) ||
            !segment->kernel.schedule[access->term].live)
            continue;
        for (int row = 0; row < p->rows->count; row++)
            for (int column = begin; column < end; column++)
                gpu_value(p, access->term, row, column);
    }
}

void gpu_load_early(const gpu_patch *p, bool with_constants)
{
    load_columns(p, 0, p->columns, with_constants);
}

static void write_once(const gpu_patch *p, int access, int row, cg_value writes)
{
    cg_builder *b = p->rows->k->b;
    cg_value value = gpu_value(p, p->rows->segment->kernel.accesses.items[access].term, row, 0);
    gpu_run run = locate(p, access, row, -1, 1);
    run.when = gpu_both(b, writes, p->rows->items[row].inside);
    gpu_write(b, run, &value);
}

void gpu_begin_pass(gpu_rows *rows, int pass, cg_value writes)
{
    const cg_kernel *k = &rows->segment->kernel;
    cg_value none = NULL;
    gpu_patch no_columns = {.rows = rows, .width = 1, .starts = &none, .inside = &none};
    for (ir_term term = 0; term < term_count(rows->segment); term++)
        for (int row = 0;
             k->schedule[term].live && k->schedule[term].pass == pass && row < rows->count; row++)
            if (!varies_by_column(rows->segment, term))
                gpu_value(&no_columns, term, row, 0);
    for (int i = 0; i < k->accesses.count; i++)
        for (int row = 0;
             cg_is_written_in(k, &k->accesses.items[i], pass, false) && row < rows->count; row++)
            write_once(&no_columns, i, row, writes);
}

static void write_group(const gpu_patch *p, int access, int row, int group)
{
    cg_builder *b = p->rows->k->b;
    cg_value values[GPU_LONGEST_RUN];
    int first = group * p->width, count = run_of(p, access);
    for (int i = 0; i < p->width; i++)
        values[i] =
            gpu_value(p, p->rows->segment->kernel.accesses.items[access].term, row, first + i);
    for (int i = 0; i < p->width; i += count) {
        gpu_run run = locate(p, access, row, first + i, count);
        run.when = gpu_both(b, p->rows->items[row].inside, p->inside[group]);
        gpu_write(b, run, values + i);
    }
}

/* Each group's loads come before the previous group's stores, which hides the loads' latency. */
void gpu_write_patch(const gpu_patch *p, int pass)
{
    const cg_kernel *k = &p->rows->segment->kernel;
    for (int group = 0; group < p->columns / p->width; group++) {
        if (!k->reduces)
            load_columns(p, group * p->width,
                         (int)rt_min((int64_t)(group + 2) * p->width, p->columns), true);
        for (int row = 0; row < p->rows->count; row++)
            for (int i = 0; i < k->accesses.count; i++)
                if (k->accesses.items[i].memory == CG_TENSOR &&
                    cg_is_written_in(k, &k->accesses.items[i], pass, true))
                    write_group(p, i, row, group);
    }
}
