#include "runtime/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
    int64_t min, max;
} dtypes[RT_DTYPE_COUNT] = {
    [QCC_F32] = {"f32", 4},
    [QCC_I8] = {"i8", 1, INT8_MIN, INT8_MAX},
    [QCC_U8] = {"u8", 1, 0, UINT8_MAX},
    [QCC_I32] = {"i32", 4, INT32_MIN, INT32_MAX},
    [QCC_I64] = {"i64", 8, INT64_MIN, INT64_MAX},
    [QCC_BOOL] = {"bool", 1, 0, 1},
    [QCC_F64] = {"f64", 8},
};

size_t rt_dtype_size(qcc_dtype dtype)
{
    return dtypes[dtype].size;
}

const char *rt_dtype_name(qcc_dtype dtype)
{
    return dtypes[dtype].name;
}

bool rt_dtype_is_float(qcc_dtype dtype)
{
    return dtype == QCC_F32 || dtype == QCC_F64;
}

int64_t rt_dtype_min(qcc_dtype dtype)
{
    return dtypes[dtype].min;
}

int64_t rt_dtype_max(qcc_dtype dtype)
{
    return dtypes[dtype].max;
}

int64_t rt_element_count(int rank, const int64_t *dims)
{
    int64_t span = 1; /* Ignores zeros, so that the strides of an empty tensor are bounded too. */
    bool empty = false;
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0 || dims[i] > RT_MAX_ELEMENTS / span)
            return -1;
        empty |= dims[i] == 0;
        span *= rt_max(dims[i], 1);
    }
    return empty ? 0 : span;
}

/* One block holds the header and, unless `data` is given, the elements. */
rt_tensor *rt_tensor_borrow(rt_allocator allocator, qcc_dtype dtype, int rank, const int64_t *dims,
                            const void *data)
{
    int64_t count = rt_element_count(rank, dims);
    if (count < 0)
        return NULL;
    size_t header = (size_t)rt_round_up(sizeof(rt_tensor), RT_ALIGNMENT);
    size_t payload = data ? 0 : (size_t)count * rt_dtype_size(dtype);
    rt_tensor *tensor = rt_alloc(allocator, header + payload);
    if (!tensor)
        return NULL;
    *tensor = (rt_tensor){
        .dtype = dtype, .rank = rank, .count = count, .references = 1, .allocator = allocator};
    tensor->data = data ? (void *)data : (char *)tensor + header;
    for (int i = 0; i < rank; i++)
        tensor->dims[i] = dims[i];
    return tensor;
}

rt_tensor *rt_tensor_new(rt_allocator allocator, qcc_dtype dtype, int rank, const int64_t *dims)
{
    return rt_tensor_borrow(allocator, dtype, rank, dims, NULL);
}

rt_tensor *rt_tensor_map(rt_allocator allocator, qcc_dtype dtype, int rank, const int64_t *dims,
                         rt_mapping *mapping, const void *data)
{
    bool aligned = (uintptr_t)data % rt_dtype_size(dtype) == 0;
    rt_tensor *tensor = rt_tensor_borrow(allocator, dtype, rank, dims, aligned ? data : NULL);
    if (tensor && aligned) {
        tensor->mapping = rt_mapping_retain(mapping);
    } else if (tensor) {
        memcpy(tensor->data, data, rt_tensor_bytes(tensor));
        rt_pages_evict(data, rt_tensor_bytes(tensor));
    }
    return tensor;
}

rt_tensor *rt_tensor_alias(rt_tensor *base, int rank, const int64_t *dims)
{
    rt_tensor *tensor = rt_tensor_borrow(base->allocator, base->dtype, rank, dims, base->data);
    if (tensor)
        tensor->base = rt_tensor_retain(base->base ? base->base : base);
    return tensor;
}

rt_tensor *rt_tensor_bundle(rt_tensor *const parts[RT_PART_COUNT])
{
    rt_tensor *codes = parts[RT_CODES];
    rt_tensor *bundle = rt_tensor_alias(codes, codes->rank, codes->dims);
    for (int part = 0; bundle && part < RT_PART_COUNT; part++)
        bundle->parts[part] = rt_tensor_retain(parts[part]);
    return bundle;
}

rt_tensor *rt_tensor_retain(rt_tensor *tensor)
{
    if (tensor)
        atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

void rt_tensor_drop_forms(rt_tensor *tensor)
{
    for (int i = 0; i < RT_FORM_COUNT && !tensor->packed_only; i++)
        rt_free(atomic_exchange(&tensor->forms[i], NULL));
}

void rt_tensor_discard_elements(rt_tensor *tensor)
{
    rt_tensor *owner = tensor->base ? tensor->base : tensor;
    if (tensor->references == 1 && owner->references == 1)
        rt_discard_tail(owner, sizeof *owner);
}

void rt_tensor_release(rt_tensor *tensor)
{
    if (!tensor || atomic_fetch_sub(&tensor->references, 1) > 1)
        return;
    rt_tensor_drop_forms(tensor);
    for (int i = 0; i < RT_PART_COUNT; i++)
        rt_tensor_release(tensor->parts[i]);
    if (tensor->mapping)
        rt_pages_evict(tensor->data, rt_tensor_bytes(tensor));
    rt_mapping_release(tensor->mapping);
    rt_tensor_release(tensor->base);
    rt_free(tensor->recipe);
    rt_free(tensor);
}

void rt_tensor_assign(rt_tensor **holder, rt_tensor *tensor)
{
    rt_tensor *old = *holder;
    *holder = rt_tensor_retain(tensor);
    rt_tensor_release(old);
}

size_t rt_tensor_bytes(const rt_tensor *tensor)
{
    return (size_t)tensor->count * rt_dtype_size(tensor->dtype);
}

qcc_array rt_tensor_array(const rt_tensor *tensor, const char *name)
{
    qcc_array array = {name, tensor->dtype, tensor->rank, .data = tensor->data};
    memcpy(array.shape, tensor->dims, sizeof array.shape);
    return array;
}

size_t rt_array_bytes(const qcc_array *array)
{
    int64_t count = rt_element_count(array->rank, array->shape);
    return count < 0 ? SIZE_MAX : (size_t)count * rt_dtype_size(array->dtype);
}

void rt_hide_axes(qcc_array *array, int64_t mask)
{
    int rank = 0;
    for (int axis = 0; axis < array->rank; axis++)
        if (!(mask >> axis & 1) || array->shape[axis] != 1)
            array->shape[rank++] = array->shape[axis];
    array->rank = rank;
}

const char *rt_array_flaw(const qcc_array *array)
{
    if ((unsigned)array->dtype >= RT_DTYPE_COUNT)
        return "an unknown element type";
    if (array->rank < 0 || array->rank > QCC_MAX_RANK)
        return "an impossible rank";
    int64_t count = rt_element_count(array->rank, array->shape);
    if (count < 0)
        return "a size that is negative or too large";
    if (count && (!array->data || (uintptr_t)array->data % rt_dtype_size(array->dtype)))
        return "data that is missing or misaligned";
    return NULL;
}

int64_t rt_get_integer(const rt_tensor *tensor, int64_t index)
{
    switch (tensor->dtype) {
    case QCC_I8: return ((const int8_t *)tensor->data)[index];
    case QCC_I32: return ((const int32_t *)tensor->data)[index];
    case QCC_I64: return ((const int64_t *)tensor->data)[index];
    case QCC_BOOL: return ((const uint8_t *)tensor->data)[index] != 0;
    default: return ((const uint8_t *)tensor->data)[index];
    }
}

void rt_set_integer(rt_tensor *tensor, int64_t index, int64_t value)
{
    switch (tensor->dtype) {
    case QCC_I32: ((int32_t *)tensor->data)[index] = (int32_t)value; break;
    case QCC_I64: ((int64_t *)tensor->data)[index] = value; break;
    default: ((uint8_t *)tensor->data)[index] = (uint8_t)value; break;
    }
}

double rt_get_real(const rt_tensor *tensor, int64_t index)
{
    switch (tensor->dtype) {
    case QCC_F32: return ((const float *)tensor->data)[index];
    case QCC_F64: return ((const double *)tensor->data)[index];
    default: return (double)rt_get_integer(tensor, index);
    }
}

void rt_set_real(rt_tensor *tensor, int64_t index, double value)
{
    switch (tensor->dtype) {
    case QCC_F32: ((float *)tensor->data)[index] = (float)value; break;
    case QCC_F64: ((double *)tensor->data)[index] = value; break;
    default: rt_set_integer(tensor, index, (int64_t)value); break;
    }
}

rt_short_text rt_describe_shape(qcc_dtype dtype, int rank, const int64_t *dims)
{
    rt_short_text shape;
    char *at = shape.text, *end = shape.text + sizeof shape.text;
    at += snprintf(at, (size_t)(end - at), "%s[", rt_dtype_name(dtype));
    for (int i = 0; i < rank; i++)
        at += snprintf(at, (size_t)(end - at), "%s%" PRId64, i ? ", " : "", dims[i]);
    snprintf(at, (size_t)(end - at), "]");
    return shape;
}

rt_slot *rt_slot_new(rt_allocator allocator, rt_tensor *tensor)
{
    rt_slot *slot = rt_alloc(allocator, sizeof *slot);
    if (slot)
        *slot = (rt_slot){1, rt_tensor_retain(tensor)};
    return slot;
}

rt_slot *rt_slot_retain(rt_slot *slot)
{
    atomic_fetch_add(&slot->references, 1);
    return slot;
}

void rt_slot_release(rt_slot *slot)
{
    if (!slot || atomic_fetch_sub(&slot->references, 1) > 1)
        return;
    rt_tensor_release(slot->tensor);
    rt_free(slot);
}

void rt_slot_store(rt_slot *slot, rt_tensor *tensor)
{
    rt_tensor_assign(&slot->tensor, tensor);
    slot->changed = true;
}
