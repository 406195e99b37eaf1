#include "codegen/formula/schedule.h"

#include <string.h>

static const ir_term_def *def_of(const cg_kernel *k, ir_term term)
{
    return &k->formula.terms.items[term];
}

static void mark_live(cg_kernel *k)
{
    for (int i = 0; i < k->accesses.count; i++) {
        const cg_access *access = &k->accesses.items[i];
        if (access->writes)
            k->schedule[access->term].live = true;
        else
            k->schedule[access->term].access = i;
    }
    for (ir_term term = k->formula.terms.count - 1; term >= 0; term--) {
        const ir_term_def *def = def_of(k, term);
        k->schedule[term].spill = -1;
        k->reduces |= k->schedule[term].live && def->primitive == IR_REDUCE;
        for (int i = 0; k->schedule[term].live && i < def->count; i++)
            k->schedule[def->in[i]].live = true;
    }
}

/* ---- Merging axes ---- */

bool cg_follows_domain(const cg_kernel *k, const cg_access *access)
{
    return access->memory == CG_TENSOR &&
           (access->writes || def_of(k, access->term)->primitive == IR_ELEMENT);
}

static bool is_read_as_coordinate(const cg_kernel *k, int axis)
{
    for (ir_term term = 0; term < k->formula.terms.count; term++)
        if (def_of(k, term)->primitive == IR_COORDINATE && k->schedule[term].axis == axis)
            return true;
    return false;
}

static bool can_merge_with_next(const cg_kernel *k, int axis)
{
    if (is_read_as_coordinate(k, axis) || is_read_as_coordinate(k, axis + 1))
        return false;
    IR_EACH_ITEM (a, k->accesses)
        if (cg_follows_domain(k, a) &&
            a->view.strides[axis] !=
                ir_dim_mul(k->formula.ctx, a->view.strides[axis + 1], k->domain.dims[axis + 1]))
            return false;
    return true;
}

static void remove_axis(cg_kernel *k, int axis)
{
    size_t later = (size_t)(--k->domain.rank - axis) * sizeof(ir_dim);
    memmove((void *)&k->domain.dims[axis], (const void *)&k->domain.dims[axis + 1], later);
    IR_EACH_ITEM (a, k->accesses)
        if (cg_follows_domain(k, a))
            memmove((void *)&a->view.strides[axis], (const void *)&a->view.strides[axis + 1],
                    later);
    for (ir_term term = 0; term < k->formula.terms.count; term++)
        k->schedule[term].axis -= k->schedule[term].axis > axis;
}

static void merge_axes(cg_kernel *k)
{
    ir_context *ctx = k->formula.ctx;
    int fixed = k->keeps_rows || k->reduces;
    for (ir_term term = 0; term < k->formula.terms.count; term++)
        k->schedule[term].axis = (int)def_of(k, term)->integer;
    for (int axis = k->domain.rank - 1 - fixed; axis >= 0; axis--) {
        ir_dim *dims = k->domain.dims;
        if (ir_dim_is(dims[axis], 1)) {
            remove_axis(k, axis);
        } else if (axis + 1 < k->domain.rank - fixed && can_merge_with_next(k, axis)) {
            dims[axis + 1] = ir_dim_mul(ctx, dims[axis], dims[axis + 1]);
            remove_axis(k, axis);
        }
    }
    if (k->domain.rank > 0)
        return;
    k->domain = (ir_shape){1, {ir_dim_const(ctx, 1)}};
    IR_EACH_ITEM (a, k->accesses)
        if (cg_follows_domain(k, a))
            a->view.strides[0] = ir_dim_const(ctx, 0);
}

/* ---- Rates and passes ---- */

static cg_rate rate_of_access(const cg_kernel *k, const cg_access *access)
{
    if (access->memory != CG_TENSOR)
        return CG_EACH_COLUMN;
    for (int axis = k->domain.rank - 1; axis >= 0; axis--)
        if (!ir_dim_is(access->view.strides[axis], 0))
            return axis == k->domain.rank - 1 ? CG_EACH_COLUMN : CG_EACH_ROW;
    return CG_ONCE;
}

/* Whether a check's rows may be empty. A reduction visits even an empty row, in which no check may
 * fail. */
static bool may_check_nothing(const cg_kernel *k, const ir_term_def *check)
{
    const ir_shape *shape = ir_shape_of(ir_result(check->node, 0));
    return k->reduces && ir_last_dim(k->formula.ctx, shape)->low < 1;
}

/* Whether a term must be computed for each row. A check always is, since it must not run where
 * there are no rows. */
static bool differs_by_row(const cg_kernel *k, ir_term term)
{
    const ir_term_def *def = def_of(k, term);
    bool differs = k->schedule[term].rate == CG_EACH_ROW || def->primitive == IR_CHECK;
    for (int i = 0; i < def->count; i++)
        differs |= k->schedule[def->in[i]].differs_by_row;
    if (def->primitive != IR_ELEMENT)
        return differs;
    const cg_access *access = &k->accesses.items[k->schedule[term].access];
    for (int axis = 0; access->memory == CG_TENSOR && axis < k->domain.rank - 1; axis++)
        differs |= !ir_dim_is(access->view.strides[axis], 0);
    return differs || access->memory == CG_SUMS;
}

static void place_term(cg_kernel *k, ir_term term)
{
    const ir_term_def *def = def_of(k, term);
    cg_term_schedule *scheduled = &k->schedule[term];
    for (int i = 0; i < def->count; i++) {
        const cg_term_schedule *input = &k->schedule[def->in[i]];
        scheduled->rate = input->rate > scheduled->rate ? input->rate : scheduled->rate;
        scheduled->pass = input->pass > scheduled->pass ? input->pass : scheduled->pass;
    }
    if (def->primitive == IR_ELEMENT)
        scheduled->rate = rate_of_access(k, &k->accesses.items[scheduled->access]);
    if (def->primitive == IR_COORDINATE)
        scheduled->rate = scheduled->axis == k->domain.rank - 1 ? CG_EACH_COLUMN : CG_EACH_ROW;
    if (def->primitive == IR_CHECK) {
        scheduled->check = ++k->checks;
        scheduled->rate = may_check_nothing(k, def) ? CG_EACH_COLUMN : scheduled->rate;
    }
    if (def->primitive == IR_REDUCE) {
        scheduled->rate = CG_EACH_ROW;
        scheduled->pass++;
    }
    scheduled->differs_by_row = differs_by_row(k, term);
    k->cost += scheduled->rate == CG_EACH_COLUMN;
    k->passes = scheduled->pass >= k->passes ? scheduled->pass + 1 : k->passes;
}

/* Whether a later pass can compute a term again instead of reading a spill. Reading a dense row
 * again costs no more than reading a copy. */
static bool is_free_to_repeat(const cg_kernel *k, ir_term term)
{
    if (def_of(k, term)->primitive != IR_ELEMENT)
        return def_of(k, term)->primitive == IR_COORDINATE;
    const cg_access *access = &k->accesses.items[k->schedule[term].access];
    return access->memory != CG_TENSOR || ir_dim_is(access->view.strides[k->domain.rank - 1], 1);
}

static void spill_inputs(cg_kernel *k, ir_term term)
{
    const ir_term_def *def = def_of(k, term);
    for (int i = 0; def->primitive != IR_REDUCE && i < def->count; i++) {
        cg_term_schedule *input = &k->schedule[def->in[i]];
        if (input->rate != CG_EACH_COLUMN || input->pass == k->schedule[term].pass ||
            input->spill >= 0 || is_free_to_repeat(k, def->in[i]))
            continue;
        input->spill = k->spill_size;
        k->spill_size += (int)rt_dtype_size(def_of(k, def->in[i])->dtype);
    }
}

void cg_schedule(cg_kernel *k)
{
    k->schedule = IR_ARRAY(k->formula.arena, cg_term_schedule, k->formula.terms.count);
    k->cost = k->accesses.count;
    mark_live(k);
    merge_axes(k);
    for (ir_term term = 0; term < k->formula.terms.count; term++)
        if (k->schedule[term].live) {
            place_term(k, term);
            spill_inputs(k, term);
        }
}

bool cg_is_reduced_in(const cg_kernel *k, ir_term term, int pass)
{
    const cg_term_schedule *scheduled = &k->schedule[term];
    return scheduled->live && scheduled->pass == pass + 1 &&
           def_of(k, term)->primitive == IR_REDUCE;
}

bool cg_is_written_in(const cg_kernel *k, const cg_access *access, int pass, bool each_column)
{
    if (!access->writes) /* A read may be of a table, whose view lacks the kernel's last axis. */
        return false;
    const cg_term_schedule *scheduled = &k->schedule[access->term];
    bool once = k->reduces && access->memory == CG_TENSOR && scheduled->rate != CG_EACH_COLUMN &&
                ir_dim_is(access->view.strides[k->domain.rank - 1], 0);
    return scheduled->pass == pass && once != each_column;
}

static void put_dims(ir_text *key, const ir_dim *dims, int count)
{
    for (int i = 0; i < count; i++)
        ir_printf(key, "%p", (const void *)dims[i]);
    ir_puts(key, ";");
}

void cg_kernel_key(const cg_kernel *k, ir_text *key)
{
    put_dims(key, k->domain.dims, k->domain.rank);
    IR_EACH_ITEM (a, k->accesses) {
        ir_printf(key, "%d,%d,%d", a->term, a->writes, a->memory);
        if (a->memory == CG_TENSOR)
            put_dims(key, a->view.strides,
                     cg_follows_domain(k, a) ? k->domain.rank : a->view.shape.rank);
    }
    for (ir_term term = 0; term < k->formula.terms.count; term++) {
        const ir_term_def *def = def_of(k, term);
        int64_t integer = def->primitive == IR_COORDINATE ? k->schedule[term].axis : def->integer;
        ir_printf(key, "|%d,%d,%d,%a,%p", def->primitive, def->dtype, k->schedule[term].rate,
                  def->real, (const void *)def->dim);
        ir_write(key, &integer, sizeof integer);
        ir_write(key, def->in, (size_t)def->count * sizeof *def->in);
    }
}
