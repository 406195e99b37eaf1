#include "frontend/onnx/file/tensors.h"

#include "frontend/half.h"
#include "frontend/onnx/file/external.h"
#include "ir/lazy.h"

#include <inttypes.h>
#include <pb_decode.h>
#include <string.h>

static void convert(int element, const uint8_t *source, rt_tensor *target, int64_t first,
                    int64_t count)
{
    const onnx_format *format = onnx_format_of(element);
    void *place = (char *)target->data + (size_t)first * rt_dtype_size(target->dtype);
    if (element == ONNX_FLOAT16)
        fe_widen_f16(source, place, count);
    else if (element == ONNX_BFLOAT16)
        fe_widen_bf16(source, place, count);
    else if (onnx_is_narrow(element) || element == ONNX_BOOL)
        for (int64_t i = 0; i < count; i++)
            rt_set_real(target, first + i, onnx_narrow_element(format, source, i));
    else
        memcpy(place, source, onnx_stored_size(element, count));
}

/* In pieces, so that a large tensor is never resident twice. */
static qcc_status copy_elements(onnx_model *model, int element, onnx_region region,
                                rt_tensor *target)
{
    int64_t piece =
        rt_min(FE_READ_BLOCK * (int64_t)8 / onnx_format_of(element)->bits, target->count);
    ir_arena *scratch = ir_arena_new(model->arena);
    uint8_t *source = ir_alloc(scratch, onnx_stored_size(element, piece), 1);
    for (int64_t first = 0; first < target->count; first += piece) {
        int64_t count = rt_min(piece, target->count - first);
        RT_TRY(fe_read_part(region.file, region.offset + onnx_stored_size(element, first), source,
                            onnx_stored_size(element, count), model->ctx->error));
        convert(element, source, target, first, count);
    }
    ir_arena_free(scratch);
    return QCC_OK;
}

static onnx_region region_of(onnx_model *model, const onnx_bytes *bytes, ir_arena *arena)
{
    if (!bytes->joined.size)
        return (onnx_region){model->file, bytes->offset};
    return (onnx_region){fe_memory_reader(arena, NULL, bytes->joined.data, bytes->size)};
}

static qcc_status unpack_varints(onnx_model *model, const onnx_tensor *tensor, int64_t count,
                                 ir_arena *arena, onnx_region *region)
{
    onnx_region packed = region_of(model, &tensor->varints, arena);
    uint8_t *bytes = ir_alloc(arena, tensor->varints.size, 1);
    RT_TRY(
        fe_read_part(packed.file, packed.offset, bytes, tensor->varints.size, model->ctx->error));
    pb_istream_t stream = pb_istream_from_buffer(bytes, tensor->varints.size);
    size_t size = onnx_stored_size(tensor->element, 1);
    count =
        (int64_t)(onnx_stored_size(tensor->element, count) / size); /* A byte may hold several. */
    uint8_t *data = ir_alloc(arena, (size_t)rt_min(count, (int64_t)stream.bytes_left), size);
    int64_t found = 0;
    for (uint64_t value; stream.bytes_left && pb_decode_varint(&stream, &value); found++)
        if (found < count)
            memcpy(data + (size_t)found * size, &value, size);
    if (found != count)
        return onnx_bad_model(model,
                              "expected %" PRId64 " elements in the tensor '%s', found %" PRId64,
                              count, tensor->name, found);
    *region = (onnx_region){fe_memory_reader(arena, NULL, data, (size_t)count * size)};
    return QCC_OK;
}

static qcc_status find_elements(onnx_model *model, const onnx_tensor *tensor, int64_t count,
                                ir_arena *arena, onnx_region *region)
{
    size_t size = onnx_stored_size(tensor->element, count);
    if (tensor->is_external)
        return onnx_find_external(model, tensor, size, region);
    if (!tensor->raw.size && (tensor->varints.size || !count))
        return unpack_varints(model, tensor, count, arena, region);
    if (tensor->raw.size != size)
        return onnx_bad_model(model, "expected %zu bytes in the tensor '%s', found %zu", size,
                              tensor->name, tensor->raw.size);
    *region = region_of(model, &tensor->raw, arena);
    return QCC_OK;
}

static qcc_status check_header(onnx_model *model, const onnx_tensor *tensor, qcc_dtype *dtype)
{
    if (!onnx_dtype(tensor->element, dtype))
        return onnx_unsupported(model, "the tensor '%s' has the unsupported type %s", tensor->name,
                                onnx_element_name(model->arena, tensor->element));
    if (tensor->dims.count > QCC_MAX_RANK)
        return onnx_unsupported(model, "expected the tensor '%s' to have at most %d axes, found %d",
                                tensor->name, QCC_MAX_RANK, tensor->dims.count);
    if (rt_element_count(tensor->dims.count, tensor->dims.items) < 0)
        return onnx_bad_model(
            model, "expected the tensor '%s' to have 0 to 2^40 elements, found %s", tensor->name,
            rt_describe_shape(*dtype, tensor->dims.count, tensor->dims.items).text);
    return QCC_OK;
}

/* A reader that outlives the import, or NULL. Each takes one of the process's descriptors. */
static fe_reader *lasting_reader(onnx_model *model, fe_reader *file)
{
    enum { MOST_OPEN_FILES = 8 };
    for (int i = 0; i < model->open_files.count; i++)
        if (model->open_files.items[i].original == file)
            return model->open_files.items[i].lasting;
    if (model->open_files.count == MOST_OPEN_FILES || fe_check_reader(file, NULL) != QCC_OK)
        return NULL;
    fe_reader *lasting = fe_copy_reader(model->ctx->open_files, file);
    IR_PUSH(model->arena, model->open_files, (onnx_open_file){file, lasting});
    return lasting;
}

static const char *read_later(void *file, size_t offset, void *target, size_t size)
{
    return fe_try_read_part(file, offset, target, size);
}

/* NULL unless the tensor is a large float weight, and can stay in its file. */
static rt_tensor *lazy_weight(onnx_model *model, const onnx_tensor *tensor, onnx_region region,
                              ir_arena *arena)
{
    int rank = tensor->dims.count;
    bool suits = model->ctx->open_files && !region.file->memory && tensor->element == ONNX_FLOAT &&
                 ir_is_worth_leaving(rank, tensor->dims.items);
    fe_reader *file = suits ? lasting_reader(model, region.file) : NULL;
    if (!file)
        return NULL;
    return ir_lazy_tensor(arena, rank, tensor->dims.items,
                          (ir_stored_floats){read_later, file, file->path, region.offset});
}

static qcc_status make_tensor(onnx_model *model, const onnx_tensor *tensor, qcc_dtype dtype,
                              onnx_region region, ir_arena *arena, rt_tensor **out)
{
    int rank = tensor->dims.count;
    const int64_t *dims = tensor->dims.items;
    size_t size = rt_dtype_size(dtype);
    bool usable = !onnx_is_narrow(tensor->element) && dtype != QCC_BOOL;
    bool may_borrow = model->ctx->maps_weights && !region.file->memory;
    if (may_borrow && usable && region.offset % size == 0) {
        RT_TRY(fe_map_reader(region.file, model->ctx->error));
        rt_mapping *mapping = region.file->mapping;
        rt_tensor **holder = ir_tensor_holder(arena);
        *holder = rt_tensor_map(ir_arena_allocator(arena), dtype, rank, dims, mapping,
                                mapping->data + region.offset);
        *out = ir_require(arena, *holder);
        return QCC_OK;
    }
    *out = ir_tensor_new(arena, dtype, rank, dims);
    return copy_elements(model, tensor->element, region, *out);
}

static qcc_status load(onnx_model *model, const onnx_tensor *tensor, bool may_be_lazy,
                       ir_arena *arena, rt_tensor **out)
{
    qcc_dtype dtype;
    onnx_region region;
    RT_TRY(check_header(model, tensor, &dtype));
    int64_t count = rt_element_count(tensor->dims.count, tensor->dims.items);
    ir_arena *scratch = ir_arena_new(model->arena);
    RT_TRY(find_elements(model, tensor, count, scratch, &region));
    *out = may_be_lazy ? lazy_weight(model, tensor, region, arena) : NULL;
    qcc_status status = *out ? QCC_OK : make_tensor(model, tensor, dtype, region, arena, out);
    if (tensor->is_external) /* Each tensor may have a file of its own. */
        fe_pause_reader(region.file);
    ir_arena_free(scratch);
    return status;
}

qcc_status onnx_load_tensor(onnx_model *model, const onnx_tensor *tensor, ir_arena *arena,
                            rt_tensor **out)
{
    return load(model, tensor, false, arena, out);
}

qcc_status onnx_load_initializer(onnx_model *model, const onnx_tensor *tensor, ir_arena *arena,
                                 rt_tensor **out)
{
    return load(model, tensor, true, arena, out);
}
