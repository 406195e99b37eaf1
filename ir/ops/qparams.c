/* Choosing and checking scales and zero points. */
#include "ir/formula/formula.h"
#include "ir/infer.h"
#include "ir/ops/quantize.h"

#include <float.h>
#include <math.h>

typedef struct qparams {
    ir_term scale, zero_point; /* Both float; the zero point is in range. */
} qparams;

/* A range that includes 0, and the codes that must cover it. */
typedef struct range {
    ir_term low, high;
    double first_code, last_code;
} range;

qcc_status ir_expect_code_type(ir_node *n)
{
    qcc_dtype dtype = (qcc_dtype)ir_int_attr(n, "dtype");
    if (dtype == QCC_I8 || dtype == QCC_U8)
        return QCC_OK;
    return ir_invalid(n, "expected i8 or u8 for 'dtype', found %s", rt_dtype_name(dtype));
}

/* NaN becomes the first code. */
static ir_term nearest_code(ir_formula *f, const range *r, ir_term code)
{
    code = ir_with(f, IR_MIN, ir_with(f, IR_MAX, code, r->first_code), r->last_code);
    return ir_unary(f, IR_ROUND, code);
}

static ir_term step_size(ir_formula *f, const range *r)
{
    return ir_with(f, IR_DIV, ir_binary(f, IR_SUB, r->high, r->low), r->last_code - r->first_code);
}

static ir_term code_of_zero(ir_formula *f, const range *r, ir_term scale)
{
    ir_term steps = ir_unary(f, IR_ROUND, ir_binary(f, IR_DIV, r->low, scale));
    return nearest_code(f, r, ir_binary(f, IR_SUB, ir_number(f, steps, r->first_code), steps));
}

static qparams affine(ir_formula *f, const range *r)
{
    ir_term scale = ir_with(f, IR_MAX, step_size(f, r), FLT_EPSILON);
    return (qparams){scale, code_of_zero(f, r, scale)};
}

static qparams symmetric(ir_formula *f, const range *r)
{
    ir_term reach = ir_binary(f, IR_MAX, ir_unary(f, IR_NEG, r->low), r->high);
    ir_term scale = ir_with(f, IR_DIV, reach, (r->last_code - r->first_code) / 2);
    scale = ir_with(f, IR_MAX, scale, FLT_EPSILON);
    return (qparams){scale, ir_real(f, QCC_F32, (r->first_code + r->last_code + 1) / 2)};
}

static qparams span(ir_formula *f, const range *r)
{
    ir_term scale = step_size(f, r), one = ir_real(f, QCC_F32, 1);
    scale = ir_select(f, ir_with(f, IR_LESS, scale, FLT_MIN), one, scale);
    return (qparams){scale, code_of_zero(f, r, scale)};
}

/* In f64, with a floor under the scale that stretches the range to match. */
static qparams fbgemm(ir_formula *f, const range *narrow)
{
    range r = *narrow;
    r.low = ir_convert(f, r.low, QCC_F64);
    r.high = ir_convert(f, r.high, QCC_F64);
    ir_term scale = step_size(f, &r), one = ir_real(f, QCC_F32, 1);
    ir_term inverse = ir_binary(f, IR_DIV, one, ir_convert(f, scale, QCC_F32));
    ir_term vanishes = ir_with(f, IR_EQUAL, inverse, INFINITY);
    scale = ir_select(f, vanishes, ir_real(f, QCC_F64, 0.1), scale);

    ir_term least = ir_real(f, QCC_F32, 6.1e-5), wide_least = ir_convert(f, least, QCC_F64);
    ir_term small = ir_binary(f, IR_LESS, scale, wide_least);
    ir_term stretch = ir_binary(f, IR_DIV, least, ir_convert(f, scale, QCC_F32));
    ir_term stretched = ir_convert(f, ir_binary(f, IR_MUL, narrow->low, stretch), QCC_F64);
    r.low = ir_select(f, small, stretched, r.low);
    scale = ir_select(f, small, wide_least, scale);
    ir_term zero_point = code_of_zero(f, &r, scale);
    scale = ir_convert(f, scale, QCC_F32);
    return (qparams){scale, ir_convert(f, zero_point, QCC_F32)};
}

static ir_term is_finite(ir_formula *f, ir_term x)
{
    return ir_with(f, IR_LESS, ir_unary(f, IR_ABS, x), INFINITY);
}

static ir_term choose_qparams(ir_formula *f, const ir_value *y, const ir_term *x)
{
    static qparams (*const rules[])(ir_formula *, const range *) = {
        [IR_AFFINE] = affine, [IR_SYMMETRIC] = symmetric, [IR_SPAN] = span, [IR_FBGEMM] = fbgemm};
    qcc_dtype dtype = (qcc_dtype)ir_int_attr(y->node, "dtype");
    int64_t rule = ir_int_attr(y->node, "rule");
    int64_t divisor = ir_int_attr(y->node, "reduce_range") ? 2 : 1;
    int64_t first = rt_dtype_min(dtype) / divisor, last = rt_dtype_max(dtype) / divisor;
    range r = {.first_code = (double)first, .last_code = (double)last};
    r.low = ir_binary(f, IR_MIN, ir_real(f, QCC_F32, 0), x[0]);
    r.high = ir_binary(f, IR_MAX, ir_real(f, QCC_F32, 0), x[1]);
    qparams q = rules[rule](f, &r);
    if (y->index == 1)
        return ir_unary(f, IR_ROUND_TO_I32, q.zero_point);
    if (rule == IR_SPAN || rule == IR_FBGEMM)
        return q.scale;
    ir_term observed = ir_binary(f, IR_LESS_EQUAL, x[0], x[1]);
    ir_term usable = ir_binary(f, IR_AND, observed, is_finite(f, q.scale));
    return ir_check(f, y, usable, q.scale, q.scale,
                    "cannot choose a scale: the values hold NaN or infinity, or none was observed");
}

static qcc_status infer_choose_qparams(ir_node *n)
{
    RT_TRY(ir_expect_code_type(n));
    if (ir_int_attr(n, "rule") == IR_SYMMETRIC && ir_int_attr(n, "dtype") == QCC_U8 &&
        ir_int_attr(n, "reduce_range"))
        return ir_invalid(n, "a symmetric range of u8 codes cannot be reduced");
    ir_shape shape;
    RT_TRY(ir_broadcast_args(n, &shape));
    RT_TRY(ir_yield_tensor(n, QCC_F32, shape));
    return ir_yield_tensor(n, QCC_I32, shape);
}

static const char *const rule_names[] = {[IR_AFFINE] = "affine",
                                         [IR_SYMMETRIC] = "symmetric",
                                         [IR_SPAN] = "span",
                                         [IR_FBGEMM] = "fbgemm",
                                         NULL};

const ir_op ir_op_choose_qparams = {
    .name = "choose_qparams",
    .doc = "The scale and zero point for values from low to high. The observers' rules, affine and "
           "symmetric, fail on a range that is empty or not finite; the others pass NaN on.",
    .operands = {{"low", IR_F32}, {"high", IR_F32}},
    .attrs = {{"rule", IR_ATTR_CHOICE, .required = true, .choices = rule_names},
              {"dtype", IR_ATTR_DTYPE, .required = true},
              {"reduce_range", IR_ATTR_BOOL}},
    .traits = IR_ELEMENTWISE,
    .infer = infer_choose_qparams,
    .formula = choose_qparams,
};

static qcc_status infer_check_qparams(ir_node *n)
{
    ir_shape shape;
    RT_TRY(ir_expect_code_type(n));
    RT_TRY(ir_broadcast_args(n, &shape));
    return ir_yield_tensor(n, QCC_F32, shape);
}

static ir_term check_qparams(ir_formula *f, const ir_value *y, const ir_term *x)
{
    ir_term zero_point = ir_convert(f, x[1], QCC_I64);
    ir_term code = ir_convert(f, zero_point, (qcc_dtype)ir_int_attr(y->node, "dtype"));
    ir_term fits = ir_binary(f, IR_EQUAL, ir_convert(f, code, QCC_I64), zero_point);
    ir_term scale = ir_check(f, y, fits, x[0], x[0], "expected a zero point that is itself a code");
    ir_term positive = ir_binary(f, IR_LESS, ir_real(f, QCC_F32, 0), scale);
    return ir_check(f, y, ir_binary(f, IR_AND, positive, is_finite(f, scale)), scale, scale,
                    "expected a scale that is finite and above 0");
}

const ir_op ir_op_check_qparams = {
    .name = "check_qparams",
    .doc = "The scale; but an error unless it is finite and positive and the zero point is a code.",
    .operands = {{"scale", IR_F32}, {"zero_point", IR_COMMON_INTEGERS}},
    .attrs = {{"dtype", IR_ATTR_DTYPE, .required = true}},
    .traits = IR_ELEMENTWISE | IR_INTERNAL,
    .infer = infer_check_qparams,
    .formula = check_qparams,
};
