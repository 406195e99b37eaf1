/* The rule that finds the phase of a spectrum. ONNX has no atan2, so PyTorch exports it as
 *
 *     a = atan(y / x);  where(x < 0, where(y > 0, a + pi, a - pi), a)
 *
 * That gives -pi on the negative real axis, where PyTorch gives pi, and NaN at the origin. The
 * first bin of a real signal's spectrum lies on that axis, and silence lies at the origin. A
 * runtime whose Fourier transform is less exact than qcc's misses both by rounding, so such a model
 * works there. For the result of a `dft`, `atan2` is therefore as right, and is what was trained.
 */
#include "passes/optimize/algebra.h"
#include "passes/rewrite.h"

#include <math.h>

/* The views and slices that may lie between a `dft` and a part of its result. */
enum { MOST_MOVES = 8 };

static bool is_part_of_spectrum(const ir_value *value)
{
    const ir_node *n = value->node;
    for (int i = 0; i < MOST_MOVES && n && n->op != &ir_op_cat && ir_has(n, IR_MOVES_DATA); i++)
        n = ir_arg(n, 0)->node;
    return n && n->op == &ir_op_dft;
}

/* Whether `value` is op(x, number). */
static bool is_with(const ir_value *value, const ir_op *op, const ir_value *x, float number)
{
    const ir_node *n = ir_producer(value, op);
    double found;
    return n && ir_arg(n, 0) == x && pass_read_number(ir_arg(n, 1), &found) && found == number;
}

static ir_value *make_phase(pass_rewriter *rw, ir_node *n)
{
    ir_value *angle = ir_arg(n, 2);
    const ir_node *left = ir_producer(ir_arg(n, 1), &ir_op_where);
    const ir_node *arctangent = ir_producer(angle, &ir_op_atan);
    const ir_node *slope = arctangent ? ir_producer(ir_arg(arctangent, 0), &ir_op_div) : NULL;
    if (!left || !slope)
        return NULL;
    ir_value *y = ir_arg(slope, 0), *x = ir_arg(slope, 1);
    bool matches = is_with(ir_arg(n, 0), &ir_op_lt, x, 0) &&
                   is_with(ir_arg(left, 0), &ir_op_gt, y, 0) &&
                   is_with(ir_arg(left, 1), &ir_op_add, angle, (float)M_PI) &&
                   is_with(ir_arg(left, 2), &ir_op_sub, angle, (float)M_PI) &&
                   ir_same_storage(angle->type, ir_result(n, 0)->type);
    return matches && is_part_of_spectrum(y) ? IR_BUILD(rw->b, atan2, y, x) : NULL;
}

const pass_rule pass_phase_rules[] = {
    {&ir_op_where, make_phase},
    {0},
};
