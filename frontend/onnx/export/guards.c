/* Checks on sizes. ONNX has no assertion, so each is a Reshape to a scalar, of a vector of ones
 * that has one element only if the check holds. The outputs are multiplied by those scalars, so
 * that no runtime can leave them out. A subgraph passes its scalar out as one more output. */
#include "frontend/onnx/export/draft.h"
#include "ir/op.h"

void export_require(export_draft *d, export_edge *holds, const char *message)
{
    export_edge *two = export_int(d, 2), *count = EXPORT(d, "Where", holds, export_int(d, 1), two);
    for (int i = 0; i < d->graph->checks.count; i++)
        if (d->graph->checks.items[i].count == count)
            return;
    IR_PUSH(d->arena, d->graph->checks, (export_check){count, message});
}

static void require(export_draft *d, export_edge *a, const ir_guard *guard)
{
    static const char *const operators[] = {
        [RT_EQUAL] = "Equal", [RT_AT_MOST] = "LessOrEqual", [RT_AT_LEAST] = "GreaterOrEqual"};
    d->layer = "sizes";
    export_edge *holds = EXPORT(d, operators[guard->relation], a, export_sizes(d, 1, &guard->b));
    export_require(d, holds,
                   ir_format(d->arena, "expected %s to %s %s", guard->subject,
                             rt_relation_text(guard->relation), ir_dim_text(d->ctx, guard->b)));
}

void export_guard(export_draft *d, const ir_guard *guard)
{
    require(d, export_sizes(d, 1, &guard->a), guard);
}

void export_input_guards(export_draft *d)
{
    d->layer = "sizes";
    IR_EACH_ITEM (p, d->graph->inputs)
        for (int axis = 0; axis < p->type->shape.rank; axis++) {
            ir_dim dim = p->type->shape.dims[axis];
            if (ir_dim_is_const(dim))
                continue;
            export_edge *found = export_axis_size(d, p->edge, axis);
            const char *subject = ir_format(d->arena, "axis %d of '%s'", axis, p->edge->name);
            if (found != export_sizes(d, 1, &dim))
                require(d, found, &(ir_guard){.b = dim, .relation = RT_EQUAL, .subject = subject});
        }
}

/* The scalar 1, or true, once the check has passed. */
static export_edge *checked_one(export_draft *d, const export_check *check, qcc_dtype dtype)
{
    if (check->passed)
        return export_cast(d, check->passed, QCC_F32, dtype);
    export_edge *unit = export_cast(d, export_scalar(d, QCC_F32, 1), QCC_F32, dtype);
    export_edge *ones = EXPORT(d, "Expand", unit, check->count);
    d->layer = check->message; /* A runtime's error names the node that failed. */
    export_edge *one = EXPORT(d, "Reshape", ones, export_ints(d, 0, (int64_t[]){0}));
    d->layer = "sizes";
    return one;
}

static export_edge *product_of_checks(export_draft *d, qcc_dtype dtype, const char *times)
{
    export_edge *product = NULL;
    d->layer = "sizes";
    for (int i = 0; i < d->graph->checks.count; i++) {
        export_edge *one = checked_one(d, &d->graph->checks.items[i], dtype);
        product = product ? EXPORT(d, times, product, one) : one;
    }
    return product;
}

export_edge *export_guarded(export_draft *d, export_edge *x, qcc_dtype dtype)
{
    if (!d->graph->checks.count)
        return x;
    const char *times = dtype == QCC_BOOL ? "And" : "Mul", *layer = d->layer;
    qcc_dtype wide = export_working_type(dtype);
    export_edge *one = product_of_checks(d, wide, times);
    d->layer = layer;
    return export_cast(d, EXPORT(d, times, export_cast(d, x, dtype, wide), one), wide, dtype);
}
