/* The plan's sizes, ports and guards. */
#include "codegen/plan/planner.h"
#include "ir/infer.h"

static rt_size add_size(cg_planner *p, ir_dim dim, rt_size_rule rule)
{
    rt_size index = p->plan->sizes.count;
    IR_PUSH(p->keep, p->plan->sizes, rule);
    *ir_pointer_place(&p->sizes, dim) = ir_copy(p->scratch, &index, 1, sizeof index);
    return index;
}

rt_size cg_size(cg_planner *p, ir_dim dim)
{
    const rt_size *known = ir_pointer_find(&p->sizes, dim);
    if (known)
        return *known;
    p->overflows |= dim->overflows;
    if (dim->op == RT_SIZE_CONSTANT)
        return add_size(p, dim, (rt_size_rule){RT_SIZE_CONSTANT, dim->constant});
    rt_size a = cg_size(p, dim->a), b = cg_size(p, dim->b);
    return add_size(p, dim, (rt_size_rule){dim->op, a, b});
}

rt_size cg_combine_sizes(cg_planner *p, rt_size_op op, rt_size a, rt_size b)
{
    IR_PUSH(p->keep, p->plan->sizes, (rt_size_rule){op, a, b});
    return p->plan->sizes.count - 1;
}

void cg_pass_size(cg_planner *p, ir_dim dim)
{
    rt_word_rule rule = {-1, cg_size(p, dim)};
    IR_PUSH(p->keep, p->plan->words, rule);
}

void cg_pass_number(cg_planner *p, int64_t number)
{
    cg_pass_size(p, ir_dim_const(p->ctx, number));
}

static void bind_symbols(cg_planner *p, int input, const ir_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis]->op == RT_SIZE_SYMBOL &&
            !ir_pointer_find(&p->sizes, shape->dims[axis]))
            add_size(p, shape->dims[axis], (rt_size_rule){RT_SIZE_SYMBOL, input, axis});
}

static qcc_status make_port(cg_planner *p, const char *name, const ir_type *type, rt_port *port)
{
    const char *text = ir_type_text(p->ctx, type);
    if (type->kind != IR_TENSOR)
        return ir_fail(p->ctx, QCC_UNSUPPORTED, p->method->loc,
                       "expected an entry method to take and return tensors, but %%%s is %s", name,
                       text);
    *port = (rt_port){ir_strdup(p->keep, name), type->dtype, type->shape.rank};
    port->type = ir_strdup(p->keep, text);
    for (int axis = 0; axis < port->rank; axis++)
        port->dims[axis] = cg_size(p, type->shape.dims[axis]);
    return QCC_OK;
}

qcc_status cg_begin_plan(cg_planner *p, const ir_method *method, ir_arena *keep, ir_arena *scratch,
                         rt_plan *plan)
{
    const ir_graph *graph = method->graph;
    *p = (cg_planner){graph->ctx, method, plan, keep, scratch};
    p->sizes = p->guards = p->slots = (ir_table){scratch};
    *plan = (rt_plan){ir_strdup(keep, method->loc.file)};
    rt_port port;
    for (int i = 1; i < graph->params.count; i++)
        bind_symbols(p, i - 1, ir_shape_of(graph->params.items[i]));
    for (int i = 1; i < graph->params.count; i++) {
        RT_TRY(make_port(p, graph->params.items[i]->name, graph->params.items[i]->type, &port));
        IR_PUSH(keep, plan->inputs, port);
    }
    for (int i = 0; i < graph->last->arg_count; i++) {
        RT_TRY(
            make_port(p, ir_result_name(scratch, method, i), ir_arg(graph->last, i)->type, &port));
        IR_PUSH(keep, plan->outputs, port);
    }
    return QCC_OK;
}

rt_check cg_blame(cg_planner *p, const ir_node *n, const char *message)
{
    return (rt_check){ir_loc_text(p->keep, n->loc), ir_node_title(p->keep, n), message};
}

static void add_guard(cg_planner *p, const ir_node *n, const ir_guard *guard)
{
    const int key[] = {cg_size(p, guard->a), cg_size(p, guard->b), (int)guard->relation};
    void **seen = ir_table_place(&p->guards, key, sizeof key);
    if (*seen)
        return;
    *seen = p;
    rt_guard rule = {key[0], key[1], guard->relation,
                     cg_blame(p, n, ir_strdup(p->keep, guard->subject))};
    IR_PUSH(p->keep, p->plan->guards, rule);
}

void cg_limit_size(cg_planner *p, const ir_node *n, const char *subject, ir_dim size, int64_t most)
{
    ir_guard guard = {
        .a = size, .b = ir_dim_const(p->ctx, most), .relation = RT_AT_MOST, .subject = subject};
    if (size->high > most)
        add_guard(p, n, &guard);
}

static void add_guards(cg_planner *p, const ir_node *n)
{
    for (int i = 0; i < n->guards.count; i++)
        add_guard(p, n, &n->guards.items[i]);
}

void cg_plan_guards(cg_planner *p, const ir_graph *graph)
{
    for (int i = 0; i < graph->expanded.count; i++)
        add_guards(p, graph->expanded.items[i]);
    IR_EACH_NODE (n, graph) {
        add_guards(p, n);
        /* Working out a size is enough to notice that it overflows. */
        for (int i = 0; i < n->results.count; i++)
            cg_size(p, ir_type_bytes(p->ctx, ir_result(n, i)->type));
        if (n->body)
            cg_plan_guards(p, n->body);
    }
}
