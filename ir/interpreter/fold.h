/* Constant folding, for passes and for importers that need a value at once. */
#ifndef QCC_IR_INTERPRETER_FOLD_H
#define QCC_IR_INTERPRETER_FOLD_H

#include "ir/builder.h"

/* Whether no symbol appears in the node's attributes or in its results' shapes. */
bool ir_is_static(const ir_node *n);

/* Whether the node has static shapes, only constant operands and no state; and is not one that
 * would blow a small tensor up into a large one. */
bool ir_can_fold(const ir_node *n);

/* Evaluates a node for which ir_can_fold holds, and builds a constant for each result. The node
 * stays. A check that fails is an error in the model, since every run would meet it. */
void ir_fold(ir_builder *b, const ir_node *n, ir_value **results);

#endif
