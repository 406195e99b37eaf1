/* Graphs in SSA form: a list of nodes in which each value is defined before it is used. Branches
 * and loops hold further graphs; see ir/region.h. */
#ifndef QCC_IR_GRAPH_H
#define QCC_IR_GRAPH_H

#include "ir/attr.h"

typedef struct ir_op ir_op;
typedef struct ir_graph ir_graph;
typedef struct ir_node ir_node;
typedef struct ir_value ir_value;

enum { IR_MAX_REGIONS = 2 };

typedef struct ir_use {
    ir_value *value;
    ir_node *user;
    struct ir_use *next, **link; /* In the value's list. */
} ir_use;

struct ir_value {
    const ir_type *type;
    ir_node *node;    /* NULL for a parameter. */
    int index;        /* Among the node's results, or the graph's parameters. */
    int id;           /* Below the graph's value_count, for side tables. */
    const char *name; /* A hint for the printer, and the name of an input; may be NULL. */
    ir_use *uses;
};

typedef struct ir_values {
    int count;
    ir_value *const *items;
} ir_values;

#define IR_ARGS(...) \
    ((ir_values){RT_COUNT(((ir_value *[]){__VA_ARGS__})), (ir_value *[]){__VA_ARGS__}})
#define IR_NO_ARGS ((ir_values){0})
/* The contents of an IR_LIST of values. */
#define IR_VALUES(list) ((ir_values){(list).count, (list).items})

/* What a node needs of sizes that are known only at run time. It is checked on entry. */
typedef struct ir_guard {
    ir_dim a, b;
    rt_relation relation;
    const char *subject; /* Such as "the input's features". */
} ir_guard;

/* In a node's name, this comes between the path of its module and the name that its file gives it,
 * if those are unrelated. Either then selects the node. */
#define IR_OWN_NAME_MARK "//"

struct ir_node {
    const ir_op *op;
    ir_graph *graph; /* NULL once the node is removed. */
    ir_node *previous, *next;
    int id; /* Below the graph's node_count, for side tables. */

    int arg_count;
    ir_use *args;
    ir_attr *attrs; /* As many as the op declares, in that order. */
    IR_LIST(ir_value *) results;
    IR_LIST(ir_guard) guards;

    ir_loc loc;
    const char *name; /* Of the layer in the source model; may be NULL. */

    rt_tensor **constant; /* In a `constant`. */
    const char *key;      /* A constant's name in the model's weights file; may be NULL. */
    ir_graph *body;       /* In a `fused` or a `host`. */
    ir_graph *regions[IR_MAX_REGIONS]; /* An `if` has two, and a `loop` one. */
    int first_capture;                 /* The first operand that the regions capture. */
    ir_types declared;                 /* The results' types, in a `custom` or an `if`. */
};

struct ir_graph {
    ir_context *ctx;
    ir_arena *arena; /* The graph's own. */
    ir_node *owner;  /* The node whose region it is; NULL in any other graph. */
    IR_LIST(ir_value *) params;
    ir_node *first, *last;       /* A complete graph ends with `return`. */
    int node_count, value_count; /* Of all that were ever made. */
    int64_t node_limit;          /* The builder makes no more than this. */
    int64_t folded_bytes;        /* What folding has added to its constants. */
    /* Nodes that gave way to their expansions, but whose guards still apply. No copy or file has
     * this list, so an op that is expanded ahead of `lower` must leave guards that imply its own.
     */
    IR_LIST(const ir_node *) expanded;
};

ir_graph *ir_graph_new(ir_context *ctx, ir_arena *parent);
void ir_graph_free(ir_graph *graph);
ir_value *ir_add_param(ir_graph *graph, const ir_type *type, const char *name);

/* The body may remove the current node, and insert before it. */
#define IR_EACH_NODE(n, graph) \
    for (ir_node *n = (graph)->first, *n##_next; n && (n##_next = n->next, true); n = n##_next)
#define IR_EACH_NODE_REVERSED(n, graph) \
    for (ir_node *n = (graph)->last, *n##_next; n && (n##_next = n->previous, true); n = n##_next)
/* Also visits the nodes in regions, at any depth, right after their owner. It may remove none. */
#define IR_EACH_NESTED_NODE(n, graph) \
    for (ir_node *n = (graph)->first; n; n = ir_next_nested(n, graph))
ir_node *ir_next_nested(const ir_node *n, const ir_graph *outermost);
#define IR_EACH_USE(use, value) for (const ir_use *use = (value)->uses; use; use = use->next)

/* NULL for an optional operand that is left out. */
static inline ir_value *ir_arg(const ir_node *n, int index)
{
    return index < n->arg_count ? n->args[index].value : NULL;
}

/* NULL if `n` is, so that a builder's failure travels on. */
static inline ir_value *ir_result(const ir_node *n, int index)
{
    return n ? n->results.items[index] : NULL;
}

static inline const ir_shape *ir_shape_of(const ir_value *value)
{
    return &value->type->shape;
}

/* A copy of the operands, in `arena`. */
ir_values ir_args(ir_arena *arena, const ir_node *n);
/* The op must declare the attribute. */
const ir_attr *ir_attr_of(const ir_node *n, const char *name);
int64_t ir_int_attr(const ir_node *n, const char *name);

/* The node that makes `value`, if it is an `op`; else NULL. `value` may be NULL. */
ir_node *ir_producer(const ir_value *value, const ir_op *op);
/* The tensor of a `constant`; else NULL. `value` may be NULL. */
rt_tensor *ir_constant_of(const ir_value *value);
/* ir_constant_of, but the tensor may be lazy, with a shape and no elements. See ir/lazy.h. */
rt_tensor *ir_peek_constant(const ir_value *value);
/* Whether `value` is a constant, not empty, whose every element equals `number`. */
bool ir_is_all(const ir_value *value, double number);
/* The one node that uses `value`, however often; else NULL. */
ir_node *ir_only_user(const ir_value *value);
bool ir_is_used(const ir_node *n);
/* What to call the node in a report: its layer, else its first result, else its op. */
const char *ir_node_label(const ir_node *n);

void ir_set_arg(ir_node *n, int index, ir_value *value);
/* Gives a node that is in a graph other operands, of any number. */
void ir_set_args(ir_node *n, ir_values args);
/* The values must have the same storage type. `by` takes the old name if it has none. */
void ir_replace_uses(ir_value *value, ir_value *by);
/* Inserts at the end if `before` is NULL. */
void ir_insert_node(ir_graph *graph, ir_node *n, ir_node *before);
/* The node's results must have no uses. A constant's tensor is released at once. */
void ir_remove_node(ir_node *n);
/* Removes the nodes that have no effect and no use. */
void ir_remove_dead_nodes(ir_graph *graph);

#endif
