/* Copying the runtime's structures into an object. Every target lays them out as this machine does,
 * so they go as they are, but for their pointers, which are first linked to what they stand for. */
#ifndef QCC_CODEGEN_OBJECT_DATA_H
#define QCC_CODEGEN_OBJECT_DATA_H

#include "codegen/emit.h"
#include "codegen/object/object.h"
#include "runtime/standalone.h"

#define CG_TEXT(tokens) #tokens
#define CG_EXPANDED_TEXT(tokens) CG_TEXT(tokens)
/* What the names of the runtime's symbols start with. */
#define CG_ENTRY_PREFIX CG_EXPANDED_TEXT(RT_ENTRY())

typedef struct cg_data {
    cg_builder *b;
    ir_table links;   /* From the address of a pointer to its value in the object. */
    ir_table strings; /* To their values. */
    size_t size;      /* So far. */
} cg_data;

/* Has the pointer at `place` stand for `target`, which may be NULL. */
void cg_link(cg_data *d, const void *place, cg_value target);
void cg_link_string(cg_data *d, const char *const *place);

/* These add a constant, and return its address. The first holds no pointers. */
cg_value cg_bytes(cg_data *d, const void *bytes, size_t size);
cg_value cg_structures(cg_data *d, const void *items, size_t size);

/* Padding holds whatever the stack did, which would make one object differ from the next.
 * gcc 12 misses some of it in a structure's arrays, so clear their items too. */
#if __has_builtin(__builtin_clear_padding)
#define CG_CLEAR_PADDING(item) __builtin_clear_padding(item)
#else
#define CG_CLEAR_PADDING(item) (void)(item)
#endif

/* Copies the `count` items at `pointer`, and links it to them. */
#define CG_LINK_ARRAY(d, type, pointer, count)                                              \
    do {                                                                                    \
        for (int64_t item = 0; item < (count); item++)                                      \
            CG_CLEAR_PADDING((type *)(pointer) + item);                                     \
        cg_link(d, (const void *)&(pointer),                                                \
                cg_structures(d, (const void *)(pointer), (size_t)(count) * sizeof(type))); \
    } while (0)

/* Links all the pointers of a method but `slots`. */
void cg_link_method(cg_data *d, rt_stored_method *method);
/* Fills in and links the object's tensors and slots, and the slots of each of its methods. */
void cg_link_weights(cg_data *d, rt_object *object, const cg_object_method *methods);

#endif
