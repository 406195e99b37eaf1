/* The elementwise ops whose formulas are longer than ONNX's way of saying them. */
#include "frontend/onnx/export/rules.h"
#include "frontend/onnx/file/model.h"
#include "ir/ops/half.h"

static export_edge *with_alpha(export_call *c)
{
    return export_with(c, EXPORT_ATTRS(EXPORT_FLOAT("alpha", c->n->attrs[0].real)));
}

static export_edge *hardsigmoid(export_call *c)
{
    return export_with(c, EXPORT_ATTRS(EXPORT_FLOAT("alpha", ir_attr_of(c->n, "alpha")->real),
                                       EXPORT_FLOAT("beta", ir_attr_of(c->n, "beta")->real)));
}

static export_edge *gelu(export_call *c)
{
    const char *approximate = ir_int_attr(c->n, "approximate") ? "tanh" : "none";
    return export_with(c, EXPORT_ATTRS(EXPORT_TEXT("approximate", approximate)));
}

static export_edge *silu(export_call *c)
{
    return EXPORT(c->d, "Mul", c->x[0], EXPORT(c->d, "Sigmoid", c->x[0]));
}

static export_edge *hardtanh(export_call *c)
{
    qcc_dtype dtype = ir_arg_dtype(c->n, 0);
    export_edge *low = export_scalar(c->d, dtype, ir_attr_of(c->n, "min")->real);
    return EXPORT(c->d, "Clip", c->x[0], low,
                  export_scalar(c->d, dtype, ir_attr_of(c->n, "max")->real));
}

static export_edge *clamp(export_call *c)
{
    return ir_arg_shape(c->n, 1)->rank || ir_arg_shape(c->n, 2)->rank ? NULL : export_plain(c);
}

static export_edge *prelu(export_call *c)
{
    bool keeps_shape = ir_same_shape(ir_arg_shape(c->n, 0), ir_shape_of(ir_result(c->n, 0)));
    return keeps_shape ? export_plain(c) : NULL;
}

static export_edge *round_to_half(export_call *c)
{
    int element = ir_int_attr(c->n, "format") == IR_F16 ? ONNX_FLOAT16 : ONNX_BFLOAT16;
    export_edge *half = export_with(c, EXPORT_ATTRS(EXPORT_INT("to", element)));
    return export_one(c->d, "Cast", EXPORT_IN(half), EXPORT_ATTRS(EXPORT_INT("to", ONNX_FLOAT)));
}

/* Opset 20 has no Log1p. What rounding 1 + x loses is put back through the logarithm's slope. */
static export_edge *log_of_one_plus(export_call *c)
{
    export_draft *d = c->d;
    export_edge *one = export_scalar(d, ir_arg_dtype(c->n, 0), 1);
    export_edge *sum = EXPORT(d, "Add", c->x[0], one), *plain = EXPORT(d, "Log", sum);
    export_edge *lost = EXPORT(d, "Sub", c->x[0], EXPORT(d, "Sub", sum, one));
    export_edge *mended = EXPORT(d, "Add", plain, EXPORT(d, "Div", lost, sum));
    return EXPORT(d, "Where", EXPORT(d, "IsNaN", mended), plain, mended);
}

/* Nor Expm1, which is tanh(x / 2) * (exp(x) + 1). */
static export_edge *exp_less_one(export_call *c)
{
    export_draft *d = c->d;
    qcc_dtype dtype = ir_arg_dtype(c->n, 0);
    export_edge *share = EXPORT(d, "Tanh", EXPORT(d, "Mul", c->x[0], export_scalar(d, dtype, 0.5)));
    export_edge *growth = EXPORT(d, "Exp", c->x[0]);
    return EXPORT(d, "Mul", share, EXPORT(d, "Add", growth, export_scalar(d, dtype, 1)));
}

static export_edge *not_equal(export_call *c)
{
    return EXPORT(c->d, "Not", export_plain(c));
}

const export_rule export_elementwise_rules[] = {
    {&ir_op_remainder, export_plain, "Mod", IR_INTEGERS, true},
    {&ir_op_pow, export_plain, "Pow", .widens = true},
    {&ir_op_minimum, export_plain, "Min", IR_FLOATS},
    {&ir_op_maximum, export_plain, "Max", IR_FLOATS},
    {&ir_op_abs, export_plain, "Abs"},
    {&ir_op_sign, export_plain, "Sign"},
    {&ir_op_reciprocal, export_plain, "Reciprocal"},
    {&ir_op_round_to_half, round_to_half, "Cast"},
    {&ir_op_ne, not_equal, "Equal", .widens = true},
    {&ir_op_isnan, export_plain, "IsNaN"},
    {&ir_op_isinf, export_plain, "IsInf"},
    {&ir_op_logical_not, export_plain, "Not"},
    {&ir_op_relu, export_plain, "Relu", IR_F32},
    {&ir_op_leaky_relu, with_alpha, "LeakyRelu"},
    {&ir_op_prelu, prelu, "PRelu", IR_F32},
    {&ir_op_clamp, clamp, "Clip"},
    {&ir_op_hardtanh, hardtanh},
    {&ir_op_hardsigmoid, hardsigmoid, "HardSigmoid"},
    {&ir_op_hardswish, export_plain, "HardSwish"},
    {&ir_op_exp, export_plain, "Exp"},
    {&ir_op_log, export_plain, "Log"},
    {&ir_op_sin, export_plain, "Sin"},
    {&ir_op_cos, export_plain, "Cos"},
    {&ir_op_erf, export_plain, "Erf"},
    {&ir_op_tanh, export_plain, "Tanh"},
    {&ir_op_sigmoid, export_plain, "Sigmoid"},
    {&ir_op_silu, silu},
    {&ir_op_gelu, gelu, "Gelu"},
    {&ir_op_softplus, export_plain, "Softplus"},
    {&ir_op_elu, with_alpha, "Elu"},
    {&ir_op_log1p, log_of_one_plus},
    {&ir_op_expm1, exp_less_one},
    {&ir_op_sinh, export_plain, "Sinh"},
    {&ir_op_cosh, export_plain, "Cosh"},
    {&ir_op_asinh, export_plain, "Asinh"},
    {&ir_op_acosh, export_plain, "Acosh"},
    {&ir_op_atanh, export_plain, "Atanh"},
    {&ir_op_asin, export_plain, "Asin", IR_F32},
    {&ir_op_acos, export_plain, "Acos", IR_F32},
    {&ir_op_atan, export_plain, "Atan", IR_F32},
    {0},
};
