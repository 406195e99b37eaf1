/* Compiles a GPU kernel's LLVM IR into a host function that does the work of one thread. */
#ifndef TESTS_GPU_EMULATOR_COMPILE_H
#define TESTS_GPU_EMULATOR_COMPILE_H

#include "tests/gpu/emulator/instruction.h"

#include <llvm-c/LLJIT.h>

typedef struct {
    void (*entry)(const uint64_t *parameters);
    emu_instruction *instructions; /* a list, into which the machine code points */
    LLVMOrcLLJITRef jit;
} emu_code;

/* A failure is explained on stderr. */
bool emu_compile(const char *ir, const char *kernel, emu_code *code);
void emu_free_code(emu_code *code);

#endif
