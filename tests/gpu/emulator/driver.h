/* The part of the CUDA driver's interface that is emulated, with the layouts and values of cuda.h.
 */
#ifndef TESTS_GPU_EMULATOR_DRIVER_H
#define TESTS_GPU_EMULATOR_DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef enum {
    CU_SUCCESS = 0,
    CU_INVALID_VALUE = 1,
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_INITIALIZED = 3,
    CU_NO_DEVICE = 100,
    CU_INVALID_DEVICE = 101,
    CU_INVALID_CONTEXT = 201,
    CU_INVALID_PTX = 218,
    CU_INVALID_HANDLE = 400,
    CU_ILLEGAL_STATE = 401,
    CU_NOT_FOUND = 500,
    CU_ILLEGAL_ADDRESS = 700,
    CU_CAPTURE_UNSUPPORTED = 900,
} cu_result;

enum {
    CU_DEVICE_MULTIPROCESSORS = 16,
    CU_DEVICE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_CAPABILITY_MINOR = 76,
    CU_DEVICE_MAX_SHARED_BYTES = 97,
};
enum { CU_JIT_ERROR_LOG = 5, CU_JIT_ERROR_LOG_SIZE = 6 };
enum { CU_FUNCTION_MAX_SHARED_BYTES = 8, CU_FUNCTION_SHARED_CARVEOUT = 9 };
enum { CU_POINTER_MEMORY_TYPE = 2, CU_POINTER_DEVICE_ORDINAL = 9 };
enum { CU_MEMORY_HOST = 1, CU_MEMORY_DEVICE = 2 };
enum { CU_LAUNCH_PROGRAMMATIC_SERIALIZATION = 6 };
enum { CU_EVENT_RECORD_EXTERNAL = 1 };

typedef uint64_t cu_address;
typedef struct cu_context cu_context;
typedef struct cu_module cu_module;
typedef struct cu_function cu_function;
typedef struct cu_stream cu_stream;
typedef struct cu_event cu_event;
typedef struct cu_graph cu_graph;

typedef struct {
    int id;
    union {
        int flag;
        uint64_t padding[8];
    } value;
} cu_launch_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    cu_stream *stream;
    cu_launch_attribute *attributes;
    unsigned attribute_count;
} cu_launch_config;

#pragma GCC visibility push(default)

cu_result cuInit(unsigned flags);
cu_result cuDriverGetVersion(int *version);
cu_result cuGetErrorString(cu_result result, const char **text);
cu_result cuDeviceGet(int *device, int ordinal);
cu_result cuDeviceGetCount(int *count);
cu_result cuDeviceGetAttribute(int *value, int attribute, int device);
cu_result cuDevicePrimaryCtxRetain(cu_context **context, int device);
cu_result cuDevicePrimaryCtxRelease_v2(int device);
cu_result cuCtxPushCurrent_v2(cu_context *context);
cu_result cuCtxPopCurrent_v2(cu_context **context);

cu_result cuModuleLoadDataEx(cu_module **module, const void *ptx, unsigned option_count,
                             const int *options, void **values);
cu_result cuModuleUnload(cu_module *module);
cu_result cuModuleGetFunction(cu_function **function, cu_module *module, const char *name);
cu_result cuFuncSetAttribute(cu_function *function, int attribute, int value);

cu_result cuMemAlloc_v2(cu_address *address, size_t size);
cu_result cuMemFree_v2(cu_address address);
cu_result cuMemAllocHost_v2(void **data, size_t size);
cu_result cuMemFreeHost(void *data);
cu_result cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                                 cu_address address);

cu_result cuStreamCreate(cu_stream **stream, unsigned flags);
cu_result cuStreamDestroy_v2(cu_stream *stream);
cu_result cuStreamSynchronize(cu_stream *stream);
cu_result cuMemcpyAsync(cu_address to, cu_address from, size_t size, cu_stream *stream);
cu_result cuMemsetD8Async(cu_address to, unsigned char byte, size_t size, cu_stream *stream);
cu_result cuLaunchKernelEx(const cu_launch_config *config, cu_function *function, void **parameters,
                           void **extra);

cu_result cuStreamBeginCapture_v2(cu_stream *stream, int mode);
cu_result cuStreamEndCapture(cu_stream *stream, cu_graph **graph);
cu_result cuGraphInstantiateWithFlags(cu_graph **executable, cu_graph *graph,
                                      unsigned long long flags);
cu_result cuGraphLaunch(cu_graph *executable, cu_stream *stream);
cu_result cuGraphDestroy(cu_graph *graph);
cu_result cuGraphExecDestroy(cu_graph *executable);

cu_result cuEventCreate(cu_event **event, unsigned flags);
cu_result cuEventDestroy_v2(cu_event *event);
cu_result cuEventRecordWithFlags(cu_event *event, cu_stream *stream, unsigned flags);
cu_result cuEventElapsedTime(float *milliseconds, cu_event *start, cu_event *end);

#pragma GCC visibility pop

#endif
