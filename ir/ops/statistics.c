/* What observers are written with. The loops are in runtime/statistics.c. */
#include "runtime/statistics.h"

#include "ir/infer.h"
#include "ir/ops/sequential.h"

#define FLOATS(name) {name, IR_F32, IR_DENSE}

/* Expects the counts of a histogram at `index`, and scalars after them. */
static qcc_status expect_histogram(ir_node *n, int index)
{
    RT_TRY(ir_expect_rank(n, index, 1, 1));
    for (int i = index + 1; i < n->arg_count; i++)
        RT_TRY(ir_expect_rank(n, i, 0, 0));
    return ir_expect(n, "the number of bins", ir_arg_shape(n, index)->dims[0], RT_EQUAL,
                     ir_dim_const(ir_ctx(n), RT_BINS));
}

static qcc_status yield_range(ir_node *n)
{
    RT_TRY(ir_yield_tensor(n, QCC_F32, (ir_shape){0}));
    return ir_yield_tensor(n, QCC_F32, (ir_shape){0});
}

const ir_op ir_op_finite_range = {
    .name = "finite_range",
    .doc = "The least and the greatest finite element; inf and -inf if there is none. NaN is an "
           "error.",
    .operands = {FLOATS("x")},
    .traits = IR_UNORDERED,
    .infer = yield_range,
    .eval = ir_eval_routine,
    .routine = RT_FINITE_RANGE,
};

static qcc_status infer_update_histogram(ir_node *n)
{
    RT_TRY(expect_histogram(n, 1));
    return ir_yield(n, ir_arg(n, 1)->type);
}

const ir_op ir_op_update_histogram = {
    .name = "update_histogram",
    .doc = "Moves the 2,048 counts of a histogram from its old range to a wider one, and adds the "
           "finite elements of x.",
    .operands = {FLOATS("x"), FLOATS("counts"), FLOATS("old_low"), FLOATS("old_high"),
                 FLOATS("low"), FLOATS("high")},
    .traits = IR_UNORDERED,
    .infer = infer_update_histogram,
    .eval = ir_eval_routine,
    .routine = RT_UPDATE_HISTOGRAM,
};

static qcc_status infer_histogram_range(ir_node *n)
{
    RT_TRY(expect_histogram(n, 0));
    return yield_range(n);
}

const ir_op ir_op_least_error_range = {
    .name = "least_error_range",
    .doc = "The range of a histogram, trimmed for as long as the squared error of 256 codes falls.",
    .operands = {FLOATS("counts"), FLOATS("low"), FLOATS("high")},
    .infer = infer_histogram_range,
    .eval = ir_eval_routine,
    .routine = RT_LEAST_ERROR_RANGE,
};

const ir_op ir_op_trimmed_range = {
    .name = "trimmed_range",
    .doc = "The range of a histogram, less at each end at most the fraction `tail` of the values "
           "outside its fullest bin.",
    .operands = {FLOATS("counts"), FLOATS("low"), FLOATS("high"), FLOATS("tail")},
    .infer = infer_histogram_range,
    .eval = ir_eval_routine,
    .routine = RT_TRIMMED_RANGE,
};

static qcc_status infer_update_summary(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 1, QCC_MAX_RANK));
    RT_TRY(ir_expect_rank(n, 1, 2, 2));
    const ir_dim *summary = ir_arg_shape(n, 1)->dims;
    RT_TRY(ir_expect(n, "the summary's rows", summary[0], RT_EQUAL,
                     ir_dim_const(ir_ctx(n), RT_SUMMARY_ROWS)));
    RT_TRY(ir_expect(n, "the summary's columns", summary[1], RT_EQUAL,
                     ir_last_dim(ir_ctx(n), ir_arg_shape(n, 0))));
    return ir_yield(n, ir_arg(n, 1)->type);
}

const ir_op ir_op_update_summary = {
    .name = "update_summary",
    .doc = "Adds x[..., C] to a summary[6, C] of each channel: its least and greatest element, its "
           "sum and sum of squares, and how many elements it has in all and other than 0.",
    .operands = {FLOATS("x"), FLOATS("summary")},
    .infer = infer_update_summary,
    .eval = ir_eval_routine,
    .routine = RT_UPDATE_SUMMARY,
};
