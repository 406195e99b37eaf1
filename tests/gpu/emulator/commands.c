#include "tests/gpu/emulator/commands.h"

#include "tests/gpu/emulator/device.h"
#include "tests/gpu/emulator/handles.h"
#include "tests/gpu/emulator/memory.h"
#include "tests/gpu/emulator/modules.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

enum { MAX_GRID_Y = 65535 };

struct cu_event {
    double milliseconds; /* 0 until it is recorded */
};

static bool faulted, next_kernel_faults;

void emu_fault_next_kernel(void)
{
    emu_lock();
    next_kernel_faults = true;
    emu_unlock(CU_SUCCESS);
}

bool emu_take_fault(void)
{
    bool fault = faulted;
    faulted = false;
    return fault;
}

static cu_result run_kernel(const emu_command *command)
{
    if (!emu_is_live(EMU_FUNCTION, command->function))
        return CU_INVALID_HANDLE;
    emu_launch launch = command->launch;
    launch.parameters = command->parameters;
    emu_counts.kernel_launches++;
    faulted = faulted || next_kernel_faults || !emu_run_kernel(&launch);
    next_kernel_faults = false;
    return CU_SUCCESS;
}

static cu_result record_time(cu_event *event)
{
    if (!emu_is_live(EMU_EVENT, event))
        return CU_INVALID_HANDLE;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
    return CU_SUCCESS;
}

cu_result emu_perform(const emu_command *command)
{
    switch (command->kind) {
    case EMU_LAUNCH: return run_kernel(command);
    case EMU_COPY: return emu_copy(command->to, command->from, command->size);
    case EMU_FILL: return emu_fill(command->to, command->byte, command->size);
    case EMU_RECORD: return record_time(command->event);
    }
    return CU_INVALID_VALUE;
}

/* Why the launch is refused, or NULL. */
static const char *find_obstacle(const cu_launch_config *c, const cu_function *function)
{
    if (c->grid[0] == 0 || c->grid[0] > INT32_MAX || c->grid[1] == 0 || c->grid[1] > MAX_GRID_Y)
        return "the grid is empty or too large";
    if (c->block[0] == 0 || c->block[0] > EMU_MAX_THREADS)
        return "the block is empty or too large";
    if (c->grid[2] != 1 || c->block[1] != 1 || c->block[2] != 1)
        return "only a grid's x and y, and a block's x, are emulated";
    if (c->shared_bytes > function->max_shared_bytes)
        return "it asks for more shared memory than cuFuncSetAttribute has allowed";
    if (function->parameter_count > EMU_MAX_PARAMETERS)
        return "it has too many parameters";
    return NULL;
}

static bool starts_early(const cu_launch_config *config)
{
    for (unsigned i = 0; i < config->attribute_count; i++)
        if (config->attributes[i].id == CU_LAUNCH_PROGRAMMATIC_SERIALIZATION)
            return config->attributes[i].value.flag;
    return false;
}

static cu_result submit_launch(const cu_launch_config *config, cu_function *function,
                               void **parameters)
{
    if (!emu_is_live(EMU_FUNCTION, function))
        return CU_INVALID_HANDLE;
    const char *obstacle = find_obstacle(config, function);
    if (obstacle) {
        fprintf(stderr, "emulated GPU: cannot launch kernel %s: %s\n", function->name, obstacle);
        return CU_INVALID_VALUE;
    }
    emu_command command = {.kind = EMU_LAUNCH, .function = function};
    command.launch = (emu_launch){
        .kernel = function->name,
        .code = &function->code,
        .grid = {config->grid[0], config->grid[1]},
        .threads = config->block[0],
        .shared_bytes = config->shared_bytes,
        .starts_early = starts_early(config),
    };
    for (int i = 0; i < function->parameter_count; i++)
        memcpy(&command.parameters[i], parameters[i], sizeof(uint64_t));
    cu_result result = emu_ensure_compiled(function);
    return result ? result : emu_submit(config->stream, &command);
}

cu_result cuLaunchKernelEx(const cu_launch_config *config, cu_function *function, void **parameters,
                           void **extra)
{
    return EMU_IN_CONTEXT(extra ? CU_INVALID_VALUE : submit_launch(config, function, parameters));
}

cu_result cuMemcpyAsync(cu_address to, cu_address from, size_t size, cu_stream *stream)
{
    emu_command command = {.kind = EMU_COPY, .to = to, .from = from, .size = size};
    return EMU_IN_CONTEXT(emu_submit(stream, &command));
}

cu_result cuMemsetD8Async(cu_address to, unsigned char byte, size_t size, cu_stream *stream)
{
    emu_command command = {.kind = EMU_FILL, .to = to, .size = size, .byte = byte};
    return EMU_IN_CONTEXT(emu_submit(stream, &command));
}

static cu_result create_event(cu_event **event)
{
    *event = emu_new_handle(EMU_EVENT, sizeof **event);
    return CU_SUCCESS;
}

cu_result cuEventCreate(cu_event **event, unsigned flags)
{
    return EMU_IN_CONTEXT(create_event(event));
}

cu_result cuEventDestroy_v2(cu_event *event)
{
    return EMU_IN_CONTEXT(emu_free_handle(EMU_EVENT, event));
}

cu_result cuEventRecordWithFlags(cu_event *event, cu_stream *stream, unsigned flags)
{
    emu_command command = {
        .kind = EMU_RECORD, .event = event, .is_external = flags & CU_EVENT_RECORD_EXTERNAL};
    return EMU_IN_CONTEXT(emu_submit(stream, &command));
}

static bool is_recorded(const cu_event *event)
{
    return emu_is_live(EMU_EVENT, event) && event->milliseconds > 0;
}

static cu_result measure(float *milliseconds, const cu_event *start, const cu_event *end)
{
    if (!is_recorded(start) || !is_recorded(end))
        return CU_INVALID_HANDLE;
    *milliseconds = (float)(end->milliseconds - start->milliseconds);
    return CU_SUCCESS;
}

cu_result cuEventElapsedTime(float *milliseconds, cu_event *start, cu_event *end)
{
    return EMU_IN_CONTEXT(measure(milliseconds, start, end));
}
