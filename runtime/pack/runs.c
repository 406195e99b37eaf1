/* Packs i8 weights for ARM64: RT_FORM_RUNS1, 2, 4 and 8. A *run* is as many neighbouring weights of
 * one channel as the instruction takes, so a panel is [depth / run][16][run].
 *
 * ARM's instructions multiply bytes of one signedness. So the microkernel moves each unsigned code
 * by an offset, and a panel begins with 16 starting sums that give back what the offsets take away.
 * With sdot, a code of 200 and a weight of -100 make (200 - 128) * -100 = -7,200, and the start
 * adds 128 * -100, for -20,000.
 *
 * Without dot products, two products are joined in 16 bits. Their sum may be 32768, but their
 * difference is within 32640 of zero. So every other run meets 127 - x, and is subtracted. */
#include "runtime/pack/form.h"

#include <string.h>

typedef struct layout {
    int64_t run;    /* The weights in a run. */
    int offsets[2]; /* What the codes are moved by, in even runs and in odd ones. */
} layout;

typedef struct packer {
    layout layout;
    const rt_weights *weights;
    const rt_form *form;
} packer;

static int64_t bytes_of_starts(layout l)
{
    return l.offsets[0] ? RT_PANEL * (int64_t)sizeof(int32_t) : 0;
}

static void pack_channel(layout l, const int8_t *from, int64_t depth, int64_t lane, char *panel)
{
    int8_t(*runs)[RT_PANEL][l.run] = (void *)(panel + bytes_of_starts(l));
    uint32_t start = 0;
    for (int64_t i = 0; i < l.run; i++)
        for (int64_t run = 0, k = i; k < depth; run++, k += l.run) {
            runs[run][lane][i] = from[k];
            start += (uint32_t)(from[k] * l.offsets[run % 2]);
        }
    if (bytes_of_starts(l))
        memcpy(panel + lane * (int64_t)sizeof start, &start, sizeof start);
}

static void pack_panel(const void *data, int64_t index, char *workspace)
{
    const packer *p = data;
    const rt_form *form = p->form;
    const rt_weights *w = p->weights;
    for (int64_t k = 0; k == 0 || k < form->depth; k += form->depth_block) {
        int64_t place = k / form->depth_block * form->panels + index;
        form->offsets[place] = place * form->panel_pitch;
        char *panel = memset(form->data + form->offsets[place], 0, (size_t)form->panel_pitch);
        for (int64_t c = index * RT_PANEL; c < rt_min(w->channels, (index + 1) * RT_PANEL); c++)
            pack_channel(p->layout, (const int8_t *)w->data + c * w->depth + k,
                         rt_min(form->depth_block, w->depth - k), c % RT_PANEL, panel);
    }
}

static qcc_status pack(rt_job *job, layout l, const rt_weights *weights, rt_buffer *memory)
{
    bool taps = l.run == 1;
    rt_form model = {rt_ceil_div(weights->channels, RT_PANEL)};
    model.depth = rt_round_up(weights->depth, taps ? 2 : RT_DEPTH_UNIT);
    model.depth_block =
        taps ? rt_max(model.depth, 2) : rt_even_blocks(model.depth, RT_MOST_BLOCK_DEPTH);
    model.panel_pitch = bytes_of_starts(l) + model.depth_block * RT_PANEL;
    int64_t count = model.panels * rt_ceil_div(rt_max(model.depth, 1), model.depth_block);
    int64_t size = count * model.panel_pitch;
    RT_TRY(rt_new_form(job, weights, model, count, size, memory));
    packer p = {.layout = l, .weights = weights, .form = (const rt_form *)memory->data};
    return rt_launch(job, rt_workers_for(job, (double)size), model.panels, 0, pack_panel, &p);
}

qcc_status rt_pack_runs1(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    return pack(job, (layout){.run = 1, .offsets = {128, 127}}, weights, memory);
}

qcc_status rt_pack_runs2(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    return pack(job, (layout){.run = 2, .offsets = {128, 127}}, weights, memory);
}

qcc_status rt_pack_runs4(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    return pack(job, (layout){.run = 4, .offsets = {128, 128}}, weights, memory);
}

/* usmmla multiplies unsigned codes as they are, so this form has no starting sums. */
qcc_status rt_pack_runs8(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    return pack(job, (layout){.run = 8, .offsets = {0, 0}}, weights, memory);
}
