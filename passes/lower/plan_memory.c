/* Sizes are not known until a run, so the plan shares whole buffers, not offsets: a buffer is as
 * large as the largest value that it ever holds. */
#include "ir/placement.h"
#include "passes/pass.h"

/* How many free buffers to consider for a value, which keeps planning linear. */
enum { SEARCH_DEPTH = 16 };

typedef struct buffer {
    int64_t number;
    ir_dim bytes;
} buffer;

typedef struct planner {
    ir_context *ctx;
    ir_arena *arena;
    ir_placement placement;
    const ir_node **last_users; /* By root. */
    buffer **buffers;           /* By root. */
    IR_LIST(buffer *) free;     /* The most recently used is last, and warmest. */
    int64_t count;
} planner;

/* The root of the value's memory, if that is scratch; else NULL. */
static const ir_value *scratch_root(const planner *p, const ir_value *value)
{
    const ir_value *root = p->placement.places[value->id].root;
    return ir_is_computed(root) && !p->placement.places[root->id].exit ? root : NULL;
}

/* The warmest free buffer that is sure to be large enough; else the warmest, which will grow. */
static buffer *take_buffer(planner *p, ir_dim bytes)
{
    if (!p->free.count)
        return ir_copy(p->arena, &(buffer){p->count++, bytes}, 1, sizeof(buffer));
    int chosen = p->free.count - 1;
    for (int i = chosen; i >= 0 && i > p->free.count - SEARCH_DEPTH; i--)
        if (ir_dim_compare(p->ctx, bytes, RT_AT_MOST, p->free.items[i]->bytes) == IR_ALWAYS) {
            chosen = i;
            break;
        }
    buffer *taken = p->free.items[chosen];
    for (p->free.count--; chosen < p->free.count; chosen++)
        p->free.items[chosen] = p->free.items[chosen + 1];
    if (ir_dim_compare(p->ctx, bytes, RT_AT_MOST, taken->bytes) != IR_ALWAYS)
        taken->bytes = bytes;
    return taken;
}

static void assign_buffers(planner *p, ir_node *n)
{
    int64_t *numbers = IR_ARRAY(n->graph->arena, int64_t, n->results.count);
    for (int i = 0; i < n->results.count; i++) {
        const ir_value *root = scratch_root(p, ir_result(n, i));
        if (root && !p->buffers[root->id])
            p->buffers[root->id] = take_buffer(p, ir_type_bytes(p->ctx, root->type));
        numbers[i] = root ? p->buffers[root->id]->number : -1;
    }
    ir_attr *attr = &n->attrs[ir_attr_index(n->op, "buffers")];
    attr->count = n->results.count;
    attr->ints = numbers;
}

static void release_buffers(planner *p, const ir_node *n)
{
    for (int i = 0; i < n->arg_count + n->results.count; i++) {
        const ir_value *root = scratch_root(p, ir_touched(n, i));
        if (root && p->buffers[root->id] && p->last_users[root->id] == n) {
            IR_PUSH(p->arena, p->free, p->buffers[root->id]);
            p->last_users[root->id] = NULL;
        }
    }
}

/* Whether a node reads or writes elements; a view only describes them. */
static bool touches_memory(const ir_node *n)
{
    return ir_is_step(n) || ir_has(n, IR_BINDS) || n->op == &ir_op_return;
}

static qcc_status run(pass_context *pc)
{
    RT_TRY(pass_insert_copies.run(pc));
    const ir_graph *graph = pc->method->graph;
    planner p = {pc->ctx, pc->arena, ir_place_values(graph, pc->arena)};
    p.last_users = IR_ARRAY(pc->arena, const ir_node *, graph->value_count);
    p.buffers = IR_ARRAY(pc->arena, buffer *, graph->value_count);
    IR_EACH_NODE (n, graph)
        for (int i = 0; touches_memory(n) && i < n->arg_count + n->results.count; i++)
            p.last_users[p.placement.places[ir_touched(n, i)->id].root->id] = n;
    IR_EACH_NODE (n, graph) {
        if (n->op == &ir_op_fused)
            assign_buffers(&p, n);
        release_buffers(&p, n);
    }
    return QCC_OK;
}

const pass pass_plan_memory = {
    .name = "plan-memory",
    .doc = "Runs `insert-copies`, then gives each kernel's results a scratch buffer, reusing those "
           "whose values are dead.",
    .run = run,
};
