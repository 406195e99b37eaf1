/* The float GEMM microkernel for x86. For each k it broadcasts one input of each row, and does one
 * fma for each vector of sums. With AVX-512, MR x NR is 6 x 64, so an update is 4 loads of weights,
 * 6 broadcasts and 24 fma. With AVX2 it is 6 x 16. */
#include "codegen/cpu/tiles/panels.h"

/* The updates in one turn of the loop, which share one prefetch and one branch. */
enum { UNROLLED = 4 };

static void float_update(const cg_tile *t)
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
    /* Unrolling does not help a low tile, which waits for its weights. */
    int unrolled = rows >= CG_MOST_ROWS - 1 ? UNROLLED : 0;
    const cg_microkernel kernel = {.weight_size = sizeof(float),
                                   .depth = 1,
                                   .input_size = sizeof(float),
                                   .most_panels = 4,
                                   .update = float_update,
                                   .unrolled = unrolled,
                                   .in_place = true};
    cg_emit_multiply(b, &kernel, rows);
}

cg_scheme cg_float_scheme(const cg_level *level)
{
    return (cg_scheme){.scheme = cg_in_place_scheme("float", level, sizeof(float)),
                       .multiply = multiply_floats};
}
