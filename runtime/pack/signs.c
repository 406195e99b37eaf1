/* Packs RT_FORM_SIGNS, for the xor microkernel, which makes vpmaddubsw exact by swapping its
 * operands' roles. The weight's magnitude, at most 128, is the unsigned operand. The signed one is
 * x ^ 0x80 = x - 128 for a positive weight, and x ^ 0x7F = 127 - x for a negative one. Two such
 * products always fit 16 bits, and each channel's sum starts with what the offsets take away.
 *
 * A weight of -100 is stored as the magnitude 100 and the mask 0x7F, and adds -100 * 127 = -12,700
 * to the start. A code of 200 then adds 100 * (127 - 200) = -7,300, for -20,000. */
#include "runtime/pack/form.h"

static void pack_channel(const int8_t *weights, int64_t depth, int64_t lane, rt_sign_panel *panel)
{
    uint32_t start = 0;
    for (int64_t k = 0; k < depth; k++) {
        rt_sign_quad *quad = &panel->quads[k / RT_QUAD];
        bool negative = weights[k] < 0;
        uint8_t mask = negative ? 0x7F : 0x80;
        quad->magnitude[lane][k % RT_QUAD] = (uint8_t)(negative ? -weights[k] : weights[k]);
        quad->mask[lane][k % RT_QUAD] = mask;
        start += (uint32_t)(weights[k] * mask);
    }
    panel->starts[lane] = start;
}

qcc_status rt_pack_signs(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    int64_t quads = rt_ceil_div(weights->depth, RT_QUAD);
    rt_form model = {.panels = rt_ceil_div(weights->channels, RT_PANEL),
                     .depth = quads * RT_QUAD,
                     .depth_block = rt_max(quads, 1) * RT_QUAD,
                     .panel_pitch =
                         (int64_t)sizeof(rt_sign_panel) + quads * (int64_t)sizeof(rt_sign_quad)};
    void *data;
    RT_TRY(rt_new_zeroed_form(job, weights, model, memory, &data));
    for (int64_t c = 0; c < weights->channels; c++)
        pack_channel((const int8_t *)weights->data + c * weights->depth, weights->depth,
                     c % RT_PANEL,
                     (rt_sign_panel *)((char *)data + c / RT_PANEL * model.panel_pitch));
    return QCC_OK;
}
