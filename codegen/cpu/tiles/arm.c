/* The GEMM microkernels for ARM64; runtime/pack/runs.c says why the int8 ones are exact. A register
 * holds four sums, so a panel is four registers. With sdot, MR x NR is 6 x 16, and an update takes
 * 16 codes of each row in 96 instructions.
 *
 * Values are pinned in the order in which the instructions should run, since in-order cores depend
 * on that. */
#include "codegen/cpu/tiles/panels.h"

enum {
    BYTES = 16, /* The size of a register. */
    LANES = 4,
    VECTORS = RT_PANEL / LANES,
    NEON_ROWS = 4, /* Without dot products, the 16-bit products need registers too. */
};

static cg_value load_bytes(cg_builder *b, cg_value pointer, int64_t offset)
{
    return cg_load(b, cg_vector(b->i8, BYTES), cg_offset_by(b, pointer, offset));
}

static cg_value half_of(cg_builder *b, cg_value x, int high)
{
    return cg_lanes(b, x, high * cg_width(x) / 2, 1, cg_width(x) / 2);
}

/* The products of `x` and `y` in lanes that are twice as wide, and so never overflow. */
static cg_value long_products(cg_builder *b, cg_value x, cg_value y)
{
    cg_type type = cg_vector(cg_width(x) == LANES ? b->i32 : b->i16, cg_width(x));
    return cg_intrinsic(b, "llvm.aarch64.neon.smull", CG_TYPES(type), CG_ARGS(x, y));
}

static void multiply_into(const cg_tile *t, const char *intrinsic, cg_var sum, cg_value x,
                          cg_value y)
{
    cg_builder *b = t->b;
    cg_value total = cg_get(b, sum);
    total = cg_intrinsic(b, intrinsic, CG_TYPES(sum.type, cg_vector(b->i8, BYTES)),
                         CG_ARGS(total, x, y));
    cg_set(b, sum, cg_pin(b, total));
}

/* Copies the rows, with `mask` xored into each quad. */
static void emit_xor_rows(cg_builder *b, uint32_t mask)
{
    cg_value source = CG_TILE(b, pointer, source), source_pitch = CG_TILE(b, i64, source_pitch);
    cg_value target = CG_TILE(b, pointer, target), target_pitch = CG_TILE(b, i64, target_pitch);
    cg_value rows = CG_TILE(b, i64, rows), depth = CG_TILE(b, i64, depth);
    cg_type quads = cg_vector(b->i32, RT_DEPTH_UNIT / 4);
    CG_FOR (b, row, cg_i64(b, 0), rows, 1) {
        cg_value from = cg_offset(b, source, cg_mul(b, row.index, source_pitch));
        cg_value to = cg_offset(b, target, cg_mul(b, row.index, target_pitch));
        CG_FOR (b, k, cg_i64(b, 0), depth, RT_DEPTH_UNIT) {
            cg_value x = cg_load(b, quads, cg_offset(b, from, k.index));
            x = LLVMBuildXor(b->ir, x, cg_int(quads, mask), "");
            cg_store(b, x, cg_offset(b, to, k.index));
        }
    }
}

/* ---- Baseline NEON: smull, smlsl and sadalp make 16 products ---- */

static void prepare_neon(cg_builder *b)
{
    emit_xor_rows(b, 0x7F7F8080);
}

/* The widened products of the low or the high 8 bytes of `x` and `w`. */
static cg_value half_products(cg_builder *b, cg_value x, cg_value w, int high)
{
    x = half_of(b, x, high);
    return long_products(b, x, half_of(b, w, high));
}

static void load_pairs(const cg_tile *t, int row, int64_t quad, cg_value x[2])
{
    cg_builder *b = t->b;
    for (int64_t i = 0; i < 2; i++) {
        cg_value pair = cg_load(b, b->i16, cg_offset_by(b, t->inputs[row], 4 * quad + 2 * i));
        x[i] = cg_bitcast(b, cg_splat(b, pair, BYTES / 2), cg_vector(b->i8, BYTES));
    }
}

static void add_neon_row(const cg_tile *t, int row, const cg_value x[2], const cg_value *w)
{
    cg_builder *b = t->b;
    cg_value partial[VECTORS], first = cg_pin(b, x[0]), second = cg_pin(b, x[1]);
    for (int v = 0; v < VECTORS; v++)
        partial[v] = cg_pin(b, half_products(b, first, w[v / 2], v % 2));
    for (int v = 0; v < VECTORS; v++)
        partial[v] =
            cg_pin(b, cg_sub(b, partial[v], half_products(b, second, w[2 + v / 2], v % 2)));
    for (int v = 0; v < VECTORS; v++) {
        cg_var sum = t->sums[row][v];
        cg_value wide = cg_intrinsic(b, "llvm.aarch64.neon.saddlp",
                                     CG_TYPES(sum.type, LLVMTypeOf(partial[v])), partial + v, 1);
        cg_set(b, sum, cg_accumulate(b, cg_get(b, sum), wide));
    }
}

static void neon_update(const cg_tile *t)
{
    for (int64_t quad = 0; quad < 2; quad++) {
        cg_value w[VECTORS], x[CG_MOST_ROWS][2];
        cg_prefetch_panels(t, quad);
        load_pairs(t, 0, quad, x[0]);
        for (int v = 0; v < VECTORS; v++)
            w[v] = load_bytes(t->b, t->weights[v], quad * RT_LINE_SIZE);
        for (int r = 0; r < t->rows; r++) {
            if (r + 1 < t->rows)
                load_pairs(t, r + 1, quad, x[r + 1]);
            add_neon_row(t, r, x[r], w);
        }
    }
}

static void multiply_neon(cg_builder *b, int rows)
{
    const cg_microkernel kernel = {.weight_size = 1,
                                   .depth = 8,
                                   .input_size = 1,
                                   .most_panels = 1,
                                   .update = neon_update,
                                   .has_starts = true};
    cg_emit_multiply(b, &kernel, rows);
}

/* ---- Dot products: sdot makes 16, with a quad from one lane of a row's register ---- */

static void prepare_sdot(cg_builder *b)
{
    emit_xor_rows(b, 0x80808080);
}

static void sdot_update(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_value x[CG_MOST_ROWS], next = load_bytes(b, t->weights[0], 0);
    for (int r = 0; r < t->rows; r++)
        x[r] = cg_load(b, cg_vector(b->i32, LANES), t->inputs[r]);
    for (int i = 0; i < LANES * t->vectors; i++) {
        int quad = i / t->vectors, v = i % t->vectors, after = i + 1;
        cg_value w = next;
        if (v == 0)
            cg_prefetch_panels(t, quad);
        if (after < LANES * t->vectors)
            next = load_bytes(b, t->weights[after % t->vectors],
                              (int64_t)(after / t->vectors) * RT_LINE_SIZE);
        for (int r = 0; r < t->rows; r++)
            multiply_into(t, "llvm.aarch64.neon.sdot", t->sums[r][v], w,
                          cg_lanes(b, x[r], quad, 0, LANES));
    }
}

static void multiply_sdot(cg_builder *b, int rows)
{
    const cg_microkernel kernel = {.weight_size = 1,
                                   .depth = BYTES,
                                   .input_size = 1,
                                   .most_panels = 2,
                                   .update = sdot_update,
                                   .has_starts = true};
    cg_emit_multiply(b, &kernel, rows);
}

/* ---- Matrix products: usmmla makes 32, of two rows and two channels, 8 deep ---- */

/* The low or the high 64 bits of `x` and of `y`. */
static cg_value zip_halves(cg_builder *b, cg_value x, cg_value y, int high)
{
    cg_type type = LLVMTypeOf(x), halves = cg_vector(b->i64, 2);
    x = cg_bitcast(b, x, halves);
    y = cg_bitcast(b, y, halves);
    return cg_bitcast(b, cg_shuffle(b, x, y, (const int[]){high, high + 2}, 2), type);
}

/* Interleaves each two rows, 8 codes at a time, as usmmla reads them. */
static void prepare_i8mm(cg_builder *b)
{
    cg_value target = CG_TILE(b, pointer, target), target_pitch = CG_TILE(b, i64, target_pitch);
    cg_value rows = CG_TILE(b, i64, rows), depth = CG_TILE(b, i64, depth);
    CG_FOR (b, row, cg_i64(b, 0), rows, 2) {
        cg_value from[2], to = cg_offset(b, target, cg_mul(b, row.index, target_pitch));
        cg_source_rows(b, row.index, 2, from);
        CG_FOR (b, k, cg_i64(b, 0), depth, BYTES) {
            cg_value x = load_bytes(b, cg_offset(b, from[0], k.index), 0);
            cg_value y = load_bytes(b, cg_offset(b, from[1], k.index), 0);
            cg_value pair = cg_offset(b, to, cg_scale(b, k.index, 2));
            for (int high = 0; high < 2; high++) {
                cg_value both = zip_halves(b, x, y, high);
                cg_store(b, both, cg_offset_by(b, pair, (int64_t)high * BYTES));
            }
        }
    }
}

/* Reorders the sums of two rows and four channels into the two 2 x 2 squares that usmmla adds
 * to. */
static void swap_squares(const cg_tile *t)
{
    for (int r = 0; r < t->rows; r += 2)
        for (int v = 0; v < t->vectors; v++) {
            cg_value upper = cg_get(t->b, t->sums[r][v]), lower = cg_get(t->b, t->sums[r + 1][v]);
            for (int high = 0; high < 2; high++)
                cg_set(t->b, t->sums[r + high][v], zip_halves(t->b, upper, lower, high));
        }
}

static void i8mm_update(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_value x[CG_MOST_ROWS];
    cg_prefetch_panels(t, 0);
    cg_prefetch_panels(t, 1);
    for (int r = 0; r < t->rows; r += 2)
        x[r] = load_bytes(b, t->inputs[r], 0);
    for (int v = 0; v < t->vectors; v++) {
        cg_value w[2];
        /* With runs of 8, four channels take two vectors of weights. */
        for (int64_t high = 0; high < 2; high++)
            w[high] = load_bytes(b, t->weights[v], (v % VECTORS + high) * BYTES);
        for (int high = 0; high < 2; high++)
            for (int r = 0; r < t->rows; r += 2)
                multiply_into(t, "llvm.aarch64.neon.usmmla", t->sums[r + high][v], x[r], w[high]);
    }
}

static void multiply_i8mm(cg_builder *b, int rows)
{
    const cg_microkernel kernel = {.weight_size = 1,
                                   .depth = 8,
                                   .input_size = 2,
                                   .most_panels = 2,
                                   .update = i8mm_update,
                                   .reorder = swap_squares};
    cg_emit_multiply(b, &kernel, rows);
}

cg_scheme cg_arm_scheme(const cg_level *level)
{
    rt_scheme s;
    switch (level->products) {
    case CG_I8MM:
        s = cg_panel_scheme("i8mm", level, 1);
        s.form = RT_FORM_RUNS8;
        s.row_unit = s.depth_pitch = 2;
        return (cg_scheme){.scheme = s, .prepare = prepare_i8mm, .multiply = multiply_i8mm};
    case CG_SDOT:
        s = cg_panel_scheme("sdot", level, 1);
        s.form = RT_FORM_RUNS4;
        return (cg_scheme){.scheme = s, .prepare = prepare_sdot, .multiply = multiply_sdot};
    default:
        s = cg_panel_scheme("neon", level, 1);
        s.form = RT_FORM_RUNS2;
        s.tile_rows = NEON_ROWS;
        return (cg_scheme){.scheme = s, .prepare = prepare_neon, .multiply = multiply_neon};
    }
}

/* ---- Floats. Each input is pinned as a scalar, so that fmla reads it from a lane with no
 * broadcast. ---- */

static void float_update(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_type type = t->sums[0][0].type;
    cg_value x[CG_MOST_ROWS];
    for (int r = 0; r < t->rows; r++)
        x[r] = cg_load(b, b->f32, t->inputs[r]);
    for (int v = 0; v < t->vectors; v++) {
        cg_value w = cg_load(b, type, t->weights[v]);
        for (int r = 0; r < t->rows; r++) {
            x[r] = v ? x[r] : cg_splat(b, cg_pin(b, x[r]), LANES);
            cg_value sum = cg_get(b, t->sums[r][v]);
            sum = cg_intrinsic(b, "llvm.fma", CG_TYPES(type), CG_ARGS(x[r], w, sum));
            cg_set(b, t->sums[r][v], cg_pin(b, sum));
        }
    }
}

static void multiply_floats(cg_builder *b, int rows)
{
    const cg_microkernel kernel = {.weight_size = sizeof(float),
                                   .depth = 1,
                                   .input_size = sizeof(float),
                                   .most_panels = 2,
                                   .update = float_update,
                                   .in_place = true};
    cg_emit_multiply(b, &kernel, rows);
}

cg_scheme cg_arm_float_scheme(const cg_level *level)
{
    return (cg_scheme){.scheme = cg_in_place_scheme("float", level, sizeof(float)),
                       .multiply = multiply_floats};
}

/* ---- Winograd's products: smlal makes 4, with an input from one lane of a row's register ---- */

static void add_lane_products(const cg_tile *t, const cg_value *x, int lane, cg_value w, int vector)
{
    cg_builder *b = t->b;
    for (int r = 0; r < t->rows; r++)
        for (int high = 0; high < 2; high++) {
            cg_var sum = t->sums[r][vector + high];
            cg_value factor = cg_lanes(b, x[r], lane, 0, LANES);
            cg_value products = long_products(b, half_of(b, w, high), factor);
            cg_set(b, sum, cg_accumulate(b, cg_get(b, sum), products));
        }
}

static void pair_update(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_value x[CG_MOST_ROWS];
    for (int r = 0; r < t->rows; r++)
        x[r] = cg_load(b, cg_vector(b->i16, BYTES / 2), t->inputs[r]);
    for (int pair = 0; pair < BYTES / 4; pair++) {
        cg_prefetch_panels(t, pair);
        for (int v = 0; v < VECTORS; v += 2) {
            cg_value address = cg_offset_by(b, t->weights[v], (int64_t)pair * RT_LINE_SIZE);
            cg_value both = cg_load(b, cg_vector(b->i16, BYTES), address), w[2];
            for (int odd = 0; odd < 2; odd++)
                w[odd] = cg_lanes(b, both, odd, 2, BYTES / 2);
            for (int odd = 0; odd < 2; odd++)
                add_lane_products(t, x, 2 * pair + odd, w[odd], v);
        }
    }
}

void cg_multiply_pairs_on_arm(cg_builder *b, int rows)
{
    const cg_microkernel kernel = {.weight_size = 2,
                                   .depth = BYTES / 2,
                                   .input_size = 2,
                                   .most_panels = 1,
                                   .update = pair_update,
                                   .in_place = true};
    cg_emit_multiply(b, &kernel, rows);
}

/* ---- Depthwise ---- */

cg_value cg_tap_products_on_arm(cg_builder *b, const cg_value x[2], cg_value weights)
{
    cg_type bytes = LLVMTypeOf(x[0]), shorts = cg_vector(b->i16, RT_PANEL);
    cg_value products[2];
    for (int64_t i = 0; i < 2; i++) {
        cg_value moved = LLVMBuildXor(b->ir, x[i], cg_int(bytes, 128 - i), "");
        cg_value w = LLVMBuildSExt(b->ir, load_bytes(b, weights, i * BYTES), shorts, "");
        products[i] = cg_mul(b, LLVMBuildSExt(b->ir, moved, shorts, ""), w);
    }
    return LLVMBuildSExt(b->ir, cg_sub(b, products[0], products[1]), cg_vector(b->i32, RT_PANEL),
                         "");
}
