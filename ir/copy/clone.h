/* Copying nodes from one graph to another. The copies' types are inferred afresh. */
#ifndef QCC_IR_COPY_CLONE_H
#define QCC_IR_COPY_CLONE_H

#include "ir/builder.h"
#include "ir/module.h"

typedef struct ir_cloner {
    ir_builder *builder;
    ir_arena *scratch;
    ir_value **copies;        /* By the id of the original. */
    const ir_table *bindings; /* Replaces symbols; may be NULL. */
} ir_cloner;

ir_cloner ir_cloner_new(ir_builder *b, ir_arena *scratch, const ir_graph *source,
                        const ir_table *bindings);
/* Gives the builder's graph the parameters of `source`. */
void ir_clone_params(ir_cloner *c, const ir_graph *source);
/* The copies of a node's operands. */
ir_values ir_cloned_args(const ir_cloner *c, const ir_node *n);
/* Records `values` as the copies of `originals`. */
void ir_map_values(ir_cloner *c, ir_values originals, ir_values values);
/* NULL if the builder has failed. */
ir_node *ir_clone_node(ir_cloner *c, const ir_node *n);

/* Copies the nodes of a graph where `b` builds, with `params` for its parameters, and gives the
 * values that it returns. They are in the arena of the builder's graph. */
ir_values ir_splice(ir_builder *b, const ir_graph *source, ir_values params,
                    const ir_table *bindings);
/* An open copy of a region, for a node on `args` that `outer` will make. If `bindings` leave a
 * branch with sizes that cannot fit, its copy fails when it runs, and not before. */
ir_builder ir_clone_region(const ir_builder *outer, const ir_graph *region, ir_values args,
                           const ir_table *bindings);

qcc_status ir_clone_graph(const ir_graph *source, ir_arena *parent, const ir_table *bindings,
                          ir_graph **out);

/* Copies a root module and all below it, in the same context. The two share their tensors, and
 * also the attributes that methods write. */
qcc_status ir_clone_module(ir_module *source, ir_arena *scratch, ir_module **out);
/* Gives back what a module holds, ahead of its context, and leaves it with no members. */
void ir_empty_module(ir_module *module);

#endif
