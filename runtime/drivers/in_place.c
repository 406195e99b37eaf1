/* Cuts the rows of a GEMM into microkernel tiles. A low tile reads as many weights as a tall one,
 * so the heights are evened out: 49 rows are four tiles of 6 and five of 5, not eight of 6 and one
 * of 1. */
#include "runtime/drivers/in_place.h"

/* Multiplies `count` tiles of one height, and moves `tile` on to the rows after them. */
static void multiply_tiles(const rt_job *job, const rt_scheme *scheme, rt_tile *tile,
                           int64_t height, int64_t count, int64_t bytes_for_each)
{
    tile->rows = count * height;
    if (count)
        rt_call_tile(job, rt_multiplier(scheme, height), tile);
    tile->source = (const char *const *)tile->source + tile->rows;
    tile->target = (char *)tile->target + tile->rows * tile->target_pitch;
    tile->upcoming += count * bytes_for_each;
}

void rt_multiply_in_place(const rt_job *job, const rt_scheme *scheme, rt_tile tile,
                          int64_t upcoming_bytes)
{
    int64_t tiles = rt_ceil_div(tile.rows, scheme->tile_rows);
    int64_t height = tile.rows / tiles, taller = tile.rows % tiles, each = 0;
    if (upcoming_bytes) {
        int64_t quads = rt_ceil_div(tile.panel_count, scheme->tile_panels) * tile.pieces *
                        tile.depth * scheme->depth_pitch / RT_QUAD;
        each = upcoming_bytes / tiles;
        tile.upcoming_pace = rt_min(rt_ceil_div(each, rt_max(quads, 1)), RT_ALIGNMENT);
    } else {
        tile.upcoming = tile.panels;
    }
    multiply_tiles(job, scheme, &tile, height + 1, taller, each);
    multiply_tiles(job, scheme, &tile, height, tiles - taller, each);
}
