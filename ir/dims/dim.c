#include "ir/dims/dim.h"

#include "ir/dims/parts.h"

ir_dim ir_dim_apply(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b)
{
    int64_t value;
    if (a->overflows || b->overflows)
        return ir_dim_overflow();
    if (ir_dim_is_const(a) && ir_dim_is_const(b))
        return rt_size_apply(op, a->constant, b->constant, &value) ? ir_dim_const(ctx, value)
                                                                   : ir_dim_overflow();
    switch (op) {
    case RT_SIZE_ADD: return ir_dim_add(ctx, a, b);
    case RT_SIZE_MUL: return ir_dim_mul(ctx, a, b);
    case RT_SIZE_DIV:
    case RT_SIZE_MOD: return ir_dim_divide(ctx, op, a, b);
    case RT_SIZE_MIN:
    case RT_SIZE_MAX: return ir_dim_extreme(ctx, op, a, b);
    default: return ir_dim_broadcast(ctx, a, b);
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
