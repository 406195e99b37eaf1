#include "ir/interpreter/formulas.h"

#include "ir/infer.h"
#include "ir/interpreter/primitives.h"
#include "ir/support/workers.h"
#include "ir/view.h"
#include "runtime/statistics.h"

#include <assert.h>
#include <math.h>

typedef struct machine {
    ir_evaluation *e;
    ir_formula formula;
    ir_batch *values; /* By term. */
    ir_walk *walks;   /* Of each IR_ELEMENT. */
    const rt_tensor *result;
} machine;

static const rt_tensor *tensor_of(const machine *m, const ir_value *value)
{
    int index = 0;
    while (ir_arg(m->e->node, index) != value)
        index++;
    return m->e->args[index];
}

static void read_coordinates(const machine *m, ir_batch *y, int axis, int64_t first, int count)
{
    const rt_tensor *domain = m->result;
    int64_t inner = rt_element_count(domain->rank - axis - 1, domain->dims + axis + 1);
    for (int i = 0; i < count; i++)
        y->i64[i] = (first + i) / inner % domain->dims[axis];
}

static void read_elements(const machine *m, ir_term term, int64_t first, int count)
{
    const rt_tensor *tensor = tensor_of(m, m->formula.terms.items[term].tensor);
    for (int64_t done = 0; done < count;) {
        ir_run run = ir_run_at(&m->walks[term], first + done, count - done);
        ir_batch_read(&m->values[term], done, tensor, run);
        done += run.count;
    }
}

static void load(const machine *m, const ir_term_def *def, ir_batch *y, int count)
{
    const rt_tensor *tensor = tensor_of(m, def->tensor);
    for (int i = 0; i < count; i++) {
        int64_t offset = 0;
        for (int axis = 0; axis < def->count; axis++) {
            int64_t coordinate = m->values[def->in[axis]].i64[i];
            assert(coordinate >= 0 && coordinate < tensor->dims[axis]);
            offset = offset * tensor->dims[axis] + coordinate;
        }
        ir_batch_read(y, i, tensor, (ir_run){.offset = offset, .stride = 0, .count = 1});
    }
}

static qcc_status check(const machine *m, const ir_term_def *def, ir_batch *y, int count)
{
    *y = m->values[def->in[1]];
    for (int i = 0; i < count; i++) {
        if (m->values[def->in[0]].i64[i])
            continue;
        rt_fault fault = {def->message, {y->i64[i], m->values[def->in[2]].i64[i]}};
        return ir_bad_data(m->e, "%s", rt_fault_text(&fault).text);
    }
    return QCC_OK;
}

static qcc_status run_term(const machine *m, ir_term term, int64_t first, int count)
{
    const ir_term_def *def = &m->formula.terms.items[term];
    ir_batch *y = &m->values[term];
    const ir_batch *x[3] = {&m->values[def->in[0]], &m->values[def->in[1]], &m->values[def->in[2]]};
    switch (def->primitive) {
    case IR_NUMBER:
    case IR_SIZE: break;
    case IR_COORDINATE: read_coordinates(m, y, (int)def->integer, first, count); break;
    case IR_ELEMENT: read_elements(m, term, first, count); break;
    case IR_LOAD: load(m, def, y, count); break;
    case IR_CHECK: return check(m, def, y, count);
    default:
        ir_batch_apply(def->primitive, def->dtype,
                       ir_term_dtype(&m->formula, def->in[def->count - 1]), y, x, count);
    }
    return QCC_OK;
}

/* Sets up what is the same for every batch. */
static void prepare(machine *m, const ir_shape *domain)
{
    ir_context *ctx = m->formula.ctx;
    m->values = IR_ARRAY(m->e->arena, ir_batch, m->formula.terms.count);
    m->walks = IR_ARRAY(m->e->arena, ir_walk, m->formula.terms.count);
    for (int i = 0; i < m->formula.terms.count; i++) {
        ir_term_def def = m->formula.terms.items[i];
        if (def.primitive == IR_SIZE)
            def.integer = ir_evaluate_dim(m->e, def.dim);
        if (def.primitive == IR_SIZE || def.primitive == IR_NUMBER)
            ir_batch_fill(&m->values[i], &def);
        if (def.primitive == IR_ELEMENT) {
            ir_view view = ir_dense_view(ctx, ir_shape_of(def.tensor));
            ir_view_broadcast(ctx, &view, domain);
            m->walks[i] = ir_walk_of(m->e, &view);
        }
    }
}

static qcc_status map(machine *m, ir_term term, rt_tensor *result)
{
    for (int64_t first = 0; first < result->count; first += IR_BATCH) {
        int count = (int)rt_min(IR_BATCH, result->count - first);
        for (ir_term i = 0; i < m->formula.terms.count; i++)
            RT_TRY(run_term(m, i, first, count));
        ir_batch_write(&m->values[term], result, first, count);
    }
    return QCC_OK;
}

/* ---- Reductions ---- */

static double combine_reals(ir_reduction reduction, qcc_dtype dtype, double total, double x)
{
    switch (reduction) {
    case IR_SUM: total += x; break;
    case IR_PRODUCT: total *= x; break;
    case IR_MINIMUM: return isnan(total) || total < x || (total == x && signbit(total)) ? total : x;
    default: return isnan(total) || total > x || (total == x && signbit(x)) ? total : x;
    }
    return dtype == QCC_F32 ? (float)total : total; /* As if it had been computed in f32. */
}

/* Reduces the `count` elements of `x` from `first` on. */
static double reduce_reals(ir_reduction reduction, double start, const rt_tensor *x, int64_t first,
                           int64_t count)
{
    bool has_spans = reduction == IR_SUM && x->dtype == QCC_F32;
    rt_sum sums[IR_LANES] = {0};
    double lanes[IR_LANES];
    for (int lane = 0; lane < IR_LANES; lane++)
        lanes[lane] = start;
    for (int64_t i = 0; i < count; i++) {
        if (has_spans)
            *rt_next_term(&sums[i % IR_LANES]) += ((const float *)x->data)[first + i];
        else
            lanes[i % IR_LANES] =
                combine_reals(reduction, x->dtype, lanes[i % IR_LANES], rt_get_real(x, first + i));
    }
    for (int lane = 0; has_spans && lane < IR_LANES; lane++)
        lanes[lane] = rt_sum_total(&sums[lane]);
    for (int half = IR_LANES / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++)
            lanes[lane] = combine_reals(reduction, x->dtype, lanes[lane], lanes[lane + half]);
    return lanes[0];
}

static int64_t combine_integers(ir_reduction reduction, qcc_dtype dtype, int64_t total, int64_t x)
{
    bool is_less = rt_integer_order(dtype, x) < rt_integer_order(dtype, total);
    switch (reduction) {
    case IR_SUM: return (int64_t)((uint64_t)total + (uint64_t)x);
    case IR_PRODUCT: return (int64_t)((uint64_t)total * (uint64_t)x);
    case IR_MINIMUM: return is_less ? x : total;
    default: return is_less ? total : x;
    }
}

/* The least or greatest of a row of floats, by a loop that runs as vectors. It declines if the row
 * holds NaN or an infinity, or if the result is a zero, whose sign takes more care. */
static bool find_extreme(ir_reduction reduction, const rt_tensor *x, int64_t first, int64_t count,
                         double *out)
{
    rt_range range;
    if (x->dtype != QCC_F32 || (reduction != IR_MINIMUM && reduction != IR_MAXIMUM) ||
        !rt_range_if_finite((const float *)x->data + first, count, &range))
        return false;
    *out = reduction == IR_MINIMUM ? range.low : range.high;
    return *out != 0;
}

typedef struct row_reduction {
    const rt_tensor *x;
    rt_tensor *result;
    ir_reduction kind;
    const ir_term_def *start;
} row_reduction;

static void reduce_some_rows(void *data, int64_t first, int64_t end, int worker)
{
    const row_reduction *r = data;
    const rt_tensor *x = r->x;
    int64_t columns = x->dims[x->rank - 1];
    for (int64_t row = first; row < end; row++) {
        if (rt_dtype_is_float(x->dtype)) {
            double real;
            if (!find_extreme(r->kind, x, row * columns, columns, &real))
                real = reduce_reals(r->kind, r->start->real, x, row * columns, columns);
            rt_set_real(r->result, row, real);
            continue;
        }
        int64_t total = r->start->integer;
        for (int64_t i = 0; i < columns; i++)
            total =
                combine_integers(r->kind, x->dtype, total, rt_get_integer(x, row * columns + i));
        rt_set_integer(r->result, row, total);
    }
}

static void reduce_rows(const machine *m, const ir_term_def *def, rt_tensor *result)
{
    const rt_tensor *x = m->e->args[0];
    row_reduction r = {x, result, (ir_reduction)def->integer, &m->formula.terms.items[def->in[1]]};
    ir_share_work(m->formula.ctx, result->count, x->dims[x->rank - 1], reduce_some_rows, &r);
}

static ir_term element_of(void *formula, const ir_value *arg)
{
    return ir_element(formula, arg);
}

qcc_status ir_evaluate_formula(ir_evaluation *e)
{
    for (int i = 0; i < e->node->results.count; i++) {
        const ir_value *y = ir_result(e->node, i);
        rt_tensor *result = ir_new_result(e, i);
        machine m = {e, ir_formula_new(ir_ctx(e->node), e->arena), .result = result};
        ir_term term = ir_apply_formula(&m.formula, y, element_of, &m.formula);
        if (m.formula.terms.items[term].primitive == IR_REDUCE) {
            reduce_rows(&m, &m.formula.terms.items[term], result);
        } else {
            prepare(&m, ir_shape_of(y));
            RT_TRY(map(&m, term, result));
        }
    }
    return QCC_OK;
}
