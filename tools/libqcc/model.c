#include "frontend/model.h"

#include "frontend/files.h"
#include "frontend/onnx/onnx.h"
#include "frontend/qir/qir.h"
#include "frontend/qmod.h"
#include "frontend/samples/preprocessing.h"
#include "frontend/sources.h"
#include "ir/clone.h"
#include "passes/pipelines.h"
#include "tools/libqcc/handles.h"

#include <string.h>

typedef struct request {
    qcc_model *model;
    const qcc_options *options;
    const char *path;
    qcc_error *error;
    ir_arena *scratch;
    const fe_chunk *contents; /* For loading from memory. */
} request;

static qcc_status read_module(void *data, ir_context *ctx, ir_module **out)
{
    const request *r = data;
    return r->contents ? fe_read_model(ctx, r->path, *r->contents, out)
                       : fe_load_model(ctx, r->path, out);
}

qcc_model *api_new_model(ir_arena *arena, const qcc_options *options, qcc_error *error)
{
    qcc_model model = {arena, .ctx = ir_context_new(arena, error), .quantization = {"none"}};
    model.ctx->maps_weights = options->map_weights;
    return ir_copy(arena, &model, 1, sizeof model);
}

static qcc_status check_unspoiled(const qcc_model *model)
{
    if (!model->is_spoiled)
        return QCC_OK;
    return rt_fail(model->ctx->error, QCC_BAD_USAGE, model->module->loc.file,
                   "quantizing this model failed half way; load it again");
}

qcc_status api_use_model(qcc_model *model, qcc_status (*work)(void *data), void *data,
                         qcc_error *error)
{
    model->ctx->error = error;
    RT_TRY(check_unspoiled(model));
    return ir_protect(model->arena, work, data, error);
}

static void fix_dim(ir_context *ctx, const api_fixed_dim *dim, ir_table *bindings)
{
    ir_dim symbol = ir_dim_symbol(ctx, dim->name);
    if (!dim->is_bound)
        *ir_pointer_place(bindings, symbol) = (void *)ir_dim_const(ctx, dim->size);
}

static qcc_status load(ir_arena *arena, void *data)
{
    request *r = data;
    const qcc_options *options = api_options(r->options);
    r->model = api_new_model(arena, options, r->error);
    r->model->ctx->loading_poll = options->passes.poll;
    r->model->ctx->open_files =
        options->lazy_weights && !options->map_weights ? ir_arena_new(arena) : NULL;
    r->model->block_count = options->blocks.count;
    pass_loading loading = {read_module,       r,      options->method, options->blocks,
                            options->host_ops, {arena}};
    for (int i = 0; i < options->dims.count; i++)
        fix_dim(r->model->ctx, &options->dims.items[i], &loading.sizes);
    RT_TRY(pass_load_for_host(r->model->ctx, &loading, &r->model->module));
    if (!r->contents) {
        fe_note_source(r->model->ctx, r->path);
        r->model->path = fe_anchor_model_path(arena, r->path);
    }
    fe_note_weights_sources(r->model->ctx, r->path);
    return QCC_OK;
}

qcc_status qcc_model_load(const char *path, const qcc_options *options, qcc_model **out,
                          qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(path != NULL, error);
    request r = {.options = options, .path = path, .error = error};
    RT_TRY(api_create(options, load, &r, error));
    *out = r.model;
    return QCC_OK;
}

qcc_status qcc_model_load_memory(const void *data, size_t size, const char *name,
                                 const qcc_options *options, qcc_model **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(data != NULL && name != NULL && size <= PTRDIFF_MAX, error);
    request r = {
        .options = options, .path = name, .error = error, .contents = &(fe_chunk){data, size}};
    RT_TRY(api_create(options, load, &r, error));
    *out = r.model;
    return QCC_OK;
}

void qcc_model_free(qcc_model *model)
{
    if (model && model->borrowers-- == 0)
        ir_arena_free(model->arena);
}

/* ---- The entry method ---- */

static qcc_status bind_dim(const ir_method *method, const api_fixed_dim *dim, ir_table *bindings)
{
    const ir_graph *graph = method->graph;
    ir_dim symbol = ir_dim_symbol(graph->ctx, dim->name);
    fix_dim(graph->ctx, dim, bindings);
    ir_text inputs = {bindings->arena};
    for (int i = 1; i < graph->params.count; i++) {
        const ir_value *param = graph->params.items[i];
        for (int axis = 0; axis < ir_shape_of(param)->rank; axis++)
            if (ir_shape_of(param)->dims[axis] == symbol)
                return QCC_OK;
        ir_printf(&inputs, "%s'%s' ", i > 1 ? ", " : "", param->name);
        ir_put_type(&inputs, param->type);
    }
    return rt_fail(graph->ctx->error, QCC_BAD_USAGE, method->loc.file,
                   "there is no dimension '%s'; the model takes %s", dim->name,
                   inputs.size ? ir_string(&inputs) : "no inputs");
}

qcc_status api_copy_entry(const qcc_model *model, const qcc_options *options, ir_arena *arena,
                          ir_method **out)
{
    ir_method *entry;
    RT_TRY(check_unspoiled(model));
    RT_TRY(pass_find_entry(model->module, options->method, &entry));
    ir_table bindings = {arena};
    for (int i = 0; i < options->dims.count; i++)
        RT_TRY(bind_dim(entry, &options->dims.items[i], &bindings));
    *out = ir_copy(arena, entry, 1, sizeof *entry);
    return ir_clone_graph(entry->graph, arena, &bindings, &(*out)->graph);
}

/* ---- Saving ---- */

static qcc_status save_module(const request *r,
                              qcc_status (*write)(const ir_module *, const char *))
{
    ir_method *entry, *fixed;
    if (!r->options->dims.count)
        return write(r->model->module, r->path);
    RT_TRY(pass_find_entry(r->model->module, r->options->method, &entry));
    RT_TRY(api_copy_entry(r->model, r->options, r->scratch, &fixed));
    ir_module module = *r->model->module;
    module.methods.items = (ir_method **)ir_copy(r->scratch, (const void *)module.methods.items,
                                                 (size_t)module.methods.count, sizeof(ir_method *));
    for (int i = 0; i < module.methods.count; i++)
        if (module.methods.items[i] == entry)
            module.methods.items[i] = fixed;
    return write(&module, r->path);
}

static qcc_status save_listing(const request *r, cg_listing listing, bool needs_gpu)
{
    ir_method *method;
    RT_TRY(api_copy_entry(r->model, r->options, r->scratch, &method));
    qcc_options options = *r->options;
    options.has_gpu |= needs_gpu;
    RT_TRY(api_lower(method, &options));
    ir_text text = {r->scratch};
    cg_options target = api_target(&options);
    RT_TRY(cg_list(method, &target, listing, &text));
    return fe_write_file(r->path, &(fe_chunk){ir_string(&text), text.size}, 1, r->error);
}

static ir_dim size_called(ir_context *ctx, const qcc_options *options, const char *name)
{
    for (int i = options->dims.count - 1; i >= 0; i--) {
        const api_fixed_dim *dim = &options->dims.items[i];
        if (!dim->is_bound && strcmp(dim->name, name) == 0)
            return ir_dim_const(ctx, dim->size);
    }
    return ir_dim_symbol(ctx, name);
}

/* States each "NAME<=N" in the method itself, for a format that has no other place for it. */
static qcc_status check_bounds_in(ir_method *method, const qcc_options *options)
{
    ir_context *ctx = method->graph->ctx;
    ir_builder b = ir_builder_before(method->graph->first);
    for (int i = 0; i < options->dims.count; i++) {
        const api_fixed_dim *dim = &options->dims.items[i];
        if (dim->is_bound)
            ir_build(&b, &ir_op_check_size, IR_ARGS(ir_scalar(&b, QCC_BOOL, true)),
                     IR_ATTRS(IR_DIM("size", size_called(ctx, options, dim->name)),
                              IR_INT("relation", RT_AT_MOST),
                              IR_DIM("bound", ir_dim_const(ctx, dim->size))));
    }
    return b.status;
}

static qcc_status save_onnx(const request *r)
{
    ir_method *method;
    RT_TRY(api_copy_entry(r->model, r->options, r->scratch, &method));
    RT_TRY(check_bounds_in(method, r->options));
    RT_TRY(pass_run(pass_export, method, &r->options->passes));
    return fe_export_onnx(method, r->path, FE_ONNX_MOST_BYTES);
}

static qcc_status save(void *data)
{
    request *r = data;
    r->scratch = ir_arena_new(r->model->arena);
    RT_TRY(qcc_check_output(r->path, r->model, r->options, r->error));
    if (fe_has_extension(r->path, ".qir"))
        return save_module(r, fe_save_qir);
    if (fe_has_extension(r->path, ".qmod"))
        return save_module(r, fe_save_qmod);
    if (fe_has_extension(r->path, ".onnx"))
        return save_onnx(r);
    if (fe_has_extension(r->path, ".qconfig"))
        return api_save_qconfig(r->model, r->options, r->path, r->scratch);
    if (fe_has_extension(r->path, ".ll") || fe_has_extension(r->path, ".s"))
        return save_listing(r, fe_has_extension(r->path, ".s") ? CG_ASSEMBLY : CG_LLVM_IR, false);
    if (fe_has_extension(r->path, ".ptx"))
        return save_listing(r, CG_ASSEMBLY, true);
    if (fe_has_extension(r->path, ".o") || fe_has_extension(r->path, ".so"))
        return api_save_standalone(r->model, r->options, r->path, r->scratch);
    return rt_fail(
        r->error, QCC_BAD_USAGE, r->path,
        "expected a name that ends in .qir, .qmod, .onnx, .qconfig, .ll, .s, .ptx, .o or .so");
}

qcc_status qcc_model_save(qcc_model *model, const char *path, const qcc_options *options,
                          qcc_error *error)
{
    API_REQUIRE(model != NULL && path != NULL, error);
    request r = {model, api_options(options), path, error};
    qcc_status status = api_use_model(model, save, &r, error);
    ir_arena_free(r.scratch);
    return status;
}
