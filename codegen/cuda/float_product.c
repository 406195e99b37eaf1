/* Float linear layers, convolutions and matmuls, with their epilogues. */
#include "codegen/cuda/float_product.h"

typedef struct tile {
    int rows, columns; /* How many of each a thread has. */
    bool is_long;      /* Whether the tile takes sums longer than RT_SPAN. */
} tile;

static gpu_place shape_of(const gpu_work *work)
{
    gpu_place place = {.rows = gpu_row_count(work->segments)};
    if (work->op == &ir_op_matmul) {
        place.batch = work->result;
        place.batch.rank -= 2;
        place.rows = work->result.dims[place.batch.rank];
    }
    return place;
}

ir_dim gpu_float_blocks(const gpu_work *work, int rows, ir_dim across)
{
    ir_context *ctx = work->segments->kernel.formula.ctx;
    gpu_place place = shape_of(work);
    ir_dim tiles = ir_dim_mul(ctx, gpu_tiles(ctx, place.rows, rows), across);
    return ir_dim_mul(ctx, ir_shape_count(ctx, &place.batch), tiles);
}

gpu_place gpu_place_block(gpu_kernel *k, const gpu_work *work, int rows, ir_dim across, int columns)
{
    cg_builder *b = k->b;
    gpu_place place = shape_of(work);
    k->blocks = gpu_float_blocks(work, rows, across);
    place.matrix = k->block;
    place.first_column = cg_scale(b, gpu_split_off(b, &place.matrix, gpu_size(k, across)), columns);
    cg_value down =
        place.batch.rank
            ? gpu_split_off(b, &place.matrix, gpu_size(k, gpu_tiles(k->ctx, place.rows, rows)))
            : place.matrix;
    place.first_row = cg_scale(b, down, rows);
    return place;
}

gpu_rows *gpu_rows_at(const gpu_fma_sums *sums, const gpu_segment *segment, const gpu_place *place)
{
    gpu_kernel *k = sums->k;
    cg_value base =
        place->batch.rank ? cg_mul(k->b, place->matrix, gpu_size(k, place->rows)) : NULL;
    return gpu_rows_new(k, segment, gpu_fma_rows(sums, place->first_row), place->rows, base);
}

int gpu_columns_for_each(ir_dim columns, int most)
{
    while (most > 1 && columns->high <= GPU_FMA_ACROSS * most / 2)
        most /= 2;
    return most;
}

static ir_dim tiles_across(ir_context *ctx, const gpu_work *work, tile t)
{
    return gpu_tiles(ctx, gpu_column_count(work->segments), GPU_FMA_ACROSS * t.columns);
}

static void emit_product(gpu_kernel *k, const gpu_work *work, const void *data)
{
    const tile *t = data;
    const ir_view *view = &work->right.view;
    bool is_matmul = work->op == &ir_op_matmul;
    bool is_by_depth = is_matmul && ir_dim_is(view->strides[view->shape.rank - 1], 1);
    gpu_begin_kernel(k, GPU_FMA_THREADS, GPU_RESIDENT_BLOCKS);
    gpu_place place = gpu_place_block(k, work, GPU_FMA_DOWN * t->rows,
                                      tiles_across(k->ctx, work, *t), GPU_FMA_ACROSS * t->columns);
    gpu_matrix left = is_matmul
                          ? gpu_stacked_matrix(k, &work->left, &place.batch, place.matrix, false)
                          : gpu_input_matrix(k, work);
    gpu_matrix right =
        is_matmul ? gpu_stacked_matrix(k, &work->right, &place.batch, place.matrix, !is_by_depth)
                  : gpu_weight_matrix(k, work);
    gpu_fma_sums sums =
        gpu_fma_sums_new(k, work->left.dtype, t->rows, t->columns, is_by_depth, t->is_long);
    gpu_pipeline pipeline =
        gpu_fma_pipeline(&sums, left, place.first_row, right, place.first_column);
    pipeline.memory = gpu_reserve_shared(k, gpu_pipeline_bytes(&pipeline));
    gpu_await_inputs(k);
    gpu_fma_product(&sums, &pipeline);
    gpu_patch patch = gpu_patch_new(gpu_rows_at(&sums, work->segments, &place),
                                    gpu_fma_runs(&sums, place.first_column), sums.run);
    gpu_fma_hand_over(&sums, &patch);
    gpu_write_patch(&patch, 0);
}

static void offer(gpu_menu *menu, tile t, ir_dim fits, int least_blocks)
{
    ir_context *ctx = menu->ctx;
    t.columns = gpu_columns_for_each(gpu_column_count(menu->work->segments), t.columns);
    ir_dim blocks =
        gpu_float_blocks(menu->work, GPU_FMA_DOWN * t.rows, tiles_across(ctx, menu->work, t));
    ir_dim is_filled =
        gpu_usually_at_least(ctx, shape_of(menu->work).rows, GPU_FMA_DOWN * t.rows / 2);
    if (least_blocks)
        fits = ir_dim_min(
            ctx, fits, ir_dim_min(ctx, gpu_usually_at_least(ctx, blocks, least_blocks), is_filled));
    gpu_offer(
        menu, fits, emit_product, &t,
        ir_format(menu->b->arena, "fma %dx%d", GPU_FMA_DOWN * t.rows, GPU_FMA_ACROSS * t.columns));
}

void gpu_offer_float_product(gpu_menu *menu)
{
    ir_dim is_long = gpu_at_least(menu->ctx, gpu_depth_of(menu->work), RT_SPAN + 1);
    ir_dim always = ir_dim_const(menu->ctx, 1);
    offer(menu, (tile){.rows = 4, .columns = 4, .is_long = true}, is_long,
          gpu_blocks_to_fill(menu, 0.5));
    offer(menu, (tile){.rows = 1, .columns = 1, .is_long = true}, is_long, 0);
    offer(menu, (tile){.rows = 8, .columns = 8}, always, gpu_blocks_to_fill(menu, 2));
    offer(menu, (tile){.rows = 4, .columns = 4}, always, gpu_blocks_to_fill(menu, 0.5));
    offer(menu, (tile){.rows = 1, .columns = 1}, always, 0);
}
