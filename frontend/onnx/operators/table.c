#include "frontend/onnx/operators/table.h"

#include <string.h>

static const onnx_operator *const families[] = {
    onnx_elementwise_operators, onnx_shape_operators,     onnx_index_operators,
    onnx_matmul_operators,      onnx_reduce_operators,    onnx_normalize_operators,
    onnx_quantized_operators,   onnx_conv_operators,      onnx_pool_operators,
    onnx_resize_operators,      onnx_attention_operators, onnx_einsum_operators,
    onnx_loop_operators,        onnx_recurrent_operators, onnx_selection_operators,
    onnx_sequence_operators,    onnx_slice_operators};

static const onnx_operator *find(const char *prefix, const char *name)
{
    size_t length = strlen(prefix);
    for (int i = 0; i < RT_COUNT(families); i++)
        for (const onnx_operator *op = families[i]; op->name; op++)
            if (strncmp(op->name, prefix, length) == 0 && strcmp(op->name + length, name) == 0)
                return op;
    return NULL;
}

const onnx_operator *onnx_find_operator(const onnx_node *node)
{
    if (strcmp(node->domain, "com.microsoft") == 0)
        return find(ONNX_MICROSOFT, node->op_type);
    return *node->domain || strchr(node->op_type, '.') ? NULL : find("", node->op_type);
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
    return onnx_ok(c) ? op->convert(&inner) : NULL;
}

ir_value *onnx_convert_as(onnx_call *c, const char *name, ir_values inputs)
{
    return onnx_convert(c, find("", name), inputs);
}
