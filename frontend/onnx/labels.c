#include "frontend/onnx/labels.h"

#include <string.h>

enum { STRING_ELEMENT = 8 };

static bool is(const onnx_node *node, const char *domain, const char *op_type)
{
    return strcmp(node->domain, domain) == 0 && strcmp(node->op_type, op_type) == 0;
}

static bool picks_labels(const onnx_node *node)
{
    return is(node, "ai.onnx.ml", "ArrayFeatureExtractor");
}

static onnx_attribute *attribute_of(const onnx_node *node, const char *name)
{
    return (onnx_attribute *)onnx_find_attribute(&node->attributes, name);
}

/* The attribute 'to' of a Cast to strings; else NULL. */
static onnx_attribute *cast_to_strings(const onnx_node *node)
{
    onnx_attribute *to = is(node, "", "Cast") ? attribute_of(node, "to") : NULL;
    return to && to->integer == STRING_ELEMENT ? to : NULL;
}

/* Whether the one output has elements of the first input. */
static bool passes_on(const onnx_node *node)
{
    return node->inputs.count && *node->inputs.items[0] && node->outputs.count == 1 &&
           (is(node, "", "Identity") || is(node, "", "Reshape") || is(node, "", "Flatten") ||
            is(node, "", "Squeeze") || picks_labels(node) || cast_to_strings(node));
}

/* The names whose elements some node looks at, at once or after they have been passed on. */
static ir_table find_inspected(onnx_model *model)
{
    ir_table inspected = {model->arena};
    for (int i = model->graph->nodes.count - 1; i >= 0; i--) {
        const onnx_node *node = model->graph->nodes.items[i];
        bool spares_first = passes_on(node) && !ir_name_find(&inspected, node->outputs.items[0]);
        for (int j = spares_first; node->is_needed && j < node->reads.count; j++)
            *ir_name_place(&inspected, node->reads.items[j]) = model;
    }
    return inspected;
}

static onnx_ints positions(ir_arena *arena, int64_t count)
{
    onnx_ints list = {0};
    for (int64_t i = 0; i < count; i++)
        IR_PUSH(arena, list, i);
    return list;
}

/* This and the next return the labels that they have replaced, or NULL. */
static onnx_names *number_attribute(onnx_model *model, const onnx_node *node)
{
    onnx_attribute *labels = attribute_of(node, "classlabels_strings");
    if (!labels ||
        !(is(node, "ai.onnx.ml", "LinearClassifier") || is(node, "ai.onnx.ml", "SVMClassifier")))
        return NULL;
    *labels = (onnx_attribute){"classlabels_ints", "", ONNX_INTS,
                               .integers = positions(model->arena, labels->texts.count),
                               .texts = labels->texts};
    return &labels->texts;
}

static onnx_names *number_initializer(onnx_model *model, const char *name)
{
    const onnx_edge *edge = ir_name_find(&model->graph->edges, name);
    onnx_tensor *tensor = (onnx_tensor *)edge->initializer;
    if (!tensor || tensor->element != STRING_ELEMENT || tensor->dims.count != 1 ||
        tensor->dims.items[0] != tensor->strings.count)
        return NULL;
    onnx_ints numbers = positions(model->arena, tensor->strings.count);
    size_t size = (size_t)numbers.count * sizeof *numbers.items;
    *tensor = (onnx_tensor){tensor->name,   ONNX_INT64,
                            tensor->dims,   .raw = {.size = size, .joined = {model->arena}},
                            .location = "", .strings = tensor->strings};
    if (size)
        ir_write(&tensor->raw.joined, numbers.items, size);
    return &tensor->strings;
}

ir_table onnx_number_labels(onnx_model *model)
{
    ir_table numbered = {model->arena};
    if (!onnx_opset(model, &model->opsets, "ai.onnx.ml"))
        return numbered;
    ir_table inspected = find_inspected(model);
    for (int i = 0; i < model->graph->nodes.count; i++) {
        const onnx_node *node = model->graph->nodes.items[i];
        if (!node->outputs.count || ir_name_find(&inspected, node->outputs.items[0]))
            continue;
        const char *source = passes_on(node) ? node->inputs.items[0] : NULL;
        if (source && picks_labels(node) && !ir_name_find(&inspected, source) &&
            !ir_name_find(&numbered, source))
            *ir_name_place(&numbered, source) = number_initializer(model, source);
        onnx_names *labels =
            source ? ir_name_find(&numbered, source) : number_attribute(model, node);
        *ir_name_place(&numbered, node->outputs.items[0]) = labels;
        onnx_attribute *to = cast_to_strings(node);
        if (labels && to)
            to->integer = ONNX_INT64;
    }
    return numbered;
}
