/* Ops that select a number of things which only a run can tell. Their forms with no `binds` are
 * qcc's routines, which ONNX has nothing like. */
#include "frontend/onnx/export/rules.h"

/* The number of things is the size of the first result's first axis. */
static export_edge *counted(export_call *c, export_edge *y)
{
    if (!ir_binds(c->n)->count)
        return NULL;
    export_bind_axis(c->d, ir_binds(c->n)->dims[0], y, 0);
    return y;
}

/* Runtimes disagree on the NonZero of a scalar, so that is taken as a vector. */
static export_edge *nonzero(export_call *c)
{
    export_draft *d = c->d;
    if (ir_arg_shape(c->n, 0)->rank)
        return counted(c, export_transposed(d, export_plain(c)));
    export_edge *zero = export_int(d, 0), *vector = EXPORT(d, "Unsqueeze", c->x[0], zero);
    export_edge *no_rows = EXPORT(d, "Slice", EXPORT(d, "NonZero", vector), zero, zero, zero);
    return counted(c, export_transposed(d, no_rows));
}

static export_edge *nms(export_call *c)
{
    export_edge *most = export_sizes(c->d, 1, ir_attr_of(c->n, "most")->dims);
    export_attrs attrs =
        EXPORT_ATTRS(EXPORT_INT("center_point_box", ir_int_attr(c->n, "centered")));
    return counted(
        c, export_one(c->d, c->op, EXPORT_IN(c->x[0], c->x[1], most, c->x[2], c->x[3]), attrs));
}

/* ONNX Runtime's Unique aborts on empty slices, so an axis that may be empty gains a 0. */
static export_edge *without_empty_slices(export_draft *d, export_edge *x, const ir_shape *shape)
{
    int64_t pads[2 * QCC_MAX_RANK] = {0};
    bool may_be_empty = false;
    for (int axis = 1; axis < shape->rank; axis++) {
        pads[axis] = shape->dims[axis]->low < 1;
        may_be_empty |= pads[axis];
    }
    return may_be_empty ? EXPORT(d, "Pad", x, export_ints(d, 2 * shape->rank, pads)) : x;
}

/* Runtimes have Unique for few types of integer. */
static export_edge *unique(export_call *c)
{
    qcc_dtype dtype = ir_arg_dtype(c->n, 0);
    export_edge *x = export_cast(c->d, c->x[0], dtype, rt_dtype_is_float(dtype) ? dtype : QCC_I64);
    x = without_empty_slices(c->d, x, ir_arg_shape(c->n, 0));
    export_attrs attrs =
        EXPORT_ATTRS(EXPORT_INT("sorted", ir_int_attr(c->n, "sorted")), EXPORT_INT("axis", 0));
    attrs.count -= ir_arg_shape(c->n, 0)->rank == 1; /* Runtimes are quicker with no axis. */
    export_edge *y = export_several(c->d, c->op, EXPORT_IN(x), attrs, 4);
    c->y[1] = &y[2];
    c->y[2] = &y[3];
    return counted(c, &y[1]);
}

const export_rule export_selection_rules[] = {
    {&ir_op_nonzero, nonzero, "NonZero"},
    {&ir_op_nms, nms, "NonMaxSuppression"},
    {&ir_op_unique, unique, "Unique"},
    {0},
};
