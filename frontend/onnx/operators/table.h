/* The operators that can be imported. Each file in this folder has one family's converters. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_TABLE_H
#define QCC_FRONTEND_ONNX_OPERATORS_TABLE_H

#include "frontend/onnx/operators/pieces.h"

/* Starts the name of one of ONNX Runtime's own operators. */
#define ONNX_MICROSOFT "com.microsoft."

/* Each ends with an empty entry. */
extern const onnx_operator onnx_attention_operators[], onnx_conv_operators[],
    onnx_einsum_operators[], onnx_elementwise_operators[], onnx_index_operators[],
    onnx_matmul_operators[], onnx_normalize_operators[], onnx_pool_operators[],
    onnx_quantized_operators[], onnx_reduce_operators[], onnx_resize_operators[],
    onnx_shape_operators[], onnx_loop_operators[], onnx_recurrent_operators[],
    onnx_selection_operators[], onnx_sequence_operators[], onnx_slice_operators[];

/* NULL if there is none. If is not among them: the walk builds it. */
const onnx_operator *onnx_find_operator(const onnx_node *node);
bool onnx_is_if(const onnx_node *node);

/* What `op` makes of these inputs, with the call's attributes. The converter gets a copy of the
 * call, in which it may change anything; only the outputs are shared. */
ir_value *onnx_convert(const onnx_call *c, const onnx_operator *op, ir_values inputs);
/* The same for the standard operator `name`. */
ir_value *onnx_convert_as(onnx_call *c, const char *name, ir_values inputs);

#endif
