/* The plan's buffers, and the attributes and constants behind some of them. */
#include "codegen/plan/planner.h"

#include <assert.h>

int cg_add_buffer(cg_planner *p, rt_buffer_rule rule)
{
    IR_PUSH(p->keep, p->plan->buffers, rule);
    return p->plan->buffers.count - 1;
}

static const ir_value *root_of(const cg_planner *p, const ir_value *value)
{
    return p->places[value->id].root;
}

static void assign(cg_planner *p, const ir_value *value, rt_buffer_rule rule)
{
    p->buffers[root_of(p, value)->id] = cg_add_buffer(p, rule);
}

rt_word_rule cg_address_of(cg_planner *p, const ir_value *value)
{
    int64_t size = (int64_t)rt_dtype_size(value->type->dtype);
    ir_dim offset = ir_dim_affine(p->ctx, p->places[value->id].view.offset, size, 0);
    return (rt_word_rule){p->buffers[root_of(p, value)->id], cg_size(p, offset)};
}

void cg_pass_address(cg_planner *p, const ir_value *value)
{
    rt_word_rule rule = cg_address_of(p, value);
    IR_PUSH(p->keep, p->plan->words, rule);
}

/* ---- Slots ---- */

/* The slot of a constant, or of the attribute that a node reads or writes. */
static int slot_of(cg_planner *p, const ir_node *n)
{
    const ir_attribute *attribute = n->constant ? NULL : ir_attribute_of(n);
    assert(attribute || n->constant);
    void **index = ir_pointer_place(&p->slots, attribute ? (const void *)attribute : *n->constant);
    if (!*index) {
        void **slot = ir_slot_holder(p->keep);
        *slot = attribute ? rt_slot_retain(attribute->slot)
                          : rt_slot_new(ir_arena_allocator(p->keep), *n->constant);
        rt_slot_rule rule = {ir_require(p->keep, *slot), n->op != &ir_op_set_attr};
        rule.place = attribute ? ir_loc_text(p->keep, n->loc) : NULL;
        rule.name = attribute ? ir_member_path(p->keep, attribute->owner, attribute->name) : NULL;
        *index = ir_copy(p->scratch, &p->plan->slots.count, 1, sizeof(int));
        IR_PUSH(p->keep, p->plan->slots, rule);
    }
    return *(const int *)*index;
}

int cg_add_constant(cg_planner *p, rt_tensor *tensor)
{
    void **slot = ir_slot_holder(p->keep);
    *slot = rt_slot_new(ir_arena_allocator(p->keep), tensor);
    IR_PUSH(p->keep, p->plan->slots, (rt_slot_rule){ir_require(p->keep, *slot), .read = true});
    return cg_add_buffer(p, (rt_buffer_rule){RT_SLOT, p->plan->slots.count - 1});
}

static bool is_held_in_slot(const ir_value *value)
{
    return ir_constant_of(value) ||
           (ir_producer(value, &ir_op_get_attr) && value->type->kind != IR_MODULE);
}

static void add_stored_part(cg_planner *p, rt_store *store, const ir_value *value)
{
    int part = store->part_count++;
    store->parts[part].dtype = value->type->dtype;
    store->parts[part].rank = ir_shape_of(value)->rank;
    for (int axis = 0; axis < ir_shape_of(value)->rank; axis++)
        store->parts[part].dims[axis] = ir_shape_of(value)->dims[axis]->constant;
    assign(p, value, (rt_buffer_rule){RT_FRESH, p->plan->stores.count, part});
}

static void plan_store(cg_planner *p, const ir_node *n)
{
    const ir_value *value = ir_arg(n, 1);
    const ir_node *prepack = ir_producer(value, &ir_op_linear_prepack);
    rt_store store = {slot_of(p, n), -1};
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
    ir_table sizes; /* Those that it is known to have room for. */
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

static void plan_scratch(cg_planner *p, const ir_node *n, ir_table *by_number)
{
    const int64_t *numbers = ir_attr_of(n, "buffers")->ints;
    for (int i = 0; i < n->results.count; i++) {
        if (numbers[i] < 0)
            continue;
        void **place = ir_table_place(by_number, &numbers[i], sizeof numbers[i]);
        if (!*place) {
            rt_buffer_rule rule = {RT_SCRATCH, .bytes = cg_size(p, ir_dim_const(p->ctx, 0))};
            *place = ir_copy(p->scratch, &(scratch){cg_add_buffer(p, rule), {p->scratch}}, 1,
                             sizeof(scratch));
        }
        scratch *s = *place;
        const ir_value *root = root_of(p, ir_result(n, i));
        make_room(p, s, ir_type_bytes(p->ctx, root->type));
        p->buffers[root->id] = s->buffer;
    }
}

static void plan_outputs(cg_planner *p, const ir_node *n)
{
    for (int i = 0; i < n->arg_count; i++) {
        rt_size bytes = cg_size(p, ir_type_bytes(p->ctx, ir_arg(n, i)->type));
        p->plan->outputs.items[i].buffer = p->plan->buffers.count;
        assign(p, ir_arg(n, i), (rt_buffer_rule){RT_OUTPUT, i, .bytes = bytes});
    }
}

void cg_plan_buffers(cg_planner *p)
{
    const ir_graph *graph = p->method->graph;
    ir_table scratch_buffers = {p->scratch};
    p->places = ir_place_values(graph, p->scratch).places;
    p->buffers = IR_ARRAY(p->scratch, int, graph->value_count);
    for (int i = 1; i < graph->params.count; i++)
        assign(p, graph->params.items[i], (rt_buffer_rule){RT_INPUT, i - 1});
    IR_EACH_NODE (n, graph) {
        if (n->body)
            plan_scratch(p, n, &scratch_buffers);
        else if (n->op == &ir_op_return)
            plan_outputs(p, n);
        else if (n->op == &ir_op_set_attr)
            plan_store(p, n);
        else if (n->op == &ir_op_linear_unpack)
            for (int part = 0; part < RT_PART_COUNT; part++)
                assign(p, ir_result(n, part),
                       (rt_buffer_rule){RT_SLOT, slot_of(p, ir_arg(n, 0)->node), part});
        else if (is_held_in_slot(ir_result(n, 0)))
            assign(p, ir_result(n, 0), (rt_buffer_rule){RT_SLOT, slot_of(p, n)});
    }
}
