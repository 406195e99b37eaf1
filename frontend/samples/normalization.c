#include "frontend/samples/normalization.h"

#include "frontend/samples/preprocessing.h"

#include <string.h>

#define BYTE_STEP (1.0F / 255)

static const struct {
    const char *name, *description;
    fe_normalization normalization;
} presets[] = {
    {"imagenet",
     "ImageNet's mean and deviation, as in torchvision",
     {.mean = {0.485F, 0.456F, 0.406F}, .std = {0.229F, 0.224F, 0.225F}}},
    {"clip",
     "the mean and deviation of OpenAI's CLIP",
     {.mean = {0.48145466F, 0.4578275F, 0.40821073F},
      .std = {0.26862954F, 0.26130258F, 0.27577711F}}},
    {"caffe",
     "BGR from 0 to 255 less ImageNet's mean, as in Keras's ResNet and VGG",
     {.mean = {123.68F / 255, 116.779F / 255, 103.939F / 255},
      .std = {BYTE_STEP, BYTE_STEP, BYTE_STEP},
      .order = FE_ORDER_BGR}},
    {"0..1", "values from 0 to 1, as in YOLO", {.mean = {0, 0, 0}, .std = {1, 1, 1}}},
    {"-1..1",
     "values from -1 to 1, as in Inception and Google's ViT",
     {.mean = {0.5F, 0.5F, 0.5F}, .std = {0.5F, 0.5F, 0.5F}}},
    {"0..255",
     "values from 0 to 255, for a model that normalizes them itself",
     {.mean = {0, 0, 0}, .std = {BYTE_STEP, BYTE_STEP, BYTE_STEP}}},
};

const fe_normalization *fe_find_normalization(const char *name)
{
    for (int i = 0; i < RT_COUNT(presets); i++)
        if (strcmp(presets[i].name, name) == 0)
            return &presets[i].normalization;
    return NULL;
}

bool fe_normalizes(const fe_normalization_options *options)
{
    return options->preset || options->has_mean || options->has_std;
}

static qcc_status offer_choices(qcc_status status, qcc_error *error)
{
    rt_append(error, "\nGive both image-mean and image-std, or one of these:");
    for (int i = 0; i < RT_COUNT(presets); i++)
        rt_append(error, "\n  image-normalize=%-9s %s", presets[i].name, presets[i].description);
    rt_append(error, "\nAdd image-channels=bgr if the model takes blue first.");
    return status;
}

static qcc_status take_options(const fe_normalization_options *options, const char *image_path,
                               fe_normalization *out, qcc_error *error)
{
    if (!options->preset && options->has_mean != options->has_std)
        return rt_fail(error, QCC_BAD_USAGE, image_path, "%s is given, but %s is not",
                       options->has_mean ? "image-mean" : "image-std",
                       options->has_mean ? "image-std" : "image-mean");
    *out = options->preset ? *options->preset : options->parts;
    if (options->has_mean)
        memcpy(out->mean, options->parts.mean, sizeof out->mean);
    if (options->has_std)
        memcpy(out->std, options->parts.std, sizeof out->std);
    return QCC_OK;
}

static qcc_status take_file(ir_arena *arena, const char *model_path, const char *image_path,
                            fe_normalization *out, qcc_error *error)
{
    bool found = false;
    if (model_path)
        RT_TRY(fe_read_preprocessing(arena, model_path, &found, out, error));
    if (found)
        return QCC_OK;
    return rt_fail(error, QCC_BAD_USAGE, image_path,
                   "cannot tell how the model wants images normalized: it has no "
                   "preprocessor_config.json, nor timm's config.json");
}

qcc_status fe_choose_normalization(ir_arena *arena, const fe_normalization_options *options,
                                   const char *model_path, const char *image_path,
                                   fe_normalization *out, qcc_error *error)
{
    qcc_status status = fe_normalizes(options)
                            ? take_options(options, image_path, out, error)
                            : take_file(arena, model_path, image_path, out, error);
    if (status != QCC_OK)
        return offer_choices(status, error);
    if (options->parts.order != FE_ORDER_NOT_GIVEN)
        out->order = options->parts.order;
    return QCC_OK;
}
