/* The forms of depthwise weights for x86, which takes taps in pairs or in quads. */
#include "runtime/pack/form.h"

#include <string.h>

qcc_status rt_pack_taps(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    rt_form model = {rt_ceil_div(weights->channels, RT_PANEL), rt_round_up(weights->depth, 2)};
    model.panel_pitch = model.depth * RT_PANEL * (int64_t)sizeof(int16_t);
    RT_TRY(rt_new_form(job, weights, model, 0, model.panels * model.panel_pitch, memory));
    int16_t *to = (int16_t *)((const rt_form *)memory->data)->data;
    const int8_t *from = weights->data;
    for (int64_t first = 0; first < weights->channels; first += RT_PANEL)
        for (int64_t pair = 0; pair < model.depth; pair += 2)
            for (int i = 0; i < 2 * RT_PANEL; i++) {
                int64_t channel = first + rt_tap_channel(i / 2), k = pair + i % 2;
                bool exists = channel < weights->channels && k < weights->depth;
                *to++ = (int16_t)(exists ? from[channel * weights->depth + k] : 0);
            }
    return QCC_OK;
}

qcc_status rt_pack_nibbles(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    enum { VECTOR = 2 * RT_PANEL, PAIR = 4 * VECTOR };
    rt_form model = {rt_round_up(rt_ceil_div(weights->channels, RT_PANEL), 2),
                     rt_round_up(weights->depth, 2)};
    model.panel_pitch = model.depth / 2 * PAIR / 2;
    int64_t size = model.panels * model.panel_pitch;
    RT_TRY(rt_new_form(job, weights, model, 0, size, memory));
    int8_t *data = memset(((const rt_form *)memory->data)->data, 0, (size_t)size);
    const int8_t *from = weights->data;
    for (int64_t c = 0; c < weights->channels; c++)
        for (int64_t k = 0; k < weights->depth; k++, from++) {
            int8_t *low = data + c / VECTOR * 2 * model.panel_pitch + k / 2 * PAIR +
                          c / 8 % 2 * VECTOR + c / RT_PANEL % 2 * RT_PANEL + c % 8 * 2 + k % 2;
            *low = (int8_t)(((*from + 8) & 15) - 8);
            low[PAIR / 2] = (int8_t)((*from - *low) / 16);
        }
    return QCC_OK;
}

qcc_status rt_pack_quads(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    int64_t height = weights->lines, width = weights->depth / height;
    rt_form model = {rt_ceil_div(weights->channels, RT_PANEL),
                     rt_round_up(height, RT_QUAD) * width};
    model.panel_pitch = model.depth * RT_PANEL;
    int64_t size = model.panels * model.panel_pitch;
    RT_TRY(rt_new_form(job, weights, model, 0, size, memory));
    int8_t *data = memset(((const rt_form *)memory->data)->data, 0, (size_t)size);
    const int8_t *from = weights->data;
    for (int64_t c = 0; c < weights->channels; c++) {
        int8_t(*panel)[RT_PANEL][RT_QUAD] = (void *)(data + c / RT_PANEL * model.panel_pitch);
        for (int64_t y = 0; y < height; y++)
            for (int64_t x = 0; x < width; x++)
                panel[y / RT_QUAD * width + x][c % RT_PANEL][y % RT_QUAD] = *from++;
    }
    return QCC_OK;
}
