#include "frontend/numpy/npy.h"

#include "frontend/half.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host must be little-endian");

/* NumPy writes less than 256 bytes for any array that qcc can read. */
enum { MAX_HEADER_SIZE = 1 << 20 };

void fe_npy_report(const fe_npy_source *source, const char *format, ...)
{
    rt_short_text cause;
    va_list args;
    va_start(args, format);
    vsnprintf(cause.text, sizeof cause.text, format, args);
    va_end(args);
    if (source->name)
        rt_report(source->error, source->path, "array '%.500s': %s", source->name, cause.text);
    else
        rt_report(source->error, source->path, "%s", cause.text);
}

static qcc_status take(fe_npy_source *source, void *target, size_t size)
{
    if (size > source->remaining)
        return fe_npy_fail(source, "truncated inside the header");
    source->remaining -= size;
    const char *cause = source->read(source->stream, target, size);
    if (!cause && source->remaining == 0 && source->finish)
        cause = source->finish(source->stream);
    return cause ? fe_npy_fail(source, "cannot be read: %s", cause) : QCC_OK;
}

static qcc_status check_size(const fe_npy_source *source, const fe_npy_header *header)
{
    uint64_t size = (uint64_t)rt_element_count(header->rank, header->shape) * header->type.size;
    if (size == source->remaining)
        return QCC_OK;
    return fe_npy_fail(source, "%s: expected %" PRIu64 " bytes of data, found %" PRIu64,
                       size > source->remaining ? "truncated" : "longer than its shape", size,
                       source->remaining);
}

qcc_status fe_npy_read_header(ir_arena *scratch, fe_npy_source *source, fe_npy_header *out)
{
    uint8_t magic[FE_NPY_MAGIC_SIZE], version[2];
    RT_TRY(take(source, magic, sizeof magic));
    if (memcmp(magic, FE_NPY_MAGIC, sizeof magic) != 0)
        return fe_npy_fail(source, "not in NumPy's format");
    RT_TRY(take(source, version, sizeof version));
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return fe_npy_fail(source, "expected format version 1.0, 2.0 or 3.0, found %d.%d",
                           version[0], version[1]);

    uint32_t length = 0;
    RT_TRY(take(source, &length, version[0] == 1 ? 2 : 4));
    if (length > MAX_HEADER_SIZE)
        return fe_npy_fail(source, "expected a header of at most %d bytes, found %" PRIu32,
                           MAX_HEADER_SIZE, length);
    char *text = IR_ARRAY(scratch, char, length + 1);
    RT_TRY(take(source, text, length));
    *out = (fe_npy_header){0};
    RT_TRY(fe_npy_parse_header(source, text, out));
    return check_size(source, out);
}

static void swap_bytes(uint8_t *data, int64_t count, size_t size)
{
    for (int64_t i = 0; i < count; i++, data += size) {
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            uint8_t byte = data[low];
            data[low] = data[high];
            data[high] = byte;
        }
    }
}

static void to_row_major(const fe_npy_header *header, int64_t count, const char *source,
                         char *target)
{
    size_t size = header->type.size;
    for (int64_t i = 0; i < count; i++) {
        int64_t rest = i, column_major = 0;
        for (int axis = header->rank - 1; axis >= 0; axis--) {
            column_major = column_major * header->shape[axis] + rest % header->shape[axis];
            rest /= header->shape[axis];
        }
        memcpy(target + (size_t)i * size, source + (size_t)column_major * size, size);
    }
}

static void normalize_bools(uint8_t *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = values[i] != 0;
}

/* Each step writes straight into the tensor if no later step moves the data. */
static qcc_status read_elements(ir_arena *scratch, fe_npy_source *source,
                                const fe_npy_header *header, rt_tensor *tensor)
{
    fe_npy_type type = header->type;
    size_t count = (size_t)tensor->count;
    bool narrow = type.size < rt_dtype_size(type.dtype);
    void *ordered = narrow ? ir_alloc(scratch, count, type.size) : tensor->data;
    void *stored = header->fortran_order ? ir_alloc(scratch, count, type.size) : ordered;

    RT_TRY(take(source, stored, count * type.size));
    if (header->big_endian)
        swap_bytes(stored, tensor->count, type.size);
    if (header->fortran_order)
        to_row_major(header, tensor->count, stored, ordered);
    if (narrow)
        fe_widen_f16(ordered, tensor->data, tensor->count);
    else if (type.kind == 'b')
        normalize_bools(tensor->data, tensor->count);
    return QCC_OK;
}

qcc_status fe_npy_read_elements(ir_arena *arena, fe_npy_source *source, const fe_npy_header *header,
                                rt_tensor **out)
{
    *out = ir_tensor_new(arena, header->type.dtype, header->rank, header->shape);
    ir_arena *scratch = ir_arena_new(arena);
    qcc_status status = read_elements(scratch, source, header, *out);
    ir_arena_free(scratch);
    return status;
}

void fe_npy_encode(ir_arena *arena, const qcc_array *array, fe_chunk chunks[FE_NPY_CHUNK_COUNT])
{
    size_t count = (size_t)rt_element_count(array->rank, array->shape);
    chunks[0] = fe_npy_format_header(arena, array);
    chunks[1] = (fe_chunk){count ? array->data : "", count * rt_dtype_size(array->dtype)};
}
