#include "frontend/samples/image.h"

#include "frontend/samples/resize.h"

#include <inttypes.h>
#include <math.h>

enum { RGB = 3, IMAGE_RANK = 3 };

/* What an input wants of an image. */
typedef struct format {
    int channels; /* 0 if the input is no image. */
    bool channels_last;
    int64_t height, width; /* Or FE_FREE_SIZE. */
    float mean[RGB], std[RGB];
} format;

static format format_of(const fe_input *input)
{
    bool typed = input->dtype == QCC_F32 || input->dtype == QCC_U8;
    if (!typed || input->rank < IMAGE_RANK || input->rank > IMAGE_RANK + 1 || input->dims[0] == 0)
        return (format){0};
    const int64_t *dims = input->dims + input->rank - IMAGE_RANK;
    if (dims[0] == RGB || (dims[0] == 1 && dims[2] != RGB))
        return (format){(int)dims[0], false, dims[1], dims[2]};
    if (dims[2] == RGB || dims[2] == 1)
        return (format){(int)dims[2], true, dims[0], dims[1]};
    return (format){0};
}

bool fe_takes_images(fe_inputs inputs)
{
    format f = inputs.count == 1 ? format_of(inputs.items) : (format){0};
    return f.channels && f.height != 0 && f.width != 0;
}

static bool apply_size(int64_t *size, int64_t given)
{
    if (given > 0 && *size == FE_FREE_SIZE)
        *size = given;
    return given == 0 || *size == given;
}

static bool apply_numbers(float *numbers, int channels, const float *given, int count)
{
    if (count > 1 && count != channels)
        return false;
    for (int i = 0; count > 0 && i < channels; i++)
        numbers[i] = given[i % count];
    return true;
}

/* Returns what is wrong with the options, or NULL. */
static const char *apply_options(format *f, qcc_dtype dtype, const fe_sample_options *options)
{
    static const float imagenet_mean[RGB] = {0.485F, 0.456F, 0.406F};
    static const float imagenet_std[RGB] = {0.229F, 0.224F, 0.225F};
    for (int i = 0; i < f->channels; i++) {
        f->mean[i] = f->channels == RGB ? imagenet_mean[i] : 0;
        f->std[i] = f->channels == RGB ? imagenet_std[i] : 1;
    }
    if (!apply_size(&f->height, options->height) || !apply_size(&f->width, options->width))
        return "the image size that was given differs from the model's";
    if (dtype == QCC_U8 && (options->mean_count || options->std_count))
        return "a mean or deviation cannot be applied to bytes";
    if (!apply_numbers(f->mean, f->channels, options->mean, options->mean_count) ||
        !apply_numbers(f->std, f->channels, options->std, options->std_count))
        return "the mean and deviation need one number, or one for each channel";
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

static rt_tensor *arrange(ir_arena *arena, const format *f, qcc_dtype dtype, const float *values)
{
    int64_t first[] = {f->channels, f->height, f->width},
            last[] = {f->height, f->width, f->channels};
    rt_tensor *image = ir_tensor_new(arena, dtype, IMAGE_RANK, f->channels_last ? last : first);
    int64_t pixels = f->height * f->width;
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        for (int channel = 0; channel < f->channels; channel++) {
            int64_t from = pixel * f->channels + channel;
            int64_t to = f->channels_last ? from : channel * pixels + pixel;
            if (dtype == QCC_U8)
                rt_set_integer(image, to, lroundf(values[from] * UINT8_MAX));
            else
                ((float *)image->data)[to] = (values[from] - f->mean[channel]) / f->std[channel];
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

qcc_status fe_read_image(ir_arena *arena, const char *path, fe_inputs inputs,
                         const fe_sample_options *options, qcc_array *out, qcc_error *error)
{
    if (!fe_takes_images(inputs))
        return refuse_model(path, inputs, error);
    const fe_input *input = inputs.items;
    format f = format_of(input);
    const char *problem = apply_options(&f, input->dtype, options);
    if (problem)
        return fe_input_fail(error, path, input, "%s: the input is %s", problem, input->type_text);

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
    rt_tensor *image = arrange(arena, &f, input->dtype, values);
    *out = fe_fill_input(arena, input, rt_tensor_array(image, NULL));
    return QCC_OK;
}
