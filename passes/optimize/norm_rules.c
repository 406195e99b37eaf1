/* Rules that find softmax, RMS norm and layer norm where they were written out. A layer norm is
 * gathered in steps: the RMS norm at its core, the centring, the weight, the bias. */
#include "passes/optimize/algebra.h"
#include "passes/rewrite.h"

/* The axis along which `value` is the reduction `op` of `x`, kept as size 1; else -1. */
static int reduced_axis(const ir_value *value, const ir_op *op, const ir_value *x)
{
    const ir_node *view = ir_producer(value, &ir_op_reshape);
    const ir_node *n = ir_producer(view ? ir_arg(view, 0) : value, op);
    if (!n || !x || ir_arg(n, 0) != x)
        return -1;
    ir_shape kept = *ir_shape_of(x);
    const ir_attr *axes = ir_attr_of(n, "axes");
    if ((axes->count ? axes->count : kept.rank) != 1)
        return -1;
    int axis = axes->count ? (int)axes->ints[0] : 0;
    kept.dims[axis] = ir_dim_const(n->graph->ctx, 1);
    return ir_same_shape(&kept, ir_shape_of(value)) ? axis : -1;
}

/* The x of a `value` that is x - op(x) along `axis`; else NULL. */
static ir_value *before_shift(const ir_value *value, const ir_op *op, int axis)
{
    const ir_node *n = ir_producer(value, &ir_op_sub);
    return n && axis >= 0 && reduced_axis(ir_arg(n, 1), op, ir_arg(n, 0)) == axis ? ir_arg(n, 0)
                                                                                  : NULL;
}

static int last_axis(const ir_value *value)
{
    return ir_shape_of(value)->rank - 1;
}

static bool keeps_type(const ir_node *n, const ir_value *x)
{
    return ir_same_storage(ir_result(n, 0)->type, x->type);
}

/* ---- Softmax ---- */

static ir_value *make_softmax(pass_rewriter *rw, ir_node *n)
{
    pass_product p = pass_read_product(ir_result(n, 0));
    if (p.count != 2 || p.coefficient != 1 || p.factors[0].divides == p.factors[1].divides)
        return NULL;
    int top = p.factors[0].divides;
    const ir_value *powers = p.factors[top].value;
    int axis = reduced_axis(p.factors[1 - top].value, &ir_op_sum, powers);
    if (axis < 0 || !ir_producer(powers, &ir_op_exp) || !keeps_type(n, powers))
        return NULL;
    ir_value *shifted = ir_arg(powers->node, 0), *x = before_shift(shifted, &ir_op_amax, axis);
    return ir_build(rw->b, &ir_op_softmax, IR_ARGS(x ? x : shifted),
                    IR_ATTRS(IR_INT("axis", axis)));
}

/* ---- Norms ---- */

/* weight * rows / sqrt(mean(rows * rows) + eps), or some of its factors. */
typedef struct norm {
    ir_value *rows;
    double eps;
    ir_value *weight; /* May be NULL. */
    ir_value *scaled; /* The factor beside the root and the weight; may be NULL. */
} norm;

/* Whether the factor is 1 / sqrt(mean(rows * rows) + eps). */
static bool read_root(pass_factor factor, norm *out)
{
    const ir_node *root = ir_producer(factor.value, factor.divides ? &ir_op_sqrt : &ir_op_rsqrt);
    ir_value *variance = NULL;
    pass_polynomial p;
    if (!root || !pass_read_polynomial(ir_arg(root, 0), &variance, &p) || p.terms[1] != 1 ||
        p.terms[2] != 0 || p.terms[3] != 0)
        return false;
    const ir_node *view = ir_producer(variance, &ir_op_reshape);
    const ir_node *mean = ir_producer(view ? ir_arg(view, 0) : variance, &ir_op_mean);
    const ir_node *square = mean ? ir_producer(ir_arg(mean, 0), &ir_op_mul) : NULL;
    if (!square || ir_arg(square, 0) != ir_arg(square, 1))
        return false;
    out->rows = ir_arg(square, 0);
    out->eps = p.terms[0];
    int axis = reduced_axis(variance, &ir_op_mean, ir_arg(mean, 0));
    return axis >= 0 && axis == last_axis(out->rows);
}

static bool read_norm(ir_value *value, norm *out)
{
    pass_product p = pass_read_product(value);
    int roots = 0;
    *out = (norm){0};
    for (int i = 0; i < p.count; i++) {
        ir_value **place = ir_constant_of(p.factors[i].value) ? &out->weight : &out->scaled;
        if (read_root(p.factors[i], out))
            roots++;
        else if (p.factors[i].divides || *place)
            return false;
        else
            *place = p.factors[i].value;
    }
    return roots == 1 && p.coefficient == 1;
}

static ir_value *build_norm(ir_builder *b, const ir_op *op, ir_values args, double eps)
{
    return ir_build(b, op, args, IR_ATTRS(IR_FLOAT("eps", (float)eps)));
}

static ir_value *make_rms_norm(pass_rewriter *rw, ir_node *n)
{
    norm m;
    if (!read_norm(ir_result(n, 0), &m) || m.scaled != m.rows || !keeps_type(n, m.rows))
        return NULL;
    return build_norm(rw->b, &ir_op_rms_norm, IR_ARGS(m.rows, m.weight), m.eps);
}

static ir_value *take_centring(pass_rewriter *rw, ir_node *n)
{
    ir_value *x = before_shift(ir_arg(n, 0), &ir_op_mean, last_axis(ir_arg(n, 0)));
    if (!x)
        return NULL;
    return build_norm(rw->b, &ir_op_layer_norm, IR_ARGS(x, ir_arg(n, 1)),
                      ir_attr_of(n, "eps")->real);
}

/* A constant factor becomes the weight; after that, a constant term becomes the bias. */
static ir_value *take_constant(pass_rewriter *rw, ir_node *n)
{
    int position = n->op == &ir_op_mul ? 1 : 2;
    for (int i = 0; i < 2; i++) {
        const ir_value *y = ir_arg(n, i);
        bool is_norm = ir_producer(y, &ir_op_layer_norm) || ir_producer(y, &ir_op_rms_norm);
        if (!is_norm || y->node->arg_count != position || !ir_operand_at(y->node->op, position) ||
            !ir_constant_of(ir_arg(n, 1 - i)) || !ir_only_user(y) || !keeps_type(n, y))
            continue;
        ir_value *args[] = {ir_arg(y->node, 0), ir_arg(y->node, 1), NULL};
        args[position] = ir_arg(n, 1 - i);
        return ir_result(ir_build_like(rw->b, y->node, (ir_values){position + 1, args}, NULL), 0);
    }
    return NULL;
}

/* The other factor, if `value` is sign * factor * other; else NULL. */
static ir_value *cofactor(ir_value *value, double sign, const ir_value *factor)
{
    pass_product p = pass_read_product(value);
    if (p.count != 2 || p.coefficient != sign || p.factors[0].divides || p.factors[1].divides)
        return NULL;
    for (int i = 0; i < 2; i++)
        if (p.factors[i].value == factor)
            return p.factors[1 - i].value;
    return NULL;
}

/* The bias, if `value` is bias - mean(x) * factor; else NULL. */
static ir_value *bias_of_shift(const ir_value *value, const ir_value *x, const ir_value *factor)
{
    const ir_node *n = value->node;
    int choices = ir_producer(value, &ir_op_add) ? 2 : ir_producer(value, &ir_op_sub) != NULL;
    for (int i = 0; i < choices; i++) {
        const ir_value *mean = cofactor(ir_arg(n, 1 - i), n->op == &ir_op_add ? -1 : 1, factor);
        if (ir_constant_of(ir_arg(n, i)) && reduced_axis(mean, &ir_op_mean, x) == last_axis(x))
            return ir_arg(n, i);
    }
    return NULL;
}

/* TensorFlow multiplies it out: x * factor + (bias - mean * factor). */
static ir_value *make_distributed_norm(pass_rewriter *rw, ir_node *n)
{
    for (int i = 0; i < 4; i++) {
        const ir_node *product = ir_producer(ir_arg(n, i / 2), &ir_op_mul);
        ir_value *x = product ? ir_arg(product, i % 2) : NULL;
        ir_value *factor = product ? ir_arg(product, 1 - i % 2) : NULL;
        norm m;
        if (!x || !keeps_type(n, x) || !read_norm(factor, &m) || m.scaled || !m.weight ||
            before_shift(m.rows, &ir_op_mean, last_axis(x)) != x)
            continue;
        ir_value *bias = bias_of_shift(ir_arg(n, 1 - i / 2), x, factor);
        if (bias)
            return build_norm(rw->b, &ir_op_layer_norm, IR_ARGS(x, m.weight, bias), m.eps);
    }
    return NULL;
}

const pass_rule pass_norm_rules[] = {
    {&ir_op_div, make_softmax},  {&ir_op_mul, make_softmax},          {&ir_op_div, make_rms_norm},
    {&ir_op_mul, make_rms_norm}, {&ir_op_rms_norm, take_centring},    {&ir_op_mul, take_constant},
    {&ir_op_add, take_constant}, {&ir_op_add, make_distributed_norm}, {0},
};
