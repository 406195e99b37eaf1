/* The driver of batched float GEMMs whose operands are both activations; and of float attention, in
 * which a few rows of one product go through a softmax and straight into a second.
 *
 * For [12, 128, 64] x [12, 64, 128], a task packs one 64 x 128 right matrix into 8 panels, and
 * takes the left matrix's rows in place, 24 at a time with AVX-512. */
#include "runtime/drivers/in_place.h"
#include "runtime/drivers/stack.h"
#include "runtime/pack/form.h"

enum {
    PACKED_BYTES =
        256 << 10,       /* A task's packed right operand should stay in the second-level cache. */
    TILES_PER_BLOCK = 4, /* The tiles of rows that share one call of the epilogue. */
    MOST_BLOCK_ROWS = TILES_PER_BLOCK * RT_MAX_TILE_UNITS
};

typedef struct matmul {
    rt_job *job;
    const rt_matmul_args *args;
    const rt_scheme *scheme;
    bool attention;
    int64_t batch, rows, depth, columns, value_columns;
    int64_t row_parts, column_parts, block_rows;
    int64_t pitch, value_pitch;
    int64_t right, values, sums, totals, probabilities, spill; /* Offsets into a workspace. */
} matmul;

static rt_matrix matrix_at(const matmul *m, const rt_stack_args *stack, int64_t index)
{
    const float *data = (const float *)stack->data + rt_matrix_start(&m->args->batch, stack, index);
    return (rt_matrix){.data = data,
                       .rows = stack->rows,
                       .columns = stack->columns,
                       .row_stride = stack->row_stride,
                       .column_stride = stack->column_stride};
}

static void multiply(const matmul *m, rt_matrix left, const void *panels, int64_t columns,
                     char *workspace, int64_t pitch)
{
    const int64_t size = sizeof(float);
    const char *table[MOST_BLOCK_ROWS];
    rt_list_rows(table, (const char *)left.data, left.row_stride * size, left.rows);
    rt_tile tile = {.source = (const void *)table,
                    .target = workspace + m->sums,
                    .target_pitch = pitch * size,
                    .rows = left.rows,
                    .panel_pitch = left.columns * RT_PANEL * size,
                    .panel_count = rt_ceil_div(columns, RT_PANEL),
                    .pieces = 1};
    for (int64_t k = 0; k == 0 || k < left.columns; k += RT_SPAN) {
        tile.depth = rt_min(RT_SPAN, left.columns - k);
        tile.skip = k * size;
        tile.panels = (const float *)panels + k * RT_PANEL;
        rt_multiply_in_place(m->job, m->scheme, tile, 0);
        if (left.columns > RT_SPAN)
            rt_join_spans(tile.target, (double *)(workspace + m->totals), left.rows * pitch,
                          k + tile.depth, left.columns);
    }
}

static void run_block(const matmul *m, rt_matrix left, rt_block block, char *workspace)
{
    float *probabilities = (float *)(workspace + m->probabilities);
    multiply(m, left, workspace + m->right, block.column_end - block.column_begin, workspace,
             m->pitch);
    block.spill = workspace + m->spill;
    block.sums = workspace + m->sums;
    block.pitch = m->pitch;
    block.next = probabilities;
    rt_call_kernel(m->job, 0, &block);
    if (!m->attention || m->value_columns == 0)
        return;
    left = (rt_matrix){.data = probabilities,
                       .rows = left.rows,
                       .columns = m->columns,
                       .row_stride = m->pitch,
                       .column_stride = 1};
    multiply(m, left, workspace + m->values, m->value_columns, workspace, m->value_pitch);
    block.column_end = m->value_columns;
    block.pitch = m->value_pitch;
    rt_call_kernel(m->job, 1, &block);
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const matmul *m = data;
    int64_t index = task / (m->row_parts * m->column_parts);
    rt_span rows =
        rt_share(m->rows, m->block_rows, task / m->column_parts % m->row_parts, m->row_parts);
    rt_span columns = rt_share(m->columns, RT_COLUMN_UNIT, task % m->column_parts, m->column_parts);
    rt_matrix left = matrix_at(m, &m->args->left, index),
              right = matrix_at(m, &m->args->right, index);
    right.data += columns.begin * right.column_stride;
    right.columns = columns.end - columns.begin;
    rt_pack_float_panels(m->job, right, (float *)(workspace + m->right));
    if (m->attention)
        rt_pack_float_panels(m->job, matrix_at(m, &m->args->values, index),
                             (float *)(workspace + m->values));
    left.data += rows.begin * left.row_stride;
    for (int64_t row = rows.begin; row < rows.end; row += m->block_rows) {
        left.rows = rt_min(m->block_rows, rows.end - row);
        int64_t first = index * m->rows + row;
        run_block(m, left,
                  (rt_block){.row_begin = first,
                             .row_end = first + left.rows,
                             .column_begin = columns.begin,
                             .column_end = columns.end},
                  workspace);
        left.data += left.rows * left.row_stride;
    }
}

static void divide_work(matmul *m, int workers)
{
    int64_t units = rt_ceil_div(m->columns, RT_COLUMN_UNIT),
            blocks = rt_ceil_div(m->rows, m->block_rows);
    /* Each task packs its own columns, so cutting rows repeats work and cutting columns does not.
     */
    int64_t wanted = m->batch % workers && m->batch < rt_tasks_for(workers) ? workers : 1;
    m->column_parts = 1;
    if (!m->job->calls[0].reduces) {
        int64_t fitting =
            rt_max(PACKED_BYTES / (rt_max(m->depth, 1) * RT_COLUMN_UNIT * RT_CELL), 1);
        m->column_parts = rt_min(rt_round_up(rt_ceil_div(units, fitting), wanted), units);
    }
    m->row_parts = rt_min(rt_ceil_div(wanted, m->column_parts), blocks);
    m->pitch = rt_min(rt_ceil_div(units, m->column_parts) * RT_COLUMN_UNIT,
                      rt_round_up(m->columns, RT_PANEL));
}

static int64_t lay_out_workspace(matmul *m)
{
    const int64_t element = sizeof(float);
    int64_t size = 0;
    m->value_pitch = rt_round_up(m->value_columns, RT_PANEL);
    m->right = rt_set_aside(&size, m->depth * m->pitch * element);
    m->values = rt_set_aside(&size, m->columns * m->value_pitch * element);
    m->sums = rt_set_aside(&size, m->block_rows * rt_max(m->pitch, m->value_pitch) * element);
    m->totals =
        rt_set_aside(&size, rt_max(rt_totals_bytes(m->block_rows * m->pitch, m->depth),
                                   rt_totals_bytes(m->block_rows * m->value_pitch, m->columns)));
    m->probabilities = rt_set_aside(&size, m->block_rows * m->pitch * element);
    m->spill = rt_set_aside(&size, rt_spill_bytes(&m->job->calls[0], m->columns));
    return size;
}

qcc_status rt_drive_matmul(rt_job *job)
{
    const rt_matmul_args *args = job->args.matmul;
    matmul m = {.job = job,
                .args = args,
                .scheme = job->schemes.items,
                .attention = job->step->calls.count == 2,
                .batch = rt_matrix_count(&args->batch),
                .rows = args->left.rows,
                .depth = args->left.columns,
                .columns = args->right.columns,
                .value_columns = args->values.columns};
    m.block_rows = (int64_t)TILES_PER_BLOCK * m.scheme->tile_rows;
    if (m.batch == 0 || m.rows == 0 || (m.columns == 0 && !job->calls[0].reduces))
        return QCC_OK;

    int64_t scores = m.batch * m.rows * m.columns, depth = m.depth + m.value_columns;
    int workers =
        rt_workers_for(job, (double)scores * (double)(depth + job->calls[0].cost) / RT_ROUGH_LANES);
    divide_work(&m, workers);
    rt_note(job, m.scheme->name, scores * depth);
    return rt_launch(job, workers, m.batch * m.row_parts * m.column_parts, lay_out_workspace(&m),
                     run_task, &m);
}
