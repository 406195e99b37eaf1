#include "frontend/onnx/operators/carrier.h"

#include "frontend/onnx/control/sequence.h"
#include "frontend/onnx/sizes/late.h"

#include <string.h>

/* ---- What the body does with a value ---- */

static const onnx_edge *edge_of(const onnx_graph *body, const char *name)
{
    return ir_name_find(&body->edges, name);
}

static bool is_call(const onnx_node *n, const char *op_type, int inputs)
{
    return n && strcmp(n->op_type, op_type) == 0 && !*n->domain && n->inputs.count == inputs &&
           *n->inputs.items[0];
}

static const char *before_identities(const onnx_graph *body, const char *name)
{
    while (is_call(edge_of(body, name)->producer, "Identity", 1))
        name = edge_of(body, name)->producer->inputs.items[0];
    return name;
}

onnx_carrier onnx_choose_carrier(onnx_call *c, const onnx_graph *body, int index)
{
    const char *input = body->inputs.items[2 + index].name,
               *output = body->outputs.items[1 + index].name;
    const onnx_edge *result = edge_of(body, output);
    ir_value *first = c->x[2 + index];
    if (strcmp(before_identities(body, output), input) == 0)
        return (onnx_carrier){ONNX_STAYS, first};
    if (!onnx_sequence_of(c, first))
        return (onnx_carrier){ONNX_AS_TENSOR, first,
                              .is_placeholder = ir_dim_is(onnx_element_count(c, first), 1)};
    bool only_adds = is_call(result->producer, "SequenceInsert", 2) && result->reader_count == 1 &&
                     strcmp(result->producer->inputs.items[0], input) == 0 &&
                     edge_of(body, input)->reader_count == 1;
    return (onnx_carrier){only_adds ? ONNX_AS_STACK : ONNX_UNTRIED, first};
}

/* ---- Sequences as tensors ---- */

static ir_value *empty_like(onnx_call *c, qcc_dtype dtype, ir_shape shape)
{
    shape.dims[0] = onnx_size(c, 0);
    return ir_expand(c->b, ir_scalar(c->b, dtype, 0), shape);
}

static void put_sequence(onnx_call *c, const onnx_carrier *carrier, const onnx_sequence *s,
                         onnx_cursor *at)
{
    bool is_ragged = carrier->carriage == ONNX_AS_RAGGED;
    onnx_sequence parts = {0};
    if (s->form == ONNX_LISTED && !s->items.count) {
        parts.whole = empty_like(c, carrier->whole->dtype, carrier->whole->shape);
        parts.lengths = empty_like(c, QCC_I64, (ir_shape){1});
    } else if (is_ragged) {
        parts = onnx_as_ragged(c, s, carrier->axis);
    } else {
        parts.whole = onnx_stack(c, s);
    }
    *at->carried++ = parts.whole;
    if (is_ragged)
        *at->carried++ = parts.lengths;
}

static ir_value *at_rank(onnx_call *c, ir_value *single, int rank)
{
    ir_shape ones = {0};
    while (ones.rank < rank)
        onnx_append(c, &ones, onnx_size(c, 1));
    return ir_reshape(c->b, single, ones);
}

void onnx_load_carrier(onnx_call *c, const onnx_carrier *carrier, onnx_cursor *at)
{
    if (carrier->carriage == ONNX_AS_TENSOR && carrier->whole)
        *at->carried++ = at_rank(c, carrier->first, carrier->whole->shape.rank);
    else if (carrier->carriage == ONNX_AS_TENSOR)
        *at->carried++ = carrier->first;
    else if (carrier->carriage >= ONNX_AS_STACKED)
        put_sequence(c, carrier, onnx_sequence_of(c, carrier->first), at);
}

ir_value *onnx_read_carrier(onnx_call *c, const onnx_carrier *carrier, onnx_cursor *at)
{
    onnx_sequence s = {ONNX_LISTED};
    switch (carrier->carriage) {
    case ONNX_STAYS:
    case ONNX_UNTRIED: return carrier->first;
    case ONNX_AS_TENSOR: return *at->carried++;
    case ONNX_AS_STACK:
        if (at->stacked)
            s = onnx_join_sequences(c, onnx_sequence_of(c, carrier->first),
                                    &(onnx_sequence){ONNX_STACKED, .whole = *at->stacked++});
        break;
    case ONNX_AS_STACKED: s = (onnx_sequence){ONNX_STACKED, .whole = *at->carried++}; break;
    case ONNX_AS_RAGGED:
        s = (onnx_sequence){ONNX_RAGGED, .whole = at->carried[0], .lengths = at->carried[1],
                            .axis = carrier->axis};
        at->carried += 2;
    }
    return onnx_sequence_token(c, s);
}

/* The first axis after the first whose size is found in the body, or 0. */
static int local_axis(onnx_call *c, const ir_value *x)
{
    for (int axis = 1; axis < onnx_rank(x); axis++)
        if (onnx_is_local(c->importer->scope, onnx_dim(c, x, axis)))
            return axis;
    return 0;
}

/* Stacked if the items' shape is known outside the body, and otherwise ragged. */
static onnx_sequence as_carried(onnx_call *c, const onnx_sequence *s)
{
    onnx_sequence whole = onnx_as_whole(c, s);
    if (whole.form == ONNX_STACKED && local_axis(c, whole.whole))
        whole = onnx_as_ragged(c, &whole, local_axis(c, whole.whole) - 1);
    if (local_axis(c, whole.whole))
        onnx_refuse(c, "expected the items of a carried sequence to differ along one axis at most");
    return whole;
}

/* Paddle starts a variable as one number, whatever the body will make of it. That number then takes
 * the body's rank, but only once, since a body may add an axis in every turn. */
static bool adopts_rank(onnx_carrier *carrier, const ir_value *value)
{
    if (!carrier->is_placeholder || onnx_rank(value) == onnx_rank(carrier->first))
        return false;
    carrier->is_placeholder = false;
    carrier->whole = value->type;
    return true;
}

bool onnx_write_carrier(onnx_call *c, onnx_carrier *carrier, ir_value *value, onnx_cursor *at)
{
    const onnx_sequence *s = onnx_sequence_of(c, value);
    if (carrier->carriage == ONNX_STAYS)
        return true;
    if ((carrier->carriage == ONNX_AS_TENSOR) != !s ||
        (s && s->form == ONNX_LISTED && !s->items.count))
        onnx_refuse(
            c, "expected a carried tensor to stay one, and a sequence to stay one with some items");
    if (!s || !onnx_ok(c)) {
        *at->carried++ = value;
        return !onnx_ok(c) || !adopts_rank(carrier, value);
    }
    onnx_sequence whole = as_carried(c, s);
    bool is_ragged = whole.form == ONNX_RAGGED;
    if (onnx_ok(c) && carrier->carriage != ONNX_AS_RAGGED &&
        (is_ragged || carrier->carriage == ONNX_UNTRIED)) {
        *carrier = (onnx_carrier){is_ragged ? ONNX_AS_RAGGED : ONNX_AS_STACKED, carrier->first,
                                  whole.whole->type, whole.axis};
        return false;
    }
    if (carrier->carriage == ONNX_AS_STACK)
        *at->stacked++ = s->items.items[0];
    else if (onnx_ok(c))
        put_sequence(c, carrier, &whole, at);
    return true;
}
