/* A cache of which each sample has filled a part, as ONNX Runtime's decoders have it:
 *
 *     result:  | past: `filled` | new tokens | zeros |
 *
 * It is one op so that `find-caches` can see that it only appends. */
#include "ir/builder.h"
#include "ir/infer.h"

enum { PAST, FRESH, FILLED };
enum { TOKEN_AXIS = 2 };

static qcc_status infer_place_tokens(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, PAST, 4, 4));
    RT_TRY(ir_expect_rank(n, FRESH, 4, 4));
    ir_shape shape = *ir_arg_shape(n, FRESH);
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis != TOKEN_AXIS)
            RT_TRY(ir_expect(n, "a size of the past", ir_arg_shape(n, PAST)->dims[axis], RT_EQUAL,
                             shape.dims[axis]));
    RT_TRY(ir_expect_channels(n, FILLED, shape.dims[0]));
    shape.dims[TOKEN_AXIS] = ir_attr_of(n, "room")->dims[0];
    return ir_yield_tensor(n, ir_arg_dtype(n, FRESH), shape);
}

/* For each place of the result, its row among the past, the new tokens and one row of zeros. */
static ir_value *sources_of(ir_builder *b, ir_value *const *x, const ir_shape *result)
{
    ir_dim one = ir_dim_const(b->graph->ctx, 1), room = result->dims[TOKEN_AXIS];
    ir_value *place = ir_build(b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", room)));
    place = ir_reshape(b, place, (ir_shape){2, {room, one}});
    ir_value *filled = ir_reshape(b, x[FILLED], (ir_shape){4, {result->dims[0], one, one, one}});
    ir_value *count = ir_dim_value(b, QCC_I64, ir_shape_of(x[FRESH])->dims[TOKEN_AXIS]);
    ir_value *token = IR_BUILD(b, minimum, IR_BUILD(b, sub, place, filled), count);
    token =
        IR_BUILD(b, add, token, ir_dim_value(b, QCC_I64, ir_shape_of(x[PAST])->dims[TOKEN_AXIS]));
    return IR_BUILD(b, where, IR_BUILD(b, lt, place, filled), place, token);
}

static void expand_place_tokens(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_context *ctx = b->graph->ctx;
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    ir_shape row = *result;
    row.dims[TOKEN_AXIS] = ir_dim_const(ctx, 1);
    ir_value *zeros = ir_expand(b, ir_scalar_like(b, x[FRESH], 0), row);
    ir_value *all = ir_build(b, &ir_op_cat, IR_ARGS(x[PAST], x[FRESH], zeros),
                             IR_ATTRS(IR_INT("axis", TOKEN_AXIS)));
    if (!all)
        return;
    /* Whole rows are looked up, in the matrices of all the heads laid end to end. */
    ir_dim heads = ir_dim_product(ctx, result->dims, TOKEN_AXIS),
           each = ir_shape_of(all)->dims[TOKEN_AXIS];
    ir_value *starts = ir_build(b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", heads)));
    starts = IR_BUILD(b, mul, starts, ir_dim_value(b, QCC_I64, each));
    row.dims[TOKEN_AXIS + 1] = row.dims[TOKEN_AXIS];
    starts = ir_reshape(b, starts, row);
    ir_value *rows = IR_BUILD(b, add, starts, sources_of(b, x, result));
    rows = ir_reshape(b, rows, (ir_shape){3, {result->dims[0], result->dims[1], result->dims[2]}});
    all = ir_reshape(b, all, (ir_shape){2, {ir_dim_mul(ctx, heads, each), result->dims[3]}});
    y[0] = ir_build(b, &ir_op_index_select, IR_ARGS(all, rows), IR_ATTRS(IR_INT("axis", 0)));
}

const ir_op ir_op_place_tokens = {
    .name = "place_tokens",
    .doc = "For each sample b, the first filled[b] tokens of past[B, H, P, D], then those of "
           "new[B, H, N, D], then zeros: `room` in all. `filled` must be from 0 to P.",
    .operands = {{"past", IR_FLOATS}, {"new", IR_FLOATS, IR_SAME}, {"filled", IR_I64}},
    .attrs = {{"room", IR_ATTR_DIM, .required = true}},
    .infer = infer_place_tokens,
    .expand = expand_place_tokens,
};
