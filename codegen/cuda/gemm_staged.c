/* The GEMM for many rows. Both operands are staged in shared memory, each warp keeps a part of the
 * block's tile of sums in registers, and the epilogue runs on those.
 *
 * With a tile of 128 x 128 and 2 x 2 warps, a stage is 128 bytes of 128 input rows and of 128
 * channels. For each 32 of those, a warp reads 4 fragments of the left and 8 of the right, and does
 * 32 `mma`. With `wgmma`, the tensor cores read shared memory by themselves. */
#include "codegen/cuda/gemm.h"

enum { WARPS_IN_WIDE_MULTIPLY = 4, FRAGMENT = 4 /* A thread's sums of one `mma`. */ };

typedef struct emitter {
    gpu_kernel *k;
    gpu_staged_tile tile;
    gpu_panel left, right;
    int rows, columns;                      /* The size of a warp's part of the tile. */
    cg_value first_row, first_column, lane; /* Where that part starts, and this thread's lane. */
    cg_var *sums; /* By fragment down, by fragment across, and then as ptx_multiply has them. */
} emitter;

static int sum_count(const emitter *e)
{
    return e->rows * e->columns / PTX_WARP;
}

static cg_value *get_sums(const emitter *e)
{
    cg_value *sums = IR_ARRAY(e->k->b->arena, cg_value, sum_count(e));
    for (int i = 0; i < sum_count(e); i++)
        sums[i] = cg_get(e->k->b, e->sums[i]);
    return sums;
}

static void set_sums(const emitter *e, const cg_value *sums)
{
    for (int i = 0; i < sum_count(e); i++)
        cg_set(e->k->b, e->sums[i], sums[i]);
}

/* ---- With mma ---- */

/* Loads 32 bytes of each of `count` lines, 16 lines at a time. This lane gives the address of one
 * `line` and `chunk`. */
static cg_value *load_fragments(cg_builder *b, gpu_panel panel, cg_value memory, cg_value line,
                                cg_value chunk, int count)
{
    cg_value *words = IR_ARRAY(b->arena, cg_value, count / 4);
    cg_value first = cg_add(b, memory, gpu_chunk_in_panel(b, panel, line, chunk));
    for (int64_t i = 0; i < count; i += 16)
        ptx_load_matrices(b, gpu_plus(b, first, i * gpu_panel_pitch(panel)), words + i / 4);
    return words;
}

static void multiply(const void *data, cg_value left, cg_value right, cg_value start)
{
    const emitter *e = data;
    cg_builder *b = e->k->b;
    cg_value *sums = get_sums(e), eight = gpu_over(b, e->lane, 8);
    cg_value odd = gpu_modulo(b, eight, 2), upper = gpu_over(b, eight, 2),
             line = gpu_modulo(b, e->lane, 8);
    cg_value row = gpu_add_scaled(b, cg_add(b, e->first_row, line), odd, 8);
    cg_value column = gpu_add_scaled(b, cg_add(b, e->first_column, line), upper, 8);
    ptrdiff_t across = e->columns / GPU_MMA_COLUMNS;
    for (int chunk = 0; chunk < e->left.line_bytes / PTX_CHUNK;
         chunk += GPU_MMA_DEPTH / PTX_CHUNK) {
        const cg_value *x =
            load_fragments(b, e->left, left, row, gpu_plus(b, upper, chunk), e->rows);
        const cg_value *w =
            load_fragments(b, e->right, right, column, gpu_plus(b, odd, chunk), e->columns);
        for (ptrdiff_t i = 0; i < sum_count(e) / FRAGMENT; i++)
            ptx_multiply(b, sums + FRAGMENT * i, x + 4 * (i / across), w + 2 * (i % across));
    }
    set_sums(e, sums);
}

/* ---- With wgmma ---- */

/* The `wgmma` descriptor of a panel. In units of 16 bytes it holds the address, and the distance
 * from 8 lines to the next 8. */
static cg_value descriptor(cg_builder *b, gpu_panel panel, cg_value address)
{
    enum { UNUSED_STRIDE_BIT = 16, STRIDE_BIT = 32, SWIZZLE_BIT = 62, ADDRESSES = 1 << 18 };
    uint64_t swizzle = panel.line_bytes == 128 ? 1 : 2,
             stride = 8 * (uint64_t)panel.line_bytes / PTX_CHUNK;
    uint64_t fields = swizzle << SWIZZLE_BIT | stride << STRIDE_BIT | 1U << UNUSED_STRIDE_BIT;
    cg_value start = gpu_over(b, gpu_modulo(b, address, ADDRESSES), PTX_CHUNK);
    return LLVMBuildOr(b->ir, LLVMBuildZExt(b->ir, start, b->i64, ""), cg_i64(b, (int64_t)fields),
                       "");
}

static void start_wide_multiply(const void *data, cg_value left, cg_value right, cg_value start)
{
    const emitter *e = data;
    cg_builder *b = e->k->b;
    const int rows = WARPS_IN_WIDE_MULTIPLY * GPU_MMA_ROWS;
    cg_value *sums = get_sums(e);
    left = gpu_add_scaled(b, left, gpu_over(b, e->first_row, rows),
                          (int64_t)rows * e->left.line_bytes);
    ptx_begin_wide_multiplies(b, sums, e->columns);
    for (int at = 0; at < e->left.line_bytes; at += GPU_MMA_DEPTH) {
        cg_value x = descriptor(b, e->left, gpu_plus(b, left, at));
        ptx_start_wide_multiply(b, sums, e->columns, x,
                                descriptor(b, e->right, gpu_plus(b, right, at)));
    }
    ptx_commit_wide_multiplies(b);
    set_sums(e, sums);
}

static void await_wide_multiply(const void *data)
{
    const emitter *e = data;
    cg_value *sums = get_sums(e);
    ptx_await_wide_multiplies(e->k->b, sums, e->columns);
    set_sums(e, sums);
}

/* ---- The kernel ---- */

/* The columns in a thread's run. Four threads should write a whole sector of 32 bytes, or two, with
 * one instruction. */
static int choose_run(const gpu_segment *segment)
{
    return (int)rt_max(gpu_dividing_run(segment, gpu_widest_element(segment) == 1 ? 8 : 4), 2);
}

/* The depth of a stage: short where a long one would be a good part padding. */
static int choose_line_bytes(ir_dim depth)
{
    enum { LONG = 128, SHORT = 64, DEEP = 1024 };
    bool wasteful =
        ir_dim_is_const(depth) && depth->constant < DEEP && (depth->constant - 1) % LONG < SHORT;
    return wasteful ? SHORT : LONG;
}

static gpu_patch own_patch(const emitter *e, const gpu_segment *segment, gpu_corner corner)
{
    cg_builder *b = e->k->b;
    int run = e->right.run;
    cg_value row = cg_add(b, cg_add(b, corner.row, e->first_row), gpu_over(b, e->lane, 4));
    cg_value column = gpu_add_scaled(b, cg_add(b, corner.column, e->first_column),
                                     gpu_modulo(b, e->lane, 4), run);
    gpu_comb down = {.first = row, .stride = 8, .count = e->rows / 8, .tile = e->tile.rows};
    gpu_comb across = {.first = column,
                       .stride = 4 * run,
                       .count = e->columns / (4 * run),
                       .tile = e->tile.columns};
    return gpu_patch_new(gpu_rows_new(e->k, segment, down, gpu_row_count(segment), NULL), across,
                         run);
}

static void hand_over_sums(const emitter *e, const gpu_patch *patch)
{
    const cg_value *sums = get_sums(e);
    for (int row = 0; row < patch->rows->count; row++)
        for (int column = 0; column < patch->columns; column++) {
            int fragment = row / 2 * (e->columns / GPU_MMA_COLUMNS) + column / 2;
            gpu_set_sum(patch, row, column, sums[FRAGMENT * fragment + row % 2 * 2 + column % 2]);
        }
}

static emitter begin(gpu_kernel *k, gpu_staged_tile tile)
{
    cg_builder *b = k->b;
    emitter e = {.k = k,
                 .tile = tile,
                 .rows = tile.rows / tile.warps_down,
                 .columns = tile.columns / tile.warps_across};
    gpu_begin_kernel(k, tile.warps_down * tile.warps_across * PTX_WARP, tile.resident_blocks);
    cg_value warp = gpu_over(b, k->thread, PTX_WARP);
    e.lane = gpu_modulo(b, k->thread, PTX_WARP);
    e.first_row = cg_scale(b, gpu_over(b, warp, tile.warps_across), e.rows);
    e.first_column = cg_scale(b, gpu_modulo(b, warp, tile.warps_across), e.columns);
    e.sums = IR_ARRAY(b->arena, cg_var, sum_count(&e));
    for (int i = 0; i < sum_count(&e); i++)
        e.sums[i] = cg_var_new(b, gpu_int(b, 0));
    return e;
}

void gpu_emit_staged(gpu_kernel *k, const gpu_work *work, const void *tile)
{
    emitter e = begin(k, *(const gpu_staged_tile *)tile);
    gpu_corner corner = gpu_place_tile(k, work, e.tile.rows, e.tile.columns);
    gpu_matrix input = gpu_input_matrix(k, work);
    int line_bytes = choose_line_bytes(input.length);
    e.left = (gpu_panel){.lines = e.tile.rows, .line_bytes = line_bytes, .layout = GPU_SWIZZLED};
    e.right = (gpu_panel){.lines = e.tile.columns,
                          .line_bytes = line_bytes,
                          .layout = GPU_SWIZZLED,
                          .run = choose_run(work->segments)};
    gpu_pipeline pipeline = {.stages = e.tile.stages * (128 / line_bytes),
                             .await_product = e.tile.is_wide ? await_wide_multiply : NULL};
    pipeline.left = gpu_loader_new(input, e.left, corner.row);
    pipeline.right = gpu_loader_new(gpu_weight_matrix(k, work), e.right, corner.column);
    pipeline.memory = gpu_reserve_shared(k, gpu_pipeline_bytes(&pipeline));
    gpu_prefetch_weights(k, work, corner, e.tile.columns);
    gpu_await_inputs(k);
    gpu_pad_with_zero_point(&pipeline.left.matrix, work);
    gpu_prime_pipeline(&pipeline);
    gpu_run_pipeline(&pipeline, e.tile.is_wide ? start_wide_multiply : multiply, &e);
    gpu_patch patch = own_patch(&e, work->segments, corner);
    if (gpu_widest_element(work->segments) == 1)
        gpu_load_early(&patch, false);
    hand_over_sums(&e, &patch);
    gpu_write_patch(&patch, 0);
}
