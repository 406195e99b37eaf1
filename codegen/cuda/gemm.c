/* Choosing among the integer GEMM's kernels and tiles, and what both kernels share. */
#include "codegen/cuda/gemm.h"

enum { CACHE_LINE = 128 };

ir_dim gpu_gemm_blocks(const gpu_work *work, int rows, int columns)
{
    ir_context *ctx = work->segments->kernel.formula.ctx;
    ir_dim down = gpu_tiles(ctx, gpu_row_count(work->segments), rows);
    return ir_dim_mul(ctx, down, gpu_tiles(ctx, gpu_column_count(work->segments), columns));
}

gpu_corner gpu_place_tile(gpu_kernel *k, const gpu_work *work, int rows, int columns)
{
    cg_value down = k->block;
    cg_value across = gpu_split_off(
        k->b, &down, gpu_size(k, gpu_tiles(k->ctx, gpu_column_count(work->segments), columns)));
    k->blocks = gpu_gemm_blocks(work, rows, columns);
    across = cg_scale(k->b, across, columns);
    return (gpu_corner){cg_scale(k->b, down, rows), across};
}

void gpu_prefetch_weights(gpu_kernel *k, const gpu_work *work, gpu_corner corner, int columns)
{
    cg_builder *b = k->b;
    if (!k->level->overlaps || !work->right.is_constant)
        return;
    gpu_matrix weights = gpu_weight_matrix(k, work);
    cg_value depth = gpu_size(k, weights.length);
    CG_IF (b, gpu_is_zero(b, corner.row)) {
        cg_value end = cg_mul(
            b, gpu_min(b, gpu_plus(b, corner.column, columns), gpu_size(k, weights.lines)), depth);
        CG_FOR (b, at, gpu_add_scaled(b, cg_mul(b, corner.column, depth), k->thread, CACHE_LINE),
                end, (int64_t)k->threads * CACHE_LINE)
            ptx_prefetch(b, gpu_element_at(b, weights.base, QCC_I8, at.index));
    }
}

/* ---- Choosing tiles ----
 *
 * A larger tile reads less for each product, so the largest wins that still gives each
 * multiprocessor a block. */

// clang-format off
/* Each table has a tile for levels without `wgmma`, and one for levels with it. */
static const gpu_staged_tile large_tiles[] = {
    {.rows = 128, .columns = 128, .warps_down = 2, .warps_across = 2, .stages = 3, .resident_blocks = 2},
    {.rows = 128, .columns = 128, .warps_down = 8, .warps_across = 1, .stages = 3, .resident_blocks = 2, .is_wide = true},
};
static const gpu_staged_tile narrow_tiles[] = {
    {.rows = 128, .columns = 64, .warps_down = 4, .warps_across = 2, .stages = 3, .resident_blocks = 2},
    {.rows = 128, .columns = 64, .warps_down = 8, .warps_across = 1, .stages = 3, .resident_blocks = 2, .is_wide = true},
};
// clang-format on
static const gpu_staged_tile medium_tile = {.rows = 64,
                                            .columns = 64,
                                            .warps_down = 2,
                                            .warps_across = 2,
                                            .stages = 4,
                                            .resident_blocks = 2};
static const gpu_split_tile small_tile = {
    .rows = 32, .columns = 32, .warps = 8, .unroll = 3, .resident_blocks = 1};
static const gpu_split_tile least_tile = {
    .rows = 16, .columns = 16, .warps = 8, .unroll = 4, .resident_blocks = 2};

static void offer_staged(gpu_menu *menu, const gpu_staged_tile *tile, int least_blocks)
{
    ir_context *ctx = menu->ctx;
    ir_dim blocks = gpu_gemm_blocks(menu->work, tile->rows, tile->columns), suits = NULL;
    if (least_blocks) /* A decoder's last layer has many blocks, but only a row in each. */
        suits = ir_dim_min(
            ctx, gpu_usually_at_least(ctx, blocks, least_blocks),
            gpu_usually_at_least(ctx, gpu_row_count(menu->work->segments), tile->rows / 2));
    gpu_offer(menu, suits, gpu_emit_staged, tile,
              ir_format(menu->b->arena, "%s %dx%d", tile->is_wide ? "wgmma" : "mma", tile->rows,
                        tile->columns));
}

static void offer_split(gpu_menu *menu, gpu_split_tile tile, int least_rows)
{
    ir_dim suits = gpu_usually_at_least(menu->ctx, gpu_row_count(menu->work->segments), least_rows);
    ir_dim depth = menu->work->right.view.shape.dims[1];
    while (tile.unroll > 1 &&
           depth->high <= (int64_t)(tile.unroll - 1) * tile.warps * GPU_SPLIT_DEPTH)
        tile.unroll--;
    gpu_offer(menu, suits, gpu_emit_split, &tile,
              ir_format(menu->b->arena, "split mma %dx%d", tile.rows, tile.columns));
}

/* Whether the epilogue would spill beside a large tile's sums: it holds a residual, or takes long
 * runs of bytes through a longer formula than requantizing. */
static bool needs_many_registers(const gpu_segment *segment)
{
    enum { SHORT_FORMULA = 24 };
    return gpu_reads_each_element(segment) ||
           (gpu_widest_element(segment) == 1 && segment->kernel.cost > SHORT_FORMULA);
}

void gpu_offer_integer_product(gpu_menu *menu)
{
    const gpu_work *work = menu->work;
    bool is_aligned = gpu_piece_of(menu->ctx, &work->left) == PTX_CHUNK &&
                      gpu_piece_of(menu->ctx, &work->right) == PTX_CHUNK;
    bool is_narrow = gpu_column_count(work->segments)->high <= narrow_tiles->columns ||
                     !is_aligned || needs_many_registers(work->segments);
    const gpu_staged_tile *tiles = is_narrow ? narrow_tiles : large_tiles;
    offer_staged(menu, &tiles[menu->level->has_wide_multiply], gpu_blocks_to_fill(menu, 1));
    offer_staged(menu, &medium_tile, is_aligned ? gpu_blocks_to_fill(menu, 0.5) : 0);
    offer_split(menu, small_tile, least_tile.rows + 1);
    offer_split(menu, least_tile, 0);
}
