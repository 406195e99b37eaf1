/* One sweep in program order. A group is open until a node outside it uses one of its values; until
 * then it can move down to any later node, so joining or merging open groups never makes a cycle.
 */
#include "ir/infer.h"
#include "ir/ops/attention.h"
#include "passes/lower/group.h"
#include "passes/pass.h"

/* Bounds the time that LLVM spends on one kernel. */
enum { MOST_NODES = 64 };

typedef struct group {
    ir_shape domain; /* Of its elementwise work. */
    bool closed, reduces;
    const ir_node *contraction; /* The latest. */
    int contractions;           /* An `attend` counts as two. */
    int segment_start; /* The position of the latest contraction; earlier values are out of reach.
                        */
    IR_LIST(ir_node *) nodes;
    int listed;
} group;

typedef struct fuser {
    ir_arena *arena;
    group **groups; /* By node. */
    int *positions; /* By node. */
} fuser;

static group *group_of(const fuser *f, const ir_value *value)
{
    return value->node ? f->groups[value->node->id] : NULL;
}

static bool is_reduction(const ir_node *n)
{
    return n->op == &ir_op_reduce_rows;
}

static const ir_shape *domain_of(const ir_node *n)
{
    return ir_shape_of(is_reduction(n) ? ir_arg(n, 0) : ir_result(n, 0));
}

/* Whether the shapes differ at most in the last axis. */
static bool same_rows(const ir_shape *a, const ir_shape *b)
{
    if (a->rank != b->rank || a->rank == 0)
        return false;
    ir_shape widened = *a;
    widened.dims[a->rank - 1] = b->dims[b->rank - 1];
    return ir_same_shape(&widened, b);
}

static bool may_become_attention(const group *g)
{
    return g->contractions == 1 && g->contraction->op == &ir_op_matmul;
}

/* Of the contractions' kernels, only these two hold whole rows. */
static bool can_reduce(const group *g)
{
    return !g->contraction || may_become_attention(g) || g->contraction->op == &ir_op_hadamard;
}

/* A square on its way to a norm is cheaper in the norm's pass over the row. */
static bool starts_row_pass(const ir_node *n)
{
    if (n->op != &ir_op_mul || ir_arg(n, 0) != ir_arg(n, 1))
        return false;
    IR_EACH_USE (use, ir_result(n, 0))
        if (is_reduction(use->user))
            return true;
    return false;
}

/* The second product of attention takes its left operand from the kernel's own block of rows. */
static bool continues_attention(const fuser *f, const group *g, const ir_node *n)
{
    return n->op == &ir_op_matmul && may_become_attention(g) && g->reduces &&
           group_of(f, ir_arg(n, 0)) == g && group_of(f, ir_arg(n, 1)) != g &&
           ir_same_shape(ir_arg_shape(n, 0), &g->domain) && same_rows(domain_of(n), &g->domain);
}

static bool reads_in_place(const fuser *f, const group *g, const ir_node *n)
{
    for (int i = 0; i < n->arg_count; i++)
        if (group_of(f, ir_arg(n, i)) == g &&
            (n->op->operands[i].flags & IR_INDEXED ||
             f->positions[ir_arg(n, i)->node->id] < g->segment_start))
            return false;
    return true;
}

static bool can_join(const fuser *f, const group *g, const ir_node *n)
{
    if (!g || g->closed || g->nodes.count >= MOST_NODES)
        return false;
    if (!n->op->formula)
        return continues_attention(f, g, n);
    if (!reads_in_place(f, g, n) || (!can_reduce(g) && (is_reduction(n) || starts_row_pass(n))))
        return false;
    const ir_shape *shape = domain_of(n);
    bool one_for_each_row = g->reduces && !is_reduction(n) && same_rows(shape, &g->domain) &&
                            ir_dim_is(shape->dims[shape->rank - 1], 1);
    return one_for_each_row || ir_same_shape(shape, &g->domain);
}

static bool can_absorb(const group *g, const group *other)
{
    return other != g && !other->contraction && (!other->reduces || can_reduce(g)) &&
           g->contractions < 2 && ir_same_shape(&g->domain, &other->domain) &&
           g->nodes.count + other->nodes.count < MOST_NODES;
}

static void add(fuser *f, group *g, ir_node *n)
{
    IR_PUSH(f->arena, g->nodes, n);
    f->groups[n->id] = g;
    g->reduces |= is_reduction(n);
}

/* A contraction's group comes first, and of two the later, whose values are still in cache. */
static int priority(const fuser *f, const group *g)
{
    return g->contraction ? f->positions[g->contraction->id] : -1;
}

/* Codes are decoded in their user's kernel, so that it is the codes that are stored. */
static bool is_decoded_elsewhere(const fuser *f, const group *g, const ir_node *n)
{
    const ir_node *user = n->op == &ir_op_decode ? ir_only_user(ir_result(n, 0)) : NULL;
    for (int i = 0; user && i < user->arg_count; i++) {
        const ir_node *decode = ir_producer(ir_arg(user, i), &ir_op_decode);
        const group *other = group_of(f, decode ? ir_arg(decode, 0) : ir_arg(user, i));
        if (other && priority(f, other) > priority(f, g))
            return true;
    }
    return false;
}

/* Whether the group does nothing but make the bias of an `attend`, which then asks for only the
 * parts that it needs. */
static bool only_makes_bias(const fuser *f, const group *g, const ir_node *attend)
{
    if (!g || g->closed || g->nodes.count >= MOST_NODES)
        return false;
    for (int i = 0; i < g->nodes.count; i++) {
        if (!ir_has(g->nodes.items[i], IR_ELEMENTWISE) || g->nodes.items[i]->results.count != 1)
            return false;
        IR_EACH_USE (use, ir_result(g->nodes.items[i], 0))
            if (f->groups[use->user->id] != g && use != &attend->args[IR_BIAS])
                return false;
    }
    return true;
}

static group *choose_group(const fuser *f, const ir_node *n)
{
    if (n->op == &ir_op_attend) {
        group *g = ir_arg(n, IR_BIAS) ? group_of(f, ir_arg(n, IR_BIAS)) : NULL;
        return only_makes_bias(f, g, n) ? g : NULL;
    }
    group *best = NULL;
    for (int i = 0; i < n->arg_count; i++) {
        group *g = group_of(f, ir_arg(n, i));
        if (can_join(f, g, n) && !is_decoded_elsewhere(f, g, n) &&
            (!best || priority(f, g) > priority(f, best)))
            best = g;
    }
    return best;
}

static void place(fuser *f, ir_node *n)
{
    group *g = choose_group(f, n);
    for (int i = 0; g && n->op->formula && i < n->arg_count; i++) {
        group *other = group_of(f, ir_arg(n, i));
        if (can_join(f, other, n) && can_absorb(g, other))
            for (int j = 0; j < other->nodes.count; j++)
                add(f, g, other->nodes.items[j]);
    }
    if (!g) {
        g = IR_NEW(f->arena, group);
        *g = (group){*domain_of(n), .closed = n->op->routine};
    }
    add(f, g, n);
    if (ir_has(n, IR_CONTRACTION)) {
        g->domain = *domain_of(n);
        g->reduces = false;
        g->contraction = n;
        g->contractions += n->op == &ir_op_attend ? 2 : 1;
        g->segment_start = g->contractions > 1 ? f->positions[n->id] : 0;
    }
}

static void close_operand_groups(const fuser *f, const ir_node *n)
{
    for (int i = 0; i < n->arg_count; i++) {
        group *g = group_of(f, ir_arg(n, i));
        if (g && g != f->groups[n->id])
            g->closed = true;
    }
}

static qcc_status run_fuse(pass_context *pc)
{
    ir_graph *graph = pc->method->graph;
    ir_remove_dead_nodes(graph);
    fuser f = {pc->arena, IR_ARRAY(pc->arena, group *, graph->node_count)};
    f.positions = IR_ARRAY(pc->arena, int, graph->node_count);
    IR_LIST(ir_node *) members = {0};
    IR_EACH_NODE (n, graph) {
        f.positions[n->id] = members.count;
        if (pass_needs_kernel(n)) {
            place(&f, n);
            IR_PUSH(pc->arena, members, n);
        }
        close_operand_groups(&f, n);
    }
    /* Merging has left each group's list out of order: fill it again, and outline it when full. */
    for (int i = 0; i < members.count; i++) {
        ir_node *n = members.items[i];
        group *g = f.groups[n->id];
        g->nodes.items[g->listed++] = n;
        if (g->listed == g->nodes.count)
            RT_TRY(pass_group(g->nodes.items, g->nodes.count));
    }
    return QCC_OK;
}

const pass pass_fuse = {
    .name = "fuse",
    .doc =
        "Gathers nodes into `fused` groups, each one kernel: elementwise ops with row reductions; "
        "a contraction with its epilogue; an `attend` with its bias too; or float attention, from "
        "one matmul through the next.",
    .run = run_fuse,
};

static qcc_status run_isolate(pass_context *pc)
{
    ir_remove_dead_nodes(pc->method->graph);
    IR_EACH_NODE (n, pc->method->graph)
        if (pass_needs_kernel(n))
            RT_TRY(pass_group(&n, 1));
    return QCC_OK;
}

const pass pass_isolate = {
    .name = "isolate",
    .doc = "Makes each node a group of its own. It stands in for `fuse` at -O0.",
    .run = run_isolate,
};
