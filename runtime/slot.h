/* A slot holds the value of a module's attribute. The module shares it with the programs that are
 * compiled from it. */
#ifndef QCC_RUNTIME_SLOT_H
#define QCC_RUNTIME_SLOT_H

#include "runtime/tensor.h"

typedef struct rt_slot {
    atomic_int references;
    rt_tensor *tensor; /* NULL before the first store, and once the value has been released. */
    bool changed;      /* Whether there has been a store since the slot was made. */
} rt_slot;

#define RT_NO_VALUE_MESSAGE "@%s has no value: it has not been set yet, or has been released"

rt_slot *rt_slot_new(rt_allocator allocator, rt_tensor *tensor);
rt_slot *rt_slot_retain(rt_slot *slot);
void rt_slot_release(rt_slot *slot);
void rt_slot_store(rt_slot *slot, rt_tensor *tensor);

#endif
