/* Offering kernels for some work, and the conditions on sizes by which a run chooses one. */
#include "codegen/cuda/work.h"

#include <assert.h>
#include <ctype.h>

/* The shared memory that a block can have on every GPU of every level; sm_86 has the least. */
enum { MOST_SHARED_BYTES = 99 << 10 };

/* A kernel's name, such as "mma_64x64_7" for "mma 64x64", so that NVIDIA's profilers show something
 * useful. */
static const char *stem_for(const gpu_menu *menu, const char *algorithm)
{
    char *stem = ir_format(menu->b->arena, "%s_%d", algorithm, menu->b->kernel_count++);
    for (char *c = stem; *c; c++)
        *c = isspace((unsigned char)*c) ? '_' : *c;
    return stem;
}

void gpu_offer(gpu_menu *menu, ir_dim suits, gpu_emit_fn emit, const void *tile,
               const char *algorithm)
{
    suits = suits ? suits : ir_dim_const(menu->ctx, 1);
    if (menu->is_complete || ir_dim_is(suits, 0))
        return;
    gpu_kernel k = {
        .b = menu->b, .ctx = menu->ctx, .level = menu->level, .siblings = menu->siblings};
    emit(&k, menu->work, tile);
    assert(k.shared_bytes <= MOST_SHARED_BYTES);
    const char *name = gpu_end_kernel(&k, stem_for(menu, algorithm));
    IR_PUSH(menu->b->arena, menu->offerings,
            (gpu_offering){.kernel = k, .name = name, .algorithm = algorithm, .suits = suits});
    menu->is_complete = ir_dim_is(suits, 1);
}

int gpu_blocks_to_fill(const gpu_menu *menu, double each)
{
    return (int)rt_max((int64_t)(each * menu->level->multiprocessors / menu->siblings), 1);
}

ir_dim gpu_at_least(ir_context *ctx, ir_dim size, int64_t least)
{
    if (size->low >= least || size->high < least)
        return ir_dim_const(ctx, size->low >= least);
    ir_dim excess = ir_dim_max(ctx, ir_dim_affine(ctx, size, 1, 1 - least), ir_dim_const(ctx, 0));
    return ir_dim_min(ctx, excess, ir_dim_const(ctx, 1));
}

static int64_t value_at_ones(ir_dim size)
{
    int64_t value = size->op == RT_SIZE_CONSTANT ? size->constant : 1;
    if (size->op != RT_SIZE_CONSTANT && size->op != RT_SIZE_SYMBOL)
        rt_size_apply(size->op, value_at_ones(size->a), value_at_ones(size->b), &value);
    return value;
}

ir_dim gpu_usually_at_least(ir_context *ctx, ir_dim size, int64_t least)
{
    return value_at_ones(size) >= least ? ir_dim_const(ctx, 1) : gpu_at_least(ctx, size, least);
}

ir_dim gpu_depth_of(const gpu_work *work)
{
    const ir_shape *left = &work->left.view.shape;
    bool is_in_rows = work->op == &ir_op_matmul || work->op == &ir_op_linear_int4;
    return is_in_rows ? left->dims[left->rank - 1] : work->right.view.shape.dims[1];
}
