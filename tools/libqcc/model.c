/* The qcc_model handle: making one, using it safely, and freeing it. */
#include "tools/libqcc/handles.h"

qcc_model *api_new_model(ir_arena *arena, const qcc_options *options, qcc_error *error)
{
    qcc_model model = {arena, .ctx = ir_context_new(arena, error), .quantization = {"none"}};
    model.ctx->maps_weights = options->map_weights;
    return ir_copy(arena, &model, 1, sizeof model);
}

void qcc_model_free(qcc_model *model)
{
    if (model && model->borrowers-- == 0)
        ir_arena_free(model->arena);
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

qcc_status api_copy_entry(const qcc_model *model, const qcc_options *options, ir_arena *arena,
                          ir_method **out)
{
    ir_method *entry;
    RT_TRY(check_unspoiled(model));
    RT_TRY(pass_find_entry(model->module, options->method, &entry));
    RT_TRY(pass_copy_with_dims(entry, options->dims, arena, out));
    if (options->seeding == API_OWN_SEED)
        return QCC_OK;
    return pass_set_seed(*out, options->seed, options->seeding == API_SEED_INPUT);
}
