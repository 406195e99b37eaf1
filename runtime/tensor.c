#include "runtime/tensor.h"

#include "runtime/elements.h"

#include <string.h>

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
    qcc_array array = {
        .name = name, .dtype = tensor->dtype, .rank = tensor->rank, .data = tensor->data};
    memcpy(array.shape, tensor->dims, sizeof array.shape);
    return array;
}

int64_t rt_get_integer(const rt_tensor *tensor, int64_t index)
{
    return rt_read_integer(tensor->dtype, tensor->data, index);
}

void rt_set_integer(rt_tensor *tensor, int64_t index, int64_t value)
{
    switch (rt_dtype_size(tensor->dtype)) {
    case 2: ((uint16_t *)tensor->data)[index] = (uint16_t)value; break;
    case 4: ((uint32_t *)tensor->data)[index] = (uint32_t)value; break;
    case 8: ((int64_t *)tensor->data)[index] = value; break;
    default: ((uint8_t *)tensor->data)[index] = (uint8_t)value; break;
    }
}

double rt_get_real(const rt_tensor *tensor, int64_t index)
{
    switch (tensor->dtype) {
    case QCC_F32: return ((const float *)tensor->data)[index];
    case QCC_F64: return ((const double *)tensor->data)[index];
    case QCC_U64: return (double)((const uint64_t *)tensor->data)[index];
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
