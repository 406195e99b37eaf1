/* Arenas own all of the compiler's memory and whatever else it must give back.
 *
 * Allocating from one never returns NULL: it jumps to the innermost ir_protect, which returns
 * QCC_NO_MEMORY. That is safe because arenas form a tree, so freeing the root releases everything,
 * the temporary arenas of abandoned functions included. Code that holds any other resource across
 * an allocation must hand it to ir_arena_defer. */
#ifndef QCC_IR_SUPPORT_ARENA_H
#define QCC_IR_SUPPORT_ARENA_H

#include "runtime/slot.h"

typedef struct ir_arena ir_arena;

/* NULL if memory is short. */
ir_arena *ir_arena_root(rt_allocator allocator);
/* A child, which is freed with its parent at the latest. */
ir_arena *ir_arena_new(ir_arena *parent);
/* Frees the children, runs the deferred calls, newest first, and frees the memory. Allows NULL. */
void ir_arena_free(ir_arena *arena);
/* Makes a child the root of its own tree. */
void ir_arena_detach(ir_arena *arena);
ir_arena *ir_arena_parent(const ir_arena *arena);
rt_allocator ir_arena_allocator(const ir_arena *arena);

/* Calls `body` with standard floats. It may allocate from any arena in the same tree. */
qcc_status ir_protect(ir_arena *arena, qcc_status (*body)(void *data), void *data,
                      qcc_error *error);
/* Has the innermost ir_protect report this and return `status`, as running out of memory does. */
_Noreturn void ir_abandon(ir_arena *arena, qcc_status status, const char *place, const char *format,
                          ...) RT_PRINTF(4);
/* Returns `memory`, or reports running out of memory if it is NULL. */
void *ir_require(ir_arena *arena, void *memory);

/* Zeroed memory. */
void *ir_alloc(ir_arena *arena, size_t count, size_t size);
void *ir_copy(ir_arena *arena, const void *data, size_t count, size_t size);
#define IR_NEW(arena, type) ((type *)ir_alloc(arena, 1, sizeof(type)))
#define IR_ARRAY(arena, type, count) ((type *)ir_alloc(arena, (size_t)(count), sizeof(type)))

/* NULL stays NULL. */
char *ir_strdup(ir_arena *arena, const char *text);
char *ir_strndup(ir_arena *arena, const char *text, size_t size);
char *ir_format(ir_arena *arena, const char *format, ...) RT_PRINTF(2);

/* Returns a place for a resource, which is passed to `release` unless it is NULL by then. Take the
 * place first and acquire the resource second, so that nothing can fail in between. */
void **ir_arena_defer(ir_arena *arena, void (*release)(void *resource));
/* ir_arena_defer for a reference to a tensor. */
rt_tensor **ir_tensor_holder(ir_arena *arena);
/* ir_arena_defer for a reference to an rt_slot. */
void **ir_slot_holder(ir_arena *arena);
/* An uninitialized tensor, to which the arena has a reference. */
rt_tensor *ir_tensor_new(ir_arena *arena, qcc_dtype dtype, int rank, const int64_t *dims);

/* A list that grows in an arena. All zeros is empty. Growing moves the items. */
#define IR_LIST(type)        \
    struct {                 \
        type *items;         \
        int count, capacity; \
    }
#define IR_PUSH(arena, list, ...)                                                            \
    ((list).items =                                                                          \
         ir_grow(arena, (list).items, (list).count, &(list).capacity, sizeof *(list).items), \
     (list).items[(list).count] = (__VA_ARGS__), (void)(list).count++)
void *ir_grow(ir_arena *arena, void *items, int count, int *capacity, size_t size);

/* Points `item` at each in turn. An empty list's `items` is NULL, to which C cannot add even 0. */
#define IR_EACH_ITEM(item, list)                         \
    for (__typeof__(*(list).items) *item = (list).items; \
         item && item < (list).items + (list).count; item++)

#endif
