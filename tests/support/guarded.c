#include "tests/support/guarded.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct region {
    char *start;
    size_t size; /* In whole pages, without the guard on each side. */
} region;

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static char *page_of(void *memory)
{
    return (char *)memory - (uintptr_t)memory % page_size();
}

static region map_region(size_t size)
{
    size = round_up(size, page_size());
    char *pages = mmap(NULL, size + 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* Unlike Linux, qemu refuses to protect no pages. */
    if (pages == MAP_FAILED ||
        (size && mprotect(pages + page_size(), size, PROT_READ | PROT_WRITE) != 0))
        abort();
    return (region){pages + page_size(), size};
}

static void unmap_region(void *data)
{
    const region *r = data;
    munmap(r->start - page_size(), r->size + 2 * page_size());
}

static void *allocate(void *user, size_t size, size_t alignment)
{
    region r = map_region(size);
    return memset(r.start + r.size - round_up(size, alignment), 0xFF, size);
}

static void release(void *user, void *memory, size_t size)
{
    unmap_region(&(region){page_of(memory), round_up(size, page_size())});
}

rt_allocator test_guarded_allocator(void)
{
    return (rt_allocator){allocate, release};
}

qcc_buffer test_guarded_buffer(ir_arena *arena, size_t size, bool at_end)
{
    region *r = IR_NEW(arena, region);
    *r = map_region(size);
    *ir_arena_defer(arena, unmap_region) = r;
    return (qcc_buffer){NULL, r->start + (at_end ? r->size - size : 0), size};
}

qcc_array test_guarded_array(ir_arena *arena, const rt_tensor *tensor, bool at_end)
{
    qcc_buffer buffer = test_guarded_buffer(arena, rt_tensor_bytes(tensor), at_end);
    qcc_array array = rt_tensor_array(tensor, NULL);
    array.data = memcpy(buffer.data, tensor->data, buffer.size);
    mprotect(page_of(buffer.data), round_up(buffer.size, page_size()), PROT_READ);
    return array;
}
