/* A device is where a plan's buffers lie and its steps run: the CPU, or a GPU (runtime/cuda/).
 * Sizes, guards and control are the host's work on either. */
#ifndef QCC_RUNTIME_DEVICE_H
#define QCC_RUNTIME_DEVICE_H

#include "runtime/error.h"
#include "runtime/plan.h"

typedef struct rt_program rt_program;
typedef struct rt_context rt_context;

/* A GPU's kernels count elements in 32 bits, with room to round up to a tile. */
enum { RT_MOST_DEVICE_ELEMENTS = 2047 << 20, RT_MOST_KERNEL_WORDS = 500 };

/* The record that the first check to fail in a run on a GPU fills in. */
typedef struct rt_device_fault {
    int32_t check; /* The check's index in the plan, plus 1. */
    int64_t values[2];
} rt_device_fault;

/* A plan's code and weights on a GPU, which its contexts share. */
typedef struct rt_device_program rt_device_program;
/* One context's streams and buffers on a GPU. */
typedef struct rt_device_session rt_device_session;

typedef struct rt_device {
    /* `begin_run` gives addresses to the context's inputs, outputs, slots and stores; see rt_home.
     * If it succeeds, `end_run` follows: that is told how the run went, and brings the results
     * home. */
    qcc_status (*begin_run)(rt_context *c, qcc_error *error);
    qcc_status (*end_run)(rt_context *c, qcc_status status, qcc_error *error);
    /* `place_scratch` gives addresses to a block's scratch. `grow` gives a variable at least
     * `bytes`, and keeps its first `kept`. Both use rt_set_address. */
    qcc_status (*place_scratch)(rt_context *c, int block, qcc_error *error);
    qcc_status (*grow)(rt_context *c, int buffer, size_t bytes, size_t kept, qcc_error *error);

    /* `run_steps` and `copy` may return before their work is done, but the work is done in
     * order. */
    qcc_status (*run_steps)(rt_context *c, rt_items steps, qcc_error *error);
    qcc_status (*copy)(rt_context *c, void *to, const void *from, size_t bytes, qcc_error *error);
    /* Copies to or from the host's memory, and waits. */
    qcc_status (*exchange)(rt_context *c, void *to, const void *from, size_t bytes,
                           qcc_error *error);

    /* The CPU has none of these functions. `end_session` and `unload` allow NULL. */
    qcc_status (*load)(rt_program *program, rt_allocator allocator, qcc_error *error);
    void (*end_session)(rt_device_session *session);
    void (*unload)(rt_device_program *program);
} rt_device;

extern const rt_device rt_cpu_device;

#endif
