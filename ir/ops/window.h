/* Windows that slide over images: what convolutions and pools share.
 *
 * The ops that models use take [N, C, H, W]. They expand to the primitives here, which take
 * [N, H, W, C] because that is what vectors want, between two permutes that `layout` cancels. */
#ifndef QCC_IR_OPS_WINDOW_H
#define QCC_IR_OPS_WINDOW_H

#include "ir/builder.h"

enum { IR_LONGEST_WINDOW = 1 << 20 }; /* Along one axis. It bounds strides and dilations too. */

/* Each pair is height, then width. Output o and tap j meet input o * stride + j * dilation -
 * before, which is padding if it lies outside the image. */
typedef struct ir_window {
    ir_dim kernel[2], before[2], after[2], size[2]; /* `size` is the output's. */
    int64_t stride[2], dilation[2];
} ir_window;

#define IR_WINDOW_ATTRS                                   \
    {"stride", IR_ATTR_INTS}, {"dilation", IR_ATTR_INTS}, \
    {                                                     \
        "pads", IR_ATTR_DIMS                              \
    }
#define IR_WINDOW_DOC                                                                        \
    " `stride` and `dilation` are [height, width] and default to 1; `pads` are [top, left, " \
    "bottom, right] and default to 0."

/* Check IR_WINDOW_ATTRS, for two axes or for any number. */
qcc_status ir_check_window(ir_node *n);
qcc_status ir_check_window_axes(ir_node *n, int axes);
/* Reads a node's window attributes; `size` is left for the caller. */
ir_window ir_read_window(const ir_node *n, const ir_dim kernel[2]);
/* How far a window reaches along an axis, dilation included. */
ir_dim ir_window_extent(ir_context *ctx, const ir_window *w, int axis);
/* How far all the windows together reach, from the start of the first. */
ir_dim ir_window_reach(ir_context *ctx, const ir_window *w, int axis);
/* Sets `size` to the number of windows that fit the padded input, which must hold one. With
 * `ceil_mode` the last may stick out, as long as it starts before the padding at the end. */
qcc_status ir_fit_window(ir_node *n, const ir_dim input[2], bool ceil_mode, ir_window *w);

/* Builds a `convolve`, `convolve_int8`, `convolve_int16`, `depthwise`, `depthwise_int8`,
 * `window_sum` or `window_max`; and gives back the window of one. */
ir_value *ir_build_window(ir_builder *b, const ir_op *op, ir_values args, const ir_window *w);
ir_window ir_window_of(const ir_node *n);
/* Whether a `convolve` of any type has weights of a modest, fixed size, and windows that lie close
 * together, so that a CPU can work on a copy of a few lines of the input. */
bool ir_has_small_window(const ir_node *n);

#endif
