/* Products, norms and reductions. */
#include "frontend/onnx/export/rules.h"
#include "ir/formula/formula.h"

#include <string.h>

/* ---- Products ---- */

/* Runtimes look for a DequantizeLinear right before the MatMul, so it is the codes that turn. */
static export_edge *transposed_weight(export_call *c)
{
    const ir_node *n = ir_producer(ir_arg(c->n, 1), &ir_op_dequantize);
    export_edge *codes = n ? export_edge_of(c, ir_arg(n, 0)) : NULL;
    export_edge *weight = codes && codes->tensor ? export_dequantized(c, n, true) : NULL;
    return weight ? weight : export_transposed(c->d, c->x[1]);
}

/* A quantized Gemm is fused only if its bias is quantized too. */
static bool suits_gemm(const ir_node *n)
{
    return ir_arg_shape(n, 0)->rank == 2 && ir_arg(n, 2) &&
           !ir_producer(ir_arg(n, 1), &ir_op_dequantize) ==
               !ir_producer(ir_arg(n, 2), &ir_op_dequantize);
}

static export_edge *linear(export_call *c)
{
    if (suits_gemm(c->n))
        return export_with(c, EXPORT_ATTRS(EXPORT_INT("transB", 1)));
    export_edge *y = EXPORT(c->d, "MatMul", c->x[0], transposed_weight(c));
    return c->x[2] ? EXPORT(c->d, "Add", y, c->x[2]) : y;
}

/* ---- Norms ---- */

static export_edge *with_epsilon(export_call *c)
{
    return export_with(c, EXPORT_ATTRS(EXPORT_FLOAT("epsilon", ir_attr_of(c->n, "eps")->real)));
}

static export_edge *layer_norm(export_call *c)
{
    export_draft *d = c->d;
    ir_shape row = {1, {ir_last_dim(d->ctx, ir_arg_shape(c->n, 0))}};
    for (int i = 1; i < c->n->arg_count; i++)
        if (!ir_same_shape(ir_arg_shape(c->n, i), &row))
            return NULL;
    if (!c->x[1]) {
        export_edge *one = export_scalar(d, ir_arg_dtype(c->n, 0), 1);
        c->x[1] = EXPORT(d, "Expand", one, export_sizes(d, 1, row.dims));
    }
    return with_epsilon(c);
}

/* ---- Reductions ---- */

/* A sum of squares is NaN just where an element is. */
export_edge *export_reduced(export_call *c, const char *op, export_edges inputs, export_attrs attrs)
{
    export_edge *y = export_one(c->d, op, inputs, attrs);
    bool is_extreme = strcmp(op, "ReduceMin") == 0 || strcmp(op, "ReduceMax") == 0;
    if (!is_extreme || !rt_dtype_is_float(ir_arg_dtype(c->n, 0)))
        return y;
    export_edge *squares = export_one(c->d, "ReduceSumSquare", inputs, attrs);
    return EXPORT(c->d, "Where", EXPORT(c->d, "IsNaN", squares), squares, y);
}

static export_edge *reduce_rows(export_call *c)
{
    static const char *const ops[] = {[IR_SUM] = "ReduceSum",
                                      [IR_PRODUCT] = "ReduceProd",
                                      [IR_MINIMUM] = "ReduceMin",
                                      [IR_MAXIMUM] = "ReduceMax"};
    export_edge *last = export_int(c->d, ir_arg_shape(c->n, 0)->rank - 1);
    return export_reduced(c, ops[ir_int_attr(c->n, "kind")], EXPORT_IN(c->x[0], last),
                          EXPORT_NO_ATTRS);
}

static export_edge *reduce(export_call *c)
{
    const ir_attr *list = ir_attr_of(c->n, "axes");
    export_edge *axes = list->count ? export_ints(c->d, list->count, list->ints) : NULL;
    return export_reduced(c, c->op, EXPORT_IN(c->x[0], axes),
                          EXPORT_ATTRS(EXPORT_INT("keepdims", ir_int_attr(c->n, "keepdim"))));
}

static export_edge *search(export_call *c)
{
    return export_with(c, EXPORT_ATTRS(EXPORT_INT("axis", ir_int_attr(c->n, "axis")),
                                       EXPORT_INT("keepdims", ir_int_attr(c->n, "keepdim")),
                                       EXPORT_INT("select_last_index", ir_int_attr(c->n, "last"))));
}

static export_edge *cumsum(export_call *c)
{
    export_edge *axis = export_integer(c->d, QCC_I64, ir_int_attr(c->n, "axis"));
    return export_one(c->d, "CumSum", EXPORT_IN(c->x[0], axis),
                      EXPORT_ATTRS(EXPORT_INT("exclusive", ir_int_attr(c->n, "exclusive")),
                                   EXPORT_INT("reverse", ir_int_attr(c->n, "reverse"))));
}

static export_edge *topk(export_call *c)
{
    export_edge *k = export_sizes(c->d, 1, ir_attr_of(c->n, "k")->dims);
    export_edge *y =
        export_several(c->d, "TopK", EXPORT_IN(c->x[0], k),
                       EXPORT_ATTRS(EXPORT_INT("axis", ir_int_attr(c->n, "axis")),
                                    EXPORT_INT("largest", ir_int_attr(c->n, "largest"))),
                       2);
    c->y[1] = &y[1];
    return y;
}

const export_rule export_layer_rules[] = {
    {&ir_op_linear, linear, "Gemm"},
    {&ir_op_matmul, export_plain, "MatMul"},
    {&ir_op_batch_norm, with_epsilon, "BatchNormalization"},
    {&ir_op_layer_norm, layer_norm, "LayerNormalization"},
    {&ir_op_reduce_rows, reduce_rows, .widens = true},
    {&ir_op_sum, reduce, "ReduceSum", .widens = true},
    {&ir_op_prod, reduce, "ReduceProd", .widens = true},
    {&ir_op_amin, reduce, "ReduceMin", .widens = true},
    {&ir_op_amax, reduce, "ReduceMax", .widens = true},
    {&ir_op_mean, reduce, "ReduceMean", IR_FLOATS},
    {&ir_op_argmax, search, "ArgMax", .widens = true},
    {&ir_op_argmin, search, "ArgMin", .widens = true},
    {&ir_op_cumsum, cumsum, .widens = true},
    {&ir_op_topk, topk, .widens = true},
    {0},
};
