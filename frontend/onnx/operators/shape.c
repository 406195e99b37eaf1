/* Operators that make constants, read shapes, or rearrange elements. */
#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/file/tensors.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"
#include "frontend/onnx/sizes/symbolic.h"
#include "frontend/onnx/walk.h"
#include "ir/infer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* ---- Constants and sizes ---- */

static ir_value *tensor_attribute(onnx_call *c)
{
    const onnx_attribute *value = onnx_attribute_of(c, "value", ONNX_A_TENSOR);
    if (!value || !onnx_ok(c))
        return NULL;
    onnx_tensor named = *value->tensor;
    named.name = c->node->name;
    *c->element = named.element;
    rt_tensor *tensor = NULL;
    c->b->status = onnx_load_tensor(c->importer->model, &named, c->arena, &tensor);
    return ir_constant(c->b, tensor);
}

static ir_value *constant(onnx_call *c)
{
    const onnx_attribute *integer = onnx_attribute_of(c, "value_int", ONNX_AN_INT);
    const onnx_attribute *integers = onnx_attribute_of(c, "value_ints", ONNX_INTS);
    const onnx_attribute *real = onnx_attribute_of(c, "value_float", ONNX_A_FLOAT);
    const onnx_attribute *reals = onnx_attribute_of(c, "value_floats", ONNX_FLOATS);
    if (integer)
        return onnx_literal(c, QCC_I64, 0, NULL, &integer->integer);
    if (integers)
        return onnx_literal(c, QCC_I64, 1, &(int64_t){integers->integers.count},
                            integers->integers.items);
    if (real)
        return onnx_literal(c, QCC_F32, 0, NULL, &real->real);
    if (reals)
        return onnx_literal(c, QCC_F32, 1, &(int64_t){reals->reals.count}, reals->reals.items);
    if (onnx_has(c, "value"))
        return tensor_attribute(c);
    return onnx_refuse(c, "expected a value that is numbers or a dense tensor");
}

static ir_shape shape_operand(onnx_call *c, int index)
{
    onnx_list sizes = onnx_bound_sizes(c, index, "shape", -1);
    return onnx_shape_from(c, sizes.items, sizes.count);
}

static ir_value *constant_of_shape(onnx_call *c)
{
    ir_value *value = onnx_has(c, "value") ? tensor_attribute(c) : ir_scalar(c->b, QCC_F32, 0);
    return ir_expand(c->b, onnx_as_scalar(c, value), shape_operand(c, 0));
}

static int64_t clamp_axis(int64_t axis, int rank)
{
    return axis < 0 ? rt_max(axis + rank, 0) : rt_min(axis, rank);
}

static ir_value *shape_of(onnx_call *c)
{
    ir_shape x = onnx_shape(c, c->x[0]);
    int64_t start = clamp_axis(onnx_int(c, "start", 0), x.rank);
    int count = (int)rt_max(clamp_axis(onnx_int(c, "end", x.rank), x.rank) - start, 0);
    return onnx_vector(c, x.dims + start, count);
}

static ir_value *size_of(onnx_call *c)
{
    return ir_dim_value(c->b, QCC_I64, onnx_element_count(c, c->x[0]));
}

/* Works out the length as the model runs. Integers take one more step if the division leaves
 * some of the span. */
static ir_dim late_range_length(onnx_call *c, ir_value *const *x)
{
    ir_builder *b = c->b;
    ir_value *span = IR_BUILD(b, sub, x[1], x[0]), *length;
    if (rt_dtype_is_float(onnx_dtype_of(span))) {
        length = IR_BUILD(b, ceil, IR_BUILD(b, div, span, x[2]));
    } else {
        ir_value *left = IR_BUILD(b, sign, IR_BUILD(b, fmod, span, x[2]));
        ir_value *has_more = IR_BUILD(b, eq, left, IR_BUILD(b, sign, x[2]));
        length = IR_BUILD(b, div, span, x[2]);
        length = IR_BUILD(b, add, length, ir_cast(b, has_more, onnx_dtype_of(span)));
    }
    return onnx_bind(c, IR_BUILD(b, relu, length));
}

/* NULL if the step is 0. */
static ir_dim range_length(onnx_call *c, ir_value *const *x)
{
    const rt_tensor *t[] = {ir_constant_of(x[0]), ir_constant_of(x[1]), ir_constant_of(x[2])};
    if (t[0] && t[1] && t[2] && rt_dtype_is_float(t[0]->dtype)) {
        double span = rt_get_real(t[1], 0) - rt_get_real(t[0], 0);
        span = t[0]->dtype == QCC_F32 ? (float)span : span;
        double length = ceil(span / rt_get_real(t[2], 0));
        return fabs(length) < 0x1p62 ? onnx_size(c, (int64_t)length) : NULL;
    }
    onnx_fraction known[3];
    for (int i = 0; i < 3; i++) {
        const ir_value *folded = onnx_fold(c->importer, c->x[i]);
        const onnx_fraction *number = folded ? onnx_numbers_of(c->importer, folded) : NULL;
        if (!number || !onnx_is_exact(*number))
            return late_range_length(c, x);
        known[i] = *number;
    }
    onnx_fraction span = onnx_fraction_sub(c->ctx, known[1], known[0]);
    ir_dim length = onnx_fraction_ceil(c->ctx, onnx_fraction_div(c->ctx, span, known[2])).top;
    return length || ir_dim_is(known[2].top, 0) ? length : late_range_length(c, x);
}

static ir_value *range(onnx_call *c)
{
    ir_value *start = onnx_as_scalar(c, c->x[0]), *limit = onnx_as_scalar(c, c->x[1]);
    ir_value *delta = onnx_as_scalar(c, c->x[2]);
    ir_dim length = onnx_ok(c) ? range_length(c, (ir_value *[]){start, limit, delta}) : NULL;
    if (!length)
        return onnx_invalid(c, "expected a finite range, with a step other than 0");
    ir_value *y = onnx_arange(c, ir_dim_max(c->ctx, length, onnx_size(c, 0)));
    y = ir_cast(c->b, y, onnx_dtype_of(start));
    y = ir_is_all(delta, 1) ? y : IR_BUILD(c->b, mul, y, delta);
    return ir_is_all(start, 0) ? y : IR_BUILD(c->b, add, y, start);
}

/* ---- Reshapes ---- */

/* Done here, while the sizes are named, since they still cancel if a run makes one of them 0. */
static ir_shape resolve_open_size(onnx_call *c, ir_shape shape, const ir_value *x)
{
    int open = -1;
    for (int i = 0; i < shape.rank; i++) {
        if (shape.dims[i]->high >= 0)
            continue;
        if (open >= 0 || !ir_dim_is(shape.dims[i], -1))
            onnx_invalid(c, "expected no negative size but one -1 in the shape");
        open = i;
        shape.dims[i] = onnx_size(c, 1);
    }
    ir_dim rest = ir_shape_count(c->ctx, &shape);
    if (open >= 0)
        shape.dims[open] = ir_dim_div(c->ctx, onnx_element_count(c, x), rest);
    return shape;
}

/* Any item that depends on data may turn out to be 0, which copies a size, or the one -1. */
static ir_shape late_shape(onnx_call *c, onnx_list sizes)
{
    ir_builder *b = c->b;
    ir_shape old = onnx_shape(c, c->x[0]), shape = onnx_shape_from(c, sizes.items, sizes.count);
    ir_value *items[QCC_MAX_RANK], *product = onnx_i64(c, 1);
    for (int i = 0; i < shape.rank; i++) {
        items[i] = onnx_size_item(c, sizes, 1, i);
        if (i < old.rank && !onnx_int(c, "allowzero", 0)) {
            ir_value *copies = IR_BUILD(b, eq, items[i], onnx_i64(c, 0));
            items[i] = IR_BUILD(b, where, copies, ir_dim_value(b, QCC_I64, old.dims[i]), items[i]);
        }
        product = IR_BUILD(b, mul, product, IR_BUILD(b, abs, items[i]));
    }
    product = IR_BUILD(b, maximum, product, onnx_i64(c, 1));
    ir_value *rest =
        IR_BUILD(b, div, ir_dim_value(b, QCC_I64, onnx_element_count(c, c->x[0])), product);
    for (int i = 0; i < shape.rank; i++)
        if (!shape.dims[i])
            shape.dims[i] = onnx_bind(
                c, IR_BUILD(b, where, IR_BUILD(b, eq, items[i], onnx_i64(c, -1)), rest, items[i]));
    return shape;
}

static ir_value *reshape(onnx_call *c)
{
    onnx_list sizes = onnx_open_sizes(c, 1, "shape", -1);
    ir_shape old = onnx_shape(c, c->x[0]);
    ir_shape shape =
        onnx_is_open(sizes) ? late_shape(c, sizes) : onnx_shape_from(c, sizes.items, sizes.count);
    for (int i = 0; i < shape.rank && !onnx_int(c, "allowzero", 0); i++) {
        if (!ir_dim_is(shape.dims[i], 0))
            continue;
        if (i >= old.rank)
            return onnx_invalid(c, "the 0 at index %d of the shape has no axis to copy", i);
        shape.dims[i] = old.dims[i];
    }
    return ir_reshape(c->b, c->x[0], resolve_open_size(c, shape, c->x[0]));
}

static ir_value *flatten(onnx_call *c)
{
    ir_shape x = onnx_shape(c, c->x[0]);
    int64_t given = onnx_int(c, "axis", 1);
    int axis = given == x.rank ? x.rank : onnx_axis(c, given, x.rank);
    ir_dim rows = ir_dim_product(c->ctx, x.dims, axis);
    ir_dim columns = ir_dim_product(c->ctx, x.dims + axis, x.rank - axis);
    return ir_reshape(c->b, c->x[0], ONNX_SHAPE(rows, columns));
}

/* The rank then depends on the run. An output can simply hide axes, which costs nothing. */
static ir_value *squeeze_all(onnx_call *c)
{
    ir_shape old = onnx_shape(c, c->x[0]), shape = {0};
    int64_t mask = 0;
    for (int i = 0; i < old.rank; i++) {
        onnx_condition is_one = {.size = onnx_is_one(c->ctx, old.dims[i]), .is_lenient = true};
        ir_truth truth = is_one.size ? onnx_decide(c, &is_one) : IR_NEVER;
        if (truth == IR_MAYBE && !onnx_is_final(c))
            return onnx_ask_to_decide(c, is_one);
        mask |= (int64_t)(truth == IR_MAYBE) << shape.rank;
        if (truth != IR_ALWAYS)
            onnx_append(c, &shape, old.dims[i]);
    }
    if (!mask)
        return ir_reshape(c->b, c->x[0], shape);
    ir_value *own = ir_build(c->b, &ir_op_reshape, IR_ARGS(c->x[0]),
                             IR_ATTRS(IR_DIMS("shape", shape.rank, shape.dims)));
    if (own)
        onnx_facts_of(c->importer, own)->hidden = onnx_size(c, mask);
    return own;
}

static ir_value *squeeze(onnx_call *c)
{
    ir_shape old = onnx_shape(c, c->x[0]), shape = {0};
    onnx_list axes = onnx_sizes(c, 1, "axes");
    if (!axes.count)
        return squeeze_all(c);
    unsigned set = onnx_axis_set(c, axes, old.rank);
    for (int i = 0; i < old.rank; i++) {
        if (!(set & 1U << i))
            onnx_append(c, &shape, old.dims[i]);
        else if (ir_dim_compare(c->ctx, old.dims[i], RT_EQUAL, onnx_size(c, 1)) == IR_NEVER)
            return onnx_invalid(c, "expected axis %d to have size 1, found %s", i,
                                ir_dim_text(c->ctx, old.dims[i]));
    }
    return ir_reshape(c->b, c->x[0], shape);
}

static ir_value *unsqueeze(onnx_call *c)
{
    ir_shape old = onnx_shape(c, c->x[0]), shape = {0};
    onnx_list axes = onnx_sizes(c, 1, "axes");
    if (!axes.given)
        return onnx_invalid(c, "expected 'axes'");
    int rank = old.rank + axes.count;
    if (rank > QCC_MAX_RANK)
        return onnx_refuse(c, "expected a result of at most %d axes", QCC_MAX_RANK);
    unsigned set = onnx_axis_set(c, axes, rank);
    for (int i = 0, next = 0; i < rank; i++)
        onnx_append(c, &shape, set & 1U << i ? onnx_size(c, 1) : old.dims[next++]);
    return ir_reshape(c->b, c->x[0], shape);
}

/* ---- Permutations ---- */

static ir_value *transpose(onnx_call *c)
{
    int rank = onnx_rank(c->x[0]);
    onnx_list perm = onnx_exactly(c, -1, "perm", rank);
    int64_t order[QCC_MAX_RANK];
    for (int i = 0; i < rank; i++)
        order[i] = perm.given ? onnx_axis(c, perm.items[i]->constant, rank) : rank - 1 - i;
    return ir_permute(c->b, c->x[0], order);
}

static ir_value *regroup(onnx_call *c, ir_shape blocks, const int64_t *order, ir_shape result)
{
    return ir_reshape(c->b, ir_permute(c->b, ir_reshape(c->b, c->x[0], blocks), order), result);
}

static ir_value *depth_to_space(onnx_call *c)
{
    onnx_expect_rank(c, 0, 4, 4);
    ir_shape x = onnx_shape(c, c->x[0]);
    ir_dim n = x.dims[0], h = x.dims[2], w = x.dims[3];
    ir_dim block = onnx_size(c, onnx_count(c, "blocksize", 0));
    ir_dim depth = ir_dim_div(c->ctx, x.dims[1], ir_dim_mul(c->ctx, block, block));
    ir_dim height = ir_dim_mul(c->ctx, h, block), width = ir_dim_mul(c->ctx, w, block);
    ir_shape result = ONNX_SHAPE(n, depth, height, width);
    if (ONNX_CHOICE(c, "mode", "DCR", "CRD"))
        return regroup(c, ONNX_SHAPE(n, depth, block, block, h, w), (int64_t[]){0, 1, 4, 2, 5, 3},
                       result);
    return regroup(c, ONNX_SHAPE(n, block, block, depth, h, w), (int64_t[]){0, 3, 4, 1, 5, 2},
                   result);
}

static ir_value *space_to_depth(onnx_call *c)
{
    static const int64_t orders[][6] = {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}};
    onnx_expect_rank(c, 0, 4, 4);
    ir_shape x = onnx_shape(c, c->x[0]);
    ir_dim block = onnx_size(c, onnx_count(c, "blocksize", 0));
    ir_dim h = ir_dim_div(c->ctx, x.dims[2], block), w = ir_dim_div(c->ctx, x.dims[3], block);
    ir_dim depth = ir_dim_mul(c->ctx, x.dims[1], ir_dim_mul(c->ctx, block, block));
    return regroup(c, ONNX_SHAPE(x.dims[0], x.dims[1], h, block, w, block),
                   orders[ONNX_CHOICE(c, "mode", "DCR", "CRD")],
                   ONNX_SHAPE(x.dims[0], depth, h, w));
}

/* ---- Repeating, joining and splitting ---- */

/* The input and the shape broadcast both ways. */
static ir_value *expand(onnx_call *c)
{
    ir_shape given = shape_operand(c, 1), shape = given;
    ir_node probe = {&ir_op_expand, c->b->graph, .loc = c->b->loc, .name = c->b->name};
    if (onnx_ok(c))
        c->b->status = ir_broadcast(&probe, &shape, ir_shape_of(c->x[0]));
    for (int i = 0; onnx_ok(c) && i < given.rank; i++) { /* The op checks only the input's side. */
        ir_dim size = given.dims[i], result = shape.dims[shape.rank - given.rank + i];
        if (size == result || ir_dim_is(size, 1))
            continue;
        ir_dim excess =
            ir_dim_mul(c->ctx, onnx_is_one(c->ctx, size), ir_dim_affine(c->ctx, result, 1, -1));
        onnx_require_size(c, size, ir_dim_sub(c->ctx, result, excess),
                          "a size of the shape, unless it is 1,");
    }
    return ir_expand(c->b, c->x[0], shape);
}

static ir_value *tile(onnx_call *c)
{
    ir_value *y = c->x[0];
    onnx_list repeats = onnx_bound_sizes(c, 1, "repeats", onnx_rank(y));
    for (int i = 0; i < repeats.count; i++)
        y = onnx_repeat(c, y, i, repeats.items[i], false);
    return y;
}

/* Exporters join an empty vector to a tensor of any rank, as PyTorch allows. */
static ir_value *concat(onnx_call *c)
{
    onnx_required(c, "axis", ONNX_AN_INT);
    int count = 0;
    for (int i = 0; i < c->input_count; i++)
        if (onnx_rank(c->x[i]) != 1 || !ir_dim_is(onnx_dim(c, c->x[i], 0), 0))
            c->x[count++] = c->x[i];
    return onnx_cat(c, (ir_values){count ? count : 1, c->x}, onnx_int(c, "axis", 0));
}

static const ir_dim *even_parts(onnx_call *c, ir_dim whole, int count)
{
    ir_dim *parts = IR_ARRAY(c->arena, ir_dim, count), rest = whole;
    bool uneven = c->opset >= 18;
    ir_dim part = ir_dim_affine(c->ctx, whole, 1, uneven ? count - 1 : 0);
    part = ir_dim_div(c->ctx, part, onnx_size(c, count));
    for (int i = 0; i < count; i++) {
        parts[i] = uneven && i == count - 1 ? rest : part;
        rest = ir_dim_sub(c->ctx, rest, part);
    }
    return parts;
}

static ir_value *split(onnx_call *c)
{
    int count = c->node->outputs.count;
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), onnx_rank(c->x[0]));
    if (onnx_int(c, "num_outputs", count) != count)
        return onnx_invalid(c, "expected %" PRId64 " outputs, found %d",
                            onnx_int(c, "num_outputs", 0), count);
    ir_dim whole = onnx_dim(c, c->x[0], axis), start = onnx_size(c, 0);
    onnx_list given = onnx_bound_sizes(c, 1, "split", count);
    const ir_dim *parts = given.given ? given.items : even_parts(c, whole, count);
    for (int i = 0; i < count; i++) {
        c->y[i] = ir_narrow(c->b, c->x[0], axis, start, parts[i], 1);
        start = ir_dim_add(c->ctx, start, parts[i]);
    }
    if (ir_dim_compare(c->ctx, start, RT_EQUAL, whole) == IR_NEVER)
        return onnx_invalid(c, "expected parts that add up to %s, found %s",
                            ir_dim_text(c->ctx, whole), ir_dim_text(c->ctx, start));
    onnx_require_size(c, start, whole, "the sum of the parts");
    return c->y[0];
}

const onnx_operator onnx_shape_operators[] = {
    {"Concat", concat, 1, ONNX_ANY_NUMBER},
    {"Constant", constant, 0, 0},
    {"ConstantOfShape", constant_of_shape, 1, 1},
    {"DepthToSpace", depth_to_space, 1, 1},
    {"Expand", expand, 2, 2},
    {"Flatten", flatten, 1, 1},
    {"Range", range, 3, 3},
    {"Reshape", reshape, 2, 2},
    {"Shape", shape_of, 1, 1},
    {"Size", size_of, 1, 1},
    {"SpaceToDepth", space_to_depth, 1, 1},
    {"Split", split, 1, 2},
    {"Squeeze", squeeze, 1, 2, .axes_input = 1},
    {"Tile", tile, 2, 2},
    {"Transpose", transpose, 1, 1},
    {"Unsqueeze", unsqueeze, 1, 2, .axes_input = 1, .adds_axes = true},
    {0},
};
