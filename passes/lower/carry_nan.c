/* Codes cannot hold NaN, so a static layer would turn one into plausible numbers. This pass sends
 * it around the integer layers instead.
 *
 * A value that comes from codes gets a *witness*: a float for each index of its first few axes,
 * which is NaN if that part of the value should be. For an image classifier the witness is the
 * maximum of each input image; it passes all the convolutions untouched, and turns that image's
 * logits into NaN at the end. */
#include "ir/infer.h"
#include "ir/ops/reduce.h"
#include "passes/pass.h"

#include <math.h>

typedef struct facts {
    bool is_suspect; /* A float that may itself hold NaN. */
    ir_value *witness;
} facts;

typedef struct carrier {
    ir_builder b;
    ir_table facts; /* By value. */
} carrier;

enum { CANNOT_CARRY = -1 };

static facts *facts_of(carrier *c, const ir_value *value)
{
    void **place = ir_pointer_place(&c->facts, value);
    if (!*place)
        *place = IR_NEW(c->facts.arena, facts);
    return *place;
}

static bool is_float(const ir_value *value)
{
    return value->type->kind == IR_TENSOR && rt_dtype_is_float(value->type->dtype);
}

/* ---- Where NaN can come from ---- */

static bool is_finite(const rt_tensor *tensor)
{
    for (int64_t i = 0; i < tensor->count; i++)
        if (!isfinite(rt_get_real(tensor, i)))
            return false;
    return true;
}

static bool may_make_nan(const ir_node *n)
{
    static const ir_op *const partial[] = {&ir_op_log,        &ir_op_sqrt,   &ir_op_rsqrt,
                                           &ir_op_reciprocal, &ir_op_pow,    &ir_op_fmod,
                                           &ir_op_remainder,  &ir_op_custom, &ir_op_host};
    for (int i = 0; i < RT_COUNT(partial); i++)
        if (n->op == partial[i])
            return true;
    if (n->regions[0])
        return true;
    if (n->constant) /* Such as the -inf of a mask, which may hide a whole row. */
        return is_float(ir_result(n, 0)) && !is_finite(ir_constant_of(ir_result(n, 0)));
    return n->op == &ir_op_div && !ir_constant_of(ir_arg(n, 1));
}

/* ---- Which axes an op keeps apart ---- */

static int common_axes(const ir_shape *a, const ir_shape *b)
{
    int count = 0;
    while (count < rt_min(a->rank, b->rank) && a->dims[count] == b->dims[count])
        count++;
    return count;
}

static bool multiplies_matrices(const ir_node *n)
{
    return n->op == &ir_op_matmul || n->op == &ir_op_attention;
}

static int first_mixed_axis(const ir_node *n)
{
    int rank = ir_arg_shape(n, 0)->rank, first = 0;
    if (ir_attr_index(n->op, "dilation") >= 0 || n->op->role == IR_AVERAGES)
        rank = 1;
    if (n->op == &ir_op_permute) {
        while (first < rank && ir_attr_of(n, "axes")->ints[first] == first)
            first++;
        return first;
    }
    if (ir_attr_index(n->op, "axes") >= 0) {
        const ir_attr *axes = ir_attr_of(n, "axes");
        for (int i = 0; i < axes->count; i++)
            rank = (int)rt_min(rank, axes->ints[i]);
        return axes->count ? rank : 0;
    }
    if (n->op != &ir_op_dequantize && ir_attr_index(n->op, "axis") >= 0)
        return (int)ir_int_attr(n, "axis");
    bool mixes_rows =
        ir_has(n, IR_CONTRACTION) || n->op == &ir_op_layer_norm || n->op == &ir_op_rms_norm;
    return rank - (multiplies_matrices(n) ? 2 : mixes_rows && rank > 1);
}

/* Whether a NaN in this operand would spread to the result, and leave no other mark. */
static bool spreads_nan(const ir_node *n, int index)
{
    if (n->results.count != 1 || n->op == &ir_op_where || ir_has(n, IR_STATEFUL | IR_EFFECT) ||
        n->body || n->op->routine)
        return false;
    return !is_float(ir_arg(n, index)) || is_float(ir_result(n, 0)) ||
           n->op == &ir_op_quantize_per_tensor;
}

/* How many of the operand's first axes are the result's too, with nothing crossing them. */
static int kept_axes(const ir_node *n, int index)
{
    if (!spreads_nan(n, index))
        return CANNOT_CARRY;
    const ir_shape *from = ir_arg_shape(n, index), *to = ir_shape_of(ir_result(n, 0));
    bool broadcasts = ir_has(n, IR_ELEMENTWISE) || multiplies_matrices(n) || n->op == &ir_op_expand;
    if (broadcasts ? from->rank != to->rank : index > 0 && n->op != &ir_op_cat)
        return 0;
    int common = common_axes(from, to);
    return ir_has(n, IR_ELEMENTWISE) ? common : (int)rt_min(common, first_mixed_axis(n));
}

/* ---- Witnesses ---- */

static ir_value *shorten(ir_builder *b, ir_value *witness, int rank)
{
    return ir_reduce_axes(b, &ir_op_amax, witness, ~0U << rt_max(rank, 0), false);
}

static ir_value *join(ir_builder *b, ir_value *first, ir_value *second)
{
    if (!first || !second || first == second)
        return first ? first : second;
    int rank = (int)rt_min(ir_shape_of(first)->rank, ir_shape_of(second)->rank);
    first = shorten(b, first, rank);
    return IR_BUILD(b, maximum, first, shorten(b, second, rank));
}

/* `x` with NaN wherever its witness has it. */
static ir_value *restore(carrier *c, ir_value *x)
{
    ir_builder *b = &c->b;
    ir_value *witness = facts_of(c, x)->witness;
    ir_shape shape = *ir_shape_of(witness);
    while (shape.rank < ir_shape_of(x)->rank)
        shape.dims[shape.rank++] = ir_dim_const(b->graph->ctx, 1);
    ir_value *is_nan = IR_BUILD(b, isnan, ir_reshape(b, witness, shape));
    ir_value *y = IR_BUILD(b, where, is_nan, ir_scalar_like(b, x, NAN), x);
    if (y) {
        y->name = x->name;
        facts_of(c, y)->is_suspect = true;
    }
    return y;
}

/* What operand `index` adds to the result's witness. A float takes its NaN back where that is more
 * exact. */
static ir_value *carry_operand(carrier *c, ir_node *n, int index)
{
    ir_value *x = ir_arg(n, index), *witness = facts_of(c, x)->witness;
    if (!witness)
        return NULL;
    int kept = kept_axes(n, index), rank = ir_shape_of(witness)->rank;
    if (ir_has(n, IR_MOVES_DATA) && n->arg_count == 1 && rank == ir_shape_of(x)->rank)
        return ir_result(ir_build_like(&c->b, n, IR_ARGS(witness), NULL), 0);
    if (is_float(x) && kept < rt_min(rank, 1)) {
        ir_value *restored = restore(c, x);
        ir_set_arg(n, index, restored ? restored : x);
        return NULL;
    }
    return kept == CANNOT_CARRY ? NULL : shorten(&c->b, witness, kept);
}

static void visit(carrier *c, ir_node *n)
{
    ir_value *witness = NULL;
    bool is_suspect = may_make_nan(n);
    for (int i = 0; i < n->arg_count; i++) {
        witness = join(&c->b, witness, carry_operand(c, n, i));
        is_suspect |= facts_of(c, ir_arg(n, i))->is_suspect;
    }
    if (n->op == &ir_op_quantize_per_tensor && facts_of(c, ir_arg(n, 0))->is_suspect)
        witness = join(&c->b, witness, ir_arg(n, 0));
    for (int i = 0; i < n->results.count; i++)
        *facts_of(c, ir_result(n, i)) = (facts){is_suspect && is_float(ir_result(n, i)), witness};
}

/* Whether the graph multiplies codes. A model that only quantizes and dequantizes means just what
 * its ops say. */
static bool has_static_layer(const ir_graph *graph)
{
    bool quantizes = false, multiplies = false;
    IR_EACH_NODE (n, graph) {
        quantizes |= n->op == &ir_op_quantize_per_tensor;
        multiplies |= n->op->role == IR_WEIGHTED && ir_arg_dtype(n, 0) == QCC_U8;
    }
    return quantizes && multiplies;
}

static qcc_status run(pass_context *pc)
{
    ir_graph *graph = pc->method->graph;
    if (!has_static_layer(graph))
        return QCC_OK;
    carrier c = {.facts = {pc->arena}};
    for (int i = 0; i < graph->params.count; i++)
        facts_of(&c, graph->params.items[i])->is_suspect = is_float(graph->params.items[i]);
    IR_EACH_NODE (n, graph) {
        c.b = ir_builder_before(n);
        visit(&c, n);
        RT_TRY(c.b.status);
    }
    return QCC_OK;
}

const pass pass_carry_nan = {
    .name = "carry-nan",
    .doc = "Has a sample that holds NaN where it is quantized statically come out as NaN, as it "
           "would in float. Nothing else changes.",
    .fidelity = PASS_QUANTIZES,
    .run = run,
};
