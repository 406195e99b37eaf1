#include "frontend/samples/preprocessing.h"

#include "frontend/files/files.h"
#include "frontend/json/json.h"
#include "frontend/samples/folder.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* The JSON object that describes preprocessing. */
typedef struct config {
    const char *path;
    qcc_error *error;
    const json_t *object;
} config;

#define refuse(c, ...) rt_fail((c)->error, QCC_BAD_DATA, (c)->path, __VA_ARGS__)

/* NULL if it is absent or null. */
static const json_t *member(const config *c, const char *key)
{
    const json_t *value = json_object_get(c->object, key);
    return json_is_null(value) ? NULL : value;
}

static bool flag(const config *c, const char *key, bool if_absent)
{
    return member(c, key) ? json_is_true(member(c, key)) : if_absent;
}

static qcc_status read_channels(const config *c, const char *key, float out[FE_RGB])
{
    const json_t *value = member(c, key);
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < FE_RGB; i++) {
        const json_t *number =
            json_is_array(value) ? json_array_get(value, count == 1 ? 0 : i) : value;
        if (count > FE_RGB || !json_is_number(number))
            return refuse(c, "expected one number or three for '%s'", key);
        out[i] = (float)json_number_value(number);
    }
    return QCC_OK;
}

static qcc_status read_timm(const config *c, fe_normalization *out)
{
    RT_TRY(read_channels(c, "mean", out->mean));
    return read_channels(c, "std", out->std);
}

/* ---- Hugging Face: bytes are multiplied by a factor, and then normalized. ---- */

/* An absent setting has the default of a Python class, which qcc cannot see. So this takes only
 * those on which the classes agree, and only from a file that is evidently about pixels. */
static qcc_status check_settled(const config *c)
{
    static const char *const flags[] = {"do_rescale",  "do_normalize",          "rescale_offset",
                                        "include_top", "do_flip_channel_order", "do_flip_channels"};
    for (int i = 0; i < RT_COUNT(flags); i++)
        if (member(c, flags[i]) && !json_is_boolean(member(c, flags[i])))
            return refuse(c, "expected true or false for '%s'", flags[i]);
    if (flag(c, "do_color_quantize", false))
        return refuse(c, "qcc cannot apply 'do_color_quantize'");
    if (member(c, "image_mean") || member(c, "do_flip_channel_order") ||
        member(c, "do_flip_channels") || (member(c, "do_rescale") && member(c, "do_normalize")))
        return QCC_OK;
    return refuse(c, "the file does not say how images are normalized");
}

/* Restates a mean and deviation of rescaled bytes for values from 0 to 1. */
static void fold_rescaling(const config *c, fe_normalization *out)
{
    const json_t *factor = member(c, "rescale_factor");
    bool rescales = flag(c, "do_rescale", true);
    double white = !rescales ? UINT8_MAX : factor ? UINT8_MAX * json_number_value(factor) : 1;
    double offset = rescales && flag(c, "rescale_offset", false);
    for (int i = 0; i < FE_RGB; i++) {
        out->mean[i] = (float)((out->mean[i] + offset) / white);
        out->std[i] = (float)(out->std[i] / white);
    }
}

static qcc_status read_hugging_face(const config *c, fe_normalization *out)
{
    RT_TRY(check_settled(c));
    bool flips = flag(c, "do_flip_channel_order", flag(c, "do_flip_channels", false));
    *out = (fe_normalization){.std = {1, 1, 1}, .order = flips ? FE_ORDER_BGR : FE_ORDER_RGB};
    if (flag(c, "do_normalize", member(c, "image_mean") != NULL)) {
        RT_TRY(read_channels(c, "image_mean", out->mean));
        RT_TRY(read_channels(c, "image_std", out->std));
    }
    if (flag(c, "include_top", false)) { /* EfficientNet then divides by the deviation again. */
        float again[FE_RGB];
        RT_TRY(read_channels(c, "image_std", again));
        for (int i = 0; i < FE_RGB; i++)
            out->std[i] *= again[i];
    }
    fold_rescaling(c, out);
    return QCC_OK;
}

/* ---- Finding the file. ---- */

typedef struct file_kind {
    const char *name;
    const char *key; /* Of the config in the file; NULL if that is all of it. */
    qcc_status (*read)(const config *c, fe_normalization *out);
} file_kind;

static const file_kind kinds[] = {
    {"preprocessor_config.json", NULL, read_hugging_face},
    {"processor_config.json", "image_processor", read_hugging_face},
    {"config.json", "pretrained_cfg", read_timm},
};

static qcc_status parse(ir_arena *arena, config *c)
{
    fe_chunk file;
    RT_TRY(fe_read_file(arena, c->path, 1, &file, c->error));
    json_error_t problem;
    c->object = fe_parse_json(arena, file, JSON_DECODE_INT_AS_REAL, &problem);
    return c->object ? QCC_OK
                     : refuse(c, "expected JSON, but at line %d: %s", problem.line, problem.text);
}

static qcc_status check_numbers(const config *c, const fe_normalization *found)
{
    for (int i = 0; i < FE_RGB; i++)
        if (!isfinite(found->mean[i]) || !isnormal(found->std[i]) || found->std[i] < 0)
            return refuse(c, "expected a finite mean, and a deviation and a factor above 0");
    return QCC_OK;
}

static qcc_status try_file(ir_arena *arena, const char *folder, const file_kind *kind, bool *found,
                           fe_normalization *out, qcc_error *error)
{
    config c = {ir_format(arena, "%s/%s", folder, kind->name), error};
    if (!fe_is_regular_file(c.path))
        return QCC_OK;
    RT_TRY(parse(arena, &c));
    if (kind->key)
        c.object = member(&c, kind->key);
    *found = c.object != NULL;
    if (!*found)
        return QCC_OK;
    RT_TRY(kind->read(&c, out));
    return check_numbers(&c, out);
}

/* `path` is absolute. */
static const char *folder_of(ir_arena *arena, const char *path)
{
    return ir_strndup(arena, path, (size_t)(fe_base_name(path) - path - 1));
}

static qcc_status try_folder(ir_arena *arena, const char *folder, bool *found,
                             fe_normalization *out, qcc_error *error)
{
    for (int i = 0; i < RT_COUNT(kinds) && !*found; i++)
        RT_TRY(try_file(arena, folder, &kinds[i], found, out, error));
    return QCC_OK;
}

qcc_status fe_read_preprocessing(ir_arena *arena, const char *model_path, bool *found,
                                 fe_normalization *out, qcc_error *error)
{
    *found = false;
    *out = (fe_normalization){0};
    const char *folder = folder_of(arena, model_path);
    RT_TRY(try_folder(arena, folder, found, out, error));
    /* Above any other folder, the file may well belong to another model. */
    if (!fe_equal_in_any_case(fe_base_name(folder), "onnx"))
        return QCC_OK;
    return try_folder(arena, folder_of(arena, folder), found, out, error);
}

const char *fe_anchor_model_path(ir_arena *arena, const char *path)
{
    char folder[PATH_MAX];
    if (!realpath(fe_path_beside(arena, path, "."), folder))
        return NULL;
    return ir_format(arena, "%s/%s", folder, fe_base_name(path));
}
