/* Interning dimensions, with bounds on their values. */
#include "ir/dims/parts.h"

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

ir_dim ir_dim_overflow(void)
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

ir_dim ir_dim_fresh(ir_context *ctx, const char *stem)
{
    const char *name = stem;
    for (size_t suffix = ctx->symbols.count; ir_name_find(&ctx->symbols, name); suffix++)
        name = ir_format(ctx->arena, "%s_%zu", stem, suffix);
    return ir_dim_symbol(ctx, name);
}

ir_dim ir_dim_intern(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b)
{
    if (a->overflows || b->overflows || a->size + b->size > IR_MAX_LEAVES)
        return ir_dim_overflow();
    const int key[] = {op, a->id, b->id};
    void **place = ir_table_place(&ctx->dims, key, sizeof key);
    if (*place)
        return *place;
    struct ir_dim_data dim = {op, .a = a, .b = b, .size = a->size + b->size};
    set_bounds(&dim);
    return store(ctx, place, dim);
}
