/* Outlining: making a graph of some nodes of another. */
#ifndef QCC_IR_COPY_OUTLINE_H
#define QCC_IR_COPY_OUTLINE_H

#include "ir/builder.h"

typedef struct ir_outliner {
    ir_builder body;
    /* Whether a node that a member reads is copied along with it. NULL for none. */
    bool (*is_copied)(const ir_node *n, const void *data);
    const void *data;

    ir_table inner; /* From an outer value to its stand-in, and from a member node to itself. */
    IR_LIST(ir_value *) inputs, outputs; /* The outer values that the body takes and returns. */
} ir_outliner;

/* The outliner's lists are in `scratch`, and its body in `parent`. */
ir_outliner ir_outliner_new(ir_context *ctx, ir_arena *scratch, ir_arena *parent);
/* Gives the body a parameter for an outer value, even if it has one. */
ir_value *ir_outline_input(ir_outliner *o, ir_value *value);
/* Copies nodes, given in order, and ends the body. It returns the results that other nodes use, or
 * with `returns_all` every one. */
qcc_status ir_outline(ir_outliner *o, ir_node *const *nodes, int count, bool returns_all);
/* Puts `group`, a node with that body, in the place of the outlined nodes. */
void ir_replace_outlined(const ir_outliner *o, ir_node *const *nodes, int count,
                         const ir_node *group);

#endif
