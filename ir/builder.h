/* Making nodes. Every node is checked and typed as it is made.
 *
 * Failure sticks: after the first, which is reported to the context, every function here returns
 * NULL and accepts NULL. So a sequence of calls needs one check, of `status`, at its end. */
#ifndef QCC_IR_BUILDER_H
#define QCC_IR_BUILDER_H

#include "ir/op.h"

struct ir_builder {
    ir_graph *graph;
    ir_node *before;  /* NULL appends. */
    ir_loc loc;       /* Given to new nodes. */
    const char *name; /* Given to new nodes; it must live as long as the context. */
    qcc_status status;
    /* While a method is inlined: what stands for its %self, in the regions that are copied. */
    ir_value *self;
};

/* Inserts before `n`, with its place and layer. */
ir_builder ir_builder_before(ir_node *n);

/* NULLs at the end of `args` are operands left out. Attributes not given take their defaults. */
ir_node *ir_build_node(ir_builder *b, const ir_op *op, ir_values args, ir_attrs attrs);
/* The first result. */
ir_value *ir_build(ir_builder *b, const ir_op *op, ir_values args, ir_attrs attrs);
/* For ops with no attributes: IR_BUILD(b, add, x, y). C leaves the order of arguments open, so
 * nest at most one such call in another. */
#define IR_BUILD(b, op, ...) ir_build(b, &ir_op_##op, IR_ARGS(__VA_ARGS__), IR_NO_ATTRS)
/* With a number of the type of `x` as the second operand: IR_BUILD_WITH(b, mul, x, 2). */
ir_value *ir_build_with(ir_builder *b, const ir_op *op, ir_value *x, double number);
#define IR_BUILD_WITH(b, op, x, number) ir_build_with(b, &ir_op_##op, x, number)

/* A node like `model`, with its place, layer and result names, on other operands. Symbols in its
 * attributes are replaced from `bindings`, which may be NULL. */
ir_node *ir_build_like(ir_builder *b, const ir_node *model, ir_values args,
                       const ir_table *bindings);
/* A `fused` or `host`. Takes over `body`, which must have been made in the arena of the builder's
 * graph. */
ir_node *ir_build_group(ir_builder *b, const ir_op *op, ir_graph *body, ir_values args,
                        ir_attrs attrs);
/* Whether the node may stand in such a body. */
bool ir_may_be_grouped(const ir_node *n);
ir_node *ir_build_custom(ir_builder *b, ir_values args, ir_attrs attrs, ir_types results);
/* What the op's `expand` makes of `n` on operands `args`. */
void ir_build_expansion(ir_builder *b, const ir_node *n, ir_values args,
                        ir_value *results[IR_MAX_EXPANDED_RESULTS]);

/* Takes a reference to `tensor`. */
ir_value *ir_constant(ir_builder *b, rt_tensor *tensor);
ir_value *ir_scalar(ir_builder *b, qcc_dtype dtype, double value);
ir_value *ir_scalar_like(ir_builder *b, const ir_value *x, double value);
/* A scalar that holds the run-time value of `dim`. */
ir_value *ir_dim_value(ir_builder *b, qcc_dtype dtype, ir_dim dim);
/* The other way: defines new symbols as the elements of an i64 scalar or vector. */
void ir_bind_sizes(ir_builder *b, ir_value *values, const ir_dim *symbols, int count);

/* Shorthands for common ops, which return `x` itself where the op would change nothing. */
ir_value *ir_cast(ir_builder *b, ir_value *x, qcc_dtype dtype);
ir_value *ir_reshape(ir_builder *b, ir_value *x, ir_shape shape);
ir_value *ir_expand(ir_builder *b, ir_value *x, ir_shape shape);
ir_value *ir_expect_shape(ir_builder *b, ir_value *x, ir_shape shape);
/* Inserts an axis of size 1. A negative `axis` counts from the end of the result. */
ir_value *ir_unsqueeze(ir_builder *b, ir_value *x, int64_t axis);
/* Axis `i` of the result is axis `order[i]` of `x`. */
ir_value *ir_permute(ir_builder *b, ir_value *x, const int64_t *order);
/* Moves one axis, keeping the others in order. Negative axes count from the end. */
ir_value *ir_move_axis(ir_builder *b, ir_value *x, int64_t from, int64_t to);
/* `size` elements along `axis`, from `start` on, `step` apart. */
ir_value *ir_narrow(ir_builder *b, ir_value *x, int64_t axis, ir_dim start, ir_dim size,
                    int64_t step);
/* The `narrow` that a `slice` with these attributes comes to. */
ir_value *ir_slice(ir_builder *b, ir_value *x, int64_t axis, ir_dim start, ir_dim end,
                   int64_t step);

ir_value *ir_get_attr(ir_builder *b, ir_value *module, const char *name);
void ir_set_attr(ir_builder *b, ir_value *module, const char *name, ir_value *value);
void ir_return(ir_builder *b, ir_values results);

#endif
