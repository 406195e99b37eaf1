#include "ir/support/arena.h"

#include "runtime/float_mode.h"

#include <assert.h>
#include <limits.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_CHUNK = 2 << 10, LARGEST_CHUNK = 128 << 10 };

typedef struct chunk {
    struct chunk *next;
    alignas(max_align_t) char bytes[];
} chunk;

typedef struct deferred {
    struct deferred *next;
    void (*release)(void *resource); /* NULL for a tensor. */
    void *resource;
    rt_tensor *tensor;
} deferred;

/* Of an ir_protect. */
typedef struct handler {
    jmp_buf jump;
    qcc_error *error;
    volatile qcc_status status; /* Why it was jumped to. */
} handler;

struct ir_arena {
    ir_arena *parent, *children, *sibling, **link;
    rt_allocator allocator;
    handler *handler; /* In the root. */
    chunk *chunks;
    char *cursor;
    size_t room, chunk_size;
    deferred *deferred;
};

ir_arena *ir_arena_root(rt_allocator allocator)
{
    ir_arena *arena = rt_alloc(allocator, sizeof *arena);
    if (arena)
        *arena = (ir_arena){.allocator = allocator, .chunk_size = FIRST_CHUNK};
    return arena;
}

ir_arena *ir_arena_new(ir_arena *parent)
{
    ir_arena *arena = ir_require(parent, ir_arena_root(parent->allocator));
    arena->parent = parent;
    arena->sibling = parent->children;
    if (arena->sibling)
        arena->sibling->link = &arena->sibling;
    arena->link = &parent->children;
    parent->children = arena;
    return arena;
}

void ir_arena_detach(ir_arena *arena)
{
    if (arena->link)
        *arena->link = arena->sibling;
    if (arena->sibling)
        arena->sibling->link = arena->link;
    arena->parent = arena->sibling = NULL;
    arena->link = NULL;
}

ir_arena *ir_arena_parent(const ir_arena *arena)
{
    return arena->parent;
}

static ir_arena *root_of(ir_arena *arena)
{
    while (arena->parent)
        arena = arena->parent;
    return arena;
}

void ir_arena_free(ir_arena *arena)
{
    if (!arena)
        return;
    while (arena->children)
        ir_arena_free(arena->children);
    for (deferred *d = arena->deferred; d; d = d->next) {
        if (d->resource)
            d->release(d->resource);
        rt_tensor_release(d->tensor);
    }
    for (chunk *c = arena->chunks, *next; c; c = next) {
        next = c->next;
        rt_free(c);
    }
    ir_arena_detach(arena);
    rt_free(arena);
}

rt_allocator ir_arena_allocator(const ir_arena *arena)
{
    return arena->allocator;
}

qcc_status ir_protect(ir_arena *arena, qcc_status (*body)(void *data), void *data, qcc_error *error)
{
    ir_arena *volatile root = root_of(arena);
    handler own = {.error = error}, *volatile outer = root->handler;
    volatile rt_float_mode mode = rt_use_standard_floats();
    if (setjmp(own.jump)) {
        root->handler = outer;
        rt_restore_floats(mode);
        return own.status;
    }
    root->handler = &own;
    qcc_status status = body(data);
    root->handler = outer;
    rt_restore_floats(mode);
    return status;
}

void ir_abandon(ir_arena *arena, qcc_status status, const char *place, const char *format, ...)
{
    handler *innermost = root_of(arena)->handler;
    assert(innermost && "failed outside ir_protect");
    va_list args;
    va_start(args, format);
    rt_vreport(innermost->error, place, format, args);
    va_end(args);
    innermost->status = status;
    longjmp(innermost->jump, 1);
}

/* `tensor` is the type of what was wanted, or NULL. */
static _Noreturn void run_out(ir_arena *arena, const char *tensor)
{
    ir_abandon(arena, QCC_NO_MEMORY, NULL, "out of memory%s%s", tensor ? " for a tensor of " : "",
               tensor ? tensor : "");
}

void *ir_require(ir_arena *arena, void *memory)
{
    if (!memory)
        run_out(arena, NULL);
    return memory;
}

static char *add_chunk(ir_arena *arena, size_t size)
{
    chunk *c = ir_require(arena, rt_alloc(arena->allocator, sizeof(chunk) + size));
    c->next = arena->chunks;
    arena->chunks = c;
    return c->bytes;
}

void *ir_alloc(ir_arena *arena, size_t count, size_t size)
{
    if (__builtin_mul_overflow(count, size, &size) || size > SIZE_MAX / 4)
        return ir_require(arena, NULL);
#ifdef QCC_FUZZ /* ASan sees the ends of whole blocks only. */
    return memset(add_chunk(arena, size), 0, size);
#endif
    size = (size_t)rt_round_up(rt_max((int64_t)size, 1), alignof(max_align_t));
    if (size > arena->chunk_size / 2)
        return memset(add_chunk(arena, size), 0, size);
    if (size > arena->room) {
        arena->cursor = add_chunk(arena, arena->chunk_size);
        arena->room = arena->chunk_size;
        if (arena->chunk_size < LARGEST_CHUNK)
            arena->chunk_size *= 2;
    }
    arena->cursor += size;
    arena->room -= size;
    return memset(arena->cursor - size, 0, size);
}

void *ir_copy(ir_arena *arena, const void *data, size_t count, size_t size)
{
    void *copy = ir_alloc(arena, count, size);
    return count ? memcpy(copy, data, count * size) : copy;
}

char *ir_strndup(ir_arena *arena, const char *text, size_t size)
{
    char *copy = ir_alloc(arena, size + 1, 1);
    return size ? memcpy(copy, text, size) : copy;
}

char *ir_strdup(ir_arena *arena, const char *text)
{
    return text ? ir_strndup(arena, text, strlen(text)) : NULL;
}

char *ir_format(ir_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = ir_alloc(arena, size, 1);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

static deferred *defer(ir_arena *arena, void (*release)(void *resource))
{
    deferred *d = IR_NEW(arena, deferred);
    *d = (deferred){arena->deferred, release};
    arena->deferred = d;
    return d;
}

void **ir_arena_defer(ir_arena *arena, void (*release)(void *resource))
{
    return &defer(arena, release)->resource;
}

rt_tensor **ir_tensor_holder(ir_arena *arena)
{
    return &defer(arena, NULL)->tensor;
}

static void release_slot(void *slot)
{
    rt_slot_release(slot);
}

void **ir_slot_holder(ir_arena *arena)
{
    return ir_arena_defer(arena, release_slot);
}

rt_tensor *ir_tensor_new(ir_arena *arena, qcc_dtype dtype, int rank, const int64_t *dims)
{
    rt_tensor **holder = ir_tensor_holder(arena);
    *holder = rt_tensor_new(arena->allocator, dtype, rank, dims);
    if (!*holder)
        run_out(arena, rt_describe_shape(dtype, rank, dims).text);
    return *holder;
}

void *ir_grow(ir_arena *arena, void *items, int count, int *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    if (count > INT_MAX / 4)
        return ir_require(arena, NULL);
    void *larger = ir_alloc(arena, (size_t)count * 2 + 4, size);
    *capacity = count * 2 + 4;
    return count ? memcpy(larger, items, (size_t)count * size) : larger;
}
