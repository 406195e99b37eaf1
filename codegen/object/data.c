#include "codegen/object/data.h"

void cg_store_more(cg_data *d, const void *bytes, size_t size)
{
    if (size)
        IR_PUSH(d->b->arena, d->pieces, LLVMConstStringInContext2(d->b->llvm, bytes, size, true));
    d->size += size;
}

static const char zeros[RT_ALIGNMENT];

cg_data cg_data_new(cg_builder *b)
{
    cg_data d = {b};
    /* No item may have the offset 0, which stands for none. */
    cg_store_more(&d, zeros, sizeof zeros);
    return d;
}

rt_stored cg_store_items(cg_data *d, const void *items, int64_t count, size_t size)
{
    size_t bytes = (size_t)count * size,
           unit = bytes < RT_ALIGNMENT ? sizeof(int64_t) : RT_ALIGNMENT;
    cg_store_more(d, zeros, (unit - d->size % unit) % unit);
    rt_stored stored = {(int64_t)d->size, count};
    cg_store_more(d, items, bytes);
    return stored;
}

cg_value cg_finish_data(cg_data *d)
{
    cg_value global = cg_in_memory(d->b, LLVMConstStructInContext(d->b->llvm, d->pieces.items,
                                                                  (unsigned)d->pieces.count, true));
    LLVMSetAlignment(global, RT_ALIGNMENT);
    return global;
}
