#include "ir/interpreter/interpret.h"

#include "ir/builder.h"
#include "ir/infer.h"
#include "ir/interpreter/formulas.h"
#include "ir/ops/custom.h"
#include "ir/view.h"
#include "runtime/context.h"

#include <inttypes.h>

int64_t ir_evaluate_dim(const ir_evaluation *e, ir_dim dim)
{
    return ir_dim_substitute(ir_ctx(e->node), dim, e->bindings)->constant;
}

rt_tensor *ir_new_result(ir_evaluation *e, int index)
{
    const ir_type *type = ir_result(e->node, index)->type;
    int64_t dims[QCC_MAX_RANK];
    for (int i = 0; i < type->shape.rank; i++)
        dims[i] = ir_evaluate_dim(e, type->shape.dims[i]);
    e->results[index] = ir_tensor_new(e->arena, type->dtype, type->shape.rank, dims);
    return e->results[index];
}

/* ---- One node ---- */

static qcc_status check_guard(const ir_evaluation *e, const ir_guard *guard)
{
    int64_t a = ir_evaluate_dim(e, guard->a), b = ir_evaluate_dim(e, guard->b);
    if (rt_relation_holds(guard->relation, a, b))
        return QCC_OK;
    return ir_bad_data(e, "expected %s to %s %" PRId64 ", found %" PRId64, guard->subject,
                       rt_relation_text(guard->relation), b, a);
}

qcc_status ir_check_result_size(const ir_evaluation *e, int index)
{
    const ir_type *type =
        ir_type_substitute(ir_ctx(e->node), ir_result(e->node, index)->type, e->bindings);
    int64_t dims[QCC_MAX_RANK];
    for (int i = 0; i < type->shape.rank; i++)
        dims[i] = ir_dim_is_const(type->shape.dims[i]) ? type->shape.dims[i]->constant : -1;
    if (rt_element_count(type->shape.rank, dims) >= 0)
        return QCC_OK;
    return ir_bad_data(e, "expected a result of 0 to 2^40 elements, but it would be %s",
                       ir_type_text(ir_ctx(e->node), type));
}

static qcc_status evaluate_expansion(ir_evaluation *e)
{
    const ir_node *n = e->node;
    ir_builder b = {ir_graph_new(ir_ctx(n), e->arena), .loc = n->loc, .name = n->name};
    for (int i = 0; i < n->arg_count; i++)
        ir_add_param(b.graph, ir_arg(n, i)->type, ir_arg(n, i)->name);
    ir_value *results[IR_MAX_EXPANDED_RESULTS] = {0};
    ir_build_expansion(&b, n, IR_VALUES(b.graph->params), results);
    ir_return(&b, (ir_values){n->results.count, results});
    RT_TRY(b.status);
    return ir_evaluate_graph(e, b.graph);
}

static qcc_status evaluate(ir_evaluation *e)
{
    const ir_node *n = e->node;
    for (int i = 0; i < n->guards.count; i++)
        RT_TRY(check_guard(e, &n->guards.items[i]));
    for (int i = 0; i < n->results.count && !ir_binds(n)->count; i++)
        RT_TRY(ir_check_result_size(e, i));
    const ir_host_runner *runner = ir_ctx(n)->host_runner;
    if (runner && ir_is_on_host(n))
        return runner->run(runner, e, n->op->eval);
    if (ir_expands(n))
        return evaluate_expansion(e);
    if (n->op->eval)
        return n->op->eval(e);
    if (n->op->formula)
        return ir_evaluate_formula(e);
    ir_view view = ir_dense_view(ir_ctx(n), ir_arg_shape(n, 0));
    n->op->view(n, &view);
    e->results[0] = ir_read_view(e, e->args[0], &view);
    return QCC_OK;
}

/* ---- A graph ---- */

typedef struct frame {
    ir_arena *arena;
    ir_table *bindings;
    rt_tensor ***holders; /* By value. */
    int *uses_left;
} frame;

static void define(frame *f, const ir_value *value, rt_tensor *tensor)
{
    IR_EACH_USE (use, value)
        f->uses_left[value->id]++;
    f->holders[value->id] = ir_tensor_holder(f->arena);
    rt_tensor_assign(f->holders[value->id], value->uses ? tensor : NULL);
}

static qcc_status run_node(frame *f, const ir_node *n)
{
    RT_TRY(rt_check_cancelled(ir_ctx(n)->stop, ir_ctx(n)->error));
    ir_arena *arena = ir_arena_new(f->arena);
    rt_tensor **args = IR_ARRAY(arena, rt_tensor *, rt_max(n->arg_count, IR_MAX_OPERANDS));
    for (int i = 0; i < n->arg_count; i++)
        args[i] = *f->holders[ir_arg(n, i)->id];
    ir_evaluation e = {n, args, IR_ARRAY(arena, rt_tensor *, n->results.count), arena, f->bindings};
    ir_watcher *watcher = ir_ctx(n)->watcher;
    RT_TRY(watcher ? watcher->evaluate(watcher, &e, evaluate) : evaluate(&e));
    for (int i = 0; i < n->results.count; i++)
        define(f, ir_result(n, i), e.results[i]);
    for (int i = 0; i < n->arg_count; i++)
        if (--f->uses_left[ir_arg(n, i)->id] == 0)
            rt_tensor_assign(f->holders[ir_arg(n, i)->id], NULL);
    ir_arena_free(arena);
    return QCC_OK;
}

qcc_status ir_evaluate_graph(ir_evaluation *e, const ir_graph *graph)
{
    frame f = {e->arena, e->bindings, IR_ARRAY(e->arena, rt_tensor **, graph->value_count)};
    f.uses_left = IR_ARRAY(e->arena, int, graph->value_count);
    for (int i = 0; i < graph->params.count; i++)
        define(&f, graph->params.items[i], e->args[i]);
    for (const ir_node *n = graph->first; n != graph->last; n = n->next)
        RT_TRY(run_node(&f, n));
    for (int i = 0; i < graph->last->arg_count; i++)
        e->results[i] = *f.holders[ir_arg(graph->last, i)->id];
    return QCC_OK;
}

/* Hands the results to `arena`, and frees all else that the evaluation made. */
static qcc_status conclude(ir_evaluation *e, qcc_status status, int count, ir_arena *arena)
{
    for (int i = 0; status == QCC_OK && i < count; i++)
        rt_tensor_assign(ir_tensor_holder(arena), e->results[i]);
    ir_arena_free(e->arena);
    return status;
}

qcc_status ir_evaluate(const ir_node *n, rt_tensor *const *args, ir_arena *arena,
                       rt_tensor **results)
{
    ir_table none = {0};
    ir_evaluation e = {n, NULL, results, ir_arena_new(arena), &none};
    rt_tensor **padded = IR_ARRAY(e.arena, rt_tensor *, rt_max(n->arg_count, IR_MAX_OPERANDS));
    for (int i = 0; i < n->arg_count; i++)
        padded[i] = args[i];
    e.args = padded;
    return conclude(&e, evaluate(&e), n->results.count, arena);
}

/* Drops the axes that a method's `return` hides. */
static void hide_axes(ir_evaluation *e)
{
    const ir_attr *hidden = ir_attr_of(e->node, "hidden");
    for (int i = 0; i < hidden->count; i++) {
        qcc_array array = rt_tensor_array(e->results[i], NULL);
        rt_hide_axes(&array, ir_evaluate_dim(e, hidden->dims[i]));
        rt_tensor **holder = ir_tensor_holder(e->arena);
        *holder = rt_tensor_alias(e->results[i], array.rank, array.shape);
        e->results[i] = ir_require(e->arena, *holder);
    }
}

qcc_status ir_interpret(const ir_method *method, rt_tensor *const *args, ir_arena *arena,
                        rt_tensor **results)
{
    const ir_graph *graph = method->graph;
    ir_arena *scratch = ir_arena_new(arena);
    ir_table bindings = {scratch};
    rt_tensor **all = IR_ARRAY(scratch, rt_tensor *, graph->params.count);
    for (int i = 1; i < graph->params.count; i++) {
        all[i] = args[i - 1];
        ir_shape shape = ir_static_shape(graph->ctx, all[i]->rank, all[i]->dims);
        ir_bind_symbols(&bindings, ir_shape_of(graph->params.items[i]), &shape);
    }
    ir_evaluation e = {graph->last, all, results, scratch, &bindings};
    qcc_status status = ir_evaluate_graph(&e, graph);
    if (status == QCC_OK)
        hide_axes(&e);
    return conclude(&e, status, graph->last->arg_count, arena);
}
