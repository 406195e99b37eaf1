#include "tests/gpu/emulator/memory.h"

#include "tests/gpu/emulator/device.h"
#include "tests/gpu/emulator/handles.h"

#include <stdlib.h>
#include <string.h>

/* Each allocation has a region of the address space to itself, so an address names its allocation
 * and an overrun cannot reach another one. The regions lie above every address of the host. */
#define FIRST_REGION (UINT64_C(1) << 54)
#define REGION_SIZE (UINT64_C(1) << 37)
enum { REGIONS = 1 << 16 };

/* An allocation has only the 256-byte alignment that CUDA promises. It also straddles a multiple of
 * 4 GiB, which exposes address arithmetic in 32 bits. */
#define START_IN_REGION ((UINT64_C(1) << 32) - 256)

#define DEFAULT_CAPACITY (UINT64_C(16) << 30)

static emu_allocation allocations[REGIONS];
static size_t next_region; /* Regions are used in turn, so a freed address long stays invalid. */
static size_t bytes_in_use;

static bool is_on_device(cu_address address)
{
    return address - FIRST_REGION < REGIONS * REGION_SIZE;
}

emu_allocation *emu_find_allocation(cu_address address, size_t size)
{
    if (!is_on_device(address))
        return NULL;
    emu_allocation *a = &allocations[(address - FIRST_REGION) / REGION_SIZE];
    size_t offset = address - a->start;
    return offset < a->size && size <= a->size - offset ? a : NULL;
}

/* Where the host keeps a range of either side's memory. NULL if the range is known to be bad. */
static void *locate(cu_address address, size_t size)
{
    if (is_on_device(address)) {
        const emu_allocation *a = emu_find_allocation(address, size);
        return a ? a->bytes + (address - a->start) : NULL;
    }
    size_t pinned = emu_bytes_left(EMU_PINNED_MEMORY, address);
    void *pointer;
    memcpy(&pointer, &address, sizeof pointer);
    return pinned == 0 || size <= pinned ? pointer : NULL;
}

cu_result emu_copy(cu_address to, cu_address from, size_t size)
{
    if (size == 0)
        return CU_SUCCESS;
    void *destination = locate(to, size), *source = locate(from, size);
    if (!destination || !source)
        return CU_INVALID_VALUE;
    memmove(destination, source, size);
    emu_counts.bytes_copied += (int64_t)size;
    if (is_on_device(to) && !is_on_device(from))
        emu_counts.bytes_to_device += (int64_t)size;
    return CU_SUCCESS;
}

cu_result emu_fill(cu_address to, uint8_t byte, size_t size)
{
    if (size == 0)
        return CU_SUCCESS;
    const emu_allocation *a = emu_find_allocation(to, size);
    if (!a)
        return CU_INVALID_VALUE;
    memset(a->bytes + (to - a->start), byte, size);
    return CU_SUCCESS;
}

static bool has_room_for(size_t size)
{
    const char *setting = getenv("QCC_EMULATED_MEMORY");
    size_t capacity = setting ? strtoull(setting, NULL, 10) : DEFAULT_CAPACITY;
    return size <= REGION_SIZE - START_IN_REGION && bytes_in_use + size <= capacity &&
           emu_counts.live_allocations < REGIONS;
}

static cu_result allocate(cu_address *address, size_t size)
{
    if (size == 0)
        return CU_INVALID_VALUE;
    uint8_t *bytes = has_room_for(size) ? malloc(size) : NULL;
    if (!bytes)
        return CU_OUT_OF_MEMORY;
    memset(bytes, EMU_JUNK, size);
    do
        next_region = (next_region + 1) % REGIONS;
    while (allocations[next_region].bytes);
    *address = FIRST_REGION + next_region * REGION_SIZE + START_IN_REGION;
    allocations[next_region] = (emu_allocation){.start = *address, .size = size, .bytes = bytes};
    bytes_in_use += size;
    emu_counts.live_allocations++;
    return CU_SUCCESS;
}

cu_result cuMemAlloc_v2(cu_address *address, size_t size)
{
    return EMU_IN_CONTEXT(allocate(address, size));
}

static cu_result release(cu_address address)
{
    emu_allocation *a = emu_find_allocation(address, 1);
    if (!a || a->start != address)
        return address ? CU_INVALID_VALUE : CU_SUCCESS;
    bytes_in_use -= a->size;
    emu_counts.live_allocations--;
    free(a->bytes);
    *a = (emu_allocation){0};
    return CU_SUCCESS;
}

cu_result cuMemFree_v2(cu_address address)
{
    return EMU_IN_CONTEXT(release(address));
}

static cu_result allocate_pinned(void **data, size_t size)
{
    if (size > DEFAULT_CAPACITY)
        return CU_OUT_OF_MEMORY;
    *data = size ? memset(emu_new_handle(EMU_PINNED_MEMORY, size), EMU_JUNK, size) : NULL;
    return CU_SUCCESS;
}

cu_result cuMemAllocHost_v2(void **data, size_t size)
{
    return EMU_IN_CONTEXT(allocate_pinned(data, size));
}

cu_result cuMemFreeHost(void *data)
{
    return EMU_IN_CONTEXT(data ? emu_free_handle(EMU_PINNED_MEMORY, data) : CU_SUCCESS);
}

static int memory_type(cu_address address)
{
    if (emu_find_allocation(address, 1))
        return CU_MEMORY_DEVICE;
    return emu_bytes_left(EMU_PINNED_MEMORY, address) ? CU_MEMORY_HOST : 0;
}

cu_result cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                                 cu_address address)
{
    emu_lock();
    for (unsigned i = 0; i < count; i++) {
        int *value = values[i];
        switch (attributes[i]) {
        case CU_POINTER_MEMORY_TYPE: *value = memory_type(address); break;
        case CU_POINTER_DEVICE_ORDINAL: *value = 0; break;
        default: return emu_unlock(CU_INVALID_VALUE);
        }
    }
    return emu_unlock(CU_SUCCESS);
}
