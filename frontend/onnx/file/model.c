#include "frontend/onnx/file/model.h"

#include <string.h>

int64_t onnx_opset(const onnx_model *model, const ir_table *opsets, const char *domain)
{
    const int64_t *version = ir_name_find(opsets, domain);
    if (!version || !*version)
        version = ir_name_find(&model->opsets, domain);
    return version ? *version : 0;
}

static const char *function_key(ir_arena *arena, const char *domain, const char *name,
                                const char *overload)
{
    return ir_format(arena, "%zu,%zu,%s%s%s", strlen(domain), strlen(name), domain, name, overload);
}

void onnx_add_function(onnx_model *model, onnx_function *f)
{
    const char *key = function_key(model->arena, f->domain, f->name, f->overload);
    *ir_name_place(&model->function_index, key) = f;
    IR_PUSH(model->arena, model->functions, f);
}

const onnx_function *onnx_callee(const onnx_model *model, const onnx_node *node)
{
    if (!model->functions.count)
        return NULL;
    return ir_name_find(&model->function_index,
                        function_key(model->arena, node->domain, node->op_type, node->overload));
}

const onnx_attribute *onnx_find_attribute(const onnx_attributes *attributes, const char *name)
{
    for (int i = 0; i < attributes->count; i++)
        if (strcmp(attributes->items[i].name, name) == 0)
            return &attributes->items[i];
    return NULL;
}
