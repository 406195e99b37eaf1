#include "passes/optimize/algebra.h"

/* How many ops deep to read an expression. A limit keeps each match in constant time. */
enum { MOST_DEPTH = 7 };

bool pass_read_number(const ir_value *value, double *out)
{
    const rt_tensor *tensor = ir_peek_constant(value);
    if (!tensor || tensor->dtype != QCC_F32 || tensor->count != 1)
        return false;
    *out = rt_get_real(tensor, 0);
    return true;
}

static const ir_op *op_of(const ir_value *value)
{
    return value->node && value->type->dtype == QCC_F32 ? value->node->op : NULL;
}

/* ---- Products ---- */

static bool multiply_by(pass_product *p, ir_value *value, bool divides, int depth)
{
    double number;
    if (pass_read_number(value, &number)) {
        p->coefficient *= divides ? 1 / number : number;
        return true;
    }
    bool opens = depth == 0 || (depth < MOST_DEPTH && ir_only_user(value));
    const ir_op *op = opens ? op_of(value) : NULL;
    const ir_node *n = value->node;
    if (op == &ir_op_mul || op == &ir_op_div)
        return multiply_by(p, ir_arg(n, 0), divides, depth + 1) &&
               multiply_by(p, ir_arg(n, 1), divides != (op == &ir_op_div), depth + 1);
    if (op == &ir_op_reciprocal)
        return multiply_by(p, ir_arg(n, 0), !divides, depth + 1);
    if (op == &ir_op_neg) {
        p->coefficient = -p->coefficient;
        return multiply_by(p, ir_arg(n, 0), divides, depth + 1);
    }
    if (p->count == PASS_MOST_FACTORS)
        return false;
    p->factors[p->count++] = (pass_factor){value, divides};
    return true;
}

pass_product pass_read_product(ir_value *value)
{
    pass_product product = {1};
    return multiply_by(&product, value, false, 0) ? product : (pass_product){0};
}

/* ---- Polynomials ---- */

static bool multiply(const pass_polynomial *a, const pass_polynomial *b, pass_polynomial *out)
{
    for (int i = 0; i < PASS_MOST_TERMS; i++) {
        for (int j = 0; j < PASS_MOST_TERMS; j++) {
            double term = a->terms[i] * b->terms[j];
            if (i + j < PASS_MOST_TERMS)
                out->terms[i + j] += term;
            else if (term != 0)
                return false;
        }
    }
    return true;
}

static bool combine(const ir_node *n, pass_polynomial a, pass_polynomial b, pass_polynomial *out)
{
    double divisor;
    if (n->op == &ir_op_mul)
        return multiply(&a, &b, out);
    if (n->op == &ir_op_neg)
        return multiply(&a, &(pass_polynomial){{-1}}, out);
    if (n->op == &ir_op_div)
        return pass_read_number(ir_arg(n, 1), &divisor) &&
               multiply(&a, &(pass_polynomial){{1 / divisor}}, out);
    for (int i = 0; i < PASS_MOST_TERMS; i++)
        out->terms[i] = n->op == &ir_op_add ? a.terms[i] + b.terms[i] : a.terms[i] - b.terms[i];
    return true;
}

static bool read_polynomial(ir_value *value, ir_value **variable, int depth, pass_polynomial *out)
{
    *out = (pass_polynomial){0};
    if (pass_read_number(value, &out->terms[0]))
        return true;
    const ir_op *op = value == *variable || depth == MOST_DEPTH ? NULL : op_of(value);
    if (op != &ir_op_add && op != &ir_op_sub && op != &ir_op_mul && op != &ir_op_div &&
        op != &ir_op_neg) {
        *variable = *variable ? *variable : value;
        out->terms[1] = 1;
        return value == *variable;
    }
    pass_polynomial operands[2] = {0};
    for (int i = 0; i < value->node->arg_count; i++)
        if (!read_polynomial(ir_arg(value->node, i), variable, depth + 1, &operands[i]))
            return false;
    return combine(value->node, operands[0], operands[1], out);
}

bool pass_read_polynomial(ir_value *value, ir_value **variable, pass_polynomial *out)
{
    return read_polynomial(value, variable, 0, out);
}
