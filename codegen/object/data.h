/* An object's data, as one run of bytes. Every target lays the runtime's structures out as this
 * machine does, and they hold no pointers, so they go in as they are. */
#ifndef QCC_CODEGEN_OBJECT_DATA_H
#define QCC_CODEGEN_OBJECT_DATA_H

#include "codegen/emit.h"
#include "codegen/object/object.h"
#include "runtime/standalone.h"

typedef struct cg_data {
    cg_builder *b;
    IR_LIST(cg_value) pieces;
    size_t size; /* The bytes stored so far. */
} cg_data;

cg_data cg_data_new(cg_builder *b);
/* Adds `count` items, from a multiple of RT_ALIGNMENT on if they are that large. */
rt_stored cg_store_items(cg_data *d, const void *items, int64_t count, size_t size);
/* Adds bytes right after the last item, with no alignment. */
void cg_store_more(cg_data *d, const void *bytes, size_t size);
/* Makes the data one constant, and returns its address. */
cg_value cg_finish_data(cg_data *d);

/* Stores the object's tensors and slots, and the slots of each of its methods. */
void cg_store_weights(cg_data *d, rt_object *object, const cg_object_method *methods,
                      rt_stored_method *stored, int count);

#endif
