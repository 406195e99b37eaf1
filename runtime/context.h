/* A context runs a program. It holds all that changes from run to run, so one program serves many.
 */
#ifndef QCC_RUNTIME_CONTEXT_H
#define QCC_RUNTIME_CONTEXT_H

#include "runtime/program.h"
#include "runtime/threads.h"

/* What a step did in the last run, over all the times that it ran. */
typedef struct rt_record {
    const char *algorithm; /* NULL if the step did not run. */
    int64_t runs, multiply_adds;
    double seconds;             /* Measured only when profiling. */
    const struct rt_form *form; /* The form of the step's weights, if it stays with their tensor. */
} rt_record;

typedef struct rt_block_state {
    uint64_t epoch; /* The context's epoch when the block was last bound. */
    rt_buffer scratch;
} rt_block_state;

/* The context's arrays. Each has an item for every item of one of the plan's tables. */
#define RT_CONTEXT_ARRAYS(ARRAY)                                                          \
    ARRAY(qcc_array, inputs, inputs)                                                      \
    ARRAY(qcc_array, outputs, outputs)                                                    \
    ARRAY(qcc_buffer, destinations, outputs) /* The caller's memory, if `name` is set. */ \
    ARRAY(int64_t, sizes, sizes)                                                          \
    ARRAY(rt_slot *, slots, slots) /* The program's, or private copies. */                \
    ARRAY(rt_tensor *, stores, stores)                                                    \
    ARRAY(char *, addresses, buffers)    /* Each buffer's, on the device. */              \
    ARRAY(rt_buffer, variables, buffers) /* Variables' memory on a CPU. */                \
    ARRAY(rt_word, words, words)                                                          \
    ARRAY(rt_record, records, steps)                                                      \
    ARRAY(int64_t, turns, loops)                                                          \
    ARRAY(rt_block_state, blocks, blocks)

typedef struct qcc_sequence rt_sequence;

struct rt_context {
    const rt_program *program;
    const rt_plan *plan; /* The program's plan. */
    rt_allocator allocator;
    int threads;
    int64_t cache_bytes; /* See rt_cache_bytes. */
    bool profile;
    rt_pool *pool;
    atomic_bool cancelled;

#define RT_ARRAY(type, name, table) type *name;
    RT_CONTEXT_ARRAYS(RT_ARRAY)
#undef RT_ARRAY
    uint64_t epoch; /* Goes up with each run, and whenever a size or an address changes. */

    rt_buffer workspace; /* Memory for the threads of one step. */
    rt_buffer transient; /* Memory for weights that only a run knows, or a routine's arguments. */
    rt_buffer spare;     /* Memory for the host's code. */
    /* Memory for the early and the late outputs. Two sets take turns, so that a run's outputs can
     * be the next run's inputs. */
    rt_buffer results[2][2];
    int result_set;
    /* Whether the last call from outside succeeded, so that `outputs` hold its results. */
    bool succeeded;
    uint64_t launches; /* The number of calls of rt_launch so far. */

    rt_sequence *const *sequences; /* In a decoder's run, one for each sample; else NULL. */

    rt_device_session *session; /* On a GPU, from the first run on. */
    double device_seconds;      /* The time that the last run's steps took on the GPU. */
};

/* Returns NULL if memory is short. */
rt_context *rt_context_new(rt_allocator allocator, const rt_program *program, rt_threads threads,
                           bool profile);
void rt_context_free(rt_context *context);

/* ---- A call from outside ---- */

/* Matches arrays to the plan's inputs, works out and checks every size that they decide, and
 * describes the outputs. The outputs have no data yet, and -1 for a size that is late. */
qcc_status rt_bind(rt_context *context, const qcc_array *arrays, size_t count, qcc_error *error);
/* rt_bind, for a run that writes some outputs to the caller's memory. */
qcc_status rt_bind_into(rt_context *context, const qcc_array *arrays, size_t count,
                        const qcc_buffer *buffers, size_t buffer_count, qcc_error *error);
/* Runs on the bound inputs. A run that fails changes no attribute. */
qcc_status rt_execute(rt_context *context, qcc_error *error);
/* Packs the weights that a run on the bound inputs would need. It calls no kernel, so the code may
 * be for any CPU. */
qcc_status rt_rehearse(rt_context *context, qcc_error *error);
/* Ends a call from outside, and returns its status. */
qcc_status rt_conclude(rt_context *context, qcc_status status);
/* An output of the last call; NULL if there is no such output, or if that call failed. */
const qcc_array *rt_output(const rt_context *context, size_t index);

/* ---- For the parts of a run ---- */

/* Works out a block's sizes, and checks its guards. */
qcc_status rt_bind_sizes(rt_context *context, const rt_basic_block *block, qcc_error *error);
/* Gives an output its shape, with its late sizes only if `has_ended`. */
void rt_describe_output(rt_context *context, int index, bool has_ended);
/* Fails if the caller gave memory for the output, but too little. */
qcc_status rt_check_room(const rt_context *context, int index, qcc_error *error);

qcc_status rt_check_cancelled(const atomic_bool *stop, qcc_error *error);
/* Reports that one of the plan's checks failed, and returns QCC_BAD_DATA. A fault with no message
 * gets the check's message. */
qcc_status rt_blame(const rt_plan *plan, int check, rt_fault fault, qcc_error *error);
/* The tensor that holds a buffer, or NULL if none does. */
rt_tensor *rt_tensor_in(const rt_context *context, int buffer);
/* A buffer's *home*: where the caller or an attribute has its elements. NULL for a buffer that only
 * the run needs. */
char *rt_home(const rt_context *context, int buffer);

static inline void rt_set_address(rt_context *context, int buffer, char *address)
{
    context->epoch += context->addresses[buffer] != address;
    context->addresses[buffer] = address;
}

static inline void rt_set_size(rt_context *context, rt_size size, int64_t value)
{
    context->epoch += context->sizes[size] != value;
    context->sizes[size] = value;
}

#endif
