#include "tests/gpu/emulator/modules.h"

#include "tests/gpu/emulator/device.h"
#include "tests/gpu/emulator/embed.h"
#include "tests/gpu/emulator/handles.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL_START "define ptx_kernel void @"
#define KERNEL_END "\n}\n"
#define TARGET_START ".target sm_"

enum { DEFAULT_SHARED_LIMIT = 48 * 1024 };

struct cu_module {
    char *ir;
    cu_function *functions;
};

static int count_parameters(const char *list)
{
    int count = *list != ')';
    for (; *list != ')'; list++)
        count += *list == ',';
    return count;
}

static cu_function *new_function(const cu_module *module, const char *definition)
{
    const char *name = definition + strlen(KERNEL_START);
    size_t length = strcspn(name, "(");
    cu_function *f = emu_new_handle(EMU_FUNCTION, sizeof *f);
    f->module = module;
    f->name = emu_must(strndup(name, length));
    f->definition = definition;
    f->definition_end = strstr(definition, KERNEL_END) + strlen(KERNEL_END);
    f->parameter_count = count_parameters(name + length + 1);
    f->max_shared_bytes = DEFAULT_SHARED_LIMIT;
    return f;
}

static void find_kernels(cu_module *module)
{
    cu_function **link = &module->functions;
    for (const char *at = module->ir; (at = strstr(at, KERNEL_START)); link = &(*link)->next) {
        *link = new_function(module, at);
        at = (*link)->definition_end;
    }
}

/* The module's IR, with its other kernels cut down to declarations. */
static char *isolate(const cu_function *kernel)
{
    char *ir;
    size_t size;
    FILE *out = emu_must(open_memstream(&ir, &size));
    const char *rest = kernel->module->ir;
    for (const cu_function *f = kernel->module->functions; f; f = f->next) {
        if (f == kernel)
            continue;
        fwrite(rest, 1, f->definition - rest, out);
        fprintf(out, "declare void @%s()\n", f->name);
        rest = f->definition_end;
    }
    fputs(rest, out);
    fclose(out);
    return ir;
}

cu_result emu_ensure_compiled(cu_function *function)
{
    if (function->code.entry)
        return CU_SUCCESS;
    char *ir = isolate(function);
    bool compiled = emu_compile(ir, function->name, &function->code);
    free(ir);
    return compiled ? CU_SUCCESS : CU_INVALID_PTX;
}

/* PTX runs on its target and on later GPUs, unless the target has the suffix "a". */
static bool suits_gpu(const char *ptx)
{
    const char *target = strstr(ptx, TARGET_START);
    if (!target)
        return false;
    char *suffix;
    long level = strtol(target + strlen(TARGET_START), &suffix, 10);
    return *suffix == 'a' ? level == emu_capability() : level <= emu_capability();
}

static bool assembles(const char *ptx)
{
    const char *ptxas = getenv("QCC_EMULATED_PTXAS");
    if (!ptxas)
        return true;
    const char *level = strstr(ptx, TARGET_START) + strlen(TARGET_START);
    char *command;
    if (asprintf(&command, "%s --warning-as-error --gpu-name=sm_%.*s -o /dev/null -", ptxas,
                 (int)strcspn(level, ",\n"), level) < 0)
        return false;
    FILE *input = emu_must(popen(command, "w"));
    free(command);
    fputs(ptx, input);
    return pclose(input) == 0;
}

typedef struct {
    char *text;
    size_t capacity;
} error_log;

static cu_result refuse(error_log log, const char *reason)
{
    if (log.text)
        snprintf(log.text, log.capacity, "%s", reason);
    else
        fprintf(stderr, "emulated GPU: %s\n", reason);
    return CU_INVALID_PTX;
}

static cu_result load(cu_module **module, const char *ptx, error_log log)
{
    if (!suits_gpu(ptx))
        return refuse(log, "the .target of the PTX does not run on this GPU");
    if (!assembles(ptx))
        return refuse(log, "ptxas refuses the PTX");
    char *ir = emu_extract_ir(ptx);
    if (!ir)
        return refuse(log, "the PTX carries no LLVM IR: load the emulator ahead of LLVM, in the "
                           "process that compiles");
    *module = emu_new_handle(EMU_MODULE, sizeof **module);
    (*module)->ir = ir;
    find_kernels(*module);
    return CU_SUCCESS;
}

cu_result cuModuleLoadDataEx(cu_module **module, const void *ptx, unsigned option_count,
                             const int *options, void **values)
{
    error_log log = {0};
    for (unsigned i = 0; i < option_count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG)
            log.text = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_SIZE)
            log.capacity = (unsigned)(uintptr_t)values[i];
    }
    return EMU_IN_CONTEXT(load(module, ptx, log));
}

static cu_result unload(cu_module *module)
{
    if (!emu_is_live(EMU_MODULE, module))
        return CU_INVALID_HANDLE;
    for (cu_function *f = module->functions, *next; f; f = next) {
        next = f->next;
        emu_free_code(&f->code);
        free(f->name);
        emu_free_handle(EMU_FUNCTION, f);
    }
    free(module->ir);
    return emu_free_handle(EMU_MODULE, module);
}

cu_result cuModuleUnload(cu_module *module)
{
    return EMU_IN_CONTEXT(unload(module));
}

static cu_result get_function(cu_function **function, const cu_module *module, const char *name)
{
    if (!emu_is_live(EMU_MODULE, module))
        return CU_INVALID_HANDLE;
    for (*function = module->functions; *function; *function = (*function)->next)
        if (strcmp((*function)->name, name) == 0)
            return CU_SUCCESS;
    return CU_NOT_FOUND;
}

cu_result cuModuleGetFunction(cu_function **function, cu_module *module, const char *name)
{
    return EMU_IN_CONTEXT(get_function(function, module, name));
}

static cu_result set_attribute(cu_function *function, int attribute, int value)
{
    if (!emu_is_live(EMU_FUNCTION, function))
        return CU_INVALID_HANDLE;
    if (attribute == CU_FUNCTION_SHARED_CARVEOUT)
        return CU_SUCCESS;
    if (attribute != CU_FUNCTION_MAX_SHARED_BYTES || value < 0 || value > emu_shared_limit())
        return CU_INVALID_VALUE;
    function->max_shared_bytes = value;
    return CU_SUCCESS;
}

cu_result cuFuncSetAttribute(cu_function *function, int attribute, int value)
{
    return EMU_IN_CONTEXT(set_attribute(function, attribute, value));
}
