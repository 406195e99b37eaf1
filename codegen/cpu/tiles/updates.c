/* What the microkernels' updates share: loading weights, prefetching them, and adding to a sum. A
 * tile of four panels prefetches 1,024 bytes ahead in each, and a tile of one panel 2,048. */
#include "codegen/cpu/tiles/panels.h"

/* How many bytes ahead a tile prefetches: at most in one panel, and in all its panels together. */
enum { LONGEST_PREFETCH = 2048, PREFETCHED_BYTES = 4096 };

cg_value cg_weights_at(const cg_tile *t, cg_type element, int vector, int64_t line)
{
    int count = t->lanes * 32 / (element == t->b->f32 ? 32 : (int)LLVMGetIntTypeWidth(element));
    return cg_load(t->b, cg_vector(element, count),
                   cg_offset_by(t->b, t->weights[vector], line * RT_LINE_SIZE));
}

void cg_add_to(const cg_tile *t, int row, int vector, cg_value x)
{
    cg_var sum = t->sums[row][vector];
    cg_set(t->b, sum, cg_accumulate(t->b, cg_get(t->b, sum), x));
}

void cg_prefetch_panels(const cg_tile *t, int64_t line)
{
    int64_t distance =
        rt_min(PREFETCHED_BYTES / (t->vectors * t->lanes / RT_PANEL), LONGEST_PREFETCH);
    for (int v = 0; v < t->vectors; v += RT_PANEL / t->lanes)
        cg_prefetch(t->b, cg_offset_by(t->b, t->weights[v], line * RT_LINE_SIZE + distance));
}
