/* Loop and Scan. */
#include "frontend/onnx/control/loop.h"

#include "frontend/onnx/operators/carrier.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"
#include "frontend/onnx/walk.h"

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
    int count; /* Of the values that ONNX carries. */
    onnx_carrier *carriers;
    bool *has_changed; /* Set if a turn has stopped, to be built again with other carriers. */
} looping;

static void build_loop_turn(onnx_call *c, const void *data, onnx_turn *turn)
{
    const looping *l = data;
    const onnx_graph *body = l->body;
    ir_value **inputs = IR_ARRAY(c->arena, ir_value *, body->inputs.count);
    ir_value **outputs = IR_ARRAY(c->arena, ir_value *, body->outputs.count);
    onnx_cursor start = {turn->carried}, end = {turn->carried, turn->stacked};
    for (int i = 0; i < LOOP_OWN_INPUTS; i++) {
        inputs[i] = i ? turn->goes_on : turn->number;
        if (body->inputs.items[i].dimensions.count == 1)
            inputs[i] = onnx_fold(c->importer, onnx_unsqueeze(c, inputs[i], 0));
    }
    for (int i = 0; i < l->count; i++)
        inputs[LOOP_OWN_INPUTS + i] = onnx_read_carrier(c, &l->carriers[i], &start);
    onnx_run_subgraph(c, body, inputs, outputs);
    turn->goes_on = outputs[0];
    for (int i = 0; i < l->count && onnx_ok(c); i++)
        *l->has_changed |= !onnx_write_carrier(c, &l->carriers[i], outputs[1 + i], &end);
    for (int i = 1 + l->count; i < body->outputs.count; i++)
        *end.stacked++ = onnx_expect_tensor(c, outputs[i]);
    *l->has_changed &= onnx_ok(c);
    if (*l->has_changed)
        c->b->status = QCC_UNSUPPORTED;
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

/* Returns where its results start. */
static onnx_cursor try_loop(onnx_call *c, const looping *l, ir_dim turns)
{
    ir_value **first = IR_ARRAY(c->arena, ir_value *, 2 * l->count);
    onnx_cursor at = {first};
    int stacks = l->body->outputs.count - 1 - l->count;
    for (int i = 0; i < l->count; i++) {
        onnx_load_carrier(c, &l->carriers[i], &at);
        stacks += l->carriers[i].carriage == ONNX_AS_STACK;
    }
    onnx_loop plan = {turns,  c->x[1],         {(int)(at.carried - first), first},
                      stacks, build_loop_turn, l};
    *l->has_changed = false;
    ir_value **results = onnx_build_loop(c, &plan);
    return (onnx_cursor){results, results + plan.first.count};
}

static ir_value *loop(onnx_call *c)
{
    int count = (int)rt_max(c->input_count - LOOP_OWN_INPUTS, 0);
    expect_inputs_from(c, LOOP_OWN_INPUTS);
    looping l = {body_of(c, LOOP_OWN_INPUTS + count, count, 1), count,
                 IR_ARRAY(c->arena, onnx_carrier, count), &(bool){false}};
    if (!l.body)
        return NULL;
    for (int i = 0; i < count; i++)
        l.carriers[i] = onnx_choose_carrier(c, l.body, i);
    ir_dim turns = most_turns(c);
    onnx_cursor at = try_loop(c, &l, turns);
    while (*l.has_changed) {
        c->b->status = QCC_OK;
        at = try_loop(c, &l, turns);
    }
    for (int i = 0; onnx_ok(c) && i < c->node->outputs.count; i++)
        c->y[i] = i < count ? onnx_read_carrier(c, &l.carriers[i], &at) : *at.stacked++;
    return c->y[0];
}

/* ---- Scan ---- */

typedef struct scanning {
    const onnx_graph *body;
    int states, scanned;
    ir_value *const *inputs; /* The states, and then the scanned inputs. */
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
        *(i < s->states ? &turn->carried[i] : &turn->stacked[i - s->states]) =
            onnx_expect_tensor(c, outputs[i]);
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

/* The first inputs of Loop and Scan may be left out, which the table allows only where the number
 * of inputs has a limit. */
const onnx_operator onnx_loop_operators[] = {
    {"Loop", loop, 0, IR_MAX_NODES, .sequence_inputs = IR_MAX_NODES},
    {"Scan", scan, 0, IR_MAX_NODES},
    {0},
};
