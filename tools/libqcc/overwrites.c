/* Keeping an output from replacing a file that qcc reads. */
#include "frontend/files/files.h"
#include "frontend/files/sources.h"
#include "frontend/samples/folder.h"
#include "tools/libqcc/handles.h"

#include <string.h>
#include <unistd.h>

typedef struct request {
    const char *path;
    const qcc_options *options;
    ir_arena *arena;
    qcc_error *error;
} request;

static qcc_status check_file(const request *r, const char *option, const char *file)
{
    if (!fe_is_same_file(file, r->path))
        return QCC_OK;
    return rt_fail(
        r->error, QCC_BAD_USAGE, r->path,
        "the option '%s' reads this file, so qcc will not replace it; choose another name", option);
}

/* No output has the name of an image, the only other kind of sample. */
static bool is_array_file(const char *name)
{
    return fe_has_extension(name, ".npy") || fe_has_extension(name, ".npz");
}

static qcc_status check_calibration_data(const request *r, const char *data)
{
    if (!fe_is_folder(data))
        return check_file(r, "calibrate", data);
    fe_paths files;
    /* A folder that cannot be listed is an error only when it comes to be read. */
    bool is_listed = fe_list_folder(r->arena, data, &files, NULL) == QCC_OK;
    for (int i = 0; is_listed && i < files.count; i++)
        if (is_array_file(files.items[i]))
            RT_TRY(check_file(r, "calibrate", files.items[i]));
    return QCC_OK;
}

static qcc_status check_options(void *data)
{
    const request *r = data;
    const qcc_options *o = r->options;
    for (int i = 0; i < o->settings.count; i++)
        if (strcmp(o->settings.items[i].name, "qconfig") == 0)
            RT_TRY(check_file(r, "qconfig", o->settings.items[i].value));
    return o->calibrate ? check_calibration_data(r, o->calibrate) : QCC_OK;
}

qcc_status qcc_check_output(const char *path, const qcc_model *model, const qcc_options *options,
                            qcc_error *error)
{
    API_REQUIRE(path != NULL, error);
    if (access(path, F_OK) != 0)
        return QCC_OK;
    if (model)
        RT_TRY(fe_check_not_a_source(model->ctx->sources, path, error));
    options = api_options(options);
    request r = {path, options, ir_arena_root(options->allocator), error};
    qcc_status status =
        r.arena ? ir_protect(r.arena, check_options, &r, error) : rt_no_memory(error);
    ir_arena_free(r.arena);
    return status;
}
