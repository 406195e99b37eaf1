#include "codegen/object/data.h"

#include <string.h>

void cg_link(cg_data *d, const void *place, cg_value target)
{
    *ir_pointer_place(&d->links, place) = target ? target : LLVMConstNull(d->b->pointer);
}

static cg_value literal(const cg_data *d, const void *bytes, size_t size)
{
    return LLVMConstStringInContext2(d->b->llvm, size ? bytes : "", size, true);
}

static cg_value add_constant(cg_data *d, cg_value contents, size_t size, unsigned alignment)
{
    cg_value global = cg_in_memory(d->b, contents);
    LLVMSetAlignment(global, alignment);
    d->size += size;
    return global;
}

void cg_link_string(cg_data *d, const char *const *place)
{
    if (!*place)
        return;
    void **known = ir_name_place(&d->strings, *place);
    size_t size = strlen(*place) + 1;
    if (!*known)
        *known = add_constant(d, literal(d, *place, size), size, 1);
    cg_link(d, (const void *)place, *known);
}

cg_value cg_bytes(cg_data *d, const void *bytes, size_t size)
{
    return add_constant(d, literal(d, bytes, size), size, size < RT_ALIGNMENT ? 8 : RT_ALIGNMENT);
}

cg_value cg_structures(cg_data *d, const void *items, size_t size)
{
    IR_LIST(cg_value) pieces = {0};
    const char *bytes = items;
    size_t done = 0;
    for (size_t at = 0; at + sizeof(void *) <= size; at += sizeof(void *)) {
        cg_value target = ir_pointer_find(&d->links, bytes + at);
        if (!target)
            continue;
        IR_PUSH(d->b->arena, pieces, literal(d, bytes + done, at - done));
        IR_PUSH(d->b->arena, pieces, target);
        done = at + sizeof(void *);
    }
    IR_PUSH(d->b->arena, pieces, literal(d, done ? bytes + done : bytes, size - done));
    cg_value all = LLVMConstStructInContext(d->b->llvm, pieces.items, (unsigned)pieces.count, true);
    return add_constant(d, all, size, 8);
}
