#include "codegen/cuda/reduce.h"

#include "codegen/cuda/elements.h"
#include "codegen/cuda/primitives.h"

static const ir_term_def *def_of(const gpu_rows *rows, ir_term term)
{
    return &rows->segment->kernel.formula.terms.items[term];
}

static cg_value identity_of(const gpu_rows *rows, ir_term term)
{
    return cg_number(rows->k->b, def_of(rows, def_of(rows, term)->in[1]));
}

bool gpu_is_ordered(const gpu_rows *rows, ir_term term)
{
    return rt_dtype_is_float(def_of(rows, term)->dtype) && !cg_is_float_extreme(def_of(rows, term));
}

bool gpu_visits_columns(const gpu_rows *rows, int pass)
{
    const cg_kernel *k = &rows->segment->kernel;
    GPU_EACH_REDUCTION(term, rows, pass)
    return true;
    for (int i = 0; i < k->accesses.count; i++)
        if (cg_is_written_in(k, &k->accesses.items[i], pass, true))
            return true;
    return false;
}

void gpu_begin_reductions(gpu_rows *rows, int pass, bool may_be_long)
{
    GPU_EACH_REDUCTION(term, rows, pass)
    for (int row = 0; row < rows->count; row++)
        rows->items[row].totals[term] =
            cg_sum_new(rows->k->b, identity_of(rows, term),
                       may_be_long && cg_is_long_reduction(def_of(rows, term),
                                                           gpu_column_count(rows->segment)));
}

void gpu_reach_column(const gpu_rows *rows, int pass, cg_value column)
{
    cg_builder *b = rows->k->b;
    GPU_EACH_REDUCTION(term, rows, pass)
    if (rows->items->totals[term].earlier.type)
        CG_IF (b, cg_is_past_span(b, column, IR_ROW_SPAN))
            for (int row = 0; row < rows->count; row++)
                cg_end_span(b, rows->items[row].totals[term]);
}

cg_value gpu_contribution(const gpu_patch *patch, ir_term term, int row, int column)
{
    const gpu_rows *rows = patch->rows;
    cg_value x = gpu_value(patch, def_of(rows, term)->in[0], row, column);
    cg_value inside = patch->inside[column / patch->width];
    return inside ? cg_select(rows->k->b, inside, x, identity_of(rows, term)) : x;
}

void gpu_add_to_total(const gpu_rows *rows, ir_term term, int row, cg_value x)
{
    cg_builder *b = rows->k->b;
    cg_var total = rows->items[row].totals[term].span;
    cg_set(b, total, gpu_combine(b, def_of(rows, term), cg_get(b, total), x));
}

void gpu_gather(const gpu_patch *patch, ir_term term)
{
    for (int row = 0; row < patch->rows->count; row++)
        for (int column = 0; column < patch->columns; column++)
            gpu_add_to_total(patch->rows, term, row, gpu_contribution(patch, term, row, column));
}

/* Combining two totals is commutative, so both lanes of a pair get the same bits. */
cg_value gpu_fold_lanes(const gpu_rows *rows, ir_term term, int row, int count, int spacing)
{
    cg_builder *b = rows->k->b;
    const ir_term_def *def = def_of(rows, term);
    cg_value total = cg_sum_total(b, rows->items[row].totals[term]);
    for (int half = count / 2; half > 0; half /= 2)
        total = gpu_combine(b, def, total, gpu_exchange(b, total, def->dtype, half * spacing));
    return total;
}
