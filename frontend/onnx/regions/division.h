/* Divides an ONNX graph between qcc and a host that keeps the graph, such as ONNX Runtime.
 *
 * A region is a set of nodes that the host can replace by one node: no path leaves it and comes
 * back. Here the host must keep Det, so the layer before it and the two after it cannot share one:
 *
 *     x -> MatMul -> Det -> Mul -> MatMul -> y
 *          region 0  host   region 1
 */
#ifndef QCC_FRONTEND_ONNX_REGIONS_DIVISION_H
#define QCC_FRONTEND_ONNX_REGIONS_DIVISION_H

#include "frontend/onnx/regions/verdicts.h"

typedef struct onnx_part {
    IR_LIST(int) nodes; /* Their positions in the file. */
    onnx_ports inputs, outputs;
    bool reads_inner_values; /* Some of its inputs are not the model's. */
} onnx_part;

typedef struct onnx_division {
    IR_LIST(onnx_part) regions;
    onnx_verdict *verdicts; /* By position. */
    int node_count;
} onnx_division;

/* Makes as few regions as the verdicts allow, in the verdicts' arena. The host gets further nodes,
 * where a value could not cross a border. */
onnx_division onnx_divide(const onnx_model *model, onnx_verdicts *verdicts);
/* Reduces a model that has only been decoded to one region. */
void onnx_keep_region(onnx_model *model, const onnx_part *region);

#endif
