/* Layers that are better left in float, as far as the graph and the weights show with no data:
 * those that gain nothing from int8, and those whose errors something would magnify. */
#ifndef QCC_PASSES_QUANTIZE_CHOOSE_FRAGILE_H
#define QCC_PASSES_QUANTIZE_CHOOSE_FRAGILE_H

#include "passes/quantize/qconfig.h"

/* Adds a choice of float for each such layer that no pattern names, if the general preset is one of
 * qcc's own; and of dynamic for a convolution of one pixel. Returns a table from their names to the
 * reasons. */
ir_table pass_spare_fragile_layers(ir_arena *arena, const ir_graph *graph, pass_qconfigs *qconfigs);

#endif
