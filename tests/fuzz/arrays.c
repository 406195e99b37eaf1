#include "tests/fuzz/arrays.h"

#include "frontend/samples/stack.h"

#include <string.h>

/* A header may announce far more rows than there is time to read. */
enum { MOST_ROWS = 6, MOST_INPUTS = 3 };
static const char path[] = "input";

static size_t bytes_of(const qcc_array *array)
{
    return (size_t)rt_element_count(array->rank, array->shape) * rt_dtype_size(array->dtype);
}

/* ---- Saving and loading ---- */

static bool are_equal(const qcc_array *a, const qcc_array *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0 &&
           memcmp(a->data, b->data, bytes_of(a)) == 0;
}

static void check_round_trip(ir_context *ctx, const qcc_array *array)
{
    fe_chunk chunks[FE_NPY_CHUNK_COUNT];
    fe_npy_encode(ctx->arena, array, chunks);
    fuzz_provide("saved", fuzz_join(ctx->arena, (fe_file){NULL, chunks, FE_NPY_CHUNK_COUNT}));
    fe_arrays again;
    qcc_status status = fe_read_arrays(ctx->arena, "saved", &again, NULL, ctx->error);
    if (status != QCC_NO_MEMORY && (status != QCC_OK || !are_equal(array, again.items)))
        fuzz_abort(ctx, "The saved array does not load as the same.");
}

/* ---- Rows ---- */

/* `whole` is NULL if the file could not be read whole. */
static qcc_status read_rows(ir_context *ctx, fe_rows *rows, int64_t first, int64_t count,
                            const qcc_array *whole)
{
    rt_tensor *part;
    RT_TRY(fe_read_rows(ctx->arena, rows, first, count, &part));
    size_t size = rt_tensor_bytes(part), offset = size / (size_t)count * (size_t)first;
    if (whole && memcmp(part->data, (const char *)whole->data + offset, size) != 0)
        fuzz_abort(ctx, "The rows differ from those of the whole array.");
    return QCC_OK;
}

/* Skips ahead, goes back, and reads several at once. */
static qcc_status walk_rows(ir_context *ctx, const fe_array_file *file, int index,
                            const qcc_array *whole)
{
    fe_rows rows;
    RT_TRY(fe_open_rows(ctx->arena, file, &file->entries.items[index], &rows));
    int64_t count = rows.header.rank ? rt_min(rows.header.shape[0], MOST_ROWS) : 1;
    if (count == 0)
        return QCC_OK;
    RT_TRY(read_rows(ctx, &rows, count - 1, 1, whole));
    RT_TRY(read_rows(ctx, &rows, 0, 1, whole));
    return count > 1 ? read_rows(ctx, &rows, 1, count - 1, whole) : QCC_OK;
}

/* ---- Samples ---- */

/* An input that the array nearly fits: it has one axis more or fewer, or another batch size. */
static fe_input input_like(const char *name, const fe_npy_header *header, uint64_t *choices)
{
    static const qcc_dtype dtypes[] = {QCC_F32, QCC_F32, QCC_I64, QCC_I32, QCC_U8, QCC_BOOL};
    static const int64_t batches[] = {FE_FREE_SIZE, FE_FREE_SIZE, 0, 1, 2, 5};
    fe_input input = {name ? name : "x", "a type", dtypes[fuzz_choose(choices, RT_COUNT(dtypes))]};
    input.rank = (int)rt_min(rt_max(header->rank - 1 + fuzz_choose(choices, 3), 0), QCC_MAX_RANK);
    input.dims[0] = batches[fuzz_choose(choices, RT_COUNT(batches))];
    for (int axis = 1; axis < input.rank; axis++)
        input.dims[axis] = fuzz_choose(choices, 2)
                               ? FE_FREE_SIZE
                               : header->shape[axis + header->rank - input.rank];
    return input;
}

static qcc_status read_samples(ir_context *ctx, const fe_array_file *file, uint64_t choices)
{
    fe_inputs inputs = {0};
    for (int i = 0; i < rt_min(file->entries.count, MOST_INPUTS); i++) {
        fe_rows rows;
        RT_TRY(fe_open_rows(ctx->arena, file, &file->entries.items[i], &rows));
        IR_PUSH(ctx->arena, inputs,
                input_like(file->entries.items[i].name, &rows.header, &choices));
    }
    if (inputs.count == 0 || fuzz_choose(&choices, 16) == 0)
        IR_PUSH(ctx->arena, inputs, (fe_input){"other", "f32[]", QCC_F32});

    fe_stack *stack;
    qcc_array sample[MOST_INPUTS + 1];
    RT_TRY(fe_open_stack(ctx->arena, path, inputs, fuzz_choose(&choices, 2), &stack, ctx->error));
    for (int64_t i = 0; i < rt_min(stack->count, MOST_ROWS); i++)
        RT_TRY(fe_read_stack(ctx->arena, stack, i, sample));
    return QCC_OK;
}

qcc_status fuzz_read_arrays(ir_context *ctx, fe_chunk contents)
{
    fuzz_provide(path, contents);
    fe_array_file file;
    RT_TRY(fe_open_array_file(ctx->arena, path, &file, ctx->error));
    fe_arrays arrays;
    bool is_whole = fe_read_arrays(ctx->arena, path, &arrays, NULL, ctx->error) == QCC_OK;
    if (is_whole && arrays.count)
        check_round_trip(ctx, arrays.items);
    for (int i = 0; i < file.entries.count; i++)
        if (walk_rows(ctx, &file, i, is_whole ? &arrays.items[i] : NULL) != QCC_OK && is_whole)
            fuzz_abort(ctx, "An array can be read whole, but not by rows.");
    return read_samples(ctx, &file, fuzz_choices(contents));
}
