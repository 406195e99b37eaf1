#include "frontend/files/side_file.h"

#include "frontend/files/checksum.h"
#include "frontend/files/interrupts.h"
#include "frontend/files/sources.h"
#include "ir/support/text.h"

#include <assert.h>
#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *fe_side_mark(ir_arena *arena, const char *output)
{
    ir_text mark = {arena};
    ir_puts(&mark, "Written by qcc for '");
    for (const uint8_t *c = (const uint8_t *)fe_base_name(output); *c; c++) {
        bool is_plain = *c >= ' ' && *c <= '~' && !strchr("\"\\'%", *c);
        ir_printf(&mark, is_plain ? "%c" : "%%%02X", *c);
    }
    ir_puts(&mark, "'");
    return ir_string(&mark);
}

static qcc_status find_mark(ir_arena *arena, fe_side_file side, bool *found, qcc_error *error)
{
    fe_reader *file;
    size_t size = strlen(side.mark);
    *found = false;
    RT_TRY(fe_open_reader(arena, side.path, &file, error));
    if (file->size < side.mark_offset + size)
        return QCC_OK;
    char *text = ir_alloc(arena, size, 1);
    RT_TRY(fe_read_part(file, side.mark_offset, text, size, error));
    *found = memcmp(text, side.mark, size) == 0;
    return QCC_OK;
}

static qcc_status check_replaceable(ir_sources sources, ir_arena *arena, fe_side_file side,
                                    qcc_error *error)
{
    struct stat facts;
    if (lstat(side.path, &facts) != 0)
        return QCC_OK;
    RT_TRY(fe_check_not_a_source(sources, side.path, error));
    /* qcc makes no links, so whatever a link leads to was not written for this output. */
    bool has_mark = false;
    if (S_ISREG(facts.st_mode))
        RT_TRY(find_mark(arena, side, &has_mark, error));
    if (has_mark)
        return QCC_OK;
    return rt_fail(error, QCC_IO_ERROR, side.path,
                   "%s belongs here, but qcc did not write this file for this output; move it, or "
                   "choose another name",
                   side.role);
}

qcc_status fe_check_side_file(ir_context *ctx, ir_arena *arena, fe_side_file side)
{
    return check_replaceable(ctx->sources, arena, side, ctx->error);
}

static fe_side_file side_file_of(ir_arena *arena, fe_file weights, const char *output)
{
    const char *mark = fe_side_mark(arena, output), *head = weights.chunks[0].data;
    const char *found = memmem(head, weights.chunks[0].size, mark, strlen(mark));
    assert(found);
    return (fe_side_file){weights.path, "the weights file", mark, (size_t)(found - head)};
}

static bool is_regular(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

/* No system call replaces two files at once. So the model first moves to a stand-in, a copy of the
 * new weights, which frees the weights' own name. Each rename leaves a model that is whole:
 *
 *     rename            the model is   and reads
 *     1. stand-in       old            the old weights
 *     2. first model    new            the stand-in
 *     3. weights        new            the stand-in
 *     4. second model   new            the new weights */
static qcc_status replace_pair(ir_context *ctx, ir_arena *arena, fe_file weights, fe_file model,
                               fe_compose_fn *compose, void *data)
{
    /* After a kill, the old model may read a stand-in too. One of this name has the same bytes. */
    const char *name =
        ir_format(arena, "qcc-%s.weights", fe_sum_chunks(weights.chunks, weights.count).digits);
    fe_file stand_in = {fe_path_beside(arena, weights.path, name), weights.chunks, weights.count,
                        .stands_for = weights.path};
    const fe_file steps[] = {stand_in, compose(data, name), weights, model};
    sigset_t signals = fe_hold_interrupts();
    qcc_status status = fe_write_files(steps, RT_COUNT(steps), ctx->error);
    if (status == QCC_OK)
        unlink(stand_in.path);
    fe_release_interrupts(&signals);
    return status;
}

static void close_folder(void *folder)
{
    closedir(folder);
}

/* Removes the stand-ins for these weights that a killed process left and no model reads. */
static void remove_stand_ins(ir_context *ctx, ir_arena *arena, fe_side_file weights)
{
    const char *folder = fe_path_beside(arena, weights.path, ".");
    void **holder = ir_arena_defer(arena, close_folder);
    DIR *listing = *holder = opendir(folder);
    for (const struct dirent *file; listing && (file = readdir(listing));) {
        if (fnmatch("qcc-*.weights", file->d_name, 0) != 0)
            continue;
        fe_side_file stand_in = weights;
        stand_in.path = fe_path_beside(arena, weights.path, file->d_name);
        if (check_replaceable(ctx->sources, arena, stand_in, NULL) == QCC_OK)
            unlink(stand_in.path);
    }
}

qcc_status fe_write_with_weights(ir_context *ctx, ir_arena *arena, fe_file weights,
                                 fe_compose_fn *compose, void *data)
{
    fe_file model = compose(data, fe_base_name(weights.path));
    fe_side_file side = side_file_of(arena, weights, model.path);
    RT_TRY(fe_check_side_file(ctx, arena, side));
    if (is_regular(weights.path) && is_regular(model.path))
        RT_TRY(replace_pair(ctx, arena, weights, model, compose, data));
    else
        RT_TRY(fe_write_files((fe_file[]){weights, model}, 2, ctx->error));
    remove_stand_ins(ctx, arena, side);
    return QCC_OK;
}
