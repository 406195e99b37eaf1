/* Where a quantized graph rounds, and which layer is to blame for each place. The graph is one that
 * `insert-quant-dequant` has just left: all float, with a quantize and a dequantize, a "round
 * trip", wherever a value is rounded. */
#ifndef QCC_PASSES_BUDGET_SURVEY_H
#define QCC_PASSES_BUDGET_SURVEY_H

#include "passes/pass.h"

/* All the nodes with weights that have one name, since a qconfig cannot tell them apart. */
typedef struct pass_named_layer {
    const char *name;
    const ir_node *node; /* The layer's first node. */
    bool is_rounded;
    bool is_dynamic; /* The layer's input is rounded with a scale that each run chooses. */
} pass_named_layer;

/* A node that reads a rounded activation: a layer, or an op between layers such as a residual sum,
 * for which the last layer before it is blamed. */
typedef struct pass_site {
    const ir_node *node;
    int operand, layer;
    const ir_node *dequantize; /* Ends the round trip. Only views and the like come after it. */
    const ir_node *origin; /* A `cat` or an op with a fixed scale that feeds the site; or NULL. */
    bool is_nested;        /* In a branch or a loop. */
    bool is_late;          /* The site's shape depends on values. */
} pass_site;

/* A layer's operands before anything was done to round them, or to make up for that. */
typedef struct pass_exact_operands {
    rt_tensor *weight, *bias;
    bool keeps_bias; /* The bias is known only at run time, so has not changed. */
} pass_exact_operands;

typedef struct pass_survey {
    const ir_graph *graph;
    ir_table first_added; /* From it and each region to an id, below which nodes are the model's. */
    IR_LIST(pass_named_layer) layers;
    IR_LIST(pass_site) sites; /* In the order of IR_EACH_NESTED_NODE. */
    ir_table exact;           /* From a rounded layer's node to its pass_exact_operands. */
    ir_table numbers;         /* From a layer's name to its index. */
} pass_survey;

/* Takes a calibrated method as far as its round trips, and finds them. */
qcc_status pass_survey_rounding(ir_method *method, const pass_options *options, ir_arena *arena,
                                pass_survey *out);

/* Whether the node has weights, or keeps one that does on the host. */
bool pass_is_layer(const ir_node *n);
int pass_layer_number(const pass_survey *survey, const ir_node *layer);
/* What the round trip that ends in `n` starts from; NULL if `n` ends none. */
ir_value *pass_unrounded(const pass_survey *survey, const ir_node *n);

/* A layer's work at the sizes that `bindings` give, over all turns of the loops around it; 0 for
 * any other node. Every branch counts, and a size or a number of turns that depends on values is 1.
 */
double pass_multiply_adds(const ir_node *n, const ir_table *bindings);
/* Stands for the time that a layer loses in float. A clock would make choices vary. */
double pass_float_cost(const ir_node *n, const ir_table *bindings);

#endif
