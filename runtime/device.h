/* A device runs a plan's kernels in memory of its own. runtime/cuda/ is the one that exists.
 *
 * It shares the plan's sizes, guards and buffers with the CPU, but none of its drivers: a step is a
 * few launches of whole kernels, whose arguments are the plan's words. */
#ifndef QCC_RUNTIME_DEVICE_H
#define QCC_RUNTIME_DEVICE_H

#include "runtime/error.h"
#include "runtime/memory.h"

struct rt_plan;
struct rt_context;

/* Kernels count elements in 32 bits, with room to round up to a tile. */
enum { RT_MOST_DEVICE_ELEMENTS = 2047 << 20, RT_MOST_KERNEL_WORDS = 500 };

typedef struct rt_device_kernel {
    const char *name;      /* In the plan's code. */
    const char *algorithm; /* For a profile. */
    int threads, shared_bytes;
} rt_device_kernel;

/* A step has a launch for each kernel that suits some sizes. In any one run, all but the best of
 * those have no blocks, and are skipped. */
typedef struct rt_launch_rule {
    int kernel;
    int blocks; /* An rt_size. */
    int first_word, word_count;
} rt_launch_rule;

/* The first check to fail in a run fills this in. */
typedef struct rt_device_fault {
    int32_t check; /* Its index among the plan's checks, plus 1. */
    int64_t values[2];
} rt_device_fault;

/* A plan's code and weights on a device, which its contexts share. */
typedef struct rt_device_program rt_device_program;
/* What one context has there. */
typedef struct rt_device_session rt_device_session;

typedef struct rt_device {
    qcc_status (*load)(const struct rt_plan *plan, rt_allocator allocator, rt_device_program **out,
                       qcc_error *error);
    /* Runs the steps and waits for them. The context's buffers say where each input, output and
     * attribute lies, in the host's memory or the device's. */
    qcc_status (*run)(struct rt_context *context, qcc_error *error);
    /* Whether the address is in the memory of this device or another like it. */
    bool (*holds)(const rt_device_program *program, const void *address);
    /* Both allow NULL. */
    void (*end_session)(rt_device_session *session);
    void (*unload)(rt_device_program *program);
} rt_device;

#endif
