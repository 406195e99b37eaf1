/* The float scheme for x86: one fma for each vector of sums at each k. */
#include "codegen/cpu/tiles/panels.h"

static void float_step(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_value weights[CG_MOST_VECTORS];
    for (int v = 0; v < t->vectors; v++)
        weights[v] = cg_weights_at(t, b->f32, v, 0);
    for (int r = 0; r < t->rows; r++) {
        cg_value x = cg_splat(b, cg_load(b, b->f32, t->inputs[r]), t->lanes);
        for (int v = 0; v < t->vectors; v++) {
            cg_value sum = cg_get(b, t->sums[r][v]);
            sum = cg_intrinsic(b, "llvm.fma", CG_TYPES(LLVMTypeOf(x)), CG_ARGS(x, weights[v], sum));
            cg_set(b, t->sums[r][v], cg_pin(b, sum));
        }
    }
}

static void multiply_floats(cg_builder *b, int rows)
{
    int unrolled = rows >= CG_MOST_ROWS - 1 ? 4 : 0; /* Low tiles wait for their weights anyway. */
    cg_emit_multiply(
        b, &(cg_stepper){4, 1, 4, 4, float_step, .unrolled = unrolled, .in_place = true}, rows);
}

cg_scheme cg_float_scheme(const cg_level *level)
{
    return (cg_scheme){cg_in_place_scheme("float", level, 4), .multiply = multiply_floats};
}
