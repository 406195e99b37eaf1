/* The GEMM for few rows, as in a decoder or at a batch of 1, where the time goes in waiting for
 * memory. Tiles are small, so that there are many, and the warps of a block split the depth
 * (split-K). Each warp reads its fragments straight from global memory, all at once. The block then
 * adds the warps' sums up through shared memory.
 *
 * A warp takes 64 bytes of each line at a time, of which a lane reads 16 in a row. `mma` expects
 * the lane to have other positions; but both operands are shuffled alike, so the sum is the
 * same. */
#include "codegen/cuda/gemm.h"

enum { MOST_LINES = 8, RUN = 4, FRAGMENT = 4, SUM_SIZE = 4 };

/* A lane reads every eighth line of the tile. */
typedef struct operand {
    gpu_matrix matrix;
    int count;
    gpu_offset lines[MOST_LINES];
} operand;

typedef struct chunks {
    cg_value words[MOST_LINES][PTX_CHUNK_WORDS];
} chunks;

typedef struct emitter {
    gpu_kernel *k;
    gpu_split_tile tile;
    cg_value warp, line, quarter; /* A lane is 4 * line + quarter. */
    operand left, right;
    cg_var sums[MOST_LINES / 2][MOST_LINES][FRAGMENT];
    cg_value partials; /* The warps' sums in shared memory, by warp, row and column. */
} emitter;

static operand operand_of(const emitter *e, gpu_matrix matrix, cg_value first, int tile)
{
    cg_builder *b = e->k->b;
    operand o = {matrix, tile / 8};
    for (int64_t i = 0; i < o.count; i++)
        o.lines[i] = gpu_line_at(&matrix, gpu_plus(b, cg_add(b, first, e->line), 8 * i), tile);
    return o;
}

static int round_depth(const emitter *e)
{
    return e->tile.warps * e->tile.unroll * GPU_SPLIT_DEPTH;
}

static chunks load_chunks(const emitter *e, const operand *o, cg_value position)
{
    chunks c = {0};
    gpu_offset at = gpu_position_at(&o->matrix, position, round_depth(e));
    for (int i = 0; i < o->count; i++) {
        gpu_run run = gpu_locate(&o->matrix, o->lines[i], at, PTX_CHUNK);
        run.dtype = QCC_I32;
        run.count = PTX_CHUNK_WORDS;
        gpu_read(e->k->b, run, c.words[i]);
    }
    return c;
}

static void multiply_fragment(const emitter *e, const cg_var *vars, const cg_value *upper,
                              const cg_value *lower, const cg_value *weights)
{
    cg_value sums[FRAGMENT];
    for (int i = 0; i < FRAGMENT; i++)
        sums[i] = cg_get(e->k->b, vars[i]);
    for (int i = 0; i < PTX_CHUNK_WORDS; i += 2)
        ptx_multiply(e->k->b, sums, (cg_value[]){upper[i], lower[i], upper[i + 1], lower[i + 1]},
                     weights + i);
    for (int i = 0; i < FRAGMENT; i++)
        cg_set(e->k->b, vars[i], sums[i]);
}

static void multiply_round(const emitter *e, cg_value start)
{
    cg_builder *b = e->k->b;
    chunks *x = IR_ARRAY(b->arena, chunks, e->tile.unroll),
           *w = IR_ARRAY(b->arena, chunks, e->tile.unroll);
    start = gpu_add_scaled(b, start, e->quarter, PTX_CHUNK);
    for (int64_t part = 0; part < e->tile.unroll; part++) {
        w[part] = load_chunks(e, &e->right, gpu_plus(b, start, part * GPU_SPLIT_DEPTH));
        x[part] = load_chunks(e, &e->left, gpu_plus(b, start, part * GPU_SPLIT_DEPTH));
    }
    for (int part = 0; part < e->tile.unroll; part++)
        for (int i = 0; i < e->left.count; i += 2)
            for (int j = 0; j < e->right.count; j++)
                multiply_fragment(e, e->sums[i / 2][j], x[part].words[i], x[part].words[i + 1],
                                  w[part].words[j]);
}

/* ---- Adding up the warps' sums ---- */

/* The bytes in a row of partial sums. The padding spreads a fragment's rows over the banks. */
static int64_t row_pitch(const emitter *e)
{
    return (int64_t)(e->tile.columns + GPU_MMA_COLUMNS) * SUM_SIZE;
}

static void store_partials(const emitter *e)
{
    cg_builder *b = e->k->b;
    cg_value own = gpu_add_scaled(b, e->partials, gpu_add_scaled(b, e->line, e->warp, e->tile.rows),
                                  row_pitch(e));
    own = gpu_add_scaled(b, own, e->quarter, (int64_t)2 * SUM_SIZE);
    for (int64_t i = 0; i < e->left.count; i++)
        for (int64_t j = 0; j < e->right.count; j++) {
            const cg_var *pair = &e->sums[i / 2][j][i % 2 * 2];
            cg_value values[2] = {cg_get(b, pair[0]), NULL};
            values[1] = cg_get(b, pair[1]);
            gpu_write(b,
                      (gpu_run){.address = gpu_plus(
                                    b, own, 8 * i * row_pitch(e) + j * GPU_MMA_COLUMNS * SUM_SIZE),
                                .dtype = QCC_I32,
                                .count = 2},
                      values);
        }
}

static void add_partials(const emitter *e, const gpu_patch *patch, int row, cg_value first)
{
    cg_builder *b = e->k->b;
    cg_value totals[RUN] = {0}, part[RUN];
    for (int64_t warp = 0; warp < e->tile.warps; warp++) {
        gpu_read(b,
                 (gpu_run){.address = gpu_plus(b, first, warp * e->tile.rows * row_pitch(e)),
                           .dtype = QCC_I32,
                           .count = patch->columns},
                 part);
        for (int i = 0; i < patch->columns; i++)
            totals[i] = warp ? cg_add(b, totals[i], part[i]) : part[i];
    }
    for (int i = 0; i < patch->columns; i++)
        gpu_set_sum(patch, row, i, totals[i]);
}

/* ---- The kernel ---- */

static emitter *begin(gpu_kernel *k, gpu_split_tile tile)
{
    cg_builder *b = k->b;
    emitter *e = IR_NEW(b->arena, emitter);
    *e = (emitter){k, tile};
    gpu_begin_kernel(k, tile.warps * PTX_WARP, tile.resident_blocks);
    e->warp = k->thread;
    e->quarter = gpu_split_off(b, &e->warp, gpu_int(b, 4));
    e->line = gpu_split_off(b, &e->warp, gpu_int(b, 8));
    e->partials = gpu_reserve_shared(k, tile.warps * tile.rows * (int)row_pitch(e));
    for (int i = 0; i < tile.rows / GPU_MMA_ROWS; i++)
        for (int j = 0; j < tile.columns / GPU_MMA_COLUMNS * FRAGMENT; j++)
            e->sums[i][j / FRAGMENT][j % FRAGMENT] = cg_var_new(b, gpu_int(b, 0));
    return e;
}

void gpu_emit_split(gpu_kernel *k, const gpu_work *work, const void *tile)
{
    cg_builder *b = k->b;
    emitter *e = begin(k, *(const gpu_split_tile *)tile);
    int rows = e->tile.rows, columns = e->tile.columns;
    gpu_corner corner = gpu_place_tile(k, work, rows, columns);
    e->left = operand_of(e, gpu_input_matrix(k, work), corner.row, rows);
    e->right = operand_of(e, gpu_weight_matrix(k, work), corner.column, columns);

    /* For the epilogue, the threads share the tile anew. */
    int run = (int)rt_min(rows * columns / k->threads, RUN), sweep = k->threads / (columns / run);
    cg_value row = k->thread,
             column = cg_scale(b, gpu_split_off(b, &row, gpu_int(b, columns / run)), run);
    gpu_comb down = {
        .first = cg_add(b, corner.row, row), .stride = sweep, .count = rows / sweep, .tile = rows};
    gpu_rows *own = gpu_rows_new(k, work->segments, down, gpu_row_count(work->segments), NULL);
    gpu_patch patch = gpu_patch_new(
        own, (gpu_comb){.first = cg_add(b, corner.column, column), .count = 1, .tile = columns},
        run);

    gpu_prefetch_weights(k, work, corner, columns);
    gpu_await_inputs(k);
    gpu_pad_with_zero_point(&e->left.matrix, work);
    gpu_load_early(&patch, true);
    CG_FOR (b, start, cg_scale(b, e->warp, (int64_t)e->tile.unroll * GPU_SPLIT_DEPTH),
            gpu_size(k, e->left.matrix.length), round_depth(e))
        multiply_round(e, start.index);
    store_partials(e);
    ptx_barrier(b);
    cg_value first =
        gpu_add_scaled(b, gpu_add_scaled(b, e->partials, row, row_pitch(e)), column, SUM_SIZE);
    for (int i = 0; i < down.count; i++)
        add_partials(e, &patch, i, gpu_plus(b, first, row_pitch(e) * sweep * i));
    gpu_write_patch(&patch, 0);
}
