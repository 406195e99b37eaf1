/* Reading the elements of the tensors in a safetensors file: at once, mapped, or lazily. */
#include "frontend/safetensors/format.h"
#include "ir/lazy.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* narrow_doubles, convert_integers and convert return the number of elements before the first that
 * does not fit. */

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

static int64_t convert_integers(const fe_element_format *format, const uint8_t *source,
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

static int64_t convert(const fe_element_format *format, const uint8_t *source, rt_tensor *target)
{
    if (format == &fe_element_formats[QCC_F64] && target->dtype == QCC_F32)
        return narrow_doubles(source, target);
    if (!format->widen)
        return convert_integers(format, source, target);
    format->widen(source, target->data, target->count);
    return target->count;
}

static qcc_status read_converted(fe_safetensors *file, const fe_stored_tensor *stored,
                                 const fe_element_format *format, rt_tensor *tensor,
                                 qcc_error *error)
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
    return fe_damaged(file, error,
                      "expected values that fit %s in \"%s\", but element %" PRId64 " does not",
                      rt_dtype_name(tensor->dtype), stored->key, converted);
}

static qcc_status load(fe_safetensors *file, const fe_stored_tensor *stored,
                       const fe_element_format *format, qcc_dtype dtype, rt_tensor **out,
                       qcc_error *error)
{
    fe_reader *reader = file->reader;
    size_t offset = file->head.size + (size_t)stored->begin;
    /* Bools are converted, to see that each is 0 or 1. */
    bool is_usable = format == &fe_element_formats[dtype] && dtype != QCC_BOOL;
    if (is_usable && file->lends_tensors && !reader->memory) {
        RT_TRY(fe_map_reader(reader, error));
        rt_tensor **holder = ir_tensor_holder(file->arena);
        *holder = rt_tensor_map(ir_arena_allocator(file->arena), dtype, stored->rank, stored->dims,
                                reader->mapping, reader->mapping->data + reader->start + offset);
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
    const fe_element_format *format = fe_find_element_format(stored->format);
    if (!format)
        return rt_fail(error, QCC_UNSUPPORTED, file->path,
                       "expected integers, bools or floats of 16 to 64 bits in \"%s\", found %s",
                       stored->key, stored->format);
    bool is_own_type = dtype == format->dtype || format == &fe_element_formats[dtype];
    if (!is_own_type && (rt_dtype_is_float(dtype) || rt_dtype_is_float(format->dtype)))
        return fe_damaged(file, error, "expected %s in \"%s\", found %s", rt_dtype_name(dtype),
                          stored->key, stored->format);
    if (!stored->loaded[dtype])
        RT_TRY(load(file, stored, format, dtype, &stored->loaded[dtype], error));
    *out = stored->loaded[dtype];
    return QCC_OK;
}

/* ---- Lazy tensors ---- */

typedef struct lazy_source {
    fe_reader *reader;
    size_t start;
    const fe_element_format *format;
} lazy_source;

/* `offset` and `size` are in bytes of f32, whatever the file holds. */
static const char *read_floats(void *data, size_t offset, void *target, size_t size)
{
    const lazy_source *source = data;
    if (!source->format->widen)
        return fe_try_read_part(source->reader, source->start + offset, target, size);
    uint16_t halves[16 << 10];
    size_t start = source->start + offset / sizeof(float) * sizeof *halves;
    int64_t count = (int64_t)(size / sizeof(float));
    for (int64_t done = 0; done < count; done += RT_COUNT(halves)) {
        int64_t part = rt_min(RT_COUNT(halves), count - done);
        const char *cause = fe_try_read_part(source->reader, start + (size_t)done * sizeof *halves,
                                             halves, (size_t)part * sizeof *halves);
        if (cause)
            return cause;
        source->format->widen(halves, (float *)target + done, part);
    }
    return NULL;
}

rt_tensor *fe_lazy_tensor(fe_safetensors *file, fe_stored_tensor *stored)
{
    const fe_element_format *format = fe_find_element_format(stored->format);
    bool is_float = format && (format->widen || format == &fe_element_formats[QCC_F32]);
    if (stored->lazy || !file->open_files || !is_float ||
        !ir_is_worth_leaving(stored->rank, stored->dims))
        return stored->lazy;
    if (!file->lasting_reader)
        file->lasting_reader = fe_copy_reader(file->open_files, file->reader);
    if (!file->lasting_reader)
        return NULL;
    lazy_source *source = IR_NEW(file->open_files, lazy_source);
    *source = (lazy_source){file->lasting_reader, file->head.size + (size_t)stored->begin, format};
    stored->lazy = ir_lazy_tensor(file->arena, stored->rank, stored->dims,
                                  (ir_stored_floats){read_floats, source, source->reader->path});
    return stored->lazy;
}
