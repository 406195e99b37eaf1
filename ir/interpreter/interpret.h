/* The reference interpreter: the oracle for compiled code, and the constant folder. */
#ifndef QCC_IR_INTERPRETER_INTERPRET_H
#define QCC_IR_INTERPRETER_INTERPRET_H

#include "ir/module.h"
#include "ir/op.h"

/* Runs a method on `args`, which leave out %self and fit the signature's element types and ranks.
 * `results` receives tensors to which `arena` has a reference. */
qcc_status ir_interpret(const ir_method *method, rt_tensor *const *args, ir_arena *arena,
                        rt_tensor **results);

/* ir_interpret for one node with static shapes, given a tensor for each operand that is no
 * module. */
qcc_status ir_evaluate(const ir_node *n, rt_tensor *const *args, ir_arena *arena,
                       rt_tensor **results);

/* What an op's `eval` is given. */
struct ir_evaluation {
    const ir_node *node;
    rt_tensor *const *args; /* NULL for a module. */
    rt_tensor **results;    /* To be set, by ir_new_result or to a tensor that outlives `arena`. */
    ir_arena *arena;        /* Freed after the node. */
    ir_table *bindings;     /* The size for which each symbol stands now. */
};

typedef qcc_status ir_evaluator(ir_evaluation *e);

/* Follows a context's values through runs and through passes. */
struct ir_watcher {
    /* Called for each node of an interpreted graph, with the function that evaluates the node. */
    qcc_status (*evaluate)(ir_watcher *watcher, ir_evaluation *e, ir_evaluator *evaluate);
    /* Hears of each ir_replace_uses. */
    void (*replaced)(ir_watcher *watcher, const ir_value *value, const ir_value *by);
};

/* Runs the nodes that are the host's, if a context has one; see ir/ops/custom.h. */
struct ir_host_runner {
    /* `evaluate` is how the interpreter would run the node with no runner. */
    qcc_status (*run)(const ir_host_runner *runner, ir_evaluation *e, ir_evaluator *evaluate);
};

/* Fails if the result's sizes make no possible tensor. */
qcc_status ir_check_result_size(const ir_evaluation *e, int index);
/* Makes an uninitialized tensor of the result's type. */
rt_tensor *ir_new_result(ir_evaluation *e, int index);
int64_t ir_evaluate_dim(const ir_evaluation *e, ir_dim dim);
/* Runs `graph` on the node's operands and takes its results. */
qcc_status ir_evaluate_graph(ir_evaluation *e, const ir_graph *graph);
/* The elements of `source` that `view` selects, as a dense tensor. */
rt_tensor *ir_read_view(ir_evaluation *e, rt_tensor *source, const ir_view *view);
/* Stores the elements of `source` in those of `target` that `view` selects. */
void ir_write_view(ir_evaluation *e, rt_tensor *target, const ir_view *view,
                   const rt_tensor *source);

/* Reports a fault in the data, blaming the node. */
#define ir_bad_data(e, ...) (ir_node_report((e)->node, __VA_ARGS__), QCC_BAD_DATA)

#endif
