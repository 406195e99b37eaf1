/* A job is one step of one run. Its driver cuts it into tasks for the threads, and the tasks into
 * blocks that fit the caches; generated code does the arithmetic. */
#ifndef QCC_RUNTIME_DRIVERS_JOB_H
#define QCC_RUNTIME_DRIVERS_JOB_H

#include "runtime/context.h"
#include "runtime/drivers/args.h"
#include "runtime/drivers/grid.h"
#include "runtime/sums.h"

/* A driver runs the epilogue after at most RT_MOST_GROUP_SUMS sums, while they are still in the
 * first-level cache. */
enum { RT_SUM_SIZE = 4, RT_MOST_GROUP_SUMS = 4096 };

typedef struct rt_job {
    rt_context *context;
    const rt_step *step;
    union {
        const rt_word *words;
        const rt_map_args *map;
        const rt_transpose_args *transpose;
        const rt_linear_args *linear;
        const rt_int4_args *int4;
        const rt_window_args *window;
        const rt_matmul_args *matmul;
        const rt_attention_args *attention;
    } args;
    const rt_call *calls;
    rt_schemes schemes;
    const rt_code *functions;
    rt_record *record;
    qcc_error *error;
    bool rehearsal; /* If set, the driver packs its weights but launches nothing. */
    atomic_bool failed;
} rt_job;

qcc_status rt_run_step(rt_context *context, int index, bool rehearsal, qcc_error *error);

qcc_status rt_drive_map(rt_job *job);
qcc_status rt_drive_transpose(rt_job *job);
qcc_status rt_drive_linear(rt_job *job);
qcc_status rt_drive_int4(rt_job *job);
qcc_status rt_drive_hadamard(rt_job *job);
qcc_status rt_drive_conv(rt_job *job);
qcc_status rt_drive_direct(rt_job *job);
qcc_status rt_drive_planes(rt_job *job);
qcc_status rt_drive_window(rt_job *job);
qcc_status rt_drive_strips(rt_job *job);
qcc_status rt_drive_matmul(rt_job *job);
qcc_status rt_drive_attention(rt_job *job);
qcc_status rt_drive_routine(rt_job *job);

/* Records the step's algorithm and work, for a profile. */
void rt_note(rt_job *job, const char *algorithm, int64_t multiply_adds);

/* The products for each element of a contraction's input: 2 if an element is a pair of 16-bit
 * codes. */
static inline int64_t rt_products_in(const rt_job *job)
{
    return job->step->dtype == QCC_I32 ? 2 : 1;
}

/* How many threads are worth using for about this many vector instructions. */
int rt_workers_for(const rt_job *job, double instructions);

/* Runs the tasks. Each task has `workspace_size` bytes to itself while it runs. */
qcc_status rt_launch(rt_job *job, int workers, int64_t tasks, int64_t workspace_size,
                     void (*fn)(const void *data, int64_t task, char *workspace), const void *data);

/* Whether this launch's last task in this workspace gave the same key, so that what it prepared
 * there can be used again. */
bool rt_still_holds(char *workspace, int64_t key);

/* Adds room for `bytes` to a workspace of `*size`, and returns its offset. */
int64_t rt_set_aside(int64_t *size, int64_t bytes);
int64_t rt_spill_bytes(const rt_call *call, int64_t columns);

static inline void rt_call_tile(const rt_job *job, rt_function function, const rt_tile *tile)
{
    ((rt_tile_fn)job->functions[function])(tile);
}

/* The bytes for the f64 totals of `sums` float sums of this depth; see runtime/sums.h. */
int64_t rt_totals_bytes(int64_t sums, int64_t depth);

/* Calls one of the step's kernels, and makes the job fail if a check in it does. Of several
 * faults, the first to come is reported. */
void rt_call_kernel(rt_job *job, int index, rt_block *block);

#endif
