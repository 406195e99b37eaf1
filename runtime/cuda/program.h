/* A plan's kernels and weights on an NVIDIA GPU. They live in the GPU's primary context, which the
 * rest of the process shares, so that its memory can be inputs and outputs. */
#ifndef QCC_RUNTIME_CUDA_PROGRAM_H
#define QCC_RUNTIME_CUDA_PROGRAM_H

#include "runtime/cuda/driver.h"
#include "runtime/program.h"

#include <pthread.h>

/* The GPU's copy of a constant or an attribute. */
typedef struct rt_cuda_upload {
    rt_tensor *tensor; /* A reference, so that no other tensor can take its address. */
    char *data;
} rt_cuda_upload;

struct rt_device_program {
    rt_cuda cuda;
    void *context, *module;
    void **functions; /* The driver's handle of each kernel. */

    pthread_mutex_t lock; /* Guards the uploads. */
    int upload_count;
    rt_cuda_upload uploads[]; /* By slot, and then by rt_part. */
};

qcc_status rt_cuda_load(rt_program *owner, rt_allocator allocator, qcc_error *error);
void rt_cuda_unload(rt_device_program *program);

/* Every call of the driver stands between entering and leaving. Leaving puts the thread's own CUDA
 * context back. */
qcc_status rt_cuda_enter(const rt_device_program *program, qcc_error *error);
void rt_cuda_leave(const rt_device_program *program);

/* Frees `*data`, which may be NULL, and puts `bytes` of the GPU's memory in its place. */
qcc_status rt_cuda_replace(const rt_cuda *cuda, char **data, size_t bytes, qcc_error *error);
/* Makes `upload` a copy of the tensor, unless it is one already. The caller holds the lock. */
qcc_status rt_cuda_update(const rt_cuda *cuda, rt_cuda_upload *upload, rt_tensor *tensor,
                          void *stream, qcc_error *error);
/* Frees `count` uploads. `is_entered` says whether the driver can be called. */
void rt_cuda_free_uploads(const rt_cuda *cuda, rt_cuda_upload *uploads, int count, bool is_entered);
/* The number of the GPU whose memory holds the address, or -1 for the host's. */
int rt_cuda_owner(const rt_cuda *cuda, const void *address);

#endif
