/* What the passes that win back accuracy share. They touch only layers whose qconfig asks for them,
 * so that PyTorch's presets keep PyTorch's results. They use no function of the C library that may
 * round differently from one system to the next. */
#ifndef QCC_PASSES_REFINE_REFINE_H
#define QCC_PASSES_REFINE_REFINE_H

#include "ir/lazy.h"
#include "passes/pass.h"

/* A `linear` or `conv2d` whose weight and bias are constants. A `linear` has one tap. */
typedef struct pass_weighted {
    ir_node *node;
    ir_node *reader;                /* Has the weight as operand 1: the node, or its observer. */
    const rt_tensor *weight, *bias; /* The weight may be lazy, and the bias NULL. */
    int64_t outputs, inputs, taps, groups; /* `inputs` counts one group's. */
} pass_weighted;

/* Fails too for a weight that another layer reads, which changing would duplicate. */
bool pass_read_layer(ir_node *n, pass_weighted *out);
/* The layer with a weight that has its elements, which the arena holds. It is for reading only. */
pass_weighted pass_with_elements(const pass_weighted *l, ir_arena *arena);
/* The values that nodes of kind `op` take first, each once. */
ir_values pass_first_operands(const pass_context *pc, const ir_op *op);
bool pass_is_refined(const pass_context *pc, const ir_node *n);
/* Whether the layer is refined, and both its input and its weight are observed. */
bool pass_is_refined_static(const pass_context *pc, const pass_weighted *l);

/* The first input channel of an output's group. */
int64_t pass_first_input(const pass_weighted *l, int64_t output);
/* Adds the square of each weight to the sum for its input channel. It needs the elements. */
void pass_add_column_squares(const pass_weighted *l, double *sums);

/* pass_add_column_squares, with each square as a share of its output's sum of squares, so that no
 * huge output decides alone. */
void pass_add_column_shares(const pass_weighted *l, ir_arena *arena, double *sums);

/* The value that lies one part in `parts` of the way up from the least: for 2, the median. */
double pass_quantile(ir_arena *arena, const double *values, int64_t count, int parts);

/* Setting a layer's weight or bias releases the old constant, if nothing else reads it. */

qcc_status pass_set_weight(pass_weighted *l, rt_tensor *weight);
qcc_status pass_edit_weight(pass_weighted *l, ir_arena *arena, ir_row_edit edit);
/* Multiplies the weights by a factor for each output and one for each input channel, and the bias
 * by the first. Either list may be NULL. */
qcc_status pass_scale_layer(pass_weighted *l, ir_arena *arena, const float *by_output,
                            const float *by_input);
/* Adds to the bias. A layer that has none is built anew, so the old node is gone. */
qcc_status pass_add_to_bias(pass_weighted *l, ir_arena *arena, const double *addends);

/* rotate.c: whether `rotate-inputs` would take the layer, and what it does to each row of weights.
 */
bool pass_would_rotate(const pass_context *pc, const pass_weighted *l);
extern const ir_row_edit pass_rotation;

/* A constant for `count` floats. */
ir_value *pass_vector(ir_builder *b, const float *values, int64_t count);

#endif
