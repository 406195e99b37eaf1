/* Loaded modules and their kernels. A kernel is compiled when it is first launched. */
#ifndef TESTS_GPU_EMULATOR_MODULES_H
#define TESTS_GPU_EMULATOR_MODULES_H

#include "tests/gpu/emulator/compile.h"
#include "tests/gpu/emulator/driver.h"

struct cu_function {
    cu_function *next; /* in its module, in the order of the IR */
    const cu_module *module;
    char *name;
    const char *definition, *definition_end; /* within the module's IR */
    int parameter_count;
    unsigned max_shared_bytes;
    emu_code code;
};

cu_result emu_ensure_compiled(cu_function *function);

#endif
