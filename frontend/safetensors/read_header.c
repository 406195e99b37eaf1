/* Opening a safetensors file: parses and checks its header, and indexes its tensors. */
#include "frontend/json/json.h"
#include "frontend/safetensors/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static qcc_status find_header(fe_safetensors *file, qcc_error *error)
{
    fe_chunk start;
    RT_TRY(fe_read_start(file->arena, file->reader, &start, error));
    const uint8_t *data = start.data;
    size_t size = file->reader->size;
    if (size <= FE_LENGTH_SIZE || data[FE_LENGTH_SIZE] != '{')
        return fe_damaged(file, error, "expected safetensors, found %s",
                          fe_describe_foreign(start));
    uint64_t length;
    memcpy(&length, data, sizeof length);
    size_t room = (size_t)rt_min((int64_t)size - FE_LENGTH_SIZE, FE_LARGEST_HEADER);
    if (length > room)
        return fe_damaged(file, error,
                          "expected a header of at most %zu bytes, found one of %" PRIu64, room,
                          length);
    void *head = ir_alloc(file->arena, FE_LENGTH_SIZE + length, 1);
    file->head = (fe_chunk){head, FE_LENGTH_SIZE + length};
    return fe_read_part(file->reader, 0, head, file->head.size, error);
}

/* Returns the length of a list of sizes, or -1 if it is something else or longer than `most`. */
static int read_sizes(const json_t *list, int64_t *sizes, size_t most)
{
    if (!json_is_array(list) || json_array_size(list) > most)
        return -1;
    for (size_t i = 0; i < json_array_size(list); i++) {
        sizes[i] = json_integer_value(json_array_get(list, i));
        if (!json_is_integer(json_array_get(list, i)) || sizes[i] < 0)
            return -1;
    }
    return (int)json_array_size(list);
}

static qcc_status read_entry(fe_safetensors *file, const char *key, const json_t *entry,
                             qcc_error *error)
{
    fe_stored_tensor t = {ir_strdup(file->arena, key)};
    t.format = ir_strdup(file->arena, json_string_value(json_object_get(entry, "dtype")));
    if (!t.format)
        return fe_damaged(file, error, "expected a \"dtype\" for \"%s\"", key);
    t.rank = read_sizes(json_object_get(entry, "shape"), t.dims, QCC_MAX_RANK);
    int64_t count = t.rank < 0 ? -1 : rt_element_count(t.rank, t.dims), offsets[2] = {0};
    if (count < 0)
        return fe_damaged(file, error,
                          "expected a \"shape\" of at most %d axes and 2^40 elements for \"%s\"",
                          QCC_MAX_RANK, key);
    if (read_sizes(json_object_get(entry, "data_offsets"), offsets, 2) != 2 ||
        offsets[0] > offsets[1])
        return fe_damaged(file, error, "expected two ascending \"data_offsets\" for \"%s\"", key);
    t.begin = offsets[0];
    t.end = offsets[1];
    /* An unknown format is an error only for a model that uses the tensor. */
    const fe_element_format *format = fe_find_element_format(t.format);
    if (format && t.end - t.begin != count * (int64_t)format->size)
        return fe_damaged(file, error, "expected %" PRId64 " bytes for \"%s\", found %" PRId64,
                          count * (int64_t)format->size, key, t.end - t.begin);
    t.dtype = format ? format->dtype : QCC_F32;
    IR_PUSH(file->arena, file->tensors, t);
    return QCC_OK;
}

static void read_metadata(fe_safetensors *file, json_t *metadata)
{
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at))
        *ir_name_place(&file->metadata, json_object_iter_key(at)) =
            (void *)json_string_value(json_object_iter_value(at));
}

static qcc_status read_header(fe_safetensors *file, qcc_error *error)
{
    fe_chunk header = {(const char *)file->head.data + FE_LENGTH_SIZE,
                       file->head.size - FE_LENGTH_SIZE};
    json_error_t problem;
    json_t *root = fe_parse_json(file->arena, header, JSON_REJECT_DUPLICATES, &problem);
    if (!root)
        return fe_damaged(file, error, "expected a JSON header, but at byte %d: %s",
                          FE_LENGTH_SIZE + problem.position, problem.text);
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at))
        if (strcmp(json_object_iter_key(at), FE_METADATA_KEY) != 0)
            RT_TRY(read_entry(file, json_object_iter_key(at), json_object_iter_value(at), error));
    read_metadata(file, json_object_get(root, FE_METADATA_KEY));
    return QCC_OK;
}

static int compare_places(const void *left, const void *right)
{
    const fe_stored_tensor *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static qcc_status index_tensors(fe_safetensors *file, qcc_error *error)
{
    fe_stored_tensor *tensors = file->tensors.items;
    if (!tensors)
        return QCC_OK;
    qsort(tensors, (size_t)file->tensors.count, sizeof *tensors, compare_places);
    size_t body_size = file->reader->size - file->head.size;
    for (int i = 0; i < file->tensors.count; i++) {
        fe_stored_tensor *t = &tensors[i];
        if ((uint64_t)t->end > body_size)
            return fe_damaged(file, error,
                              "expected %" PRId64 " bytes of data to hold \"%s\", found %zu; "
                              "the file is cut short",
                              t->end, t->key, body_size);
        if (i > 0 && t->begin < t[-1].end)
            return fe_damaged(file, error,
                              "expected \"%s\" and \"%s\" to lie apart, but they overlap",
                              t[-1].key, t->key);
        *ir_name_place(&file->index, t->key) = t;
    }
    return QCC_OK;
}

qcc_status fe_read_safetensors(fe_reader *reader, fe_safetensors **out, qcc_error *error)
{
    ir_arena *arena = reader->arena;
    fe_safetensors *file = IR_NEW(arena, fe_safetensors);
    *file = (fe_safetensors){arena, reader->path, reader, .metadata = {arena}, .index = {arena}};
    RT_TRY(find_header(file, error));
    RT_TRY(read_header(file, error));
    RT_TRY(index_tensors(file, error));
    *out = file;
    return QCC_OK;
}

qcc_status fe_open_safetensors(ir_arena *arena, const char *path, fe_safetensors **out,
                               qcc_error *error)
{
    fe_reader *reader;
    RT_TRY(fe_open_reader(arena, path, &reader, error));
    return fe_read_safetensors(reader, out, error);
}
