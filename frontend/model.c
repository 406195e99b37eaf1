#include "frontend/model.h"

#include "frontend/files/files.h"
#include "frontend/onnx/onnx.h"
#include "frontend/qir/qir.h"
#include "frontend/qmod.h"

typedef struct format {
    const char *extension;
    /* `load` and `read` verify the module that they return. */
    qcc_status (*load)(ir_context *ctx, const char *path, ir_module **out);
    qcc_status (*read)(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out);
} format;

static qcc_status read_qir(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out)
{
    return fe_parse_qir(ctx, name, contents.data, contents.size, out);
}

static const format formats[] = {
    {".qir", fe_load_qir, read_qir},
    {".onnx", fe_import_onnx, fe_read_onnx},
    {".qmod", fe_load_qmod, fe_read_qmod},
};

static const format *format_of(const char *name)
{
    for (int i = 0; i < RT_COUNT(formats); i++)
        if (fe_has_extension(name, formats[i].extension))
            return &formats[i];
    return NULL;
}

qcc_status fe_load_model(ir_context *ctx, const char *path, ir_module **out)
{
    *out = NULL;
    if (format_of(path))
        return format_of(path)->load(ctx, path, out);
    rt_report(ctx->error, path, "expected a model, whose name ends in %s", formats[0].extension);
    for (int i = 1; i < RT_COUNT(formats); i++)
        rt_append(ctx->error, "%s%s", i + 1 < RT_COUNT(formats) ? ", " : " or ",
                  formats[i].extension);
    return QCC_BAD_MODEL;
}

qcc_status fe_read_model(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out)
{
    *out = NULL;
    return (format_of(name) ? format_of(name)->read : fe_read_qmod)(ctx, name, contents, out);
}
