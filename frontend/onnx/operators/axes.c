#include "frontend/onnx/operators/axes.h"

#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

/* The sets of axes that a run may yet have, each as a mask with a bit for each axis. */
typedef struct candidates {
    const onnx_operator *op;
    ir_value *mask;   /* The run's own. */
    const int *masks; /* In rising order. */
    int count;
} candidates;

bool onnx_has_open_axes(onnx_call *c, const onnx_operator *op)
{
    ir_value *axes = op->axes_input ? c->x[op->axes_input] : NULL;
    if (!axes || ir_dim_is(onnx_element_count(c, axes), 0))
        return false;
    axes = onnx_fold(c->importer, axes);
    if (!axes || ir_peek_constant(axes))
        return false;
    const onnx_fraction *numbers = onnx_numbers_of(c->importer, axes);
    for (int i = 0; numbers && i < onnx_element_count(c, axes)->constant; i++)
        if (!onnx_fraction_is_const(numbers[i]))
            return true;
    return !numbers;
}

static ir_value *convert_for(onnx_call *c, const onnx_operator *op, int mask)
{
    ir_value *own = c->x[op->axes_input];
    int64_t count = __builtin_popcount((unsigned)mask);
    rt_tensor *axes = ir_tensor_new(c->arena, QCC_I64, 1, &count);
    for (int i = 0; mask; i++, mask &= mask - 1)
        rt_set_integer(axes, i, __builtin_ctz((unsigned)mask));
    c->x[op->axes_input] = ir_constant(c->b, axes);
    ir_value *y = onnx_convert(c, op, (ir_values){c->input_count, c->x});
    c->x[op->axes_input] = own;
    return y;
}

static ir_value *choose_among(onnx_call *c, const candidates *all);

static void build_half(onnx_call *c, const void *data, bool is_lower, ir_value **results)
{
    candidates half = *(const candidates *)data;
    int lower = half.count / 2;
    half.masks += is_lower ? 0 : lower;
    half.count = is_lower ? lower : half.count - lower;
    results[0] = choose_among(c, &half);
}

static ir_value *choose_among(onnx_call *c, const candidates *all)
{
    if (all->count == 1 || !onnx_ok(c))
        return convert_for(c, all->op, all->masks[0]);
    int middle = all->masks[all->count / 2];
    ir_value *is_lower = IR_BUILD_WITH(c->b, lt, all->mask, middle), *y = NULL;
    onnx_choice_of_two choice = {{is_lower}, .result_count = 1, .build = build_half, .data = all};
    if (onnx_ok(c) && onnx_branch(c, &choice, &y) == ONNX_DECIDED)
        build_half(c, all, onnx_decide(c, &choice.condition) == IR_ALWAYS, &y);
    return y;
}

/* A run fails unless the axes are in range and differ. */
static ir_value *mask_of(onnx_call *c, onnx_list axes, int index, int rank)
{
    ir_builder *b = c->b;
    ir_value *mask = onnx_i64(c, 0), *one = onnx_i64(c, 1), *is_valid = ir_scalar(b, QCC_BOOL, 1);
    for (int i = 0; i < axes.count; i++) {
        ir_value *axis = onnx_size_item(c, axes, index, i);
        ir_value *turned = IR_BUILD_WITH(b, add, axis, rank);
        axis = IR_BUILD(b, where, IR_BUILD_WITH(b, lt, axis, 0), turned, axis);
        ir_value *bit =
            IR_BUILD_WITH(b, bitwise_and, IR_BUILD(b, shift_left, one, axis), (1 << rank) - 1);
        ir_value *more = IR_BUILD(b, bitwise_or, mask, bit);
        is_valid = IR_BUILD(b, logical_and, is_valid, IR_BUILD(b, ne, more, mask));
        mask = more;
    }
    onnx_require(
        c, is_valid,
        ir_format(c->arena, "expected different axes, each from %d to %d", -rank, rank - 1));
    return mask;
}

ir_value *onnx_convert_for_any_axes(onnx_call *c, const onnx_operator *op)
{
    onnx_list axes = onnx_open_sizes(c, op->axes_input, "axes", -1);
    int rank = onnx_rank(c->x[0]) + (op->adds_axes ? axes.count : 0);
    if (rank > QCC_MAX_RANK)
        return onnx_refuse(c, "expected a result of at most %d axes", QCC_MAX_RANK);
    if (axes.count > rank)
        return onnx_invalid(c, "expected at most %d axes, found %d", rank, axes.count);
    int masks[1 << QCC_MAX_RANK] = {0}, count = 0;
    for (int mask = 0; mask < 1 << rank; mask++)
        if (__builtin_popcount((unsigned)mask) == axes.count)
            masks[count++] = mask;
    return choose_among(c, &(candidates){op, mask_of(c, axes, op->axes_input, rank), masks, count});
}
