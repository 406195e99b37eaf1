/* The attributes that convolutions and pools share, and their passage to the IR's 2-D ops. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_WINDOW_H
#define QCC_FRONTEND_ONNX_OPERATORS_WINDOW_H

#include "frontend/onnx/call.h"

enum { ONNX_DEPTH, ONNX_HEIGHT, ONNX_WIDTH, ONNX_MOST_SPATIAL };

typedef struct onnx_span {
    ir_dim input, kernel, before, after;
    int64_t stride, dilation;
} onnx_span;

/* A convolution's or pool's window. With fewer axes it uses the last spans, and the others have
 * size 1. */
typedef struct onnx_window {
    int first;
    onnx_span spans[ONNX_MOST_SPATIAL];
    enum { ONNX_NOTSET, ONNX_SAME_UPPER, ONNX_SAME_LOWER, ONNX_VALID } auto_pad;
} onnx_window;

/* For the first input. The kernel has the weight's size, or for NULL that of 'kernel_shape'. The
 * padding is that of 'pads'. */
onnx_window onnx_read_window(onnx_call *c, const ir_value *weight);
/* Axis `i` of `count`, with its pads, stride and dilation from the attributes. */
onnx_span onnx_read_span(onnx_call *c, ir_dim input, ir_dim kernel, int count, int i);
/* Applies 'auto_pad' as the operators other than ConvTranspose do. */
void onnx_pad_window(onnx_call *c, onnx_window *w);
/* An item of an attribute that has `count`. `least` is also its default. */
int64_t onnx_window_item(onnx_call *c, const char *name, int count, int index, int64_t least);
/* A span that changes nothing. */
onnx_span onnx_unit_span(onnx_call *c);
/* How far the kernel reaches, dilation included. */
ir_dim onnx_extent_of(onnx_call *c, const onnx_span *span);
/* The input position of each window and tap along an axis, as [windows, taps]. */
ir_value *onnx_tap_positions(onnx_call *c, const onnx_span *s, ir_dim windows);

/* The stride, dilation and pads of a 2-D op, and then `more`. */
ir_attrs onnx_window_attrs(onnx_call *c, const onnx_span *height, const onnx_span *width,
                           ir_attrs more);
/* [N, C, W] as [N, C, 1, W]. Dequantized values stay so, and constants too. */
ir_value *onnx_as_image(onnx_call *c, ir_value *x);

#endif
