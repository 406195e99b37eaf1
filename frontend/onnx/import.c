/* The stages of an import, and the method that it makes. */
#include "frontend/onnx/import.h"

#include "frontend/files/files.h"
#include "frontend/onnx/cut.h"
#include "frontend/onnx/file/growth.h"
#include "frontend/onnx/file/schedule.h"
#include "frontend/onnx/file/tensors.h"
#include "frontend/onnx/labels.h"
#include "frontend/onnx/onnx.h"
#include "frontend/onnx/row_scaled_layers.h"
#include "frontend/onnx/survey.h"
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
        const onnx_dimensions *dimensions = &model->graph->inputs.items[i].dimensions;
        for (int axis = 0; axis < dimensions->count; axis++)
            *ir_name_place(&symbols, dimensions->items[axis].symbol) = &dimensions->items[axis];
    }
    return symbols;
}

static ir_dim dim_of(ir_context *ctx, ir_table *symbols, const onnx_port *input, int axis)
{
    const onnx_dimension *dimension = &input->dimensions.items[axis];
    if (dimension->size >= 0)
        return ir_dim_const(ctx, dimension->size);
    if (is_real_name(dimension->symbol))
        return ir_dim_symbol(ctx, dimension->symbol);
    const char *name = ir_format(symbols->arena, "%s_%d", input->name, axis);
    while (ir_name_find(symbols, name))
        name = ir_format(symbols->arena, "%s_", name);
    *ir_name_place(symbols, name) = (void *)dimension;
    return ir_dim_symbol(ctx, name);
}

/* An input that the survey refuses gets some type too, for the walk that lists problems. */
static qcc_status type_of(onnx_model *model, ir_table *symbols, const onnx_port *input,
                          const ir_type **type)
{
    ir_shape shape = {(int)rt_min(input->dimensions.count, QCC_MAX_RANK)};
    int64_t least[QCC_MAX_RANK];
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = dim_of(model->ctx, symbols, input, i);
        least[i] = shape.dims[i]->low;
    }
    qcc_dtype dtype;
    if (!onnx_dtype(input->element, &dtype))
        dtype = QCC_F32;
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
        if (!onnx_is_param(model, input))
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

static onnx_importer new_importer(onnx_model *model, ir_graph *graph)
{
    return (onnx_importer){
        model, {graph, .loc = model->loc}, onnx_new_scope(model->arena, NULL), {model->arena}};
}

static qcc_status walk(onnx_importer *im, ir_value **results)
{
    onnx_model *model = im->model;
    ir_value **params = IR_ARRAY(model->arena, ir_value *, model->graph->inputs.count);
    RT_TRY(add_params(model, im->builder.graph, params));
    list_symbols(im->builder.graph, &im->symbols);
    im->seed = ir_build(&im->builder, &ir_op_seed, IR_NO_ARGS, IR_NO_ATTRS);
    onnx_facts_of(im, im->seed)->holders++;
    return onnx_walk(im, params, results);
}

static ir_method *new_method(onnx_model *model)
{
    const char *file = fe_base_name(model->loc.file);
    size_t stem = strcspn(file, ".");
    ir_module *module =
        ir_module_new(model->ctx, NULL, stem ? ir_strndup(model->arena, file, stem) : "model");
    module->loc = model->loc;
    return ir_add_method(module, "forward");
}

qcc_status onnx_walk_leniently(onnx_model *model, onnx_problems *problems, onnx_verdicts *verdicts,
                               ir_module **out)
{
    ir_method *method = new_method(model);
    onnx_importer im = new_importer(model, method->graph);
    im.problems = problems;
    im.verdicts = verdicts;
    *out = method->owner;
    return walk(&im, IR_ARRAY(model->arena, ir_value *, model->graph->outputs.count));
}

/* Replaces the first refusal with all of them, unless it is a node's and there is no other. A
 * converter sees its node only once the operands' types are known, so this takes another walk. */
static qcc_status list_every_refusal(onnx_model *model)
{
    onnx_problems problems = onnx_no_problems(model->arena);
    onnx_survey_all(model, &problems);
    int surveyed = problems.list.count;
    ir_arena *quiet = ir_arena_new(model->arena);
    const qcc_error *error = ir_divert_errors(model->ctx, quiet);
    qcc_status status = onnx_walk_leniently(model, &problems, NULL, &(ir_module *){0});
    if (status == QCC_UNSUPPORTED)
        onnx_add_last_error(&problems, model, NULL);
    if (status == QCC_CANCELLED)
        ir_pass_on_error(error);
    ir_arena_free(quiet);
    if (status == QCC_CANCELLED)
        return status;
    return surveyed || problems.list.count > 1 ? onnx_report_problems(&problems, model)
                                               : QCC_UNSUPPORTED;
}

static qcc_status build_method(onnx_model *model, ir_method *method)
{
    onnx_importer im = new_importer(model, method->graph);
    ir_value **results = IR_ARRAY(model->arena, ir_value *, model->graph->outputs.count);
    qcc_status status = onnx_survey(model, model->graph, &model->opsets);
    if (status == QCC_OK)
        status = walk(&im, results);
    if (status == QCC_UNSUPPORTED && !im.is_exhausted)
        return list_every_refusal(model);
    RT_TRY(status);
    add_return(&im, method, results);
    RT_TRY(im.builder.status);
    RT_TRY(onnx_gather_row_scaled_layers(method->graph));
    ir_remove_dead_nodes(method->graph);
    return QCC_OK;
}

static bool is_tabular(const onnx_model *model)
{
    for (int i = 0; i < model->graph->nodes.count; i++)
        if (strcmp(model->graph->nodes.items[i]->domain, "ai.onnx.ml") == 0)
            return true;
    return strcmp(model->producer, "skl2onnx") == 0;
}

qcc_status onnx_open(ir_context *ctx, const char *path, const fe_chunk *contents, onnx_model *out)
{
    *out = (onnx_model){ctx, ir_arena_new(ctx->arena), {ir_strdup(ctx->arena, path)}};
    if (contents)
        out->file = fe_memory_reader(out->arena, path, contents->data, contents->size);
    RT_TRY(onnx_decode(out));
    ctx->is_tabular = is_tabular(out);
    return QCC_OK;
}

qcc_status onnx_import(onnx_model *model, ir_module **out)
{
    RT_TRY(onnx_cut(model));
    RT_TRY(onnx_schedule(model));
    RT_TRY(onnx_check_growth(model));
    onnx_number_labels(model);
    if (!model->graph->outputs.count)
        return onnx_bad_model(model, "expected the graph to have an output, found none");
    ir_method *method = new_method(model);
    RT_TRY(build_method(model, method));
    RT_TRY(ir_verify_module(method->owner));
    *out = method->owner;
    return QCC_OK;
}

static qcc_status load(ir_context *ctx, const char *path, const fe_chunk *contents, ir_module **out)
{
    onnx_model model;
    qcc_status status = onnx_open(ctx, path, contents, &model);
    if (status == QCC_OK)
        status = onnx_import(&model, out);
    ir_arena_free(model.arena);
    return status;
}

qcc_status fe_import_onnx(ir_context *ctx, const char *path, ir_module **out)
{
    return load(ctx, path, NULL, out);
}

qcc_status fe_read_onnx(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out)
{
    return load(ctx, name, &contents, out);
}
