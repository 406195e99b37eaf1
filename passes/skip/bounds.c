#include "passes/skip/bounds.h"

#include "ir/infer.h"
#include "ir/lazy.h"
#include "ir/ops/attention.h"
#include "runtime/int4.h"

#include <math.h>
#include <string.h>

/* Beyond this a value counts as unbounded. A sum of LONGEST_ROW such values is still finite. */
static const double vast = 1e30;
enum { LONGEST_ROW = 1 << 20 };
/* More than all the rounding within one op. */
static const double slack = 1.01;

/* ---- Constants ---- */

static double integer_range(qcc_dtype dtype)
{
    if (dtype == QCC_U64)
        return 0x1p64;
    return fmax(-(double)rt_dtype_min(dtype), (double)rt_dtype_max(dtype));
}

/* Without its sign, a float is ordered as its bits are, with NaN last. This loop vectorizes. */
static double greatest_float(const rt_tensor *tensor)
{
    int32_t most = 0;
    for (int64_t i = 0; i < tensor->count; i++) {
        int32_t bits;
        memcpy(&bits, (const float *)tensor->data + i, sizeof bits);
        bits &= INT32_MAX;
        most = bits > most ? bits : most;
    }
    float value;
    memcpy(&value, &most, sizeof value);
    return value;
}

static double constant_bound(const rt_tensor *tensor)
{
    if (tensor->dtype == QCC_F32)
        return greatest_float(tensor);
    if (rt_dtype_is_float(tensor->dtype))
        return INFINITY;
    return tensor->count == 1 ? fabs(rt_get_real(tensor, 0)) : integer_range(tensor->dtype);
}

/* The least magnitude in a divisor; 0 unless it is a constant, and NaN if it holds one. */
static double least_divisor(const ir_value *divisor)
{
    const rt_tensor *tensor = ir_constant_of(divisor);
    double least = tensor ? INFINITY : 0;
    for (int64_t i = 0; tensor && i < tensor->count && !isnan(least); i++)
        if (!(fabs(rt_get_real(tensor, i)) >= least))
            least = fabs(rt_get_real(tensor, i));
    return least;
}

/* ---- Ops, given the bounds `x` of their operands, which are all finite ---- */

static double row_length(const ir_node *n)
{
    ir_dim length = ir_last_dim(ir_ctx(n), ir_arg_shape(n, 0));
    return length->high <= LONGEST_ROW ? (double)length->high : INFINITY;
}

/* Quantizing a row moves an element by far less than its magnitude plus 1. */
static double dynamic_layer_bound(const ir_node *n, const double *x)
{
    const rt_tensor *packed = ir_constant_of(ir_arg(n, 1));
    double weight = UINT8_MAX * greatest_float(packed->parts[RT_SCALE]);
    return (2 * x[0] + 1) * weight * row_length(n) + greatest_float(packed->parts[RT_BIAS]);
}

/* No element is above sqrt(n) times the root mean square. If the squares overflow, it comes to 0.
 */
static double norm_bound(const ir_node *n, const double *x)
{
    if (!(ir_attr_of(n, "eps")->real >= 1 / vast))
        return INFINITY;
    return 2 * sqrt(row_length(n)) * (ir_arg(n, 1) ? x[1] : 1) + x[2];
}

static bool is_one_of(const ir_node *n, const ir_op *const *ops)
{
    while (*ops && *ops != n->op)
        ops++;
    return *ops != NULL;
}

#define IS_ONE_OF(n, ...) is_one_of(n, (const ir_op *const[]){__VA_ARGS__, NULL})

static double arithmetic_bound(const ir_node *n, const double *x)
{
    if (IS_ONE_OF(n, &ir_op_tanh, &ir_op_sigmoid, &ir_op_erf, &ir_op_sin, &ir_op_cos))
        return 1;
    if (IS_ONE_OF(n, &ir_op_neg, &ir_op_abs, &ir_op_relu, &ir_op_gelu, &ir_op_silu,
                  &ir_op_hardswish, &ir_op_softplus, &ir_op_cast, &ir_op_copy))
        return x[0] + 1;
    if (IS_ONE_OF(n, &ir_op_minimum, &ir_op_maximum, &ir_op_clamp, &ir_op_where))
        return fmax(x[0], fmax(x[1], x[2]));
    if (IS_ONE_OF(n, &ir_op_add, &ir_op_sub))
        return x[0] + x[1];
    if (n->op == &ir_op_mul)
        return x[0] * x[1];
    if (n->op == &ir_op_div)
        return x[0] / least_divisor(ir_arg(n, 1));
    if (n->op == &ir_op_leaky_relu)
        return x[0] * (1 + fabsf(ir_attr_of(n, "slope")->real));
    if (n->op == &ir_op_decode)
        return (x[0] + x[1]) * x[2];
    if (n->op == &ir_op_dequantize_product)
        return x[0] * x[1] * x[2] + x[3] + (x[1] * x[2] > vast ? INFINITY : 0);
    return INFINITY;
}

static double op_bound(const ir_node *n, const double *x)
{
    if (ir_has(n, IR_ELEMENTWISE))
        return arithmetic_bound(n, x);
    if (n->op == &ir_op_softmax)
        return 1;
    if (n->op == &ir_op_dequantize)
        return (x[0] + x[2]) * x[1];
    if (n->op == &ir_op_hadamard) /* The sums come before their division. */
        return x[0] * RT_HADAMARD_BLOCK;
    if (n->op == &ir_op_linear)
        return x[0] * x[1] * row_length(n) + x[2];
    if (n->op == &ir_op_linear_int4) /* Rounding lets no input outgrow the greatest. */
        return (x[0] + 1) * x[2] * RT_INT4_OFFSET * row_length(n);
    if (n->op == &ir_op_linear_dynamic)
        return dynamic_layer_bound(n, x);
    if (IS_ONE_OF(n, &ir_op_layer_norm, &ir_op_rms_norm))
        return norm_bound(n, x);
    if (n->op == &ir_op_matmul) /* No tensor has more elements than that. */
        return x[0] * x[1] * fmin(row_length(n), (double)RT_MAX_ELEMENTS);
    return INFINITY;
}

/* The sums are at most 2^31, which comes to 16 times the length of a value. The mask is vouched
 * for: one that could give NaN hides nothing. */
static double attention_bound(const ir_node *n, const double *bounds)
{
    double lengths[IR_VALUES + 1];
    for (int i = IR_QUERIES; i <= IR_VALUES; i++) {
        lengths[i] = (bounds[ir_arg(n, i)->id] + 1) * sqrt(IR_WIDEST_HEAD);
        if (!(lengths[i] * lengths[i] <= vast))
            return INFINITY;
    }
    double scores = lengths[IR_QUERIES] * lengths[IR_KEYS] * fabsf(ir_attr_of(n, "scale")->real);
    scores += fabsf(ir_attr_of(n, "cap")->real);
    scores += ir_arg(n, IR_MORE_BIAS) ? bounds[ir_arg(n, IR_MORE_BIAS)->id] : 0;
    return scores <= vast ? 16 * lengths[IR_VALUES] * slack : INFINITY;
}

static double float_bound(const ir_node *n, const double *bounds)
{
    double x[IR_MAX_OPERANDS] = {0}, greatest = 0;
    for (int i = 0; i < n->arg_count; i++) {
        double bound = bounds[ir_arg(n, i)->id];
        if (isinf(bound))
            return INFINITY;
        if (i < IR_MAX_OPERANDS)
            x[i] = bound;
        if (ir_arg_dtype(n, i) == QCC_F32)
            greatest = fmax(greatest, bound);
    }
    return ir_has(n, IR_MOVES_DATA) ? greatest : op_bound(n, x) * slack;
}

/* A lazy weight is read for this, and stays in its file. */
static double read_bound(const ir_graph *graph, const rt_tensor *constant)
{
    ir_arena *scratch = ir_arena_new(graph->arena);
    double bound = constant_bound(ir_read_tensor(graph->ctx, scratch, constant));
    ir_arena_free(scratch);
    return bound;
}

static double value_bound(const ir_value *value, const double *bounds, const ir_table *vouched)
{
    const ir_node *n = value->node;
    const rt_tensor *constant = ir_peek_constant(value);
    if (value->type->kind != IR_TENSOR) /* The parts of a packed weight are read by its layer. */
        return constant ? 0 : INFINITY;
    if (constant)
        return read_bound(n->graph, constant);
    if (!rt_dtype_is_float(value->type->dtype))
        return integer_range(value->type->dtype);
    if (!n || value->type->dtype != QCC_F32)
        return INFINITY;
    if (n->op == &ir_op_attention && !ir_has_cache(n) &&
        (ir_pointer_find(vouched, n) || !ir_arg(n, IR_MASK)))
        return attention_bound(n, bounds);
    if (!ir_pointer_find(vouched, n))
        return float_bound(n, bounds);
    return n->op == &ir_op_softmax ? slack : bounds[ir_arg(n, 1)->id] * slack;
}

const double *pass_bound_magnitudes(const ir_graph *graph, const ir_table *vouched, ir_arena *arena)
{
    double *bounds = IR_ARRAY(arena, double, graph->value_count);
    for (int i = 0; i < graph->params.count; i++)
        bounds[graph->params.items[i]->id] = value_bound(graph->params.items[i], bounds, vouched);
    IR_EACH_NODE (n, graph)
        for (int i = 0; i < n->results.count; i++) {
            double bound = value_bound(ir_result(n, i), bounds, vouched);
            bounds[ir_result(n, i)->id] = bound <= vast ? bound : INFINITY;
        }
    return bounds;
}
