/* Register blocking: how many rows (MR) and channels (NR) a microkernel takes. AVX-512 has 24
 * registers for sums, of 16 lanes each, so a tile is 6 rows by 4 panels, or up to 3 rows by 8. AVX2
 * has 12 of 8 lanes, for 6 rows by one panel. */
#include "codegen/cpu/tiles/panels.h"

#include <stdio.h>

/* The widest that a tile of CG_MOST_ROWS rows can be on any CPU. */
enum { TALL_TILE_PANELS = 4 };

/* The registers for sums. A quarter of all registers is left for the operands. */
static int sum_registers(const cg_level *level)
{
    return level->registers * 3 / 4;
}

int cg_widest_tile(const cg_level *level, const cg_microkernel *micro, int rows)
{
    int panels = micro->most_panels, per_panel = RT_PANEL / level->lanes;
    while (panels > 1 && (panels * per_panel > CG_MOST_VECTORS ||
                          panels * per_panel * rows > sum_registers(level)))
        panels /= 2;
    return panels;
}

int cg_narrower_tile(int panels, int rows)
{
    if (panels > TALL_TILE_PANELS)
        return TALL_TILE_PANELS;
    return panels > 1 && rows < CG_MOST_ROWS - 1 ? 1 : panels - 1;
}

rt_scheme cg_panel_scheme(const char *name, const cg_level *level, int prepared_size)
{
    /* The most that rows times panels can be: 24 with AVX-512, and 6 with AVX2. */
    int area = level ? sum_registers(level) * level->lanes / RT_PANEL : 1;
    rt_scheme scheme = {.form = RT_FORM_PANELS,
                        .row_unit = 1,
                        .tile_rows = (int)rt_min(area, CG_MOST_ROWS),
                        .tile_panels = (int)rt_max(area / CG_MOST_ROWS, 1),
                        .prepared_size = prepared_size,
                        .depth_pitch = prepared_size};
    snprintf(scheme.name, sizeof scheme.name, "%s", name);
    return scheme;
}

rt_scheme cg_in_place_scheme(const char *name, const cg_level *level, int input_size)
{
    rt_scheme scheme = cg_panel_scheme(name, level, input_size);
    scheme.reads_in_place = true;
    return scheme;
}
