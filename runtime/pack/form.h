/* Forms: weights rearranged for a kernel. A form is correct at every number of rows, is made on
 * first need, and stays with the weight's tensor.
 *
 * RT_FORM_PANELS   f32: [N / 16][K][16]. i8: [N / 16][K / 4][16][4], so that one vector lane holds
 *                  four neighbouring weights of one channel. Each line of a window is padded to
 *                  whole quads, so that it can meet a line of the image where that lies.
 * RT_FORM_GROUPED  i8: streams for the grouped kernel; see runtime/pack/grouped.h.
 * RT_FORM_SIGNS    i8, for the xor kernel. Each panel is 16 starting sums, and then for each quad
 *                  [16][4] magnitudes and [16][4] masks. Its depth is padded only to whole quads.
 * RT_FORM_TAPS     For depthwise i8, widened: [N / 16][K / 2][16][2], with the channels of a panel
 *                  in the order of rt_tap_channel.
 * RT_FORM_NIBBLES  For depthwise i8 on AVX2: [N / 32][K / 2][low, high][8 or 8 more][panel][8][2].
 *                  A weight is low + 16 * high, and neither is beyond 8 from zero.
 * RT_FORM_QUADS    For depthwise i8 with VNNI: [N / 16][height / 4][width][16][4]. A quad is four
 *                  taps of one column.
 * RT_FORM_WINOGRAD Transformed 3x3 weights as i16: [position][N / 16][C / 2][16][2]. It has no
 *                  panels if these weights could make the result inexact.
 * RT_FORM_RUNSn    i8, for ARM64, by block of depth and then by panel: 16 starting sums (but not
 *                  in RUNS8), then [K / n][16][n]. RUNS1 is for depthwise, and is one block, padded
 *                  only to whole pairs.
 *
 * Channels are padded to whole panels or pairs of them, and integer depths to RT_DEPTH_UNIT, with
 * zeros. Depthwise taps are padded only to a pair. */
#ifndef QCC_RUNTIME_PACK_FORM_H
#define QCC_RUNTIME_PACK_FORM_H

#include "runtime/drivers/job.h"

/* Dense [channels, depth]. */
typedef struct rt_weights {
    const void *data;
    qcc_dtype dtype;
    int64_t channels, depth;
    int64_t lines; /* How many equal parts the depth has: the height of a window, or else 1. */
} rt_weights;

/* One block of memory holds this and all that it points to. */
typedef struct rt_form {
    int64_t panels, depth;
    int64_t depth_block; /* Kernels take the depth in blocks of this size. */
    int64_t panel_pitch; /* In bytes, where panels have one size. */
    int64_t *offsets;    /* Where they do not: by block of depth, then by panel. */
    int32_t *sums;       /* Of each channel's integer weights. */
    char *data;
    int64_t kind, size; /* An rt_form_kind; and of the whole block, in bytes. */
    struct {
        int64_t offsets, sums, data;
    } starts; /* Of those three in the block, so that a form can be moved; 0 for NULL. */
} rt_form;

/* Points a form's head at its parts, given where its block lies now. */
void rt_lay_out_form(rt_form *form, char *block);

/* The weights from one line of a window to the next, in a form of that kind. */
static inline int64_t rt_line_depth(const rt_weights *weights, rt_form_kind kind)
{
    bool has_quads = kind == RT_FORM_PANELS && weights->dtype == QCC_I8;
    return rt_round_up(weights->depth / weights->lines, has_quads ? RT_QUAD : 1);
}

/* The sum of each channel's i8 weights. */
void rt_sum_channels(const rt_weights *weights, int32_t *sums);

/* The weights of a linear, convolution or window step. */
rt_weights rt_weights_of(const rt_job *job);
/* The kinds that rt_get_form can give for this step, a bit for each. */
unsigned rt_usable_forms(const rt_job *job);
/* The step's weights in the given form, valid until the step ends. */
qcc_status rt_get_form(rt_job *job, rt_form_kind kind, const rt_weights *weights,
                       const rt_form **out);
/* Some form of the weights of the next step that has any, if it comes soon and they are packed. */
const rt_form *rt_next_form(const rt_job *job);
/* A panel's weights from `k` on, which is the start of a block. */
const void *rt_form_at(const rt_form *form, int64_t panel, int64_t k);

/* For the packers: a form shaped like `model` in `memory`, with room for `data_size` bytes and
 * `offset_count` offsets, and with its sums filled in. */
qcc_status rt_new_form(rt_job *job, const rt_weights *weights, rt_form model, int64_t offset_count,
                       int64_t data_size, rt_buffer *memory);
/* The largest multiple of RT_DEPTH_UNIT that cuts `depth` into even blocks of at most `most`. */
int64_t rt_even_blocks(int64_t depth, int64_t most);

qcc_status rt_pack_panels(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_grouped(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_signs(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_taps(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_nibbles(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_quads(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_winograd2(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_winograd4(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_runs1(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_runs2(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_runs4(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_runs8(rt_job *job, const rt_weights *weights, rt_buffer *memory);

/* The order in which x86 interleaves two vectors of sixteen shorts. It is its own inverse. */
static inline int rt_tap_channel(int lane)
{
    return (lane & 3) | (lane & 4) << 1 | (lane & 8) >> 1;
}

typedef struct rt_matrix {
    const float *data;
    int64_t rows, columns, row_stride, column_stride;
} rt_matrix;

/* Packs a matrix [K, N] with any strides. */
void rt_pack_float_panels(const rt_job *job, rt_matrix matrix, float *panels);

#endif
