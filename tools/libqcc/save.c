/* qcc_model_save: writes a model in the format that the file's extension names. */
#include "frontend/files/files.h"
#include "frontend/onnx/onnx.h"
#include "frontend/qir/qir.h"
#include "frontend/qmod.h"
#include "passes/pipelines.h"
#include "tools/libqcc/handles.h"

typedef struct request {
    qcc_model *model;
    const qcc_options *options;
    const char *path;
    qcc_error *error;
    ir_arena *scratch;
} request;

static qcc_status save_module(const request *r,
                              qcc_status (*write)(const ir_module *, const char *))
{
    ir_method *entry, *fixed;
    if (!r->options->dims.count && r->options->seeding == API_OWN_SEED)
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

static qcc_status save_onnx(const request *r)
{
    ir_method *method;
    RT_TRY(api_copy_entry(r->model, r->options, r->scratch, &method));
    RT_TRY(pass_add_bound_checks(method, r->options->dims));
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
    request r = {.model = model, .options = api_options(options), .path = path, .error = error};
    qcc_status status = api_use_model(model, save, &r, error);
    ir_arena_free(r.scratch);
    return status;
}
