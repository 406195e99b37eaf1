/* Nodes that the host runs. */
#ifndef QCC_IR_OPS_CUSTOM_H
#define QCC_IR_OPS_CUSTOM_H

#include "ir/builder.h"

typedef IR_LIST(const char *) ir_texts;

/* What an importer asks about the nodes of the file that it is reading. */
struct ir_host {
    /* Whether the host has code for an operator. */
    bool (*provides)(ir_host *host, const char *op);
    /* Whether a node is to stay on the host. `position` is its place in the file's list. */
    bool (*blocks)(ir_host *host, int position, const char *op, const char *node);
    const ir_table *sizes; /* The symbols that the user has fixed; see ir_dim_substitute. */
    ir_texts outputs;      /* The values at which to cut the model, as the user wrote them. */
    bool has_cut;          /* Set by an importer that has cut the model at `outputs`. */
};

static inline bool ir_is_on_host(const ir_node *n)
{
    return n->op == &ir_op_custom || n->op == &ir_op_host;
}

/* The first in the graph or its regions; or NULL. */
const ir_node *ir_first_host_node(const ir_graph *graph);
/* The name and the attributes by which the host knows a `host` or `custom` node. */
const char *ir_host_op_name(const ir_node *n);
ir_attrs ir_host_attrs(const ir_node *n);
/* The sizes needed to run a `host` or `custom` node: the items of its attributes that are
 * dimensions, and then each symbol that the node or its body mentions. */
ir_dim_list ir_host_sizes(ir_arena *arena, const ir_node *n);

#endif
