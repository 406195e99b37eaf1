/* Exports a formula as one ONNX operator on whole tensors for each term. The formula's checks are
 * left out. */
#include "ir/formula/formula.h"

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

static export_edge *operand(const writer *w, const ir_term_def *def, int index, qcc_dtype dtype)
{
    ir_term term = def->in[index];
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

static export_edge *load(const writer *w, const ir_term_def *def)
{
    export_draft *d = w->d;
    const ir_shape *shape = ir_shape_of(def->tensor);
    export_edge *tensor = export_edge_of(w->call, def->tensor);
    if (!shape->rank)
        return tensor;
    export_edge *offset = w->edges[def->in[0]];
    for (int i = 1; i < shape->rank; i++) {
        offset = EXPORT(d, "Mul", offset, export_size_scalar(d, shape->dims[i]));
        offset = EXPORT(d, "Add", offset, w->edges[def->in[i]]);
    }
    return EXPORT(d, "Gather", EXPORT(d, "Reshape", tensor, export_int(d, -1)), offset);
}

/* ---- Arithmetic ---- */

static export_edge *convert(const writer *w, const ir_term_def *def)
{
    export_draft *d = w->d;
    qcc_dtype from = ir_term_dtype(&w->f, def->in[0]);
    export_edge *x = w->edges[def->in[0]];
    if (def->primitive == IR_ROUND_TO_I32)
        x = EXPORT(d, "Round", x);
    if (rt_dtype_is_float(from) && (IR_BYTES | IR_SHORTS) & 1U << def->dtype) {
        export_edge *least = export_scalar(d, from, (double)rt_dtype_min(def->dtype));
        x = EXPORT(d, "Clip", x, least, export_scalar(d, from, (double)rt_dtype_max(def->dtype)));
    }
    return export_cast(d, x, from, def->dtype);
}

/* BitShift is only for unsigned types, so this multiplies or divides by a power of 2. A negative
 * dividend is inverted before and after, so that it rounds down. */
static export_edge *shift(export_draft *d, bool left, qcc_dtype dtype, export_edge *const *x)
{
    int64_t powers[64];
    for (int i = 0; i < RT_COUNT(powers); i++)
        powers[i] = (int64_t)((uint64_t)1 << i);
    export_edge *table = export_cast(d, export_ints(d, RT_COUNT(powers), powers), QCC_I64, dtype);
    export_edge *power = EXPORT(d, "Gather", table, export_cast(d, x[1], dtype, QCC_I64));
    if (left)
        return EXPORT(d, "Mul", x[0], power);
    if (dtype == QCC_U64)
        return EXPORT(d, "Div", x[0], power);
    export_edge *is_negative = EXPORT(d, "Less", x[0], export_integer(d, dtype, 0));
    export_edge *ones = EXPORT(d, "Neg", export_cast(d, is_negative, QCC_BOOL, dtype));
    export_edge *quotient = EXPORT(d, "Div", EXPORT(d, "BitwiseXor", x[0], ones), power);
    return EXPORT(d, "BitwiseXor", quotient, ones);
}

static bool is_logic(ir_primitive primitive)
{
    return primitive == IR_AND || primitive == IR_OR || primitive == IR_XOR;
}

static export_edge *combine(export_draft *d, ir_primitive primitive, qcc_dtype dtype,
                            export_edge *const *x)
{
    static const char *const bitwise[] = {
        [IR_AND] = "BitwiseAnd", [IR_OR] = "BitwiseOr", [IR_XOR] = "BitwiseXor"};
    if (is_logic(primitive) && dtype != QCC_BOOL)
        return EXPORT(d, bitwise[primitive], x[0], x[1]);
    if (primitive == IR_SHIFT_LEFT || primitive == IR_SHIFT_RIGHT)
        return shift(d, primitive == IR_SHIFT_LEFT, dtype, x);
    if (primitive == IR_FMA)
        return EXPORT(d, "Add", EXPORT(d, "Mul", x[0], x[1]), x[2]);
    if (primitive == IR_REM && rt_dtype_is_float(dtype))
        return export_one(d, "Mod", EXPORT_IN(x[0], x[1]), EXPORT_ATTRS(EXPORT_INT("fmod", 1)));
    if (primitive == IR_REM)
        return EXPORT(d, "Sub", x[0], EXPORT(d, "Mul", EXPORT(d, "Div", x[0], x[1]), x[1]));
    return operators[primitive] ? EXPORT(d, operators[primitive], x[0], x[1], x[2]) : NULL;
}

/* Runtimes have few operators for bool, and neither negate nor select a u64. */
static qcc_dtype working_type(ir_primitive primitive, qcc_dtype dtype)
{
    if (dtype == QCC_U64 && (primitive == IR_NEG || primitive == IR_SELECT))
        return QCC_I64;
    return dtype == QCC_BOOL && !is_logic(primitive) ? QCC_I32 : export_working_type(dtype);
}

static export_edge *arithmetic(const writer *w, const ir_term_def *def)
{
    ir_primitive primitive = def->primitive;
    qcc_dtype dtype = ir_term_dtype(&w->f, def->in[def->count - 1]);
    qcc_dtype wide = working_type(primitive, dtype);
    export_edge *x[3] = {0};
    for (int i = 0; i < def->count; i++)
        x[i] = operand(w, def, i, primitive == IR_SELECT && i == 0 ? QCC_BOOL : wide);
    export_edge *y = combine(w->d, primitive, wide, x);
    bool compares = primitive == IR_EQUAL || primitive == IR_LESS || primitive == IR_LESS_EQUAL;
    return y && !compares ? export_cast(w->d, y, wide, dtype) : y;
}

static export_edge *write_term(const writer *w, const ir_term_def *def)
{
    if (def->primitive == IR_CHECK)
        return w->edges[def->in[1]];
    for (int i = 0; i < def->count; i++)
        if (!w->edges[def->in[i]])
            return NULL;
    switch (def->primitive) {
    case IR_NUMBER:
        return rt_dtype_is_float(def->dtype) ? export_scalar(w->d, def->dtype, def->real)
                                             : export_integer(w->d, def->dtype, def->integer);
    case IR_SIZE: return export_size_scalar(w->d, def->dim);
    case IR_COORDINATE: return coordinate(w, (int)def->integer);
    case IR_ELEMENT: return export_edge_of(w->call, def->tensor);
    case IR_LOAD: return load(w, def);
    case IR_CONVERT:
    case IR_NARROW:
    case IR_ROUND_TO_I32: return convert(w, def);
    default: return arithmetic(w, def);
    }
}

/* ---- The result ---- */

/* The axes of the result, as bits, along which a term is sure to have the result's size. */
static unsigned filled_axes(const writer *w, const ir_term_def *def, const unsigned *earlier)
{
    if (def->primitive == IR_CHECK)
        return earlier[def->in[1]];
    unsigned axes = def->primitive == IR_COORDINATE ? 1U << def->integer : 0;
    for (int i = 0; i < def->count; i++)
        axes |= earlier[def->in[i]];
    const ir_shape *shape = def->primitive == IR_ELEMENT ? ir_shape_of(def->tensor) : NULL;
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
    w.edges = IR_ARRAY(d->arena, export_edge *, w.f.terms.count);
    unsigned *filled = IR_ARRAY(d->arena, unsigned, w.f.terms.count);
    for (ir_term i = 0; i <= result; i++) {
        w.edges[i] = write_term(&w, &w.f.terms.items[i]);
        filled[i] = filled_axes(&w, &w.f.terms.items[i], filled);
    }
    if (!w.edges[result] || filled[result] == (1U << w.shape->rank) - 1)
        return w.edges[result];
    return EXPORT(d, "Expand", w.edges[result], export_sizes(d, w.shape->rank, w.shape->dims));
}
