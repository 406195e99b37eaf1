#include "frontend/samples/samples.h"

#include "frontend/samples/folder.h"
#include "frontend/samples/image.h"
#include "frontend/samples/image_kind.h"
#include "frontend/samples/stack.h"

#include <assert.h>
#include <inttypes.h>
#include <limits.h>

/* A file of samples, or a batch from the host. */
typedef struct sample_file {
    const char *path;
    int64_t first; /* The index of its first sample. */
    bool is_image;
} sample_file;

struct fe_samples {
    ir_arena *arena;
    ir_context *ctx;
    qcc_error error; /* Open files report here, since the context's place changes between calls. */
    fe_inputs inputs;
    fe_sample_options options;
    fe_image_format format; /* Chosen when the first image is found. */
    bool is_folder, has_images;
    IR_LIST(sample_file) files;
    int64_t count;

    int current;      /* The file that was read last. */
    fe_stack *stack;  /* The current file, if it is open. */
    ir_arena *file;   /* Owns the stack. */
    ir_arena *sample; /* Owns the arrays that were read last. */
};

static void renew(fe_samples *s, ir_arena **arena)
{
    ir_arena_free(*arena);
    *arena = ir_arena_new(s->arena);
}

static void close_file(fe_samples *s)
{
    s->stack = NULL;
    renew(s, &s->file);
}

static qcc_status fetch_batch(fe_samples *s, const sample_file *file)
{
    const fe_feed *feed = &s->options.feed;
    const qcc_array *arrays = NULL;
    size_t count = 0;
    qcc_error cause = {""};
    qcc_status status = feed->read(feed->user, file - s->files.items, &arrays, &count, &cause);
    if (status != QCC_OK)
        return rt_fail(&s->error, status, file->path, "%.*s", (int)sizeof cause.message,
                       *cause.message ? cause.message : "the host could not give it");
    if (count > INT_MAX || (count && !arrays))
        return rt_fail(&s->error, QCC_BAD_USAGE, file->path, "expected a list of arrays");
    return fe_stack_of(s->file, file->path, (fe_arrays){(qcc_array *)arrays, (int)count}, s->inputs,
                       &s->stack, &s->error);
}

static qcc_status open_stack(fe_samples *s, const sample_file *file)
{
    if (s->options.feed.read)
        return fetch_batch(s, file);
    return fe_open_stack(s->file, file->path, s->inputs, s->is_folder, &s->stack, &s->error);
}

static qcc_status conclude(fe_samples *s, qcc_status status)
{
    if (status == QCC_OK)
        return status;
    close_file(s);
    if (s->ctx->error)
        *s->ctx->error = s->error;
    return status;
}

/* ---- Opening. ---- */

static qcc_status add_image(fe_samples *s, const char *path)
{
    if (!s->format.input)
        RT_TRY(
            fe_choose_image_format(s->arena, path, s->inputs, &s->options, &s->format, &s->error));
    IR_PUSH(s->arena, s->files, (sample_file){path, s->count++, .is_image = true});
    return QCC_OK;
}

static qcc_status add_stack(fe_samples *s, const char *path)
{
    IR_PUSH(s->arena, s->files, (sample_file){path, s->count});
    qcc_status status = open_stack(s, &s->files.items[s->files.count - 1]);
    if (status == QCC_OK)
        s->count += s->stack->count;
    else if (s->has_images && s->stack->is_for_another_use) /* Such as the images' labels. */
        s->files.count--;
    else
        return status;
    close_file(s);
    return QCC_OK;
}

static bool is_numpy_file(const char *path)
{
    return fe_has_extension(path, ".npz") || fe_has_extension(path, ".npy");
}

static qcc_status add_folder(fe_samples *s, const char *path)
{
    fe_paths paths;
    RT_TRY(fe_list_folder(s->arena, path, &paths, &s->error));
    bool *is_image = IR_ARRAY(s->arena, bool, paths.count);
    const char *first_image = NULL;
    for (int i = paths.count - 1; i >= 0; i--) {
        is_image[i] = !is_numpy_file(paths.items[i]) && fe_is_image(paths.items[i]);
        first_image = is_image[i] ? paths.items[i] : first_image;
    }
    /* To a model that takes no images, one is a stray file. */
    s->has_images = first_image && fe_takes_images(s->inputs);
    for (int i = 0; i < paths.count; i++) {
        if (is_numpy_file(paths.items[i]))
            RT_TRY(add_stack(s, paths.items[i]));
        else if (is_image[i] && s->has_images)
            RT_TRY(add_image(s, paths.items[i]));
    }
    if (s->count)
        return QCC_OK;
    if (first_image) /* Choosing a format says why the model takes no images. */
        return add_image(s, first_image);
    return fe_input_fail(&s->error, path, s->inputs.items,
                         "the folder has no images, and no .npz or .npy files");
}

static qcc_status add_batches(fe_samples *s, const char *name)
{
    int64_t count = s->options.feed.batches;
    if (count < 1 || count > INT_MAX / 2)
        return rt_fail(&s->error, QCC_BAD_DATA, name,
                       "expected from 1 to %d batches, found %" PRId64, INT_MAX / 2, count);
    for (int64_t i = 0; i < count; i++)
        RT_TRY(add_stack(s, ir_format(s->arena, "%s[%" PRId64 "]", name, i)));
    return QCC_OK;
}

static qcc_status add_all(fe_samples *s, const char *path)
{
    if (s->options.feed.read)
        return add_batches(s, path);
    s->is_folder = fe_is_folder(path);
    if (s->is_folder)
        return add_folder(s, path);
    return fe_is_image(path) ? add_image(s, path) : add_stack(s, path);
}

qcc_status fe_open_samples(ir_arena *arena, const char *path, const ir_method *method,
                           const fe_sample_options *options, fe_samples **out)
{
    fe_samples *s = IR_NEW(arena, fe_samples);
    *s = (fe_samples){arena, method->graph->ctx, .inputs = fe_inputs_of(arena, method),
                      .options = options ? *options : (fe_sample_options){0}};
    *out = NULL;
    if (s->inputs.count == 0)
        return rt_fail(s->ctx->error, QCC_BAD_DATA, path,
                       "the model has no inputs to give this to");
    close_file(s);
    RT_TRY(conclude(s, add_all(s, ir_strdup(arena, path))));
    *out = s;
    return QCC_OK;
}

int64_t fe_sample_count(const fe_samples *s)
{
    return s->count;
}

/* ---- Reading. ---- */

static const sample_file *move_to(fe_samples *s, int64_t index)
{
    int at = index < s->files.items[s->current].first ? 0 : s->current;
    while (at + 1 < s->files.count && s->files.items[at + 1].first <= index)
        at++;
    if (at != s->current)
        close_file(s);
    s->current = at;
    return &s->files.items[at];
}

static qcc_status read_from(fe_samples *s, const sample_file *file, int64_t index, qcc_array *out)
{
    if (file->is_image)
        return fe_read_image(s->sample, file->path, s->format, out, &s->error);
    if (!s->stack)
        RT_TRY(open_stack(s, file));
    if (index >= s->stack->count)
        return rt_fail(&s->error, QCC_IO_ERROR, file->path, "the file changed while it was read");
    return fe_read_stack(s->sample, s->stack, index, out);
}

qcc_status fe_read_sample(fe_samples *s, int64_t index, const qcc_array **inputs,
                          const char **source)
{
    assert(index >= 0 && index < s->count);
    renew(s, &s->sample);
    const sample_file *file = move_to(s, index);
    qcc_array *arrays = IR_ARRAY(s->sample, qcc_array, s->inputs.count);
    *inputs = arrays;
    *source = file->path;
    return conclude(s, read_from(s, file, index - file->first, arrays));
}
