#include "tests/fuzz/fuzz.h"

#include "ir/support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

enum { MOST_BYTES = 32 << 20, MOST_FILES = 4 };

/* ---- Files ---- */

static struct {
    const char *path;
    fe_chunk contents;
} files[MOST_FILES];
static int file_count;

void fuzz_provide(const char *path, fe_chunk contents)
{
    if (file_count == MOST_FILES)
        abort();
    files[file_count].path = path;
    files[file_count++].contents = contents;
}

static int file_in_memory(fe_chunk contents)
{
    int descriptor = memfd_create("fuzz", MFD_CLOEXEC);
    if (pwrite(descriptor, contents.data, contents.size, 0) != (ssize_t)contents.size)
        abort();
    return descriptor;
}

/* The linker puts this in place of fe_open_reader. NOLINTNEXTLINE(bugprone-reserved-identifier) */
qcc_status __wrap_fe_open_reader(ir_arena *arena, const char *path, fe_reader **out,
                                 qcc_error *error)
{
    *out = fe_new_reader(arena, path);
    for (int i = file_count - 1; i >= 0; i--)
        if (strcmp(files[i].path, path) == 0)
            return fe_adopt_file(*out, file_in_memory(files[i].contents), error);
    return rt_fail(error, QCC_IO_ERROR, path, "cannot read the file: it was not provided");
}

fe_chunk fuzz_join(ir_arena *arena, fe_file file)
{
    ir_text bytes = {arena};
    for (size_t i = 0; i < file.count; i++)
        ir_write(&bytes, file.chunks[i].data, file.chunks[i].size);
    return (fe_chunk){bytes.data, bytes.size};
}

/* ---- Choices ---- */

uint64_t fuzz_choices(fe_chunk input)
{
    return XXH3_64bits(input.data, input.size);
}

int fuzz_choose(uint64_t *choices, int count)
{
    int choice = (int)(*choices % (uint64_t)count);
    *choices /= (uint64_t)count;
    return choice;
}

/* ---- Memory ---- */

static void *allocate(void *user, size_t size, size_t alignment)
{
    size_t *used = user;
    void *memory;
    if (size > MOST_BYTES - *used || posix_memalign(&memory, alignment, size) != 0)
        return NULL;
    *used += size;
    return memory;
}

static void release(void *user, void *memory, size_t size)
{
    *(size_t *)user -= size;
    free(memory);
}

/* ---- Running ---- */

size_t fuzz_accepted_count;

typedef struct run {
    fuzz_reader read;
    fe_chunk input;
    ir_arena *arena;
    qcc_error error;
} run;

static _Noreturn void give_up(const qcc_error *error, const char *complaint)
{
    fprintf(stderr, "%s\nThe last error: %s\n", complaint, error->message);
    abort();
}

void fuzz_abort(const ir_context *ctx, const char *complaint)
{
    give_up(ctx->error, complaint);
}

static qcc_status read_input(void *data)
{
    run *r = data;
    return r->read(ir_context_new(r->arena, &r->error), r->input);
}

int fuzz_run(fuzz_reader read, const uint8_t *data, size_t size)
{
    size_t used = 0;
    run r = {read, {data, size}, ir_arena_root((rt_allocator){allocate, release, &used})};
    file_count = 0;
    qcc_status status = ir_protect(r.arena, read_input, &r, &r.error);
    ir_arena_free(r.arena);
    if (status != QCC_OK && !strstr(r.error.message, "error: "))
        give_up(&r.error, "The reader failed without a message.");
    if (status == QCC_INTERNAL_ERROR)
        give_up(&r.error, "qcc has found a bug in itself.");
    if (used)
        give_up(&r.error, "Memory is still in use.");
    fuzz_accepted_count += status == QCC_OK;
    return 0;
}
