/* The operators that can be imported. Each file in this folder has one family's converters. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_TABLE_H
#define QCC_FRONTEND_ONNX_OPERATORS_TABLE_H

#include "frontend/onnx/operators/pieces.h"

/* The prefixes of ONNX Runtime's own operators, and of the operators for classical models. */
#define ONNX_MICROSOFT "com.microsoft."
#define ONNX_ML "ai.onnx.ml."

/* Each ends with an empty entry. */
extern const onnx_operator onnx_attention_operators[], onnx_conv_operators[],
    onnx_einsum_operators[], onnx_elementwise_operators[], onnx_index_operators[],
    onnx_matmul_operators[], onnx_normalize_operators[], onnx_pool_operators[],
    onnx_quantized_operators[], onnx_reduce_operators[], onnx_resize_operators[],
    onnx_shape_operators[], onnx_loop_operators[], onnx_recurrent_operators[],
    onnx_selection_operators[], onnx_sequence_operators[], onnx_slice_operators[],
    onnx_signal_operators[], onnx_random_operators[], onnx_cast_operators[], onnx_loss_operators[],
    onnx_sample_operators[], onnx_scan_operators[], onnx_pack_operators[], onnx_ngram_operators[];
extern const onnx_operator onnx_estimator_operators[], onnx_fused_operators[],
    onnx_fused_attention_operators[], onnx_grouped_attention_operators[],
    onnx_linear_attention_operators[], onnx_blocked_operators[], onnx_tabular_operators[];

/* NULL if qcc lacks the node's operator. The operator If has no entry, since the walk builds it. */
const onnx_operator *onnx_find_operator(const onnx_node *node);
bool onnx_is_if(const onnx_node *node);

/* What `op` makes of these inputs, with the call's attributes. The converter gets a copy of the
 * call, in which it may change anything; only the outputs are shared. */
ir_value *onnx_convert(const onnx_call *c, const onnx_operator *op, ir_values inputs);
/* onnx_convert for the operator `name`, which starts with its domain if it has one. */
ir_value *onnx_convert_as(onnx_call *c, const char *name, ir_values inputs);
/* onnx_convert_as, with these attributes in place of the call's. */
ir_value *onnx_convert_with(onnx_call *c, const char *name, ir_values inputs,
                            onnx_attributes attributes);
#define ONNX_CONVERT_WITH(c, name, inputs, ...)                                   \
    onnx_convert_with(c, name, inputs,                                            \
                      (onnx_attributes){.items = (onnx_attribute[]){__VA_ARGS__}, \
                                        .count = RT_COUNT(((onnx_attribute[]){__VA_ARGS__}))})

#endif
