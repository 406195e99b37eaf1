#include "codegen/cuda/fma.h"

enum { QUAD = PTX_CHUNK / GPU_FMA_SIZE, MOST_EACH = 16 };

gpu_fma_sums gpu_fma_sums_new(gpu_kernel *k, qcc_dtype dtype, int rows, int columns,
                              bool is_by_depth, bool is_long)
{
    cg_builder *b = k->b;
    gpu_fma_sums s = {
        .k = k, .dtype = dtype, .rows = rows, .columns = columns, .is_by_depth = is_by_depth};
    s.run = is_by_depth ? (int)rt_min(columns, QUAD) : 1;
    s.across = gpu_modulo(b, gpu_over(b, k->thread, GPU_FMA_LANE_SPACING), GPU_FMA_ACROSS);
    s.down = gpu_modulo(b, k->thread, GPU_FMA_LANE_SPACING);
    s.down = gpu_add_scaled(b, s.down, gpu_over(b, k->thread, PTX_WARP), GPU_FMA_LANE_SPACING);
    s.sums = IR_ARRAY(b->arena, cg_sum, rows * columns);
    for (int i = 0; i < rows * columns; i++)
        s.sums[i] =
            cg_sum_new(b, LLVMConstNull(cg_scalar_type(b, dtype)), is_long && dtype == QCC_F32);
    return s;
}

gpu_comb gpu_fma_rows(const gpu_fma_sums *s, cg_value first)
{
    return (gpu_comb){.first = cg_add(s->k->b, first, s->down),
                      .stride = GPU_FMA_DOWN,
                      .count = s->rows,
                      .tile = GPU_FMA_DOWN * s->rows};
}

gpu_comb gpu_fma_runs(const gpu_fma_sums *s, cg_value first)
{
    return (gpu_comb){.first = gpu_add_scaled(s->k->b, first, s->across, s->run),
                      .stride = GPU_FMA_ACROSS * s->run,
                      .count = s->columns / s->run,
                      .tile = GPU_FMA_ACROSS * s->columns};
}

void gpu_fma_hand_over(const gpu_fma_sums *s, const gpu_patch *patch)
{
    for (int i = 0; i < s->rows * s->columns; i++)
        gpu_set_sum(patch, i / s->columns, i % s->columns, cg_sum_total(s->k->b, s->sums[i]));
}

/* ---- Multiplying ---- */

/* Four neighbouring values of k, for each of a thread's rows or columns. */
typedef struct quads {
    cg_value at[MOST_EACH][QUAD];
} quads;

static quads read_along_depth(const gpu_fma_sums *s, gpu_fma_operand o, gpu_comb lines,
                              cg_value depth)
{
    cg_builder *b = s->k->b;
    quads q;
    int64_t pitch = gpu_panel_pitch(o.panel);
    cg_value first =
        gpu_add_scaled(b, gpu_add_scaled(b, o.memory, lines.first, pitch), depth, GPU_FMA_SIZE);
    for (int i = 0; i < lines.count; i++)
        gpu_read(b,
                 (gpu_run){.address = gpu_plus(b, first, pitch * lines.stride * i),
                           .dtype = s->dtype,
                           .count = QUAD},
                 q.at[i]);
    return q;
}

static quads read_by_depth(const gpu_fma_sums *s, gpu_fma_operand o, gpu_comb runs, cg_value depth)
{
    cg_builder *b = s->k->b;
    quads q;
    int64_t pitch = gpu_panel_pitch(o.panel);
    cg_value first =
        gpu_add_scaled(b, gpu_add_scaled(b, o.memory, depth, pitch), runs.first, GPU_FMA_SIZE);
    for (int k = 0; k < QUAD; k++)
        for (int i = 0; i < runs.count; i++) {
            cg_value run[QUAD],
                address = gpu_plus(b, first, pitch * k + (int64_t)i * runs.stride * GPU_FMA_SIZE);
            gpu_read(b, (gpu_run){.address = address, .dtype = s->dtype, .count = s->run}, run);
            for (int j = 0; j < s->run; j++)
                q.at[i * s->run + j][k] = run[j];
        }
    return q;
}

static void multiply_quads(const gpu_fma_sums *s, gpu_fma_operand left, gpu_fma_operand right,
                           cg_value depth)
{
    cg_builder *b = s->k->b;
    gpu_comb runs = gpu_fma_runs(s, gpu_int(b, 0));
    quads x = read_along_depth(s, left, gpu_fma_rows(s, gpu_int(b, 0)), depth);
    quads w = s->is_by_depth ? read_by_depth(s, right, runs, depth)
                             : read_along_depth(s, right, runs, depth);
    for (int k = 0; k < QUAD; k++)
        for (int i = 0; i < s->rows * s->columns; i++) {
            cg_value sum = cg_get(b, s->sums[i].span);
            cg_value left_term = x.at[i / s->columns][k], right_term = w.at[i % s->columns][k];
            cg_set(b, s->sums[i].span,
                   s->dtype == QCC_F32 ? cg_intrinsic(b, "llvm.fma", CG_TYPES(b->f32),
                                                      CG_ARGS(left_term, right_term, sum))
                                       : cg_add(b, sum, cg_mul(b, left_term, right_term)));
        }
}

void gpu_fma_multiply(const gpu_fma_sums *s, gpu_fma_operand left, gpu_fma_operand right,
                      cg_value start, cg_value depth)
{
    if (s->sums->earlier.type)
        CG_IF (s->k->b, cg_is_past_span(s->k->b, start, RT_SPAN))
            for (int i = 0; i < s->rows * s->columns; i++)
                cg_end_span(s->k->b, s->sums[i]);
    CG_FOR (s->k->b, quad, gpu_int(s->k->b, 0), depth, QUAD) {
        /* Integer attention has scales for its rows and keys too, and spills if this is unrolled.
         */
        quad.stays_rolled = s->dtype != QCC_F32;
        multiply_quads(s, left, right, quad.index);
    }
}

/* ---- A whole product ---- */

gpu_matrix gpu_fma_right(gpu_matrix matrix, bool is_by_depth)
{
    matrix.fill = gpu_int(matrix.k->b, INT32_MIN);
    matrix.fills_lines = is_by_depth;
    return matrix;
}

/* A small tile has little to do between barriers, so it takes more depth at once. */
static int stage_depth(const gpu_fma_sums *s, ir_dim depth)
{
    int most = s->rows * s->columns <= QUAD ? 128 : 32;
    while (most > QUAD && depth->high <= most / 2)
        most /= 2;
    return most;
}

gpu_pipeline gpu_fma_pipeline(const gpu_fma_sums *s, gpu_matrix left, cg_value first_row,
                              gpu_matrix right, cg_value first_column)
{
    int depth = stage_depth(s, left.length), columns = GPU_FMA_ACROSS * s->columns;
    gpu_pipeline p = {.stages = s->rows * s->columns <= 16 ? 3 : 2};
    p.left =
        gpu_loader_new(left, (gpu_panel){GPU_FMA_DOWN * s->rows, depth * GPU_FMA_SIZE}, first_row);
    right = gpu_fma_right(right, s->is_by_depth);
    if (s->is_by_depth) {
        p.right = (gpu_loader){
            right, {.lines = depth, .line_bytes = columns * GPU_FMA_SIZE, .layout = GPU_PLAIN}};
        p.first_column = first_column;
    } else {
        p.right = gpu_loader_new(right, (gpu_panel){columns, depth * GPU_FMA_SIZE}, first_column);
    }
    return p;
}

typedef struct product {
    const gpu_fma_sums *sums;
    const gpu_pipeline *pipeline;
} product;

static void multiply_stage(const void *data, cg_value left, cg_value right, cg_value start)
{
    const product *p = data;
    gpu_kernel *k = p->sums->k;
    const gpu_loader *loader = &p->pipeline->left;
    int whole = loader->panel.line_bytes / GPU_FMA_SIZE;
    cg_value depth = gpu_int(k->b, whole);
    if (!gpu_is_multiple(k->ctx, loader->matrix.length, whole))
        depth = gpu_min(k->b, cg_sub(k->b, gpu_size(k, loader->matrix.length), start), depth);
    gpu_fma_multiply(p->sums, (gpu_fma_operand){left, loader->panel},
                     (gpu_fma_operand){right, p->pipeline->right.panel}, start, depth);
}

void gpu_fma_product(const gpu_fma_sums *s, const gpu_pipeline *pipeline)
{
    gpu_prime_pipeline(pipeline);
    gpu_run_pipeline(pipeline, multiply_stage, &(product){s, pipeline});
}
