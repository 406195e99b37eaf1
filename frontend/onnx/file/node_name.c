#include "frontend/onnx/file/node_name.h"

#include "ir/graph.h"

#include <string.h>

/* The last item but one of a list such as "['', 'layer1', 'layer1.0', 'add']", whose items are the
 * paths of the enclosing modules and then the name of the op. */
static const char *innermost_module(ir_arena *arena, const char *scopes)
{
    static const char gap[] = "', '";
    const char *start = NULL, *end = NULL;
    for (const char *at = scopes; (at = strstr(at, gap)); at += strlen(gap)) {
        start = end ? end + strlen(gap) : NULL;
        end = at;
    }
    return start ? ir_strndup(arena, start, (size_t)(end - start)) : "";
}

/* A layer into which the exporter folded a batch norm bears the scopes of that norm. Only the name
 * of its weight still tells of its own module. */
static const char *module_of(ir_arena *arena, const onnx_node *node)
{
    const char *weight = node->inputs.count > 1 ? node->inputs.items[1] : "";
    const char *suffix = strrchr(weight, '.');
    if (strstr(node->rewrites, "FuseBatchNormInto") && suffix && strcmp(suffix, ".weight") == 0)
        return ir_strndup(arena, weight, (size_t)(suffix - weight));
    return innermost_module(arena, node->scopes);
}

const char *onnx_node_name(ir_arena *arena, const onnx_node *node)
{
    const char *module = module_of(arena, node);
    return *module ? ir_format(arena, "%s" IR_OWN_NAME_MARK "%s", module, node->name) : node->name;
}
