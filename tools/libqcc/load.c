/* Loading a model from a file, from a part of one, or from memory. */
#include "frontend/files/files.h"
#include "frontend/files/sources.h"
#include "frontend/model.h"
#include "frontend/qmod.h"
#include "frontend/samples/preprocessing.h"
#include "tools/libqcc/handles.h"

typedef struct request {
    qcc_model *model;
    const qcc_options *options;
    const char *path;
    qcc_error *error;
    const fe_chunk *contents; /* For loading from memory. */
    bool is_part;             /* For loading a part of a file. */
    size_t offset, size;
} request;

static qcc_status read_module(void *data, ir_context *ctx, ir_module **out)
{
    const request *r = data;
    if (r->is_part)
        return fe_load_qmod_part(ctx, r->path, r->offset, r->size, out);
    return r->contents ? fe_read_model(ctx, r->path, *r->contents, out)
                       : fe_load_model(ctx, r->path, out);
}

qcc_status api_load_with(ir_arena *arena, const qcc_options *options, api_reader read, void *data,
                         qcc_model **out, qcc_error *error)
{
    qcc_model *model = *out = api_new_model(arena, options, error);
    model->ctx->loading_poll = options->passes.poll;
    model->ctx->open_files =
        options->lazy_weights && !options->map_weights ? ir_arena_new(arena) : NULL;
    model->block_count = options->blocks.count;
    pass_loading loading = {.load = read,
                            .data = data,
                            .method = options->method,
                            .blocks = options->blocks,
                            .host_ops = options->host_ops,
                            .sizes = pass_dim_bindings(model->ctx, arena, options->dims),
                            .outputs = options->outputs};
    return pass_load_for_host(model->ctx, &loading, &model->module);
}

static qcc_status load(ir_arena *arena, void *data)
{
    request *r = data;
    RT_TRY(api_load_with(arena, api_options(r->options), read_module, r, &r->model, r->error));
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

qcc_status qcc_model_load_part(const char *path, size_t offset, size_t size,
                               const qcc_options *options, qcc_model **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(path != NULL && offset % RT_ALIGNMENT == 0, error);
    request r = {.options = options,
                 .path = path,
                 .error = error,
                 .is_part = true,
                 .offset = offset,
                 .size = size};
    RT_TRY(api_create(options, load, &r, error));
    *out = r.model;
    return QCC_OK;
}
