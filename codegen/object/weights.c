/* An object's tensors. A weight that only contractions read is stored packed, in place of its
 * elements. */
#include "codegen/object/data.h"
#include "runtime/drivers/args.h"

#include <stddef.h>
#include <string.h>

typedef struct usage {
    bool plain; /* Whether anything needs the elements themselves. */
    const rt_form *forms[RT_FORM_COUNT];
    int64_t number;
} usage;

typedef struct census {
    ir_arena *arena;
    /* Keyed by tensor, by slot, and by address and size. */
    ir_table usages, slot_numbers, contents;
    IR_LIST(const rt_tensor *) tensors;
    IR_LIST(int64_t) slots;
} census;

/* ---- Who reads what ---- */

/* The record of how a tensor is used. A new tensor gets the next number, after its parts. */
static usage *usage_of(census *c, const rt_tensor *tensor)
{
    void **known = ir_pointer_place(&c->usages, tensor);
    if (!*known) {
        for (int i = 0; i < RT_PART_COUNT && tensor->parts[i]; i++)
            usage_of(c, tensor->parts[i]);
        *known = ir_copy(c->arena, &(usage){.number = c->tensors.count}, 1, sizeof(usage));
        IR_PUSH(c->arena, c->tensors, tensor);
    }
    return *known;
}

static int64_t number_of_slot(census *c, const rt_slot *slot)
{
    void **known = ir_pointer_place(&c->slot_numbers, slot);
    if (!*known) {
        *known = ir_copy(c->arena, &(int64_t){c->slots.count}, 1, sizeof(int64_t));
        int64_t tensor = slot->tensor ? usage_of(c, slot->tensor)->number : -1;
        IR_PUSH(c->arena, c->slots, tensor);
    }
    return *(const int64_t *)*known;
}

/* The usage of the tensor behind a buffer; NULL if no slot holds the buffer now. */
static usage *usage_of_buffer(census *c, const rt_program *program, int buffer)
{
    const rt_buffer_rule *rule = buffer == RT_NONE ? NULL : &program->plan.buffers.items[buffer];
    if (!rule || rule->kind != RT_SLOT)
        return NULL;
    const rt_tensor *tensor = program->slots[rule->index]->tensor;
    if (!tensor)
        return NULL;
    return usage_of(c, tensor->parts[rule->part] ? tensor->parts[rule->part] : tensor);
}

/* A tensor that moves to another slot may be read from there in any way. */
static void note_stores(census *c, const rt_program *program)
{
    const rt_plan *plan = &program->plan;
    for (int i = 0; i < plan->stores.count; i++) {
        int source = plan->stores.items[i].source;
        const rt_tensor *tensor = source == RT_NONE ? NULL : program->slots[source]->tensor;
        if (tensor)
            usage_of(c, tensor->parts[RT_CODES] ? tensor->parts[RT_CODES] : tensor)->plain = true;
    }
}

static void note_reads(census *c, const cg_object_method *method)
{
    const rt_plan *plan = &method->program->plan;
    bool *packed = IR_ARRAY(c->arena, bool, plan->words.count);
    for (int i = 0; method->rehearsed && i < plan->steps.count; i++) {
        const rt_step *step = &plan->steps.items[i];
        const rt_form *form = method->rehearsed->records[i].form;
        if (form) {
            usage_of_buffer(c, method->program, step->weight_buffer)->forms[form->kind] = form;
            packed[step->first_word + offsetof(rt_linear_args, weights) / sizeof(rt_word)] = true;
        }
    }
    for (int i = 0; i < plan->words.count; i++) {
        usage *read = usage_of_buffer(c, method->program, plan->words.items[i].buffer);
        if (read && !packed[i])
            read->plain = true;
    }
}

/* ---- Storing ---- */

/* Stores a form without the pointers in its head, which are set anew when the object is opened. */
static int64_t store_form(cg_data *d, const rt_form *form)
{
    rt_form head = *form;
    head.offsets = NULL;
    head.sums = NULL;
    head.data = NULL;
    int64_t offset = cg_store_items(d, &head, 1, sizeof head).offset;
    cg_store_more(d, form + 1, (size_t)form->size - sizeof head);
    return offset;
}

/* Tensors of different shapes may share their elements. */
static int64_t store_elements(cg_data *d, census *c, const rt_tensor *tensor)
{
    const uintptr_t key[] = {(uintptr_t)tensor->data, rt_tensor_bytes(tensor)};
    void **known = ir_table_place(&c->contents, key, sizeof key);
    if (!*known) {
        rt_stored stored = cg_store_items(d, tensor->data, 1, rt_tensor_bytes(tensor));
        *known = ir_copy(c->arena, &stored.offset, 1, sizeof stored.offset);
    }
    return *(const int64_t *)*known;
}

static void store_tensor(cg_data *d, census *c, const rt_tensor *tensor, rt_stored_tensor *stored)
{
    const usage *u = usage_of(c, tensor);
    stored->dtype = tensor->dtype;
    stored->rank = tensor->rank;
    memcpy(stored->dims, tensor->dims, sizeof stored->dims);
    for (int i = 0; i < RT_PART_COUNT; i++)
        stored->parts[i] = tensor->parts[i] ? usage_of(c, tensor->parts[i])->number : -1;
    bool has_forms = false;
    for (int kind = 0; !u->plain && kind < RT_FORM_COUNT; kind++)
        if (u->forms[kind]) {
            stored->forms[kind] = store_form(d, u->forms[kind]);
            has_forms = true;
        }
    if (!has_forms && !tensor->parts[0])
        stored->data = store_elements(d, c, tensor);
}

static rt_stored store_slot_numbers(cg_data *d, census *c, const rt_program *program)
{
    int count = program->plan.slots.count;
    int64_t *numbers = IR_ARRAY(c->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        numbers[i] = number_of_slot(c, program->slots[i]);
    return cg_store_items(d, numbers, count, sizeof *numbers);
}

void cg_store_weights(cg_data *d, rt_object *object, const cg_object_method *methods,
                      rt_stored_method *stored, int count)
{
    ir_arena *arena = d->b->arena;
    census c = {.arena = arena, .usages = {arena}, .slot_numbers = {arena}, .contents = {arena}};
    for (int i = 0; i < count; i++) {
        stored[i].slots = store_slot_numbers(d, &c, methods[i].program);
        note_stores(&c, methods[i].program);
        note_reads(&c, &methods[i]);
    }
    rt_stored_tensor *tensors = IR_ARRAY(arena, rt_stored_tensor, c.tensors.count);
    for (int i = 0; i < c.tensors.count; i++)
        store_tensor(d, &c, c.tensors.items[i], &tensors[i]);
    object->tensors = cg_store_items(d, tensors, c.tensors.count, sizeof *tensors);
    object->slots = cg_store_items(d, c.slots.items, c.slots.count, sizeof *c.slots.items);
}
