/* Reading and writing .qconfig files. */
#include "frontend/files/files.h"
#include "passes/quantize/qconfig_file.h"
#include "tools/libqcc/handles.h"

#include <string.h>
#include <unistd.h>

/* A misspelt preset should get the list of presets, and a missing file the system's error. */
static bool names_file(const char *value)
{
    const char *equals = strrchr(value, '=');
    if (pass_find_preset(equals ? equals + 1 : value))
        return false;
    return fe_has_extension(value, ".qconfig") || access(value, F_OK) == 0;
}

qcc_status api_add_qconfig(qcc_options *options, const char *value, qcc_error *error)
{
    pass_qconfigs *qconfigs = &options->passes.qconfigs;
    if (!names_file(value))
        return pass_add_qconfig(options->arena, qconfigs, value, error);
    ir_arena *scratch = ir_arena_new(options->arena);
    enum { MOST_GIB = 1 };
    fe_chunk text;
    qcc_status status = fe_read_file(scratch, value, MOST_GIB, &text, error);
    if (status == QCC_OK)
        status = pass_read_qconfigs(options->arena, qconfigs, value, text.data, text.size, error);
    ir_arena_free(scratch);
    return status;
}

qcc_status api_save_qconfig(const qcc_model *model, const qcc_options *options, const char *path,
                            ir_arena *scratch)
{
    ir_text text = {scratch};
    if (model->quantization.qconfig)
        ir_puts(&text, model->quantization.qconfig);
    else
        pass_put_qconfigs(&text, &options->passes.qconfigs);
    return fe_write_file(path, &(fe_chunk){ir_string(&text), text.size}, 1, model->ctx->error);
}
