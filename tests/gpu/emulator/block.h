/* Runs a kernel's blocks, one at a time. Each thread is a fiber, which runs until it reaches a
 * collective instruction. Once all the lanes of its warp are there, the instruction is executed for
 * all of them. A warp goes on like that up to a barrier, and then the next warp has its turn. */
#ifndef TESTS_GPU_EMULATOR_BLOCK_H
#define TESTS_GPU_EMULATOR_BLOCK_H

#include "tests/gpu/emulator/compile.h"
#include "tests/gpu/emulator/fiber.h"
#include "tests/gpu/emulator/shared.h"

enum { EMU_LANES = 32, EMU_MAX_THREADS = 1024 };

typedef struct {
    const char *kernel;
    const emu_code *code;
    const uint64_t *parameters;
    unsigned grid[2], threads, shared_bytes;
    bool starts_early; /* It may overlap the kernel before it, up to its griddepcontrol.wait. */
} emu_launch;

typedef struct {
    emu_fiber fiber;
    int index;                          /* %tid.x */
    const emu_instruction *instruction; /* the one that it is executing, or waiting at */
    uint64_t *operands;                 /* of a collective instruction; NULL once it has returned */
    bool is_early;                      /* The kernel before this one may still be running. */
    emu_async_queue copies;             /* cp.async */
} emu_thread;

struct emu_warp {
    emu_thread lanes[EMU_LANES];
    int index;
    const emu_instruction *instruction; /* the collective one that its lanes have met at */
    bool at_barrier;
    emu_async_queue matrix_reads; /* wgmma */
};

/* The thread that is running. During a collective instruction, it is a lane of the warp. */
extern emu_thread *emu_current;
extern unsigned emu_block_index[2];

/* Returns false if the kernel broke a rule. */
bool emu_run_kernel(const emu_launch *launch);

/* Compiled kernels call this for each PTX instruction. */
void emu_execute(const emu_instruction *instruction, uint64_t *operands, uint64_t predicate);

/* Reports that the current thread broke a rule, and stops the kernel. */
__attribute__((format(printf, 1, 2))) _Noreturn void emu_violation(const char *format, ...);

#endif
