/* Dimensions as arithmetic on the symbols, which inputs and nodes bind. Each is a vector of one
 * i64. */
#include "frontend/onnx/export/draft.h"

static export_edge *size_of(export_draft *d, ir_dim dim);

export_edge *export_axis_size(export_draft *d, export_edge *x, int axis)
{
    return export_one(d, "Shape", EXPORT_IN(x),
                      EXPORT_ATTRS(EXPORT_INT("start", axis), EXPORT_INT("end", axis + 1)));
}

void export_bind(export_draft *d, ir_dim symbol, export_edge *size)
{
    *ir_pointer_place(&d->symbols, symbol) = size;
}

void export_bind_axis(export_draft *d, ir_dim symbol, export_edge *x, int axis)
{
    const char *layer = d->layer;
    d->layer = "sizes";
    export_bind(d, symbol, export_axis_size(d, x, axis));
    d->layer = layer;
}

/* ONNX's Div rounds toward zero, and may not divide by it. */
static export_edge *quotient(export_draft *d, ir_dim top, ir_dim bottom)
{
    export_edge *a = size_of(d, top), *b = size_of(d, bottom);
    if (bottom->low < 1) {
        export_edge *zero = export_int(d, 0), *vanishes = EXPORT(d, "Equal", b, zero);
        a = EXPORT(d, "Where", vanishes, zero, a);
        b = EXPORT(d, "Where", vanishes, export_int(d, 1), b);
    }
    if (top->low < 0 || bottom->low < 0)
        a = EXPORT(d, "Sub", a, EXPORT(d, "Mod", a, b));
    return EXPORT(d, "Div", a, b);
}

static export_edge *compute(export_draft *d, ir_dim dim)
{
    static const char *const plain[] = {
        [RT_SIZE_ADD] = "Add", [RT_SIZE_MUL] = "Mul", [RT_SIZE_MIN] = "Min", [RT_SIZE_MAX] = "Max"};
    if (dim->op == RT_SIZE_CONSTANT)
        return export_int(d, dim->constant);
    if (dim->op == RT_SIZE_SYMBOL)
        return ir_pointer_find(&d->symbols, dim);
    export_edge *a = size_of(d, dim->a), *b = size_of(d, dim->b);
    switch (dim->op) {
    case RT_SIZE_DIV: return quotient(d, dim->a, dim->b);
    case RT_SIZE_MOD:
        if (dim->b->low > 0)
            return EXPORT(d, "Mod", a, b);
        return EXPORT(d, "Sub", a, EXPORT(d, "Mul", quotient(d, dim->a, dim->b), b));
    case RT_SIZE_BROADCAST:
        return EXPORT(d, "Where", EXPORT(d, "Equal", a, export_int(d, 1)), b, a);
    default: return EXPORT(d, plain[dim->op], a, b);
    }
}

static export_edge *size_of(export_draft *d, ir_dim dim)
{
    void **place = ir_pointer_place(&d->graph->known_sizes, dim);
    if (!*place) {
        const char *layer = d->layer;
        d->layer = "sizes"; /* A size's nodes serve many layers. */
        *place = compute(d, dim);
        d->layer = layer;
    }
    return *place;
}

export_edge *export_sizes(export_draft *d, int count, const ir_dim *dims)
{
    int64_t *values = IR_ARRAY(d->arena, int64_t, count);
    export_edge **parts = IR_ARRAY(d->arena, export_edge *, count);
    bool is_fixed = true;
    for (int i = 0; i < count; i++) {
        values[i] = dims[i]->constant;
        parts[i] = size_of(d, dims[i]);
        is_fixed &= ir_dim_is_const(dims[i]);
    }
    if (is_fixed)
        return export_ints(d, count, values);
    if (count == 1)
        return parts[0];
    return export_one(d, "Concat", (export_edges){count, parts},
                      EXPORT_ATTRS(EXPORT_INT("axis", 0)));
}

export_edge *export_size_scalar(export_draft *d, ir_dim dim)
{
    if (ir_dim_is_const(dim))
        return export_integer(d, QCC_I64, dim->constant);
    export_edge *size = size_of(d, dim);
    return EXPORT(d, "Squeeze", size, export_int(d, 0));
}

export_edge *export_range(export_draft *d, ir_dim count)
{
    export_edge *start = export_integer(d, QCC_I64, 0), *end = export_size_scalar(d, count);
    return EXPORT(d, "Range", start, end, export_integer(d, QCC_I64, 1));
}

/* A shape with one open size is a constant, with -1 there. */
export_edge *export_reshape(export_draft *d, export_edge *x, const ir_shape *shape)
{
    ir_shape spelled = *shape;
    int open_count = 0;
    bool has_zero = false;
    for (int i = 0; i < shape->rank; i++) {
        has_zero |= ir_dim_is(shape->dims[i], 0);
        if (!ir_dim_is_const(shape->dims[i])) {
            spelled.dims[i] = ir_dim_const(d->ctx, -1);
            open_count++;
        }
    }
    bool is_plain = open_count <= 1 && !has_zero;
    export_edge *sizes = export_sizes(d, shape->rank, is_plain ? spelled.dims : shape->dims);
    return export_one(d, "Reshape", EXPORT_IN(x, sizes),
                      is_plain ? EXPORT_NO_ATTRS : EXPORT_ATTRS(EXPORT_INT("allowzero", 1)));
}
