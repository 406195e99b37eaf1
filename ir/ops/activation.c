/* Activations and transcendental functions. All keep NaN. */
#include "ir/math.h"
#include "ir/ops/elementwise.h"

static ir_term clamp(ir_formula *f, const ir_term *x)
{
    return ir_binary(f, IR_MIN, x[2], ir_binary(f, IR_MAX, x[1], x[0]));
}

IR_UNARY_OP(relu, IR_NUMBERS, "max(x, 0).", ir_binary(f, IR_MAX, ir_number(f, x[0], 0), x[0]));
IR_ELEMENTWISE_OP(clamp, "min(max(x, low), high).", ir_infer_elementwise, 0, clamp(f, x),
                  {"x", IR_NUMBERS}, {"low", IR_NUMBERS, IR_SAME}, {"high", IR_NUMBERS, IR_SAME});
IR_UNARY_OP(exp, IR_F32, "e to the power x.", ir_exp(f, x[0]));
IR_UNARY_OP(sigmoid, IR_F32, "1 / (1 + exp(-x)).", ir_sigmoid(f, x[0]));
