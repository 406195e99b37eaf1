/* The xor kernel makes vpmaddubsw exact by swapping its operands' roles. The weight's magnitude, at
 * most 128, is the unsigned one. The signed one is x ^ 0x80 = x - 128 for a positive weight, and
 * x ^ 0x7F = 127 - x for a negative one. Two such products always fit 16 bits, and what the offsets
 * take away is a constant for each channel, with which its sum starts. */
#include "runtime/pack/form.h"

#include <string.h>

enum { LINE = 4 * RT_PANEL };

static void pack_channel(const int8_t *weights, int64_t depth, int64_t lane, uint8_t *panel)
{
    uint32_t start = 0;
    for (int64_t k = 0; k < depth; k++) {
        uint8_t *magnitude = panel + LINE + k / 4 * 2 * LINE + lane * 4 + k % 4;
        bool negative = weights[k] < 0;
        magnitude[0] = (uint8_t)(negative ? -weights[k] : weights[k]);
        magnitude[LINE] = negative ? 0x7F : 0x80;
        start += (uint32_t)(weights[k] * magnitude[LINE]);
    }
    memcpy(panel + lane * 4, &start, sizeof start);
}

qcc_status rt_pack_signs(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    rt_form model = {rt_ceil_div(weights->channels, RT_PANEL), rt_round_up(weights->depth, 4)};
    model.depth_block = rt_max(model.depth, 4);
    model.panel_pitch = LINE + model.depth / 4 * 2 * LINE;
    int64_t size = model.panels * model.panel_pitch;
    RT_TRY(rt_new_form(job, weights, model, 0, size, memory));
    uint8_t *data = memset(((const rt_form *)memory->data)->data, 0, (size_t)size);
    for (int64_t c = 0; c < weights->channels; c++)
        pack_channel((const int8_t *)weights->data + c * weights->depth, weights->depth,
                     c % RT_PANEL, data + c / RT_PANEL * model.panel_pitch);
    return QCC_OK;
}
