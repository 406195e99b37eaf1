/* Dimensions: constants, symbols, and expressions of them.
 *
 * A dimension is interned in a normal form, a sum of products of atoms, so that two are provably
 * equal exactly when they are the same pointer. Symbols are never negative. */
#ifndef QCC_IR_DIMS_DIM_H
#define QCC_IR_DIMS_DIM_H

#include "ir/context.h"
#include "ir/limits.h"
#include "ir/support/text.h"
#include "runtime/sizes.h"

typedef const struct ir_dim_data *ir_dim;

struct ir_dim_data {
    rt_size_op op;
    int64_t constant;  /* Of a constant. */
    const char *name;  /* Of a symbol. */
    ir_dim a, b;       /* The operands of anything else. */
    int64_t low, high; /* Bounds on the value; the limits of int64_t stand for none. */
    int id;            /* The order of creation. */
    int size;          /* The number of leaves. */
    bool overflows;    /* The value or the expression is too large to work with. */
};

typedef IR_LIST(ir_dim) ir_dim_list;

ir_dim ir_dim_const(ir_context *ctx, int64_t value);
ir_dim ir_dim_symbol(ir_context *ctx, const char *name);
/* A symbol that nothing has used yet, such as `stem_2`. */
ir_dim ir_dim_fresh(ir_context *ctx, const char *stem);
ir_dim ir_dim_add(ir_context *ctx, ir_dim a, ir_dim b);
ir_dim ir_dim_sub(ir_context *ctx, ir_dim a, ir_dim b);
ir_dim ir_dim_mul(ir_context *ctx, ir_dim a, ir_dim b);
ir_dim ir_dim_div(ir_context *ctx, ir_dim a, ir_dim b); /* Rounds down. */
ir_dim ir_dim_mod(ir_context *ctx, ir_dim a, ir_dim b);
ir_dim ir_dim_min(ir_context *ctx, ir_dim a, ir_dim b);
ir_dim ir_dim_max(ir_context *ctx, ir_dim a, ir_dim b);
/* Any binary operation. */
ir_dim ir_dim_apply(ir_context *ctx, rt_size_op op, ir_dim a, ir_dim b);
/* `a * factor + offset`. */
ir_dim ir_dim_affine(ir_context *ctx, ir_dim a, int64_t factor, int64_t offset);
ir_dim ir_dim_product(ir_context *ctx, const ir_dim *dims, int count);

static inline bool ir_dim_is_const(ir_dim dim)
{
    return dim->op == RT_SIZE_CONSTANT && !dim->overflows;
}

static inline bool ir_dim_is(ir_dim dim, int64_t value)
{
    return ir_dim_is_const(dim) && dim->constant == value;
}

typedef enum ir_truth { IR_NEVER, IR_MAYBE, IR_ALWAYS } ir_truth;
ir_truth ir_dim_compare(ir_context *ctx, ir_dim a, rt_relation relation, ir_dim b);

/* Bindings are a table from symbols, by address, to dimensions. Unbound symbols stay. */
ir_dim ir_dim_substitute(ir_context *ctx, ir_dim dim, const ir_table *bindings);
/* A symbol in `dim` that `bindings` lacks, or NULL. */
ir_dim ir_dim_unbound_symbol(ir_dim dim, const ir_table *bindings);

void ir_put_dim(ir_text *text, ir_dim dim);
const char *ir_dim_text(ir_context *ctx, ir_dim dim);

#endif
