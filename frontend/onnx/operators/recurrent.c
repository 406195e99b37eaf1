/* LSTM, GRU and RNN. Each direction is one `linear` over the whole sequence, and then a `loop` with
 * another on the state. Those two are ordinary layers, and are quantized like any other. */
#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/control/loop.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

#include <string.h>
#include <strings.h>

/* The inputs. The last four are DynamicQuantizeLSTM's. */
enum {
    X,
    W,
    R,
    B,
    LENGTHS,
    FIRST_H,
    FIRST_C,
    PEEPHOLES,
    W_SCALE,
    W_ZERO_POINT,
    R_SCALE,
    R_ZERO_POINT
};

typedef struct activation {
    const char *name;
    float alpha, beta;
} activation;

typedef struct weights {
    ir_value *matrix, *bias;      /* The bias may be NULL. */
    ir_value *scale, *zero_point; /* If the matrix is codes, which lie as [features, gates]. */
} weights;

typedef struct direction direction;

typedef struct cell {
    int gates, states;
    const char *activations[3]; /* The defaults. */
    /* Changes the states, of which the first is the output, given a step's projected input. */
    void (*step)(onnx_call *c, const direction *d, ir_value *input, ir_value **states);
} cell;

struct direction {
    const cell *cell;
    ir_dim width; /* Of the state. */
    bool is_reverse;
    activation activations[3];
    weights recurrent;
    ir_value *projected, *peepholes, *lengths;
};

/* ---- Activations ---- */

static ir_value *activate(onnx_call *c, activation a, ir_value *x)
{
    bool is_affine = strcmp(a.name, "Affine") == 0;
    if (is_affine || strcmp(a.name, "ScaledTanh") == 0) {
        ir_value *y = is_affine ? x : IR_BUILD(c->b, tanh, onnx_scale(c, x, a.beta));
        y = onnx_scale(c, y, a.alpha);
        return is_affine ? IR_BUILD(c->b, add, y, onnx_like(c, y, a.beta)) : y;
    }
    onnx_attribute numbers[] = {{"alpha", "", ONNX_A_FLOAT, .real = a.alpha},
                                {"beta", "", ONNX_A_FLOAT, .real = a.beta}};
    onnx_call call = *c;
    call.attributes = (onnx_attributes){numbers, RT_COUNT(numbers)};
    return onnx_convert_as(&call, a.name, IR_ARGS(x));
}

static ir_value *activate_gate(onnx_call *c, activation a, ir_value *x)
{
    if (onnx_has(c, "clip")) {
        ir_value *high = onnx_like(c, x, onnx_float(c, "clip", 0));
        x = IR_BUILD(c->b, clamp, x, IR_BUILD(c->b, neg, high), high);
    }
    return activate(c, a, x);
}

static float next_number(onnx_call *c, const char *name, int *used, float otherwise)
{
    const onnx_attribute *list = onnx_attribute_of(c, name, ONNX_FLOATS);
    return list && *used < list->reals.count ? list->reals.items[(*used)++] : otherwise;
}

/* Activations that take an alpha or a beta use up the lists of alphas and betas in turn; `used`
 * counts how far. */
static activation activation_named(onnx_call *c, const char *name, int used[2])
{
    static const struct {
        activation defaults;
        int numbers;
    } known[] = {{{"Relu"}},
                 {{"Tanh"}},
                 {{"Sigmoid"}},
                 {{"Softsign"}},
                 {{"Softplus"}},
                 {{"LeakyRelu", 0.01F}, 1},
                 {{"ThresholdedRelu", 1}, 1},
                 {{"Elu", 1}, 1},
                 {{"Affine", 1, 0}, 2},
                 {{"ScaledTanh", 1, 1}, 2},
                 {{"HardSigmoid", 0.2F, 0.5F}, 2}};
    for (int i = 0; i < RT_COUNT(known); i++) {
        activation a = known[i].defaults;
        if (strcasecmp(a.name, name) != 0)
            continue;
        a.alpha = known[i].numbers > 0 ? next_number(c, "activation_alpha", &used[0], a.alpha) : 0;
        a.beta = known[i].numbers > 1 ? next_number(c, "activation_beta", &used[1], a.beta) : 0;
        return a;
    }
    onnx_refuse(c, "the activation '%s' is unsupported", name);
    return known->defaults;
}

static void choose_activations(onnx_call *c, direction *directions, int count)
{
    const onnx_attribute *given = onnx_attribute_of(c, "activations", ONNX_STRINGS);
    const char *const *defaults = directions->cell->activations;
    int each = defaults[2] ? 3 : defaults[1] ? 2 : 1, used[2] = {0};
    if (given && given->texts.count < each * count)
        onnx_invalid(c, "expected %d activations, found %d", each * count, given->texts.count);
    for (int i = 0; onnx_ok(c) && i < each * count; i++)
        directions[i / each].activations[i % each] =
            activation_named(c, given ? given->texts.items[i] : defaults[i % each], used);
}

/* ---- One step ---- */

/* `count` gates from `first` on, along an axis. NULL stays NULL. */
static ir_value *gates_along(onnx_call *c, const direction *d, ir_value *x, int axis, int first,
                             int count)
{
    if (!x)
        return NULL;
    return ir_narrow(c->b, x, axis, ir_dim_affine(c->ctx, d->width, first, 0),
                     ir_dim_affine(c->ctx, d->width, count, 0), 1);
}

static ir_value *gate(onnx_call *c, const direction *d, ir_value *x, int index)
{
    return gates_along(c, d, x, -1, index, 1);
}

static ir_value *project(onnx_call *c, weights w, ir_value *x)
{
    if (!w.scale)
        return IR_BUILD(c->b, linear, x, w.matrix, w.bias);
    return onnx_convert_as(c, ONNX_MICROSOFT "DynamicQuantizeMatMul",
                           IR_ARGS(x, w.matrix, w.scale, w.zero_point, w.bias));
}

static void rnn_step(onnx_call *c, const direction *d, ir_value *input, ir_value **states)
{
    ir_value *sum = IR_BUILD(c->b, add, project(c, d->recurrent, states[0]), input);
    states[0] = activate_gate(c, d->activations[0], sum);
}

static ir_value *project_gates(onnx_call *c, const direction *d, ir_value *x, int first, int count)
{
    weights part = {gates_along(c, d, d->recurrent.matrix, 0, first, count)};
    part.bias = gates_along(c, d, d->recurrent.bias, 0, first, count);
    return project(c, part, x);
}

/* A GRU's gates are update, reset and new. */
static void gru_step(onnx_call *c, const direction *d, ir_value *input, ir_value **states)
{
    ir_builder *b = c->b;
    bool resets_after = onnx_int(c, "linear_before_reset", 0);
    ir_value *h = states[0], *own = project_gates(c, d, h, 0, resets_after ? 3 : 2), *opened[2];
    for (int i = 0; i < 2; i++) {
        ir_value *part = gate(c, d, own, i);
        opened[i] =
            activate_gate(c, d->activations[0], IR_BUILD(b, add, gate(c, d, input, i), part));
    }
    ir_value *recalled = resets_after ? IR_BUILD(b, mul, opened[1], gate(c, d, own, 2))
                                      : project_gates(c, d, IR_BUILD(b, mul, opened[1], h), 2, 1);
    ir_value *fresh =
        activate_gate(c, d->activations[1], IR_BUILD(b, add, gate(c, d, input, 2), recalled));
    ir_value *kept = IR_BUILD(b, mul, opened[0], h);
    ir_value *rest = IR_BUILD(b, sub, onnx_like(c, h, 1), opened[0]);
    states[0] = IR_BUILD(b, add, IR_BUILD(b, mul, rest, fresh), kept);
}

static ir_value *lstm_gate(onnx_call *c, const direction *d, ir_value *gates, int index,
                           ir_value *memory)
{
    ir_value *x = gate(c, d, gates, index);
    if (d->peepholes)
        x = IR_BUILD(c->b, add, x, IR_BUILD(c->b, mul, gate(c, d, d->peepholes, index), memory));
    return activate_gate(c, d->activations[0], x);
}

static void lstm_step(onnx_call *c, const direction *d, ir_value *input, ir_value **states)
{
    enum { INPUT, OUTPUT, FORGET, CELL };
    ir_builder *b = c->b;
    ir_value *gates = IR_BUILD(b, add, project(c, d->recurrent, states[0]), input),
             *memory = states[1];
    ir_value *takes = lstm_gate(c, d, gates, INPUT, memory);
    ir_value *keeps = onnx_int(c, "input_forget", 0)
                          ? IR_BUILD(b, sub, onnx_like(c, takes, 1), takes)
                          : lstm_gate(c, d, gates, FORGET, memory);
    ir_value *added =
        IR_BUILD(b, mul, takes, activate_gate(c, d->activations[1], gate(c, d, gates, CELL)));
    states[1] = IR_BUILD(b, add, IR_BUILD(b, mul, keeps, memory), added);
    ir_value *shows = lstm_gate(c, d, gates, OUTPUT, states[1]);
    states[0] = IR_BUILD(b, mul, shows, activate(c, d->activations[2], states[1]));
}

/* Past the end of its sequence, a sample keeps its states and gives zeros. */
static void build_turn(onnx_call *c, const void *data, onnx_turn *turn)
{
    const direction *d = data;
    ir_builder *b = c->b;
    ir_value *time = turn->number,
             *states[] = {turn->carried[0], turn->carried[d->cell->states - 1]};
    if (d->is_reverse)
        time = IR_BUILD(
            b, sub,
            ir_dim_value(b, QCC_I64, ir_dim_affine(c->ctx, onnx_dim(c, d->projected, 0), 1, -1)),
            time);
    d->cell->step(c, d, onnx_select(c, d->projected, time, 0), states);
    ir_value *is_within = d->lengths ? IR_BUILD(b, lt, time, d->lengths) : NULL;
    for (int i = 0; i < d->cell->states; i++)
        turn->carried[i] =
            d->lengths ? IR_BUILD(b, where, is_within, states[i], turn->carried[i]) : states[i];
    turn->stacked[0] = d->lengths
                           ? IR_BUILD(b, where, is_within, states[0], onnx_like(c, states[0], 0))
                           : states[0];
}

/* ---- One direction ---- */

/* An input's part for a direction, as a constant if it can be. NULL stays NULL. */
static ir_value *part_of(onnx_call *c, ir_value *x, int index)
{
    if (!x)
        return NULL;
    x = ir_narrow(c->b, x, 0, onnx_size(c, index), onnx_size(c, 1), 1);
    return onnx_fold(c->importer, onnx_squeeze(c, x, 0));
}

static weights weights_of(onnx_call *c, const direction *d, int index, bool is_recurrent)
{
    weights w = {part_of(c, c->x[is_recurrent ? R : W], index)};
    w.bias = gates_along(c, d, part_of(c, c->x[B], index), 0, is_recurrent * d->cell->gates,
                         d->cell->gates);
    w.scale = part_of(c, c->x[is_recurrent ? R_SCALE : W_SCALE], index);
    w.zero_point = part_of(c, c->x[is_recurrent ? R_ZERO_POINT : W_ZERO_POINT], index);
    return w;
}

/* With time or the directions first, and then the batch; and back. */
static ir_value *swap_layout(onnx_call *c, ir_value *x)
{
    return x && onnx_int(c, "layout", 0) ? ir_move_axis(c->b, x, 0, 1) : x;
}

/* Returns the last states, and then the outputs in the order of time. */
static ir_value **run_direction(onnx_call *c, direction *d, int index)
{
    ir_value *x = swap_layout(c, c->x[X]), *first[2];
    ir_shape state = ONNX_SHAPE(onnx_dim(c, x, 1), d->width);
    int count = d->cell->states;
    d->projected = project(c, weights_of(c, d, index, false), x);
    d->recurrent = weights_of(c, d, index, true);
    d->peepholes = part_of(c, c->x[PEEPHOLES], index);
    for (int i = 0; i < count; i++) {
        ir_value *given = part_of(c, swap_layout(c, c->x[FIRST_H + i]), index);
        first[i] = given ? ir_expect_shape(c->b, given, state)
                         : ir_expand(c->b, onnx_like(c, x, 0), state);
    }
    ir_value **results = onnx_build_loop(c, &(onnx_loop){.turns = onnx_dim(c, x, 0),
                                                         .first = {count, first},
                                                         .stack_count = 1,
                                                         .build = build_turn,
                                                         .data = d});
    /* ONNX Runtime gives zeros for an empty sequence. */
    for (int i = 0; d->lengths && i < count; i++) {
        ir_value *has_any = IR_BUILD(c->b, gt, d->lengths, onnx_i64(c, 0));
        results[i] = IR_BUILD(c->b, where, has_any, results[i], onnx_like(c, x, 0));
    }
    if (d->is_reverse)
        results[count] = onnx_reversed(c, results[count]);
    return results;
}

/* ---- The operators ---- */

static void check_weights(onnx_call *c, const direction *d, int directions)
{
    bool is_quantized = c->x[W_SCALE] != NULL;
    ir_dim gates = ir_dim_affine(c->ctx, d->width, d->cell->gates, 0),
           count = onnx_size(c, directions);
    ir_dim features[] = {onnx_dim(c, c->x[W], is_quantized ? 1 : 2), d->width};
    for (int i = 0; i < 2; i++) {
        c->x[W + i] = ir_expect_shape(c->b, c->x[W + i],
                                      is_quantized ? ONNX_SHAPE(count, features[i], gates)
                                                   : ONNX_SHAPE(count, gates, features[i]));
    }
    c->x[B] = ir_expect_shape(c->b, c->x[B], ONNX_SHAPE(count, ir_dim_affine(c->ctx, gates, 2, 0)));
    c->x[PEEPHOLES] = ir_expect_shape(c->b, c->x[PEEPHOLES],
                                      ONNX_SHAPE(count, ir_dim_affine(c->ctx, d->width, 3, 0)));
    if (onnx_has(c, "hidden_size"))
        onnx_require_size(c, onnx_size(c, onnx_count(c, "hidden_size", 0)), d->width,
                          "'hidden_size'");
}

/* As a column, or NULL if they are not given. */
static ir_value *lengths_of(onnx_call *c)
{
    if (!c->x[LENGTHS])
        return NULL;
    int time = onnx_int(c, "layout", 0) != 0;
    ir_dim steps = onnx_dim(c, c->x[X], time), batch = onnx_dim(c, c->x[X], !time);
    return onnx_unsqueeze(c, onnx_sequence_lengths(c, c->x[LENGTHS], batch, steps), 1);
}

/* Joins result `index` of each direction along a new axis. */
static ir_value *join_directions(onnx_call *c, ir_value **const *results, int count, int index,
                                 int axis)
{
    ir_value *parts[2];
    for (int i = 0; i < count; i++)
        parts[i] = onnx_unsqueeze(c, results[i][index], axis);
    return onnx_cat(c, (ir_values){count, parts}, axis);
}

static ir_value *recur(onnx_call *c, const cell *kind)
{
    enum { FORWARD, REVERSE, BOTH };
    int way = ONNX_CHOICE(c, "direction", "forward", "reverse", "bidirectional"),
        count = way == BOTH ? 2 : 1;
    for (int i = X; i <= R; i++)
        onnx_expect_rank(c, i, 3, 3);
    ir_dim width = onnx_dim(c, c->x[R], c->x[R_SCALE] ? 1 : 2);
    direction directions[] = {{kind, width, way == REVERSE}, {kind, width, true}};
    check_weights(c, directions, count);
    choose_activations(c, directions, count);
    directions[0].lengths = directions[1].lengths = lengths_of(c);
    if (!onnx_ok(c))
        return NULL;
    ir_value **results[2];
    for (int i = 0; i < count; i++)
        results[i] = run_direction(c, &directions[i], i);
    for (int i = 0; i < kind->states; i++)
        c->y[1 + i] = swap_layout(c, join_directions(c, results, count, i, 0));
    ir_value *y = join_directions(c, results, count, kind->states, 1);
    return onnx_int(c, "layout", 0) ? ir_move_axis(c->b, y, 2, 0) : y;
}

static ir_value *rnn(onnx_call *c)
{
    return recur(c, &(cell){.gates = 1, .states = 1, .activations = {"Tanh"}, .step = rnn_step});
}

static ir_value *gru(onnx_call *c)
{
    return recur(
        c, &(cell){.gates = 3, .states = 1, .activations = {"Sigmoid", "Tanh"}, .step = gru_step});
}

static ir_value *lstm(onnx_call *c)
{
    return recur(c, &(cell){.gates = 4,
                            .states = 2,
                            .activations = {"Sigmoid", "Tanh", "Tanh"},
                            .step = lstm_step});
}

static ir_value *dynamic_quantize_lstm(onnx_call *c)
{
    return c->x[W_SCALE] && c->x[R_SCALE] ? lstm(c)
                                          : onnx_invalid(c, "expected the scales of W and R");
}

const onnx_operator onnx_recurrent_operators[] = {
    {"GRU", gru, 3, 6},
    {"LSTM", lstm, 3, 8},
    {"RNN", rnn, 3, 6},
    {ONNX_MICROSOFT "DynamicQuantizeLSTM", dynamic_quantize_lstm, 3, 12},
    {0},
};
