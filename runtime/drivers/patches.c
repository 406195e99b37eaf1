/* Fills the table of addresses for an indirect GEMM; patches.h describes the pieces. Under a padded
 * 3 x 3 window on lines of 56 pixels, 54 pieces of each line lie in the image, and the two at the
 * sides are copied. */
#include "runtime/drivers/patches.h"

#include "runtime/drivers/in_place.h"

#include <string.h>

rt_pieces rt_cut_patch(const rt_image *m)
{
    /* Weights are padded only at the end of a line, so a tap must be whole quads to stand alone. */
    bool by_taps = !rt_has_dense_lines(m) && m->pixel_bytes % RT_QUAD == 0;
    int64_t taps = by_taps ? 1 : m->kernel[1];
    return (rt_pieces){.count = m->kernel[0] * m->kernel[1] / taps,
                       .taps = taps,
                       .bytes = rt_round_up(taps * m->pixel_bytes, RT_QUAD)};
}

typedef struct lister {
    const rt_image *m;
    rt_pieces pieces;
    const char *padding; /* A piece that is all padding. */
    char *spare;
} lister;

/* The same piece of `count` neighbouring patches. The first piece starts at (y, x). */
typedef struct run {
    int64_t image, y, x, count;
    const char **table;
} run;

static void stand_in(lister *l, run r, int64_t begin, int64_t end)
{
    for (int64_t i = begin; i < end; i++) {
        int64_t x = r.x + i * l->m->stride[1];
        if (l->pieces.taps == 1 && (x < 0 || x >= l->m->input[1])) {
            r.table[i] = l->padding;
            continue;
        }
        r.table[i] = l->spare;
        rt_gather_line(l->m, r.image, r.y, x, l->pieces.taps, l->spare);
        l->spare += l->pieces.bytes;
    }
}

/* How many of the run's pieces start before `column`. */
static int64_t count_before(const lister *l, run r, int64_t column)
{
    int64_t gap = rt_max(column - r.x, 0), stride = l->m->stride[1];
    return rt_min(stride == 1 ? gap : rt_ceil_div(gap, stride), r.count);
}

static void list_run(lister *l, run r)
{
    const rt_image *m = l->m;
    if (r.y < 0 || r.y >= m->input[0]) {
        rt_list_rows(r.table, l->padding, 0, r.count);
        return;
    }
    int64_t begin = 0, end = 0;
    if (l->pieces.taps == 1 || rt_has_dense_lines(m)) {
        begin = count_before(l, r, 0);
        end = rt_max(count_before(l, r, m->input[1] - l->pieces.taps + 1), begin);
    }
    if (begin < end)
        rt_list_rows(r.table + begin, rt_pixel(m, r.image, r.y, r.x + begin * m->stride[1]),
                     m->stride[1] * m->pitch, end - begin);
    while (begin < end && m->end - r.table[end - 1] < l->pieces.bytes)
        end--; /* The last quad of that piece would overrun the input. */
    stand_in(l, r, 0, begin);
    stand_in(l, r, end, r.count);
}

void rt_list_patches(const rt_image *m, rt_pieces pieces, rt_span pixels, const char **table,
                     int64_t table_pitch, char *spare)
{
    lister l = {.m = m,
                .pieces = pieces,
                .padding = memset(spare, m->padding, (size_t)pieces.bytes),
                .spare = spare + pieces.bytes};
    rt_position at = rt_position_of(m, pixels.begin);
    for (int64_t done = 0, count; done < pixels.end - pixels.begin; done += count) {
        count = rt_min(pixels.end - pixels.begin - done, m->output[1] - at.x);
        int64_t top = at.y * m->stride[0] - m->before[0], left = at.x * m->stride[1] - m->before[1];
        const char **entries = table + done;
        for (int64_t i = 0; i < m->kernel[0]; i++)
            for (int64_t j = 0; j < m->kernel[1]; j += pieces.taps, entries += table_pitch)
                list_run(&l, (run){.image = at.image,
                                   .y = top + i * m->dilation[0],
                                   .x = left + j * m->dilation[1],
                                   .count = count,
                                   .table = entries});
        rt_advance(m, &at, count);
    }
}
