#include "frontend/side_file.h"

#include "frontend/checksum.h"
#include "frontend/interrupts.h"
#include "frontend/sources.h"
#include "ir/text.h"

#include <assert.h>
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

static bool has_mark(const rt_mapping *file, const char *mark, size_t offset)
{
    return file->size >= offset &&
           fe_starts_with((fe_chunk){file->data + offset, file->size - offset}, mark);
}

qcc_status fe_check_side_file(ir_context *ctx, ir_arena *arena, fe_side_file side)
{
    struct stat facts;
    if (lstat(side.path, &facts) != 0)
        return QCC_OK;
    RT_TRY(fe_check_not_a_source(ctx, side.path));
    /* qcc makes no links, so whatever a link leads to was not written for this output. */
    if (S_ISREG(facts.st_mode)) {
        rt_mapping *old;
        RT_TRY(fe_map_file(arena, side.path, &old, ctx->error));
        if (has_mark(old, side.mark, side.mark_offset))
            return QCC_OK;
    }
    return rt_fail(ctx->error, QCC_IO_ERROR, side.path,
                   "%s belongs here, but qcc did not write this file for this output; move it, or "
                   "choose another name",
                   side.role);
}

static qcc_status check_weights_path(ir_context *ctx, ir_arena *arena, fe_file weights,
                                     const char *output)
{
    const char *mark = fe_side_mark(arena, output), *head = weights.chunks[0].data;
    const char *found = memmem(head, weights.chunks[0].size, mark, strlen(mark));
    assert(found);
    fe_side_file side = {weights.path, "the weights file", mark, (size_t)(found - head)};
    return fe_check_side_file(ctx, arena, side);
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

qcc_status fe_write_with_weights(ir_context *ctx, ir_arena *arena, fe_file weights,
                                 fe_compose_fn *compose, void *data)
{
    fe_file model = compose(data, fe_base_name(weights.path));
    RT_TRY(check_weights_path(ctx, arena, weights, model.path));
    if (is_regular(weights.path) && is_regular(model.path))
        return replace_pair(ctx, arena, weights, model, compose, data);
    return fe_write_files((fe_file[]){weights, model}, 2, ctx->error);
}
