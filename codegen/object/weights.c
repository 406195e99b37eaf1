/* An object's tensors. A weight that only contractions read goes in packed, and not as it is. */
#include "codegen/object/data.h"
#include "runtime/drivers/args.h"

#include <string.h>

typedef struct usage {
    bool plain; /* Whether anything needs the elements themselves. */
    const rt_form *forms[RT_FORM_COUNT];
    int64_t number;
} usage;

typedef struct census {
    ir_arena *arena;
    ir_table usages, slot_numbers, contents; /* By tensor, by slot, and by address and size. */
    IR_LIST(const rt_tensor *) tensors;
    IR_LIST(int64_t) slots;
} census;

/* ---- Who reads what ---- */

/* Numbers a new tensor, after its parts. */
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

/* NULL if no slot holds the buffer now. */
static usage *usage_of_buffer(census *c, const rt_plan *plan, int buffer)
{
    const rt_buffer_rule *rule = buffer < 0 ? NULL : &plan->buffers.items[buffer];
    if (!rule || rule->kind != RT_SLOT)
        return NULL;
    const rt_tensor *tensor = plan->slots.items[rule->index].slot->tensor;
    if (!tensor)
        return NULL;
    return usage_of(c, tensor->parts[rule->part] ? tensor->parts[rule->part] : tensor);
}

/* A tensor that moves to another slot may be read from there in any way. */
static void note_stores(census *c, const rt_plan *plan)
{
    for (int i = 0; i < plan->stores.count; i++) {
        int source = plan->stores.items[i].source;
        const rt_tensor *tensor = source < 0 ? NULL : plan->slots.items[source].slot->tensor;
        if (tensor)
            usage_of(c, tensor->parts[RT_CODES] ? tensor->parts[RT_CODES] : tensor)->plain = true;
    }
}

static void note_reads(census *c, const cg_object_method *method)
{
    const rt_plan *plan = method->plan;
    bool *packed = IR_ARRAY(c->arena, bool, plan->words.count);
    for (int i = 0; method->rehearsed && i < plan->steps.count; i++) {
        const rt_step *step = &plan->steps.items[i];
        const rt_form *form = method->rehearsed->records[i].form;
        if (form) {
            usage_of_buffer(c, plan, step->weight_buffer)->forms[form->kind] = form;
            packed[step->first_word + RT_LINEAR_WEIGHTS] = true;
        }
    }
    for (int i = 0; i < plan->words.count; i++) {
        usage *read = usage_of_buffer(c, plan, plan->words.items[i].buffer);
        if (read && !packed[i])
            read->plain = true;
    }
}

/* ---- Storing ---- */

/* The head holds pointers, so it cannot lie in read-only memory with the rest. */
static cg_value store_form(cg_data *d, const rt_form *form)
{
    rt_form *head = ir_copy(d->b->arena, form, 1, sizeof *form);
    int64_t skipped = form->starts.sums;
    cg_value body = cg_bytes(d, form->sums, (size_t)(form->size - skipped));
    const void *pointers[] = {(void *)&head->offsets, (void *)&head->sums, (void *)&head->data};
    const int64_t starts[] = {form->starts.offsets, form->starts.sums, form->starts.data};
    for (int i = 0; i < RT_COUNT(pointers); i++) {
        cg_value offset = cg_i64(d->b, starts[i] - skipped);
        cg_link(d, pointers[i], starts[i] ? LLVMConstGEP2(d->b->i8, body, &offset, 1) : NULL);
    }
    return cg_structures(d, head, sizeof *head);
}

/* Tensors of different shapes may share their elements. */
static cg_value store_elements(cg_data *d, census *c, const rt_tensor *tensor)
{
    const uintptr_t key[] = {(uintptr_t)tensor->data, rt_tensor_bytes(tensor)};
    void **known = ir_table_place(&c->contents, key, sizeof key);
    if (!*known)
        *known = cg_bytes(d, tensor->data, rt_tensor_bytes(tensor));
    return *known;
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
            cg_link(d, (const void *)&stored->forms[kind], store_form(d, u->forms[kind]));
            has_forms = true;
        }
    if (!has_forms && !tensor->parts[0])
        cg_link(d, (const void *)&stored->data, store_elements(d, c, tensor));
}

static void number_slots(cg_data *d, census *c, rt_stored_method *method)
{
    const rt_plan *plan = &method->plan;
    int64_t *numbers = IR_ARRAY(c->arena, int64_t, plan->slots.count);
    for (int i = 0; i < plan->slots.count; i++)
        numbers[i] = number_of_slot(c, plan->slots.items[i].slot);
    method->slots = numbers;
    CG_LINK_ARRAY(d, int64_t, method->slots, plan->slots.count);
}

void cg_link_weights(cg_data *d, rt_object *object, const cg_object_method *methods)
{
    ir_arena *arena = d->b->arena;
    census c = {arena, {arena}, {arena}, {arena}};
    for (int i = 0; i < object->method_count; i++) {
        number_slots(d, &c, (rt_stored_method *)&object->methods[i]);
        note_stores(&c, methods[i].plan);
        note_reads(&c, &methods[i]);
    }
    rt_stored_tensor *tensors = IR_ARRAY(arena, rt_stored_tensor, c.tensors.count);
    for (int i = 0; i < c.tensors.count; i++)
        store_tensor(d, &c, c.tensors.items[i], &tensors[i]);
    object->tensors = tensors;
    object->tensor_count = c.tensors.count;
    object->slots = c.slots.items;
    object->slot_count = c.slots.count;
    CG_LINK_ARRAY(d, rt_stored_tensor, object->tensors, object->tensor_count);
    CG_LINK_ARRAY(d, int64_t, object->slots, object->slot_count);
}
