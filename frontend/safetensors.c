#include "frontend/safetensors.h"

#include "frontend/half.h"
#include "ir/c_locale.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as they lie in files");

enum { LENGTH_SIZE = 8 };
static const char metadata_key[] = "__metadata__";

typedef struct element_format {
    const char *name;
    size_t size;
    qcc_dtype dtype;
    bool is_signed;
    void (*widen)(const void *source, float *target, int64_t count);
} element_format;

/* Those that qcc computes in come first, each at the index of its type. F64 is read as f32
 * unless f64 is asked for. */
static const element_format formats[] = {
    [QCC_F32] = {"F32", 4, QCC_F32},
    [QCC_I8] = {"I8", 1, QCC_I8, true},
    [QCC_U8] = {"U8", 1, QCC_U8},
    [QCC_I32] = {"I32", 4, QCC_I32, true},
    [QCC_I64] = {"I64", 8, QCC_I64, true},
    [QCC_BOOL] = {"BOOL", 1, QCC_BOOL},
    [QCC_F64] = {"F64", 8, QCC_F32},
    {"F16", 2, QCC_F32, .widen = fe_widen_f16},
    {"BF16", 2, QCC_F32, .widen = fe_widen_bf16},
    {"I16", 2, QCC_I32, true},
    {"U16", 2, QCC_I32},
    {"U32", 4, QCC_I64},
    {"U64", 8, QCC_I64},
};

static const element_format *find_format(const char *name)
{
    for (int i = 0; i < RT_COUNT(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

static void release_json(void *json)
{
    json_decref(json);
}

/* ---- The header ---- */

#define damaged(file, error, ...) rt_fail(error, QCC_BAD_MODEL, (file)->path, __VA_ARGS__)

static qcc_status find_header(fe_safetensors *file, qcc_error *error)
{
    fe_chunk start;
    RT_TRY(fe_read_start(file->arena, file->reader, &start, error));
    const uint8_t *data = start.data;
    size_t size = file->reader->size;
    if (size <= LENGTH_SIZE || data[LENGTH_SIZE] != '{')
        return damaged(file, error, "expected safetensors, found %s", fe_describe_foreign(start));
    uint64_t length;
    memcpy(&length, data, sizeof length);
    size_t room = (size_t)rt_min((int64_t)size - LENGTH_SIZE, FE_LARGEST_HEADER);
    if (length > room)
        return damaged(file, error, "expected a header of at most %zu bytes, found one of %" PRIu64,
                       room, length);
    void *head = ir_alloc(file->arena, LENGTH_SIZE + length, 1);
    file->head = (fe_chunk){head, LENGTH_SIZE + length};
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
        return damaged(file, error, "expected a \"dtype\" for \"%s\"", key);
    t.rank = read_sizes(json_object_get(entry, "shape"), t.dims, QCC_MAX_RANK);
    int64_t count = t.rank < 0 ? -1 : rt_element_count(t.rank, t.dims), offsets[2] = {0};
    if (count < 0)
        return damaged(file, error,
                       "expected a \"shape\" of at most %d axes and 2^40 elements for \"%s\"",
                       QCC_MAX_RANK, key);
    if (read_sizes(json_object_get(entry, "data_offsets"), offsets, 2) != 2 ||
        offsets[0] > offsets[1])
        return damaged(file, error, "expected two ascending \"data_offsets\" for \"%s\"", key);
    t.begin = offsets[0];
    t.end = offsets[1];
    /* An unknown format is an error only for a model that uses the tensor. */
    const element_format *format = find_format(t.format);
    if (format && t.end - t.begin != count * (int64_t)format->size)
        return damaged(file, error, "expected %" PRId64 " bytes for \"%s\", found %" PRId64,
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
    fe_chunk header = {(const char *)file->head.data + LENGTH_SIZE, file->head.size - LENGTH_SIZE};
    void **holder = ir_arena_defer(file->arena, release_json);
    json_error_t problem;
    /* Jansson aborts on a fraction if the locale's decimal point takes several bytes. */
    locale_t locale = ir_enter_c_locale();
    json_t *root = *holder = json_loadb(header.data, header.size, JSON_REJECT_DUPLICATES, &problem);
    ir_leave_c_locale(locale);
    if (!root)
        return damaged(file, error, "expected a JSON header, but at byte %d: %s",
                       LENGTH_SIZE + problem.position, problem.text);
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at))
        if (strcmp(json_object_iter_key(at), metadata_key) != 0)
            RT_TRY(read_entry(file, json_object_iter_key(at), json_object_iter_value(at), error));
    read_metadata(file, json_object_get(root, metadata_key));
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
            return damaged(file, error,
                           "expected %" PRId64 " bytes of data to hold \"%s\", found %zu; "
                           "the file is cut short",
                           t->end, t->key, body_size);
        if (i > 0 && t->begin < t[-1].end)
            return damaged(file, error, "expected \"%s\" and \"%s\" to lie apart, but they overlap",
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

/* ---- Elements ---- */

/* These return how many elements they converted before one that does not fit. */

static int64_t narrow_doubles(const uint8_t *source, rt_tensor *target)
{
    float *floats = target->data;
    for (int64_t i = 0; i < target->count; i++) {
        double value;
        memcpy(&value, source + (size_t)i * sizeof value, sizeof value);
        floats[i] = (float)value;
        if (isinf(floats[i]) && !isinf(value))
            return i;
    }
    return target->count;
}

static int64_t convert_integers(const element_format *format, const uint8_t *source,
                                rt_tensor *target)
{
    int64_t least = format->is_signed ? rt_dtype_min(target->dtype) : 0;
    uint64_t sign = format->is_signed ? (uint64_t)1 << (8 * format->size - 1) : 0;
    for (int64_t i = 0; i < target->count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, source + (size_t)i * format->size, format->size);
        int64_t value = (int64_t)((bits ^ sign) - sign);
        if (value < least || value > rt_dtype_max(target->dtype))
            return i;
        rt_set_integer(target, i, value);
    }
    return target->count;
}

static int64_t convert(const element_format *format, const uint8_t *source, rt_tensor *target)
{
    if (format == &formats[QCC_F64] && target->dtype == QCC_F32)
        return narrow_doubles(source, target);
    if (!format->widen)
        return convert_integers(format, source, target);
    format->widen(source, target->data, target->count);
    return target->count;
}

static qcc_status read_converted(fe_safetensors *file, const fe_stored_tensor *stored,
                                 const element_format *format, rt_tensor *tensor, qcc_error *error)
{
    ir_arena *scratch = ir_arena_new(file->arena);
    size_t size = (size_t)(stored->end - stored->begin);
    uint8_t *source = ir_alloc(scratch, size, 1);
    RT_TRY(
        fe_read_part(file->reader, file->head.size + (size_t)stored->begin, source, size, error));
    int64_t converted = convert(format, source, tensor);
    ir_arena_free(scratch);
    if (converted == tensor->count)
        return QCC_OK;
    return damaged(file, error,
                   "expected values that fit %s in \"%s\", but element %" PRId64 " does not",
                   rt_dtype_name(tensor->dtype), stored->key, converted);
}

static qcc_status load(fe_safetensors *file, const fe_stored_tensor *stored,
                       const element_format *format, qcc_dtype dtype, rt_tensor **out,
                       qcc_error *error)
{
    fe_reader *reader = file->reader;
    size_t offset = file->head.size + (size_t)stored->begin;
    /* Bools are converted, to see that each is 0 or 1. */
    bool is_usable = format == &formats[dtype] && dtype != QCC_BOOL;
    if (is_usable && file->lends_tensors && !reader->memory) {
        RT_TRY(fe_map_reader(reader, error));
        rt_tensor **holder = ir_tensor_holder(file->arena);
        *holder = rt_tensor_map(ir_arena_allocator(file->arena), dtype, stored->rank, stored->dims,
                                reader->mapping, reader->mapping->data + offset);
        *out = ir_require(file->arena, *holder);
        return QCC_OK;
    }
    rt_tensor *tensor = ir_tensor_new(file->arena, dtype, stored->rank, stored->dims);
    RT_TRY(is_usable ? fe_read_part(reader, offset, tensor->data, rt_tensor_bytes(tensor), error)
                     : read_converted(file, stored, format, tensor, error));
    *out = tensor;
    return QCC_OK;
}

qcc_status fe_load_tensor(fe_safetensors *file, fe_stored_tensor *stored, qcc_dtype dtype,
                          rt_tensor **out, qcc_error *error)
{
    const element_format *format = find_format(stored->format);
    if (!format)
        return rt_fail(error, QCC_UNSUPPORTED, file->path,
                       "expected integers, bools or floats of 16 to 64 bits in \"%s\", found %s",
                       stored->key, stored->format);
    bool is_own_type = dtype == format->dtype || format == &formats[dtype];
    if (!is_own_type && (rt_dtype_is_float(dtype) || rt_dtype_is_float(format->dtype)))
        return damaged(file, error, "expected %s in \"%s\", found %s", rt_dtype_name(dtype),
                       stored->key, stored->format);
    if (!stored->loaded[dtype])
        RT_TRY(load(file, stored, format, dtype, &stored->loaded[dtype], error));
    *out = stored->loaded[dtype];
    return QCC_OK;
}

/* ---- Writing ---- */

fe_tensor_store fe_tensor_store_new(ir_arena *arena)
{
    fe_tensor_store store = {arena, .keys = {arena}, .contents = {arena}};
    *ir_name_place(&store.keys, metadata_key) = IR_NEW(arena, int);
    return store;
}

/* JSON holds only UTF-8, but a model's names may be any bytes. */
static const char *valid_text(ir_arena *arena, const char *text)
{
    char *copy = ir_strdup(arena, text);
    json_t *probe = json_string(text);
    for (char *c = copy; !probe && *c; c++)
        if ((unsigned char)*c >= 0x80)
            *c = '_';
    json_decref(probe);
    return copy;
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
        *key = (void *)unique_key(store, valid_text(store->arena, hint));
        IR_PUSH(store->arena, store->arrays, rt_tensor_array(tensor, *key));
    }
    return *key;
}

static size_t array_bytes(const qcc_array *array)
{
    return (size_t)rt_element_count(array->rank, array->shape) * rt_dtype_size(array->dtype);
}

/* Jansson takes over each value, even a NULL, so a failure leaks nothing and is seen at the end. */
static bool describe(json_t *header, const qcc_array *array, size_t offset)
{
    json_t *shape = json_array();
    int failed = 0;
    for (int i = 0; i < array->rank; i++)
        failed |= json_array_append_new(shape, json_integer(array->shape[i]));
    size_t end = offset + array_bytes(array);
    json_t *entry = json_pack("{s:s, s:o, s:[II]}", "dtype", formats[array->dtype].name, "shape",
                              shape, "data_offsets", (json_int_t)offset, (json_int_t)end);
    return (json_object_set_new(header, array->name, entry) | failed) == 0;
}

static bool describe_metadata(json_t *header, const fe_tensor_store *store)
{
    json_t *metadata = json_object();
    int failed = 0;
    for (int i = 0; i < store->metadata.count; i++)
        failed |= json_object_set_new(metadata, store->metadata.items[i].name,
                                      json_string(store->metadata.items[i].text));
    return (json_object_set_new(header, metadata_key, metadata) | failed) == 0;
}

/* The length and the header, padded with spaces so that the data starts aligned. */
static fe_chunk encode_header(ir_arena *arena, const json_t *header)
{
    size_t used = json_dumpb(header, NULL, 0, JSON_COMPACT);
    size_t size = (size_t)rt_round_up(LENGTH_SIZE + (int64_t)used, RT_ALIGNMENT);
    uint64_t length = size - LENGTH_SIZE;
    char *bytes = memset(ir_alloc(arena, size, 1), ' ', size);
    memcpy(bytes, &length, sizeof length);
    if (!used || json_dumpb(header, bytes + LENGTH_SIZE, used, JSON_COMPACT) != used)
        ir_require(arena, NULL);
    return (fe_chunk){bytes, size};
}

fe_file fe_safetensors_file(const fe_tensor_store *store, const char *path)
{
    ir_arena *arena = store->arena;
    void **holder = ir_arena_defer(arena, release_json);
    json_t *header = *holder = ir_require(arena, json_object());
    if (store->metadata.count && !describe_metadata(header, store))
        ir_require(arena, NULL);
    fe_chunk *chunks = IR_ARRAY(arena, fe_chunk, store->arrays.count + 1);
    size_t count = 1, offset = 0;
    /* The format allows no gaps, so the sizes that keep the most alignment go first. */
    for (size_t alignment = RT_ALIGNMENT; alignment; alignment /= 2) {
        for (int i = 0; i < store->arrays.count; i++) {
            const qcc_array *array = &store->arrays.items[i];
            size_t size = array_bytes(array), capped = size | RT_ALIGNMENT;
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
