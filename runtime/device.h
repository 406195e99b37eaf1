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

/* The first check to fail in a run on a GPU fills this in. */
typedef struct rt_device_fault {
    int32_t check; /* Its index among the plan's checks, plus 1. */
    int64_t values[2];
} rt_device_fault;

/* A plan's code and weights on a GPU, which its contexts share. */
typedef struct rt_device_program rt_device_program;
/* What one context has there. */
typedef struct rt_device_session rt_device_session;

typedef struct rt_device {
    /* Gives the context's inputs, outputs, slots and stores their addresses; see rt_home. If this
     * succeeds, `end_run` follows, and is told how the run went. It brings the results home. */
    qcc_status (*begin_run)(rt_context *c, qcc_error *error);
    qcc_status (*end_run)(rt_context *c, qcc_status status, qcc_error *error);
    /* Give addresses to a block's scratch; and to a variable of at least `bytes`, whose first
     * `kept` stay as they are. Both use rt_set_address. */
    qcc_status (*place_scratch)(rt_context *c, int block, qcc_error *error);
    qcc_status (*grow)(rt_context *c, int buffer, size_t bytes, size_t kept, qcc_error *error);

    /* These two may only start their work, which is done in order. */
    qcc_status (*run_steps)(rt_context *c, rt_items steps, qcc_error *error);
    qcc_status (*copy)(rt_context *c, void *to, const void *from, size_t bytes, qcc_error *error);
    /* Copies to or from the host's memory, and waits. */
    qcc_status (*exchange)(rt_context *c, void *to, const void *from, size_t bytes,
                           qcc_error *error);

    /* The CPU has none of these. The last two allow NULL. */
    qcc_status (*load)(rt_program *program, rt_allocator allocator, qcc_error *error);
    void (*end_session)(rt_device_session *session);
    void (*unload)(rt_device_program *program);
} rt_device;

extern const rt_device rt_cpu_device;

#endif
