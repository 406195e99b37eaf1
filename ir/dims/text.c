/* Spelling dimensions. */
#include "ir/dims/dim.h"

#include <inttypes.h>

static void put_parenthesized(ir_text *text, ir_dim dim, bool needed)
{
    ir_puts(text, needed ? "(" : "");
    ir_put_dim(text, dim);
    ir_puts(text, needed ? ")" : "");
}

static bool is_infix(ir_dim dim)
{
    return dim->op >= RT_SIZE_ADD && dim->op <= RT_SIZE_MOD;
}

static int64_t coefficient(ir_dim term)
{
    while (term->op == RT_SIZE_MUL)
        term = term->a;
    return term->op == RT_SIZE_CONSTANT ? term->constant : 1;
}

/* A product without its sign. */
static void put_magnitude(ir_text *text, ir_dim term)
{
    if (term->op == RT_SIZE_CONSTANT) {
        uint64_t value = (uint64_t)term->constant;
        ir_printf(text, "%" PRIu64, term->constant < 0 ? -value : value);
    } else if (term->op == RT_SIZE_MUL) {
        if (!ir_dim_is(term->a, -1)) {
            put_magnitude(text, term->a);
            ir_puts(text, " * ");
        }
        put_magnitude(text, term->b);
    } else {
        put_parenthesized(text, term, is_infix(term));
    }
}

static void put_sum(ir_text *text, ir_dim sum)
{
    ir_put_dim(text, sum->a);
    bool subtract = coefficient(sum->b) < 0 && coefficient(sum->b) != INT64_MIN;
    ir_puts(text, subtract ? " - " : " + ");
    if (subtract)
        put_magnitude(text, sum->b);
    else
        ir_put_dim(text, sum->b);
}

static void put_symbol(ir_text *text, const char *name)
{
    if ((name[0] >= '0' && name[0] <= '9') || name[0] == '.')
        ir_put_quoted(text, name);
    else
        ir_put_name(text, name);
}

static void put_call(ir_text *text, const char *function, ir_dim dim)
{
    ir_printf(text, "%s(", function);
    ir_put_dim(text, dim->a);
    ir_puts(text, ", ");
    ir_put_dim(text, dim->b);
    ir_puts(text, ")");
}

void ir_put_dim(ir_text *text, ir_dim dim)
{
    if (dim->overflows) {
        ir_puts(text, "(too large)");
        return;
    }
    switch (dim->op) {
    case RT_SIZE_SYMBOL: put_symbol(text, dim->name); break;
    case RT_SIZE_ADD: put_sum(text, dim); break;
    case RT_SIZE_CONSTANT:
    case RT_SIZE_MUL:
        ir_puts(text, coefficient(dim) < 0 ? "-" : "");
        put_magnitude(text, dim);
        break;
    case RT_SIZE_DIV:
    case RT_SIZE_MOD:
        put_parenthesized(text, dim->a, is_infix(dim->a));
        ir_puts(text, dim->op == RT_SIZE_DIV ? " / " : " % ");
        put_parenthesized(text, dim->b, is_infix(dim->b));
        break;
    case RT_SIZE_MIN: put_call(text, "min", dim); break;
    case RT_SIZE_MAX: put_call(text, "max", dim); break;
    case RT_SIZE_BROADCAST: put_call(text, "broadcast", dim); break;
    }
}

const char *ir_dim_text(ir_context *ctx, ir_dim dim)
{
    ir_text text = {ctx->arena};
    ir_put_dim(&text, dim);
    return ir_string(&text);
}
