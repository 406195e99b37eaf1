/* Gathering tensors under unique keys, and laying them out as a safetensors file. */
#include "frontend/json/json.h"
#include "frontend/safetensors/format.h"

#include <string.h>

fe_tensor_store fe_tensor_store_new(ir_arena *arena)
{
    fe_tensor_store store = {arena, .keys = {arena}, .contents = {arena}};
    *ir_name_place(&store.keys, FE_METADATA_KEY) = IR_NEW(arena, int);
    return store;
}

/* A key is a JSON string, but a model's names may be any bytes. */
static const char *as_utf8(ir_arena *arena, const char *text)
{
    void **holder = fe_json_holder(arena);
    *holder = fe_json_string(text);
    return json_string_value(ir_require(arena, *holder));
}

static const char *unique_key(fe_tensor_store *store, const char *stem)
{
    int *suffix = ir_name_find(&store->keys, stem);
    const char *key = stem;
    while (suffix && ir_name_find(&store->keys, key))
        key = ir_format(store->arena, "%s.%d", stem, ++*suffix);
    *ir_name_place(&store->keys, key) = IR_NEW(store->arena, int);
    return key;
}

const char *fe_store_tensor(fe_tensor_store *store, const rt_tensor *tensor, const char *hint)
{
    int64_t identity[2 + QCC_MAX_RANK] = {(intptr_t)tensor->data, tensor->dtype};
    memcpy(identity + 2, tensor->dims, sizeof tensor->dims);
    void **key =
        ir_table_place(&store->contents, identity, (size_t)(2 + tensor->rank) * sizeof *identity);
    if (!*key) {
        *key = (void *)unique_key(store, as_utf8(store->arena, hint));
        IR_PUSH(store->arena, store->arrays, rt_tensor_array(tensor, *key));
    }
    return *key;
}

static bool describe(json_t *header, const qcc_array *array, size_t offset)
{
    json_t *shape = json_array();
    for (int i = 0; i < array->rank; i++)
        shape = fe_json_append(shape, json_integer(array->shape[i]));
    size_t end = offset + rt_array_bytes(array);
    json_t *entry = json_pack("{s:s, s:o, s:[II]}", "dtype", fe_element_formats[array->dtype].name,
                              "shape", shape, "data_offsets", (json_int_t)offset, (json_int_t)end);
    return json_object_set_new(header, array->name, entry) == 0;
}

static bool describe_metadata(json_t *header, const fe_tensor_store *store)
{
    json_t *metadata = json_object();
    int failed = 0;
    for (int i = 0; i < store->metadata.count; i++)
        failed |= json_object_set_new(metadata, store->metadata.items[i].name,
                                      json_string(store->metadata.items[i].text));
    return (json_object_set_new(header, FE_METADATA_KEY, metadata) | failed) == 0;
}

/* The length and the header, padded with spaces so that the data starts aligned. */
static fe_chunk encode_header(ir_arena *arena, const json_t *header)
{
    const char *text = fe_json_text(arena, header, JSON_COMPACT);
    size_t used = strlen(text);
    size_t size = (size_t)rt_round_up(FE_LENGTH_SIZE + (int64_t)used, RT_ALIGNMENT);
    uint64_t length = size - FE_LENGTH_SIZE;
    char *bytes = memset(ir_alloc(arena, size, 1), ' ', size);
    mempcpy(mempcpy(bytes, &length, sizeof length), text, used);
    return (fe_chunk){bytes, size};
}

fe_file fe_safetensors_file(const fe_tensor_store *store, const char *path)
{
    ir_arena *arena = store->arena;
    void **holder = fe_json_holder(arena);
    json_t *header = *holder = ir_require(arena, json_object());
    if (store->metadata.count && !describe_metadata(header, store))
        ir_require(arena, NULL);
    fe_chunk *chunks = IR_ARRAY(arena, fe_chunk, store->arrays.count + 1);
    size_t count = 1, offset = 0;
    /* The format allows no gaps, so the sizes that keep the most alignment go first. */
    for (size_t alignment = RT_ALIGNMENT; alignment; alignment /= 2) {
        for (int i = 0; i < store->arrays.count; i++) {
            const qcc_array *array = &store->arrays.items[i];
            size_t size = rt_array_bytes(array), capped = size | RT_ALIGNMENT;
            if ((capped & -capped) != alignment)
                continue;
            if (!describe(header, array, offset))
                ir_require(arena, NULL);
            chunks[count++] = (fe_chunk){array->data, size};
            offset += size;
        }
    }
    chunks[0] = encode_header(arena, header);
    return (fe_file){path, chunks, count};
}
