/* Saved modules. No mutation would get past a checksum, so an input that starts with '{' is taken
 * as a header, a NUL and the data, and is given the length and the checksums that it needs. */
#include "frontend/qmod.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/mutate.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static void fill_in(ir_arena *arena, fe_chunk head, const char *name, fe_chunk summed)
{
    enum { DIGITS = 16 };
    const char *blank = ir_format(arena, "\"%s\":\"%0*d", name, DIGITS, 0);
    uint64_t sum = XXH3_64bits(summed.data, summed.size);
    char *at = memmem(head.data, head.size, blank, strlen(blank));
    if (at)
        memcpy(at + strlen(blank) - DIGITS, ir_format(arena, "%016" PRIx64, sum), DIGITS);
}

static fe_chunk sealed(ir_arena *arena, fe_chunk input)
{
    uint64_t length = strnlen(input.data, input.size);
    size_t skipped = length + (length < input.size);
    fe_chunk body = {(const char *)input.data + skipped, input.size - skipped};
    ir_text file = {arena};
    ir_write(&file, &length, sizeof length);
    ir_write(&file, input.data, length);
    ir_write(&file, body.data, body.size);
    fe_chunk head = {file.data, sizeof length + length};
    fill_in(arena, head, "data_xxh3", body);
    fill_in(arena, head, "header_xxh3", head);
    return (fe_chunk){file.data, file.size};
}

static qcc_status read_qmod(ir_context *ctx, fe_chunk input)
{
    bool is_open = input.size && *(const char *)input.data == '{';
    fuzz_provide("model.qmod", is_open ? sealed(ctx->arena, input) : input);
    ir_module *module;
    RT_TRY(fe_load_qmod(ctx, "model.qmod", &module));
    return fuzz_exercise(module, input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_run(read_qmod, data, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return fuzz_mutate_qir(data, size, capacity, seed);
}
