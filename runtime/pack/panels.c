/* Packs the B operand of a GEMM into panels of 16 output channels: RT_FORM_PANELS and
 * RT_FORM_TILES. A panel is a list of rt_cell_line, so one vector load gives a cell of each
 * channel.
 *
 * An i8 layer of 768 inputs and 3,072 channels is 192 panels of 192 lines. Channel 35's weights for
 * inputs 8 to 11 are cell 3 of line 2 of panel 2.
 *
 * In a convolution, the weights for each line of the window are padded with zeros to whole cells. A
 * microkernel can then take each line of a patch from where it lies in the image. For 3 x 3 over 6
 * channels, that is 18 weights and 2 zeros, or 5 cells, three times. */
#include "runtime/drivers/transpose.h"
#include "runtime/pack/form.h"
#include "runtime/pages.h"

#include <string.h>

/* A matrix of cells to pack. Strides are in bytes. */
typedef struct source {
    const char *data;
    int64_t depth, channels, depth_stride, channel_stride;
} source;

/* Fills one panel, whose missing channels become zeros. */
static void pack_cells(const rt_job *job, source s, rt_cell_line *panel)
{
    if (s.channels < RT_PANEL)
        memset(panel, 0, (size_t)s.depth * sizeof *panel);
    if (s.depth_stride == RT_CELL)
        rt_transpose(job, (rt_transposition){.source = s.data,
                                             .source_pitch = s.channel_stride,
                                             .target = (char *)panel,
                                             .target_pitch = sizeof *panel,
                                             .rows = s.depth,
                                             .columns = s.channels,
                                             .size = RT_CELL});
    else if (s.channel_stride == RT_CELL && s.channels == RT_PANEL)
        for (int64_t k = 0; k < s.depth; k++)
            memcpy(&panel[k], s.data + k * s.depth_stride, sizeof *panel);
    else
        for (int64_t k = 0; k < s.depth; k++)
            for (int64_t c = 0; c < s.channels; c++)
                memcpy(panel[k].cell[c], s.data + k * s.depth_stride + c * s.channel_stride,
                       RT_CELL);
}

void rt_pack_float_panels(const rt_job *job, rt_matrix matrix, float *panels)
{
    for (int64_t first = 0; first < matrix.columns; first += RT_PANEL) {
        source s = {.data = (const char *)(matrix.data + first * matrix.column_stride),
                    .depth = matrix.rows,
                    .channels = rt_min(RT_PANEL, matrix.columns - first),
                    .depth_stride = matrix.row_stride * RT_CELL,
                    .channel_stride = matrix.column_stride * RT_CELL};
        pack_cells(job, s, (rt_cell_line *)(panels + first * matrix.rows));
    }
}

typedef struct packer {
    const rt_weights *weights;
    const rt_form *form;
} packer;

/* Packs the weights for one line of a window, and returns their end in the panel. */
static rt_cell_line *pack_window_line(source s, int64_t bytes, rt_cell_line *to)
{
    s.depth = bytes / RT_CELL;
    pack_cells(NULL, s, to);
    to += s.depth;
    if (bytes % RT_CELL == 0)
        return to;
    memset(to, 0, sizeof *to);
    for (int64_t c = 0; c < s.channels; c++)
        memcpy(to->cell[c], s.data + c * s.channel_stride + s.depth * RT_CELL,
               (size_t)(bytes % RT_CELL));
    return to + 1;
}

/* After each run of panels, evicts the mapped weights that it came from. A decoder's last layer is
 * a fifth of a small model, and would otherwise be in memory twice. */
static void evict_behind(const rt_weights *weights, int64_t panels_done, int64_t row_bytes)
{
    enum { RUN_CHANNELS = 2048 };
    int64_t first = panels_done * RT_PANEL - RUN_CHANNELS;
    if (weights->is_mapped && first % RUN_CHANNELS == 0)
        rt_pages_evict((const char *)weights->data + first * row_bytes,
                       (size_t)(rt_min(RUN_CHANNELS, weights->channels - first) * row_bytes));
}

static void pack_panel(const void *data, int64_t index, char *workspace)
{
    const packer *p = data;
    int64_t row_bytes = p->weights->depth * (int64_t)rt_dtype_size(p->weights->dtype);
    int64_t line_bytes = row_bytes / p->weights->lines;
    source s = {.data = (const char *)p->weights->data + index * RT_PANEL * row_bytes,
                .channels = rt_min(RT_PANEL, p->weights->channels - index * RT_PANEL),
                .depth_stride = RT_CELL,
                .channel_stride = row_bytes};
    char *panel = p->form->data + index * p->form->panel_pitch;
    rt_cell_line *to = (rt_cell_line *)panel;
    for (int64_t line = 0; line < p->weights->lines; line++, s.data += line_bytes)
        to = pack_window_line(s, line_bytes, to);
    memset(to, 0, (size_t)(panel + p->form->panel_pitch - (char *)to));
    evict_behind(p->weights, index + 1, row_bytes);
}

/* The packed depth and its blocks are multiples of `unit`. */
static qcc_status pack(rt_job *job, const rt_weights *weights, int64_t unit, rt_buffer *memory)
{
    rt_form model = {rt_ceil_div(weights->channels, RT_PANEL)};
    model.depth = rt_round_up(weights->lines * rt_line_depth(weights, RT_FORM_PANELS), unit);
    model.depth_block = rt_round_up(rt_even_blocks(model.depth, RT_MOST_BLOCK_DEPTH), unit);
    model.panel_pitch = model.depth * RT_PANEL * (int64_t)rt_dtype_size(weights->dtype);
    int64_t size = model.panels * model.panel_pitch;
    RT_TRY(rt_new_form(job, weights, model, 0, size, memory));
    packer p = {weights, (const rt_form *)memory->data};
    return rt_launch(job, rt_workers_for(job, (double)size / RT_CELL), model.panels, 0, pack_panel,
                     &p);
}

qcc_status rt_pack_panels(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    return pack(job, weights, weights->dtype == QCC_I8 ? RT_DEPTH_UNIT : 1, memory);
}

qcc_status rt_pack_tiles(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    return pack(job, weights, RT_AMX_DEPTH, memory);
}
