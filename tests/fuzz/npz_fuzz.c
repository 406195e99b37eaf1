/* A .npz file, if the input starts as one. Hardly any change to that gets past the checksums, so
 * any other input lists members for a valid archive: each is a byte of flags, the size to claim if
 * it lies, a name, NUL and the contents, and a separator ends it. */
#include "tests/frontend/numpy_files.h"
#include "tests/fuzz/arrays.h"

enum { DEFLATED = 1, ZIP64 = 2, ENCRYPTED = 4, LIES = 8 };
static const char separator[] = "\n--\n";

static member read_member(ir_arena *arena, const char *at, const char *end)
{
    int flags = at < end ? *at++ : 0;
    member m = {NULL, {arena}, flags & DEFLATED, flags & ZIP64, flags & ENCRYPTED};
    if ((flags & LIES) && (size_t)(end - at) >= sizeof m.claimed_size) {
        memcpy(&m.claimed_size, at, sizeof m.claimed_size);
        at += sizeof m.claimed_size;
    }
    m.name = ir_strndup(arena, at, (size_t)(end - at));
    size_t skipped = (size_t)rt_min((int64_t)strlen(m.name) + 1, end - at);
    ir_write(&m.contents, at + skipped, (size_t)(end - at) - skipped);
    return m;
}

static qcc_status read_npz(ir_context *ctx, fe_chunk input)
{
    if (fe_starts_with(input, "PK"))
        return fuzz_read_arrays(ctx, input);
    IR_LIST(member) members = {0};
    for (const char *at = input.data, *end = at + input.size; at < end;) {
        const char *next = memmem(at, (size_t)(end - at), separator, strlen(separator));
        IR_PUSH(ctx->arena, members, read_member(ctx->arena, at, next ? next : end));
        at = next ? next + strlen(separator) : end;
    }
    ir_text archive = make_zip(ctx->arena, members.items, (size_t)members.count);
    return fuzz_read_arrays(ctx, (fe_chunk){archive.data, archive.size});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_run(read_npz, data, size);
}
