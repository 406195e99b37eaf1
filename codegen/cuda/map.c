#include "codegen/cuda/map.h"

enum { THREADS = 128, RUN = 4 };

gpu_patch gpu_begin_map(gpu_kernel *k, const gpu_segment *segment, int run, cg_value *row)
{
    cg_builder *b = k->b;
    ir_dim rows = gpu_row_count(segment), runs = gpu_tiles(k->ctx, gpu_column_count(segment), run);
    ir_dim all = ir_dim_mul(k->ctx, rows, runs);
    gpu_begin_kernel(k, THREADS, GPU_RESIDENT_BLOCKS);
    k->blocks = gpu_tiles(k->ctx, all, THREADS);
    *row = gpu_add_scaled(b, k->thread, k->block, THREADS);
    gpu_await_inputs(k);
    CG_IF (b, cg_compare(b, LLVMIntUGE, *row, gpu_size(k, all)))
        cg_return(b, NULL);
    cg_value first = cg_scale(b, gpu_split_off(b, row, gpu_size(k, runs)), run);
    gpu_rows *own =
        gpu_rows_new(k, segment, (gpu_comb){.first = *row, .count = 1, .tile = 1}, rows, NULL);
    return gpu_patch_new(own, (gpu_comb){.first = first, .count = 1, .tile = run}, run);
}

static void emit_map(gpu_kernel *k, const gpu_work *work, const void *tile)
{
    cg_value row;
    gpu_patch patch = gpu_begin_map(k, work->segments, gpu_dividing_run(work->segments, RUN), &row);
    gpu_load_early(&patch, true);
    gpu_write_patch(&patch, 0);
}

void gpu_offer_map(gpu_menu *menu)
{
    gpu_offer(menu, NULL, emit_map, NULL, "map");
}
