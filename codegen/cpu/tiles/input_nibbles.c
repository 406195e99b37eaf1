/* The int8 GEMV microkernel for one row on AVX2, called `nibble`. It splits each input code into
 * its two halves of 4 bits, and leaves the weights whole. Eight vpmaddubsw then add up to at most
 * 8 * 2 * 15 * 128 = 30,720, which fits 16 bits for any weights.
 *
 * A code of 200 is 8 + 16 * 12. With a weight of 100, the low sum gets 800 and the high one 1,200.
 * After 32 inputs, vpmaddwd by 1 and by 16 adds both to the 32-bit sum: 20,000. */
#include "codegen/cpu/tiles/panels.h"

static void split_nibbles(cg_builder *b, cg_value bytes, cg_value to)
{
    cg_type type = LLVMTypeOf(bytes);
    cg_value high = LLVMBuildLShr(b->ir, bytes, cg_int(type, 4), "");
    cg_store(b, LLVMBuildAnd(b->ir, bytes, cg_int(type, 15), ""), to);
    cg_store(b, high, cg_offset_by(b, to, RT_DEPTH_UNIT));
}

static void prepare_nibbles(cg_builder *b)
{
    cg_emit_doubling(b, split_nibbles);
}

static void nibble_update(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_value partial[2][CG_MOST_VECTORS] = {0};
    for (int64_t quad = 0; quad < RT_DEPTH_UNIT / 4; quad++) {
        cg_prefetch_panels(t, quad);
        cg_value x[2];
        for (int64_t half = 0; half < 2; half++)
            x[half] = cg_broadcast(
                b, cg_offset_by(b, t->inputs[0], half * RT_DEPTH_UNIT + quad * 4), t->lanes);
        for (int v = 0; v < t->vectors; v++) {
            cg_value weights = cg_weights_at(t, b->i8, v, quad);
            for (int half = 0; half < 2; half++) {
                cg_value products = cg_multiply_bytes(b, x[half], weights);
                partial[half][v] =
                    quad ? cg_accumulate(b, partial[half][v], products) : cg_pin(b, products);
            }
        }
    }
    for (int half = 0; half < 2; half++)
        for (int v = 0; v < t->vectors; v++) {
            cg_value worth = cg_int(LLVMTypeOf(partial[half][v]), half ? 16 : 1);
            cg_add_to(t, 0, v, cg_multiply_shorts(b, partial[half][v], worth));
        }
}

static void multiply_nibbles(cg_builder *b, int rows)
{
    const cg_microkernel kernel = {.weight_size = 1,
                                   .depth = RT_DEPTH_UNIT,
                                   .input_size = 2,
                                   .most_panels = 1,
                                   .update = nibble_update};
    cg_emit_multiply(b, &kernel, rows);
}

cg_scheme cg_input_nibble_scheme(void)
{
    return (cg_scheme){.scheme = cg_panel_scheme("nibble", NULL, 2),
                       .prepare = prepare_nibbles,
                       .multiply = multiply_nibbles};
}
