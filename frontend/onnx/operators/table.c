#include "frontend/onnx/operators/table.h"

#include "frontend/onnx/operators/axes.h"

#include <string.h>

static const onnx_operator *const families[] = {
    onnx_elementwise_operators,
    onnx_shape_operators,
    onnx_index_operators,
    onnx_matmul_operators,
    onnx_reduce_operators,
    onnx_normalize_operators,
    onnx_quantized_operators,
    onnx_conv_operators,
    onnx_pool_operators,
    onnx_resize_operators,
    onnx_attention_operators,
    onnx_einsum_operators,
    onnx_loop_operators,
    onnx_recurrent_operators,
    onnx_selection_operators,
    onnx_sequence_operators,
    onnx_slice_operators,
    onnx_signal_operators,
    onnx_random_operators,
    onnx_estimator_operators,
    onnx_fused_operators,
    onnx_fused_attention_operators,
    onnx_grouped_attention_operators,
    onnx_linear_attention_operators,
    onnx_blocked_operators,
    onnx_tabular_operators,
    onnx_cast_operators,
    onnx_loss_operators,
    onnx_sample_operators,
    onnx_scan_operators,
    onnx_pack_operators,
    onnx_ngram_operators,
};

static bool is_named(const onnx_operator *op, const char *domain, const char *name)
{
    size_t length = strlen(domain);
    if (!length)
        return strcmp(op->name, name) == 0;
    return strncmp(op->name, domain, length) == 0 && op->name[length] == '.' &&
           strcmp(op->name + length + 1, name) == 0;
}

static const onnx_operator *find(const char *domain, const char *name)
{
    for (int i = 0; i < RT_COUNT(families); i++)
        for (const onnx_operator *op = families[i]; op->name; op++)
            if (is_named(op, domain, name))
                return op;
    return NULL;
}

const onnx_operator *onnx_find_operator(const onnx_node *node)
{
    return strchr(node->op_type, '.') ? NULL : find(node->domain, node->op_type);
}

bool onnx_is_if(const onnx_node *node)
{
    return !*node->domain && strcmp(node->op_type, "If") == 0;
}

ir_value *onnx_convert(const onnx_call *c, const onnx_operator *op, ir_values inputs)
{
    onnx_call inner = *c;
    inner.op = op->op;
    inner.input_count = inputs.count;
    inner.x = IR_ARRAY(c->arena, ir_value *, rt_max(inputs.count, ONNX_MOST_OPERANDS));
    for (int i = 0; i < inputs.count; i++)
        inner.x[i] = inputs.items[i];
    if (onnx_ok(c) && onnx_has_open_axes(&inner, op))
        return onnx_convert_for_any_axes(&inner, op);
    return onnx_ok(c) ? op->convert(&inner) : NULL;
}

ir_value *onnx_convert_as(onnx_call *c, const char *name, ir_values inputs)
{
    return onnx_convert(c, find("", name), inputs);
}

ir_value *onnx_convert_with(onnx_call *c, const char *name, ir_values inputs,
                            onnx_attributes attributes)
{
    onnx_call inner = *c;
    inner.attributes = attributes;
    return onnx_convert_as(&inner, name, inputs);
}
