#include "tests/gpu/emulator/device.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { DRIVER_VERSION = 12040 }; /* CUDA 12.4 */

/* Few, so that small problems already need several waves of blocks. */
enum { MULTIPROCESSORS = 8 };

struct cu_context {
    int references;
};

emu_counters emu_counts;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool initialized;
static cu_context primary_context;
static _Thread_local int pushed_contexts;

int emu_capability(void)
{
    const char *setting = getenv("QCC_EMULATED_GPU");
    return setting ? (int)strtol(setting, NULL, 10) : 90;
}

int emu_shared_limit(void)
{
    switch (emu_capability()) {
    case 80:
    case 87: return 163 * 1024;
    case 90:
    case 100: return 227 * 1024;
    default: return 99 * 1024;
    }
}

void emu_lock(void)
{
    pthread_mutex_lock(&lock);
}

cu_result emu_unlock(cu_result result)
{
    pthread_mutex_unlock(&lock);
    return result;
}

bool emu_lock_if_context_is_current(void)
{
    emu_lock();
    if (pushed_contexts > 0 && primary_context.references > 0)
        return true;
    emu_unlock(CU_INVALID_CONTEXT);
    return false;
}

emu_counters emu_read_counters(void)
{
    emu_lock();
    emu_counters counters = emu_counts;
    counters.live_handles += primary_context.references;
    emu_unlock(CU_SUCCESS);
    return counters;
}

cu_result cuInit(unsigned flags)
{
    initialized = emu_capability() > 0;
    return initialized ? CU_SUCCESS : CU_NO_DEVICE;
}

cu_result cuDriverGetVersion(int *version)
{
    *version = DRIVER_VERSION;
    return CU_SUCCESS;
}

static const char *describe(cu_result result)
{
    switch (result) {
    case CU_SUCCESS: return "no error";
    case CU_INVALID_VALUE: return "invalid argument";
    case CU_OUT_OF_MEMORY: return "out of memory";
    case CU_NOT_INITIALIZED: return "initialization error";
    case CU_NO_DEVICE: return "no CUDA-capable device is detected";
    case CU_INVALID_DEVICE: return "invalid device ordinal";
    case CU_INVALID_CONTEXT: return "invalid device context";
    case CU_INVALID_PTX: return "a PTX JIT compilation failed";
    case CU_INVALID_HANDLE: return "invalid resource handle";
    case CU_ILLEGAL_STATE: return "the operation cannot be performed in the present state";
    case CU_NOT_FOUND: return "named symbol not found";
    case CU_ILLEGAL_ADDRESS: return "an illegal memory access was encountered";
    case CU_CAPTURE_UNSUPPORTED: return "operation not permitted when stream is capturing";
    }
    return NULL;
}

cu_result cuGetErrorString(cu_result result, const char **text)
{
    *text = describe(result);
    return *text ? CU_SUCCESS : CU_INVALID_VALUE;
}

static cu_result check_device(int device)
{
    return !initialized ? CU_NOT_INITIALIZED : device != 0 ? CU_INVALID_DEVICE : CU_SUCCESS;
}

cu_result cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return check_device(ordinal);
}

cu_result cuDeviceGetCount(int *count)
{
    *count = initialized ? 1 : 0;
    return check_device(0);
}

cu_result cuDeviceGetAttribute(int *value, int attribute, int device)
{
    switch (attribute) {
    case CU_DEVICE_MULTIPROCESSORS: *value = MULTIPROCESSORS; break;
    case CU_DEVICE_CAPABILITY_MAJOR: *value = emu_capability() / 10; break;
    case CU_DEVICE_CAPABILITY_MINOR: *value = emu_capability() % 10; break;
    case CU_DEVICE_MAX_SHARED_BYTES: *value = emu_shared_limit(); break;
    default: return CU_INVALID_VALUE;
    }
    return check_device(device);
}

static cu_result add_references(int device, int change)
{
    cu_result result = check_device(device);
    if (result)
        return result;
    emu_lock();
    if (primary_context.references + change < 0)
        return emu_unlock(CU_INVALID_CONTEXT);
    primary_context.references += change;
    return emu_unlock(CU_SUCCESS);
}

cu_result cuDevicePrimaryCtxRetain(cu_context **context, int device)
{
    *context = &primary_context;
    return add_references(device, 1);
}

cu_result cuDevicePrimaryCtxRelease_v2(int device)
{
    return add_references(device, -1);
}

cu_result cuCtxPushCurrent_v2(cu_context *context)
{
    if (context != &primary_context)
        return CU_INVALID_CONTEXT;
    pushed_contexts++;
    return CU_SUCCESS;
}

cu_result cuCtxPopCurrent_v2(cu_context **context)
{
    if (pushed_contexts == 0)
        return CU_INVALID_CONTEXT;
    pushed_contexts--;
    if (context)
        *context = &primary_context;
    return CU_SUCCESS;
}
