/* Operators that draw random numbers; see ir/ops/random.c. */
#include "frontend/onnx/operators/cast.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/regions/verdicts.h"
#include "frontend/onnx/sizes/late.h"
#include "ir/ops/reduce.h"

#include <string.h>

static uint32_t bits_of(float real)
{
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

/* Nodes that state the same seed draw the same numbers. Any other has a stream of its own, which
 * is the FNV-1a hash of its names. */
static int64_t stream_of(onnx_call *c)
{
    const char *output = c->node->outputs.count ? c->node->outputs.items[0] : "";
    const onnx_attribute *stated = onnx_find_attribute(&c->attributes, "seed");
    if (stated)
        return stated->kind == ONNX_AN_INT ? stated->integer : bits_of(stated->real);
    uint64_t hash = 0xCBF29CE484222325;
    for (const char *at = ir_format(c->arena, "%s/%s", c->b->name, output); *at; at++)
        hash = (hash ^ (uint8_t)*at) * 0x100000001B3;
    return (int64_t)(hash >> 1);
}

/* The model's seed, changed by the turn of each loop that the node is in. */
static ir_value *present_seed(onnx_call *c)
{
    const int64_t spread = 0x5851F42D4C957F2D; /* Large and odd, to keep the results apart. */
    ir_value *seed = c->importer->seed;
    if (!seed) /* The body of a blocked node has only the node's operands. */
        onnx_refuse(c, "it cannot be blocked, since it draws random numbers");
    onnx_note_random(c->importer);
    for (const onnx_scope *s = c->importer->scope; s; s = s->outer)
        if (s->turn)
            seed = IR_BUILD(c->b, add, IR_BUILD(c->b, mul, seed, onnx_i64(c, spread)), s->turn);
    return seed;
}

static ir_value *draw(onnx_call *c, const ir_op *op, qcc_dtype dtype, ir_shape shape)
{
    return ir_build(c->b, op, IR_ARGS(present_seed(c)),
                    IR_ATTRS(IR_DIMS("shape", shape.rank, shape.dims),
                             IR_INT("dtype", dtype == QCC_F64 ? QCC_F64 : QCC_F32),
                             IR_INT("stream", stream_of(c))));
}

static ir_value *uniform_like(onnx_call *c, const ir_value *x)
{
    return draw(c, &ir_op_random_uniform, onnx_dtype_of(x), onnx_shape(c, x));
}

static ir_value *as_stated_type(onnx_call *c, ir_value *x, qcc_dtype otherwise)
{
    int64_t element = onnx_int(c, "dtype", 0);
    return element ? onnx_cast_to(c, x, element) : ir_cast(c->b, x, otherwise);
}

static ir_value *random_floats(onnx_call *c)
{
    if (!c->x[0])
        onnx_required(c, "shape", ONNX_INTS);
    onnx_list sizes = onnx_sizes(c, -1, "shape");
    ir_shape shape =
        c->x[0] ? onnx_shape(c, c->x[0]) : onnx_shape_from(c, sizes.items, sizes.count);
    qcc_dtype dtype = onnx_type(c, "dtype", onnx_dtype_of(c->x[0]));
    bool is_normal = c->op == &ir_op_random_normal;
    double offset = onnx_float(c, is_normal ? "mean" : "low", 0);
    double scale = is_normal ? onnx_float(c, "scale", 1) : onnx_float(c, "high", 1) - offset;
    ir_value *y = onnx_scale(c, draw(c, c->op, dtype, shape), scale);
    return as_stated_type(c, offset == 0 ? y : IR_BUILD_WITH(c->b, add, y, offset), dtype);
}

static ir_value *bernoulli(onnx_call *c)
{
    ir_value *hits = IR_BUILD(c->b, lt, uniform_like(c, c->x[0]), c->x[0]);
    return as_stated_type(c, hits, onnx_dtype_of(c->x[0]));
}

/* A sample's class is the number of running sums that its draw has passed. */
static ir_value *multinomial(onnx_call *c)
{
    ir_builder *b = c->b;
    onnx_expect_rank(c, 0, 2, 2);
    ir_value *shares = IR_BUILD(b, softmax, ir_cast(b, c->x[0], QCC_F64));
    ir_value *sums = ir_build(b, &ir_op_cumsum, IR_ARGS(shares), IR_ATTRS(IR_INT("axis", 1)));
    sums = IR_BUILD(b, div, sums, ir_reduce_rows(b, IR_MAXIMUM, sums));
    ir_shape shape = ONNX_SHAPE(onnx_dim(c, c->x[0], 0),
                                onnx_size(c, onnx_count(c, "sample_size", 1)), onnx_size(c, 1));
    ir_value *draws = draw(c, &ir_op_random_uniform, QCC_F64, shape);
    ir_value *passed = ir_cast(b, IR_BUILD(b, le, onnx_unsqueeze(c, sums, 1), draws), QCC_I32);
    return as_stated_type(c, ir_reduce_axes(b, &ir_op_sum, passed, 1U << 2, false), QCC_I32);
}

static ir_value *dropout(onnx_call *c)
{
    ir_builder *b = c->b;
    ir_value *x = c->x[0];
    if (!c->x[2] || ir_is_all(c->x[2], 0) || ir_is_all(c->x[1], 0)) {
        ir_value *kept = ir_scalar(b, c->opset < 10 ? onnx_dtype_of(x) : QCC_BOOL, 1);
        c->y[1] = ir_expand(b, kept, onnx_shape(c, x));
        return x;
    }
    ir_value *zero = onnx_like(c, x, 0), *ratio = c->x[1] ? c->x[1] : onnx_like(c, x, 0.5);
    ratio = ir_cast(b, onnx_as_scalar(c, ratio), onnx_dtype_of(x));
    ratio = IR_BUILD(b, where, onnx_as_scalar(c, c->x[2]), ratio, zero);
    c->y[1] = IR_BUILD(b, ge, uniform_like(c, x), ratio);
    ir_value *scaled = IR_BUILD(b, div, x, IR_BUILD(b, sub, onnx_like(c, x, 1), ratio));
    return IR_BUILD(b, where, c->y[1], scaled, zero);
}

const onnx_operator onnx_random_operators[] = {
    {"Bernoulli", bernoulli, 1, 1},
    {"Dropout", dropout, 1, 3},
    {"Multinomial", multinomial, 1, 1},
    {"RandomNormal", random_floats, 0, 0, &ir_op_random_normal},
    {"RandomNormalLike", random_floats, 1, 1, &ir_op_random_normal},
    {"RandomUniform", random_floats, 0, 0, &ir_op_random_uniform},
    {"RandomUniformLike", random_floats, 1, 1, &ir_op_random_uniform},
    {0},
};
