/* Loop and Scan. */
#include "frontend/onnx/loop.h"

#include "frontend/onnx/late.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/walk.h"

#include <string.h>

/* Returns the graph of the attribute 'body', if it has so many inputs, and outputs for the node's.
 */
static const onnx_graph *body_of(onnx_call *c, int inputs, int least_outputs, int own_outputs)
{
    const onnx_attribute *body = onnx_required(c, "body", ONNX_A_GRAPH);
    least_outputs = (int)rt_max(least_outputs, c->node->outputs.count) + own_outputs;
    if (body && body->graph->inputs.count != inputs)
        onnx_invalid(c, "expected the body to have %d inputs, found %d", inputs,
                     body->graph->inputs.count);
    if (body && body->graph->outputs.count < least_outputs)
        onnx_invalid(c, "expected the body to have at least %d outputs, found %d", least_outputs,
                     body->graph->outputs.count);
    return body && onnx_ok(c) ? body->graph : NULL;
}

static void expect_inputs_from(onnx_call *c, int first)
{
    for (int i = first; i < c->input_count; i++)
        if (!c->x[i])
            onnx_invalid(c, "expected input %d, which is missing", i + 1);
}

static ir_value *give_outputs(onnx_call *c, ir_value *const *outputs)
{
    for (int i = 0; i < c->node->outputs.count; i++)
        c->y[i] = outputs[i];
    return c->y[0];
}

/* ---- Loop ---- */

/* The number of turns and the condition, of the node and of its body. */
enum { LOOP_OWN_INPUTS = 2 };

typedef struct looping {
    const onnx_graph *body;
    int count;   /* Of the values that ONNX carries. */
    bool *stays; /* By those: whether the body gives it back as it is. Exporters pass weights so. */
} looping;

static bool returns_as_it_is(const onnx_graph *body, int index)
{
    const char *name = body->outputs.items[1 + index].name;
    for (const onnx_node *n;
         (n = ((const onnx_slot *)ir_name_find(&body->slots, name))->producer);) {
        if (strcmp(n->op_type, "Identity") != 0 || *n->domain || n->inputs.count != 1 ||
            !*n->inputs.items[0])
            return false;
        name = n->inputs.items[0];
    }
    return strcmp(name, body->inputs.items[LOOP_OWN_INPUTS + index].name) == 0;
}

static void build_loop_turn(onnx_call *c, const void *data, onnx_turn *turn)
{
    const looping *l = data;
    const onnx_graph *body = l->body;
    ir_value **inputs = IR_ARRAY(c->arena, ir_value *, body->inputs.count);
    ir_value **outputs = IR_ARRAY(c->arena, ir_value *, body->outputs.count);
    for (int i = 0; i < LOOP_OWN_INPUTS; i++) {
        inputs[i] = i ? turn->goes_on : turn->number;
        if (body->inputs.items[i].extents.count == 1)
            inputs[i] = onnx_fold(c->importer, onnx_unsqueeze(c, inputs[i], 0));
    }
    for (int i = 0, next = 0; i < l->count; i++)
        inputs[LOOP_OWN_INPUTS + i] =
            l->stays[i] ? c->x[LOOP_OWN_INPUTS + i] : turn->carried[next++];
    onnx_run_subgraph(c, body, inputs, outputs);
    turn->goes_on = outputs[0];
    for (int i = 0, next = 0; i < l->count; i++)
        if (!l->stays[i])
            turn->carried[next++] = outputs[1 + i];
    for (int i = 1 + l->count; i < body->outputs.count; i++)
        turn->stacked[i - 1 - l->count] = outputs[i];
}

/* NULL for no limit, which exporters write as the largest integer. A negative count is 0. */
static ir_dim most_turns(onnx_call *c)
{
    onnx_list given = c->x[0] ? onnx_open_sizes(c, 0, "M", 1) : (onnx_list){0};
    if (onnx_is_open(given))
        return onnx_bind_limit(c, onnx_as_scalar(c, c->x[0]));
    if (!given.given || given.items[0]->low >= RT_MAX_ELEMENTS)
        return NULL;
    return given.items[0]->high <= 0 ? onnx_size(c, 0)
                                     : ir_dim_max(c->ctx, given.items[0], onnx_size(c, 0));
}

static ir_value *loop(onnx_call *c)
{
    int count = (int)rt_max(c->input_count - LOOP_OWN_INPUTS, 0);
    expect_inputs_from(c, LOOP_OWN_INPUTS);
    looping l = {body_of(c, LOOP_OWN_INPUTS + count, count, 1), count,
                 IR_ARRAY(c->arena, bool, count)};
    if (!l.body)
        return NULL;
    IR_LIST(ir_value *) first = {0}, outputs = {0};
    for (int i = 0; i < count; i++)
        if (!(l.stays[i] = returns_as_it_is(l.body, i)))
            IR_PUSH(c->arena, first, c->x[LOOP_OWN_INPUTS + i]);
    onnx_loop plan = {most_turns(c),   c->x[1], IR_VALUES(first), l.body->outputs.count - 1 - count,
                      build_loop_turn, &l};
    ir_value **results = onnx_build_loop(c, &plan);
    for (int i = 0; i < count + plan.stack_count; i++)
        IR_PUSH(c->arena, outputs,
                i < count && l.stays[i] ? c->x[LOOP_OWN_INPUTS + i] : *results++);
    return give_outputs(c, outputs.items);
}

/* ---- Scan ---- */

typedef struct scanning {
    const onnx_graph *body;
    int states, scanned;
    ir_value *const *inputs; /* The states, and then those that are scanned. */
} scanning;

/* Item `index` of a list of integers that defaults to zeros. */
static int64_t setting(onnx_call *c, const char *name, int index)
{
    const onnx_attribute *list = onnx_attribute_of(c, name, ONNX_INTS);
    if (list && index >= list->integers.count)
        onnx_invalid(c, "expected at least %d values for '%s', found %d", index + 1, name,
                     list->integers.count);
    return list && onnx_ok(c) ? list->integers.items[index] : 0;
}

/* Moves the scanned axis to the front, in the direction of the scan. */
static ir_value *in_scan_order(onnx_call *c, ir_value *x, int index)
{
    x = ir_move_axis(c->b, x, onnx_axis(c, setting(c, "scan_input_axes", index), onnx_rank(x)), 0);
    return setting(c, c->opset < 9 ? "directions" : "scan_input_directions", index)
               ? onnx_reversed(c, x)
               : x;
}

static ir_value *in_output_order(onnx_call *c, ir_value *stack, int index)
{
    stack = setting(c, "scan_output_directions", index) ? onnx_reversed(c, stack) : stack;
    return ir_move_axis(c->b, stack, 0,
                        onnx_axis(c, setting(c, "scan_output_axes", index), onnx_rank(stack)));
}

static void build_scan_turn(onnx_call *c, const void *data, onnx_turn *turn)
{
    const scanning *s = data;
    ir_value **inputs = IR_ARRAY(c->arena, ir_value *, s->states + s->scanned);
    ir_value **outputs = IR_ARRAY(c->arena, ir_value *, s->body->outputs.count);
    for (int i = 0; i < s->states + s->scanned; i++)
        inputs[i] =
            i < s->states ? turn->carried[i] : onnx_select(c, s->inputs[i], turn->number, 0);
    onnx_run_subgraph(c, s->body, inputs, outputs);
    for (int i = 0; i < s->body->outputs.count; i++)
        *(i < s->states ? &turn->carried[i] : &turn->stacked[i - s->states]) = outputs[i];
}

/* Returns the last states, and then the stacks. */
static ir_value **build_scan(onnx_call *c, scanning s)
{
    ir_value **inputs = IR_ARRAY(c->arena, ir_value *, s.states + s.scanned);
    ir_dim length = NULL;
    for (int i = 0; i < s.states + s.scanned; i++) {
        inputs[i] = i < s.states ? s.inputs[i] : in_scan_order(c, s.inputs[i], i - s.states);
        ir_shape shape = onnx_shape(c, inputs[i]);
        if (i >= s.states)
            shape.dims[0] = length = length ? length : shape.dims[0];
        inputs[i] = ir_expect_shape(c->b, inputs[i], shape);
    }
    s.inputs = inputs;
    onnx_loop plan = {length,          NULL, {s.states, inputs}, s.body->outputs.count - s.states,
                      build_scan_turn, &s};
    ir_value **results = onnx_build_loop(c, &plan);
    for (int i = 0; i < plan.stack_count; i++)
        results[s.states + i] = in_output_order(c, results[s.states + i], i);
    return results;
}

/* Before opset 9 every input has a batch, and each item of it is scanned alone. */
static void build_scan_of_one(onnx_call *c, const void *data, onnx_turn *turn)
{
    scanning s = *(const scanning *)data;
    ir_value **inputs = IR_ARRAY(c->arena, ir_value *, s.states + s.scanned);
    for (int i = 0; i < s.states + s.scanned; i++)
        inputs[i] = onnx_select(c, s.inputs[i], turn->number, 0);
    s.inputs = inputs;
    turn->stacked = build_scan(c, s);
}

static ir_value *scan(onnx_call *c)
{
    int has_batch = c->opset < 9, count = c->input_count - has_batch;
    int64_t scanned = onnx_count(c, "num_scan_inputs", 0);
    expect_inputs_from(c, has_batch);
    if (scanned > count)
        return onnx_invalid(c, "expected at most %d for 'num_scan_inputs'", count);
    if (has_batch && c->x[0])
        return onnx_refuse(c, "'sequence_lens' is unsupported");
    scanning s = {body_of(c, count, count - (int)scanned, 0), count - (int)scanned, (int)scanned,
                  c->x + has_batch};
    if (!s.body)
        return NULL;
    if (!has_batch)
        return give_outputs(c, build_scan(c, s));
    onnx_loop plan = {.turns = onnx_dim(c, c->x[1], 0),
                      .stack_count = s.body->outputs.count,
                      .build = build_scan_of_one,
                      .data = &s};
    return give_outputs(c, onnx_build_loop(c, &plan));
}

/* Their first inputs may be left out, which the table allows only where the number of inputs has a
 * limit. */
const onnx_operator onnx_loop_operators[] = {
    {"Loop", loop, 0, IR_MAX_NODES},
    {"Scan", scan, 0, IR_MAX_NODES},
    {0},
};
