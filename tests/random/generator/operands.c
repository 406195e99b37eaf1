/* Where a step's operands come from. */
#include "tests/random/generator/maker.h"

enum { LARGEST_INPUT = 2048 };

ir_value *gen_give_up(gen_maker *m)
{
    m->b->status = QCC_BAD_MODEL;
    return NULL;
}

void gen_offer(gen_maker *m, ir_value *value)
{
    if (value)
        IR_PUSH(test_ctx->arena, m->values, value);
}

static bool can_make(const gen_maker *m, const gen_tensor *t)
{
    return m->b->status == QCC_OK && gen_count(&t->shape, &m->model->sizes) <= LARGEST_INPUT;
}

ir_value *gen_input(gen_maker *m, gen_tensor t)
{
    gen_model *model = m->model;
    if (!m->adds_inputs)
        return gen_weight(m, t);
    if (!can_make(m, &t))
        return gen_give_up(m);
    IR_PUSH(test_ctx->arena, model->inputs, t);
    IR_PUSH(test_ctx->arena, model->examples, gen_sample(&t, &model->sizes, model->wild));
    const char *name = ir_format(test_ctx->arena, "x%d", model->inputs.count);
    return ir_add_param(m->b->graph, ir_tensor_type(test_ctx, t.dtype, t.shape), name);
}

ir_value *gen_weight(gen_maker *m, gen_tensor t)
{
    if (!can_make(m, &t) || !ir_shape_is_static(&t.shape))
        return gen_give_up(m);
    rt_tensor *tensor = gen_sample(&t, &m->model->sizes, m->model->wild && gen_one_in(2));
    if (!gen_one_in(4))
        return ir_constant(m->b, tensor);
    ir_module *module = m->method->owner;
    const char *name = ir_format(test_ctx->arena, "w%d", module->attributes.count);
    ir_add_attribute(module, name, ir_type_of_tensor(test_ctx, tensor), tensor);
    return ir_get_attr(m->b, m->b->graph->params.items[0], name);
}

/* Recent values are likelier, which makes chains. */
static ir_value *any_value(const gen_maker *m)
{
    int reach = gen_one_in(3) ? m->values.count : (int)rt_min(m->values.count, 2);
    return m->values.items[m->values.count - 1 - test_random(reach)];
}

static bool is_tensor_of(const ir_value *value, unsigned accepts)
{
    return value->type->kind == IR_TENSOR && accepts & 1U << value->type->dtype;
}

ir_value *gen_operand(gen_maker *m, gen_tensor t)
{
    for (int tries = 0; t.content == GEN_ANY && tries < 3; tries++) {
        ir_value *value = any_value(m);
        if (is_tensor_of(value, 1U << t.dtype) && ir_same_shape(ir_shape_of(value), &t.shape))
            return value;
    }
    return ir_shape_is_static(&t.shape) && !gen_one_in(4) ? gen_weight(m, t) : gen_input(m, t);
}

ir_value *gen_recent(gen_maker *m, unsigned accepts)
{
    ir_value *value = any_value(m);
    for (int tries = 0; tries < 2 && !is_tensor_of(value, accepts); tries++)
        value = any_value(m);
    if (is_tensor_of(value, accepts))
        return value;
    qcc_dtype dtype = gen_dtype(accepts);
    /* A plain cast of small floats would give hardly any codes. */
    if (value->type->dtype == QCC_F32 && dtype != QCC_BOOL)
        value = IR_BUILD(m->b, mul, value, ir_scalar(m->b, QCC_F32, 60));
    return ir_cast(m->b, value, dtype);
}

ir_shape gen_broadcast_shape(const ir_shape *full)
{
    ir_shape shape = {gen_one_in(2) ? full->rank : test_random(full->rank + 1)};
    for (int i = 0; i < shape.rank; i++) {
        ir_dim dim = full->dims[full->rank - shape.rank + i];
        shape.dims[i] = gen_one_in(4) ? gen_number(1) : dim;
        /* A symbol may turn out to be 1, or the same. */
        if (gen_one_in(ir_dim_is(dim, 1) ? 4 : 30))
            shape.dims[i] = gen_dim();
    }
    return shape;
}

static bool broadcast_together(const ir_shape *a, const ir_shape *b)
{
    for (int i = 1; i <= a->rank && i <= b->rank; i++) {
        ir_dim left = a->dims[a->rank - i], right = b->dims[b->rank - i];
        if (left != right && !ir_dim_is(left, 1) && !ir_dim_is(right, 1))
            return false;
    }
    return true;
}

ir_value *gen_partner(gen_maker *m, const ir_value *x)
{
    if (!x)
        return NULL;
    for (int tries = 0; tries < 3; tries++) {
        ir_value *value = any_value(m);
        if ((value != x || gen_one_in(8)) && is_tensor_of(value, 1U << x->type->dtype) &&
            broadcast_together(ir_shape_of(value), ir_shape_of(x)))
            return value;
    }
    /* Rewrites look out for these. */
    if (gen_one_in(6))
        return ir_scalar(m->b, x->type->dtype, GEN_ONE_OF(double, 0, 1, 1, 2, 3, 0.5, -0.5, -1));
    return gen_operand(m, (gen_tensor){x->type->dtype, gen_broadcast_shape(ir_shape_of(x))});
}

ir_value *gen_with_rank(gen_maker *m, ir_value *x, int rank)
{
    if (!x)
        return NULL;
    ir_shape shape = *ir_shape_of(x);
    while (shape.rank > rank) {
        int axis = test_random(--shape.rank);
        shape.dims[axis] = ir_dim_mul(test_ctx, shape.dims[axis], shape.dims[axis + 1]);
        for (int i = axis + 1; i < shape.rank; i++)
            shape.dims[i] = shape.dims[i + 1];
    }
    while (shape.rank < rank) {
        int axis = test_random(shape.rank + 1);
        for (int i = shape.rank++; i > axis; i--)
            shape.dims[i] = shape.dims[i - 1];
        ir_dim two = gen_number(2), *next = &shape.dims[axis + 1];
        bool splits = axis + 1 < shape.rank && ir_dim_is(ir_dim_mod(test_ctx, *next, two), 0);
        shape.dims[axis] = splits ? two : gen_number(1);
        if (splits)
            *next = ir_dim_div(test_ctx, *next, two);
    }
    return ir_reshape(m->b, x, shape);
}
