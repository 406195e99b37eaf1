/* A run reads each attribute as it was at the start, and writes it at the end. In between, its
 * value is an ordinary one: branches return it, and loops carry it. */
#include "ir/infer.h"
#include "ir/region.h"
#include "passes/pass.h"
#include "passes/self_quantizing/helpers.h"

typedef IR_LIST(ir_attribute *) attribute_list;

/* ---- In one graph ---- */

static qcc_status forward(ir_node *read, const ir_node *earlier)
{
    const ir_attribute *attribute = ir_attribute_of(read);
    bool stored = earlier->op == &ir_op_set_attr;
    if (stored && ir_releases_attribute(earlier))
        return ir_invalid(read, RT_NO_VALUE_MESSAGE,
                          ir_member_path(read->graph->arena, attribute->owner, attribute->name));
    ir_replace_uses(ir_result(read, 0), stored ? ir_arg(earlier, 1) : ir_result(earlier, 0));
    ir_remove_node(read);
    return QCC_OK;
}

static qcc_status forward_all(ir_arena *arena, const ir_graph *graph)
{
    ir_table latest = {arena}; /* From an attribute to the node that last read or wrote it. */
    IR_EACH_NODE (n, graph) {
        if (n->op == &ir_op_call_method)
            latest = (ir_table){arena};
        else if (ir_has(n, IR_STATEFUL) && ir_attribute_of(n)) {
            void **place = ir_pointer_place(&latest, ir_attribute_of(n));
            ir_node *earlier = *place;
            if (earlier && n->op == &ir_op_get_attr) {
                RT_TRY(forward(n, earlier));
                continue;
            }
            if (earlier && earlier->op == &ir_op_set_attr)
                ir_remove_node(earlier);
            *place = n;
        }
    }
    return QCC_OK;
}

/* ---- Through regions ---- */

static ir_value *read_attribute(ir_builder *b, const ir_attribute *attribute)
{
    return ir_get_attr(b, pass_reach_module(b, attribute->owner), attribute->name);
}

static void write_attribute(ir_builder *b, const ir_attribute *attribute, ir_value *value)
{
    ir_set_attr(b, pass_reach_module(b, attribute->owner), attribute->name, value);
}

/* Lists the `written` attributes that the node's regions touch. */
static qcc_status list_state(ir_arena *arena, const ir_node *n, const ir_table *written,
                             attribute_list *out)
{
    ir_table listed = {arena};
    for (int i = 0; i < ir_region_count(n); i++)
        IR_EACH_NESTED_NODE (inner, n->regions[i]) {
            if (inner->op == &ir_op_call_method)
                return ir_invalid(inner, "expected the pass 'inline-observers' to have run");
            ir_attribute *attribute = ir_has(inner, IR_STATEFUL) ? ir_attribute_of(inner) : NULL;
            if (!attribute || !ir_pointer_find(written, attribute) ||
                ir_pointer_find(&listed, attribute))
                continue;
            if (attribute->type->kind != IR_TENSOR ||
                (inner->op == &ir_op_set_attr && ir_releases_attribute(inner)))
                return ir_invalid(inner, "expected a branch or a loop to change only tensors");
            *ir_pointer_place(&listed, attribute) = attribute;
            IR_PUSH(arena, *out, attribute);
        }
    return QCC_OK;
}

/* `items` with `added` at `position`. */
static ir_values inserted(ir_arena *arena, ir_values items, int position, ir_values added)
{
    ir_value **all = IR_ARRAY(arena, ir_value *, items.count + added.count);
    for (int i = 0; i < items.count; i++)
        all[i < position ? i : i + added.count] = items.items[i];
    for (int i = 0; i < added.count; i++)
        all[position + i] = added.items[i];
    return (ir_values){items.count + added.count, all};
}

static qcc_status thread_all(ir_arena *arena, ir_graph *graph, const ir_table *written);

/* Makes an open region start from the values in `before`, and return the attributes' new values at
 * `position` among its results. It then touches none of them. */
static qcc_status thread_region(ir_arena *arena, ir_graph *region, attribute_list state,
                                ir_value **before, int position, const ir_table *written)
{
    ir_builder start = ir_builder_before(region->first), end = ir_builder_before(region->last);
    ir_value **after = IR_ARRAY(arena, ir_value *, state.count);
    for (int i = 0; i < state.count; i++) {
        bool is_carried = region->owner->op == &ir_op_loop;
        write_attribute(&start, state.items[i],
                        is_carried ? ir_add_param(region, before[i]->type, state.items[i]->name)
                                   : before[i]);
    }
    for (int i = 0; i < state.count; i++)
        after[i] = read_attribute(&end, state.items[i]);
    RT_TRY(start.status);
    RT_TRY(end.status);
    ir_set_args(region->last, inserted(arena, ir_args(arena, region->last), position,
                                       (ir_values){state.count, after}));
    RT_TRY(thread_all(arena, region, written));
    IR_EACH_NODE (n, region)
        if (n->op == &ir_op_set_attr)
            ir_remove_node(n);
    return QCC_OK;
}

/* A node like `old`, which takes over its open regions. */
static ir_node *rebuild(ir_builder *b, ir_arena *arena, ir_node *old, ir_values before)
{
    ir_builder regions[IR_MAX_REGIONS] = {{old->regions[0]}, {old->regions[1]}};
    ir_attrs attrs = {ir_attr_count(old->op), old->attrs};
    old->regions[0] = old->regions[1] = NULL;
    if (old->op == &ir_op_loop)
        return ir_build_loop(b, inserted(arena, ir_args(arena, old), old->arg_count, before),
                             regions, attrs);
    for (int i = 0; i < before.count; i++)
        IR_PUSH(b->graph->arena, old->declared, before.items[i]->type);
    return ir_build_if(b, ir_arg(old, 0), regions, old->declared, attrs);
}

static qcc_status thread_node(ir_arena *arena, ir_node *n, const ir_table *written)
{
    attribute_list state = {0};
    RT_TRY(list_state(arena, n, written, &state));
    if (!state.count)
        return QCC_OK;
    ir_builder b = ir_builder_before(n);
    ir_value **before = IR_ARRAY(arena, ir_value *, state.count);
    for (int i = 0; i < state.count; i++)
        before[i] = read_attribute(&b, state.items[i]);
    RT_TRY(b.status);
    int position = n->op == &ir_op_loop ? ir_carried_count(n) : n->results.count;
    ir_open_regions(n);
    for (int i = 0; i < ir_region_count(n); i++)
        RT_TRY(thread_region(arena, n->regions[i], state, before, position, written));
    const ir_node *threaded = rebuild(&b, arena, n, (ir_values){state.count, before});
    for (int i = 0; threaded && i < state.count; i++)
        write_attribute(&b, state.items[i], ir_result(threaded, position + i));
    RT_TRY(b.status);
    for (int i = 0; i < n->results.count; i++)
        ir_replace_uses(ir_result(n, i), ir_result(threaded, i < position ? i : i + state.count));
    ir_remove_node(n);
    return QCC_OK;
}

static qcc_status thread_all(ir_arena *arena, ir_graph *graph, const ir_table *written)
{
    IR_EACH_NODE (n, graph)
        if (n->regions[0])
            RT_TRY(thread_node(arena, n, written));
    return forward_all(arena, graph);
}

static qcc_status run(pass_context *pc)
{
    ir_table written = {pc->arena};
    IR_EACH_NESTED_NODE (n, pc->method->graph)
        if (n->op == &ir_op_set_attr)
            *ir_pointer_place(&written, ir_attribute_of(n)) = n;
    return thread_all(pc->arena, pc->method->graph, &written);
}

const pass pass_forward_stores = {
    .name = "forward-stores",
    .doc =
        "Leaves at most one read and then one write of each attribute, and no write in a branch or "
        "a loop, so that a run can make all its writes at its end, or none if it fails.",
    .whole_method = true,
    .run = run,
};
