/* Proving how two dimensions relate, and the operations that choose one of two. */
#include "ir/dims/parts.h"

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
        sum = ir_dim_multiply_add(ctx, ir_dim_sub(ctx, sum, t), atom->b, whole);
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
    bool swap = ir_dim_is_const(a) || (!ir_dim_is_const(b) && ir_dim_order(a, b) > 0);
    return swap ? ir_dim_intern(ctx, op, b, a) : ir_dim_intern(ctx, op, a, b);
}

ir_dim ir_dim_extreme(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b)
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
ir_dim ir_dim_broadcast(ir_context *ctx, ir_dim a, ir_dim b)
{
    if (ir_dim_is(b, 1) || broadcast_includes(a, b))
        return a;
    if (ir_dim_is(a, 1) || broadcast_includes(b, a) || ir_dim_is_const(b))
        return b;
    return ir_dim_is_const(a) ? a : intern_commutative(ctx, RT_SIZE_BROADCAST, a, b);
}
