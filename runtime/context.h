/* A context runs a plan. It holds all that changes from run to run, so one plan serves many. */
#ifndef QCC_RUNTIME_CONTEXT_H
#define QCC_RUNTIME_CONTEXT_H

#include "runtime/plan.h"
#include "runtime/threads.h"

/* What a step did in the last run. */
typedef struct rt_record {
    const char *algorithm;
    double seconds; /* Only when profiling. */
    int64_t multiply_adds;
    const struct rt_form *form; /* Of its weights, if it stays with their tensor. */
} rt_record;

typedef struct rt_context {
    const rt_plan *plan;
    rt_allocator allocator;
    int threads;
    bool profile;
    rt_pool *pool;
    atomic_bool cancelled;
    const atomic_bool *stop; /* `cancelled`, or that of a context whose run this is a part of. */

    /* One for each item of the plan's table of that name. */
    qcc_array *inputs, *outputs;
    void **destinations; /* By output: the caller's memory, or NULL. */
    int64_t *sizes;
    char **buffers;
    rt_word *words;
    rt_tensor **stores;
    rt_record *records;

    rt_buffer scratch, workspace, packed; /* Between kernels; within one; for run-time weights. */
    rt_buffer results[2]; /* In turn, so that outputs can be the next run's inputs. */
    int turn;
    bool succeeded;    /* The last call from outside, so that `outputs` hold its results. */
    uint64_t launches; /* So far. */

    rt_device_session *session; /* On the plan's device, from the first run on. */
    double device_seconds;      /* That the last run's steps took there. */
} rt_context;

/* NULL if memory is short. */
rt_context *rt_context_new(rt_allocator allocator, const rt_plan *plan, rt_threads threads,
                           bool profile);
void rt_context_free(rt_context *context);

/* Matches arrays to the plan's inputs, works out and checks every size, and describes the outputs,
 * which have no data yet. */
qcc_status rt_bind(rt_context *context, const qcc_array *arrays, size_t count, qcc_error *error);
/* The same, and has the run write some outputs to the caller's memory. */
qcc_status rt_bind_into(rt_context *context, const qcc_array *arrays, size_t count,
                        const qcc_buffer *buffers, size_t buffer_count, qcc_error *error);
/* Runs on the bound inputs. A run that fails changes no attribute. */
qcc_status rt_execute(rt_context *context, qcc_error *error);
/* Packs the weights that such a run would, and calls no kernel; so the code may be for any CPU. */
qcc_status rt_rehearse(rt_context *context, qcc_error *error);
/* Ends a call from outside, and returns its status. */
qcc_status rt_conclude(rt_context *context, qcc_status status);
/* NULL if there is no such output, or if the last call failed. */
const qcc_array *rt_output(const rt_context *context, size_t index);
qcc_status rt_check_cancelled(const atomic_bool *stop, qcc_error *error);
/* Reports a check that failed, and returns QCC_BAD_DATA. */
qcc_status rt_blame(const rt_check *check, const rt_fault *fault, qcc_error *error);
/* Works out some of the run's words, given the address of each buffer. */
void rt_fill_words(rt_context *context, char *const *buffers, int first, int count);
/* During a run: the tensor that holds a buffer, or NULL if none does. */
rt_tensor *rt_tensor_in(const rt_context *context, int buffer);

#endif
