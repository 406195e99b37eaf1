/* Weight packing. A *form* is a weight rearranged into the order in which one microkernel reads it.
 * A form is correct at every number of rows, is made on first need, and stays with the weight's
 * tensor. form_kind.h lists the forms, and layouts.h has their types.
 *
 * Packers pad with zeros: channels to whole panels, and the depth as each microkernel needs. */
#ifndef QCC_RUNTIME_PACK_FORM_H
#define QCC_RUNTIME_PACK_FORM_H

#include "runtime/drivers/job.h"
#include "runtime/pack/layouts.h"

/* A layer's unpacked weights: a dense [channels, depth] matrix. */
typedef struct rt_weights {
    const void *data;
    qcc_dtype dtype;
    int64_t channels, depth;
    int64_t lines;  /* The height of a convolution's window; 1 in a linear layer. */
    bool is_mapped; /* From a file, so its pages can be evicted once they have been read. */
} rt_weights;

/* The head of a form. One block of memory holds the head, and all that the head points to. */
typedef struct rt_form {
    int64_t panels, depth;
    int64_t depth_block; /* prepared_rows.c takes the depth in blocks of this size. */
    int64_t panel_pitch; /* Bytes from one panel to the next, if all panels have one size. */
    /* Each panel's place in `data`, by block of depth and then by panel; or NULL. */
    int64_t *offsets;
    int32_t *sums; /* The sum of each channel's integer weights. */
    char *data;
    int64_t kind, size; /* An rt_form_kind, and the bytes of the whole block. */
    struct {
        int64_t offsets, sums, data;
    } starts; /* Where each part starts in the block, so that a form can be moved; 0 for NULL. */
} rt_form;

/* Points a form's head at its parts, given where its block lies now. */
void rt_lay_out_form(rt_form *form, char *block);

/* The depth that one line of a window takes in a form of this kind, with its padding. */
static inline int64_t rt_line_depth(const rt_weights *weights, rt_form_kind kind)
{
    bool has_quads = (kind == RT_FORM_PANELS || kind == RT_FORM_TILES) && weights->dtype == QCC_I8;
    return rt_round_up(weights->depth / weights->lines, has_quads ? RT_QUAD : 1);
}

/* The sum of each channel's i8 weights. */
void rt_sum_channels(const rt_weights *weights, int32_t *sums);

/* The weights of a linear, convolution or window step. */
rt_weights rt_weights_of(const rt_job *job);
/* A bit for each kind of form that rt_get_form can give for this step. */
unsigned rt_usable_forms(const rt_job *job);
/* The step's weights in the given form, valid until the step ends. */
qcc_status rt_get_form(rt_job *job, rt_form_kind kind, const rt_weights *weights,
                       const rt_form **out);
/* Packed weights that one of the next few steps will read, for prefetching; or NULL. */
const rt_form *rt_next_form(const rt_job *job);
/* A panel's weights from `k` on. `k` must start a line of the panel, and in a form that has
 * `offsets`, a block of depth. */
const void *rt_form_at(const rt_form *form, int64_t panel, int64_t k);

/* For the packers: a form shaped like `model` in `memory`, with room for `data_size` bytes and
 * `offset_count` offsets, and with its sums filled in. */
qcc_status rt_new_form(rt_job *job, const rt_weights *weights, rt_form model, int64_t offset_count,
                       int64_t data_size, rt_buffer *memory);
/* rt_new_form for panels that all have one size. `*data` is the panels, filled with zeros. */
qcc_status rt_new_zeroed_form(rt_job *job, const rt_weights *weights, rt_form model,
                              rt_buffer *memory, void **data);
/* The longest block of depth in a GEMM's panels. Six rows of that many codes take 12 KB, and stay
 * in the first-level cache. */
enum { RT_MOST_BLOCK_DEPTH = 2048 };
/* The size, a multiple of RT_DEPTH_UNIT, that cuts `depth` into even blocks of at most `most`. */
int64_t rt_even_blocks(int64_t depth, int64_t most);

qcc_status rt_pack_panels(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_tiles(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_grouped_quads(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_signs(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_taps(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_split_taps(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_quads(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_winograd2(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_winograd4(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_runs1(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_runs2(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_runs4(rt_job *job, const rt_weights *weights, rt_buffer *memory);
qcc_status rt_pack_runs8(rt_job *job, const rt_weights *weights, rt_buffer *memory);

/* The channel that a lane holds after x86 has interleaved two vectors of sixteen shorts. The order
 * is its own inverse. */
static inline int rt_tap_channel(int lane)
{
    return (lane & 3) | (lane & 4) << 1 | (lane & 8) >> 1;
}

typedef struct rt_matrix {
    const float *data;
    int64_t rows, columns, row_stride, column_stride;
} rt_matrix;

/* Packs a matrix [K, N] with any strides into float panels. */
void rt_pack_float_panels(const rt_job *job, rt_matrix matrix, float *panels);

#endif
