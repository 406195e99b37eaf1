/* The int8 GEMM microkernel for VNNI. In each 32-bit lane, vpdpbusd multiplies four u8 by four i8
 * and adds the products to the lane, exactly: codes (10, 20, 30, 40) and weights (1, -2, 3, -4) add
 * -100.
 *
 * Lanes are output channels. One line of a packed panel is an rt_quad_line, so one load gives each
 * of 16 channels its next four weights. A row's next four codes are broadcast to all lanes. An
 * update does that for MR rows and NR channels, and panels.c repeats it along k while the sums stay
 * in registers.
 *
 * With AVX-512, MR x NR is 6 x 64, which takes 24 of the 32 registers. An update is 4 loads, 6
 * broadcasts and 24 vpdpbusd, for 1,536 products, and a depth of 768 takes 192 updates. With
 * AVX-VNNI's 16 registers of 8 lanes, the tile is 6 x 16.
 *
 * The codes still hold their zero point. The epilogue, which codegen/plan/compose.c builds, takes
 * off the zero point times the sum of the channel's weights.
 *
 * runtime/pack/panels.c packs the weights. runtime/drivers/linear.h describes the driver, which
 * does not copy the rows for this microkernel, but hands it a table of their addresses. */
#include "codegen/cpu/tiles/panels.h"

/* Adds the products of one quad of k to every sum of the tile. */
static void vnni_update(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_value weights[CG_MOST_VECTORS];
    if (t->rows <= RT_FEW_ROWS) /* Few rows use each weight too briefly to hide its load. */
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
    const cg_microkernel kernel = {.weight_size = 1,
                                   .depth = RT_QUAD,
                                   .input_size = 1,
                                   .most_panels = CG_MOST_VECTORS,
                                   .update = vnni_update,
                                   .in_place = true};
    cg_emit_multiply(b, &kernel, rows);
}

cg_scheme cg_vnni_scheme(const cg_level *level)
{
    return (cg_scheme){.scheme = cg_in_place_scheme("vnni", level, 1), .multiply = multiply_vnni};
}
