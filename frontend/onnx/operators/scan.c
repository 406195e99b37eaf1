/* Running sums and products along an axis. */
#include "frontend/onnx/control/loop.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

#include <math.h>

typedef struct scan {
    int axis;
    bool reverse;
    double neutral;
    ir_value *(*combine)(onnx_call *c, ir_value *a, ir_value *b);
} scan;

/* For each element, the one that comes `distance` before it in the scan, or else the neutral. */
static ir_value *earlier(onnx_call *c, const scan *s, ir_value *x, ir_value *distance)
{
    ir_builder *b = c->b;
    ir_dim length = onnx_dim(c, x, s->axis);
    ir_value *own = onnx_arange(c, length);
    ir_value *places =
        ir_build(b, s->reverse ? &ir_op_add : &ir_op_sub, IR_ARGS(own, distance), IR_NO_ATTRS);
    ir_value *within = IR_BUILD(b, remainder, places, ir_dim_value(b, QCC_I64, length));
    ir_value *exists = onnx_along(c, IR_BUILD(b, eq, within, places), s->axis, onnx_rank(x));
    ir_value *neutral = onnx_like(c, x, s->neutral);
    return IR_BUILD(b, where, exists, onnx_select(c, x, within, s->axis), neutral);
}

/* Hillis and Steele's scan: each turn doubles the stretch that an element has gathered. */
static void double_stretch(onnx_call *c, const void *data, onnx_turn *turn)
{
    const scan *s = data;
    ir_value *x = turn->carried[0], *stretch = turn->carried[1];
    turn->carried[0] = s->combine(c, earlier(c, s, x, stretch), x);
    turn->carried[1] = IR_BUILD(c->b, add, stretch, stretch);
    ir_value *length = ir_dim_value(c->b, QCC_I64, onnx_dim(c, x, s->axis));
    turn->goes_on = IR_BUILD(c->b, lt, turn->carried[1], length);
}

/* Floats are gathered in f64. */
static ir_value *run_scan(onnx_call *c, const scan *s)
{
    qcc_dtype dtype = onnx_dtype_of(c->x[0]);
    ir_value *x = ir_cast(c->b, c->x[0], dtype == QCC_F32 ? QCC_F64 : dtype), *one = onnx_i64(c, 1);
    x = onnx_int(c, "exclusive", 0) ? earlier(c, s, x, one) : x;
    onnx_loop loop = {.first = IR_ARGS(x, one), .build = double_stretch, .data = s};
    return ir_cast(c->b, onnx_build_loop(c, &loop)[0], dtype);
}

static ir_value *multiply(onnx_call *c, ir_value *a, ir_value *b)
{
    return IR_BUILD(c->b, mul, a, b);
}

/* log(exp(a) + exp(b)) */
static ir_value *add_logarithms(onnx_call *c, ir_value *a, ir_value *b)
{
    ir_value *high = IR_BUILD(c->b, maximum, a, b), *low = IR_BUILD(c->b, minimum, a, b);
    ir_value *sum =
        IR_BUILD(c->b, add, high, IR_BUILD(c->b, softplus, IR_BUILD(c->b, sub, low, high)));
    return IR_BUILD(c->b, where, IR_BUILD(c->b, isinf, high), high, sum);
}

static ir_value *cumsum(onnx_call *c)
{
    return ir_build(c->b, &ir_op_cumsum, IR_ARGS(c->x[0]),
                    IR_ATTRS(IR_INT("axis", onnx_axis_input(c, 1, 0, onnx_rank(c->x[0]))),
                             IR_INT("exclusive", onnx_int(c, "exclusive", 0) != 0),
                             IR_INT("reverse", onnx_int(c, "reverse", 0) != 0)));
}

static ir_value *cumprod(onnx_call *c)
{
    int axis = onnx_axis_input(c, 1, 0, onnx_rank(c->x[0]));
    return run_scan(c, &(scan){axis, onnx_int(c, "reverse", 0), .neutral = 1, .combine = multiply});
}

static ir_value *log_cumsum_exp(onnx_call *c)
{
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), onnx_rank(c->x[0]));
    return run_scan(c, &(scan){axis, .neutral = -INFINITY, .combine = add_logarithms});
}

const onnx_operator onnx_scan_operators[] = {
    {"CumProd", cumprod, 2, 2, .axes_input = 1},
    {"CumSum", cumsum, 2, 2, .axes_input = 1},
    {"LogCumSumExp", log_cumsum_exp, 1, 1},
    {0},
};
