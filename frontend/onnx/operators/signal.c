/* Fourier transforms, their windows, and the mel scale. */
#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/operators/cast.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

#include <math.h>

static ir_dim size_input(onnx_call *c, int index, const char *name, ir_dim otherwise)
{
    onnx_list given = c->x[index] ? onnx_bound_sizes(c, index, name, 1) : (onnx_list){0};
    return given.given ? given.items[0] : otherwise;
}

static ir_value *transform(onnx_call *c, ir_value *x, ir_dim length, bool inverse, bool onesided)
{
    return ir_build(c->b, &ir_op_dft, IR_ARGS(x),
                    IR_ATTRS(IR_DIM("length", length), IR_INT("inverse", inverse),
                             IR_INT("onesided", onesided)));
}

static ir_value *dft(onnx_call *c)
{
    int rank = onnx_rank(c->x[0]);
    int axis = onnx_axis_input(c, 2, onnx_int(c, "axis", c->opset < 20 ? 1 : -2), rank);
    if (axis == rank - 1)
        return onnx_invalid(c, "expected an axis before the last, which holds complex numbers");
    bool inverse = onnx_int(c, "inverse", 0), onesided = onnx_int(c, "onesided", 0);
    ir_dim length = onnx_dim(c, c->x[0], axis);
    length = inverse && onesided ? ir_dim_affine(c->ctx, length, 2, -2) : length;
    length = size_input(c, 1, "dft_length", length);
    ir_value *y = transform(c, ir_move_axis(c->b, c->x[0], axis, -2), length, inverse, onesided);
    return ir_move_axis(c->b, y, -2, axis);
}

/* From signal[batch, samples, parts] to [batch, frames, length, parts]. */
static ir_value *cut_frames(onnx_call *c, ir_value *signal, ir_dim length, ir_dim step)
{
    ir_shape shape = onnx_shape(c, signal);
    ir_dim spare = ir_dim_sub(c->ctx, shape.dims[1], length), parts = shape.dims[2];
    ir_dim frames = ir_dim_affine(c->ctx, ir_dim_div(c->ctx, spare, step), 1, 1);
    ir_value *stride = ir_dim_value(c->b, QCC_I64, ir_dim_mul(c->ctx, step, parts));
    ir_value *starts = IR_BUILD(c->b, mul, onnx_unsqueeze(c, onnx_arange(c, frames), 1), stride);
    ir_value *places =
        IR_BUILD(c->b, add, starts, onnx_arange(c, ir_dim_mul(c->ctx, length, parts)));
    ir_value *y = onnx_select(c, onnx_merge_from(c, signal, 1), places, 1);
    return ir_reshape(c->b, y, ONNX_SHAPE(shape.dims[0], frames, length, parts));
}

/* PyTorch's exporter leaves out the last axis of a real signal, and ONNX Runtime allows that. */
static ir_value *stft(onnx_call *c)
{
    if (!onnx_expect_rank(c, 0, 2, 3) || !onnx_expect_rank(c, 2, 1, 1))
        return NULL;
    ir_value *signal = onnx_rank(c->x[0]) == 2 ? onnx_unsqueeze(c, c->x[0], 2) : c->x[0];
    ir_value *window = c->x[2];
    ir_dim length = window ? onnx_dim(c, window, 0) : onnx_dim(c, signal, 1);
    ir_dim stated = size_input(c, 3, "frame_length", length);
    if (window)
        onnx_require_size(c, stated, length, "'frame_length'");
    else
        length = stated;
    ir_dim step = size_input(c, 1, "frame_step", length);
    if (step->high < 1)
        return onnx_invalid(c, "expected a 'frame_step' of at least 1");
    ir_value *frames = cut_frames(c, signal, length, step);
    frames = window ? IR_BUILD(c->b, mul, frames, onnx_unsqueeze(c, window, 1)) : frames;
    return transform(c, frames, length, false, onnx_int(c, "onesided", 1));
}

/* ---- Windows ---- */

static ir_value *as_output_type(onnx_call *c, ir_value *x)
{
    return onnx_cast_to(c, x, onnx_int(c, "output_datatype", ONNX_FLOAT));
}

/* The sum of weights[k] * cos(k * angle), where the angle makes one turn over the window. */
static ir_value *cosine_window(onnx_call *c, const double *weights, int count)
{
    ir_builder *b = c->b;
    ir_dim size = size_input(c, 0, "size", onnx_size(c, 1));
    ir_dim period = ir_dim_affine(c->ctx, size, 1, onnx_int(c, "periodic", 1) ? 0 : -1);
    ir_value *turns = ir_cast(b, onnx_arange(c, size), QCC_F64);
    turns = IR_BUILD(b, div, turns, ir_dim_value(b, QCC_F64, period));
    ir_value *y = ir_scalar(b, QCC_F64, weights[0]);
    for (int k = 1; k < count; k++) {
        ir_value *wave = IR_BUILD(b, cos, onnx_scale(c, turns, 2 * M_PI * k));
        y = IR_BUILD(b, add, y, onnx_scale(c, wave, weights[k]));
    }
    return as_output_type(c, y);
}

static ir_value *hann_window(onnx_call *c)
{
    return cosine_window(c, (double[]){0.5, -0.5}, 2);
}

static ir_value *hamming_window(onnx_call *c)
{
    double alpha = c->opset < 29 ? 25.0 / 46 : onnx_float(c, "alpha", 0.54F);
    double beta = c->opset < 29 ? 21.0 / 46 : onnx_float(c, "beta", 0.46F);
    return cosine_window(c, (double[]){alpha, -beta}, 2);
}

static ir_value *blackman_window(onnx_call *c)
{
    return cosine_window(c, (double[]){0.42, -0.5, 0.08}, 3);
}

/* ---- The mel scale ---- */

/* In units that leave out the scale's constant factor. */
static ir_value *as_mels(onnx_call *c, ir_value *hertz)
{
    hertz = ir_cast(c->b, onnx_as_scalar(c, hertz), QCC_F64);
    return IR_BUILD(c->b, log1p, IR_BUILD_WITH(c->b, div, hertz, 700));
}

/* The DFT's bins at which the triangles begin, peak and end. */
static ir_value *mel_corners(onnx_call *c, ir_dim count, ir_dim length)
{
    ir_builder *b = c->b;
    ir_value *low = as_mels(c, c->x[3]), *span = IR_BUILD(b, sub, as_mels(c, c->x[4]), low);
    ir_value *step = IR_BUILD(b, div, span, ir_dim_value(b, QCC_F64, count));
    ir_value *mels = IR_BUILD(b, mul, ir_cast(b, onnx_arange(c, count), QCC_F64), step);
    ir_value *hertz = onnx_scale(c, IR_BUILD(b, expm1, IR_BUILD(b, add, mels, low)), 700);
    hertz = IR_BUILD(b, mul, hertz, ir_dim_value(b, QCC_F64, ir_dim_affine(c->ctx, length, 1, 1)));
    ir_value *rate = ir_cast(b, onnx_as_scalar(c, c->x[2]), QCC_F64);
    return IR_BUILD(b, floor, IR_BUILD(b, div, hertz, rate));
}

static ir_value *mel_weight_matrix(onnx_call *c)
{
    ir_builder *b = c->b;
    ir_dim two = onnx_size(c, 2), bands = size_input(c, 0, "num_mel_bins", two);
    ir_dim length = size_input(c, 1, "dft_length", two);
    ir_value *corners = mel_corners(c, ir_dim_add(c->ctx, bands, two), length);
    ir_value *peaks = ir_narrow(b, corners, 0, onnx_size(c, 1), bands, 1);
    ir_value *bins = onnx_arange(c, ir_dim_affine(c->ctx, ir_dim_div(c->ctx, length, two), 1, 1));
    bins = ir_cast(b, onnx_unsqueeze(c, bins, 1), QCC_F64);
    ir_value *starts = ir_narrow(b, corners, 0, onnx_size(c, 0), bands, 1);
    ir_value *ends = ir_narrow(b, corners, 0, two, bands, 1);
    ir_value *feet = IR_BUILD(b, where, IR_BUILD(b, lt, bins, peaks), starts, ends);
    ir_value *width = IR_BUILD_WITH(b, maximum, IR_BUILD(b, abs, IR_BUILD(b, sub, peaks, feet)), 1);
    ir_value *drop = IR_BUILD(b, div, IR_BUILD(b, abs, IR_BUILD(b, sub, bins, peaks)), width);
    return as_output_type(c, IR_BUILD(b, relu, IR_BUILD(b, sub, onnx_like(c, drop, 1), drop)));
}

const onnx_operator onnx_signal_operators[] = {
    {"BlackmanWindow", blackman_window, 1, 1},
    {"DFT", dft, 1, 3, .axes_input = 2},
    {"HammingWindow", hamming_window, 1, 1},
    {"HannWindow", hann_window, 1, 1},
    {"MelWeightMatrix", mel_weight_matrix, 5, 5},
    {"STFT", stft, 2, 4},
    {0},
};
