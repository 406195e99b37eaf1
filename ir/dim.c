#include "ir/dim.h"

#include <string.h>

enum { MAX_FACTORS = 12, MAX_LEAVES = 1024 };

/* ---- Interning and bounds ---- */

static int64_t limit(bool negative)
{
    return negative ? INT64_MIN : INT64_MAX;
}

static int64_t saturating_add(int64_t a, int64_t b)
{
    int64_t sum;
    return rt_size_apply(RT_SIZE_ADD, a, b, &sum) ? sum : limit(a < 0);
}

/* `none` is the value that stands for no bound on this side. */
static int64_t divide_bound(int64_t bound, int64_t none, int64_t divisor)
{
    if (bound != none)
        rt_size_apply(RT_SIZE_DIV, bound, divisor, &bound);
    return bound;
}

static int64_t multiply_bounds(ir_dim a, bool a_low, ir_dim b, bool b_low)
{
    int64_t x = a_low ? a->low : a->high, y = b_low ? b->low : b->high, product;
    bool unbounded = x && y && (x == limit(a_low) || y == limit(b_low));
    return !unbounded && rt_size_apply(RT_SIZE_MUL, x, y, &product) ? product
                                                                    : limit((x < 0) != (y < 0));
}

static void bound_product(struct ir_dim_data *d)
{
    d->low = INT64_MAX;
    d->high = INT64_MIN;
    for (int corner = 0; corner < 4; corner++) {
        int64_t value = multiply_bounds(d->a, corner & 1, d->b, corner & 2);
        d->low = rt_min(d->low, value);
        d->high = rt_max(d->high, value);
    }
}

static void bound_division(struct ir_dim_data *d)
{
    ir_dim a = d->a, b = d->b;
    if (d->op == RT_SIZE_MOD && b->low > 0) {
        d->low = 0;
        d->high = b->high == INT64_MAX ? INT64_MAX : b->high - 1;
    } else if (b->low > 0 && b->low == b->high) {
        d->low = divide_bound(a->low, INT64_MIN, b->low);
        d->high = divide_bound(a->high, INT64_MAX, b->low);
    } else if (a->low >= 0 && b->low >= 0) {
        d->low = 0;
        d->high = a->high;
    }
}

static void set_bounds(struct ir_dim_data *d)
{
    ir_dim a = d->a, b = d->b;
    d->low = INT64_MIN;
    d->high = INT64_MAX;
    if (d->op == RT_SIZE_ADD) {
        if (a->low != INT64_MIN && b->low != INT64_MIN)
            d->low = saturating_add(a->low, b->low);
        if (a->high != INT64_MAX && b->high != INT64_MAX)
            d->high = saturating_add(a->high, b->high);
    } else if (d->op == RT_SIZE_MUL) {
        bound_product(d);
    } else if (d->op == RT_SIZE_DIV || d->op == RT_SIZE_MOD) {
        bound_division(d);
    } else {
        d->low = d->op == RT_SIZE_MAX ? rt_max(a->low, b->low) : rt_min(a->low, b->low);
        d->high = d->op == RT_SIZE_MIN ? rt_min(a->high, b->high) : rt_max(a->high, b->high);
    }
}

static struct ir_dim_data *store(ir_context *ctx, void **place, struct ir_dim_data dim)
{
    dim.id = (int)(ctx->dims.count + ctx->symbols.count);
    *place = ir_copy(ctx->arena, &dim, 1, sizeof dim);
    return *place;
}

/* The one dimension that stands for everything too large; it absorbs any operation. */
static ir_dim overflow(void)
{
    static const struct ir_dim_data dim = {.low = INT64_MIN, .high = INT64_MAX, .overflows = true};
    return &dim;
}

ir_dim ir_dim_const(ir_context *ctx, int64_t value)
{
    void **place = ir_table_place(&ctx->dims, &value, sizeof value);
    struct ir_dim_data dim = {.constant = value, .low = value, .high = value, .size = 1};
    return *place ? *place : store(ctx, place, dim);
}

ir_dim ir_dim_symbol(ir_context *ctx, const char *name)
{
    void **place = ir_name_place(&ctx->symbols, name);
    if (*place)
        return *place;
    struct ir_dim_data dim = {RT_SIZE_SYMBOL, .high = RT_MAX_ELEMENTS, .size = 1};
    dim.name = ir_strdup(ctx->arena, name);
    return store(ctx, place, dim);
}

static ir_dim intern(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b)
{
    if (a->overflows || b->overflows || a->size + b->size > MAX_LEAVES)
        return overflow();
    const int key[] = {op, a->id, b->id};
    void **place = ir_table_place(&ctx->dims, key, sizeof key);
    if (*place)
        return *place;
    struct ir_dim_data dim = {op, .a = a, .b = b, .size = a->size + b->size};
    set_bounds(&dim);
    return store(ctx, place, dim);
}

/* ---- The normal form ---- */

/* By structure, not by age, so that a dimension is spelled the same way in every context. */
static int compare_dims(ir_dim a, ir_dim b)
{
    if (a == b || a->op != b->op)
        return (int)a->op - (int)b->op;
    if (a->op == RT_SIZE_CONSTANT)
        return a->constant < b->constant ? -1 : 1;
    if (a->op == RT_SIZE_SYMBOL)
        return strcmp(a->name, b->name);
    return a->a != b->a ? compare_dims(a->a, b->a) : compare_dims(a->b, b->b);
}

typedef struct term {
    int64_t coefficient;
    int count;
    ir_dim factors[MAX_FACTORS]; /* Atoms, sorted. */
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
    if (t->count == MAX_FACTORS)
        return false;
    int at = t->count++;
    for (; at > 0 && compare_dims(t->factors[at - 1], dim) > 0; at--)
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
            return compare_dims(a->factors[i], b->factors[i]);
    return 0;
}

static void add_term(polynomial *p, const term *t)
{
    int at = 0;
    while (at < p->count && compare_terms(&p->terms[at], t) < 0)
        at++;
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
        dim = dim ? intern(ctx, RT_SIZE_MUL, dim, t->factors[i]) : t->factors[i];
    return dim;
}

static ir_dim from_polynomial(ir_context *ctx, const polynomial *p)
{
    if (p->overflows)
        return overflow();
    ir_dim sum = NULL;
    for (const term *t = p->terms; t < p->terms + p->count; t++)
        if (t->coefficient)
            sum = sum ? intern(ctx, RT_SIZE_ADD, sum, from_term(ctx, t)) : from_term(ctx, t);
    return sum ? sum : ir_dim_const(ctx, 0);
}

static void clear(polynomial *p)
{
    p->count = 0;
    p->overflows = false;
}

/* `a * b + c`. */
static ir_dim multiply_add(ir_context *ctx, ir_dim a, ir_dim b, ir_dim c)
{
    polynomial p;
    clear(&p);
    add_product(&p, a, b);
    add_product(&p, c, ir_dim_const(ctx, 1));
    return from_polynomial(ctx, &p);
}

ir_dim ir_dim_add(ir_context *ctx, ir_dim a, ir_dim b)
{
    return multiply_add(ctx, a, ir_dim_const(ctx, 1), b);
}

ir_dim ir_dim_sub(ir_context *ctx, ir_dim a, ir_dim b)
{
    return multiply_add(ctx, b, ir_dim_const(ctx, -1), a);
}

ir_dim ir_dim_mul(ir_context *ctx, ir_dim a, ir_dim b)
{
    return multiply_add(ctx, a, b, ir_dim_const(ctx, 0));
}

ir_dim ir_dim_affine(ir_context *ctx, ir_dim a, int64_t factor, int64_t offset)
{
    ir_dim scale = ir_dim_const(ctx, factor);
    return multiply_add(ctx, a, scale, ir_dim_const(ctx, offset));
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
        return intern(ctx, RT_SIZE_DIV, a, n);
    ir_dim dividend = offset ? multiply_add(ctx, a->b, inner->b, inner->a) : inner->a;
    return ir_dim_div(ctx, dividend, ir_dim_mul(ctx, inner->b, n));
}

static ir_dim divide(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b)
{
    if (ir_dim_is(b, 0))
        return op == RT_SIZE_DIV ? b : a;
    ir_dim quotient, rest;
    split(ctx, a, b, &quotient, &rest);
    if (ir_dim_is(rest, 0) || (rest->low >= 0 && rest->high < b->low))
        return op == RT_SIZE_DIV ? quotient : rest;
    if (op == RT_SIZE_MOD || !ir_dim_is_const(b) || b->constant <= 0)
        return intern(ctx, op, rest, b);
    return ir_dim_add(ctx, quotient, divide_again(ctx, rest, b));
}

/* ---- Order ---- */

static bool at_most(ir_context *ctx, ir_dim a, ir_dim b, int depth);

/* Tries to prove a <= b through the operands of a minimum, maximum or quotient. */
static bool at_most_by_parts(ir_context *ctx, ir_dim a, ir_dim b, int depth)
{
    if (a->op == RT_SIZE_MIN && (at_most(ctx, a->a, b, depth) || at_most(ctx, a->b, b, depth)))
        return true;
    if (b->op == RT_SIZE_MAX && (at_most(ctx, a, b->a, depth) || at_most(ctx, a, b->b, depth)))
        return true;
    if (a->op == RT_SIZE_MAX)
        return at_most(ctx, a->a, b, depth) && at_most(ctx, a->b, b, depth);
    if (b->op == RT_SIZE_MIN)
        return at_most(ctx, a, b->a, depth) && at_most(ctx, a, b->b, depth);
    return a->op == RT_SIZE_DIV && a->a->low >= 0 && a->b->low >= 0 && at_most(ctx, a->a, b, depth);
}

/* A term of `sum` that is a multiple of a quotient by a small constant, or NULL. */
static ir_dim quotient_term(ir_dim sum)
{
    for (; sum; sum = sum->op == RT_SIZE_ADD ? sum->a : NULL) {
        ir_dim t = sum->op == RT_SIZE_ADD ? sum->b : sum;
        ir_dim atom = t->op == RT_SIZE_MUL && ir_dim_is_const(t->a) ? t->b : t;
        if (atom->op == RT_SIZE_DIV && ir_dim_is_const(atom->b) && atom->b->constant > 0 &&
            atom->b->constant <= INT16_MAX)
            return t;
    }
    return NULL;
}

/* Tries to prove sum >= 0 by writing m * (x / m) as x - x % m, in which x may cancel. */
static bool nonnegative_by_remainders(ir_context *ctx, ir_dim sum)
{
    int64_t scale = 1;
    ir_dim t = quotient_term(sum);
    for (int round = 0; t && round < 4 && sum->low <= -scale; round++, t = quotient_term(sum)) {
        ir_dim atom = t->op == RT_SIZE_MUL ? t->b : t;
        ir_dim whole = ir_dim_sub(ctx, atom->a, ir_dim_mod(ctx, atom->a, atom->b));
        whole = atom == t ? whole : ir_dim_mul(ctx, t->a, whole);
        sum = multiply_add(ctx, ir_dim_sub(ctx, sum, t), atom->b, whole);
        scale *= atom->b->constant;
    }
    return sum->low > -scale;
}

static bool at_most(ir_context *ctx, ir_dim a, ir_dim b, int depth)
{
    if (a->overflows || b->overflows)
        return false;
    /* A missing bound is at the limit, so only a real constant can be at or beyond it. */
    bool apart = a->high <= b->low && (a->high < INT64_MAX || ir_dim_is_const(b));
    if (apart || nonnegative_by_remainders(ctx, ir_dim_sub(ctx, b, a)))
        return true;
    return depth > 0 && at_most_by_parts(ctx, a, b, depth - 1);
}

enum { PROOF_DEPTH = 3 };

static bool below(ir_context *ctx, ir_dim a, ir_dim b)
{
    return a->high < b->low || at_most(ctx, ir_dim_affine(ctx, a, 1, 1), b, PROOF_DEPTH);
}

ir_truth ir_dim_compare(ir_context *ctx, ir_dim a, rt_relation relation, ir_dim b)
{
    if (a->overflows || b->overflows)
        return IR_NEVER;
    if (a == b || (relation == RT_BROADCASTS_TO && ir_dim_is(a, 1)))
        return IR_ALWAYS;
    if (relation == RT_AT_LEAST)
        return ir_dim_compare(ctx, b, RT_AT_MOST, a);
    if (relation == RT_AT_MOST)
        return at_most(ctx, a, b, PROOF_DEPTH) ? IR_ALWAYS : below(ctx, b, a) ? IR_NEVER : IR_MAYBE;
    if (relation == RT_BROADCASTS_TO && a->low <= 1 && a->high >= 1)
        return IR_MAYBE;
    return below(ctx, a, b) || below(ctx, b, a) ? IR_NEVER : IR_MAYBE;
}

static ir_dim intern_commutative(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b)
{
    bool swap = ir_dim_is_const(a) || (!ir_dim_is_const(b) && compare_dims(a, b) > 0);
    return swap ? intern(ctx, op, b, a) : intern(ctx, op, a, b);
}

static ir_dim extreme(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b)
{
    if (at_most(ctx, a, b, PROOF_DEPTH))
        return op == RT_SIZE_MIN ? a : b;
    if (at_most(ctx, b, a, PROOF_DEPTH))
        return op == RT_SIZE_MIN ? b : a;
    return intern_commutative(ctx, op, a, b);
}

static bool broadcast_includes(ir_dim whole, ir_dim part)
{
    return whole == part ||
           (whole->op == RT_SIZE_BROADCAST &&
            (broadcast_includes(whole->a, part) || broadcast_includes(whole->b, part)));
}

/* Guards see to it that the operands are compatible, which makes the operation commutative. */
static ir_dim broadcast(ir_context *ctx, ir_dim a, ir_dim b)
{
    if (ir_dim_is(b, 1) || broadcast_includes(a, b))
        return a;
    if (ir_dim_is(a, 1) || broadcast_includes(b, a) || ir_dim_is_const(b))
        return b;
    return ir_dim_is_const(a) ? a : intern_commutative(ctx, RT_SIZE_BROADCAST, a, b);
}

ir_dim ir_dim_apply(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b)
{
    int64_t value;
    if (a->overflows || b->overflows)
        return overflow();
    if (ir_dim_is_const(a) && ir_dim_is_const(b))
        return rt_size_apply(op, a->constant, b->constant, &value) ? ir_dim_const(ctx, value)
                                                                   : overflow();
    switch (op) {
    case RT_SIZE_ADD: return ir_dim_add(ctx, a, b);
    case RT_SIZE_MUL: return ir_dim_mul(ctx, a, b);
    case RT_SIZE_DIV:
    case RT_SIZE_MOD: return divide(ctx, op, a, b);
    case RT_SIZE_MIN:
    case RT_SIZE_MAX: return extreme(ctx, op, a, b);
    default: return broadcast(ctx, a, b);
    }
}

ir_dim ir_dim_div(ir_context *ctx, ir_dim a, ir_dim b)
{
    return ir_dim_apply(ctx, RT_SIZE_DIV, a, b);
}

ir_dim ir_dim_mod(ir_context *ctx, ir_dim a, ir_dim b)
{
    return ir_dim_apply(ctx, RT_SIZE_MOD, a, b);
}

ir_dim ir_dim_min(ir_context *ctx, ir_dim a, ir_dim b)
{
    return ir_dim_apply(ctx, RT_SIZE_MIN, a, b);
}

ir_dim ir_dim_max(ir_context *ctx, ir_dim a, ir_dim b)
{
    return ir_dim_apply(ctx, RT_SIZE_MAX, a, b);
}

/* ---- Symbols ---- */

ir_dim ir_dim_substitute(ir_context *ctx, ir_dim dim, const ir_table *bindings)
{
    if (dim->op == RT_SIZE_CONSTANT)
        return dim;
    if (dim->op == RT_SIZE_SYMBOL) {
        ir_dim bound = ir_pointer_find(bindings, dim);
        return bound ? bound : dim;
    }
    ir_dim a = ir_dim_substitute(ctx, dim->a, bindings);
    ir_dim b = ir_dim_substitute(ctx, dim->b, bindings);
    return a == dim->a && b == dim->b ? dim : ir_dim_apply(ctx, dim->op, a, b);
}

ir_dim ir_dim_unbound_symbol(ir_dim dim, const ir_table *bindings)
{
    if (dim->op == RT_SIZE_CONSTANT)
        return NULL;
    if (dim->op == RT_SIZE_SYMBOL)
        return ir_pointer_find(bindings, dim) ? NULL : dim;
    ir_dim unbound = ir_dim_unbound_symbol(dim->a, bindings);
    return unbound ? unbound : ir_dim_unbound_symbol(dim->b, bindings);
}
