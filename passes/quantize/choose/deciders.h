/* The layers that a run's course depends on. Rounding there would not make results a little less
 * accurate, but give them other sizes, or take another branch. */
#ifndef QCC_PASSES_QUANTIZE_CHOOSE_DECIDERS_H
#define QCC_PASSES_QUANTIZE_CHOOSE_DECIDERS_H

#include "ir/graph.h"

/* A table of nodes, by address: all that lead to a condition or a `bind_size`, even by way of an
 * attribute. What `nonzero`, `nms` and `unique` select is usually a model's result, such as its
 * detections, so for those it has only the nodes back to the nearest layers. */
ir_table pass_find_deciders(ir_arena *arena, const ir_graph *graph);

#endif
