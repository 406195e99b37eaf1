/* What the ops' type inference is written with. */
#ifndef QCC_IR_INFER_H
#define QCC_IR_INFER_H

#include "ir/op.h"

/* Checks a node's operands against its record, then calls the op's `infer`. */
qcc_status ir_infer(ir_node *n);

static inline ir_context *ir_ctx(const ir_node *n)
{
    return n->graph->ctx;
}

static inline const ir_shape *ir_arg_shape(const ir_node *n, int index)
{
    return &n->args[index].value->type->shape;
}

static inline qcc_dtype ir_arg_dtype(const ir_node *n, int index)
{
    return n->args[index].value->type->dtype;
}

/* Reports "place: error: op in layer: text". */
void ir_node_report(const ir_node *n, const char *format, ...) RT_PRINTF(2);
#define ir_invalid(n, ...) (ir_node_report(n, __VA_ARGS__), QCC_BAD_MODEL)
/* "op", or "op in 'layer'". */
const char *ir_node_title(ir_arena *arena, const ir_node *n);
/* Such as "%h is f32[batch, 64]". */
const char *ir_describe_arg(const ir_node *n, int index);

/* Appends a result, unless its shape is negative or too large. */
qcc_status ir_yield(ir_node *n, const ir_type *type);
qcc_status ir_yield_tensor(ir_node *n, qcc_dtype dtype, ir_shape shape);
/* The first operand's elements in another shape: one scale for the whole tensor still applies. */
qcc_status ir_yield_rearranged(ir_node *n, ir_shape shape);

/* Passes if `a` is sure to relate to `b`, fails if it cannot, and otherwise adds a guard.
 * `subject`, which must outlive the node, says what `a` is. */
qcc_status ir_expect(ir_node *n, const char *subject, ir_dim a, rt_relation relation, ir_dim b);
qcc_status ir_expect_rank(ir_node *n, int arg, int least, int most);
/* Expects an operand to broadcast to `shape` without enlarging it. */
qcc_status ir_expect_fits(ir_node *n, int arg, const ir_shape *shape);
/* Expects an operand to be a vector with one element for each channel. */
qcc_status ir_expect_channels(ir_node *n, int arg, ir_dim channels);
/* Checks the first operand against a weight [N, K], and gives the shape of their product. */
qcc_status ir_linear_shape(ir_node *n, const ir_shape *weight, ir_shape *result);

/* Checks an integer attribute, or each item of a list, against `rank` and makes it non-negative.
 * The items of a list must differ. */
qcc_status ir_normalize_axes(ir_node *n, const char *name, int rank);

/* Widens `shape` so that `other` broadcasts to it as in NumPy. */
qcc_status ir_broadcast(ir_node *n, ir_shape *shape, const ir_shape *other);
/* The shape to which all the operands broadcast. */
qcc_status ir_broadcast_args(ir_node *n, ir_shape *shape);
/* Whether `dim` may broadcast by being 1 at run time. Only an input's size may, or one that is
 * never above 1. An expression such as 2 * (height / 2) must match, which keeps shapes simple. */
bool ir_may_broadcast(ir_dim dim);

/* For ir_op.expands: whether the first operand is f64. */
bool ir_is_f64(const ir_node *n);

/* Ready-made inference. */
qcc_status ir_infer_elementwise(ir_node *n); /* Broadcasts; the last operand's element type. */
qcc_status ir_infer_predicate(ir_node *n);   /* Broadcasts; bool. */
qcc_status ir_infer_along_axis(ir_node *n);  /* The first operand's type; checks "axis". */

#endif
