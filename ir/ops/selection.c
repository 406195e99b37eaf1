/* Ops that select a number of things which only a run can tell.
 *
 * Each has two forms. With no `binds` it is a routine, in runtime/selection.c: it has room for the
 * most that it could select, fills the rest with zeros, and gives the count as its last result.
 * With a name in `binds` it expands to that form, a `bind_size`, and views of the part that counts.
 */
#include "ir/builder.h"
#include "ir/infer.h"
#include "ir/ops/sequential.h"

static bool names_count(const ir_node *n)
{
    return ir_binds(n)->count > 0;
}

static qcc_status yield_indices(ir_node *n, int rank, ir_dim first, int64_t second)
{
    return ir_yield_tensor(n, QCC_I64, (ir_shape){rank, {first, ir_dim_const(ir_ctx(n), second)}});
}

static qcc_status yield_selection(ir_node *n, int rank, ir_dim room, int64_t width)
{
    if (ir_binds(n)->count > 1)
        return ir_invalid(n, "expected one name in 'binds', found %d", ir_binds(n)->count);
    return yield_indices(n, rank, names_count(n) ? ir_binds(n)->dims[0] : room, width);
}

/* The routine's last results: an order that it works with, if it has one, and the count. */
static qcc_status yield_count(ir_node *n, ir_dim ordered)
{
    if (names_count(n))
        return QCC_OK;
    if (ordered)
        RT_TRY(yield_indices(n, 1, ordered, 0));
    return ir_yield_tensor(n, QCC_I64, (ir_shape){0});
}

static void expand_selection(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_dim count = ir_attr_of(n, "binds")->dims[0];
    ir_attrs all_but_binds = {ir_attr_count(n->op) - 1, n->attrs};
    const ir_node *routine = ir_build_node(b, n->op, (ir_values){n->arg_count, x}, all_but_binds);
    if (routine)
        ir_bind_sizes(b, ir_result(routine, routine->results.count - 1), &count, 1);
    for (int i = 0; routine && i < n->results.count; i++)
        y[i] = ir_narrow(b, ir_result(routine, i), 0, ir_dim_const(ir_ctx(n), 0),
                         ir_shape_of(ir_result(n, i))->dims[0], 1);
}

#define SELECTS(code)                                                                   \
    .traits = IR_BINDS | IR_EFFECT, .expand = expand_selection, .expands = names_count, \
    .eval = ir_eval_routine, .routine = (code)

static qcc_status infer_nonzero(ir_node *n)
{
    const ir_shape *shape = ir_arg_shape(n, 0);
    RT_TRY(yield_selection(n, 2, ir_shape_count(ir_ctx(n), shape), shape->rank));
    return yield_count(n, NULL);
}

const ir_op ir_op_nonzero = {
    .name = "nonzero",
    .doc = "The coordinates of the true elements, in order, as i64[count, rank]. `binds` names the "
           "count.",
    .operands = {{"mask", IR_BOOL, IR_DENSE}},
    .attrs = {{"binds", IR_ATTR_DIMS}},
    .infer = infer_nonzero,
    SELECTS(RT_NONZERO),
};

static qcc_status check_boxes(ir_node *n)
{
    const ir_dim *boxes = ir_arg_shape(n, 0)->dims, *scores = ir_arg_shape(n, 1)->dims;
    for (int i = 0; i < n->arg_count; i++)
        RT_TRY(i < 2 ? ir_expect_rank(n, i, 3, 3) : ir_expect_rank(n, i, 0, 0));
    RT_TRY(ir_expect(n, "a box's numbers", boxes[2], RT_EQUAL, ir_dim_const(ir_ctx(n), 4)));
    RT_TRY(ir_expect(n, "the batch of the scores", scores[0], RT_EQUAL, boxes[0]));
    return ir_expect(n, "the scores for each class", scores[2], RT_EQUAL, boxes[1]);
}

static qcc_status infer_nms(ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    const ir_dim *scores = ir_arg_shape(n, 1)->dims;
    ir_dim most = ir_attr_of(n, "most")->dims[0];
    RT_TRY(check_boxes(n));
    RT_TRY(ir_expect(n, "'most'", most, RT_AT_LEAST, ir_dim_const(ctx, 0)));
    ir_dim room = ir_dim_mul(ctx, ir_dim_product(ctx, scores, 2), ir_dim_min(ctx, most, scores[2]));
    RT_TRY(yield_selection(n, 2, room, 3));
    return yield_count(n, scores[2]);
}

const ir_op ir_op_nms = {
    .name = "nms",
    .doc =
        "Non-maximum suppression. For each image and class it keeps, best first, at most `most` "
        "boxes that score above `threshold` and whose intersection over union with each kept one "
        "is at most `overlap`. Boxes are [images, n, 4]: opposite corners, or if `centered` a "
        "centre and a size. Scores are [images, classes, n]. It gives i64[count, 3]: image, class "
        "and box. `binds` names the count.",
    .operands = {{"boxes", IR_F32, IR_DENSE},
                 {"scores", IR_F32, IR_DENSE},
                 {"overlap", IR_F32},
                 {"threshold", IR_F32, IR_OPTIONAL}},
    .attrs = {{"most", IR_ATTR_DIM, .required = true},
              {"centered", IR_ATTR_BOOL},
              {"binds", IR_ATTR_DIMS}},
    .infer = infer_nms,
    SELECTS(RT_NMS),
};

static qcc_status infer_unique(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 1, QCC_MAX_RANK));
    ir_dim rows = ir_arg_shape(n, 0)->dims[0];
    RT_TRY(yield_selection(n, 1, rows, 0));
    RT_TRY(yield_indices(n, 1, rows, 0));
    RT_TRY(yield_selection(n, 1, rows, 0));
    return yield_count(n, rows);
}

const ir_op ir_op_unique = {
    .name = "unique",
    .doc =
        "Finds the distinct slices along the first axis, in rising order if `sorted`, or else as "
        "they come. It gives where each first occurs, which of them each slice is, and how often "
        "each occurs. `binds` names their number.",
    .operands = {{"x", IR_ANY_TENSOR, IR_DENSE}},
    .attrs = {{"sorted", IR_ATTR_BOOL, .integer = true}, {"binds", IR_ATTR_DIMS}},
    .infer = infer_unique,
    SELECTS(RT_UNIQUE),
};
