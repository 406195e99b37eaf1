/* Random graphs give the same bits interpreted, at -O0 and at -O2. They reach the combinations of
 * fusion, layout and placement that nobody thought to write down.
 *
 * QCC_GRAPHS=FIRST:END tries that range of seeds. */
#include "ir/infer.h"
#include "passes/pipelines.h"
#include "tests/support/trial.h"

#include <stdlib.h>

enum { USUAL_GRAPHS = 60, MOST_RANK = 4, RUNS = 4 };

static const char *const symbols[] = {"a", "b", "c"};

typedef struct maker {
    ir_builder builder, *b;
    IR_LIST(ir_value *) values;
} maker;

#define PICK(array) (array)[test_random(RT_COUNT(array))]

/* ---- Operands ---- */

static ir_dim number(int64_t value)
{
    return ir_dim_const(test_ctx, value);
}

static ir_dim any_dim(void)
{
    static const int sizes[] = {1, 1, 2, 3, 4, 6, 16, 17};
    if (test_random(2))
        return ir_dim_symbol(test_ctx, PICK(symbols));
    return number(test_random(60) ? PICK(sizes) : 0);
}

static ir_value *new_input(maker *m, ir_shape shape)
{
    const char *name = ir_format(test_ctx->arena, "x%d", m->b->graph->params.count);
    return ir_add_param(m->b->graph, ir_tensor_type(test_ctx, QCC_F32, shape), name);
}

static rt_tensor *sample_of(qcc_dtype dtype, const ir_shape *shape, const ir_table *sizes)
{
    int64_t dims[QCC_MAX_RANK];
    for (int i = 0; i < shape->rank; i++)
        dims[i] =
            (sizes ? ir_dim_substitute(test_ctx, shape->dims[i], sizes) : shape->dims[i])->constant;
    return test_sample(dtype, TEST_UNIFORM, shape->rank, dims);
}

static bool is_small(const ir_shape *shape)
{
    return ir_shape_is_static(shape) && ir_shape_count(test_ctx, shape)->constant < 600;
}

/* Recent values are likelier, which makes chains. */
static ir_value *any_value(const maker *m)
{
    int reach = test_random(3) ? (int)rt_min(m->values.count, 2) : m->values.count;
    return m->values.items[m->values.count - 1 - test_random(reach)];
}

static ir_value *value_shaped(maker *m, ir_shape shape)
{
    for (int tries = 0; tries < 4; tries++) {
        ir_value *value = any_value(m);
        if (ir_same_shape(ir_shape_of(value), &shape))
            return value;
    }
    if (is_small(&shape) && test_random(2))
        return ir_constant(m->b, sample_of(QCC_F32, &shape, NULL));
    return new_input(m, shape);
}

/* An operand that broadcasts with `x`. */
static ir_value *partner_of(maker *m, const ir_value *x)
{
    const ir_shape *full = ir_shape_of(x);
    for (int tries = 0; tries < 3; tries++) {
        ir_value *value = any_value(m);
        const ir_shape *own = ir_shape_of(value);
        bool fits = value != x;
        for (int i = 1; i <= own->rank && i <= full->rank; i++) {
            ir_dim a = own->dims[own->rank - i], b = full->dims[full->rank - i];
            fits &= a == b || ir_dim_is(a, 1) || ir_dim_is(b, 1);
        }
        if (fits)
            return value;
    }
    ir_shape shape = {test_random(2) ? full->rank : test_random(full->rank + 1)};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = test_random(4) ? full->dims[full->rank - shape.rank + i] : number(1);
    return value_shaped(m, shape);
}

/* ---- Steps. Each is given a value with at least one axis, and may return NULL. ---- */

static int any_axis(const ir_value *x)
{
    int rank = ir_shape_of(x)->rank;
    return test_random(3) ? test_random(rank) : rank - 1;
}

static ir_value *unary(maker *m, ir_value *x)
{
    static const ir_op *const ops[] = {&ir_op_relu, &ir_op_neg, &ir_op_abs, &ir_op_tanh,
                                       &ir_op_copy};
    return ir_build(m->b, PICK(ops), IR_ARGS(x), IR_NO_ATTRS);
}

static ir_value *binary(maker *m, ir_value *x)
{
    static const ir_op *const ops[] = {&ir_op_add, &ir_op_add, &ir_op_sub, &ir_op_mul};
    ir_value *pair[] = {x, partner_of(m, x)};
    int first = test_random(2);
    return ir_build(m->b, PICK(ops), IR_ARGS(pair[first], pair[!first]), IR_NO_ATTRS);
}

static ir_value *choice(maker *m, ir_value *x)
{
    ir_value *other = partner_of(m, x);
    return IR_BUILD(m->b, where, IR_BUILD(m->b, lt, x, other), other, x);
}

static ir_value *through_integers(maker *m, ir_value *x)
{
    static const qcc_dtype types[] = {QCC_I8, QCC_U8, QCC_I32, QCC_I64};
    ir_value *codes = ir_cast(m->b, x, PICK(types));
    codes = ir_move_axis(m->b, codes, any_axis(x), 0);
    return ir_cast(m->b, codes, QCC_F32);
}

static ir_value *permute(maker *m, ir_value *x)
{
    int from = any_axis(x);
    return ir_move_axis(m->b, x, from, test_random(ir_shape_of(x)->rank));
}

static ir_value *reshape(maker *m, ir_value *x)
{
    const ir_shape *old = ir_shape_of(x);
    int axis = any_axis(x);
    ir_shape shape = {0};
    for (int i = 0; i < old->rank; i++) {
        ir_dim dim = old->dims[i];
        if (i == axis && i + 1 < old->rank && test_random(2)) {
            dim = ir_dim_mul(test_ctx, dim, old->dims[++i]);
        } else if (i == axis) {
            bool even = ir_dim_is(ir_dim_mod(test_ctx, dim, number(2)), 0);
            shape.dims[shape.rank++] = number(1 + even);
            dim = ir_dim_div(test_ctx, dim, number(1 + even));
        }
        shape.dims[shape.rank++] = dim;
    }
    return ir_reshape(m->b, x, shape);
}

static ir_value *slice(maker *m, ir_value *x)
{
    static const int bounds[][3] = {{1, 99, 1}, {0, -1, 1},    {0, 99, 2},
                                    {0, 1, 1},  {-1, -99, -1}, {-2, 0, -2}};
    const int *b = PICK(bounds);
    return ir_slice(m->b, x, any_axis(x), number(b[0]), number(b[1]), b[2]);
}

static ir_value *expand(maker *m, ir_value *x)
{
    ir_shape shape = *ir_shape_of(x);
    for (int i = 0; i < shape.rank; i++)
        if (ir_dim_is(shape.dims[i], 1))
            shape.dims[i] = any_dim();
    return ir_expand(m->b, x, shape);
}

static ir_value *cat(maker *m, ir_value *x)
{
    ir_shape shape = *ir_shape_of(x);
    int axis = any_axis(x), count = 2 + test_random(2);
    ir_value *parts[3];
    for (int i = 0; i < count; i++) {
        shape.dims[axis] = test_random(2) ? ir_shape_of(x)->dims[axis] : any_dim();
        parts[i] = value_shaped(m, shape);
    }
    parts[test_random(count)] = x;
    return ir_build(m->b, &ir_op_cat, (ir_values){count, parts}, IR_ATTRS(IR_INT("axis", axis)));
}

/* Leaves alone any axis that might be empty. */
static ir_value *pad(maker *m, ir_value *x)
{
    const ir_shape *shape = ir_shape_of(x);
    ir_dim amounts[2][QCC_MAX_RANK];
    for (int i = 0; i < 2 * shape->rank; i++)
        amounts[i % 2][i / 2] = number(shape->dims[i / 2]->low > 0 ? test_random(3) : 0);
    ir_attr before = {"before", IR_ATTR_DIMS, .count = shape->rank, .dims = amounts[0]};
    ir_attr after = {"after", IR_ATTR_DIMS, .count = shape->rank, .dims = amounts[1]};
    return ir_build(m->b, &ir_op_pad, IR_ARGS(x), IR_ATTRS(before, after));
}

static ir_value *look_up(maker *m, ir_value *x)
{
    int axis = any_axis(x);
    ir_attr size = {"size", IR_ATTR_DIM, .count = 1, .dims = &ir_shape_of(x)->dims[axis]};
    ir_value *indices =
        IR_BUILD(m->b, neg, ir_build(m->b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(size)));
    return ir_build(m->b, &ir_op_index_select, IR_ARGS(x, indices), IR_ATTRS(IR_INT("axis", axis)));
}

static ir_value *reduce(maker *m, ir_value *x)
{
    static const ir_op *const ops[] = {&ir_op_sum, &ir_op_sum, &ir_op_mean, &ir_op_amax};
    int64_t axes[] = {any_axis(x), 0};
    ir_attr which = {"axes", IR_ATTR_INTS, .count = 1 + (axes[0] && !test_random(4)), .ints = axes};
    ir_attr keep = IR_INT("keepdim", test_random(3) > 0);
    return ir_build(m->b, PICK(ops), IR_ARGS(x), IR_ATTRS(which, keep));
}

static ir_value *along_an_axis(maker *m, ir_value *x)
{
    const ir_op *op = test_random(4) ? &ir_op_softmax : &ir_op_cumsum;
    return ir_build(m->b, op, IR_ARGS(x), IR_ATTRS(IR_INT("axis", any_axis(x))));
}

static ir_value *normalize(maker *m, ir_value *x)
{
    return IR_BUILD(m->b, layer_norm, x);
}

static ir_value *linear(maker *m, ir_value *x)
{
    ir_shape shape = {2, {any_dim(), ir_last_dim(test_ctx, ir_shape_of(x))}};
    if (is_small(&shape) && test_random(2)) {
        ir_value *codes = ir_constant(m->b, sample_of(QCC_I8, &shape, NULL));
        ir_value *scale = ir_scalar(m->b, QCC_F32, 0.01);
        ir_value *zero_point = ir_scalar(m->b, QCC_I32, test_random(2));
        return IR_BUILD(m->b, linear_dynamic, x,
                        IR_BUILD(m->b, linear_prepack, codes, scale, zero_point));
    }
    ir_value *weight = value_shaped(m, shape);
    ir_value *bias = test_random(2) ? value_shaped(m, (ir_shape){1, {shape.dims[0]}}) : NULL;
    return IR_BUILD(m->b, linear, x, weight, bias);
}

static ir_value *through_codes(maker *m, ir_value *x)
{
    ir_value *scale = ir_scalar(m->b, QCC_F32, 0.03), *zero_point = ir_scalar(m->b, QCC_I32, 100);
    ir_value *codes = ir_build(m->b, &ir_op_quantize_per_tensor, IR_ARGS(x, scale, zero_point),
                               IR_ATTRS(IR_INT("dtype", QCC_U8)));
    return IR_BUILD(m->b, dequantize, codes, scale, zero_point);
}

/* A dense or depthwise 2x2 convolution, padded so that it fits even an empty image. */
static ir_value *convolve(maker *m, ir_value *x)
{
    ir_shape image = *ir_shape_of(x);
    while (image.rank < 4)
        image.dims[image.rank++] = number(1);
    ir_dim channels = image.dims[1], pads[] = {number(1), number(1), number(1), number(1)};
    if (!ir_dim_is_const(channels) || channels->constant == 0 || channels->constant > 20)
        return NULL;
    bool dense = test_random(2);
    ir_shape shape = {4, {channels, dense ? channels : number(1), number(2), number(2)}};
    ir_value *weight = value_shaped(m, shape);
    ir_attr padding = {"pads", IR_ATTR_DIMS, .count = 4, .dims = pads};
    return ir_build(m->b, &ir_op_conv2d, IR_ARGS(ir_reshape(m->b, x, image), weight),
                    IR_ATTRS(IR_INT("groups", dense ? 1 : channels->constant), padding));
}

static ir_value *matmul(maker *m, ir_value *x)
{
    const ir_shape *left = ir_shape_of(x);
    if (left->rank < 2)
        return NULL;
    if (test_random(4) == 0)
        return IR_BUILD(m->b, matmul, x, ir_move_axis(m->b, x, -1, -2));
    ir_shape shape = {2 + test_random(left->rank - 1)};
    for (int i = 0; i < shape.rank - 2; i++)
        shape.dims[i] = test_random(3) ? left->dims[left->rank - shape.rank + i] : number(1);
    shape.dims[shape.rank - 2] = left->dims[left->rank - 1];
    shape.dims[shape.rank - 1] = any_dim();
    return IR_BUILD(m->b, matmul, x, value_shaped(m, shape));
}

/* Its inner values may be used again later, which the fused kernel has to allow for. */
static ir_value *attention(maker *m, ir_value *x)
{
    x = matmul(m, x);
    for (int i = 0; x && i < 3; i++) {
        IR_PUSH(test_ctx->arena, m->values, x);
        x = i == 0 ? binary(m, x) : i == 1 ? IR_BUILD(m->b, softmax, x) : matmul(m, x);
    }
    return x;
}

/* ---- Graphs ---- */

static void add_step(maker *m)
{
    static ir_value *(*const steps[])(maker *, ir_value *) = {
        unary,     unary,   binary,  binary,        binary,        binary,
        choice,    permute, permute, permute,       reshape,       reshape,
        slice,     slice,   expand,  cat,           cat,           reduce,
        reduce,    linear,  matmul,  normalize,     along_an_axis, through_integers,
        attention, pad,     look_up, through_codes, convolve,      convolve};
    ir_value *x = any_value(m);
    ir_value *y = ir_shape_of(x)->rank ? PICK(steps)(m, x) : binary(m, x);
    m->b->status = QCC_OK; /* A step that makes no sense is left out. */
    if (y && y != x && ir_shape_of(y)->rank <= MOST_RANK)
        IR_PUSH(test_ctx->arena, m->values, y);
}

static ir_module *random_module(void)
{
    ir_module *module = ir_module_new(test_ctx, NULL, "random");
    maker m = {{ir_add_method(module, "forward")->graph}, &m.builder};
    ir_shape all_symbols = {RT_COUNT(symbols)}, shape = {1 + test_random(MOST_RANK)};
    for (int i = 0; i < all_symbols.rank; i++)
        all_symbols.dims[i] = ir_dim_symbol(test_ctx, symbols[i]);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = any_dim();
    IR_PUSH(test_ctx->arena, m.values, new_input(&m, all_symbols));
    IR_PUSH(test_ctx->arena, m.values, new_input(&m, shape));
    for (int steps = 2 + test_random(14); steps > 0; steps--)
        add_step(&m);

    ir_value *results[4] = {m.values.items[m.values.count - 1]};
    int count = 1 + test_random(RT_COUNT(results));
    for (int i = 1; i < count; i++)
        results[i] = m.values.items[test_random(m.values.count)];
    ir_return(m.b, (ir_values){count, results});
    ir_remove_dead_nodes(m.b->graph);
    return module;
}

/* Sizes for the symbols, under which no value is too large to be quick. */
static ir_table choose_sizes(const ir_graph *graph, bool may_be_empty)
{
    static const int sizes[] = {1, 2, 3, 5, 7, 16, 19, 33};
    ir_table chosen = {test_ctx->arena};
    for (int choices = RT_COUNT(sizes);; choices--) {
        for (int i = 0; i < RT_COUNT(symbols); i++)
            *ir_pointer_place(&chosen, ir_dim_symbol(test_ctx, symbols[i])) =
                (void *)number(may_be_empty && test_random(2) ? 0 : sizes[test_random(choices)]);
        int64_t largest = 0;
        IR_EACH_NODE (n, graph)
            for (int i = 0; i < n->arg_count; i++) {
                ir_dim count = ir_shape_count(test_ctx, ir_arg_shape(n, i));
                largest = rt_max(largest, ir_dim_substitute(test_ctx, count, &chosen)->constant);
            }
        if (largest < 50000 || choices == 1)
            return chosen;
    }
}

START_TEST(all_engines_agree)
{
    test_seed((uint64_t)_i);
    test_trial *trial = test_trial_of(random_module());
    test_add_build(trial, NULL, 0);
    test_add_build(trial, NULL, 2)->first = _i % 2 ? pass_prepare : NULL;
    const ir_graph *graph = trial->reference->methods.items[0]->graph;
    rt_tensor **inputs = IR_ARRAY(test_ctx->arena, rt_tensor *, graph->params.count);
    for (int run = 1; run <= RUNS; run++) {
        ir_table sizes = choose_sizes(graph, run == RUNS);
        for (int i = 1; i < graph->params.count; i++)
            inputs[i - 1] = sample_of(QCC_F32, ir_shape_of(graph->params.items[i]), &sizes);
        ASSERT_OK(test_compare(trial, inputs));
    }
}
END_TEST

Suite *test_suite(void)
{
    char *range = getenv("QCC_GRAPHS");
    int first = range ? (int)strtol(range, &range, 10) : 0;
    int end = range && *range ? (int)strtol(range + 1, NULL, 10) : first + USUAL_GRAPHS;
    Suite *suite = suite_create("random graphs");
    tcase_add_loop_test(test_scratch_case(suite, "graphs"), all_engines_agree, first, end);
    return suite;
}
