#include "frontend/qmod.h"

#include "frontend/files/checksum.h"
#include "frontend/qir/qir.h"

#include <stdlib.h>
#include <string.h>

#define HEAD_CHECKSUM "header_xxh3"
#define BODY_CHECKSUM "data_xxh3"
#define BLANK_CHECKSUM "0000000000000000"

enum { DIGITS = FE_CHECKSUM_DIGITS };

/* ---- Checksums ---- */

/* Where the digits of a checksum lie in the header; or NULL. `key` ends at their opening quote. */
static char *find_digits(fe_chunk head, const char *key)
{
    char *at = head.size > DIGITS ? memmem(head.data, head.size - DIGITS, key, strlen(key)) : NULL;
    return at ? at + strlen(key) : NULL;
}
#define DIGITS_OF(head, name) find_digits(head, "\"" name "\":\"")

/* The header's own checksum counts as blank. */
static fe_checksum sum_head(fe_chunk head, const char *digits)
{
    size_t before = (size_t)(digits - (const char *)head.data);
    fe_chunk pieces[] = {{head.data, before},
                         {BLANK_CHECKSUM, DIGITS},
                         {digits + DIGITS, head.size - before - DIGITS}};
    return fe_sum_chunks(pieces, RT_COUNT(pieces));
}

/* ---- Text. JSON holds only Unicode, but a name may be any bytes: each stands for itself as a
 * character from U+0001 to U+00FF. ---- */

static const char *widen(ir_arena *arena, fe_chunk bytes)
{
    char *text = ir_alloc(arena, bytes.size + 1, 2), *next = text;
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned byte = ((const uint8_t *)bytes.data)[i];
        if (byte >= 0x80)
            *next++ = (char)(0xC0 | byte >> 6);
        *next++ = (char)(byte >= 0x80 ? byte & 0xBF : byte);
    }
    return text;
}

static fe_chunk narrow(ir_arena *arena, const char *text)
{
    uint8_t *bytes = ir_alloc(arena, strlen(text) + 1, 1);
    size_t size = 0;
    for (const uint8_t *c = (const uint8_t *)text; *c; c++) {
        bool continues = (*c & 0xC0) == 0x80;
        if (continues)
            bytes[size - 1] = (uint8_t)(bytes[size - 1] << 6 | (*c & 0x3F));
        else
            bytes[size++] = *c;
    }
    return (fe_chunk){bytes, size};
}

/* ---- Loading ---- */

static qcc_status check_version(const fe_safetensors *file, qcc_error *error)
{
    const char *text = ir_name_find(&file->metadata, "qmod");
    if (!text)
        return rt_fail(error, QCC_BAD_MODEL, file->path,
                       "expected a saved module, found no \"qmod\" version; the file is damaged, "
                       "or holds only tensors");
    char *end;
    long version = strtol(text, &end, 10);
    if (*end || version < 1)
        return rt_fail(error, QCC_BAD_MODEL, file->path,
                       "expected a number for the format version; the file is damaged");
    if (version > FE_QMOD_VERSION)
        return rt_fail(error, QCC_UNSUPPORTED, file->path,
                       "expected format version %d, found %s, which needs a newer qcc",
                       FE_QMOD_VERSION, text);
    return QCC_OK;
}

static qcc_status mismatch(const fe_safetensors *file, const char *part, qcc_error *error)
{
    return rt_fail(error, QCC_BAD_MODEL, file->path,
                   "the %s does not match its checksum; the file is damaged", part);
}

static qcc_status check_sums(const fe_safetensors *file, qcc_error *error)
{
    const char *head = DIGITS_OF(file->head, HEAD_CHECKSUM);
    const char *body = DIGITS_OF(file->head, BODY_CHECKSUM);
    if (!head || !body || memcmp(head, sum_head(file->head, head).digits, DIGITS) != 0)
        return mismatch(file, "header", error);
    fe_checksum sum;
    RT_TRY(fe_sum_file(file->reader, file->head.size, &sum, error));
    return memcmp(body, sum.digits, DIGITS) == 0 ? QCC_OK : mismatch(file, "data", error);
}

static qcc_status read_module(ir_context *ctx, fe_safetensors *file, ir_module **out)
{
    RT_TRY(check_version(file, ctx->error));
    RT_TRY(check_sums(file, ctx->error));
    file->lends_tensors = ctx->maps_weights;
    const char *text = ir_name_find(&file->metadata, "qir");
    return fe_parse_qir_in(ctx, file, narrow(file->arena, text ? text : ""), out);
}

qcc_status fe_load_qmod_from(ir_context *ctx, fe_reader *reader, ir_module **out)
{
    *out = NULL;
    fe_safetensors *file;
    qcc_status status = fe_read_safetensors(reader, &file, ctx->error);
    if (status == QCC_BAD_MODEL)
        rt_append(ctx->error, "\nnote: the file is damaged, or is not a saved module");
    return status == QCC_OK ? read_module(ctx, file, out) : status;
}

qcc_status fe_load_qmod(ir_context *ctx, const char *path, ir_module **out)
{
    *out = NULL;
    ir_arena *arena = ir_arena_new(ctx->arena);
    fe_reader *reader;
    qcc_status status = fe_open_reader(arena, path, &reader, ctx->error);
    if (status == QCC_OK)
        status = fe_load_qmod_from(ctx, reader, out);
    ir_arena_free(arena);
    return status;
}

qcc_status fe_load_qmod_part(ir_context *ctx, const char *path, size_t start, size_t size,
                             ir_module **out)
{
    *out = NULL;
    ir_arena *arena = ir_arena_new(ctx->arena);
    fe_reader *reader;
    qcc_status status = fe_open_reader(arena, path, &reader, ctx->error);
    if (status == QCC_OK)
        status = fe_narrow_reader(reader, start, size, ctx->error);
    if (status == QCC_OK)
        status = fe_load_qmod_from(ctx, reader, out);
    ir_arena_free(arena);
    return status;
}

qcc_status fe_read_qmod(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out)
{
    ir_arena *arena = ir_arena_new(ctx->arena);
    qcc_status status =
        fe_load_qmod_from(ctx, fe_memory_reader(arena, name, contents.data, contents.size), out);
    ir_arena_free(arena);
    return status;
}

/* ---- Saving ---- */

static void fill_in_sums(const fe_file *file)
{
    fe_chunk head = file->chunks[0];
    fe_checksum body = fe_sum_chunks(file->chunks + 1, file->count - 1);
    memcpy(DIGITS_OF(head, BODY_CHECKSUM), body.digits, DIGITS);
    char *digits = DIGITS_OF(head, HEAD_CHECKSUM);
    memcpy(digits, sum_head(head, digits).digits, DIGITS);
}

qcc_status fe_qmod_file(ir_arena *arena, const ir_module *module, const char *path, fe_file *out)
{
    fe_tensor_store store = fe_tensor_store_new(arena);
    const fe_metadatum metadata[] = {
        {"qmod", ir_format(arena, "%d", FE_QMOD_VERSION)},
        {HEAD_CHECKSUM, BLANK_CHECKSUM},
        {BODY_CHECKSUM, BLANK_CHECKSUM},
        {"qir", widen(arena, fe_print_qir(module, &store, NULL))},
    };
    for (int i = 0; i < RT_COUNT(metadata); i++)
        IR_PUSH(arena, store.metadata, metadata[i]);
    fe_file file = fe_safetensors_file(&store, path);
    if (file.chunks[0].size > FE_LARGEST_HEADER)
        return rt_fail(module->ctx->error, QCC_UNSUPPORTED, path,
                       "expected a header of at most %d bytes, but this model needs %zu",
                       FE_LARGEST_HEADER, file.chunks[0].size);
    fill_in_sums(&file);
    *out = file;
    return QCC_OK;
}

qcc_status fe_save_qmod(const ir_module *module, const char *path)
{
    ir_arena *arena = ir_arena_new(module->ctx->arena);
    fe_file file;
    qcc_status status = fe_qmod_file(arena, module, path, &file);
    if (status == QCC_OK)
        status = fe_write_file(path, file.chunks, file.count, module->ctx->error);
    ir_arena_free(arena);
    return status;
}
