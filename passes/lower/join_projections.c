/* Query, key and value in one product. Each alone may be too small to share among threads, and
 * every step makes them wait for each other. */
#include "ir/infer.h"
#include "passes/rewrite.h"

#include <string.h>

enum {
    MOST_JOINED = 4, /* Query, key and value, and one more such as a gate. */
    /* A layer with more weights gains nothing, and copying them would slow start-up. */
    MOST_WEIGHTS = 256 << 10,
};

typedef struct siblings {
    int count;
    ir_node *items[MOST_JOINED];
} siblings;

/* One whose result is only split into heads, and so has no epilogue to lose. */
static bool is_projection(const ir_node *n)
{
    if (n->op != &ir_op_linear_dynamic || !ir_constant_of(ir_arg(n, 1)))
        return false;
    const ir_node *user = ir_only_user(ir_result(n, 0));
    return user && user->op == &ir_op_reshape;
}

static const rt_tensor *part_of(const ir_node *layer, rt_part part)
{
    return ir_constant_of(ir_arg(layer, 1))->parts[part];
}

static siblings siblings_of(ir_node *first)
{
    siblings s = {1, {first}};
    int64_t least = part_of(first, RT_CODES)->count;
    IR_EACH_USE (use, ir_arg(first, 0)) {
        ir_node *n = use->user;
        if (n == first || s.count == MOST_JOINED || !is_projection(n) ||
            !ir_attr_equal(&n->attrs[0], &first->attrs[0]) ||
            !ir_attr_equal(&n->attrs[1], &first->attrs[1]) ||
            part_of(n, RT_CODES)->dims[1] != part_of(first, RT_CODES)->dims[1])
            continue;
        s.items[s.count++] = n;
        least = rt_min(least, part_of(n, RT_CODES)->count);
    }
    return least <= MOST_WEIGHTS ? s : (siblings){0};
}

static rt_tensor *join_part(ir_arena *arena, const siblings *s, rt_part part)
{
    const rt_tensor *first = part_of(s->items[0], part);
    int64_t dims[2] = {0, first->dims[1]};
    for (int i = 0; i < s->count; i++)
        dims[0] += part_of(s->items[i], part)->dims[0];
    rt_tensor *joined = ir_tensor_new(arena, first->dtype, first->rank, dims);
    char *next = joined->data;
    for (int i = 0; i < s->count; i++) {
        const rt_tensor *own = part_of(s->items[i], part);
        memcpy(next, own->data, rt_tensor_bytes(own));
        next += rt_tensor_bytes(own);
        if (own->mapping)
            rt_pages_evict(own->data, rt_tensor_bytes(own));
    }
    return joined;
}

static qcc_status join(const pass_context *pc, const siblings *s)
{
    ir_arena *arena = ir_arena_new(pc->arena);
    ir_builder b = ir_builder_before(s->items[0]);
    ir_value *parts[RT_PART_COUNT];
    for (rt_part part = 0; part < RT_PART_COUNT; part++)
        parts[part] = ir_constant(&b, join_part(arena, s, part));
    ir_arena_free(arena);
    ir_value *packed =
        ir_build(&b, &ir_op_linear_prepack, (ir_values){RT_PART_COUNT, parts}, IR_NO_ATTRS);
    const ir_node *first = s->items[0];
    ir_value *all = ir_build(&b, first->op, IR_ARGS(ir_arg(first, 0), packed),
                             (ir_attrs){ir_attr_count(first->op), first->attrs});
    ir_dim start = ir_dim_const(pc->ctx, 0);
    for (int i = 0; i < s->count; i++) {
        ir_dim size = ir_last_dim(pc->ctx, ir_shape_of(ir_result(s->items[i], 0)));
        ir_value *own = ir_narrow(&b, all, -1, start, size, 1);
        RT_TRY(b.status);
        ir_replace_uses(ir_result(s->items[i], 0), own);
        start = ir_dim_add(pc->ctx, start, size);
    }
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    IR_EACH_NODE (n, pc->method->graph) {
        siblings s = is_projection(n) ? siblings_of(n) : (siblings){0};
        if (s.count > 1)
            RT_TRY(join(pc, &s));
    }
    ir_remove_dead_nodes(pc->method->graph);
    return QCC_OK;
}

const pass pass_join_projections = {
    .name = "join-projections",
    .doc = "Makes one dynamic layer of small ones that read the same input and are then split into "
           "heads, as attention's query, key and value are.",
    .run = run,
};
