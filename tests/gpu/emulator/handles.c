#include "tests/gpu/emulator/handles.h"

#include "tests/gpu/emulator/device.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct handle {
    struct handle *next;
    void *object;
    size_t size;
} handle;

static handle *handles[EMU_PINNED_MEMORY + 1];

void *emu_must(void *memory)
{
    if (!memory) {
        fputs("emulated GPU: the host is out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *emu_new_handle(emu_kind kind, size_t size)
{
    handle *h = emu_must(malloc(sizeof *h));
    *h = (handle){.next = handles[kind], .object = emu_must(calloc(1, size)), .size = size};
    handles[kind] = h;
    emu_counts.live_handles += kind != EMU_FUNCTION; /* A function is part of its module. */
    return h->object;
}

static handle **find_link(emu_kind kind, const void *object)
{
    handle **link = &handles[kind];
    while (*link && (*link)->object != object)
        link = &(*link)->next;
    return link;
}

cu_result emu_free_handle(emu_kind kind, void *object)
{
    handle **link = find_link(kind, object), *h = *link;
    if (!h)
        return CU_INVALID_HANDLE;
    *link = h->next;
    free(h->object);
    free(h);
    emu_counts.live_handles -= kind != EMU_FUNCTION;
    return CU_SUCCESS;
}

bool emu_is_live(emu_kind kind, const void *object)
{
    return *find_link(kind, object) != NULL;
}

size_t emu_bytes_left(emu_kind kind, uintptr_t address)
{
    for (const handle *h = handles[kind]; h; h = h->next) {
        size_t offset = address - (uintptr_t)h->object;
        if (offset < h->size)
            return h->size - offset;
    }
    return 0;
}
