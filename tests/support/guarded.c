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
    char *start = (char *)memory - (uintptr_t)memory % page_size();
    unmap_region(&(region){start, round_up(size, page_size())});
}

rt_allocator test_guarded_allocator(void)
{
    return (rt_allocator){allocate, release};
}

qcc_array test_guarded_array(ir_arena *arena, const rt_tensor *tensor, bool at_end)
{
    size_t bytes = rt_tensor_bytes(tensor);
    region *r = IR_NEW(arena, region);
    *r = map_region(bytes);
    *ir_arena_defer(arena, unmap_region) = r;
    qcc_array array = rt_tensor_array(tensor, NULL);
    array.data = memcpy(r->start + (at_end ? r->size - bytes : 0), tensor->data, bytes);
    mprotect(r->start, r->size, PROT_READ);
    return array;
}
