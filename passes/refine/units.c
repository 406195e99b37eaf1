/* The channels of a dynamic convolution's input share a scale, so a small one gets few codes. With
 * no data, two signs tell a channel's size: the weights that make it are as much larger as those
 * that read it are smaller. Either alone may mislead, since a dead channel has tiny weights on both
 * sides. So a channel is divided by what both agree on, and the weights that read it are
 * multiplied. */
#include "passes/refine/units.h"

#include "passes/quantize/choose/treatment.h"

#include <math.h>

enum {
    LONGEST_LOOK_BACK = 4, /* In nodes, for the layer that makes the input. */
    LEAST_SPREAD = 8,      /* Between two factors. Less does not repay a `mul`. */
    GREATEST_FACTOR = 1 << 16,
};

static bool keeps_sizes(const ir_node *n)
{
    return n->op == &ir_op_mul || n->op->role == IR_AVERAGES || n->op == &ir_op_max_pool2d ||
           n->op == &ir_op_relu || (n->op->role == IR_ACTIVATION && n->arg_count == 1);
}

/* Looks back through activations, pools and gates. */
static bool find_maker(const ir_value *x, pass_weighted *maker)
{
    ir_node *n = x->node;
    for (int i = 0; n && i < LONGEST_LOOK_BACK && keeps_sizes(n); i++) {
        bool is_second = n->op == &ir_op_mul &&
                         !ir_same_shape(ir_shape_of(ir_arg(n, 0)), ir_shape_of(ir_result(n, 0)));
        n = ir_arg(n, is_second)->node;
    }
    return n && n->op == &ir_op_conv2d && pass_read_layer(n, maker);
}

/* From squares to multiples of the median. Fails unless all are finite. */
static bool make_relative(ir_arena *arena, double *squares, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(squares[i]))
            return false;
    double usual = pass_quantile(arena, squares, count, 2);
    for (int64_t i = 0; i < count && usual > 0; i++)
        squares[i] = sqrt(squares[i] / usual);
    return usual > 0;
}

static double *row_squares(ir_arena *arena, const pass_weighted *l)
{
    double *squares = IR_ARRAY(arena, double, l->outputs);
    const float *weight = pass_with_elements(l, arena).weight->data;
    for (int64_t output = 0; output < l->outputs; output++)
        for (int64_t i = 0; i < l->inputs * l->taps; i++, weight++)
            squares[output] += (double)*weight * *weight;
    return squares;
}

/* NULL if the channels are alike. */
static float *choose_factors(ir_arena *arena, const pass_weighted *maker,
                             const pass_weighted *reader)
{
    int64_t count = maker->outputs;
    double *rows = row_squares(arena, maker), *columns = IR_ARRAY(arena, double, count);
    pass_weighted loaded = pass_with_elements(reader, arena);
    pass_add_column_squares(&loaded, columns);
    if (!make_relative(arena, rows, count) || !make_relative(arena, columns, count))
        return NULL;
    float *factors = IR_ARRAY(arena, float, count), least = 1, greatest = 1;
    for (int64_t i = 0; i < count; i++) {
        double made = rows[i], read = 1 / columns[i];
        double agreed = made > 1 ? fmax(fmin(made, read), 1) : fmin(fmax(made, read), 1);
        factors[i] = (float)fmax(fmin(agreed, GREATEST_FACTOR), 1.0 / GREATEST_FACTOR);
        least = fminf(least, factors[i]);
        greatest = fmaxf(greatest, factors[i]);
    }
    return greatest >= LEAST_SPREAD * least ? factors : NULL;
}

qcc_status pass_even_out_channels(const pass_context *pc, ir_arena *arena, ir_node *conv)
{
    pass_weighted maker, reader;
    if (pc->options->as_first_observed || !pass_read_layer(conv, &reader) ||
        pass_treatment_of(pc, conv) != PASS_AS_DYNAMIC || !find_maker(ir_arg(conv, 0), &maker) ||
        maker.outputs != reader.inputs * reader.groups)
        return QCC_OK;
    const float *factors = choose_factors(arena, &maker, &reader);
    if (!factors)
        return QCC_OK;
    RT_TRY(pass_scale_layer(&reader, arena, NULL, factors));
    rt_tensor *inverses = ir_tensor_new(arena, QCC_F32, 3, (int64_t[]){maker.outputs, 1, 1});
    for (int64_t i = 0; i < maker.outputs; i++)
        ((float *)inverses->data)[i] = 1 / factors[i];
    ir_builder b = ir_builder_before(conv);
    ir_value *x = IR_BUILD(&b, mul, ir_arg(conv, 0), ir_constant(&b, inverses));
    RT_TRY(b.status);
    ir_set_arg(conv, 0, x);
    return QCC_OK;
}
