#include "frontend/onnx/file/growth.h"

#include "ir/limits.h"

#include <string.h>

typedef struct bulk {
    int64_t nodes;
    int64_t copied; /* The bytes of the functions called, and of their nodes' prefixes. */
    int height;     /* The depth of the calls and branches inside. */
    bool is_complete;
} bulk;

typedef struct gauge {
    onnx_model *model;
    ir_table functions; /* Each function's bulk. */
} gauge;

static qcc_status measure_graph(gauge *g, const onnx_graph *graph, int depth, bulk *total);

static qcc_status check(const gauge *g, const bulk *b, int depth)
{
    if (depth + b->height > ONNX_MAX_NESTING)
        return onnx_unsupported(g->model, "expected calls and branches nested at most %d deep",
                                ONNX_MAX_NESTING);
    if (b->nodes > IR_MAX_NODES)
        return onnx_unsupported(g->model, "expected at most %d nodes once functions are inlined",
                                IR_MAX_NODES);
    if (b->copied - (int64_t)g->model->file->size > IR_MAX_BULK)
        return onnx_unsupported(g->model,
                                "expected the model to grow by at most %d MiB as its functions "
                                "are inlined",
                                IR_MAX_BULK >> 20);
    return QCC_OK;
}

static void include(bulk *total, const bulk *inner)
{
    total->nodes += inner->nodes;
    total->copied += inner->copied;
    total->height = (int)rt_max(total->height, inner->height + 1);
}

static qcc_status measure_call(gauge *g, const onnx_node *node, const onnx_function *function,
                               int depth, bulk *total)
{
    bulk *body = ir_pointer_find(&g->functions, function);
    if (!body) {
        body = *ir_pointer_place(&g->functions, function) = IR_NEW(g->functions.arena, bulk);
        RT_TRY(measure_graph(g, &function->body, depth + 1, body));
    }
    if (!body->is_complete)
        return onnx_bad_model(g->model, "the function '%s' calls itself", function->name);
    include(total, body);
    total->copied += (int64_t)function->size + (int64_t)strlen(node->name) * body->nodes;
    return QCC_OK;
}

static qcc_status measure_node(gauge *g, const onnx_node *node, int depth, bulk *total)
{
    total->nodes++;
    for (int i = 0; i < node->attributes.count; i++) {
        bulk branch = {0};
        if (!node->attributes.items[i].graph)
            continue;
        RT_TRY(measure_graph(g, node->attributes.items[i].graph, depth + 1, &branch));
        include(total, &branch);
    }
    const onnx_function *function = onnx_callee(g->model, node);
    return function ? measure_call(g, node, function, depth, total) : QCC_OK;
}

static qcc_status measure_graph(gauge *g, const onnx_graph *graph, int depth, bulk *total)
{
    RT_TRY(check(g, total, depth));
    for (int i = 0; i < graph->nodes.count; i++) {
        RT_TRY(measure_node(g, graph->nodes.items[i], depth, total));
        RT_TRY(check(g, total, depth));
    }
    total->is_complete = true;
    return QCC_OK;
}

qcc_status onnx_check_growth(onnx_model *model)
{
    gauge g = {model, {ir_arena_new(model->arena)}};
    RT_TRY(measure_graph(&g, model->graph, 1, &(bulk){0}));
    ir_arena_free(g.functions.arena);
    return QCC_OK;
}
