/* A stand-in for the CUDA driver, libcuda.so.1, that runs kernels on the CPU and checks what they
 * do. A test links this library or loads it ahead of qcc, whose dlopen then finds it.
 *
 *   embed.c              appends a module's LLVM IR to its PTX, as comments
 *   modules.c            finds the kernels in those comments
 *   compile.c, lower.c   compile a kernel for the host; each PTX instruction becomes a call
 *   instruction.c        parses an instruction, and finds the function that emulates it
 *   block.c              runs a block's threads, as fibers
 *   shared.c, memory.c   check each access to shared and to global memory
 *   streams.c            launches, copies, events and graphs; all work is done as it is submitted
 *
 * A kernel that breaks a rule is stopped, and one line on stderr says why. The kernels after it are
 * skipped until the next cuStreamSynchronize, which returns CU_ILLEGAL_ADDRESS.
 *
 * Two environment variables describe the GPU, and may change between calls:
 *   QCC_EMULATED_GPU     its compute capability, such as 86, or "none"; 90 by default
 *   QCC_EMULATED_MEMORY  its memory in bytes; 16 GiB by default
 *
 * If QCC_EMULATED_PTXAS names NVIDIA's assembler, a module loads only if that accepts its PTX. */
#ifndef TESTS_GPU_EMULATOR_EMULATOR_H
#define TESTS_GPU_EMULATOR_EMULATOR_H

#include <stdint.h>

typedef struct {
    int64_t kernel_launches; /* including those that graphs make */
    int64_t graph_launches;
    int64_t bytes_copied;     /* in any direction */
    int64_t bytes_to_device;  /* copied from the host */
    int64_t live_allocations; /* of device memory */
    int64_t live_handles;     /* contexts, modules, streams, events, graphs and pinned buffers */
} emu_counters;

#pragma GCC visibility push(default)

emu_counters emu_read_counters(void);

/* Makes the next kernel fail as if it had broken a rule. */
void emu_fault_next_kernel(void);

#pragma GCC visibility pop

#endif
