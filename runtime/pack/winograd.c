/* Packs 3 x 3 weights for Winograd convolution, F(2x2, 3x3) and F(4x4, 3x3): the transform G g G^T,
 * scaled to integers. The form is i16 [position][N / 16][C / 2][16][2], so a layer of 64 x 64
 * channels grows from 36 KB to 288 KB with the 36 positions of F(4x4, 3x3).
 *
 * With the matrices below, transformed weights and inputs both fit 16 bits, and the output
 * transform gives 4 or 576 times the true sum, modulo 2^32. Wrapping on the way does no harm, and
 * 576 = 9 * 64 comes off by the inverse of 9 and a shift. So the result is exact whenever the true
 * sum fits the 30 or 26 bits that are left. The packer checks that from the weights alone, and
 * otherwise gives a form with no panels. */
#include "runtime/pack/form.h"

#include <string.h>

enum { TAPS = 9, MOST_SIDE = 6 };

typedef struct transform {
    int side;                 /* The side of a transformed tile. */
    int spare_bits;           /* The bits of 32 that scaling leaves for the true sum. */
    int matrix[MOST_SIDE][3]; /* G, scaled to integers. */
} transform;

static const transform two = {
    .side = 4, .spare_bits = 30, .matrix = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}};
static const transform four = {
    .side = 6,
    .spare_bits = 26,
    .matrix = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}};

static bool is_exact(const transform *t, const rt_weights *weights)
{
    const int8_t *w = weights->data;
    for (int64_t channel = 0; channel < weights->channels; channel++) {
        int64_t positive = 0, total = 0;
        for (int64_t k = 0; k < weights->depth; k++, w++) {
            positive += rt_max(*w, 0);
            total += *w;
        }
        if (UINT8_MAX * rt_max(positive, positive - total) >= (int64_t)1 << (t->spare_bits - 1))
            return false;
    }
    return true;
}

typedef struct packer {
    const transform *t;
    const rt_weights *weights;
    const rt_form *form;
} packer;

/* One pair of input channels for a whole panel, which a microkernel reads in one update. */
typedef int16_t line[2 * RT_PANEL];

static void combine(line sum, const int row[3], const int16_t *a, const int16_t *b,
                    const int16_t *c)
{
    for (int i = 0; i < 2 * RT_PANEL; i++)
        sum[i] = (int16_t)(row[0] * a[i] + row[1] * b[i] + row[2] * c[i]);
}

static void read_taps(const rt_weights *weights, int64_t panel, int64_t pair, line taps[TAPS])
{
    int64_t inputs = weights->depth / TAPS;
    memset(taps, 0, TAPS * sizeof(line));
    for (int64_t i = 0; i < (int64_t)2 * RT_PANEL; i++) {
        int64_t channel = panel * RT_PANEL + i / 2, input = 2 * pair + i % 2;
        for (int64_t tap = 0; tap < TAPS && channel < weights->channels && input < inputs; tap++)
            taps[tap][i] =
                (int16_t)((const int8_t *)
                              weights->data)[channel * weights->depth + tap * inputs + input];
    }
}

static void pack_panel(const void *data, int64_t panel, char *workspace)
{
    const packer *p = data;
    int64_t pairs = p->form->depth / 2, side = p->t->side;
    line *lines = (line *)(p->form->data + panel * p->form->panel_pitch), taps[TAPS], half[3];
    for (int64_t pair = 0; pair < pairs; pair++) {
        read_taps(p->weights, panel, pair, taps);
        for (int64_t i = 0; i < side; i++) {
            for (int x = 0; x < 3; x++)
                combine(half[x], p->t->matrix[i], taps[x], taps[3 + x], taps[6 + x]);
            for (int64_t j = 0; j < side; j++)
                combine(lines[(i * side + j) * p->form->panels * pairs + pair], p->t->matrix[j],
                        half[0], half[1], half[2]);
        }
    }
}

static qcc_status pack(rt_job *job, const transform *t, const rt_weights *weights,
                       rt_buffer *memory)
{
    rt_form model = {is_exact(t, weights) ? rt_ceil_div(weights->channels, RT_PANEL) : 0};
    model.depth = rt_round_up(weights->depth / TAPS, RT_PANEL);
    model.panel_pitch = model.depth / 2 * (int64_t)sizeof(line);
    int64_t size = model.panels * model.panel_pitch * t->side * t->side;
    RT_TRY(rt_new_form(job, weights, model, 0, size, memory));
    packer p = {.t = t, .weights = weights, .form = (const rt_form *)memory->data};
    return rt_launch(job, rt_workers_for(job, (double)size), model.panels, 0, pack_panel, &p);
}

qcc_status rt_pack_winograd2(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    return pack(job, &two, weights, memory);
}

qcc_status rt_pack_winograd4(rt_job *job, const rt_weights *weights, rt_buffer *memory)
{
    return pack(job, &four, weights, memory);
}
