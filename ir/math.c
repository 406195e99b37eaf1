#include "ir/math.h"

#include <math.h>

ir_term ir_exp(ir_formula *f, ir_term x)
{
    /* exp(x) = 2^(n - 1) * 2 exp(r), with n = round(x / ln 2). Halving the power lets n reach 128,
     * and makes it zero at the low end of the clamp. */
    static const double twice_exp[] = {
        0x1.6a244cp-9, 0x1.1239d4p-6, 0x1.5558f2p-4, 0x1.555492p-2, 0x1.fffffcp-1, 2, 2};
    const double ln2_high = 0x1.62e4p-1, ln2_low = M_LN2 - ln2_high;
    /* Adding this rounds to an integer, and leaves the biased exponent in the low bits. */
    const double shifter = 0x1.8p23 + 126;
    x = ir_clamp(f, x, -87.3, 88.8);
    ir_term log2e = ir_number(f, x, M_LOG2E);
    ir_term shifted = ir_fma(f, x, log2e, ir_number(f, x, shifter));
    ir_term n = ir_with(f, IR_SUB, shifted, shifter);
    ir_term r = ir_fma(f, n, ir_number(f, x, -ln2_high), x);
    r = ir_fma(f, n, ir_number(f, x, -ln2_low), r);
    ir_term power = ir_bitcast(f, ir_with(f, IR_SHIFT_LEFT, ir_bitcast(f, shifted), 23));
    return ir_binary(f, IR_MUL, ir_polynomial(f, r, twice_exp, RT_COUNT(twice_exp)), power);
}

ir_term ir_sigmoid(ir_formula *f, ir_term x)
{
    ir_term denominator = ir_with(f, IR_ADD, ir_exp(f, ir_unary(f, IR_NEG, x)), 1);
    return ir_binary(f, IR_DIV, ir_number(f, x, 1), denominator);
}
