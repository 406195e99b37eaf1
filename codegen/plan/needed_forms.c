#include "codegen/plan/needed_forms.h"

#include "runtime/drivers/args.h"

#include <stddef.h>

/* The slot that holds a buffer, or RT_NONE. */
static int slot_of(const rt_plan *plan, int buffer)
{
    const rt_buffer_rule *rule = buffer == RT_NONE ? NULL : &plan->buffers.items[buffer];
    return rule && rule->kind == RT_SLOT ? rule->index : RT_NONE;
}

/* Adds the forms of each product's schemes, and marks the word that points at its weights. */
static void note_products(const rt_plan *plan, unsigned *forms, bool *is_packed_read)
{
    IR_EACH_ITEM (step, plan->steps) {
        int slot = slot_of(plan, step->weight_buffer);
        if (slot == RT_NONE ||
            (step->driver != RT_LINEAR && step->driver != RT_CONV && step->driver != RT_INT4))
            continue;
        for (int i = 0; i < step->schemes.count; i++)
            forms[slot] |= 1U << plan->schemes.items[step->schemes.first + i].form;
        is_packed_read[step->first_word + offsetof(rt_linear_args, weights) / sizeof(rt_word)] =
            true;
    }
}

static void note_plain_read(const rt_plan *plan, int buffer, unsigned *forms)
{
    if (slot_of(plan, buffer) != RT_NONE)
        forms[slot_of(plan, buffer)] = 0;
}

const unsigned *cg_needed_forms(ir_arena *arena, const rt_plan *plan)
{
    unsigned *forms = IR_ARRAY(arena, unsigned, plan->slots.count);
    bool *is_packed_read = IR_ARRAY(arena, bool, plan->words.count);
    note_products(plan, forms, is_packed_read);
    for (int i = 0; i < plan->words.count; i++)
        if (!is_packed_read[i])
            note_plain_read(plan, plan->words.items[i].buffer, forms);
    for (int i = 0; i < plan->outputs.count; i++)
        if (plan->outputs.items[i].is_late)
            note_plain_read(plan, plan->outputs.items[i].buffer, forms);
    /* A tensor that is stored may later be read in any way. */
    for (int i = 0; i < plan->stores.count; i++) {
        forms[plan->stores.items[i].slot] = 0;
        if (plan->stores.items[i].source != RT_NONE)
            forms[plan->stores.items[i].source] = 0;
    }
    return forms;
}
