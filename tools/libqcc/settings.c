/* qcc_options_set: reads each option from its name and the text of its value. */
#include "tools/libqcc/handles.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct setting {
    qcc_options *options;
    const char *name, *value;
    qcc_error *error;
} setting;

static qcc_status reject(const setting *s, const char *expected)
{
    return rt_fail(s->error, QCC_BAD_USAGE, NULL, "expected %s for '%s', found '%s'", expected,
                   s->name, s->value);
}

static qcc_status read_number(const setting *s, const char *text, int64_t least, int64_t most,
                              int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && *number >= least && *number <= most)
        return QCC_OK;
    return reject(
        s, ir_format(s->options->arena, "a number from %" PRId64 " to %" PRId64, least, most));
}

static qcc_status set_int(const setting *s, int least, int most, int *place)
{
    int64_t number;
    RT_TRY(read_number(s, s->value, least, most, &number));
    *place = (int)number;
    return QCC_OK;
}

static qcc_status set_flag(const setting *s, bool *place)
{
    int number;
    RT_TRY(set_int(s, 0, 1, &number));
    *place = number;
    return QCC_OK;
}

/* For what is on unless it is turned off. */
static qcc_status clear_flag(const setting *s, bool *off)
{
    RT_TRY(set_flag(s, off));
    *off = !*off;
    return QCC_OK;
}

static qcc_status set_text(const setting *s, const char **place)
{
    *place = ir_strdup(s->options->arena, s->value);
    return QCC_OK;
}

static qcc_status set_calibrate(const setting *s)
{
    s->options->images.feed = (fe_feed){0};
    return set_text(s, &s->options->calibrate);
}

static qcc_status set_quantize(const setting *s)
{
    static const char *const modes[] = {[API_AUTO] = "auto",
                                        [API_NONE] = "none",
                                        [API_DYNAMIC] = "dynamic",
                                        [API_STATIC] = "static",
                                        [API_PREPARE_ON_DEVICE] = "prepare-on-device",
                                        [API_ON_DEVICE] = "on-device"};
    for (int i = 0; i < RT_COUNT(modes); i++)
        if (strcmp(s->value, modes[i]) == 0) {
            s->options->quantize = (api_quantize)i;
            return QCC_OK;
        }
    return reject(s, "auto, none, dynamic, static, prepare-on-device or on-device");
}

static qcc_status set_device(const setting *s)
{
    enum { MOST_GPUS = 1024 };
    const char *const numbered = "cuda:";
    int64_t ordinal = 0;
    bool is_numbered =
        strncmp(s->value, numbered, strlen(numbered)) == 0 &&
        read_number(s, s->value + strlen(numbered), 0, MOST_GPUS, &ordinal) == QCC_OK;
    if (!is_numbered && strcmp(s->value, "cuda") != 0 && strcmp(s->value, "cpu") != 0)
        return reject(s, "cpu, cuda or cuda:N");
    s->options->has_gpu = strcmp(s->value, "cpu") != 0;
    s->options->gpu_ordinal = (int)ordinal;
    return QCC_OK;
}

static qcc_status add_dim(const setting *s)
{
    const char *equals = strrchr(s->value, '=');
    bool is_bound = equals && equals > s->value && equals[-1] == '<';
    if (!equals || equals - is_bound == s->value)
        return reject(s, "NAME=N or NAME<=N");
    size_t length = (size_t)(equals - is_bound - s->value);
    pass_fixed_dim dim = {ir_strndup(s->options->arena, s->value, length), .is_bound = is_bound};
    RT_TRY(read_number(s, equals + 1, 0, RT_MAX_ELEMENTS, &dim.size));
    IR_PUSH(s->options->arena, s->options->dims, dim);
    return QCC_OK;
}

static qcc_status add_outputs(const setting *s)
{
    IR_PUSH(s->options->arena, s->options->outputs, ir_strdup(s->options->arena, s->value));
    return QCC_OK;
}

static qcc_status set_seed(const setting *s)
{
    bool is_input = strcmp(s->value, "input") == 0;
    int64_t seed = 0;
    if (!is_input && read_number(s, s->value, 0, INT64_MAX, &seed) != QCC_OK)
        return reject(s, "a number from 0 to 2^63 - 1, or 'input',");
    s->options->seeding = is_input ? API_SEED_INPUT : API_GIVEN_SEED;
    s->options->seed = seed;
    return QCC_OK;
}

static qcc_status set_image_size(const setting *s)
{
    enum { LONGEST_SIDE = 1 << 14 };
    const char *cross = strpbrk(s->value, "xX"), *first = s->value;
    if (cross)
        first = ir_strndup(s->options->arena, first, (size_t)(cross - first));
    int64_t height, width;
    if (read_number(s, first, 1, LONGEST_SIDE, &height) != QCC_OK ||
        read_number(s, cross ? cross + 1 : first, 1, LONGEST_SIDE, &width) != QCC_OK)
        return reject(s, ir_format(s->options->arena, "N or HxW, from 1 to %d", LONGEST_SIDE));
    s->options->images.height = height;
    s->options->images.width = width;
    return QCC_OK;
}

/* One number or three. The limits catch numbers that were meant for values from 0 to 255. */
static qcc_status set_channels(const setting *s, float least, float *place, bool *is_given)
{
    float numbers[FE_RGB];
    int found = 0;
    bool valid = true;
    char *end = NULL;
    for (const char *at = s->value; valid && found < FE_RGB && (!end || *end == ',');
         at = end + 1) {
        float number = numbers[found++] = ir_read_float(at, &end);
        valid = end != at && number >= least && number <= 1;
    }
    if (!valid || *end || found == 2)
        return reject(s, least > 0 ? "R,G,B or one number, above 0 and up to 1"
                                   : "R,G,B or one number, from 0 to 1");
    for (int i = 0; i < FE_RGB; i++)
        place[i] = numbers[found == 1 ? 0 : i];
    *is_given = true;
    return QCC_OK;
}

static qcc_status set_normalization(const setting *s)
{
    const fe_normalization *preset = fe_find_normalization(s->value);
    if (!preset)
        return reject(s, FE_NORMALIZATION_NAMES);
    s->options->images.normalization.preset = preset;
    return QCC_OK;
}

static qcc_status set_channel_order(const setting *s)
{
    bool is_bgr = strcmp(s->value, "bgr") == 0;
    if (!is_bgr && strcmp(s->value, "rgb") != 0)
        return reject(s, "rgb or bgr");
    s->options->images.normalization.parts.order = is_bgr ? FE_ORDER_BGR : FE_ORDER_RGB;
    return QCC_OK;
}

static qcc_status set_budget(const setting *s)
{
    char *end;
    float decibels = ir_read_float(s->value, &end);
    if (end == s->value || *end || !isfinite(decibels))
        return reject(s, "a number of decibels");
    s->options->has_budget = true;
    s->options->min_sqnr = decibels;
    return QCC_OK;
}

static qcc_status add_print_after(const setting *s)
{
    const pass *one[2] = {0}, *const *list = pass_all;
    if (strcmp(s->value, "all") != 0) {
        RT_TRY(pass_find(s->value, &one[0], s->error));
        list = one;
    }
    for (; *list; list++)
        IR_PUSH(s->options->arena, s->options->passes.print_after, *list);
    return QCC_OK;
}

static bool is(const setting *s, const char *name)
{
    return strcmp(s->name, name) == 0;
}

/* For compiling and running. */
static qcc_status apply_to_program(const setting *s)
{
    qcc_options *o = s->options;
    if (is(s, "optimize"))
        return set_int(s, 0, 2, &o->passes.optimize);
    if (is(s, "dim"))
        return add_dim(s);
    if (is(s, "seed"))
        return set_seed(s);
    if (is(s, "context"))
        return set_int(s, 1, INT_MAX, &o->context);
    if (is(s, "threads"))
        return set_int(s, 1, RT_MAX_THREADS, &o->threads.count);
    if (is(s, "device"))
        return set_device(s);
    if (is(s, "cpu") || is(s, "target"))
        return set_text(s, is(s, "cpu") ? &o->cpu : &o->triple);
    if (is(s, "interpret") || is(s, "profile"))
        return set_flag(s, is(s, "interpret") ? &o->interpret : &o->profile);
    if (is(s, "perf-map"))
        return set_flag(s, &o->perf_map);
    if (is(s, "cache"))
        return set_flag(s, &o->cache);
    if (is(s, "cache-dir"))
        return *s->value ? set_text(s, &o->cache_folder) : reject(s, "a folder");
    if (is(s, "cache-size"))
        return set_int(s, 1, INT_MAX, &o->cache_megabytes);
    if (is(s, "winograd"))
        return clear_flag(s, &o->no_winograd);
    if (is(s, "print-after"))
        return add_print_after(s);
    return rt_fail(s->error, QCC_BAD_USAGE, NULL, "there is no option '%s'", s->name);
}

static qcc_status apply(const setting *s)
{
    qcc_options *o = s->options;
    fe_normalization_options *pixels = &o->images.normalization;
    if (is(s, "method"))
        return set_text(s, &o->method);
    if (is(s, "quantize"))
        return set_quantize(s);
    if (is(s, "calibrate"))
        return set_calibrate(s);
    if (is(s, "image-size"))
        return set_image_size(s);
    if (is(s, "image-mean"))
        return set_channels(s, 0, pixels->parts.mean, &pixels->has_mean);
    if (is(s, "image-std"))
        return set_channels(s, FLT_MIN, pixels->parts.std, &pixels->has_std);
    if (is(s, "image-normalize"))
        return set_normalization(s);
    if (is(s, "image-channels"))
        return set_channel_order(s);
    if (is(s, "qconfig"))
        return api_add_qconfig(o, s->value, s->error);
    if (is(s, "min-sqnr"))
        return set_budget(s);
    if (is(s, "skip-pass"))
        return pass_skip(o->arena, &o->passes, s->value, s->error);
    if (is(s, "private-state"))
        return set_flag(s, &o->private_state);
    if (is(s, "lazy-weights"))
        return set_flag(s, &o->lazy_weights);
    if (is(s, "map-weights"))
        return set_flag(s, &o->map_weights);
    if (is(s, "outputs"))
        return add_outputs(s);
    if (is(s, "block"))
        return pass_add_block(o->arena, &o->blocks, s->value, s->error);
    return apply_to_program(s);
}

static qcc_status set(void *data)
{
    const setting *s = data;
    qcc_options *o = s->options;
    /* Listing a setting can fail, so it comes first: no setting may take effect unlisted. */
    IR_PUSH(o->arena, o->settings,
            (api_setting){ir_strdup(o->arena, s->name), ir_strdup(o->arena, s->value)});
    o->settings.count--;
    RT_TRY(apply(s));
    o->settings.count++;
    return QCC_OK;
}

qcc_status qcc_options_set(qcc_options *options, const char *name, const char *value,
                           qcc_error *error)
{
    API_REQUIRE(options != NULL && name != NULL && value != NULL, error);
    return ir_protect(options->arena, set,
                      &(setting){.options = options, .name = name, .value = value, .error = error},
                      error);
}
