/* The rewrite driver: it applies rules until none matches, and removes what they leave dead. */
#ifndef QCC_PASSES_REWRITE_H
#define QCC_PASSES_REWRITE_H

#include "passes/pass.h"

typedef struct pass_rewriter {
    pass_context *pc;
    void *data;
    ir_builder *b;         /* Inserts before the node. To fail, a rule sets its status. */
    ir_value **results;    /* For a node with several results, the rule fills this too. */
    int generation;        /* How many rewrites, one after another, have led to the node. */
    int64_t folding_limit; /* On the graph's folded_bytes. */
} pass_rewriter;

/* A rule returns what replaces the node's first result, or NULL if it does not match. A table of
 * rules ends with {0}; the first that matches wins. */
struct pass_rule {
    const ir_op *op; /* NULL tries every node that has a result. */
    ir_value *(*apply)(pass_rewriter *rw, ir_node *n);
    const pass_rule *include; /* In place of the above: another table. */
};

qcc_status pass_rewrite(pass_context *pc, const pass_rule *rules, void *data);

/* Limits how far a rule may move a node up past views; a long chain would otherwise take quadratic
 * time. */
static inline bool pass_has_moved_far(const pass_rewriter *rw)
{
    enum { MOST_MOVES = 12 };
    return rw->generation >= MOST_MOVES;
}

/* Tables that passes include. */
extern const pass_rule pass_folding_rules[];
extern const pass_rule pass_view_rules[];
extern const pass_rule pass_batch_rules[];
extern const pass_rule pass_activation_rules[];
extern const pass_rule pass_norm_rules[];
extern const pass_rule pass_phase_rules[];

/* Has runs go on checking the guards of a node that is about to be replaced. */
void pass_keep_guards(ir_node *n);
/* A rule that replaces a node by its op's expansion, if that has one. */
ir_value *pass_expand(pass_rewriter *rw, ir_node *n);
/* A rule that moves a `permute` ahead of a reshape that merges axes, such as samples and heads. */
ir_value *pass_sink_merge_past_permute(pass_rewriter *rw, ir_node *n);
/* A rule that replaces a `matmul` by a `linear`, if its right operand is one matrix. */
ir_value *pass_matmul_as_linear(pass_rewriter *rw, ir_node *n);

#endif
