#include "ir/context.h"

#include <string.h>

enum { EXCERPT_RADIUS = 80 };

ir_context *ir_context_new(ir_arena *arena, qcc_error *error)
{
    ir_context *ctx = IR_NEW(arena, ir_context);
    *ctx = (ir_context){arena, error, {arena}, {arena}, {arena}};
    return ctx;
}

qcc_status ir_ask(const ir_context *ctx, ir_poll poll)
{
    if (poll.should_stop && poll.should_stop(poll.user))
        return rt_fail(ctx->error, QCC_CANCELLED, NULL, "the call was cancelled");
    return QCC_OK;
}

void ir_note_weights_file(ir_context *ctx, const char *name)
{
    IR_PUSH(ctx->arena, ctx->weights_files, ir_strdup(ctx->arena, name));
}

const char *ir_loc_text(ir_arena *arena, ir_loc loc)
{
    if (!loc.file || !loc.line)
        return ir_strdup(arena, loc.file);
    return ir_format(arena, "%s:%d:%d", loc.file, loc.line, loc.column);
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static void append_excerpt(qcc_error *error, ir_loc loc)
{
    const char *line = loc.line_text;
    int64_t length = (int64_t)strcspn(line, "\r\n"), caret = rt_min(loc.column - 1, length);
    int64_t begin = rt_max(caret - EXCERPT_RADIUS, 0), end = rt_min(caret + EXCERPT_RADIUS, length);
    rt_append(error, "\n%.*s\n", (int)(end - begin), line + begin);
    for (int64_t i = begin; i < caret; i++)
        if (!continues_character(line[i]))
            rt_append(error, "%c", line[i] == '\t' ? '\t' : ' ');
    rt_append(error, "^");
}

void ir_report(ir_context *ctx, ir_loc loc, const char *format, ...)
{
    const char *place = ir_loc_text(ctx->arena, loc);
    va_list args;
    va_start(args, format);
    rt_vreport(ctx->error, place, format, args);
    va_end(args);
    if (loc.line_text)
        append_excerpt(ctx->error, loc);
}

typedef struct diversion {
    qcc_error error; /* First, so that its address is the diversion's. */
    ir_context *ctx;
    qcc_error *outer;
} diversion;

static void end_diversion(void *resource)
{
    const diversion *d = resource;
    d->ctx->error = d->outer;
}

const qcc_error *ir_divert_errors(ir_context *ctx, ir_arena *arena)
{
    diversion *d = IR_NEW(arena, diversion);
    d->ctx = ctx;
    d->outer = ctx->error;
    *ir_arena_defer(arena, end_diversion) = d;
    ctx->error = &d->error;
    return &d->error;
}

void ir_pass_on_error(const qcc_error *diverted)
{
    const diversion *d = (const diversion *)diverted;
    if (d->outer)
        *d->outer = d->error;
}

const char *ir_cause_of(ir_arena *arena, const qcc_error *error)
{
    static const char mark[] = "error: ";
    const char *marked = strstr(error->message, mark);
    const char *cause = marked ? marked + strlen(mark) : error->message;
    int length = (int)strcspn(cause, "\n");
    if (!length || cause[length - 1] != ':' || !cause[length])
        return ir_strndup(arena, cause, length);
    const char *item = cause + length + strspn(cause + length, "\n "); /* The first of a list. */
    return ir_format(arena, "%.*s %.*s", length, cause, (int)strcspn(item, "\n"), item);
}
