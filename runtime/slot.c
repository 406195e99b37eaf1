#include "runtime/slot.h"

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
