/* The elementwise ops whose formulas are longer than ONNX's way of saying them. */
#include "frontend/onnx/export/rules.h"
#include "frontend/onnx/model.h"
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
    {0},
};
