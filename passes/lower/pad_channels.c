#include "ir/ops/window.h"
#include "passes/rewrite.h"

/* The least that a GPU copies to shared memory by itself. It gathers smaller pixels byte by byte.
 */
enum { CHANNEL_UNIT = 4 };

static ir_value *add_channels(ir_builder *b, ir_value *x, int64_t count)
{
    ir_dim none = ir_dim_const(b->graph->ctx, 0);
    ir_dim before[] = {none, none, none, none};
    ir_dim after[] = {none, none, none, ir_dim_const(b->graph->ctx, count)};
    return ir_build(b, &ir_op_extend, IR_ARGS(x),
                    IR_ATTRS(IR_DIMS("before", 4, before), IR_DIMS("after", 4, after)));
}

/* The new weights are 0, so the sums stay the same. */
static ir_value *pad_convolution(pass_rewriter *rw, ir_node *n)
{
    ir_dim channels = ir_shape_of(ir_arg(n, 0))->dims[3];
    if (!ir_dim_is_const(channels) || channels->constant % CHANNEL_UNIT == 0 ||
        !ir_constant_of(ir_arg(n, 1)))
        return NULL;
    int64_t missing = CHANNEL_UNIT - channels->constant % CHANNEL_UNIT;
    ir_window window = ir_window_of(n);
    ir_value *x = add_channels(rw->b, ir_arg(n, 0), missing);
    ir_value *weight = add_channels(rw->b, ir_arg(n, 1), missing);
    return ir_build_window(rw->b, n->op, IR_ARGS(x, weight, ir_arg(n, 2)), &window);
}

static const pass_rule rules[] = {
    {.include = pass_folding_rules},
    {&ir_op_convolve_int8, pad_convolution},
    {0},
};

const pass pass_pad_channels = {
    .name = "pad-channels",
    .doc =
        "Pads an integer convolution's input channels, such as an image's 3, to a multiple of 4, "
        "which a GPU reads much faster.",
    .rules = rules,
};
