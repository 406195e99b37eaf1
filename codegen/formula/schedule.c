#include "codegen/formula/schedule.h"

#include <string.h>

static const ir_step *step_of(const cg_kernel *k, ir_term term)
{
    return &k->formula.steps.items[term];
}

static void mark_live(cg_kernel *k)
{
    for (int i = 0; i < k->accesses.count; i++) {
        const cg_access *access = &k->accesses.items[i];
        if (access->writes)
            k->slots[access->term].live = true;
        else
            k->slots[access->term].access = i;
    }
    for (ir_term term = k->formula.steps.count - 1; term >= 0; term--) {
        const ir_step *step = step_of(k, term);
        k->slots[term].spill = -1;
        k->reduces |= k->slots[term].live && step->primitive == IR_REDUCE;
        for (int i = 0; k->slots[term].live && i < step->count; i++)
            k->slots[step->in[i]].live = true;
    }
}

/* ---- Merging axes ---- */

bool cg_follows_domain(const cg_kernel *k, const cg_access *access)
{
    return access->memory == CG_TENSOR &&
           (access->writes || step_of(k, access->term)->primitive == IR_ELEMENT);
}

static bool is_read_as_coordinate(const cg_kernel *k, int axis)
{
    for (ir_term term = 0; term < k->formula.steps.count; term++)
        if (step_of(k, term)->primitive == IR_COORDINATE && k->slots[term].axis == axis)
            return true;
    return false;
}

static bool can_merge_with_next(const cg_kernel *k, int axis)
{
    if (is_read_as_coordinate(k, axis) || is_read_as_coordinate(k, axis + 1))
        return false;
    for (const cg_access *a = k->accesses.items; a < k->accesses.items + k->accesses.count; a++)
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
    for (cg_access *a = k->accesses.items; a < k->accesses.items + k->accesses.count; a++)
        if (cg_follows_domain(k, a))
            memmove((void *)&a->view.strides[axis], (const void *)&a->view.strides[axis + 1],
                    later);
    for (ir_term term = 0; term < k->formula.steps.count; term++)
        k->slots[term].axis -= k->slots[term].axis > axis;
}

static void merge_axes(cg_kernel *k)
{
    ir_context *ctx = k->formula.ctx;
    int fixed = k->keeps_rows || k->reduces;
    for (ir_term term = 0; term < k->formula.steps.count; term++)
        k->slots[term].axis = (int)step_of(k, term)->integer;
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
    for (cg_access *a = k->accesses.items; a < k->accesses.items + k->accesses.count; a++)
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

/* A reduction visits even a row with no elements, of which none can fail. */
static bool may_check_nothing(const cg_kernel *k, const ir_step *check)
{
    const ir_shape *shape = ir_shape_of(ir_result(check->node, 0));
    return k->reduces && ir_last_dim(k->formula.ctx, shape)->low < 1;
}

/* A check counts as differing, since it must not run where there are no rows. */
static bool differs_by_row(const cg_kernel *k, ir_term term)
{
    const ir_step *step = step_of(k, term);
    bool differs = k->slots[term].rate == CG_EACH_ROW || step->primitive == IR_CHECK;
    for (int i = 0; i < step->count; i++)
        differs |= k->slots[step->in[i]].differs_by_row;
    if (step->primitive != IR_ELEMENT)
        return differs;
    const cg_access *access = &k->accesses.items[k->slots[term].access];
    for (int axis = 0; access->memory == CG_TENSOR && axis < k->domain.rank - 1; axis++)
        differs |= !ir_dim_is(access->view.strides[axis], 0);
    return differs || access->memory == CG_SUMS;
}

static void place_step(cg_kernel *k, ir_term term)
{
    const ir_step *step = step_of(k, term);
    cg_slot *slot = &k->slots[term];
    for (int i = 0; i < step->count; i++) {
        const cg_slot *input = &k->slots[step->in[i]];
        slot->rate = input->rate > slot->rate ? input->rate : slot->rate;
        slot->pass = input->pass > slot->pass ? input->pass : slot->pass;
    }
    if (step->primitive == IR_ELEMENT)
        slot->rate = rate_of_access(k, &k->accesses.items[slot->access]);
    if (step->primitive == IR_COORDINATE)
        slot->rate = slot->axis == k->domain.rank - 1 ? CG_EACH_COLUMN : CG_EACH_ROW;
    if (step->primitive == IR_CHECK) {
        slot->check = ++k->checks;
        slot->rate = may_check_nothing(k, step) ? CG_EACH_COLUMN : slot->rate;
    }
    if (step->primitive == IR_REDUCE) {
        slot->rate = CG_EACH_ROW;
        slot->pass++;
    }
    slot->differs_by_row = differs_by_row(k, term);
    k->cost += slot->rate == CG_EACH_COLUMN;
    k->passes = slot->pass >= k->passes ? slot->pass + 1 : k->passes;
}

/* Reading a dense row again costs no more than reading a copy. */
static bool is_free_to_repeat(const cg_kernel *k, ir_term term)
{
    if (step_of(k, term)->primitive != IR_ELEMENT)
        return step_of(k, term)->primitive == IR_COORDINATE;
    const cg_access *access = &k->accesses.items[k->slots[term].access];
    return access->memory != CG_TENSOR || ir_dim_is(access->view.strides[k->domain.rank - 1], 1);
}

static void spill_inputs(cg_kernel *k, ir_term term)
{
    const ir_step *step = step_of(k, term);
    for (int i = 0; step->primitive != IR_REDUCE && i < step->count; i++) {
        cg_slot *input = &k->slots[step->in[i]];
        if (input->rate != CG_EACH_COLUMN || input->pass == k->slots[term].pass ||
            input->spill >= 0 || is_free_to_repeat(k, step->in[i]))
            continue;
        input->spill = k->spill_size;
        k->spill_size += (int)rt_dtype_size(step_of(k, step->in[i])->dtype);
    }
}

void cg_schedule(cg_kernel *k)
{
    k->slots = IR_ARRAY(k->formula.arena, cg_slot, k->formula.steps.count);
    k->cost = k->accesses.count;
    mark_live(k);
    merge_axes(k);
    for (ir_term term = 0; term < k->formula.steps.count; term++)
        if (k->slots[term].live) {
            place_step(k, term);
            spill_inputs(k, term);
        }
}

bool cg_is_reduced_in(const cg_kernel *k, ir_term term, int pass)
{
    const cg_slot *slot = &k->slots[term];
    return slot->live && slot->pass == pass + 1 && step_of(k, term)->primitive == IR_REDUCE;
}

bool cg_is_written_in(const cg_kernel *k, const cg_access *access, int pass, bool each_column)
{
    if (!access->writes) /* A read may be of a table, whose view lacks the kernel's last axis. */
        return false;
    const cg_slot *slot = &k->slots[access->term];
    bool once = k->reduces && access->memory == CG_TENSOR && slot->rate != CG_EACH_COLUMN &&
                ir_dim_is(access->view.strides[k->domain.rank - 1], 0);
    return slot->pass == pass && once != each_column;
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
    for (const cg_access *a = k->accesses.items; a < k->accesses.items + k->accesses.count; a++) {
        ir_printf(key, "%d,%d,%d", a->term, a->writes, a->memory);
        if (a->memory == CG_TENSOR)
            put_dims(key, a->view.strides,
                     cg_follows_domain(k, a) ? k->domain.rank : a->view.shape.rank);
    }
    for (ir_term term = 0; term < k->formula.steps.count; term++) {
        const ir_step *step = step_of(k, term);
        int64_t integer = step->primitive == IR_COORDINATE ? k->slots[term].axis : step->integer;
        ir_printf(key, "|%d,%d,%d,%a,%p", step->primitive, step->dtype, k->slots[term].rate,
                  step->real, (const void *)step->dim);
        ir_write(key, &integer, sizeof integer);
        ir_write(key, step->in, (size_t)step->count * sizeof *step->in);
    }
}
