/* NVIDIA's driver, opened at run time, so that qcc builds and runs without any part of CUDA. The
 * names in capitals are those of its cuda.h. */
#ifndef QCC_RUNTIME_CUDA_DRIVER_H
#define QCC_RUNTIME_CUDA_DRIVER_H

#include "runtime/error.h"

#include <stdbool.h>

enum {
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CU_EVENT_RECORD_EXTERNAL = 1,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_JIT_ERROR_LOG_BUFFER = 5,
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CU_STREAM_CAPTURE_MODE_RELAXED = 2,
    CU_STREAM_DEFAULT = 0,
    CU_STREAM_NON_BLOCKING = 1,
};

/* The driver's CUlaunchAttribute. */
typedef struct rt_cuda_attribute {
    int id;
    union {
        int flag;
        int64_t padding[8];
    } value;
} rt_cuda_attribute;

/* The driver's CUlaunchConfig. */
typedef struct rt_cuda_launch {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    const rt_cuda_attribute *attributes;
    unsigned attribute_count;
} rt_cuda_launch;

/* The driver's functions: each row is a field of rt_cuda, the driver's name, and the parameters.
 * All return 0 or an error. Handles and addresses on the GPU are pointers. */
#define RT_CUDA_FUNCTIONS(X)                                                                  \
    X(init, cuInit, unsigned)                                                                 \
    X(get_version, cuDriverGetVersion, int *)                                                 \
    X(describe_error, cuGetErrorString, int, const char **)                                   \
    X(count_devices, cuDeviceGetCount, int *)                                                 \
    X(get_device, cuDeviceGet, int *, int)                                                    \
    X(get_attribute, cuDeviceGetAttribute, int *, int, int)                                   \
    X(retain_context, cuDevicePrimaryCtxRetain, void **, int)                                 \
    X(release_context, cuDevicePrimaryCtxRelease_v2, int)                                     \
    X(push_context, cuCtxPushCurrent_v2, void *)                                              \
    X(pop_context, cuCtxPopCurrent_v2, void **)                                               \
    X(load_module, cuModuleLoadDataEx, void **, const void *, unsigned, const int *, void **) \
    X(unload_module, cuModuleUnload, void *)                                                  \
    X(get_function, cuModuleGetFunction, void **, void *, const char *)                       \
    X(configure_function, cuFuncSetAttribute, void *, int, int)                               \
    X(allocate, cuMemAlloc_v2, char **, size_t)                                               \
    X(release, cuMemFree_v2, void *)                                                          \
    X(allocate_pinned, cuMemAllocHost_v2, void **, size_t)                                    \
    X(release_pinned, cuMemFreeHost, void *)                                                  \
    X(copy, cuMemcpyAsync, void *, const void *, size_t, void *)                              \
    X(fill, cuMemsetD8Async, void *, unsigned char, size_t, void *)                           \
    X(describe_pointer, cuPointerGetAttributes, unsigned, const int *, void **, const void *) \
    X(new_stream, cuStreamCreate, void **, unsigned)                                          \
    X(free_stream, cuStreamDestroy_v2, void *)                                                \
    X(wait, cuStreamSynchronize, void *)                                                      \
    X(launch, cuLaunchKernelEx, const rt_cuda_launch *, void *, void **, void **)             \
    X(begin_capture, cuStreamBeginCapture_v2, void *, int)                                    \
    X(end_capture, cuStreamEndCapture, void *, void **)                                       \
    X(free_capture, cuGraphDestroy, void *)                                                   \
    X(new_graph, cuGraphInstantiateWithFlags, void **, void *, unsigned long long)            \
    X(replay, cuGraphLaunch, void *, void *)                                                  \
    X(free_graph, cuGraphExecDestroy, void *)                                                 \
    X(new_event, cuEventCreate, void **, unsigned)                                            \
    X(free_event, cuEventDestroy_v2, void *)                                                  \
    X(record_event, cuEventRecordWithFlags, void *, void *, unsigned)                         \
    X(time_between, cuEventElapsedTime, float *, void *, void *)

/* The driver, and one of its GPUs. */
typedef struct rt_cuda {
#define RT_CUDA_FIELD(field, name, ...) int (*field)(__VA_ARGS__);
    RT_CUDA_FUNCTIONS(RT_CUDA_FIELD)
#undef RT_CUDA_FIELD
    int version; /* The driver's version: 12040 is CUDA 12.4. */
    int ordinal, device;
    int capability; /* The GPU's compute capability: 90 is an H100. */
} rt_cuda;

/* Opens the driver and a GPU, or fails with QCC_UNSUPPORTED. Nothing needs closing. */
qcc_status rt_cuda_open(int ordinal, rt_cuda *out, qcc_error *error);

/* Turns the driver's result into a status. `action` completes "the GPU cannot ...". */
qcc_status rt_cuda_check(const rt_cuda *cuda, int result, const char *action, qcc_error *error);

/* Calls one of the driver's functions, and returns from the caller if that fails. */
#define RT_CUDA_TRY(cuda, call, action, error) \
    RT_TRY(rt_cuda_check(cuda, (cuda)->call, action, error))

#endif
