/* Ops whose elements depend on one another. Their loops are in runtime/routines.c. */
#include "ir/ops/sequential.h"

#include "ir/builder.h"
#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "ir/ops/index.h"

qcc_status ir_eval_routine(ir_evaluation *e)
{
    const ir_node *n = e->node;
    qcc_array *arrays = IR_ARRAY(e->arena, qcc_array, n->arg_count + n->results.count);
    for (int i = 0; i < n->arg_count; i++)
        arrays[i] = rt_tensor_array(e->args[i], NULL);
    for (int i = 0; i < n->results.count; i++)
        arrays[n->arg_count + i] = rt_tensor_array(ir_new_result(e, i), NULL);
    int64_t params[IR_MAX_ATTRS];
    for (int i = 0; i < ir_attr_count(n->op); i++) {
        const ir_attr *attr = &n->attrs[i];
        params[i] = attr->kind == IR_ATTR_DIM ? ir_evaluate_dim(e, attr->dims[0]) : attr->integer;
    }
    rt_fault fault;
    if (rt_run_routine(n->op->routine, arrays, n->arg_count, params, &fault))
        return QCC_OK;
    return ir_bad_data(e, "%s", rt_fault_text(&fault).text);
}

const ir_op ir_op_cumsum = {
    .name = "cumsum",
    .doc = "Running sums along an axis, from its end if `reverse`. An `exclusive` sum leaves out "
           "the element at its own position.",
    .operands = {{"x", IR_NUMBERS, IR_DENSE}},
    .attrs = {{"axis", IR_ATTR_INT, .required = true},
              {"exclusive", IR_ATTR_BOOL},
              {"reverse", IR_ATTR_BOOL}},
    .infer = ir_infer_along_axis,
    .eval = ir_eval_routine,
    .routine = RT_CUMSUM,
};

static qcc_status infer_topk(ir_node *n)
{
    ir_shape shape = *ir_arg_shape(n, 0);
    RT_TRY(ir_normalize_axes(n, "axis", shape.rank));
    ir_dim k = ir_attr_of(n, "k")->dims[0], *size = &shape.dims[ir_int_attr(n, "axis")];
    RT_TRY(ir_expect(n, "'k'", k, RT_AT_LEAST, ir_dim_const(ir_ctx(n), 0)));
    RT_TRY(ir_expect(n, "'k'", k, RT_AT_MOST, *size));
    *size = k;
    RT_TRY(ir_yield_tensor(n, ir_arg_dtype(n, 0), shape));
    return ir_yield_tensor(n, QCC_I64, shape);
}

const ir_op ir_op_topk = {
    .name = "topk",
    .doc = "The k largest or smallest elements along an axis, in that order, and their i64 "
           "indices. Of equal elements the earlier comes first; NaN is above all numbers.",
    .operands = {{"x", IR_NUMBERS, IR_DENSE}},
    .attrs = {{"k", IR_ATTR_DIM, .required = true},
              {"axis", IR_ATTR_INT, .integer = -1},
              {"largest", IR_ATTR_BOOL, .integer = true}},
    .infer = infer_topk,
    .eval = ir_eval_routine,
    .routine = RT_TOPK,
};

static qcc_status infer_scatter_nd(ir_node *n)
{
    qcc_dtype dtype = ir_arg_dtype(n, 0);
    if (ir_arg_dtype(n, 2) != dtype)
        return ir_invalid(n, "expected %s for 'updates', but %s", rt_dtype_name(dtype),
                          ir_describe_arg(n, 2));
    if (dtype == QCC_BOOL && ir_int_attr(n, "reduction") != RT_UPDATE_REPLACE)
        return ir_invalid(n, "expected numbers to reduce, but %s", ir_describe_arg(n, 0));
    ir_shape slices;
    RT_TRY(ir_indexed_slices(n, 0, &slices));
    RT_TRY(ir_expect_rank(n, 2, slices.rank, slices.rank));
    for (int i = 0; i < slices.rank; i++)
        RT_TRY(ir_expect(n, "the size of an axis of 'updates'", ir_arg_shape(n, 2)->dims[i],
                         RT_EQUAL, slices.dims[i]));
    return ir_yield_tensor(n, dtype, *ir_arg_shape(n, 0));
}

static const char *const reductions[] = {
    [RT_UPDATE_REPLACE] = "none", [RT_UPDATE_ADD] = "add", [RT_UPDATE_MUL] = "mul",
    [RT_UPDATE_MIN] = "min",      [RT_UPDATE_MAX] = "max", NULL};

/* Any number of updates may land on one element, so f32 is added and multiplied in f64. */
static bool accumulates_f32(const ir_node *n)
{
    int64_t reduction = ir_int_attr(n, "reduction");
    return ir_arg_dtype(n, 0) == QCC_F32 &&
           (reduction == RT_UPDATE_ADD || reduction == RT_UPDATE_MUL);
}

static void expand_scatter_nd(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *base = ir_cast(b, x[0], QCC_F64), *updates = ir_cast(b, x[2], QCC_F64);
    y[0] =
        ir_cast(b, ir_result(ir_build_like(b, n, IR_ARGS(base, x[1], updates), NULL), 0), QCC_F32);
}

const ir_op ir_op_scatter_nd = {
    .name = "scatter_nd",
    .doc = "x with `updates` written over, or reduced into, the slices that `gather_nd` would "
           "read. They apply in order.",
    .operands = {{"x", IR_ANY_TENSOR, IR_DENSE},
                 {"indices", IR_INDICES, IR_DENSE},
                 {"updates", IR_ANY_TENSOR, IR_DENSE}},
    .attrs = {{"reduction", IR_ATTR_CHOICE, .choices = reductions}},
    .infer = infer_scatter_nd,
    .expand = expand_scatter_nd,
    .expands = accumulates_f32,
    .eval = ir_eval_routine,
    .routine = RT_SCATTER_ND,
};
