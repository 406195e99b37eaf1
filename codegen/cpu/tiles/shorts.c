/* The schemes that sum in 16 bits, or multiply 16-bit operands. */
#include "codegen/cpu/tiles/panels.h"

/* Rewrites each RT_DEPTH_UNIT bytes of each row as twice as many. */
static void emit_doubling(cg_builder *b,
                          void (*rewrite)(cg_builder *b, cg_value bytes, cg_value to))
{
    cg_value source = CG_TILE(b, pointer, source), source_pitch = CG_TILE(b, i64, source_pitch);
    cg_value target = CG_TILE(b, pointer, target), target_pitch = CG_TILE(b, i64, target_pitch);
    cg_value rows = CG_TILE(b, i64, rows), depth = CG_TILE(b, i64, depth);
    CG_FOR (b, row, cg_i64(b, 0), rows, 1) {
        cg_value from = cg_offset(b, source, cg_mul(b, row.index, source_pitch));
        cg_value to = cg_offset(b, target, cg_mul(b, row.index, target_pitch));
        CG_FOR (b, k, cg_i64(b, 0), depth, RT_DEPTH_UNIT) {
            cg_value bytes =
                cg_load(b, cg_vector(b->i8, RT_DEPTH_UNIT), cg_offset(b, from, k.index));
            rewrite(b, bytes, cg_offset(b, to, cg_scale(b, k.index, 2)));
        }
    }
}

/* ---- Int16: both sides are widened, so nothing can saturate. Any CPU can do it. ---- */

/* A quad becomes its even pair and then its odd pair, which is how shifts take weights apart. */
static void widen_quads(cg_builder *b, cg_value bytes, cg_value to)
{
    int order[RT_DEPTH_UNIT];
    for (int i = 0; i < RT_DEPTH_UNIT; i++)
        order[i] = i / 4 * 4 + (const int[]){0, 2, 1, 3}[i % 4];
    bytes = cg_shuffle(b, bytes, bytes, order, RT_DEPTH_UNIT);
    cg_store(b, LLVMBuildZExt(b->ir, bytes, cg_vector(b->i16, RT_DEPTH_UNIT), ""), to);
}

static void prepare_int16(cg_builder *b)
{
    emit_doubling(b, widen_quads);
}

static void add_pair_products(const cg_tile *t, const cg_value *weights, int64_t pair)
{
    cg_builder *b = t->b;
    for (int r = 0; r < t->rows; r++) {
        cg_value x = cg_broadcast(b, cg_offset_by(b, t->inputs[r], 4 * pair), t->lanes);
        x = cg_bitcast(b, x, LLVMTypeOf(weights[0]));
        for (int v = 0; v < t->vectors; v++) {
            cg_var sum = t->sums[r][v];
            cg_set(b, sum, cg_add_short_products(b, cg_get(b, sum), x, weights[v]));
        }
    }
}

static void int16_step(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_type shorts = cg_vector(b->i16, 2 * t->lanes);
    cg_prefetch_panels(t, 0);
    for (int64_t odd = 0; odd < 2; odd++) {
        cg_value weights[CG_MOST_VECTORS];
        for (int v = 0; v < t->vectors; v++) {
            cg_value w = cg_weights_at(t, b->i16, v, 0);
            w = odd ? w : LLVMBuildShl(b->ir, w, cg_int(shorts, 8), "");
            weights[v] = LLVMBuildAShr(b->ir, w, cg_int(shorts, 8), "");
        }
        add_pair_products(t, weights, odd);
    }
}

static void multiply_int16(cg_builder *b, int rows)
{
    cg_emit_multiply(b, &(cg_stepper){1, 4, 2, 1, int16_step}, rows);
}

cg_scheme cg_int16_scheme(const cg_level *level)
{
    return (cg_scheme){cg_panel_scheme("int16", level, 2), prepare_int16, multiply_int16};
}

/* ---- Winograd's products, whose operands are int16 already ---- */

static void transformed_step(const cg_tile *t)
{
    cg_value weights[CG_MOST_VECTORS] = {0};
    for (int v = 0; v < t->vectors; v++)
        weights[v] = cg_weights_at(t, t->b->i16, v, 0);
    add_pair_products(t, weights, 0);
}

void cg_multiply_transformed(cg_builder *b, int rows)
{
    cg_emit_multiply(b,
                     &(cg_stepper){2, 2, 2, 4, transformed_step,
                                   .unrolled = b->target->level->lanes < RT_PANEL ? 2 : 0,
                                   .in_place = true},
                     rows);
}

/* ---- Nibble split, for one row on AVX2. With activations of at most 15, eight vpmaddubsw add up
 * to at most 8 * 2 * 15 * 128 = 30720, which fits 16 bits for any weights. ---- */

static void split_nibbles(cg_builder *b, cg_value bytes, cg_value to)
{
    cg_type type = LLVMTypeOf(bytes);
    cg_value high = LLVMBuildLShr(b->ir, bytes, cg_int(type, 4), "");
    cg_store(b, LLVMBuildAnd(b->ir, bytes, cg_int(type, 15), ""), to);
    cg_store(b, high, cg_offset_by(b, to, RT_DEPTH_UNIT));
}

static void prepare_nibbles(cg_builder *b)
{
    emit_doubling(b, split_nibbles);
}

static void nibble_step(const cg_tile *t)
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
    cg_emit_multiply(b, &(cg_stepper){1, RT_DEPTH_UNIT, 2, 1, nibble_step}, rows);
}

cg_scheme cg_nibble_scheme(void)
{
    return (cg_scheme){cg_panel_scheme("nibble", NULL, 2), prepare_nibbles, multiply_nibbles};
}
