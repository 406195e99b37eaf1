/* The int8 GEMM microkernel for AVX2, called `grouped`; runtime/pack/grouped_quads.h says why it is
 * exact. Here the vector lanes are rows and the weights are broadcast, so a group has only four
 * 16-bit sums to keep in range. MR x NR is 24 x 2, and a group of three quads takes 18 vpmaddubsw
 * but only 6 vpmaddwd.
 *
 * With 24 rows, the 16-bit and the 32-bit sums all fit in registers. With 32 rows, half of the
 * 32-bit sums stay in memory, which costs far less than an extra tile of 8 rows would. */
#include "runtime/pack/grouped_quads.h"

#include "codegen/cpu/tiles/tiles.h"

enum {
    LANES = RT_GROUPED_ROWS,
    VECTOR = LANES * 4,
    BEST_VECTORS = 3, /* The vectors of rows whose sums all fit the registers. */
    MOST_VECTORS = 4,
    PREFETCH_DISTANCE = 1024, /* In bytes. A longer or a paced prefetch gains under 2%. */
};

typedef struct pair {
    cg_builder *b;
    int vectors;
    cg_value rows[MOST_VECTORS], sums, ones;
    cg_value partial[RT_GROUPED_CHANNELS][MOST_VECTORS];
    cg_var totals[RT_GROUPED_CHANNELS][MOST_VECTORS];
} pair;

static cg_value load_short(cg_builder *b, cg_value pointer)
{
    return LLVMBuildZExt(b->ir, cg_load(b, b->i16, pointer), b->i64, "");
}

static cg_value sum_address(const pair *p, int64_t channel, int64_t vector)
{
    return cg_offset_by(p->b, p->sums, (channel * p->vectors + vector) * VECTOR);
}

static void emit_quad(pair *p, cg_value quad, bool first)
{
    cg_builder *b = p->b;
    cg_value offset = load_short(b, quad), weights[RT_GROUPED_CHANNELS];
    for (int64_t c = 0; c < RT_GROUPED_CHANNELS; c++)
        weights[c] = cg_broadcast(
            b, cg_offset_by(b, quad, (int64_t)offsetof(rt_grouped_quad, weights) + 4 * c), LANES);
    for (int64_t v = 0; v < p->vectors; v++) {
        cg_value x = cg_load(b, cg_vector(b->i8, VECTOR), cg_offset(b, p->rows[v], offset));
        for (int c = 0; c < RT_GROUPED_CHANNELS; c++) {
            cg_value products = cg_multiply_bytes(b, x, weights[c]);
            p->partial[c][v] =
                first ? cg_pin(b, products) : cg_accumulate(b, p->partial[c][v], products);
        }
    }
}

/* How many vectors of rows keep their 32-bit sums in registers. */
static int held_vectors(const pair *p)
{
    return p->vectors > BEST_VECTORS ? p->vectors / 2 : p->vectors;
}

static void emit_group(pair *p, cg_value quads, int64_t size)
{
    cg_builder *b = p->b;
    for (int64_t i = 0; i < size; i++)
        emit_quad(p, cg_offset_by(b, quads, i * (int64_t)sizeof(rt_grouped_quad)), i == 0);
    /* The ones come from memory, since LLVM's own way to make the constant takes a shuffle too. */
    cg_value ones = cg_load(b, LLVMTypeOf(p->partial[0][0]), p->ones);
    LLVMSetVolatile(ones, p->vectors >= BEST_VECTORS);
    for (int v = 0; v < p->vectors; v++)
        for (int c = 0; c < RT_GROUPED_CHANNELS; c++) {
            cg_value wide = cg_multiply_shorts(b, p->partial[c][v], ones);
            if (v < held_vectors(p)) {
                cg_set(b, p->totals[c][v], cg_accumulate(b, cg_get(b, p->totals[c][v]), wide));
                continue;
            }
            cg_value address = sum_address(p, c, v);
            cg_store(b, cg_accumulate(b, cg_load(b, LLVMTypeOf(wide), address), wide), address);
        }
}

static cg_value end_of_size(cg_builder *b, cg_value stream, int64_t size)
{
    return load_short(b, cg_offset_by(b, stream, (size - 1) * (int64_t)sizeof(uint16_t)));
}

/* Emits a loop for each size of group from `size` up. The first of those groups is at `begin`. */
static void emit_groups(pair *p, cg_value stream, cg_value begin, cg_value last_end, int64_t size)
{
    cg_builder *b = p->b;
    cg_value end = end_of_size(b, stream, size);
    /* Counting up to zero gets LLVM to address the quads without an index register. */
    cg_value last = cg_offset(b, stream, end), first = cg_sub(b, begin, end);
    CG_FOR (b, group, first, cg_i64(b, 0), size * (int64_t)sizeof(rt_grouped_quad)) {
        cg_value quads = cg_offset(b, last, group.index);
        cg_prefetch(b, cg_offset_by(b, quads, PREFETCH_DISTANCE));
        emit_group(p, quads, size);
    }
    if (size < RT_LARGEST_GROUP)
        CG_IF (b, cg_compare(b, LLVMIntNE, end, last_end))
            emit_groups(p, stream, end, last_end, size + 1);
}

static void store_totals(const pair *p, int first, int end)
{
    for (int v = first; v < end; v++)
        for (int c = 0; c < RT_GROUPED_CHANNELS; c++) {
            cg_value address = sum_address(p, c, v);
            cg_store(p->b, cg_get(p->b, p->totals[c][v]), address);
        }
}

/* Multiplies the rows by one pair of channels. Returns the end of that pair's stream. */
static cg_value emit_pair(pair *p, cg_value stream)
{
    cg_builder *b = p->b;
    cg_type type = cg_vector(b->i32, LANES);
    for (int v = 0; v < p->vectors; v++)
        for (int c = 0; c < RT_GROUPED_CHANNELS; c++)
            p->totals[c][v] = cg_var_new(b, cg_int(type, 0));
    CG_IF (b, cg_compare(b, LLVMIntNE, CG_TILE(b, i64, accumulate), cg_i64(b, 0)))
        for (int v = 0; v < p->vectors; v++)
            for (int c = 0; c < RT_GROUPED_CHANNELS; c++)
                cg_set(b, p->totals[c][v], cg_load(b, type, sum_address(p, c, v)));
    store_totals(p, held_vectors(p), p->vectors);
    cg_value end = end_of_size(b, stream, RT_LARGEST_GROUP);
    emit_groups(p, stream, cg_i64(b, RT_LARGEST_GROUP * sizeof(uint16_t)), end, 1);
    store_totals(p, 0, held_vectors(p));
    return cg_offset(b, stream, end);
}

static cg_value channel_count(cg_builder *b)
{
    return cg_scale(b, CG_TILE(b, i64, panel_count), RT_PANEL);
}

static void multiply(cg_builder *b, int rows)
{
    pair p = {.b = b,
              .vectors = rows / LANES,
              .ones = cg_in_memory(b, cg_int(cg_vector(b->i16, 2 * LANES), 1))};
    cg_value source = CG_TILE(b, pointer, source), pitch = CG_TILE(b, i64, source_pitch);
    for (int64_t v = 0; v < p.vectors; v++)
        p.rows[v] = cg_offset(b, source, cg_scale(b, pitch, v * LANES));
    cg_value target = CG_TILE(b, pointer, target), channels = channel_count(b);
    cg_var stream = cg_var_new(b, CG_TILE(b, pointer, panels));
    CG_FOR (b, channel, cg_i64(b, 0), channels, RT_GROUPED_CHANNELS) {
        p.sums = cg_offset(b, target, cg_scale(b, channel.index, (int64_t)rows * 4));
        cg_set(b, stream, emit_pair(&p, cg_get(b, stream)));
    }
}

/* Reads four 32-bit cells from each of eight places; vector j gets cell j of each. */
static void transpose_cells(cg_builder *b, const cg_value places[LANES], cg_value vectors[4])
{
    static const int join[] = {0, 1, 2, 3, 4, 5, 6, 7};
    static const int cells[2][LANES] = {{0, 8, 1, 9, 4, 12, 5, 13}, {2, 10, 3, 11, 6, 14, 7, 15}};
    static const int pairs[2][LANES] = {{0, 1, 8, 9, 4, 5, 12, 13}, {2, 3, 10, 11, 6, 7, 14, 15}};
    cg_value halves[LANES], rows[4];
    for (int i = 0; i < LANES; i++)
        halves[i] = cg_load(b, cg_vector(b->i32, 4), places[i]);
    for (int i = 0; i < 4; i++)
        rows[i] = cg_shuffle(b, halves[i], halves[i + 4], join, LANES);
    for (int high = 0; high < 2; high++) {
        cg_value first = cg_shuffle(b, rows[0], rows[1], cells[high], LANES);
        cg_value second = cg_shuffle(b, rows[2], rows[3], cells[high], LANES);
        for (int i = 0; i < 2; i++)
            vectors[2 * high + i] = cg_shuffle(b, first, second, pairs[i], LANES);
    }
}

static void prepare(cg_builder *b)
{
    cg_value target = CG_TILE(b, pointer, target), rows = CG_TILE(b, i64, rows);
    cg_value depth = CG_TILE(b, i64, depth);
    CG_FOR (b, row, cg_i64(b, 0), rows, LANES) {
        cg_value starts[LANES], places[LANES], quads[4];
        cg_source_rows(b, row.index, LANES, starts);
        cg_value plane = cg_offset(b, target, cg_mul(b, row.index, CG_TILE(b, i64, target_pitch)));
        CG_FOR (b, k, cg_i64(b, 0), depth, 16) {
            for (int i = 0; i < LANES; i++)
                places[i] = cg_offset(b, starts[i], k.index);
            transpose_cells(b, places, quads);
            cg_value to = cg_offset(b, plane, cg_scale(b, k.index, LANES));
            for (int64_t i = 0; i < 4; i++)
                cg_store(b, quads[i], cg_offset_by(b, to, i * VECTOR));
        }
    }
}

static void transpose(cg_builder *b)
{
    cg_value source = CG_TILE(b, pointer, source), target = CG_TILE(b, pointer, target);
    cg_value pitch = CG_TILE(b, i64, target_pitch), rows = CG_TILE(b, i64, rows);
    cg_value channels = channel_count(b),
             line = cg_scale(b, cg_add(b, rows, cg_i64(b, LANES - 1)), 4);
    line = LLVMBuildAnd(b->ir, line, cg_i64(b, -VECTOR), ""); /* The bytes of one channel's sums. */
    CG_FOR (b, row, cg_i64(b, 0), rows, 4) {
        cg_value from = cg_offset(b, source, cg_scale(b, row.index, 4));
        cg_value to = cg_offset(b, target, cg_mul(b, row.index, pitch));
        CG_FOR (b, channel, cg_i64(b, 0), channels, LANES) {
            cg_value places[LANES], sums[4];
            cg_value first = cg_offset(b, from, cg_mul(b, channel.index, line));
            for (int64_t i = 0; i < LANES; i++)
                places[i] = cg_offset(b, first, cg_scale(b, line, i));
            transpose_cells(b, places, sums);
            cg_value at = cg_offset(b, to, cg_scale(b, channel.index, 4));
            for (int i = 0; i < 4; i++)
                cg_store(b, sums[i], cg_offset(b, at, cg_scale(b, pitch, i)));
        }
    }
}

cg_scheme cg_grouped_quads_scheme(void)
{
    rt_scheme scheme = {.name = "grouped",
                        .form = RT_FORM_GROUPED_QUADS,
                        .row_unit = LANES,
                        .tile_rows = MOST_VECTORS * LANES,
                        .best_rows = BEST_VECTORS * LANES,
                        .prepared_size = 1,
                        .depth_pitch = LANES};
    return (cg_scheme){
        .scheme = scheme, .prepare = prepare, .multiply = multiply, .finish = transpose};
}
