/* The loop nest, and the steps for floats and for x86. */
#include "codegen/cpu/tiles/panels.h"

#include <stdio.h>

enum { PREFETCH_DISTANCE = 2048 };

static cg_value weights_at(const cg_tile *t, cg_type element, int vector, int64_t line)
{
    int count = t->lanes * 32 / (element == t->b->f32 ? 32 : (int)LLVMGetIntTypeWidth(element));
    return cg_load(t->b, cg_vector(element, count),
                   cg_offset_by(t->b, t->weights[vector], line * CG_LINE));
}

static void add_to(const cg_tile *t, int row, int vector, cg_value x)
{
    cg_var sum = t->sums[row][vector];
    cg_set(t->b, sum, cg_accumulate(t->b, cg_get(t->b, sum), x));
}

/* ---- The loop nest ---- */

static cg_value sum_address(const cg_tile *t, const cg_value *targets, int row, int vector)
{
    return cg_offset_by(t->b, targets[row], (int64_t)vector * t->lanes * 4);
}

static void begin_sums(cg_tile *t, const cg_stepper *s, const cg_value *panels,
                       const cg_value *targets)
{
    cg_builder *b = t->b;
    cg_type type = cg_vector(s->weight_size == 4 ? b->f32 : b->i32, t->lanes);
    for (int v = 0, per_panel = RT_PANEL / t->lanes; v < t->vectors; v++) {
        int64_t offset = (int64_t)(v % per_panel) * t->lanes * 4;
        cg_value start = s->has_starts
                             ? cg_load(b, type, cg_offset_by(b, panels[v / per_panel], offset))
                             : LLVMConstNull(type);
        for (int r = 0; r < t->rows; r++)
            t->sums[r][v] = cg_var_new(b, start);
    }
    CG_IF (b, cg_compare(b, LLVMIntNE, CG_TILE(b, i64, accumulate), cg_i64(b, 0))) {
        for (int r = 0; r < t->rows; r++)
            for (int v = 0; v < t->vectors; v++) {
                cg_value so_far = cg_load(b, type, sum_address(t, targets, r, v));
                if (s->has_starts)
                    add_to(t, r, v, so_far);
                else
                    cg_set(b, t->sums[r][v], so_far);
            }
        if (s->reorder)
            s->reorder(t);
    }
}

static void end_sums(const cg_tile *t, const cg_stepper *s, const cg_value *targets)
{
    if (s->reorder)
        s->reorder(t);
    for (int r = 0; r < t->rows; r++)
        for (int v = 0; v < t->vectors; v++) {
            cg_value address = sum_address(t, targets, r, v);
            cg_store(t->b, cg_get(t->b, t->sums[r][v]), address);
        }
}

static void locate_targets(const cg_tile *t, cg_value first_panel, cg_value *targets)
{
    cg_builder *b = t->b;
    cg_value target = CG_TILE(b, pointer, target), pitch = CG_TILE(b, i64, target_pitch);
    target = cg_offset(b, target, cg_scale(b, first_panel, (int64_t)RT_PANEL * 4));
    for (int r = 0; r < t->rows; r++)
        targets[r] = cg_offset(b, target, cg_scale(b, pitch, r));
}

static void emit_steps(cg_tile *t, const cg_stepper *s, const cg_value *inputs,
                       const cg_value *panels, cg_value k, int count)
{
    cg_builder *b = t->b;
    int per_panel = RT_PANEL / t->lanes;
    int64_t line = (int64_t)RT_PANEL * s->weight_size;
    cg_value along = cg_scale(b, k, line), across = cg_scale(b, k, s->input_size);
    for (int64_t further = 0; further < (int64_t)count * s->depth; further += s->depth) {
        for (int r = 0; r < t->rows; r++)
            t->inputs[r] =
                cg_offset_by(b, cg_offset(b, inputs[r], across), further * s->input_size);
        for (int v = 0; v < t->vectors; v++)
            t->weights[v] = cg_offset_by(b, cg_offset(b, panels[v / per_panel], along),
                                         further * line + (int64_t)(v % per_panel) * t->lanes * 4);
        s->step(t);
    }
}

static void emit_panels(cg_builder *b, const cg_stepper *s, int rows, int panels, cg_value first)
{
    int lanes = b->target->level->lanes, per_panel = RT_PANEL / lanes;
    cg_tile t = {b, rows, panels * per_panel, lanes};
    cg_value source = CG_TILE(b, pointer, source);
    cg_value source_pitch = CG_TILE(b, i64, source_pitch),
             panel_pitch = CG_TILE(b, i64, panel_pitch);
    cg_value weights = CG_TILE(b, pointer, panels), depth = CG_TILE(b, i64, depth);
    cg_value inputs[CG_MOST_ROWS] = {0}, targets[CG_MOST_ROWS], starts[CG_MOST_VECTORS] = {0};
    if (s->own_inputs)
        source = cg_offset(b, source, cg_scale(b, cg_mul(b, first, depth), s->input_size));
    for (int r = 0; r < rows; r++)
        inputs[r] = cg_offset(b, source, cg_scale(b, source_pitch, r));
    for (int p = 0; p < panels; p++)
        starts[p] = cg_offset(b, weights, cg_mul(b, cg_add(b, first, cg_i64(b, p)), panel_pitch));
    locate_targets(&t, first, targets);
    begin_sums(&t, s, starts, targets);
    for (int p = 0; p < panels && s->has_starts; p++)
        starts[p] = cg_offset_by(b, starts[p], CG_LINE);
    cg_value done = cg_i64(b, 0);
    if (s->unrolled) {
        done = LLVMBuildAnd(b->ir, depth, cg_i64(b, -(int64_t)s->depth * s->unrolled), "");
        CG_FOR (b, k, cg_i64(b, 0), done, (int64_t)s->depth * s->unrolled)
            emit_steps(&t, s, inputs, starts, k.index, s->unrolled);
    }
    CG_FOR (b, k, done, depth, s->depth)
        emit_steps(&t, s, inputs, starts, k.index, 1);
    locate_targets(&t, first, targets); /* Again, so as not to hold registers through the loop. */
    end_sums(&t, s, targets);
}

/* A quarter of the registers is left for the operands. */
static int sum_registers(const cg_level *level)
{
    return level->registers * 3 / 4;
}

/* With few rows, several panels at once keep enough sums in flight. */
void cg_emit_multiply(cg_builder *b, const cg_stepper *s, int rows)
{
    const cg_level *level = b->target->level;
    int wide = s->most_panels, per_panel = RT_PANEL / level->lanes;
    while (wide > 1 &&
           (wide * per_panel > CG_MOST_VECTORS || wide * per_panel * rows > sum_registers(level)))
        wide /= 2;
    cg_value count = CG_TILE(b, i64, panel_count);
    cg_value whole = LLVMBuildAnd(b->ir, count, cg_i64(b, -wide), "");
    CG_FOR (b, panel, cg_i64(b, 0), whole, wide)
        emit_panels(b, s, rows, wide, panel.index);
    if (wide > 1)
        CG_FOR (b, panel, whole, count, 1)
            emit_panels(b, s, rows, 1, panel.index);
}

rt_scheme cg_panel_scheme(const char *name, const cg_level *level, int prepared_size)
{
    int rows = level ? sum_registers(level) * level->lanes / RT_PANEL : 1;
    rt_scheme scheme = {.form = RT_FORM_PANELS,
                        .row_unit = 1,
                        .tile_rows = (int)rt_min(rows, CG_MOST_ROWS),
                        .prepared_size = prepared_size,
                        .depth_pitch = prepared_size};
    snprintf(scheme.name, sizeof scheme.name, "%s", name);
    return scheme;
}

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

void cg_prefetch_panels(const cg_tile *t, int64_t line)
{
    for (int v = 0; v < t->vectors; v += RT_PANEL / t->lanes)
        cg_prefetch(t->b, cg_offset_by(t->b, t->weights[v], line * CG_LINE + PREFETCH_DISTANCE));
}

/* ---- Floats ---- */

static void float_step(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_value weights[CG_MOST_VECTORS];
    for (int v = 0; v < t->vectors; v++)
        weights[v] = weights_at(t, b->f32, v, 0);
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
    cg_emit_multiply(b, &(cg_stepper){4, 1, 4, 4, float_step, .unrolled = 4}, rows);
}

cg_scheme cg_float_scheme(const cg_level *level)
{
    return (cg_scheme){cg_panel_scheme("float", level, 4), .multiply = multiply_floats};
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
        for (int v = 0; v < t->vectors; v++)
            add_to(t, r, v, cg_multiply_shorts(b, x, weights[v]));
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
            cg_value w = weights_at(t, b->i16, v, 0);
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

/* ---- Winograd's products: int16 already, with a panel for each position of the transform ---- */

static void transformed_step(const cg_tile *t)
{
    cg_builder *b = t->b;
    for (int64_t pair = 0; pair < 2; pair++) {
        cg_value weights[CG_MOST_VECTORS] = {0};
        cg_prefetch_panels(t, pair);
        for (int v = 0; v < t->vectors; v++)
            weights[v] = weights_at(t, b->i16, v, pair);
        add_pair_products(t, weights, pair);
    }
}

void cg_multiply_transformed(cg_builder *b, int rows)
{
    cg_emit_multiply(b, &(cg_stepper){2, 4, 2, 1, transformed_step, true}, rows);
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
            cg_value weights = weights_at(t, b->i8, v, quad);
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
            add_to(t, 0, v, cg_multiply_shorts(b, partial[half][v], worth));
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

/* ---- VNNI, whose vpdpbusd is exact as it is ---- */

static cg_value dot_add(const cg_tile *t, cg_value sum, cg_value x, cg_value weights)
{
    cg_builder *b = t->b;
    if (!b->target->emulated)
        return cg_intrinsic(
            b, t->lanes == 16 ? "llvm.x86.avx512.vpdpbusd.512" : "llvm.x86.avx512.vpdpbusd.256",
            NULL, 0, CG_ARGS(sum, x, weights));
    cg_type type = LLVMTypeOf(sum);
    cg_value quads = cg_bitcast(b, weights, type), top = cg_int(type, 24);
    for (int shift = 0; shift < 32; shift += 8) {
        cg_value up = cg_int(type, shift);
        cg_value code = LLVMBuildLShr(b->ir, LLVMBuildShl(b->ir, x, up, ""), top, "");
        cg_value weight = LLVMBuildAShr(b->ir, LLVMBuildShl(b->ir, quads, up, ""), top, "");
        sum = cg_add(b, sum, cg_mul(b, code, weight));
    }
    return sum;
}

static void vnni_step(const cg_tile *t)
{
    cg_builder *b = t->b;
    cg_value weights[CG_MOST_VECTORS];
    cg_prefetch_panels(t, 0);
    for (int v = 0; v < t->vectors; v++)
        weights[v] = weights_at(t, b->i8, v, 0);
    for (int r = 0; r < t->rows; r++) {
        cg_value x = cg_broadcast(b, t->inputs[r], t->lanes);
        for (int v = 0; v < t->vectors; v++)
            cg_set(b, t->sums[r][v], dot_add(t, cg_get(b, t->sums[r][v]), x, weights[v]));
    }
}

static void multiply_vnni(cg_builder *b, int rows)
{
    cg_emit_multiply(b, &(cg_stepper){1, 4, 1, 4, vnni_step}, rows);
}

cg_scheme cg_vnni_scheme(const cg_level *level)
{
    return (cg_scheme){cg_panel_scheme("vnni", level, 1), .multiply = multiply_vnni};
}
