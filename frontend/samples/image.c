#include "frontend/samples/image.h"

#include "frontend/samples/resize.h"

#include <inttypes.h>
#include <math.h>

enum { IMAGE_RANK = 3 };

static fe_image_format format_of(const fe_input *input)
{
    bool typed = input->dtype == QCC_F32 || input->dtype == QCC_U8;
    if (!typed || input->rank < IMAGE_RANK || input->rank > IMAGE_RANK + 1 || input->dims[0] == 0)
        return (fe_image_format){0};
    const int64_t *dims = input->dims + input->rank - IMAGE_RANK;
    if (dims[0] == FE_RGB || (dims[0] == 1 && dims[2] != FE_RGB))
        return (fe_image_format){(int)dims[0], false, dims[1], dims[2]};
    if (dims[2] == FE_RGB || dims[2] == 1)
        return (fe_image_format){(int)dims[2], true, dims[0], dims[1]};
    return (fe_image_format){0};
}

bool fe_takes_images(fe_inputs inputs)
{
    fe_image_format f = inputs.count == 1 ? format_of(inputs.items) : (fe_image_format){0};
    return f.channels && f.height != 0 && f.width != 0;
}

static bool apply_size(int64_t *size, int64_t given)
{
    if (given > 0 && *size == FE_FREE_SIZE)
        *size = given;
    return given == 0 || *size == given;
}

static bool is_same_for_all_channels(const float *numbers)
{
    return numbers[0] == numbers[1] && numbers[1] == numbers[2];
}

/* Returns what is wrong with the options or the normalization, or NULL. */
static const char *apply_options(fe_image_format *f, const fe_sample_options *options)
{
    if (!apply_size(&f->height, options->height) || !apply_size(&f->width, options->width))
        return "the image size that was given differs from the model's";
    if (f->input->dtype == QCC_U8 && fe_normalizes(&options->normalization))
        return "bytes cannot be normalized";
    if (f->channels == 1 && !(is_same_for_all_channels(f->normalization.mean) &&
                              is_same_for_all_channels(f->normalization.std)))
        return "a grey image needs one mean and one deviation, not one for each colour";
    return NULL;
}

/* A free side keeps the picture's proportions. */
static int64_t choose_side(int64_t wanted, int64_t own, int64_t other_wanted, int64_t other_own)
{
    if (wanted != FE_FREE_SIZE)
        return wanted;
    double scale = other_wanted == FE_FREE_SIZE ? 1 : (double)other_wanted / (double)other_own;
    return llround(fmin(fmax((double)own * scale, 1), FE_MAX_PIXELS + 1.0));
}

static rt_tensor *arrange(ir_arena *arena, const fe_image_format *f, const float *values)
{
    qcc_dtype dtype = f->input->dtype;
    const fe_normalization *n = &f->normalization;
    int64_t first[] = {f->channels, f->height, f->width},
            last[] = {f->height, f->width, f->channels};
    rt_tensor *image = ir_tensor_new(arena, dtype, IMAGE_RANK, f->channels_last ? last : first);
    int64_t pixels = f->height * f->width;
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        for (int channel = 0; channel < f->channels; channel++) {
            int colour = n->order == FE_ORDER_BGR ? f->channels - 1 - channel : channel;
            float value = values[pixel * f->channels + colour];
            int64_t to =
                f->channels_last ? pixel * f->channels + channel : channel * pixels + pixel;
            if (dtype == QCC_U8)
                rt_set_integer(image, to, lroundf(value * UINT8_MAX));
            else
                ((float *)image->data)[to] = (value - n->mean[colour]) / n->std[colour];
        }
    }
    return image;
}

static qcc_status refuse_model(const char *path, fe_inputs inputs, qcc_error *error)
{
    if (inputs.count > 1)
        return fe_input_fail(error, path, &inputs.items[1],
                             "an image gives one input, but the model has %d; use .npz",
                             inputs.count);
    return fe_input_fail(error, path, inputs.items,
                         "expected samples for %s, found an image, which needs an f32 or u8 input "
                         "with 1 or 3 channels, a height and a width",
                         inputs.items->type_text);
}

qcc_status fe_choose_image_format(ir_arena *arena, const char *path, fe_inputs inputs,
                                  const fe_sample_options *options, fe_image_format *out,
                                  qcc_error *error)
{
    if (!fe_takes_images(inputs))
        return refuse_model(path, inputs, error);
    const fe_input *input = inputs.items;
    *out = format_of(input);
    out->input = input;
    out->normalization.order = options->normalization.parts.order;
    if (input->dtype != QCC_U8)
        RT_TRY(fe_choose_normalization(arena, &options->normalization, options->model_path, path,
                                       &out->normalization, error));
    const char *problem = apply_options(out, options);
    if (problem)
        return fe_input_fail(error, path, input, "%s: the input is %s", problem, input->type_text);
    return QCC_OK;
}

qcc_status fe_read_image(ir_arena *arena, const char *path, fe_image_format f, qcc_array *out,
                         qcc_error *error)
{
    const fe_input *input = f.input;
    fe_picture picture;
    qcc_status status = fe_read_picture(arena, path, f.channels, &picture, error);
    if (status != QCC_OK) {
        rt_append(error, " (for input '%s')", input->name);
        return status;
    }
    int64_t height = choose_side(f.height, picture.height, f.width, picture.width);
    f.width = choose_side(f.width, picture.width, f.height, picture.height);
    f.height = height;
    if (f.height > FE_MAX_PIXELS / f.width)
        return fe_input_fail(error, path, input,
                             "expected at most %d pixels once resized, found %" PRId64 "x%" PRId64,
                             FE_MAX_PIXELS, f.height, f.width);
    const float *values = fe_fit_picture(arena, &picture, f.height, f.width);
    rt_tensor *image = arrange(arena, &f, values);
    *out = fe_fill_input(arena, input, rt_tensor_array(image, NULL));
    return QCC_OK;
}
