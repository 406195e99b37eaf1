/* A formula, with one operator on whole tensors for each of its steps. Its checks are left out. */
#include "ir/formula.h"

#include "frontend/onnx/export/rules.h"

typedef struct writer {
    export_call *call;
    export_draft *d;
    const ir_shape *shape; /* Of the result. */
    ir_formula f;
    export_edge **edges; /* By term. */
} writer;

static const char *const operators[] = {
    [IR_ADD] = "Add",      [IR_SUB] = "Sub",   [IR_MUL] = "Mul",
    [IR_DIV] = "Div",      [IR_MIN] = "Min",   [IR_MAX] = "Max",
    [IR_NEG] = "Neg",      [IR_ABS] = "Abs",   [IR_SQRT] = "Sqrt",
    [IR_FLOOR] = "Floor",  [IR_CEIL] = "Ceil", [IR_ROUND] = "Round",
    [IR_AND] = "And",      [IR_OR] = "Or",     [IR_XOR] = "Xor",
    [IR_EQUAL] = "Equal",  [IR_LESS] = "Less", [IR_LESS_EQUAL] = "LessOrEqual",
    [IR_SELECT] = "Where", [IR_BITCAST] = NULL};

static export_edge *operand(const writer *w, const ir_step *step, int index, qcc_dtype dtype)
{
    ir_term term = step->in[index];
    return export_cast(w->d, w->edges[term], ir_term_dtype(&w->f, term), dtype);
}

/* ---- Positions ---- */

static export_edge *coordinate(const writer *w, int axis)
{
    ir_shape column = {w->shape->rank - axis, {w->shape->dims[axis]}};
    for (int i = 1; i < column.rank; i++)
        column.dims[i] = ir_dim_const(w->d->ctx, 1);
    export_edge *range = export_range(w->d, column.dims[0]);
    return column.rank == 1 ? range : export_reshape(w->d, range, &column);
}

static export_edge *load(const writer *w, const ir_step *step)
{
    export_draft *d = w->d;
    const ir_shape *shape = ir_shape_of(step->tensor);
    export_edge *tensor = export_edge_of(w->call, step->tensor);
    if (!shape->rank)
        return tensor;
    export_edge *offset = w->edges[step->in[0]];
    for (int i = 1; i < shape->rank; i++) {
        offset = EXPORT(d, "Mul", offset, export_size_scalar(d, shape->dims[i]));
        offset = EXPORT(d, "Add", offset, w->edges[step->in[i]]);
    }
    return EXPORT(d, "Gather", EXPORT(d, "Reshape", tensor, export_int(d, -1)), offset);
}

/* ---- Arithmetic ---- */

static export_edge *convert(const writer *w, const ir_step *step)
{
    export_draft *d = w->d;
    qcc_dtype from = ir_term_dtype(&w->f, step->in[0]);
    export_edge *x = w->edges[step->in[0]];
    if (step->primitive == IR_ROUND_TO_I32)
        x = EXPORT(d, "Round", x);
    if (rt_dtype_is_float(from) && IR_BYTES & 1U << step->dtype) {
        export_edge *least = export_scalar(d, from, (double)rt_dtype_min(step->dtype));
        x = EXPORT(d, "Clip", x, least, export_scalar(d, from, (double)rt_dtype_max(step->dtype)));
    }
    return export_cast(d, x, from, step->dtype);
}

static export_edge *combine(export_draft *d, ir_primitive primitive, qcc_dtype dtype,
                            export_edge *const *x)
{
    if (primitive == IR_FMA)
        return EXPORT(d, "Add", EXPORT(d, "Mul", x[0], x[1]), x[2]);
    if (primitive == IR_REM && rt_dtype_is_float(dtype))
        return export_one(d, "Mod", EXPORT_IN(x[0], x[1]), EXPORT_ATTRS(EXPORT_INT("fmod", 1)));
    if (primitive == IR_REM)
        return EXPORT(d, "Sub", x[0], EXPORT(d, "Mul", EXPORT(d, "Div", x[0], x[1]), x[1]));
    return operators[primitive] ? EXPORT(d, operators[primitive], x[0], x[1], x[2]) : NULL;
}

/* Runtimes have few operators for bytes and bool, so those are worked on as i32. */
static export_edge *arithmetic(const writer *w, const ir_step *step)
{
    ir_primitive primitive = step->primitive;
    qcc_dtype dtype = ir_term_dtype(&w->f, step->in[step->count - 1]);
    bool is_logic = primitive == IR_AND || primitive == IR_OR || primitive == IR_XOR;
    if (is_logic && dtype != QCC_BOOL)
        return NULL;
    qcc_dtype wide = !is_logic && (IR_BYTES | IR_BOOL) & 1U << dtype ? QCC_I32 : dtype;
    export_edge *x[3] = {0};
    for (int i = 0; i < step->count; i++)
        x[i] = operand(w, step, i, primitive == IR_SELECT && i == 0 ? QCC_BOOL : wide);
    export_edge *y = combine(w->d, primitive, wide, x);
    bool compares = primitive == IR_EQUAL || primitive == IR_LESS || primitive == IR_LESS_EQUAL;
    return y && !compares ? export_cast(w->d, y, wide, dtype) : y;
}

static export_edge *write_step(const writer *w, const ir_step *step)
{
    if (step->primitive == IR_CHECK)
        return w->edges[step->in[1]];
    for (int i = 0; i < step->count; i++)
        if (!w->edges[step->in[i]])
            return NULL;
    switch (step->primitive) {
    case IR_NUMBER:
        return rt_dtype_is_float(step->dtype) ? export_scalar(w->d, step->dtype, step->real)
                                              : export_integer(w->d, step->dtype, step->integer);
    case IR_SIZE: return export_size_scalar(w->d, step->dim);
    case IR_COORDINATE: return coordinate(w, (int)step->integer);
    case IR_ELEMENT: return export_edge_of(w->call, step->tensor);
    case IR_LOAD: return load(w, step);
    case IR_CONVERT:
    case IR_NARROW:
    case IR_ROUND_TO_I32: return convert(w, step);
    default: return arithmetic(w, step);
    }
}

/* ---- The result ---- */

/* The axes of the result, as bits, along which a step is sure to have the result's size. */
static unsigned filled_axes(const writer *w, const ir_step *step, const unsigned *earlier)
{
    if (step->primitive == IR_CHECK)
        return earlier[step->in[1]];
    unsigned axes = step->primitive == IR_COORDINATE ? 1U << step->integer : 0;
    for (int i = 0; i < step->count; i++)
        axes |= earlier[step->in[i]];
    const ir_shape *shape = step->primitive == IR_ELEMENT ? ir_shape_of(step->tensor) : NULL;
    for (int i = 0; shape && i < shape->rank; i++) {
        int axis = w->shape->rank - shape->rank + i;
        axes |= (unsigned)(shape->dims[i] == w->shape->dims[axis]) << axis;
    }
    return axes;
}

static ir_term element_of(void *formula, const ir_value *arg)
{
    return ir_element(formula, arg);
}

export_edge *export_formula(export_call *c, const ir_value *y)
{
    export_draft *d = c->d;
    writer w = {c, d, ir_shape_of(y), ir_formula_new(d->ctx, d->arena)};
    ir_term result = ir_apply_formula(&w.f, y, element_of, &w.f);
    w.edges = IR_ARRAY(d->arena, export_edge *, w.f.steps.count);
    unsigned *filled = IR_ARRAY(d->arena, unsigned, w.f.steps.count);
    for (ir_term i = 0; i <= result; i++) {
        w.edges[i] = write_step(&w, &w.f.steps.items[i]);
        filled[i] = filled_axes(&w, &w.f.steps.items[i], filled);
    }
    if (!w.edges[result] || filled[result] == (1U << w.shape->rank) - 1)
        return w.edges[result];
    return EXPORT(d, "Expand", w.edges[result], export_sizes(d, w.shape->rank, w.shape->dims));
}
