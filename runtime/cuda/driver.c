#include "runtime/cuda/driver.h"

#include <dlfcn.h>

enum {
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_ILLEGAL_ADDRESS = 700, /* The first of the errors that mean a kernel faulted. */
    CUDA_ERROR_LAUNCH_FAILED = 719,   /* The last of the errors that mean a kernel faulted. */
};

qcc_status rt_cuda_check(const rt_cuda *cuda, int result, const char *action, qcc_error *error)
{
    if (!result)
        return QCC_OK;
    const char *cause = NULL;
    cuda->describe_error(result, &cause);
    rt_report(error, NULL, "the GPU cannot %s: %s (CUDA error %d)", action,
              cause ? cause : "unknown cause", result);
    if (result >= CUDA_ERROR_ILLEGAL_ADDRESS && result <= CUDA_ERROR_LAUNCH_FAILED)
        return QCC_INTERNAL_ERROR;
    return result == CUDA_ERROR_OUT_OF_MEMORY ? QCC_NO_MEMORY : QCC_UNSUPPORTED;
}

/* The library stays open: once it has started its threads, it cannot be unloaded. */
static qcc_status find_functions(rt_cuda *cuda, qcc_error *error)
{
#define RT_CUDA_ROW(field, name, ...) {#name, (void **)&cuda->field},
    const struct {
        const char *name;
        void **place;
    } functions[] = {RT_CUDA_FUNCTIONS(RT_CUDA_ROW)};
#undef RT_CUDA_ROW
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return rt_fail(error, QCC_UNSUPPORTED, NULL, "the device 'cuda' needs NVIDIA's driver: %s",
                       dlerror());
    for (int i = 0; i < RT_COUNT(functions); i++)
        if (!(*functions[i].place = dlsym(library, functions[i].name)))
            return rt_fail(error, QCC_UNSUPPORTED, NULL,
                           "expected NVIDIA's driver for CUDA 12 or newer, but this one lacks %s",
                           functions[i].name);
    return QCC_OK;
}

qcc_status rt_cuda_open(int ordinal, rt_cuda *out, qcc_error *error)
{
    const char *const action = "be opened";
    int count, major, minor;
    *out = (rt_cuda){.ordinal = ordinal};
    RT_TRY(find_functions(out, error));
    RT_CUDA_TRY(out, init(0), action, error);
    RT_CUDA_TRY(out, get_version(&out->version), action, error);
    RT_CUDA_TRY(out, count_devices(&count), action, error);
    if (ordinal >= count)
        return rt_fail(error, QCC_UNSUPPORTED, NULL,
                       "there is no device 'cuda:%d'; this process sees %d GPU%s", ordinal, count,
                       count == 1 ? "" : "s");
    RT_CUDA_TRY(out, get_device(&out->device, ordinal), action, error);
    RT_CUDA_TRY(out,
                get_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, out->device),
                action, error);
    RT_CUDA_TRY(out,
                get_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, out->device),
                action, error);
    out->capability = 10 * major + minor;
    return QCC_OK;
}
