/* The scheme for VNNI, whose vpdpbusd is exact as it is. A step takes a quad of codes from each
 * row, and one line of each panel: with AVX-512, 6 rows by 4 panels, in 24 instructions. */
#include "codegen/cpu/tiles/panels.h"

static void vnni_step(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_value weights[CG_MOST_VECTORS];
    if (t->rows <= 3)
        cg_prefetch_panels(t, 0);
    for (int v = 0; v < t->vectors; v++)
        weights[v] = cg_weights_at(t, b->i8, v, 0);
    for (int r = 0; r < t->rows; r++) {
        cg_value x = cg_broadcast(b, t->inputs[r], t->lanes);
        for (int v = 0; v < t->vectors; v++) {
            cg_var sum = t->sums[r][v];
            cg_set(b, sum, cg_pin(b, cg_add_quad_products(b, cg_get(b, sum), x, weights[v])));
        }
    }
}

static void multiply_vnni(cg_builder *b, int rows)
{
    cg_emit_multiply(b,
                     &(cg_stepper){1, RT_QUAD, 1, 8, vnni_step,

                                   .in_place = true},
                     rows);
}

cg_scheme cg_vnni_scheme(const cg_level *level)
{
    return (cg_scheme){cg_in_place_scheme("vnni", level, 1), .multiply = multiply_vnni};
}
