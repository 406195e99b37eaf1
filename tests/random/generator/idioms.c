/* Patterns that passes look for, which single random nodes would hardly ever form. Each is at times
 * a little off, or has an inner value that is used again, so that a rule must also know when not to
 * fire. */
#include "tests/random/generator/maker.h"

#include <math.h>

#define APPLY_ONE_OF(m, x, ...) gen_apply(m, GEN_ONE_OF(const ir_op *, __VA_ARGS__), x)

static ir_value *shared_at_times(gen_maker *m, ir_value *value)
{
    if (gen_one_in(8))
        gen_offer(m, value);
    return value;
}

static ir_value *with_number(gen_maker *m, const ir_op *op, ir_value *x, double number)
{
    ir_value *y = ir_scalar(m->b, QCC_F32, gen_one_in(12) ? 1.5 * number : number);
    bool swap = gen_one_in(op->traits & IR_COMMUTATIVE ? 2 : 30);
    return shared_at_times(m, ir_build(m->b, op, IR_ARGS(swap ? y : x, swap ? x : y), IR_NO_ATTRS));
}

static ir_value *floats(gen_maker *m, ir_shape shape, gen_content content)
{
    return gen_weight(m, (gen_tensor){QCC_F32, shape, content});
}

static ir_dim last_dim(const ir_value *x)
{
    return ir_last_dim(test_ctx, ir_shape_of(x));
}

/* ---- Functions that are written out ---- */

static ir_value *gate_of(gen_maker *m, ir_value *x)
{
    ir_builder *b = m->b;
    ir_value *y;
    switch (test_random(5)) {
    case 0: y = IR_BUILD(b, erf, with_number(m, &ir_op_div, x, M_SQRT2)); break;
    case 1:
        y = with_number(m, &ir_op_mul, with_number(m, &ir_op_pow, x, 3), 0.044715);
        y = IR_BUILD(b, tanh, with_number(m, &ir_op_mul, IR_BUILD(b, add, x, y), sqrt(M_2_PI)));
        break;
    case 2: return IR_BUILD(b, sigmoid, x);
    case 3: return gen_apply(m, &ir_op_hardsigmoid, x);
    default:
        y = with_number(m, &ir_op_add, x, 3);
        y = ir_build(b, &ir_op_hardtanh, IR_ARGS(y),
                     IR_ATTRS(IR_FLOAT("min", 0), IR_FLOAT("max", 6)));
        return with_number(m, &ir_op_div, y, 6);
    }
    return with_number(m, &ir_op_mul, with_number(m, &ir_op_add, y, 1), 0.5);
}

static ir_value *gated(gen_maker *m, ir_value *x)
{
    return IR_BUILD(m->b, mul, x, gate_of(m, gen_one_in(12) ? gen_partner(m, x) : x));
}

static ir_value *reduced(gen_maker *m, const ir_op *op, ir_value *x, int64_t axis)
{
    axis = gen_one_in(12) ? 0 : axis;
    ir_attrs attrs = IR_ATTRS(IR_INTS("axes", 1, &axis), IR_INT("keepdim", !gen_one_in(12)));
    return shared_at_times(m, ir_build(m->b, op, IR_ARGS(x), attrs));
}

static ir_value *softmax(gen_maker *m, ir_value *x)
{
    int64_t axis = gen_one_in(2) ? -1 : test_random(ir_shape_of(x)->rank);
    if (!gen_one_in(4))
        x = IR_BUILD(m->b, sub, x, reduced(m, &ir_op_amax, x, axis));
    x = shared_at_times(m, IR_BUILD(m->b, exp, x));
    return IR_BUILD(m->b, div, x, reduced(m, &ir_op_sum, x, axis));
}

static ir_value *norm(gen_maker *m, ir_value *x)
{
    ir_builder *b = m->b;
    ir_shape row = GEN_SHAPE(last_dim(x));
    if (gen_one_in(2))
        x = shared_at_times(m, IR_BUILD(b, sub, x, reduced(m, &ir_op_mean, x, -1)));
    ir_value *square = gen_one_in(2) ? IR_BUILD(b, mul, x, x) : with_number(m, &ir_op_pow, x, 2);
    ir_value *variance = with_number(m, &ir_op_add, reduced(m, &ir_op_mean, square, -1), 1e-3);
    x = gen_one_in(2) ? IR_BUILD(b, div, x, IR_BUILD(b, sqrt, variance))
                      : IR_BUILD(b, mul, x, IR_BUILD(b, rsqrt, variance));
    if (ir_shape_is_static(&row) && !gen_one_in(3))
        x = IR_BUILD(b, mul, x, floats(m, row, GEN_ANY));
    return ir_shape_is_static(&row) && gen_one_in(2) ? IR_BUILD(b, add, x, floats(m, row, GEN_ANY))
                                                     : x;
}

/* ---- Codes ---- */

typedef struct qparams {
    qcc_dtype dtype;
    ir_value *scale, *zero_point;
} qparams;

static qparams any_qparams(gen_maker *m, ir_shape shape)
{
    qparams q = {GEN_ONE_OF(qcc_dtype, QCC_U8, QCC_I8), floats(m, shape, GEN_SCALE)};
    q.zero_point = gen_weight(m, (gen_tensor){q.dtype, shape, GEN_ZERO_POINT});
    return q;
}

static ir_value *round_trip(gen_maker *m, ir_value *x, const qparams *q)
{
    ir_attrs attrs = IR_ATTRS(IR_INT("dtype", q->dtype), IR_INT("rounding", test_random(3)));
    x = ir_build(m->b, &ir_op_quantize_per_tensor, IR_ARGS(x, q->scale, q->zero_point), attrs);
    return IR_BUILD(m->b, dequantize, shared_at_times(m, x), q->scale, q->zero_point);
}

static ir_value *through_codes(gen_maker *m, ir_value *x)
{
    qparams q = any_qparams(m, (ir_shape){0});
    return round_trip(m, x, &q);
}

static ir_value *on_codes(gen_maker *m, ir_value *x)
{
    qparams q = any_qparams(m, (ir_shape){0});
    x = round_trip(m, gen_one_in(2) ? gen_with_rank(m, x, 4) : x, &q);
    if (gen_one_in(4)) {
        ir_value *other = gen_partner(m, x);
        other = gen_one_in(2) ? round_trip(m, other, &q) : through_codes(m, other);
        const ir_op *op = GEN_ONE_OF(const ir_op *, &ir_op_add, &ir_op_mul, &ir_op_cat);
        x = ir_build(m->b, op, IR_ARGS(x, other),
                     op == &ir_op_cat ? IR_ATTRS(IR_INT("axis", -1)) : IR_NO_ATTRS);
    } else {
        x = APPLY_ONE_OF(m, x, &ir_op_relu, &ir_op_hardtanh, &ir_op_max_pool2d, &ir_op_avg_pool2d,
                         &ir_op_adaptive_avg_pool2d, &ir_op_mean, &ir_op_pad, &ir_op_resize,
                         &ir_op_permute, &ir_op_slice, &ir_op_index_select, &ir_op_sigmoid);
    }
    return gen_one_in(2) ? round_trip(m, x, &q) : through_codes(m, x);
}

static ir_value *dequantized_weight(gen_maker *m, ir_shape shape)
{
    int axis = gen_one_in(4);
    qparams q = any_qparams(m, gen_one_in(2) ? (ir_shape){0} : GEN_SHAPE(shape.dims[axis]));
    ir_value *codes = gen_weight(m, (gen_tensor){q.dtype, shape});
    return ir_build(m->b, &ir_op_dequantize, IR_ARGS(codes, q.scale, q.zero_point),
                    IR_ATTRS(IR_INT("axis", axis)));
}

/* ---- Layers ---- */

static ir_value *linear(gen_maker *m, ir_value *x)
{
    ir_dim outputs = gen_fixed_dim();
    if (gen_one_in(3))
        return IR_BUILD(m->b, matmul, x, floats(m, GEN_SHAPE(last_dim(x), outputs), GEN_ANY));
    ir_value *weight = floats(m, GEN_SHAPE(outputs, last_dim(x)), GEN_ANY);
    return IR_BUILD(m->b, linear, x, weight,
                    gen_one_in(2) ? floats(m, GEN_SHAPE(outputs), GEN_ANY) : NULL);
}

/* The kind that Winograd's method takes. */
static ir_value *conv3x3(gen_maker *m, ir_value *x)
{
    ir_dim three = gen_number(3), pad = gen_number(!gen_one_in(4)), pads[] = {pad, pad, pad, pad};
    x = gen_with_rank(m, x, 4);
    if (!x)
        return NULL;
    ir_shape shape = GEN_SHAPE(gen_fixed_dim(), ir_shape_of(x)->dims[1], three, three);
    return ir_build(m->b, &ir_op_conv2d, IR_ARGS(x, floats(m, shape, GEN_ANY)),
                    IR_ATTRS(IR_DIMS("pads", 4, pads)));
}

static ir_value *any_conv(gen_maker *m, ir_value *x)
{
    x = gen_with_rank(m, x, 4);
    if (gen_one_in(5)) {
        ir_dim zero = gen_number(0), border[] = {zero, zero, gen_number(1), gen_number(2)};
        x = ir_build(m->b, &ir_op_pad, IR_ARGS(x, ir_scalar(m->b, QCC_F32, gen_one_in(4))),
                     IR_ATTRS(IR_DIMS("before", 4, border), IR_DIMS("after", 4, border),
                              IR_INT("mode", gen_one_in(4) ? 2 : 0)));
    }
    return APPLY_ONE_OF(m, x, &ir_op_conv2d, &ir_op_conv2d, &ir_op_conv_transpose2d);
}

static ir_value *bare_layer(gen_maker *m, ir_value *x)
{
    static ir_value *(*const kinds[])(gen_maker *, ir_value *) = {linear, linear, any_conv,
                                                                  conv3x3};
    return x ? shared_at_times(m, GEN_PICK(kinds)(m, x)) : NULL;
}

static ir_value *activated(gen_maker *m, ir_value *x)
{
    return APPLY_ONE_OF(m, x, &ir_op_relu, &ir_op_relu, &ir_op_relu, &ir_op_hardtanh, &ir_op_gelu,
                        &ir_op_leaky_relu, &ir_op_sigmoid, &ir_op_add, &ir_op_detach);
}

static ir_value *layer(gen_maker *m, ir_value *x)
{
    if (gen_one_in(5))
        x = APPLY_ONE_OF(m, x, &ir_op_layer_norm, &ir_op_rms_norm);
    x = bare_layer(m, x);
    if (gen_one_in(2))
        x = APPLY_ONE_OF(m, x, &ir_op_batch_norm, &ir_op_add, &ir_op_mul, &ir_op_sub, &ir_op_div);
    x = shared_at_times(m, activated(m, x));
    return gen_one_in(3) ? bare_layer(m, x) : x;
}

/* As ONNX files have them: a float layer between a dequantize and a quantize. */
static ir_value *quantized_layer(gen_maker *m, ir_value *x)
{
    x = bare_layer(m, through_codes(m, x));
    if (!x)
        return NULL;
    ir_node *n = x->node;
    m->b->before = n;
    ir_value *weight = dequantized_weight(m, *ir_shape_of(ir_arg(n, 1)));
    m->b->before = NULL;
    if (weight)
        ir_set_arg(n, 1, weight);
    x = gen_one_in(2) ? activated(m, x) : x;
    return gen_one_in(4) ? x : through_codes(m, x);
}

static ir_value *embedding(gen_maker *m, ir_value *x)
{
    ir_dim rows = gen_number(2 + test_random(40));
    ir_value *table = floats(m, GEN_SHAPE(rows, gen_fixed_dim()), GEN_ANY);
    ir_value *tokens = gen_input(m, (gen_tensor){QCC_I64, gen_shape(2), GEN_INDEX, rows});
    x = IR_BUILD(m->b, index_select, table, tokens);
    return gen_one_in(2) ? IR_BUILD(m->b, linear, shared_at_times(m, x), table) : x;
}

static ir_value *attention(gen_maker *m, ir_value *x)
{
    x = gen_one_in(4) ? IR_BUILD(m->b, matmul, x, ir_move_axis(m->b, x, -1, -2))
                      : gen_apply(m, &ir_op_matmul, x);
    x = APPLY_ONE_OF(m, shared_at_times(m, x), &ir_op_add, &ir_op_mul, &ir_op_div);
    x = shared_at_times(m, IR_BUILD(m->b, softmax, shared_at_times(m, x)));
    return gen_apply(m, &ir_op_matmul, x);
}

void gen_idiom(gen_maker *m)
{
    static ir_value *(*const idioms[])(gen_maker *, ir_value *) = {
        gated, softmax, norm,  through_codes,   on_codes,        on_codes,  layer,
        layer, layer,   layer, quantized_layer, quantized_layer, embedding, attention};
    ir_value *x = gen_recent(m, IR_F32);
    if (x && ir_shape_of(x)->rank)
        gen_offer(m, GEN_PICK(idioms)(m, x));
}
