/* Branches, loops, and sizes that come from values.
 *
 * A region becomes a subgraph, which reads outer values by their names. If it has checks, it gives
 * one more output, the 1 that says they have passed, and that is a check of the graph around it. */
#include "frontend/onnx/export/rules.h"
#include "ir/region.h"

/* Readers of protocol buffers stop at 100 levels, and each subgraph takes three. */
enum { MOST_DEPTH = 31 };

static const ir_type *scalar_type(const export_draft *d, qcc_dtype dtype)
{
    return ir_tensor_type(d->ctx, dtype, (ir_shape){0});
}

/* ---- Subgraphs ---- */

/* Each output of a subgraph must come from a node of its own in that subgraph. */
static void add_output(export_draft *d, export_port port)
{
    port.edge =
        export_nested(d, "Identity", EXPORT_IN(port.edge), (export_graph *[IR_MAX_REGIONS]){0}, 1);
    IR_PUSH(d->arena, d->graph->outputs, port);
}

/* Makes outputs of what a region returns, from index `first` up to `end`. */
static void add_results(export_call *c, const ir_graph *region, int first, int end)
{
    for (int i = first; i < end; i++) {
        const ir_value *value = ir_arg(region->last, i);
        add_output(c->d, (export_port){export_edge_of(c, value), value->type});
    }
}

static void add_output_for_checks(export_draft *d, export_edge *one)
{
    add_output(d, (export_port){export_guarded(d, one, QCC_F32), scalar_type(d, QCC_F32)});
}

static void require_passed(export_draft *d, export_edge *passed)
{
    IR_PUSH(d->arena, d->graph->checks, (export_check){.passed = passed});
}

/* Writes a region's nodes into the current subgraph, which runs only where `condition` is true. */
static qcc_status write_region(export_call *c, ir_graph *region, export_edge *condition)
{
    export_draft *d = c->d;
    const char *layer = d->layer;
    export_edge *outer = d->graph->outer->is_running;
    d->graph->is_running = outer ? EXPORT(d, "And", outer, condition) : condition;
    RT_TRY(export_nodes(d, c->edges, region));
    d->layer = layer;
    return QCC_OK;
}

/* Gives a value its edge, and binds the node's own symbols in its shape. */
static void define(export_call *c, const ir_value *value, export_edge *edge)
{
    const ir_shape *shape = ir_shape_of(value);
    for (int axis = 0; axis < shape->rank; axis++)
        if (ir_is_bound_by(c->n, shape->dims[axis]))
            export_bind_axis(c->d, shape->dims[axis], edge, axis);
    *ir_pointer_place(c->edges, value) = edge;
    edge->name = value->name;
}

/* ---- if ---- */

static const char *const branch_names[] = {"then_branch", "else_branch"};

static qcc_status write_if(export_call *c)
{
    export_draft *d = c->d;
    const ir_node *n = c->n;
    export_edge *condition = export_edge_of(c, ir_arg(n, 0));
    export_graph *branches[2];
    for (int i = 0; i < 2; i++) {
        branches[i] = export_enter(d, branch_names[i]);
        RT_TRY(write_region(c, n->regions[i], i ? EXPORT(d, "Not", condition) : condition));
        add_results(c, n->regions[i], 0, n->results.count);
        export_leave(d);
    }
    bool has_checks = branches[0]->checks.count || branches[1]->checks.count;
    for (int i = 0; has_checks && i < 2; i++) {
        d->graph = branches[i];
        add_output_for_checks(d, export_scalar(d, QCC_F32, 1));
        export_leave(d);
    }
    export_edge *y =
        export_nested(d, "If", EXPORT_IN(condition), branches, branches[0]->outputs.count);
    for (int i = 0; i < n->results.count; i++)
        define(c, ir_result(n, i), &y[i]);
    if (has_checks)
        require_passed(d, &y[n->results.count]);
    return QCC_OK;
}

/* ---- loop ----
 *
 *     Loop's inputs     turns      condition  carried values  [1]
 *     body's inputs     turn       condition  carried values  [passed]
 *     body's outputs               condition  carried values  [passed]  stacked values
 *     Loop's outputs                          carried values  [passed]  stacks
 */

/* With no other stack to measure, the turns are counted by stacking them. */
static bool stacks_its_turns(const ir_node *loop)
{
    return ir_turns_symbol(loop) && loop->results.count == ir_carried_count(loop);
}

static qcc_status write_body(export_call *c)
{
    export_draft *d = c->d;
    ir_graph *body = c->n->regions[0];
    int carried = ir_carried_count(c->n);
    const ir_value *counter = body->params.items[IR_TURN_PARAM];
    export_port turn = {export_input(d, counter->type, NULL), counter->type};
    export_port goes_on = {.type = scalar_type(d, QCC_BOOL)};
    goes_on.edge = export_input(d, goes_on.type, "condition");
    define(c, counter, turn.edge);
    for (int i = 0; i < carried; i++)
        define(c, ir_param_for(body, i), export_input(d, ir_param_for(body, i)->type, NULL));
    export_edge *has_begun = EXPORT(d, "GreaterOrEqual", turn.edge, export_integer(d, QCC_I64, 0));
    RT_TRY(write_region(c, body, has_begun));

    if (ir_int_attr(c->n, "while"))
        goes_on.edge = export_edge_of(c, ir_arg(body->last, 0));
    add_output(d, goes_on);
    add_results(c, body, 0, carried);
    if (d->graph->checks.count)
        add_output_for_checks(d, export_input(d, scalar_type(d, QCC_F32), "passed"));
    add_results(c, body, carried, c->n->results.count);
    if (stacks_its_turns(c->n))
        add_output(d, turn);
    return QCC_OK;
}

static export_edges loop_inputs(export_call *c, bool has_checks)
{
    export_draft *d = c->d;
    const ir_attr *turns = ir_attr_of(c->n, "turns");
    IR_LIST(export_edge *) inputs = {0};
    export_edge *most = turns->count ? export_size_scalar(d, turns->dims[0]) : NULL;
    export_edge *condition = ir_int_attr(c->n, "while") ? export_edge_of(c, ir_arg(c->n, 0))
                                                        : export_integer(d, QCC_BOOL, true);
    IR_PUSH(d->arena, inputs, most);
    IR_PUSH(d->arena, inputs, condition);
    for (int i = 0; i < ir_carried_count(c->n); i++)
        IR_PUSH(d->arena, inputs, export_edge_of(c, ir_arg(c->n, i)));
    if (has_checks)
        IR_PUSH(d->arena, inputs, export_scalar(d, QCC_F32, 1));
    return (export_edges){inputs.count, inputs.items};
}

/* After no turn at all, a runtime knows only the fixed sizes of what it would have stacked. */
static void define_stack(export_call *c, int index, export_edge *stack)
{
    const ir_value *value = ir_result(c->n, index);
    if (!ir_shape_is_static(ir_arg_shape(c->n->regions[0]->last, index)))
        stack = export_reshape(c->d, stack, ir_shape_of(value));
    *ir_pointer_place(c->edges, value) = stack;
    stack->name = value->name;
}

static qcc_status write_loop(export_call *c)
{
    export_draft *d = c->d;
    const ir_node *n = c->n;
    export_graph *body = export_enter(d, "body");
    RT_TRY(write_body(c));
    export_leave(d);
    int carried = ir_carried_count(n);
    bool has_checks = body->checks.count > 0;
    export_edge *y = export_nested(d, "Loop", loop_inputs(c, has_checks),
                                   (export_graph *[]){body, NULL}, body->outputs.count - 1);
    export_edge *stacks = y + carried + has_checks;
    for (int i = 0; i < carried; i++)
        define(c, ir_result(n, i), &y[i]);
    if (has_checks)
        require_passed(d, &y[carried]);
    if (ir_turns_symbol(n))
        export_bind_axis(d, ir_turns_symbol(n), stacks, 0);
    for (int i = carried; i < n->results.count; i++)
        define_stack(c, i, &stacks[i - carried]);
    return QCC_OK;
}

/* ---- bind_size and fail ---- */

/* A size waits for its checks, so that nothing runs with a wrong one. */
static void bind_element(export_call *c, export_edge *sizes, int index)
{
    export_draft *d = c->d;
    ir_dim symbol = ir_binds(c->n)->dims[index], most = ir_dim_const(d->ctx, RT_MAX_ELEMENTS);
    if (ir_attr_of(c->n, "most")->count)
        most = ir_dim_min(d->ctx, most, ir_attr_of(c->n, "most")->dims[0]);
    export_edge *size = EXPORT(d, "Gather", sizes, export_int(d, index));
    export_edge *above = EXPORT(d, "GreaterOrEqual", size, export_int(d, 0));
    export_edge *below = EXPORT(d, "LessOrEqual", size, export_sizes(d, 1, &most));
    export_require(d, EXPORT(d, "And", above, below),
                   ir_format(d->arena, "expected %s to be from 0 to %s", symbol->name,
                             ir_dim_text(d->ctx, most)));
    export_bind(d, symbol, export_guarded(d, size, QCC_I64));
}

static void write_bind_size(export_call *c)
{
    export_edge *sizes = export_edge_of(c, ir_arg(c->n, 0));
    sizes = EXPORT(c->d, "Reshape", sizes, export_int(c->d, -1));
    for (int i = 0; i < ir_binds(c->n)->count; i++)
        bind_element(c, sizes, i);
}

/* A check that is false by itself would be folded, and fail as the model loads. */
static void write_fail(export_call *c)
{
    export_draft *d = c->d;
    export_edge *running =
        d->graph->is_running ? d->graph->is_running : export_integer(d, QCC_BOOL, true);
    export_edge *idle = EXPORT(d, "Not", running);
    const char *message = ir_attr_of(c->n, "message")->text;
    export_require(d, EXPORT(d, "Unsqueeze", idle, export_int(d, 0)), *message ? message : "fail");
}

static qcc_status check_depth(const ir_node *n)
{
    int depth = 0;
    for (const ir_node *owner = n; owner; owner = owner->graph->owner)
        depth++;
    if (depth <= MOST_DEPTH)
        return QCC_OK;
    ir_node_report(n, "cannot export branches and loops more than %d deep", MOST_DEPTH);
    return QCC_UNSUPPORTED;
}

bool export_is_control(const ir_node *n)
{
    return n->regions[0] || n->op == &ir_op_bind_size || n->op == &ir_op_fail;
}

qcc_status export_control(export_draft *d, ir_table *edges, ir_node *n)
{
    export_call c = {d, edges, n};
    if (n->op == &ir_op_bind_size)
        write_bind_size(&c);
    if (n->op == &ir_op_fail)
        write_fail(&c);
    if (!n->regions[0])
        return QCC_OK;
    RT_TRY(check_depth(n));
    ir_open_regions(n);
    qcc_status status = n->op == &ir_op_if ? write_if(&c) : write_loop(&c);
    ir_close_regions(n);
    return status;
}

/* ---- Outputs whose rank varies ---- */

/* An If that drops an axis of `x` where the size `flag` is 1. */
static export_edge *squeezed_if(export_draft *d, ir_dim flag, export_port x, int axis)
{
    export_edge *size = export_size_scalar(d, flag);
    export_edge *condition = EXPORT(d, "Equal", size, export_integer(d, QCC_I64, 1));
    export_graph *branches[2];
    for (int i = 0; i < 2; i++) {
        branches[i] = export_enter(d, branch_names[i]);
        export_edge *y = i ? x.edge : EXPORT(d, "Squeeze", x.edge, export_int(d, axis));
        add_output(d, (export_port){y, x.type, .rank_varies = true});
        export_leave(d);
    }
    return export_nested(d, "If", EXPORT_IN(condition), branches, 1);
}

/* ONNX requires a rank of a model's output, so that is stated with every axis that may stay. */
export_port export_hiding_axes(export_draft *d, export_port output, ir_dim hidden)
{
    ir_context *ctx = d->ctx;
    ir_shape shape = output.type->shape;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        if (shape.dims[axis]->low > 1)
            continue;
        ir_dim bit = ir_dim_mod(ctx, ir_dim_div(ctx, hidden, ir_dim_const(ctx, 1 << axis)),
                                ir_dim_const(ctx, 2));
        ir_dim flag = ir_dim_mul(ctx, bit, shape.dims[axis]);
        ir_truth goes = ir_dim_compare(ctx, flag, RT_EQUAL, ir_dim_const(ctx, 1));
        if (goes == IR_MAYBE)
            output.edge = squeezed_if(d, flag, output, axis);
        if (goes != IR_ALWAYS)
            continue;
        output.edge = EXPORT(d, "Squeeze", output.edge, export_int(d, axis));
        shape.rank--;
        for (int i = axis; i < shape.rank; i++)
            shape.dims[i] = shape.dims[i + 1];
    }
    return (export_port){output.edge, ir_tensor_type(ctx, output.type->dtype, shape)};
}
