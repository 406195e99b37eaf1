/* Packs depthwise i8 weights for x86. A *tap* is one position of the window, and each channel has a
 * weight for each tap. Vector lanes are channels, and an instruction takes two or four taps. For a
 * 3 x 3 window over 32 channels:
 *
 *     Form                Tile         Instruction  Layout
 *     RT_FORM_TAPS        window.c     vpmaddwd     2 panels of 5 rt_pair_line
 *     RT_FORM_SPLIT_TAPS  depthwise.c  vpmaddubsw   5 rt_split_taps, each for both panels
 *     RT_FORM_QUADS       strips.c     vpdpbusd     2 panels of 3 rt_quad_line, one for each column
 *
 * Zeros fill the tenth tap of the pairs, and the fourth tap of each quad. The tiles are in
 * codegen/cpu/tiles/. */
#include "runtime/pack/form.h"

/* A panel's channels lie in the order of rt_tap_channel. */
qcc_status rt_pack_taps(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    int64_t pairs = rt_ceil_div(weights->depth, 2);
    rt_form model = {.panels = rt_ceil_div(weights->channels, RT_PANEL),
                     .depth = 2 * pairs,
                     .panel_pitch = pairs * (int64_t)sizeof(rt_pair_line)};
    void *data;
    RT_TRY(rt_new_zeroed_form(job, weights, model, memory, &data));
    const int8_t *from = weights->data;
    for (int64_t c = 0; c < weights->channels; c++) {
        rt_pair_line *panel = (rt_pair_line *)data + c / RT_PANEL * pairs;
        int lane = rt_tap_channel((int)(c % RT_PANEL));
        for (int64_t tap = 0; tap < weights->depth; tap++)
            panel[tap / 2].weight[lane][tap % 2] = (int16_t)*from++;
    }
    return QCC_OK;
}

/* Panels come in twos, which share a list of rt_split_taps. */
qcc_status rt_pack_split_taps(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    enum { HALF = RT_PANEL / 2 };
    int64_t pairs = rt_ceil_div(weights->depth, 2);
    rt_form model = {.panels = rt_round_up(rt_ceil_div(weights->channels, RT_PANEL), 2),
                     .depth = 2 * pairs,
                     .panel_pitch = pairs * (int64_t)sizeof(rt_split_taps) / 2};
    void *data;
    RT_TRY(rt_new_zeroed_form(job, weights, model, memory, &data));
    const int8_t *from = weights->data;
    for (int64_t c = 0; c < weights->channels; c++) {
        int64_t panel = c / RT_PANEL, half = c % RT_PANEL / HALF, lane = c % HALF;
        rt_split_taps *taps = (rt_split_taps *)data + panel / 2 * pairs;
        for (int64_t tap = 0; tap < weights->depth; tap++, from++) {
            int low = ((*from + 8) & 15) - 8, high = (*from - low) / 16;
            taps[tap / 2].low[half].weight[panel % 2][lane][tap % 2] = (int8_t)low;
            taps[tap / 2].high[half].weight[panel % 2][lane][tap % 2] = (int8_t)high;
        }
    }
    return QCC_OK;
}

/* A quad is four taps of one column of the window, so a panel is an array
 * rt_quad_line[ceil(height / 4)][width]. */
qcc_status rt_pack_quads(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    int64_t height = weights->lines, width = weights->depth / height;
    int64_t quads = rt_ceil_div(height, RT_QUAD) * width;
    rt_form model = {.panels = rt_ceil_div(weights->channels, RT_PANEL),
                     .depth = quads * RT_QUAD,
                     .panel_pitch = quads * (int64_t)sizeof(rt_quad_line)};
    void *data;
    RT_TRY(rt_new_zeroed_form(job, weights, model, memory, &data));
    const int8_t *from = weights->data;
    for (int64_t c = 0; c < weights->channels; c++) {
        rt_quad_line *panel = (rt_quad_line *)data + c / RT_PANEL * quads;
        for (int64_t y = 0; y < height; y++)
            for (int64_t x = 0; x < width; x++)
                panel[y / RT_QUAD * width + x].weight[c % RT_PANEL][y % RT_QUAD] = *from++;
    }
    return QCC_OK;
}
