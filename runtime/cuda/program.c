#include "runtime/cuda/program.h"

#include <string.h>

qcc_status rt_cuda_enter(const rt_device_program *program, qcc_error *error)
{
    RT_CUDA_TRY(&program->cuda, push_context(program->context), "be used", error);
    return QCC_OK;
}

void rt_cuda_leave(const rt_device_program *program)
{
    void *popped;
    program->cuda.pop_context(&popped);
}

/* ---- Memory ---- */

qcc_status rt_cuda_replace(const rt_cuda *cuda, char **data, size_t bytes, qcc_error *error)
{
    if (*data)
        cuda->release(*data);
    char *fresh = NULL;
    qcc_status status = rt_cuda_check(cuda, cuda->allocate(&fresh, bytes ? bytes : 1),
                                      "hold the model's tensors", error);
    *data = status == QCC_OK ? fresh : NULL;
    if (status == QCC_NO_MEMORY)
        rt_append(error, "; the next one takes %zu bytes", bytes);
    return status;
}

qcc_status rt_cuda_update(const rt_cuda *cuda, rt_cuda_upload *upload, rt_tensor *tensor,
                          void *stream, qcc_error *error)
{
    if (upload->tensor == tensor)
        return QCC_OK;
    size_t bytes = rt_tensor_bytes(tensor);
    bool fits = upload->tensor && rt_tensor_bytes(upload->tensor) == bytes;
    rt_tensor_assign(&upload->tensor, NULL);
    if (!fits)
        RT_TRY(rt_cuda_replace(cuda, &upload->data, bytes, error));
    RT_CUDA_TRY(cuda, copy(upload->data, tensor->data, bytes, stream), "take a weight", error);
    RT_CUDA_TRY(cuda, wait(stream), "take a weight", error); /* Other streams will read the copy. */
    rt_tensor_assign(&upload->tensor, tensor);
    return QCC_OK;
}

void rt_cuda_free_uploads(const rt_cuda *cuda, rt_cuda_upload *uploads, int count, bool is_entered)
{
    for (int i = 0; uploads && i < count; i++) {
        if (is_entered && uploads[i].data)
            cuda->release(uploads[i].data);
        rt_tensor_release(uploads[i].tensor);
    }
}

int rt_cuda_owner(const rt_cuda *cuda, const void *address)
{
    static const int asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    int type = 0, ordinal = 0;
    cuda->describe_pointer(RT_COUNT(asked), asked, (void *[]){&type, &ordinal}, address);
    return type == CU_MEMORYTYPE_DEVICE ? ordinal : -1;
}

/* ---- Code ---- */

/* The driver compiles the PTX, and keeps the result in a cache of its own. */
static qcc_status compile(rt_device_program *program, const char *code, qcc_error *error)
{
    static const int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    const rt_cuda *cuda = &program->cuda;
    char log[1024] = "";
    rt_word values[] = {{.p = log}, {.n = sizeof log}};
    void *module;
    int result = cuda->load_module(&module, code, RT_COUNT(options), options, (void **)values);
    qcc_status status = rt_cuda_check(cuda, result, "load the model's kernels", error);
    if (status == QCC_OK)
        program->module = module;
    else if (*log)
        rt_append(error, "\n%.*s", (int)strcspn(log, "\n"), log);
    return status;
}

static qcc_status load_kernels(rt_device_program *program, const rt_plan *plan, qcc_error *error)
{
    const rt_cuda *cuda = &program->cuda;
    RT_TRY(compile(program, rt_string(plan, plan->head.gpu.code), error));
    for (int i = 0; i < plan->kernels.count; i++) {
        const rt_device_kernel *kernel = &plan->kernels.items[i];
        RT_CUDA_TRY(
            cuda,
            get_function(&program->functions[i], program->module, rt_string(plan, kernel->name)),
            "find a kernel", error);
        RT_CUDA_TRY(cuda,
                    configure_function(program->functions[i],
                                       CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                       kernel->shared_bytes),
                    "give a kernel its shared memory", error);
    }
    return QCC_OK;
}

static qcc_status load(rt_device_program *program, const rt_plan *plan, qcc_error *error)
{
    const rt_device_needs *needs = &plan->head.gpu;
    rt_cuda *cuda = &program->cuda;
    RT_TRY(rt_cuda_open(needs->ordinal, cuda, error));
    if (cuda->capability < needs->least_capability || cuda->capability > needs->most_capability)
        return rt_fail(error, QCC_UNSUPPORTED, NULL,
                       "this GPU is an sm_%d, and cannot run code for %s", cuda->capability,
                       rt_string(plan, needs->level));
    void *context;
    RT_CUDA_TRY(cuda, retain_context(&context, cuda->device), "be opened", error);
    program->context = context;
    RT_TRY(rt_cuda_enter(program, error));
    qcc_status status = load_kernels(program, plan, error);
    rt_cuda_leave(program);
    return status;
}

qcc_status rt_cuda_load(rt_program *owner, rt_allocator allocator, qcc_error *error)
{
    const rt_plan *plan = &owner->plan;
    int uploads = plan->slots.count * RT_PART_COUNT;
    rt_device_program *program =
        rt_alloc_zeroed(allocator, sizeof *program + (size_t)uploads * sizeof(rt_cuda_upload));
    if (!program)
        return rt_no_memory(error);
    pthread_mutex_init(&program->lock, NULL);
    program->upload_count = uploads;
    program->functions = (void **)rt_alloc(allocator, (size_t)plan->kernels.count * sizeof(void *));
    qcc_status status = program->functions ? load(program, plan, error) : rt_no_memory(error);
    if (status == QCC_OK)
        owner->loaded = program;
    else
        rt_cuda_unload(program);
    return status;
}

void rt_cuda_unload(rt_device_program *program)
{
    if (!program)
        return;
    const rt_cuda *cuda = &program->cuda;
    bool is_entered = program->module && rt_cuda_enter(program, NULL) == QCC_OK;
    rt_cuda_free_uploads(cuda, program->uploads, program->upload_count, is_entered);
    if (is_entered) {
        cuda->unload_module(program->module);
        rt_cuda_leave(program);
    }
    if (program->context)
        cuda->release_context(cuda->device);
    pthread_mutex_destroy(&program->lock);
    rt_free((void *)program->functions);
    rt_free(program);
}
