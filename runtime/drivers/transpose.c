/* A kernel would gather each vector of a transposed tensor, which many CPUs do slowly. Instead the
 * plan's transposer takes as much as fits its squares, smaller squares take what they can of the
 * rest, and only the last edges move one element at a time. */
#include "runtime/drivers/transpose.h"

#include <string.h>

enum {
    SQUARE = 4,
    LINE = 16, /* Floats in a line of the cache. */
    TASKS_PER_WORKER = 4,
};

typedef uint32_t cells __attribute__((vector_size(16)));

static void transpose_square(const char *from, int64_t from_pitch, char *to, int64_t to_pitch)
{
    cells row[SQUARE];
#pragma GCC unroll 4
    for (int i = 0; i < SQUARE; i++)
        memcpy(&row[i], from + i * from_pitch, sizeof(cells));
    cells low01 = {row[0][0], row[1][0], row[0][1], row[1][1]};
    cells low23 = {row[2][0], row[3][0], row[2][1], row[3][1]};
    cells high01 = {row[0][2], row[1][2], row[0][3], row[1][3]};
    cells high23 = {row[2][2], row[3][2], row[2][3], row[3][3]};
    const cells columns[] = {{low01[0], low01[1], low23[0], low23[1]},
                             {low01[2], low01[3], low23[2], low23[3]},
                             {high01[0], high01[1], high23[0], high23[1]},
                             {high01[2], high01[3], high23[2], high23[3]}};
#pragma GCC unroll 4
    for (int i = 0; i < SQUARE; i++)
        memcpy(to + i * to_pitch, &columns[i], sizeof(cells));
}

static void copy_apart(const char *from, int64_t from_step, char *to, int64_t to_step,
                       int64_t count, int64_t size)
{
    if (from_step == size && to_step == size)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 1)
#pragma GCC unroll 8
        for (int64_t i = 0; i < count; i++)
            to[i * to_step] = from[i * from_step];
    else
#pragma GCC unroll 8
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * to_step, from + i * from_step, sizeof(float));
}

static rt_transposition part_of(rt_transposition t, rt_span rows, rt_span columns)
{
    t.source += columns.begin * t.source_pitch + rows.begin * t.size;
    t.target += rows.begin * t.target_pitch + columns.begin * t.size;
    t.rows = rows.end - rows.begin;
    t.columns = columns.end - columns.begin;
    return t;
}

/* The inner loop takes the longer side. */
static void transpose_elements(rt_transposition t)
{
    if (t.rows >= t.columns)
        for (int64_t c = 0; c < t.columns; c++)
            copy_apart(t.source + c * t.source_pitch, t.size, t.target + c * t.size, t.target_pitch,
                       t.rows, t.size);
    else
        for (int64_t r = 0; r < t.rows; r++)
            copy_apart(t.source + r * t.size, t.source_pitch, t.target + r * t.target_pitch, t.size,
                       t.columns, t.size);
}

/* The inner loop goes along the side whose lines are far apart, and finishes each line of the cache
 * there before another can evict it. */
static void transpose_squares(rt_transposition t)
{
    if (t.source_pitch >= t.target_pitch)
        for (int64_t c = 0; c < t.columns; c += SQUARE)
            for (int64_t r = 0; r < t.rows; r += SQUARE)
                transpose_square(t.source + c * t.source_pitch + r * t.size, t.source_pitch,
                                 t.target + r * t.target_pitch + c * t.size, t.target_pitch);
    else
        for (int64_t r = 0; r < t.rows; r += SQUARE)
            for (int64_t c = 0; c < t.columns; c += SQUARE)
                transpose_square(t.source + c * t.source_pitch + r * t.size, t.source_pitch,
                                 t.target + r * t.target_pitch + c * t.size, t.target_pitch);
}

static void transpose_edge(rt_transposition t)
{
    int64_t rows = t.size == 1 || t.columns < SQUARE ? 0 : t.rows - t.rows % SQUARE;
    int64_t columns = t.columns - t.columns % SQUARE;
    if (rows) {
        transpose_squares(part_of(t, (rt_span){0, rows}, (rt_span){0, columns}));
        if (columns < t.columns)
            transpose_elements(part_of(t, (rt_span){0, rows}, (rt_span){columns, t.columns}));
    }
    if (rows < t.rows)
        transpose_elements(part_of(t, (rt_span){rows, t.rows}, (rt_span){0, t.columns}));
}

static void transpose_block(const rt_job *job, rt_transposition t)
{
    rt_transposer wide =
        job && t.size > 1 ? job->context->plan->head.transposer : (rt_transposer){0};
    int64_t rows = wide.side && t.columns >= wide.side ? t.rows & -wide.side : 0;
    int64_t columns = t.columns & -wide.side;
    if (rows) {
        rt_call_tile(job, wide.function,
                     &(rt_tile){t.source, t.source_pitch, t.target, t.target_pitch, rows, columns});
        if (columns < t.columns)
            transpose_edge(part_of(t, (rt_span){0, rows}, (rt_span){columns, t.columns}));
    }
    if (rows < t.rows)
        transpose_edge(part_of(t, (rt_span){rows, t.rows}, (rt_span){0, t.columns}));
}

/* A block is about 16 KB, and takes all of a short side. */
void rt_transpose(const rt_job *job, rt_transposition t)
{
    const int64_t side = 64, area = side * side;
    int64_t rows = t.columns < side ? area / rt_max(t.columns, 1) / LINE * LINE : side;
    int64_t columns = t.rows < side ? area / rt_max(t.rows, 1) / LINE * LINE : side;
    for (int64_t r = 0; r < t.rows; r += rows)
        for (int64_t c = 0; c < t.columns; c += columns)
            transpose_block(job, part_of(t, (rt_span){r, rt_min(r + rows, t.rows)},
                                         (rt_span){c, rt_min(c + columns, t.columns)}));
}

/* ---- The driver ---- */

typedef struct stack {
    const rt_job *job;
    int64_t size, parts; /* Of an element; and of each matrix. */
} stack;

static void run_task(const void *data, int64_t task, char *workspace)
{
    const stack *s = data;
    const rt_transpose_args *a = s->job->args.transpose;
    int64_t index = task / s->parts, size = s->size;
    rt_transposition t = {.source = a->source + index * a->source_step * size,
                          .source_pitch = a->source_pitch * size,
                          .target = a->target + index * a->target_step * size,
                          .target_pitch = a->target_pitch * size,
                          .size = size};
    rt_span rows = {0, a->rows}, columns = {0, a->columns};
    rt_span *longer = a->rows >= a->columns ? &rows : &columns;
    *longer = rt_share(longer->end, RT_COLUMN_UNIT, task % s->parts, s->parts);
    if (longer->begin < longer->end)
        rt_transpose(s->job, part_of(t, rows, columns));
}

qcc_status rt_drive_transpose(rt_job *job)
{
    const rt_transpose_args *args = job->args.transpose;
    int64_t elements = args->count * args->rows * args->columns;
    if (elements == 0)
        return QCC_OK;
    int workers = rt_workers_for(job, (double)elements);
    stack s = {job, (int64_t)rt_dtype_size(job->step->dtype),
               workers > 1 ? rt_ceil_div((int64_t)workers * TASKS_PER_WORKER, args->count) : 1};
    return rt_launch(job, workers, args->count * s.parts, 0, run_task, &s);
}
