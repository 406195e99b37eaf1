/* The stages of an import, and the method that it makes. */
#include "frontend/files.h"
#include "frontend/onnx/dynamic.h"
#include "frontend/onnx/growth.h"
#include "frontend/onnx/onnx.h"
#include "frontend/onnx/schedule.h"
#include "frontend/onnx/survey.h"
#include "frontend/onnx/tensors.h"
#include "frontend/onnx/walk.h"
#include "ir/verify.h"

#include <inttypes.h>
#include <string.h>

/* ---- Inputs ---- */

/* Some writers give every open size the same placeholder, which does not make them equal. */
static bool is_real_name(const char *symbol)
{
    static const char *const placeholders[] = {"", "?", "-1", "None"};
    for (int i = 0; i < RT_COUNT(placeholders); i++)
        if (strcmp(symbol, placeholders[i]) == 0)
            return false;
    return true;
}

static ir_table declared_symbols(const onnx_model *model)
{
    ir_table symbols = {model->arena};
    for (int i = 0; i < model->graph->inputs.count; i++) {
        const onnx_extents *extents = &model->graph->inputs.items[i].extents;
        for (int axis = 0; axis < extents->count; axis++)
            *ir_name_place(&symbols, extents->items[axis].symbol) = &extents->items[axis];
    }
    return symbols;
}

static ir_dim dim_of(ir_context *ctx, ir_table *symbols, const onnx_port *input, int axis)
{
    const onnx_extent *extent = &input->extents.items[axis];
    if (extent->size >= 0)
        return ir_dim_const(ctx, extent->size);
    if (is_real_name(extent->symbol))
        return ir_dim_symbol(ctx, extent->symbol);
    const char *name = ir_format(symbols->arena, "%s_%d", input->name, axis);
    while (ir_name_find(symbols, name))
        name = ir_format(symbols->arena, "%s_", name);
    *ir_name_place(symbols, name) = (void *)extent;
    return ir_dim_symbol(ctx, name);
}

static qcc_status type_of(onnx_model *model, ir_table *symbols, const onnx_port *input,
                          const ir_type **type)
{
    if (!input->has_shape)
        return onnx_unsupported(model, "expected the input '%s' to declare its rank", input->name);
    if (input->extents.count > QCC_MAX_RANK)
        return onnx_unsupported(model, "expected the input '%s' to have at most %d axes, found %d",
                                input->name, QCC_MAX_RANK, input->extents.count);
    ir_shape shape = {input->extents.count};
    int64_t least[QCC_MAX_RANK];
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = dim_of(model->ctx, symbols, input, i);
        least[i] = shape.dims[i]->low;
    }
    qcc_dtype dtype;
    onnx_dtype(input->element, &dtype);
    *type = ir_tensor_type(model->ctx, dtype, shape);
    if (rt_element_count(shape.rank, least) < 0)
        return onnx_bad_model(model, "expected the input '%s' to have 0 to 2^40 elements, found %s",
                              input->name, ir_type_text(model->ctx, *type));
    return QCC_OK;
}

static qcc_status add_params(onnx_model *model, ir_graph *graph, ir_value **params)
{
    ir_table symbols = declared_symbols(model);
    for (int i = 0; i < model->graph->inputs.count; i++) {
        const onnx_port *input = &model->graph->inputs.items[i];
        if (((const onnx_slot *)ir_name_find(&model->graph->slots, input->name))->initializer)
            continue;
        const ir_type *type;
        RT_TRY(type_of(model, &symbols, input, &type));
        params[i] = ir_add_param(graph, type, input->name);
    }
    return QCC_OK;
}

/* ---- The method ---- */

/* An output that is listed twice is returned once. */
static void add_return(onnx_importer *im, ir_method *method, ir_value **results)
{
    const onnx_ports *outputs = &im->model->graph->outputs;
    ir_arena *lasting = im->model->ctx->arena;
    ir_table seen = {im->model->arena};
    for (int i = 0; i < outputs->count; i++) {
        void **place = ir_name_place(&seen, outputs->items[i].name);
        if (*place)
            continue;
        *place = results[method->result_names.count] = results[i];
        IR_PUSH(lasting, method->result_names, ir_strdup(lasting, outputs->items[i].name));
    }
    im->builder.name = NULL;
    int count = method->result_names.count, masks = 0;
    ir_dim *hidden = IR_ARRAY(im->model->arena, ir_dim, count);
    for (int i = 0; i < count; i++) {
        ir_dim mask = onnx_facts_of(im, results[i])->hidden;
        hidden[i] = mask ? mask : ir_dim_const(im->model->ctx, 0);
        masks = mask ? count : masks;
    }
    ir_build_node(&im->builder, &ir_op_return, (ir_values){count, results},
                  IR_ATTRS(IR_DIMS("hidden", masks, hidden)));
}

static void list_symbols(const ir_graph *graph, ir_table *symbols)
{
    for (int i = 1; i < graph->params.count; i++) {
        const ir_shape *shape = ir_shape_of(graph->params.items[i]);
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dims[axis]->op == RT_SIZE_SYMBOL)
                *ir_name_place(symbols, shape->dims[axis]->name) = (void *)shape->dims[axis];
    }
}

static qcc_status build_method(onnx_model *model, ir_method *method)
{
    onnx_importer im = {model,
                        {method->graph, .loc = model->loc},
                        onnx_new_scope(model->arena, NULL),
                        {model->arena}};
    ir_value **params = IR_ARRAY(model->arena, ir_value *, model->graph->inputs.count);
    ir_value **results = IR_ARRAY(model->arena, ir_value *, model->graph->outputs.count);
    RT_TRY(add_params(model, method->graph, params));
    list_symbols(method->graph, &im.symbols);
    RT_TRY(onnx_walk(&im, params, results));
    add_return(&im, method, results);
    RT_TRY(im.builder.status);
    RT_TRY(onnx_gather_dynamic_layers(method->graph));
    ir_remove_dead_nodes(method->graph);
    return QCC_OK;
}

static qcc_status import(onnx_model *model, ir_module **out)
{
    RT_TRY(onnx_decode(model));
    RT_TRY(onnx_schedule(model));
    RT_TRY(onnx_check_growth(model));
    RT_TRY(onnx_survey(model, model->graph, &model->opsets));
    if (!model->graph->outputs.count)
        return onnx_bad_model(model, "expected the graph to have an output, found none");
    const char *file = fe_base_name(model->loc.file);
    size_t stem = strcspn(file, ".");
    ir_module *module =
        ir_module_new(model->ctx, NULL, stem ? ir_strndup(model->arena, file, stem) : "model");
    module->loc = model->loc;
    *out = module;
    return build_method(model, ir_add_method(module, "forward"));
}

/* Opens the file unless it is given its `contents`. */
static qcc_status load(ir_context *ctx, const char *path, const fe_chunk *contents, ir_module **out)
{
    onnx_model model = {ctx, ir_arena_new(ctx->arena), {ir_strdup(ctx->arena, path)}};
    if (contents)
        model.file = fe_memory_reader(model.arena, path, contents->data, contents->size);
    ir_module *module = NULL;
    qcc_status status = import(&model, &module);
    ir_arena_free(model.arena);
    RT_TRY(status);
    RT_TRY(ir_verify_module(module));
    *out = module;
    return QCC_OK;
}

qcc_status fe_import_onnx(ir_context *ctx, const char *path, ir_module **out)
{
    return load(ctx, path, NULL, out);
}

qcc_status fe_read_onnx(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out)
{
    return load(ctx, name, &contents, out);
}
