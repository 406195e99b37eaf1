/* Packing weights into panels. Both element types move in cells of four bytes: a float, or a quad
 * of codes. */
#include "runtime/drivers/transpose.h"
#include "runtime/pack/form.h"

#include <string.h>

enum { CELL = 4, DEPTH_BLOCK = 2048 };

/* Strides are in bytes. */
typedef struct source {
    const char *data;
    int64_t depth, channels, depth_stride, channel_stride;
} source;

/* Fills one panel, whose missing channels become zeros. */
static void pack_cells(const rt_job *job, source s, char *panel)
{
    const int64_t line = (int64_t)RT_PANEL * CELL;
    if (s.channels < RT_PANEL)
        memset(panel, 0, (size_t)(s.depth * line));
    if (s.depth_stride == CELL)
        rt_transpose(job, (rt_transposition){s.data, s.channel_stride, panel, line, s.depth,
                                             s.channels, CELL});
    else if (s.channel_stride == CELL && s.channels == RT_PANEL)
        for (int64_t k = 0; k < s.depth; k++)
            memcpy(panel + k * line, s.data + k * s.depth_stride, (size_t)line);
    else
        for (int64_t k = 0; k < s.depth; k++)
            for (int64_t c = 0; c < s.channels; c++)
                memcpy(panel + k * line + c * CELL,
                       s.data + k * s.depth_stride + c * s.channel_stride, CELL);
}

void rt_pack_float_panels(const rt_job *job, rt_matrix matrix, float *panels)
{
    for (int64_t first = 0; first < matrix.columns; first += RT_PANEL) {
        source s = {(const char *)(matrix.data + first * matrix.column_stride), matrix.rows,
                    rt_min(RT_PANEL, matrix.columns - first), matrix.row_stride * CELL,
                    matrix.column_stride * CELL};
        pack_cells(job, s, (char *)(panels + first * matrix.rows));
    }
}

typedef struct packer {
    const rt_weights *weights;
    const rt_form *form;
} packer;

/* One line of a window. Returns where the next goes. */
static char *pack_line(source s, int64_t bytes, char *to)
{
    s.depth = bytes / CELL;
    pack_cells(NULL, s, to);
    to += s.depth * RT_PANEL * CELL;
    if (bytes % CELL == 0)
        return to;
    memset(to, 0, (size_t)RT_PANEL * CELL);
    for (int64_t c = 0; c < s.channels; c++)
        memcpy(to + c * CELL, s.data + c * s.channel_stride + s.depth * CELL,
               (size_t)(bytes % CELL));
    return to + (int64_t)RT_PANEL * CELL;
}

static void pack_panel(const void *data, int64_t index, char *workspace)
{
    const packer *p = data;
    int64_t row_bytes = p->weights->depth * (int64_t)rt_dtype_size(p->weights->dtype);
    int64_t line_bytes = row_bytes / p->weights->lines;
    source s = {.data = (const char *)p->weights->data + index * RT_PANEL * row_bytes,
                .channels = rt_min(RT_PANEL, p->weights->channels - index * RT_PANEL),
                .depth_stride = CELL,
                .channel_stride = row_bytes};
    char *to = p->form->data + index * p->form->panel_pitch, *end = to + p->form->panel_pitch;
    for (int64_t line = 0; line < p->weights->lines; line++, s.data += line_bytes)
        to = pack_line(s, line_bytes, to);
    memset(to, 0, (size_t)(end - to));
}

qcc_status rt_pack_panels(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    bool real = weights->dtype == QCC_F32;
    rt_form model = {rt_ceil_div(weights->channels, RT_PANEL)};
    model.depth = rt_round_up(weights->lines * rt_line_depth(weights, RT_FORM_PANELS),
                              real ? 1 : RT_DEPTH_UNIT);
    model.depth_block = rt_even_blocks(model.depth, DEPTH_BLOCK);
    model.panel_pitch = model.depth * RT_PANEL * (int64_t)rt_dtype_size(weights->dtype);
    int64_t size = model.panels * model.panel_pitch;
    RT_TRY(rt_new_form(job, weights, model, 0, size, memory));
    packer p = {weights, (const rt_form *)memory->data};
    return rt_launch(job, rt_workers_for(job, (double)size / 4), model.panels, 0, pack_panel, &p);
}
