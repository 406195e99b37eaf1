/* A program is a plan, and the things in this process for which its numbers stand. */
#ifndef QCC_RUNTIME_PROGRAM_H
#define QCC_RUNTIME_PROGRAM_H

#include "runtime/cache.h"
#include "runtime/device.h"
#include "runtime/slot.h"

typedef struct rt_routine_call rt_routine_call;

struct rt_job;
typedef qcc_status (*rt_drive_fn)(struct rt_job *job);

/* The code for one RT_HOST step. It may use the context's spare memory. */
typedef struct rt_host {
    const char *algorithm;
    qcc_status (*call)(const void *data, const rt_routine_call *call, rt_context *context,
                       qcc_error *error);
    const void *data;
} rt_host;

struct rt_program {
    rt_plan plan;
    const rt_code *functions;   /* The generated functions, by rt_function. */
    const rt_drive_fn *drivers; /* The drivers, by rt_driver. */
    rt_slot **slots;
    const rt_host *hosts;
    const rt_device *device;
    rt_device_program *loaded; /* The program's code and weights on a GPU. */
    rt_cache *cache;           /* The disk cache of packed weights; may be NULL. */
    /* By slot, a bit for each form in which steps may read its tensor; or 0 if anything reads the
     * elements themselves. May be NULL. */
    const unsigned *needed_forms;
};

#endif
