/* The plan's sizes and guards. Each is made once, in the first block that needs it, and serves the
 * later ones until its region ends. */
#include "codegen/plan/planner.h"

typedef struct known {
    int index;
    const cg_lifetime *lifetime;
} known;

static bool still_holds(const known *k)
{
    return k && !k->lifetime->has_ended;
}

static known *remember(const cg_planner *p, int index)
{
    return ir_copy(p->scratch, &(known){index, p->frame.lifetime}, 1, sizeof(known));
}

/* ---- Sizes ---- */

static rt_size add_size(cg_planner *p, ir_dim dim, rt_size_rule rule)
{
    *ir_pointer_place(&p->sizes, dim) = remember(p, p->plan->sizes.count);
    IR_PUSH(p->keep, p->plan->sizes, rule);
    return p->plan->sizes.count - 1;
}

rt_size cg_size(cg_planner *p, ir_dim dim)
{
    const known *size = ir_pointer_find(&p->sizes, dim);
    if (still_holds(size))
        return size->index;
    p->overflows |= dim->overflows;
    if (dim->op == RT_SIZE_CONSTANT)
        return add_size(p, dim, (rt_size_rule){.a = dim->constant, .op = RT_SIZE_CONSTANT});
    rt_size a = cg_size(p, dim->a), b = cg_size(p, dim->b);
    return add_size(p, dim, (rt_size_rule){.a = a, .b = b, .op = dim->op});
}

rt_size cg_fixed_size(cg_planner *p, int64_t number)
{
    return cg_size(p, ir_dim_const(p->ctx, number));
}

rt_size cg_combine_sizes(cg_planner *p, rt_size_op op, rt_size a, rt_size b)
{
    IR_PUSH(p->keep, p->plan->sizes, (rt_size_rule){.a = a, .b = b, .op = op});
    return p->plan->sizes.count - 1;
}

void cg_define_symbol(cg_planner *p, ir_dim symbol, int input, int axis)
{
    add_size(p, symbol, (rt_size_rule){.a = input, .b = axis, .op = RT_SIZE_SYMBOL});
}

bool cg_is_known(const cg_planner *p, ir_dim dim)
{
    return !ir_dim_unbound_symbol(dim, &p->sizes);
}

/* ---- Guards ---- */

typedef struct demand {
    const ir_node *node;
    const ir_guard *guard;
} demand;

typedef IR_LIST(demand) demands;

static void add_guard(cg_planner *p, const ir_node *n, const ir_guard *guard)
{
    rt_guard rule = {.a = cg_size(p, guard->a), .relation = guard->relation};
    rule.b = cg_size(p, guard->b);
    void **seen = ir_table_place(&p->guards, &rule, sizeof rule);
    if (still_holds(*seen))
        return;
    *seen = remember(p, p->plan->guards.count);
    rule.blame = cg_blame(p, n, guard->subject);
    IR_PUSH(p->keep, p->plan->guards, rule);
}

static void add_or_put_off(cg_planner *p, demand d)
{
    ir_dim unbound = ir_dim_unbound_symbol(d.guard->a, &p->sizes);
    unbound = unbound ? unbound : ir_dim_unbound_symbol(d.guard->b, &p->sizes);
    if (!unbound) {
        add_guard(p, d.node, d.guard);
        return;
    }
    void **waiting = ir_pointer_place(&p->frame.waiting, unbound);
    demands *list = *waiting = *waiting ? *waiting : IR_NEW(p->scratch, demands);
    IR_PUSH(p->scratch, *list, d);
}

static void add_guards(cg_planner *p, const ir_node *n)
{
    for (int i = 0; i < n->guards.count; i++)
        add_or_put_off(p, (demand){n, &n->guards.items[i]});
}

void cg_plan_guards(cg_planner *p, const ir_graph *graph)
{
    for (int i = 0; i < graph->expanded.count; i++)
        add_guards(p, graph->expanded.items[i]);
    IR_EACH_NODE (n, graph) {
        add_guards(p, n);
        if (n->body)
            cg_plan_guards(p, n->body);
    }
}

void cg_plan_guards_after(cg_planner *p, const ir_node *binder)
{
    for (int i = 0; i < ir_binds(binder)->count; i++) {
        const demands *list = ir_pointer_find(&p->frame.waiting, ir_binds(binder)->dims[i]);
        for (int j = 0; list && j < list->count; j++)
            add_or_put_off(p, list->items[j]);
    }
}

void cg_limit_size(cg_planner *p, const ir_node *n, const char *subject, ir_dim size, int64_t most)
{
    ir_guard guard = {
        .a = size, .b = ir_dim_const(p->ctx, most), .relation = RT_AT_MOST, .subject = subject};
    if (size->high > most)
        add_guard(p, n, &guard);
}
