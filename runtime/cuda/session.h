/* What one context has on an NVIDIA GPU: a stream, its buffers, and recordings of earlier runs. */
#ifndef QCC_RUNTIME_CUDA_SESSION_H
#define QCC_RUNTIME_CUDA_SESSION_H

#include "runtime/context.h"
#include "runtime/cuda/program.h"

/* How many recordings a session keeps. A host's allocator tends to hand out the same few addresses
 * in turn. */
enum { RT_CUDA_RECORDINGS = 16 };

/* A CUDA graph replays many launches for the price of one, but with the arguments that it was
 * captured with. So a recording serves the runs that have its sizes and addresses. */
typedef struct rt_cuda_recording {
    int64_t *sizes;
    char **addresses;
    void **graphs;     /* By the first step of each stretch between routines; NULL until needed. */
    uint64_t last_run; /* The last run that the recording served; 0 if it is empty. */
} rt_cuda_recording;

struct rt_device_session {
    rt_context *context;
    rt_device_program *program;
    const rt_cuda *cuda;
    /* `stream` waits for the process's default stream, where inputs are usually made. Capturing on
     * such a stream would make other threads' work fail, so graphs are captured on `capturing`. */
    void *stream, *capturing;

    rt_buffer *owned;        /* The session's memory on the GPU, by buffer. */
    rt_cuda_upload *uploads; /* Copies of the context's private state, by slot and rt_part. */

    rt_device_fault *fault; /* A copy of the GPU's fault record, in pinned memory. */
    bool fault_is_clear;    /* Whether the GPU's fault record is known to hold zeros. */
    void *started, *ended;  /* Events around a run's steps. */
    void **events;          /* For a profile: one before each step, and one after the last. */
    rt_cuda_recording recordings[RT_CUDA_RECORDINGS];
    uint64_t runs;
};

/* Gives the context its session. */
qcc_status rt_cuda_begin_session(rt_context *context, qcc_error *error);
void rt_cuda_end_session(rt_device_session *session);

/* Finds or makes the recording for the present sizes and addresses, and says whether it existed.
 * Returns NULL if memory is short. */
rt_cuda_recording *rt_cuda_recall(rt_device_session *session, bool *is_repeat);

/* Gives a GPU address to each buffer that has a home (see rt_home), and starts to copy the run's
 * inputs to the GPU. */
qcc_status rt_cuda_place_buffers(rt_device_session *session, qcc_error *error);
/* Functions of rt_device; runtime/device.h describes them. */
qcc_status rt_cuda_place_scratch(rt_context *context, int block, qcc_error *error);
qcc_status rt_cuda_grow(rt_context *context, int buffer, size_t bytes, size_t kept,
                        qcc_error *error);
qcc_status rt_cuda_copy(rt_context *context, void *to, const void *from, size_t bytes,
                        qcc_error *error);
qcc_status rt_cuda_exchange(rt_context *context, void *to, const void *from, size_t bytes,
                            qcc_error *error);
/* Starts to copy the run's outputs and stores to the host. */
qcc_status rt_cuda_fetch_results(rt_device_session *session, qcc_error *error);
/* Waits for all that was started, and fails if a kernel or one of its checks did. */
qcc_status rt_cuda_finish(rt_device_session *session, qcc_error *error);

#endif
