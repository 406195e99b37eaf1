/* What one context has on an NVIDIA GPU: a stream, its buffers, and recordings of earlier runs. */
#ifndef QCC_RUNTIME_CUDA_SESSION_H
#define QCC_RUNTIME_CUDA_SESSION_H

#include "runtime/context.h"
#include "runtime/cuda/program.h"

/* A host's allocator tends to hand out the same few addresses in turn. */
enum { RT_CUDA_RECORDINGS = 16 };

/* A CUDA graph replays many launches for the price of one, but with the arguments that it was
 * captured with. So a recording serves the runs that have its sizes and addresses. */
typedef struct rt_cuda_recording {
    int64_t *sizes;
    char **addresses;
    void **graphs;     /* By the first step of each stretch between routines; NULL until needed. */
    uint64_t last_run; /* That it served; 0 if it is empty. */
} rt_cuda_recording;

struct rt_device_session {
    rt_context *context;
    rt_device_program *program;
    const rt_cuda *cuda;
    /* The first waits for the process's default stream, where inputs are usually made. Capturing on
     * such a stream would make other threads' work fail, so the second is for that. */
    void *stream, *capturing;

    rt_buffer *owned;        /* By buffer. */
    rt_cuda_upload *uploads; /* Like the program's, for the context's private state. */

    rt_device_fault *fault; /* Pinned: a copy of the GPU's record. */
    bool fault_is_clear;    /* Whether that record is known to hold zeros. */
    void *started, *ended;  /* Events around a run's steps. */
    void **events;          /* For a profile: one before each step, and one after the last. */
    rt_cuda_recording recordings[RT_CUDA_RECORDINGS];
    uint64_t runs;
};

/* Gives the context its session. */
qcc_status rt_cuda_begin_session(rt_context *context, qcc_error *error);
void rt_cuda_end_session(rt_device_session *session);

/* Finds or makes the recording for the present sizes and addresses, and says whether it is old.
 * NULL if memory is short. */
rt_cuda_recording *rt_cuda_recall(rt_device_session *session, bool *is_repeat);

/* Gives an address to each buffer that has a home, and starts to copy what the run reads there. */
qcc_status rt_cuda_place_buffers(rt_device_session *session, qcc_error *error);
/* For rt_device. */
qcc_status rt_cuda_place_scratch(rt_context *context, int block, qcc_error *error);
qcc_status rt_cuda_grow(rt_context *context, int buffer, size_t bytes, size_t kept,
                        qcc_error *error);
qcc_status rt_cuda_copy(rt_context *context, void *to, const void *from, size_t bytes,
                        qcc_error *error);
qcc_status rt_cuda_exchange(rt_context *context, void *to, const void *from, size_t bytes,
                            qcc_error *error);
/* Starts to copy what the run wrote for the host. */
qcc_status rt_cuda_fetch_results(rt_device_session *session, qcc_error *error);
/* Waits for all that was started, and fails if a kernel or one of its checks did. */
qcc_status rt_cuda_finish(rt_device_session *session, qcc_error *error);

#endif
