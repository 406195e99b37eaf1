#include "codegen/cuda/gemm.h"

#include <stdio.h>
#include <stdlib.h>

enum { CACHE_LINE = 128 };

ir_dim gpu_gemm_blocks(const gpu_work *work, int rows, int columns)
{
    ir_context *ctx = work->stages->kernel.formula.ctx;
    ir_dim down = gpu_tiles(ctx, gpu_row_count(work->stages), rows);
    return ir_dim_mul(ctx, down, gpu_tiles(ctx, gpu_column_count(work->stages), columns));
}

gpu_corner gpu_place_tile(gpu_kernel *k, const gpu_work *work, int rows, int columns)
{
    cg_value down = k->block;
    cg_value across = gpu_split_off(
        k->b, &down, gpu_size(k, gpu_tiles(k->ctx, gpu_column_count(work->stages), columns)));
    k->blocks = gpu_gemm_blocks(work, rows, columns);
    across = cg_scale(k->b, across, columns);
    return (gpu_corner){cg_scale(k->b, down, rows), across};
}

void gpu_prefetch_weights(gpu_kernel *k, const gpu_work *work, gpu_corner corner, int columns)
{
    cg_builder *b = k->b;
    if (!k->level->overlaps || !work->right.is_constant || getenv("QCC_NO_PREFETCH"))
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

/* ---- Choosing tiles ---- */

static void offer_staged(gpu_menu *menu, gpu_staged_tile tile, int least_blocks)
{
    ir_dim suits = gpu_usually_at_least(
        menu->ctx, gpu_gemm_blocks(menu->work, tile.rows, tile.columns), least_blocks);
    gpu_offer(menu, suits, gpu_emit_staged, &tile,
              ir_format(menu->b->arena, "%s %dx%d", tile.is_wide ? "wgmma" : "mma", tile.rows,
                        tile.columns));
}

static void offer_split(gpu_menu *menu, gpu_split_tile tile, int least_rows)
{
    ir_dim suits = gpu_usually_at_least(menu->ctx, gpu_row_count(menu->work->stages), least_rows);
    ir_dim depth = menu->work->right.view.shape.dims[1];
    if (ir_dim_is_const(depth))
        tile.unroll =
            (int)rt_max(rt_min(tile.unroll, rt_ceil_div(depth->constant, tile.warps * 64)), 1);
    gpu_offer(menu, suits, gpu_emit_split, &tile,
              ir_format(menu->b->arena, "split mma %dx%d", tile.rows, tile.columns));
}

void gpu_offer_integer_product(gpu_menu *menu)
{
    const gpu_work *work = menu->work;
    int multiprocessors = gpu_blocks_to_fill(menu, 1);
    bool is_narrow = gpu_column_count(work->stages)->high <= 64;
    bool can_split = gpu_piece_of(menu->ctx, &work->left) == PTX_CHUNK &&
                     gpu_piece_of(menu->ctx, &work->right) == PTX_CHUNK;
    const char *tune = getenv("QCC_GEMM");
    int t[8];
    if (tune &&
        sscanf(tune, "s%d,%d,%d,%d,%d,%d,%d", t, t + 1, t + 2, t + 3, t + 4, t + 5, t + 6) == 7)
        offer_staged(menu, (gpu_staged_tile){t[0], t[1], t[2], t[3], t[4], t[5], t[6]}, 0);
    if (tune && can_split && sscanf(tune, "k%d,%d,%d,%d,%d", t, t + 1, t + 2, t + 3, t + 4) == 5)
        offer_split(menu, (gpu_split_tile){t[0], t[1], t[2], t[3], t[4]}, 0);
    if (menu->level->has_wide_multiply)
        offer_staged(menu, (gpu_staged_tile){128, is_narrow ? 64 : 128, 8, 1, 3, 2, true},
                     multiprocessors);
    else
        offer_staged(menu,
                     (gpu_staged_tile){128, is_narrow ? 64 : 128, is_narrow ? 4 : 2,
                                       is_narrow ? 2 : 4, 3, 2},
                     multiprocessors);
    offer_staged(menu, (gpu_staged_tile){64, 64, 2, 2, 4, 3}, can_split ? multiprocessors / 2 : 0);
    offer_split(menu, (gpu_split_tile){32, 32, 8, 3, 1}, 17);
    offer_split(menu, (gpu_split_tile){16, 16, 8, 4, 2}, 0);
}
