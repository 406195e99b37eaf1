#include "frontend/files/sources.h"

#include "frontend/files/files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { NANOSECONDS = 1000 * 1000 * 1000 };

/* A source is known by its real path, not its inode: a new file may get a deleted one's inode. */
void fe_note_source(ir_context *ctx, const char *path)
{
    char real_path[PATH_MAX];
    struct stat facts;
    if (!realpath(path, real_path) || stat(real_path, &facts) != 0)
        return;
    uint64_t modified =
        (uint64_t)facts.st_mtim.tv_sec * NANOSECONDS + (uint64_t)facts.st_mtim.tv_nsec;
    IR_PUSH(ctx->arena, ctx->sources,
            (ir_source){ir_strdup(ctx->arena, real_path), facts.st_size, (int64_t)modified});
}

void fe_note_weights_sources(ir_context *ctx, const char *model_path)
{
    for (int i = 0; i < ctx->weights_files.count; i++)
        fe_note_source(ctx, fe_path_beside(ctx->arena, model_path, ctx->weights_files.items[i]));
}

ir_sources fe_copy_sources(ir_arena *arena, ir_sources sources)
{
    ir_sources copy = {0};
    for (int i = 0; i < sources.count; i++) {
        ir_source source = sources.items[i];
        source.real_path = ir_strdup(arena, source.real_path);
        IR_PUSH(arena, copy, source);
    }
    return copy;
}

qcc_status fe_check_not_a_source(ir_sources sources, const char *path, qcc_error *error)
{
    for (int i = 0; i < sources.count; i++)
        if (fe_is_same_file(sources.items[i].real_path, path))
            return rt_fail(error, QCC_BAD_USAGE, path,
                           "the model was read from this file, so qcc will not replace it; choose "
                           "another name");
    return QCC_OK;
}

qcc_status fe_check_unchanged(ir_sources first, ir_sources second, qcc_error *error)
{
    /* Two readings of one model list its files in the same order. */
    for (int i = 0; i < first.count && i < second.count; i++) {
        const ir_source *a = &first.items[i], *b = &second.items[i];
        if (strcmp(a->real_path, b->real_path) == 0 &&
            (a->size != b->size || a->modified != b->modified))
            return rt_fail(
                error, QCC_BAD_MODEL, a->real_path,
                "the file has changed since the model was read from it; compile it again");
    }
    return QCC_OK;
}
