#include "frontend/onnx/file/external.h"

#include "frontend/files/files.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define bad_data(model, tensor, status, format, ...)                                      \
    ir_fail((model)->ctx, status, (model)->loc, "the external data '%s' of '%s' " format, \
            (tensor)->location, (tensor)->name, __VA_ARGS__)

static bool climbs_out(const char *location)
{
    int depth = 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0)
            depth--;
        else if (length != 1 || *part != '.')
            depth++;
        part += length;
    }
    return depth < 0;
}

static bool lies_under(const char *real_path, const char *folder)
{
    char real_folder[PATH_MAX];
    if (!realpath(folder, real_folder))
        return false;
    size_t length = strlen(real_folder);
    return length == 1 ||
           (strncmp(real_path, real_folder, length) == 0 && real_path[length] == '/');
}

/* In a Hugging Face cache, the model and its data are both links into one folder elsewhere. */
static bool lies_with_model(const onnx_model *model, const char *real_path)
{
    char real_model[PATH_MAX];
    return lies_under(real_path, fe_path_beside(model->arena, model->loc.file, ".")) ||
           (realpath(model->loc.file, real_model) &&
            lies_under(real_path, fe_path_beside(model->arena, real_model, ".")));
}

static qcc_status open_data(onnx_model *model, const onnx_tensor *tensor, fe_reader **file)
{
    const char *location = tensor->location;
    if (!*location)
        return onnx_bad_model(model, "expected the external data of '%s' to have a location",
                              tensor->name);
    if (*location == '/' || climbs_out(location))
        return bad_data(model, tensor, QCC_BAD_MODEL, "%s outside the model's folder",
                        *location == '/' ? "has an absolute path, which may lead" : "lies");
    char real_path[PATH_MAX];
    const char *path = fe_path_beside(model->arena, model->loc.file, location);
    if (!realpath(path, real_path)) {
        const char *cause = strerror(errno);
        return bad_data(model, tensor, QCC_IO_ERROR, "is missing: %s: %s", path, cause);
    }
    if (!lies_with_model(model, real_path))
        return bad_data(model, tensor, QCC_BAD_MODEL, "is a link to %s, outside the model's folder",
                        real_path);
    ir_note_weights_file(model->ctx, location);
    qcc_error cause;
    fe_chunk start;
    qcc_status status = fe_open_reader(model->arena, path, file, &cause);
    if (status == QCC_OK)
        status = fe_read_start(model->arena, *file, &start, &cause);
    if (status != QCC_OK)
        return bad_data(model, tensor, status, "cannot be opened:\n%s", cause.message);
    if (fe_is_lfs_pointer(start.data, start.size))
        return bad_data(model, tensor, QCC_BAD_MODEL, "is %s", FE_LFS_POINTER_TEXT);
    return QCC_OK;
}

/* Leaves `*value` alone if `text` is NULL. */
static bool read_size(const char *text, size_t *value)
{
    enum { MOST_DIGITS = 18 };
    if (!text)
        return true;
    size_t digits = strspn(text, "0123456789");
    *value = strtoull(text, NULL, 10);
    return digits > 0 && digits <= MOST_DIGITS && !text[digits];
}

qcc_status onnx_find_external(onnx_model *model, const onnx_tensor *tensor, size_t size,
                              onnx_region *region)
{
    fe_reader *file = ir_name_find(&model->data_files, tensor->location);
    if (!file)
        RT_TRY(open_data(model, tensor, &file));
    *ir_name_place(&model->data_files, tensor->location) = file;

    size_t offset = 0, length = size;
    if (!read_size(tensor->offset, &offset))
        return bad_data(model, tensor, QCC_BAD_MODEL, "has the offset '%s', which is no size",
                        tensor->offset);
    /* Some writers put 0 for a length that they leave to the reader. */
    if (!read_size(tensor->length, &length) || (length && length != size))
        return bad_data(model, tensor, QCC_BAD_MODEL, "should have the length %zu, but has '%s'",
                        size, tensor->length);
    if (offset + size > file->size)
        return bad_data(model, tensor, QCC_BAD_MODEL,
                        "is too short: expected at least %zu bytes, found %zu", offset + size,
                        file->size);
    *region = (onnx_region){file, offset};
    return QCC_OK;
}
