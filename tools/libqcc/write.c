/* A model as bytes in the caller's memory. */
#include "frontend/qmod.h"
#include "ir/print.h"
#include "tools/libqcc/handles.h"

#include <string.h>

typedef struct request {
    qcc_model *model;
    const char *format;
    qcc_write_fn write;
    void *user;
    ir_arena *arena;
} request;

static qcc_status write_text(const request *r)
{
    ir_text text = {r->arena};
    ir_print_module(&text, r->model->module, &(ir_print_options){.elide = true});
    r->write(r->user, text.data, text.size);
    return QCC_OK;
}

static qcc_status write_module(const request *r)
{
    fe_file file;
    RT_TRY(fe_qmod_file(r->arena, r->model->module, r->model->module->loc.file, &file));
    for (size_t i = 0; i < file.count; i++)
        r->write(r->user, file.chunks[i].data, file.chunks[i].size);
    return QCC_OK;
}

static qcc_status write_model(void *data)
{
    request *r = data;
    r->arena = ir_arena_new(r->model->arena);
    if (strcmp(r->format, "qir") == 0)
        return write_text(r);
    if (strcmp(r->format, "qmod") == 0)
        return write_module(r);
    return rt_fail(r->model->ctx->error, QCC_BAD_USAGE, NULL,
                   "expected the format qmod or qir, found '%s'", r->format);
}

qcc_status qcc_model_write(qcc_model *model, const char *format, qcc_write_fn write, void *user,
                           qcc_error *error)
{
    API_REQUIRE(model != NULL && format != NULL && write != NULL, error);
    request r = {model, format, write, user};
    qcc_status status = api_use_model(model, write_model, &r, error);
    ir_arena_free(r.arena);
    return status;
}
