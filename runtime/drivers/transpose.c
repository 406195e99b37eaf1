/* Blocked matrix transposition. A kernel would gather each vector of a transposed tensor, which
 * many CPUs do slowly. Instead the plan's generated transposer takes as much as fits its squares, 4
 * x 4 squares take what they can of the rest, and only the last edges move one element at a time.
 *
 * Of 38 rows of 48 floats, with AVX-512, 32 rows move as 16 x 16 squares, 4 as a band, and 2 by
 * elements. */
#include "runtime/drivers/transpose.h"

#include "runtime/squares.h"

enum { LINE = 16 }; /* Floats in a line of the cache. */

static void copy_apart(const char *from, int64_t from_stride, char *to, int64_t to_stride,
                       int64_t count, int64_t size)
{
    if (from_stride == size && to_stride == size)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 1)
#pragma GCC unroll 8
        for (int64_t i = 0; i < count; i++)
            to[i * to_stride] = from[i * from_stride];
    else
#pragma GCC unroll 8
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * to_stride, from + i * from_stride, sizeof(float));
}

static rt_transposition part_of(rt_transposition t, rt_span rows, rt_span columns)
{
    t.source += columns.begin * t.source_pitch + rows.begin * t.size;
    t.target += rows.begin * t.target_pitch + columns.begin * t.size;
    t.rows = rows.end - rows.begin;
    t.columns = columns.end - columns.begin;
    return t;
}

/* Transposes one element at a time, with the longer side in the inner loop. */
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

/* Transposes by 4 x 4 squares. The inner loop goes along the side whose lines are far apart, and so
 * finishes each cache line there before another can evict it. */
static void transpose_squares(rt_transposition t)
{
    if (t.source_pitch >= t.target_pitch)
        for (int64_t c = 0; c < t.columns; c += RT_SQUARE)
            for (int64_t r = 0; r < t.rows; r += RT_SQUARE)
                rt_transpose_square(t.source + c * t.source_pitch + r * t.size, t.source_pitch,
                                    t.target + r * t.target_pitch + c * t.size, t.target_pitch);
    else
        for (int64_t r = 0; r < t.rows; r += RT_SQUARE)
            for (int64_t c = 0; c < t.columns; c += RT_SQUARE)
                rt_transpose_square(t.source + c * t.source_pitch + r * t.size, t.source_pitch,
                                    t.target + r * t.target_pitch + c * t.size, t.target_pitch);
}

static void transpose_edge(rt_transposition t)
{
    int64_t rows = t.size == 1 || t.columns < RT_SQUARE ? 0 : t.rows - t.rows % RT_SQUARE;
    int64_t columns = t.columns - t.columns % RT_SQUARE;
    if (rows) {
        transpose_squares(part_of(t, (rt_span){0, rows}, (rt_span){0, columns}));
        if (columns < t.columns)
            transpose_elements(part_of(t, (rt_span){0, rows}, (rt_span){columns, t.columns}));
    }
    if (rows < t.rows)
        transpose_elements(part_of(t, (rt_span){rows, t.rows}, (rt_span){0, t.columns}));
}

static void call_transposer(const rt_job *job, rt_transposition t)
{
    if (t.rows && t.columns)
        rt_call_tile(job, job->context->plan->head.transposer.function,
                     &(rt_tile){.source = t.source,
                                .source_pitch = t.source_pitch,
                                .target = t.target,
                                .target_pitch = t.target_pitch,
                                .rows = t.rows,
                                .depth = t.columns,
                                .upcoming_pace = t.is_far});
}

/* The generated transposer takes its squares, and the bands of four rows or columns beside and
 * below them. transpose_edge takes the rest. */
static void transpose_block(const rt_job *job, rt_transposition t)
{
    int64_t side = job && t.size > 1 ? job->context->plan->head.transposer.side : 0;
    int64_t rows = t.rows & -side, columns = t.columns & -side;
    int64_t banded_rows = columns ? t.rows & -RT_SQUARE : rows,
            banded_columns = rows ? t.columns & -RT_SQUARE : columns;
    const rt_span whole[][2] = {{{0, rows}, {0, columns}},
                                {{rows, banded_rows}, {0, columns}},
                                {{0, rows}, {columns, banded_columns}}};
    const rt_span edges[][2] = {{{0, rows}, {banded_columns, t.columns}},
                                {{banded_rows, t.rows}, {0, columns}},
                                {{rows, t.rows}, {columns, t.columns}}};
    for (int i = 0; i < RT_COUNT(whole); i++) {
        call_transposer(job, part_of(t, whole[i][0], whole[i][1]));
        if (edges[i][0].begin < edges[i][0].end && edges[i][1].begin < edges[i][1].end)
            transpose_edge(part_of(t, edges[i][0], edges[i][1]));
    }
}

/* A block is about 16 KB, and takes all of a short side. Blocks go along the shorter side first, so
 * that one of the two matrices is passed only once, in order. */
void rt_transpose(const rt_job *job, rt_transposition t)
{
    const int64_t side = 64, area = side * side;
    int64_t rows = t.columns < side ? area / rt_max(t.columns, 1) / LINE * LINE : side;
    int64_t columns = t.rows < side ? area / rt_max(t.rows, 1) / LINE * LINE : side;
    int64_t down = rt_ceil_div(t.rows, rows), across = rt_ceil_div(t.columns, columns);
    for (int64_t block = 0; block < down * across; block++) {
        int64_t r = (down < across ? block % down : block / across) * rows;
        int64_t c = (down < across ? block / down : block % across) * columns;
        transpose_block(job, part_of(t, (rt_span){r, rt_min(r + rows, t.rows)},
                                     (rt_span){c, rt_min(c + columns, t.columns)}));
    }
}

/* ---- The driver ---- */

typedef struct stack {
    const rt_job *job;
    int64_t size, parts; /* The bytes of an element, and the tasks for each matrix. */
} stack;

static void run_task(const void *data, int64_t task, char *workspace)
{
    const stack *s = data;
    const rt_transpose_args *a = s->job->args.transpose;
    int64_t index = task / s->parts, size = s->size;
    rt_transposition t = {.source = a->source + index * a->source_stride * size,
                          .source_pitch = a->source_pitch * size,
                          .target = a->target + index * a->target_stride * size,
                          .target_pitch = a->target_pitch * size,
                          .size = size,
                          .is_far = 2 * a->count * a->rows * a->columns * size >
                                    s->job->context->cache_bytes};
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
    stack s = {.job = job,
               .size = (int64_t)rt_dtype_size(job->step->dtype),
               .parts = rt_ceil_div(rt_tasks_for(workers), args->count)};
    return rt_launch(job, workers, args->count * s.parts, 0, run_task, &s);
}
