/* A matmul whose rows are reduced, as by a softmax, and may then go into a second matmul.
 *
 * A block has some queries of one head. Their scores stay in registers, where the 16 threads across
 * hold just the 16 partial results of each reduction. The probabilities then pass through shared
 * memory, to be multiplied by the values, whose copy was started before the softmax.
 *
 * A tile has up to 256 keys. With more, each pass over the row computes the scores again, a tile at
 * a time. Rescaling a running sum would save that, but would not give the CPU's bits. */
#include "codegen/cuda/float_product.h"
#include "codegen/cuda/reduce.h"

enum { FEW_ROWS = 2, USUAL_KEYS = 8, MOST_KEYS = 16 }; /* Rows and keys for each thread. */

typedef struct tile {
    int rows, keys, values; /* How many of each a thread has. */
    bool holds_keys;
    bool is_long; /* Whether the tile takes sums longer than RT_SPAN. */
} tile;

typedef struct emitter {
    gpu_kernel *k;
    const gpu_work *work;
    tile tile;
    gpu_place place;
    gpu_matrix queries, keys, values;
    gpu_rows *rows;
    gpu_fma_sums results;  /* The sums of the second product. */
    const cg_access *next; /* The second product's left operand; NULL if there is none. */
    cg_value memory;       /* Shared memory, which the two products use in turn. */
} emitter;

static int tile_keys(const emitter *e)
{
    return GPU_FMA_ACROSS * e->tile.keys;
}

static void need_memory(const emitter *e, int bytes)
{
    e->k->shared_bytes = (int)rt_max(e->k->shared_bytes, bytes);
}

static gpu_patch compute_scores(const emitter *e, cg_value first_key)
{
    bool is_long = e->tile.is_long && gpu_depth_of(e->work)->high > RT_SPAN;
    gpu_fma_sums sums =
        gpu_fma_sums_new(e->k, e->work->left.dtype, e->tile.rows, e->tile.keys, false, is_long);
    gpu_pipeline pipeline =
        gpu_fma_pipeline(&sums, e->queries, e->place.first_row, e->keys, first_key);
    pipeline.memory = e->memory;
    need_memory(e, gpu_pipeline_bytes(&pipeline));
    gpu_fma_product(&sums, &pipeline);
    ptx_barrier(e->k->b);
    gpu_patch patch = gpu_patch_new(e->rows, gpu_fma_runs(&sums, first_key), 1);
    gpu_fma_hand_over(&sums, &patch);
    return patch;
}

/* ---- The second product ---- */

static gpu_fma_operand probabilities_of(const emitter *e)
{
    return (gpu_fma_operand){e->memory, {GPU_FMA_DOWN * e->tile.rows, tile_keys(e) * GPU_FMA_SIZE}};
}

static gpu_fma_operand values_of(const emitter *e)
{
    gpu_panel panel = {.lines = tile_keys(e),
                       .line_bytes = GPU_FMA_ACROSS * e->tile.values * GPU_FMA_SIZE,
                       .layout = GPU_PLAIN};
    int offset = gpu_panel_bytes(probabilities_of(e).panel);
    need_memory(e, offset + gpu_panel_bytes(panel));
    return (gpu_fma_operand){gpu_plus(e->k->b, e->memory, offset), panel};
}

static void start_values(const emitter *e, cg_value first_key)
{
    gpu_fma_operand values = values_of(e);
    gpu_loader loader = gpu_loader_new(e->values, values.panel, first_key);
    gpu_start_panel(&loader, e->place.first_column, values.memory);
    ptx_commit_copies(e->k->b);
}

static void store_probabilities(const emitter *e, const gpu_patch *patch)
{
    cg_builder *b = e->k->b;
    int64_t pitch = gpu_panel_pitch(probabilities_of(e).panel);
    cg_value first = gpu_add_scaled(b, gpu_add_scaled(b, e->memory, e->results.down, pitch),
                                    e->results.across, GPU_FMA_SIZE);
    for (int64_t row = 0; row < e->tile.rows; row++)
        for (int64_t key = 0; key < e->tile.keys; key++) {
            cg_value x = gpu_value(patch, e->next->term, (int)row, (int)key);
            x = patch->inside[key]
                    ? cg_select(b, patch->inside[key], x, LLVMConstNull(LLVMTypeOf(x)))
                    : x;
            int64_t offset = row * GPU_FMA_DOWN * pitch + key * GPU_FMA_ACROSS * GPU_FMA_SIZE;
            gpu_write(b,
                      (gpu_run){.address = gpu_plus(b, first, offset),
                                .dtype = e->results.dtype,
                                .count = 1},
                      &x);
        }
}

static void multiply_values(const emitter *e, const gpu_patch *patch, cg_value first_key)
{
    cg_builder *b = e->k->b;
    store_probabilities(e, patch);
    ptx_await_copies(b, 0);
    ptx_barrier(b);
    cg_value left = cg_sub(b, gpu_size(e->k, e->keys.lines), first_key);
    gpu_fma_operand probabilities = probabilities_of(e);
    gpu_fma_multiply(&e->results, probabilities, values_of(e), first_key,
                     gpu_min(b, left, gpu_int(b, tile_keys(e))));
}

static void write_results(const emitter *e)
{
    const gpu_segment *segment = &e->work->segments[1];
    CG_IF (e->k->b,
           gpu_within(e->k->b, e->place.first_column, gpu_size(e->k, gpu_column_count(segment)))) {
        gpu_rows *rows = gpu_rows_at(&e->results, segment, &e->place);
        gpu_patch patch =
            gpu_patch_new(rows, gpu_fma_runs(&e->results, e->place.first_column), e->results.run);
        gpu_fma_hand_over(&e->results, &patch);
        gpu_write_patch(&patch, 0);
    }
}

/* ---- Passes over the scores ---- */

static bool gives_probabilities(const emitter *e, int pass)
{
    return e->next && e->work->segments->kernel.schedule[e->next->term].pass == pass;
}

static void visit(const emitter *e, const gpu_patch *patch, cg_value first_key, int pass)
{
    GPU_EACH_REDUCTION(term, e->rows, pass)
    gpu_gather(patch, term);
    gpu_write_patch(patch, pass);
    if (gives_probabilities(e, pass))
        multiply_values(e, patch, first_key);
}

static void visit_each_tile(const emitter *e, int pass)
{
    cg_builder *b = e->k->b;
    CG_FOR (b, key, gpu_int(b, 0), gpu_size(e->k, e->keys.lines), tile_keys(e)) {
        gpu_patch patch = compute_scores(e, key.index);
        if (gives_probabilities(e, pass))
            start_values(e, key.index);
        gpu_reach_column(e->rows, pass, key.index);
        visit(e, &patch, key.index, pass);
        if (gives_probabilities(e, pass))
            ptx_barrier(b);
    }
}

static void emit_passes(const emitter *e)
{
    cg_builder *b = e->k->b;
    gpu_patch all = {0};
    if (e->tile.holds_keys)
        all = compute_scores(e, gpu_int(b, 0));
    if (e->tile.holds_keys && e->next)
        start_values(e, gpu_int(b, 0));
    for (int pass = 0; pass < e->work->segments->kernel.passes; pass++) {
        gpu_begin_pass(e->rows, pass, gpu_is_zero(b, e->results.across));
        gpu_begin_reductions(e->rows, pass, e->tile.is_long);
        if (e->tile.holds_keys)
            visit(e, &all, gpu_int(b, 0), pass);
        else if (gpu_visits_columns(e->rows, pass))
            visit_each_tile(e, pass);
        GPU_EACH_REDUCTION(term, e->rows, pass)
        for (int row = 0; row < e->tile.rows; row++)
            e->rows->items[row].values[term] =
                gpu_fold_lanes(e->rows, term, row, GPU_FMA_ACROSS, GPU_FMA_LANE_SPACING);
    }
}

/* ---- The kernel ---- */

static const cg_access *find_next(const cg_kernel *k)
{
    IR_EACH_ITEM (a, k->accesses)
        if (a->memory == CG_NEXT)
            return a;
    return NULL;
}

/* Wide values are cut among blocks, each of which computes the same scores. */
static ir_dim tiles_across(ir_context *ctx, const gpu_work *work, tile t)
{
    ir_dim one = ir_dim_const(ctx, 1);
    if (work->values.argument < 0)
        return one;
    return ir_dim_max(
        ctx, gpu_tiles(ctx, gpu_column_count(&work->segments[1]), GPU_FMA_ACROSS * t.values), one);
}

static void emit_attention(gpu_kernel *k, const gpu_work *work, const void *data)
{
    emitter e = {.k = k,
                 .work = work,
                 .tile = *(const tile *)data,
                 .next = find_next(&work->segments->kernel)};
    gpu_begin_kernel(k, GPU_FMA_THREADS, GPU_RESIDENT_BLOCKS);
    e.memory = ptx_shared_memory(k->b);
    e.place = gpu_place_block(k, work, GPU_FMA_DOWN * e.tile.rows,
                              tiles_across(k->ctx, work, e.tile), GPU_FMA_ACROSS * e.tile.values);
    e.queries = gpu_stacked_matrix(k, &work->left, &e.place.batch, e.place.matrix, false);
    e.keys = gpu_stacked_matrix(k, &work->right, &e.place.batch, e.place.matrix, true);
    if (e.next)
        e.values = gpu_fma_right(
            gpu_stacked_matrix(k, &work->values, &e.place.batch, e.place.matrix, false), true);
    e.results = gpu_fma_sums_new(k, e.next ? work->values.dtype : work->left.dtype, e.tile.rows,
                                 e.tile.values, true, e.tile.is_long);
    e.rows = gpu_rows_at(&e.results, work->segments, &e.place);
    /* Several blocks compute the same scores, and only the first writes. */
    for (int row = 0; row < e.tile.rows; row++)
        e.rows->items[row].inside =
            gpu_both(k->b, e.rows->items[row].inside, gpu_is_zero(k->b, e.place.first_column));
    gpu_await_inputs(k);
    emit_passes(&e);
    if (e.next)
        write_results(&e);
}

static void offer(gpu_menu *menu, tile t, ir_dim fits, int least_blocks)
{
    ir_context *ctx = menu->ctx;
    const gpu_work *work = menu->work;
    /* The most value columns for a thread that shared memory and registers allow. */
    int most_values = t.keys > USUAL_KEYS || t.rows > 4 ? 4 : 8;
    t.values = work->values.argument < 0
                   ? 1
                   : gpu_columns_for_each(gpu_column_count(&work->segments[1]), most_values);
    ir_dim blocks = gpu_float_blocks(work, GPU_FMA_DOWN * t.rows, tiles_across(ctx, work, t));
    ir_dim is_filled = gpu_usually_at_least(ctx, work->result.dims[work->result.rank - 2],
                                            GPU_FMA_DOWN * t.rows / 2);
    if (least_blocks)
        fits = ir_dim_min(
            ctx, fits, ir_dim_min(ctx, gpu_usually_at_least(ctx, blocks, least_blocks), is_filled));
    gpu_offer(menu, fits, emit_attention, &t,
              ir_format(menu->b->arena, "%s scores %dx%d", t.holds_keys ? "held" : "repeated",
                        GPU_FMA_DOWN * t.rows, GPU_FMA_ACROSS * t.keys));
}

/* Offers a tile with many rows for when that fills the GPU, and else one with few. */
static void offer_pair(gpu_menu *menu, tile t, ir_dim fits)
{
    if (t.rows > FEW_ROWS)
        offer(menu, t, fits, gpu_blocks_to_fill(menu, GPU_RESIDENT_BLOCKS));
    t.rows = FEW_ROWS;
    offer(menu, t, fits, 0);
}

/* Offers tiles that hold all the scores, for at least `least` keys and up to `each` keys for a
 * thread. */
static void offer_held(gpu_menu *menu, int least, int each)
{
    ir_context *ctx = menu->ctx;
    ir_dim keys = gpu_column_count(menu->work->segments);
    ir_dim too_many = gpu_at_least(ctx, keys, (int64_t)GPU_FMA_ACROSS * each + 1);
    /* With as many integer scores as float ones, their scales would spill. */
    int most_scores = menu->work->left.dtype == QCC_F32 ? 64 : 32;
    tile t = {.rows = most_scores / (each > USUAL_KEYS ? MOST_KEYS : USUAL_KEYS),
              .keys = each,
              .holds_keys = true};
    offer_pair(menu, t, ir_dim_sub(ctx, gpu_at_least(ctx, keys, least), too_many));
}

void gpu_offer_attention(gpu_menu *menu)
{
    ir_dim keys = gpu_column_count(menu->work->segments);
    int most =
        (int)rt_ceil_div(rt_min(keys->high, (int64_t)GPU_FMA_ACROSS * MOST_KEYS), GPU_FMA_ACROSS);
    ir_dim longest = ir_dim_max(menu->ctx, keys, gpu_depth_of(menu->work));
    offer(menu, (tile){.rows = FEW_ROWS, .keys = USUAL_KEYS, .is_long = true},
          gpu_at_least(menu->ctx, longest, RT_SPAN + 1), 0);
    if (most > 0)
        offer_held(menu, 1, (int)rt_min(most, USUAL_KEYS));
    if (most > USUAL_KEYS)
        offer_held(menu, GPU_FMA_ACROSS * USUAL_KEYS + 1, most);
    offer_pair(menu, (tile){.rows = 4, .keys = USUAL_KEYS}, ir_dim_const(menu->ctx, 1));
}
