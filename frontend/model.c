#include "frontend/model.h"

#include "frontend/files.h"
#include "frontend/onnx/onnx.h"
#include "frontend/qir/qir.h"
#include "frontend/qmod.h"

/* Each `load` verifies what it returns. */
static const struct {
    const char *extension;
    qcc_status (*load)(ir_context *ctx, const char *path, ir_module **out);
} formats[] = {
    {".qir", fe_load_qir},
    {".onnx", fe_import_onnx},
    {".qmod", fe_load_qmod},
};

qcc_status fe_load_model(ir_context *ctx, const char *path, ir_module **out)
{
    *out = NULL;
    for (int i = 0; i < RT_COUNT(formats); i++)
        if (fe_has_extension(path, formats[i].extension))
            return formats[i].load(ctx, path, out);
    rt_report(ctx->error, path, "expected a model, whose name ends in %s", formats[0].extension);
    for (int i = 1; i < RT_COUNT(formats); i++)
        rt_append(ctx->error, "%s%s", i + 1 < RT_COUNT(formats) ? ", " : " or ",
                  formats[i].extension);
    return QCC_BAD_MODEL;
}

qcc_status fe_read_model(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out)
{
    *out = NULL;
    if (fe_has_extension(name, ".onnx"))
        return fe_read_onnx(ctx, name, contents, out);
    if (fe_has_extension(name, ".qir"))
        return fe_parse_qir(ctx, name, contents.data, contents.size, out);
    return fe_read_qmod(ctx, name, contents, out);
}
