/* Rules that find activations which were written out. Each is x times a gate, and each gate is
 * offset + scale * f(p(x)) for some function f and polynomial p. */
#include "passes/optimize/algebra.h"
#include "passes/rewrite.h"

#include <math.h>

#define SQRT_2_OVER_PI (M_2_SQRTPI * M_SQRT1_2)

typedef struct gate {
    double offset, scale;
    const ir_node *f;
    pass_polynomial p;
} gate;

/* Constants that were typed with six digits pass. */
static bool is_near(double found, double expected)
{
    const double tolerance = 1e-5;
    return fabs(found - expected) <= tolerance * fabs(expected);
}

/* Whether offset + scale * p is the expected polynomial. */
static bool maps_to(const pass_polynomial *p, double offset, double scale, pass_polynomial expected)
{
    bool near = true;
    for (int i = 0; i < PASS_MOST_TERMS; i++)
        near &= is_near((i ? 0 : offset) + scale * p->terms[i], expected.terms[i]);
    return near;
}

static bool read_gate(ir_value *value, ir_value *x, double coefficient, gate *out)
{
    ir_value *y = NULL;
    pass_polynomial outer;
    if (!pass_read_polynomial(value, &y, &outer) || outer.terms[2] != 0 || outer.terms[3] != 0)
        return false;
    if (!y || !y->node || !y->node->arg_count || !ir_only_user(y) || !ir_only_user(value))
        return false;
    *out = (gate){coefficient * outer.terms[0], coefficient * outer.terms[1], y->node};
    return pass_read_polynomial(ir_arg(y->node, 0), &x, &out->p);
}

/* (1 + f(p(x))) / 2. As f is odd, 1 - f(-p(x)), which is how erfc is exported, does as well. */
static bool is_step(const gate *g, const ir_op *f, pass_polynomial p)
{
    double sign = copysign(1, g->scale);
    return g->f->op == f && is_near(g->offset, 0.5) && is_near(sign * g->scale, 0.5) &&
           maps_to(&g->p, 0, sign, p);
}

static bool is_sigmoid(const gate *g)
{
    return g->f->op == &ir_op_sigmoid && g->offset == 0 && is_near(g->scale, 1) &&
           maps_to(&g->p, 0, 1, (pass_polynomial){{0, 1}});
}

/* The divisor 1 + exp(-x). */
static bool is_inverse_sigmoid(const gate *g)
{
    return g->f->op == &ir_op_exp && is_near(g->offset, 1) && is_near(g->scale, 1) &&
           maps_to(&g->p, 0, 1, (pass_polynomial){{0, -1}});
}

/* x / 6 + 1 / 2, clamped to [0, 1]. */
static bool is_hardsigmoid(const gate *g)
{
    double low = 0, high = 1, alpha = 1, beta = 0;
    if (g->f->op == &ir_op_hardsigmoid) {
        alpha = ir_attr_of(g->f, "alpha")->real;
        beta = ir_attr_of(g->f, "beta")->real;
    } else if (g->f->op == &ir_op_hardtanh) {
        low = ir_attr_of(g->f, "min")->real;
        high = ir_attr_of(g->f, "max")->real;
    } else if (g->f->op != &ir_op_clamp || !pass_read_number(ir_arg(g->f, 1), &low) ||
               !pass_read_number(ir_arg(g->f, 2), &high)) {
        return false;
    }
    return g->scale > 0 && g->offset + g->scale * low == 0 &&
           is_near(g->offset + g->scale * high, 1) &&
           maps_to(&g->p, g->offset + g->scale * beta, g->scale * alpha,
                   (pass_polynomial){{0.5, 1.0 / 6}});
}

static ir_value *build_gated(ir_builder *b, ir_value *x, pass_factor factor, double coefficient)
{
    gate g;
    if (!read_gate(factor.value, x, factor.divides ? 1 / coefficient : coefficient, &g))
        return NULL;
    if (factor.divides)
        return is_inverse_sigmoid(&g) ? IR_BUILD(b, silu, x) : NULL;
    if (is_step(&g, &ir_op_erf, (pass_polynomial){{0, M_SQRT1_2}}))
        return IR_BUILD(b, gelu, x);
    if (is_step(&g, &ir_op_tanh,
                (pass_polynomial){{0, SQRT_2_OVER_PI, 0, SQRT_2_OVER_PI * 0.044715}}))
        return ir_build(b, &ir_op_gelu, IR_ARGS(x), IR_ATTRS(IR_INT("approximate", 1)));
    if (is_sigmoid(&g))
        return IR_BUILD(b, silu, x);
    return is_hardsigmoid(&g) ? IR_BUILD(b, hardswish, x) : NULL;
}

static ir_value *make_activation(pass_rewriter *rw, ir_node *n)
{
    pass_product p = pass_read_product(ir_result(n, 0));
    ir_value *y = NULL;
    for (int i = 0; p.count == 2 && i < 2 && !y; i++) {
        ir_value *x = p.factors[i].value;
        if (!p.factors[i].divides && ir_same_storage(x->type, ir_result(n, 0)->type))
            y = build_gated(rw->b, x, p.factors[1 - i], p.coefficient);
    }
    return y;
}

const pass_rule pass_activation_rules[] = {
    {&ir_op_mul, make_activation},
    {&ir_op_div, make_activation},
    {0},
};
