/* The plan's buffers, and the attributes and constants behind some of them. */
#include "codegen/plan/planner.h"
#include "ir/lazy.h"

#include <assert.h>

int cg_add_buffer(cg_planner *p, rt_buffer_rule rule)
{
    IR_PUSH(p->keep, p->plan->buffers, rule);
    return p->plan->buffers.count - 1;
}

static void assign(cg_planner *p, const ir_value *value, rt_buffer_rule rule)
{
    p->frame.buffers[cg_place_of(p, value)->root->id] = cg_add_buffer(p, rule);
}

/* ---- Words ---- */

rt_word_rule cg_size_word(cg_planner *p, ir_dim dim)
{
    return (rt_word_rule){RT_NONE, cg_size(p, dim)};
}

rt_word_rule cg_address_of(cg_planner *p, const ir_value *value)
{
    int64_t size = (int64_t)rt_dtype_size(value->type->dtype);
    ir_dim offset = ir_dim_affine(p->ctx, cg_place_of(p, value)->view.offset, size, 0);
    return (rt_word_rule){cg_buffer_of(p, value), cg_size(p, offset)};
}

int cg_add_word(cg_planner *p, rt_word_rule rule)
{
    IR_PUSH(p->keep, p->plan->words, rule);
    return p->plan->words.count - 1;
}

/* ---- Slots ---- */

/* Adds a slot for an attribute, or if `attribute` is NULL for a constant. */
static int add_slot(cg_planner *p, const ir_attribute *attribute, rt_tensor *constant,
                    rt_slot_rule rule)
{
    void **slot = ir_slot_holder(p->keep);
    ir_arena *scratch = ir_arena_new(p->scratch);
    constant = ir_read_tensor_to_keep(p->ctx, scratch, constant);
    *slot = attribute ? rt_slot_retain(attribute->slot)
                      : rt_slot_new(ir_arena_allocator(p->keep), constant);
    ir_arena_free(scratch);
    ir_require(p->keep, *slot);
    IR_PUSH(p->keep, p->slots, *slot);
    IR_PUSH(p->keep, p->plan->slots, rule);
    return p->slots.count - 1;
}

/* The slot of a constant, or of the attribute that a node reads or writes. */
static int slot_of(cg_planner *p, const ir_node *n)
{
    const ir_attribute *attribute = n->constant ? NULL : ir_attribute_of(n);
    assert(attribute || n->constant);
    rt_tensor *constant = attribute ? NULL : *n->constant;
    void **known =
        ir_pointer_place(&p->slot_numbers, attribute ? (const void *)attribute : constant);
    if (!*known)
        *known = ir_copy(p->scratch, &(int){add_slot(p, attribute, constant, (rt_slot_rule){0})}, 1,
                         sizeof(int));
    int index = *(const int *)*known;
    rt_slot_rule *rule = &p->plan->slots.items[index];
    if (attribute && !rule->is_read) {
        rule->place = cg_text(p, ir_loc_text(p->scratch, n->loc));
        rule->name = cg_text(p, ir_member_path(p->scratch, attribute->owner, attribute->name));
    }
    rule->is_read |= n->op != &ir_op_set_attr;
    return index;
}

int cg_add_constant(cg_planner *p, rt_tensor *tensor)
{
    int slot = add_slot(p, NULL, tensor, (rt_slot_rule){.is_read = true});
    return cg_add_buffer(p, (rt_buffer_rule){RT_SLOT, slot});
}

int cg_add_part(cg_planner *p, const ir_value *packed, rt_part part)
{
    return cg_add_buffer(
        p, (rt_buffer_rule){.kind = RT_SLOT, .index = slot_of(p, packed->node), .part = (int)part});
}

static bool is_held_in_slot(const ir_value *value)
{
    return ir_peek_constant(value) ||
           (ir_producer(value, &ir_op_get_attr) && value->type->kind != IR_MODULE);
}

static void add_stored_part(cg_planner *p, rt_store *store, const ir_value *value)
{
    int part = (int)store->part_count++;
    store->parts[part].dtype = value->type->dtype;
    store->parts[part].rank = ir_shape_of(value)->rank;
    for (int axis = 0; axis < ir_shape_of(value)->rank; axis++)
        store->parts[part].dims[axis] = ir_shape_of(value)->dims[axis]->constant;
    assign(p, value,
           (rt_buffer_rule){.kind = RT_FRESH, .index = p->plan->stores.count, .part = part});
}

static void plan_store(cg_planner *p, const ir_node *n)
{
    const ir_value *value = ir_arg(n, 1);
    const ir_node *prepack = ir_producer(value, &ir_op_linear_prepack);
    rt_store store = {.slot = slot_of(p, n), .source = RT_NONE};
    if (prepack) {
        for (int part = 0; part < RT_PART_COUNT; part++)
            add_stored_part(p, &store, ir_arg(prepack, part));
    } else if (!ir_releases_attribute(n)) {
        if (is_held_in_slot(value))
            store.source = slot_of(p, value->node);
        else
            add_stored_part(p, &store, value);
    }
    IR_PUSH(p->keep, p->plan->stores, store);
}

/* ---- Scratch ---- */

typedef struct scratch {
    int buffer;
    ir_table sizes; /* The sizes that the buffer is known to have room for. */
} scratch;

static void make_room(cg_planner *p, scratch *s, ir_dim bytes)
{
    void **known = ir_pointer_place(&s->sizes, bytes);
    if (*known)
        return;
    *known = s;
    rt_size *room = &p->plan->buffers.items[s->buffer].bytes;
    *room = cg_combine_sizes(p, RT_SIZE_MAX, *room, cg_size(p, bytes));
}

/* The buffer that `plan-memory` gave this number. Values share a buffer only within one block,
 * since the block must know the buffer's size. */
static int shared_scratch(cg_planner *p, int64_t number, ir_dim bytes)
{
    void **place = ir_table_place(&p->shared_scratch, &number, sizeof number);
    if (!*place) {
        rt_buffer_rule rule = {.kind = RT_SCRATCH, .bytes = cg_fixed_size(p, 0)};
        *place = ir_copy(p->scratch, &(scratch){cg_add_buffer(p, rule), {p->scratch}}, 1,
                         sizeof(scratch));
    }
    make_room(p, *place, bytes);
    return ((const scratch *)*place)->buffer;
}

static void plan_scratch(cg_planner *p, const ir_node *step)
{
    const int64_t *numbers = step->op == &ir_op_fused ? ir_attr_of(step, "buffers")->ints : NULL;
    for (int i = 0; i < step->results.count; i++) {
        const ir_value *root = cg_place_of(p, ir_result(step, i))->root;
        if (p->frame.buffers[root->id] != RT_NONE)
            continue;
        ir_dim bytes = ir_type_bytes(p->ctx, root->type);
        if (numbers && numbers[i] >= 0)
            p->frame.buffers[root->id] = shared_scratch(p, numbers[i], bytes);
        else
            assign(p, root, (rt_buffer_rule){.kind = RT_SCRATCH, .bytes = cg_size(p, bytes)});
    }
}

/* ---- By node ---- */

void cg_plan_buffers(cg_planner *p, const ir_node *n)
{
    if (ir_is_step(n))
        plan_scratch(p, n);
    else if (n->op == &ir_op_linear_unpack)
        for (int part = 0; part < RT_PART_COUNT; part++)
            p->frame.buffers[ir_result(n, part)->id] = cg_add_part(p, ir_arg(n, 0), (rt_part)part);
    else if (n->results.count && is_held_in_slot(ir_result(n, 0)))
        assign(p, ir_result(n, 0), (rt_buffer_rule){RT_SLOT, slot_of(p, n)});
}

void cg_plan_outer_buffers(cg_planner *p)
{
    const ir_graph *graph = p->method->graph;
    for (int i = 1; i < graph->params.count; i++)
        assign(p, graph->params.items[i], (rt_buffer_rule){RT_INPUT, i - 1});
    for (int i = 0; i < graph->last->arg_count; i++) {
        const ir_value *output = ir_arg(graph->last, i);
        if (!p->plan->outputs.items[i].is_late)
            assign(p, output,
                   (rt_buffer_rule){.kind = RT_OUTPUT,
                                    .index = i,
                                    .bytes = cg_size(p, ir_type_bytes(p->ctx, output->type))});
    }
    IR_EACH_NODE (n, graph)
        if (n->op == &ir_op_set_attr)
            plan_store(p, n);
}
