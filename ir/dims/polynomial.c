/* The normal form: sums of products, and their division. */
#include "ir/dims/parts.h"

#include <string.h>

int ir_dim_order(ir_dim a, ir_dim b)
{
    if (a == b || a->op != b->op)
        return (int)a->op - (int)b->op;
    if (a->op == RT_SIZE_CONSTANT)
        return a->constant < b->constant ? -1 : 1;
    if (a->op == RT_SIZE_SYMBOL)
        return strcmp(a->name, b->name);
    return a->a != b->a ? ir_dim_order(a->a, b->a) : ir_dim_order(a->b, b->b);
}

typedef struct term {
    int64_t coefficient;
    int count;
    ir_dim factors[IR_MAX_FACTORS]; /* Atoms, sorted. */
} term;

typedef struct polynomial {
    int count;
    bool overflows;
    term terms[IR_MAX_TERMS]; /* Sorted, with any constant last. */
} polynomial;

static bool multiply_term(term *t, ir_dim dim)
{
    if (dim->op == RT_SIZE_MUL)
        return multiply_term(t, dim->a) && multiply_term(t, dim->b);
    if (dim->op == RT_SIZE_CONSTANT)
        return !dim->overflows &&
               rt_size_apply(RT_SIZE_MUL, t->coefficient, dim->constant, &t->coefficient);
    if (t->count == IR_MAX_FACTORS)
        return false;
    int at = t->count++;
    for (; at > 0 && ir_dim_order(t->factors[at - 1], dim) > 0; at--)
        t->factors[at] = t->factors[at - 1];
    t->factors[at] = dim;
    return true;
}

static int compare_terms(const term *a, const term *b)
{
    if (a->count != b->count)
        return b->count - a->count;
    for (int i = 0; i < a->count; i++)
        if (a->factors[i] != b->factors[i])
            return ir_dim_order(a->factors[i], b->factors[i]);
    return 0;
}

static void add_term(polynomial *p, const term *t)
{
    if (!t->coefficient)
        return;
    int at = p->count; /* Terms mostly come in order. */
    while (at > 0 && compare_terms(&p->terms[at - 1], t) >= 0)
        at--;
    term *place = &p->terms[at];
    if (at < p->count && compare_terms(place, t) == 0) {
        p->overflows |=
            !rt_size_apply(RT_SIZE_ADD, place->coefficient, t->coefficient, &place->coefficient);
    } else if (p->count == IR_MAX_TERMS) {
        p->overflows = true;
    } else {
        memmove(place + 1, place, (size_t)(p->count++ - at) * sizeof *place);
        *place = *t;
    }
}

/* Adds `a * b`, multiplied out. */
static void add_product(polynomial *p, ir_dim a, ir_dim b)
{
    if (a->op == RT_SIZE_ADD) {
        add_product(p, a->a, b);
        add_product(p, a->b, b);
    } else if (b->op == RT_SIZE_ADD) {
        add_product(p, b, a);
    } else {
        term t = {.coefficient = 1};
        p->overflows |= !multiply_term(&t, a) || !multiply_term(&t, b);
        add_term(p, &t);
    }
}

static ir_dim from_term(ir_context *ctx, const term *t)
{
    ir_dim dim = t->coefficient == 1 && t->count ? NULL : ir_dim_const(ctx, t->coefficient);
    for (int i = 0; i < t->count; i++)
        dim = dim ? ir_dim_intern(ctx, RT_SIZE_MUL, dim, t->factors[i]) : t->factors[i];
    return dim;
}

static ir_dim from_polynomial(ir_context *ctx, const polynomial *p)
{
    if (p->overflows)
        return ir_dim_overflow();
    ir_dim sum = NULL;
    for (const term *t = p->terms; t < p->terms + p->count; t++)
        if (t->coefficient)
            sum = sum ? ir_dim_intern(ctx, RT_SIZE_ADD, sum, from_term(ctx, t)) : from_term(ctx, t);
    return sum ? sum : ir_dim_const(ctx, 0);
}

static void clear(polynomial *p)
{
    p->count = 0;
    p->overflows = false;
}

ir_dim ir_dim_multiply_add(ir_context *ctx, ir_dim a, ir_dim b, ir_dim c)
{
    polynomial p;
    clear(&p);
    add_product(&p, a, b);
    add_product(&p, c, ir_dim_const(ctx, 1));
    return from_polynomial(ctx, &p);
}

ir_dim ir_dim_add(ir_context *ctx, ir_dim a, ir_dim b)
{
    return ir_dim_multiply_add(ctx, a, ir_dim_const(ctx, 1), b);
}

ir_dim ir_dim_sub(ir_context *ctx, ir_dim a, ir_dim b)
{
    return ir_dim_multiply_add(ctx, b, ir_dim_const(ctx, -1), a);
}

ir_dim ir_dim_mul(ir_context *ctx, ir_dim a, ir_dim b)
{
    return ir_dim_multiply_add(ctx, a, b, ir_dim_const(ctx, 0));
}

ir_dim ir_dim_affine(ir_context *ctx, ir_dim a, int64_t factor, int64_t offset)
{
    ir_dim scale = ir_dim_const(ctx, factor);
    return ir_dim_multiply_add(ctx, a, scale, ir_dim_const(ctx, offset));
}

ir_dim ir_dim_product(ir_context *ctx, const ir_dim *dims, int count)
{
    ir_dim product = ir_dim_const(ctx, 1);
    for (int i = 0; i < count; i++)
        product = ir_dim_mul(ctx, product, dims[i]);
    return product;
}

/* ---- Division ---- */

static bool divide_term(const term *t, const term *divisor, term *quotient)
{
    if (divisor->coefficient <= 0 || t->coefficient % divisor->coefficient)
        return false;
    *quotient = (term){t->coefficient / divisor->coefficient};
    int matched = 0;
    for (int i = 0; i < t->count; i++) {
        if (matched < divisor->count && t->factors[i] == divisor->factors[matched])
            matched++;
        else
            quotient->factors[quotient->count++] = t->factors[i];
    }
    return matched == divisor->count;
}

/* Splits `a` into `*quotient * b + *rest`, moving as much as it can into the quotient. */
static void split(ir_context *ctx, ir_dim a, ir_dim b, ir_dim *quotient, ir_dim *rest)
{
    polynomial dividend, divisor, whole;
    clear(&dividend);
    clear(&divisor);
    clear(&whole);
    add_product(&dividend, a, ir_dim_const(ctx, 1));
    add_product(&divisor, b, ir_dim_const(ctx, 1));
    for (int i = 0; i < dividend.count; i++) {
        term t = dividend.terms[i], part;
        if (t.count == 0 && ir_dim_is_const(b) && b->constant > 0) {
            part = t;
            rt_size_apply(RT_SIZE_DIV, t.coefficient, b->constant, &part.coefficient);
            add_term(&whole, &part);
        } else if (divide_term(&t, &divisor.terms[0], &part)) {
            add_term(&whole, &part);
        }
    }
    *quotient = from_polynomial(ctx, &whole);
    *rest = ir_dim_sub(ctx, a, ir_dim_mul(ctx, *quotient, b));
    if (!ir_dim_is_const(b) && !ir_dim_is(*rest, 0)) {
        *quotient = ir_dim_const(ctx, 0);
        *rest = a;
    }
}

/* (x / m + c) / n is (x + c * m) / (m * n), which keeps a chain of strides flat. */
static ir_dim divide_again(ir_context *ctx, ir_dim a, ir_dim n)
{
    bool offset = a->op == RT_SIZE_ADD && ir_dim_is_const(a->b);
    ir_dim inner = offset ? a->a : a;
    if (inner->op != RT_SIZE_DIV || !ir_dim_is_const(inner->b) || inner->b->constant <= 0)
        return ir_dim_intern(ctx, RT_SIZE_DIV, a, n);
    ir_dim dividend = offset ? ir_dim_multiply_add(ctx, a->b, inner->b, inner->a) : inner->a;
    return ir_dim_div(ctx, dividend, ir_dim_mul(ctx, inner->b, n));
}

ir_dim ir_dim_divide(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b)
{
    if (ir_dim_is(b, 0))
        return op == RT_SIZE_DIV ? b : a;
    ir_dim quotient, rest;
    split(ctx, a, b, &quotient, &rest);
    if (ir_dim_is(rest, 0) || (rest->low >= 0 && rest->high < b->low))
        return op == RT_SIZE_DIV ? quotient : rest;
    if (op == RT_SIZE_MOD || !ir_dim_is_const(b) || b->constant <= 0)
        return ir_dim_intern(ctx, op, rest, b);
    return ir_dim_add(ctx, quotient, divide_again(ctx, rest, b));
}
