/* How each op is written in ONNX. An op with no rule, or whose rules decline, is written as its
 * expansion or else as its formula. So a new op needs a rule only if ONNX has an operator for it.
 */
#ifndef QCC_FRONTEND_ONNX_EXPORT_RULES_H
#define QCC_FRONTEND_ONNX_EXPORT_RULES_H

#include "frontend/onnx/export/draft.h"
#include "ir/infer.h"

typedef struct export_call {
    export_draft *d;
    ir_table *edges; /* By value. */
    const ir_node *n;
    const char *op;  /* The rule's. */
    export_edge **x; /* At least IR_MAX_OPERANDS; one that is left out is NULL. */
    export_edge *y[IR_MAX_EXPANDED_RESULTS];
} export_call;

/* A table of rules ends with {0}. */
typedef struct export_rule {
    const ir_op *from;
    /* Returns the first result and stores any others in `y`; or declines with NULL. */
    export_edge *(*emit)(export_call *c);
    const char *op;  /* For an emitter that serves several operators. */
    unsigned dtypes; /* Of the first operand, or 0 for any. */
    bool widens;     /* Runtimes lack the operator for bytes; see export_working_type. */
} export_rule;

extern const export_rule export_elementwise_rules[]; /* elementwise.c */
extern const export_rule export_shape_rules[];       /* shapes.c */
extern const export_rule export_layer_rules[];       /* layers.c */
extern const export_rule export_window_rules[];      /* windows.c */
extern const export_rule export_quantized_rules[];   /* quantized.c */
extern const export_rule export_selection_rules[];   /* selection.c */

/* Writes all but the graph's `return`. `edges` has its parameters, and gets its values. */
qcc_status export_nodes(export_draft *d, ir_table *edges, ir_graph *graph);
/* control.c: whether the node is an `if`, a `loop`, a `bind_size` or a `fail`, and writing one. */
bool export_is_control(const ir_node *n);
qcc_status export_control(export_draft *d, ir_table *edges, ir_node *n);
/* control.c: takes from an output the axes that the method's `return` hides. */
export_port export_hiding_axes(export_draft *d, export_port output, ir_dim hidden);

/* The edge of a value that comes before the node; NULL for NULL. */
export_edge *export_edge_of(export_call *c, const ir_value *value);
/* The rule's operator on all the operands. */
export_edge *export_with(export_call *c, export_attrs attrs);
export_edge *export_plain(export_call *c);
/* Exports result `y` by its op's formula; NULL if the formula has a term that ONNX lacks. */
export_edge *export_formula(export_call *c, const ir_value *y);
/* A `dequantize`, or with `transposes` that of its matrix turned; NULL if it is no
 * DequantizeLinear. */
export_edge *export_dequantized(export_call *c, const ir_node *n, bool transposes);
/* The u8 codes, 128 higher, for i8 ones. */
export_edge *export_unsigned(export_draft *d, export_edge *codes);
/* A reduction of data of the first operand's type. It keeps the NaN that runtimes' ReduceMin and
 * ReduceMax skip. */
export_edge *export_reduced(export_call *c, const char *op, export_edges inputs,
                            export_attrs attrs);

#endif
