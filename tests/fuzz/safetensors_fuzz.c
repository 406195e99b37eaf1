/* A safetensors file. If the input starts with '{', it is a header, NUL and the data, so that a
 * change to the header need not be matched by one to its length. */
#include "frontend/safetensors/safetensors.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static const char path[] = "input";

static fe_chunk with_length(ir_arena *arena, fe_chunk input)
{
    uint64_t length = strnlen(input.data, input.size);
    size_t skipped = length + (length < input.size);
    fe_chunk chunks[] = {{&length, sizeof length},
                         {input.data, length},
                         {(const char *)input.data + skipped, input.size - skipped}};
    return fuzz_join(arena, (fe_file){path, chunks, RT_COUNT(chunks)});
}

static qcc_status read_memory(ir_context *ctx, fe_chunk contents, fe_safetensors **out)
{
    fe_reader *reader = fe_memory_reader(ctx->arena, path, contents.data, contents.size);
    return fe_read_safetensors(reader, out, ctx->error);
}

static void check_loads_as(ir_context *ctx, fe_safetensors *file, const qcc_array *expected)
{
    fe_stored_tensor *stored = ir_name_find(&file->index, expected->name);
    rt_tensor *found;
    if (!stored || fe_load_tensor(file, stored, expected->dtype, &found, ctx->error) != QCC_OK ||
        found->rank != expected->rank ||
        memcmp(found->dims, expected->shape, (size_t)found->rank * sizeof *found->dims) != 0 ||
        memcmp(found->data, expected->data, rt_tensor_bytes(found)) != 0)
        fuzz_abort(ctx, "A tensor loads as something else.");
}

static void check_round_trip(ir_context *ctx, const fe_tensor_store *store)
{
    fe_chunk saved = fuzz_join(ctx->arena, fe_safetensors_file(store, path));
    fe_safetensors *file;
    if (read_memory(ctx, saved, &file) != QCC_OK)
        fuzz_abort(ctx, "The saved file does not load.");
    for (int i = 0; i < store->arrays.count; i++)
        check_loads_as(ctx, file, &store->arrays.items[i]);
}

/* Loads every tensor as every type, both from a mapping and from memory. */
static qcc_status read_safetensors(ir_context *ctx, fe_chunk input)
{
    fe_chunk contents = fe_starts_with(input, "{") ? with_length(ctx->arena, input) : input;
    fuzz_provide(path, contents);
    fe_safetensors *mapped, *copied;
    RT_TRY(fe_open_safetensors(ctx->arena, path, &mapped, ctx->error));
    mapped->lends_tensors = true;
    RT_TRY(read_memory(ctx, contents, &copied));
    fe_tensor_store store = fe_tensor_store_new(ctx->arena);
    for (int i = 0; i < mapped->tensors.count; i++) {
        fe_stored_tensor *stored = &mapped->tensors.items[i];
        for (qcc_dtype dtype = QCC_F32; dtype <= QCC_U64; dtype++) {
            rt_tensor *tensor;
            if (fe_load_tensor(mapped, stored, dtype, &tensor, ctx->error) != QCC_OK)
                continue;
            qcc_array array = rt_tensor_array(tensor, stored->key);
            check_loads_as(ctx, copied, &array);
            fe_store_tensor(&store, tensor, stored->key);
        }
    }
    check_round_trip(ctx, &store);
    return QCC_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_run(read_safetensors, data, size);
}
