/* A model grows by steps. Each is run on the examples as soon as it is built, and is taken back if
 * it fails. */
#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "ir/verify.h"
#include "passes/check.h"
#include "tests/random/generator/maker.h"

#include <math.h>

enum { MOST_STEPS = 9, MOST_RESULTS = 4, MOST_TRIES = 200, MOST_DEPTH = 2 };
enum { LARGEST_EXAMPLE = 4000, LARGEST_VALUE = 30000, MODERATE = 100000 };

/* How far a maker had come. */
typedef struct mark {
    const ir_node *last;
    int values, params, inputs;
} mark;

/* ---- Taking back ---- */

static mark mark_of(const gen_maker *m)
{
    const ir_graph *graph = m->b->graph;
    return (mark){graph->last, m->values.count, graph->params.count, m->model->inputs.count};
}

static void go_back(gen_maker *m, const mark *to)
{
    ir_graph *graph = m->b->graph;
    while (graph->last != to->last)
        ir_remove_node(graph->last);
    m->values.count = to->values;
    graph->params.count = to->params;
    m->model->inputs.count = m->model->examples.count = to->inputs;
    m->b->status = QCC_OK;
}

/* The inputs' sizes, and the most that the other symbols can be with those. */
static ir_table with_late_sizes(const gen_model *model, const ir_table *sizes)
{
    ir_table all = {test_ctx->arena};
    for (int i = 0; i < GEN_SYMBOLS; i++)
        *ir_pointer_place(&all, gen_symbol(i)) = ir_pointer_find(sizes, gen_symbol(i));
    for (int i = 0; i < model->late_sizes.count; i++) {
        const gen_late_size *late = &model->late_sizes.items[i];
        void *most = (void *)ir_dim_substitute(test_ctx, late->most, &all);
        *ir_pointer_place(&all, late->symbol) = most;
    }
    return all;
}

static int64_t largest_value(const gen_model *model, const ir_table *input_sizes)
{
    const ir_graph *graph = model->forward->graph;
    const ir_table all = with_late_sizes(model, input_sizes), *sizes = &all;
    int64_t largest = 0;
    for (int i = 1; i < graph->params.count; i++)
        largest = rt_max(largest, gen_count(ir_shape_of(graph->params.items[i]), sizes));
    IR_EACH_NESTED_NODE (n, graph)
        for (int i = 0; i < n->results.count; i++)
            largest = rt_max(largest, gen_count(ir_shape_of(ir_result(n, i)), sizes));
    return largest;
}

/* NaN if there is one; 0 for anything but floats. */
static double magnitude(const rt_tensor *tensor)
{
    double largest = 0;
    for (int64_t i = 0; tensor && rt_dtype_is_float(tensor->dtype) && i < tensor->count; i++)
        if (!isnan(largest) && !(fabs(rt_get_real(tensor, i)) <= largest))
            largest = fabs(rt_get_real(tensor, i));
    return largest;
}

/* Whether a node of a method leaves little but the rounding error of its operand. */
static bool cancels(const ir_evaluation *e)
{
    const ir_node *n = e->node;
    const ir_graph *graph = n->graph;
    if (!n->results.count || !graph->params.count ||
        graph->params.items[0]->type->kind != IR_MODULE)
        return false;
    double result = magnitude(e->results[0]);
    bool is_sum = (n->op == &ir_op_add || n->op == &ir_op_sub) && e->results[0]->count;
    return (result > 0 || is_sum) && result < 1e-3 * magnitude(e->args[0]);
}

/* Makes a run fail where a change of rounding could be a large one, in whichever method. */
static qcc_status keep_moderate(ir_watcher *watcher, ir_evaluation *e, ir_evaluator *evaluate)
{
    RT_TRY(evaluate(e));
    for (int i = 0; e->node->name && i < e->node->results.count; i++)
        if (!(magnitude(e->results[i]) < MODERATE))
            return QCC_BAD_DATA;
    return cancels(e) ? QCC_BAD_DATA : QCC_OK;
}

static bool runs(gen_maker *m)
{
    gen_model *model = m->model;
    if (largest_value(model, &model->sizes) > LARGEST_EXAMPLE)
        return false;
    ir_arena *arena = ir_arena_new(test_ctx->arena);
    pass_keep_state(arena, model->module);
    ir_return(m->b, IR_NO_ARGS);
    ir_watcher watcher = {keep_moderate};
    test_ctx->watcher = model->wild ? NULL : &watcher;
    qcc_status status = ir_interpret(model->forward, model->examples.items, arena, NULL);
    test_ctx->watcher = NULL;
    ir_remove_node(m->b->graph->last);
    ir_arena_free(arena);
    return status == QCC_OK;
}

/* Keeps what was built since `start` if it is of use. A callee or a region is run later, as
 * part of a step of @forward. */
static bool keep_if_good(gen_maker *m, const mark *start)
{
    bool good = m->b->status == QCC_OK && m->values.count > start->values && (m->depth || runs(m));
    if (!good)
        go_back(m, start);
    return good;
}

/* ---- Steps that need the module ---- */

static void finish_method(gen_maker *m)
{
    ir_value *results[MOST_RESULTS] = {m->values.items[m->values.count - 1]};
    int count = 1 + test_random(MOST_RESULTS);
    for (int i = 1; i < count; i++) {
        /* What nothing uses would be lost otherwise. */
        results[i] = m->values.items[test_random(m->values.count)];
        for (int k = m->values.count - 2, unused = 0; k >= 0; k--)
            if (m->values.items[k]->node && !m->values.items[k]->uses && ++unused == i)
                results[i] = m->values.items[k];
    }
    ir_return(m->b, (ir_values){count, results});
    ir_remove_dead_nodes(m->b->graph);
}

/* The callee has the caller's symbols, but for other sizes. */
static ir_method *new_callee(gen_maker *caller, const ir_value *x)
{
    ir_module *parent = caller->method->owner;
    const char *name = ir_format(test_ctx->arena, "sub%d", parent->modules.count);
    ir_method *method = ir_add_method(ir_module_new(test_ctx, parent, name), "forward");
    ir_builder b = {method->graph};
    gen_maker m = {caller->model, method, &b, .depth = caller->depth + 1};
    ir_shape shape = *ir_shape_of(x);
    for (int i = 0, symbols = 0; i < shape.rank; i++)
        if (!ir_dim_is_const(shape.dims[i]))
            shape.dims[i] = gen_symbol(GEN_SYMBOLS - 1 - symbols++ % GEN_SYMBOLS);
    gen_offer(&m, ir_add_param(b.graph, ir_tensor_type(test_ctx, x->type->dtype, shape), "x"));
    for (int steps = 1 + test_random(2); steps > 0; steps--)
        gen_step(&m);
    finish_method(&m);
    return method;
}

static bool is_member(const void *member, void *data)
{
    return member == data;
}

/* The callee's symbol could broadcast then, but not the expression that inlining puts for it. */
static bool has_expression_that_is_one(const gen_maker *m, const ir_shape *shape)
{
    for (int i = 0; i < shape->rank; i++) {
        int64_t size = gen_count(&GEN_SHAPE(shape->dims[i]), &m->model->sizes);
        bool may_be_one = size == 1 || size == INT64_MAX; /* The second depends on values. */
        if (!ir_dim_is_const(shape->dims[i]) && !ir_may_broadcast(shape->dims[i]) && may_be_one)
            return true;
    }
    return false;
}

static void add_call(gen_maker *m)
{
    ir_value *x = gen_recent(m, IR_ANY_TENSOR);
    if (has_expression_that_is_one(m, ir_shape_of(x)))
        return;
    const ir_method *callee = new_callee(m, x);
    if (ir_verify_method(callee) != QCC_OK) { /* It uses a symbol that it is not given. */
        ir_remove_members(m->method->owner, is_member, callee->owner);
        return;
    }
    ir_value *module = ir_get_attr(m->b, m->b->graph->params.items[0], callee->owner->name);
    for (int calls = 1 + gen_one_in(4); calls > 0; calls--) {
        const ir_node *n = ir_build_node(m->b, &ir_op_call_method, IR_ARGS(module, x),
                                         IR_ATTRS(IR_MEMBER("forward")));
        for (int i = n ? n->results.count - 1 : -1; i >= 0; i--)
            gen_offer(m, ir_result(n, i));
    }
}

void gen_state(gen_maker *m, ir_value *x)
{
    ir_value *self = m->b->graph->params.items[0];
    ir_module *module = m->method->owner;
    if (!ir_shape_is_static(ir_shape_of(x)))
        return;
    const char *name = ir_format(test_ctx->arena, "state%d", module->attributes.count);
    rt_tensor *initial = gen_sample(&(gen_tensor){x->type->dtype, *ir_shape_of(x)}, NULL, false);
    ir_add_attribute(module, name, ir_type_of_tensor(test_ctx, initial), initial);
    for (int writes = 1 + gen_one_in(3); writes > 0; writes--) {
        ir_value *old = ir_get_attr(m->b, self, name);
        gen_offer(m, old);
        ir_set_attr(m->b, self, name, gen_one_in(2) ? x : IR_BUILD(m->b, add, old, x));
    }
    if (gen_one_in(2))
        gen_offer(m, ir_get_attr(m->b, self, name));
}

/* ---- Choosing steps ---- */

/* One that has any of the traits, or any at all for none. */
static const ir_op *any_op(unsigned traits)
{
    int count = 0;
    while (ir_ops[count])
        count++;
    for (;;) {
        const ir_op *op = ir_ops[test_random(count)];
        if (gen_builds_from_record(op) && (!traits || op->traits & traits))
            return op;
    }
}

/* Passes know a layer by its name. */
static void name_step(gen_maker *m)
{
    m->b->name = ir_format(test_ctx->arena, "step%d", m->model->step_count++);
}

static bool add_op(gen_maker *m, const ir_op *op, int tries)
{
    mark start = mark_of(m);
    name_step(m);
    do
        gen_from_record(m, op);
    while (!keep_if_good(m, &start) && --tries > 0);
    return tries > 0;
}

/* Fusion and layout thrive on arithmetic between views, so those come up most. */
void gen_step(gen_maker *m)
{
    int kind = test_random(100);
    if (kind < 68) {
        const ir_op *arithmetic = GEN_ONE_OF(const ir_op *, &ir_op_add, &ir_op_mul, &ir_op_sub);
        const ir_op *view = GEN_ONE_OF(const ir_op *, &ir_op_permute, &ir_op_reshape, &ir_op_cat);
        const ir_op *ops[] = {arithmetic, view,     any_op(IR_ELEMENTWISE), any_op(IR_MOVES_DATA),
                              any_op(0),  any_op(0)};
        add_op(m, GEN_PICK(ops), MOST_TRIES);
        return;
    }
    mark start = mark_of(m);
    name_step(m);
    for (int tries = 0; tries < 4; tries++) {
        if (kind < 85)
            gen_idiom(m);
        else if (kind < 95 && m->depth < MOST_DEPTH)
            gen_control(m);
        else if (kind < 98 && m->depth < MOST_DEPTH)
            add_call(m);
        else
            gen_state(m, gen_recent(m, IR_ANY_TENSOR));
        if (keep_if_good(m, &start))
            return;
    }
}

/* ---- Models ---- */

/* A guess that failed may have left an input behind. The first stays, for its symbols. */
static void drop_unused_inputs(gen_model *model)
{
    ir_graph *graph = model->forward->graph;
    int kept = 0;
    for (int i = 0; i < model->inputs.count; i++) {
        ir_value *param = graph->params.items[1 + i];
        if (i > 0 && !param->uses && !gen_one_in(20))
            continue;
        model->inputs.items[kept] = model->inputs.items[i];
        model->examples.items[kept] = model->examples.items[i];
        param->index = ++kept;
        graph->params.items[kept] = param;
    }
    model->inputs.count = model->examples.count = kept;
    graph->params.count = 1 + kept;
}

gen_model *gen_new_model(const ir_op *op)
{
    gen_model *model = IR_NEW(test_ctx->arena, gen_model);
    model->module = ir_module_new(test_ctx, NULL, "random");
    model->forward = ir_add_method(model->module, "forward");
    model->wild = gen_one_in(4);
    model->sizes = gen_sizes(6, gen_one_in(12));
    ir_builder b = {model->forward->graph};
    gen_maker m = {model, model->forward, &b, true};

    /* Other inputs' sizes may be expressions, so one must have each symbol alone. */
    ir_shape symbols = GEN_SHAPE(gen_symbol(0), gen_symbol(1), gen_symbol(2));
    while (gen_count(&symbols, &model->sizes) > 500)
        model->sizes = gen_sizes(5, false);
    gen_offer(&m, gen_input(&m, (gen_tensor){QCC_F32, symbols}));
    while (m.values.count < 2) {
        b.status = QCC_OK;
        ir_shape shape = gen_shape(1 + test_random(gen_one_in(20) ? QCC_MAX_RANK : GEN_USUAL_RANK));
        gen_offer(&m, gen_input(&m, (gen_tensor){QCC_F32, shape}));
    }
    if (op && !add_op(&m, op, 10 * MOST_TRIES))
        return NULL;
    for (int steps = op ? 0 : 2 + test_random(MOST_STEPS - 1); steps > 0; steps--)
        gen_step(&m);
    finish_method(&m);
    drop_unused_inputs(model);
    return model;
}

rt_tensor **gen_other_inputs(const gen_model *model, bool may_be_empty, bool wild)
{
    ir_table sizes = model->sizes;
    for (int choices = 8; choices > 0; choices--) {
        ir_table other = gen_sizes(choices, may_be_empty);
        if (largest_value(model, &other) <= LARGEST_VALUE) {
            sizes = other;
            break;
        }
    }
    rt_tensor **inputs = IR_ARRAY(test_ctx->arena, rt_tensor *, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++)
        inputs[i] = gen_sample(&model->inputs.items[i], &sizes, wild);
    return inputs;
}
