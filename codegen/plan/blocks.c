/* The walk over a method's nodes, and the blocks and moves for its branches and loops.
 *
 *     if      ... BRANCH | first branch, JUMP | second branch, JUMP | what follows
 *     loop    ... ENTER | body, REPEAT | what follows
 *
 * A region's results are copied to variables. A loop's carried values stay in theirs: the first
 * values are copied in, the body reads them there, and they are the loop's results. */
#include "codegen/plan/planner.h"
#include "ir/region.h"

typedef struct walker {
    cg_planner *p;
    cg_back_end *back_end;
} walker;

static void plan_nodes(const walker *w, const ir_graph *graph);

static int close_block(const walker *w, rt_exit exit, int subject)
{
    if (w->back_end->end_steps)
        w->back_end->end_steps(w->back_end);
    return cg_close_block(w->p, exit, subject);
}

static void set_target(const cg_planner *p, int block, int target)
{
    p->plan->blocks.items[block].target = target;
}

/* ---- Moves ---- */

static void add_move(cg_planner *p, rt_move move)
{
    IR_PUSH(p->keep, p->plan->moves, move);
}

static int add_variable(cg_planner *p)
{
    return cg_add_buffer(p, (rt_buffer_rule){RT_VARIABLE});
}

static void reserve(cg_planner *p, int variable, rt_size bytes)
{
    add_move(p, (rt_move){.kind = RT_RESERVE, .target = variable, .size = bytes});
}

/* Plans a copy of `value` to a variable; or, unless `loop` is RT_NONE, an append in each turn of
 * that loop. */
static void copy_to(cg_planner *p, int variable, const ir_value *value, int loop)
{
    rt_move move = {
        .kind = loop == RT_NONE ? RT_COPY : RT_APPEND, .target = variable, .loop = loop};
    move.word = cg_add_word(p, cg_address_of(p, value));
    move.size = cg_size(p, ir_type_bytes(p->ctx, value->type));
    add_move(p, move);
}

/* Sets the symbols that `owner` binds in the shape of one of its results, from `value`. */
static void set_sizes(cg_planner *p, const ir_node *owner, int result, const ir_value *value)
{
    const ir_shape *shape = ir_shape_of(ir_result(owner, result));
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!ir_is_bound_by(owner, shape->dims[axis]))
            continue;
        /* Adding 0 makes a separate size, since the source may be a variable that an earlier move
         * sets. */
        rt_size from = cg_size(p, ir_shape_of(value)->dims[axis]);
        from = cg_combine_sizes(p, RT_SIZE_ADD, from, cg_fixed_size(p, 0));
        add_move(
            p,
            (rt_move){.kind = RT_SET_SIZE, .target = cg_size(p, shape->dims[axis]), .size = from});
    }
}

/* Moves the first `count` operands of `source` to the variables of the first results of `owner`. */
static void pass_values(cg_planner *p, const ir_node *owner, const int *variables,
                        const ir_node *source, int count)
{
    bool is_return = source != owner;
    for (int i = 0; i < count; i++)
        if (!is_return || !ir_passes_through(source->graph, i))
            copy_to(p, variables[i], ir_arg(source, i), RT_NONE);
    for (int i = 0; i < count; i++)
        set_sizes(p, owner, i, ir_arg(source, i));
}

/* ---- Regions ---- */

static cg_frame new_frame(const cg_planner *p, const ir_graph *graph, cg_lifetime *lifetime)
{
    cg_frame frame = {.places = ir_place_values(graph, p->scratch).places,
                      .buffers = IR_ARRAY(p->scratch, int, graph->value_count),
                      .lifetime = lifetime,
                      .waiting = {p->scratch}};
    for (int i = 0; i < graph->value_count; i++)
        frame.buffers[i] = RT_NONE;
    return frame;
}

/* Opens a block for the region, and returns the frame to go back to. */
static cg_frame enter_region(cg_planner *p, const ir_graph *region)
{
    const ir_node *owner = region->owner;
    cg_frame outer = p->frame, inner = new_frame(p, region, IR_NEW(p->scratch, cg_lifetime));
    for (int i = owner->first_capture; i < owner->arg_count; i++)
        inner.buffers[ir_param_for(region, i)->id] = cg_buffer_of(p, ir_arg(owner, i));
    p->frame = inner;
    cg_open_block(p);
    return outer;
}

static void leave_region(cg_planner *p, cg_frame outer)
{
    p->frame.lifetime->has_ended = true;
    p->frame = outer;
}

/* Adds a variable for each result of `owner`. */
static const int *add_variables(cg_planner *p, const ir_node *owner)
{
    int *variables = IR_ARRAY(p->scratch, int, owner->results.count);
    for (int i = 0; i < owner->results.count; i++)
        variables[i] = p->frame.buffers[ir_result(owner, i)->id] = add_variable(p);
    return variables;
}

/* Plans one branch of an `if`, and returns the branch's last block. */
static int plan_branch(const walker *w, const ir_graph *branch, const int *variables)
{
    cg_frame outer = enter_region(w->p, branch);
    plan_nodes(w, branch);
    pass_values(w->p, branch->owner, variables, branch->last, branch->last->arg_count);
    int last = close_block(w, RT_JUMP, RT_NONE);
    leave_region(w->p, outer);
    return last;
}

static void plan_if(const walker *w, const ir_node *n)
{
    cg_planner *p = w->p;
    const int *variables = add_variables(p, n);
    int before = close_block(w, RT_BRANCH, cg_add_word(p, cg_address_of(p, ir_arg(n, 0))));
    int end_of_first = plan_branch(w, n->regions[0], variables);
    int end_of_second = plan_branch(w, n->regions[1], variables);
    set_target(p, before, end_of_first + 1);
    set_target(p, end_of_first, end_of_second + 1);
}

/* Plans the moves that come before the first turn, and returns the loop's index. */
static int prepare_loop(cg_planner *p, const ir_node *n, const int *variables)
{
    const ir_attr *turns = ir_attr_of(n, "turns");
    ir_dim made = ir_turns_symbol(n);
    rt_loop loop = {.body = p->plan->blocks.count, .turn = RT_NONE};
    loop.turns = turns->count ? cg_size(p, turns->dims[0]) : RT_NONE;
    loop.condition = ir_int_attr(n, "while") ? variables[0] : RT_NONE;
    loop.made = made ? cg_size(p, made) : RT_NONE;
    if (n->regions[0]->params.items[IR_TURN_PARAM]->uses) {
        loop.turn = add_variable(p);
        reserve(p, loop.turn, cg_fixed_size(p, sizeof(int64_t)));
    }
    for (int i = ir_carried_count(n); i < n->results.count; i++)
        reserve(p, variables[i],
                made ? cg_fixed_size(p, 0)
                     : cg_size(p, ir_type_bytes(p->ctx, ir_result(n, i)->type)));
    pass_values(p, n, variables, n, ir_carried_count(n));
    IR_PUSH(p->keep, p->plan->loops, loop);
    return p->plan->loops.count - 1;
}

static void plan_loop(const walker *w, const ir_node *n)
{
    cg_planner *p = w->p;
    const ir_graph *body = n->regions[0];
    const int *variables = add_variables(p, n);
    int loop = prepare_loop(p, n, variables), before = close_block(w, RT_ENTER, loop);
    cg_frame outer = enter_region(p, body);
    p->frame.buffers[body->params.items[IR_TURN_PARAM]->id] = p->plan->loops.items[loop].turn;
    for (int i = 0; i < ir_carried_count(n); i++)
        p->frame.buffers[ir_param_for(body, i)->id] = variables[i];
    plan_nodes(w, body);
    for (int i = ir_carried_count(n); i < n->results.count; i++)
        copy_to(p, variables[i], ir_arg(body->last, i), loop);
    pass_values(p, n, variables, body->last, ir_carried_count(n));
    set_target(p, before, close_block(w, RT_REPEAT, loop) + 1);
    leave_region(p, outer);
}

/* ---- Other nodes ---- */

static void plan_bind_size(const walker *w, const ir_node *n)
{
    cg_planner *p = w->p;
    const ir_attr *most = ir_attr_of(n, "most");
    ir_dim limit = ir_dim_const(p->ctx, RT_MAX_ELEMENTS);
    rt_move move = {.kind = RT_READ_SIZE, .check = cg_add_check(p, n, NULL)};
    move.size = cg_size(p, most->count ? ir_dim_min(p->ctx, limit, most->dims[0]) : limit);
    for (int i = 0; i < ir_binds(n)->count; i++) {
        rt_word_rule element = cg_address_of(p, ir_arg(n, 0));
        rt_size offset = cg_fixed_size(p, i * (int64_t)sizeof(int64_t));
        element.size = cg_combine_sizes(p, RT_SIZE_ADD, element.size, offset);
        move.word = cg_add_word(p, element);
        move.target = cg_size(p, ir_binds(n)->dims[i]);
        add_move(p, move);
    }
    close_block(w, RT_JUMP, RT_NONE);
}

static void plan_fail(const walker *w, const ir_node *n)
{
    int check = cg_add_check(w->p, n, ir_attr_of(n, "message")->text);
    add_move(w->p, (rt_move){.kind = RT_FAIL, .check = check});
    close_block(w, RT_JUMP, RT_NONE);
}

static bool ends_block(const ir_node *n)
{
    return ir_has(n, IR_BINDS) || n->op == &ir_op_fail;
}

static void plan_control(const walker *w, const ir_node *n)
{
    for (int i = 0; i < ir_binds(n)->count; i++)
        cg_define_symbol(w->p, ir_binds(n)->dims[i], RT_NONE, 0);
    if (n->op == &ir_op_if)
        plan_if(w, n);
    else if (n->op == &ir_op_loop)
        plan_loop(w, n);
    else if (n->op == &ir_op_bind_size)
        plan_bind_size(w, n);
    else
        plan_fail(w, n);
    cg_open_block(w->p);
    cg_plan_guards_after(w->p, n);
}

/* Adds the size of each result to the plan, so that a run notices if one overflows. */
static void work_out_sizes(cg_planner *p, const ir_node *n)
{
    for (int i = 0; i < n->results.count; i++)
        cg_size(p, ir_type_bytes(p->ctx, ir_result(n, i)->type));
    for (const ir_node *inner = n->body ? n->body->first : NULL; inner; inner = inner->next)
        work_out_sizes(p, inner);
}

static void plan_nodes(const walker *w, const ir_graph *graph)
{
    cg_plan_guards(w->p, graph);
    IR_EACH_NODE (n, graph) {
        if (ends_block(n))
            plan_control(w, n);
        else
            cg_plan_buffers(w->p, n);
        if (ir_is_step(n))
            cg_plan_step(w->p, n, w->back_end);
        work_out_sizes(w->p, n);
    }
}

void cg_plan_blocks(cg_planner *p, cg_back_end *back_end)
{
    walker w = {p, back_end};
    p->frame = new_frame(p, p->method->graph, p->frame.lifetime);
    cg_plan_outer_buffers(p);
    plan_nodes(&w, p->method->graph);
    cg_plan_late_outputs(p);
    close_block(&w, RT_RETURN, RT_NONE);
    p->program->runnable.slots = p->slots.items;
}
