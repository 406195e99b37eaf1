/* The 16-bit floats. Models compute in f32, so these exist only as a rounding. */
#include "ir/ops/half.h"

#include "ir/ops/elementwise.h"

#include <math.h>

static const char *const names[] = {[IR_F16] = "f16", [IR_BF16] = "bf16", NULL};

static const struct {
    double least_normal, greatest;
    double step; /* Between neighbours from 1 to 2. */
} formats[] = {
    [IR_F16] = {.least_normal = 0x1p-14, .greatest = 0x1.ffcp15, .step = 0x1p-10},
    [IR_BF16] = {.least_normal = 0x1p-126, .greatest = 0x1.fep127, .step = 0x1p-7},
};

static qcc_status infer_round_to_half(ir_node *n)
{
    return ir_yield_tensor(n, QCC_F32, *ir_arg_shape(n, 0));
}

/* Adding a number whose last f64 digit is worth one step of the format, and taking it away again,
 * rounds to that step. */
static ir_term round_to_half(ir_formula *f, const ir_value *y, const ir_term *x)
{
    int64_t format = ir_int_attr(y->node, "format");
    ir_term wide = ir_convert(f, x[0], QCC_F64), size = ir_unary(f, IR_ABS, wide);
    ir_term ranged = ir_clamp(f, size, formats[format].least_normal, formats[format].greatest);
    ir_term binade = ir_bitcast(f, ir_with(f, IR_AND, ir_bitcast(f, ranged), -0x1p52));
    ir_term shifter = ir_with(f, IR_MUL, binade, formats[format].step * 0x1p52);
    size = ir_binary(f, IR_SUB, ir_binary(f, IR_ADD, size, shifter), shifter);
    ir_term overflows = ir_binary(f, IR_LESS, ir_number(f, size, formats[format].greatest), size);
    size = ir_select(f, overflows, ir_number(f, size, INFINITY), size);
    ir_term sign = ir_with(f, IR_AND, ir_bitcast(f, wide), -0x1p63);
    return ir_convert(f, ir_bitcast(f, ir_binary(f, IR_OR, ir_bitcast(f, size), sign)), QCC_F32);
}

const ir_op ir_op_round_to_half = {
    .name = "round_to_half",
    .doc = "The nearest 16-bit float, as f32. Ties go to even, and what is too large becomes "
           "infinite.",
    .operands = {{"x", IR_FLOATS}},
    .attrs = {{"format", IR_ATTR_CHOICE, .choices = names}},
    .traits = IR_ELEMENTWISE,
    .role = IR_ACTIVATION,
    .infer = infer_round_to_half,
    .formula = round_to_half,
};
