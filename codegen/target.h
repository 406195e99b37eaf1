/* The machine that the code is for. LLVM ends the process on a CPU name or an instruction that it
 * does not know, so names are looked up here first, and only a level's own features are ever asked
 * for. */
#ifndef QCC_CODEGEN_TARGET_H
#define QCC_CODEGEN_TARGET_H

#include "codegen/codegen.h"
#include "runtime/cpu.h"

#include <llvm-c/TargetMachine.h>

/* The best way that a CPU has to multiply bytes. */
typedef enum cg_products {
    CG_PORTABLE,
    CG_MADDUBS,
    CG_VNNI,
    CG_AMX,
    CG_NEON,
    CG_SDOT,
    CG_I8MM
} cg_products;

/* A *level* is a set of CPUs that get the same code. */
typedef struct cg_level {
    const char *architecture;
    rt_features features;
    const char *cpus; /* LLVM's names, separated by spaces; the first stands for the level. */
    cg_products products;
    int lanes; /* 32-bit elements in a vector register. */
    int registers;
} cg_level;

static inline bool cg_is_arm(const cg_level *level)
{
    return level->products >= CG_NEON;
}

static inline bool cg_has_vnni(const cg_level *level)
{
    return level->features & (RT_AVX_VNNI | RT_AVX512_VNNI);
}

typedef struct cg_target {
    const cg_level *level;       /* NULL for a GPU. */
    const struct gpu_level *gpu; /* NULL for a CPU. */
    const char *triple, *cpu;
    rt_features needs; /* All the CPU features that the code may use. */
    bool is_native;    /* Whether the target has this machine's architecture and system. */
    bool emulated;
    LLVMTargetMachineRef machine;
} cg_target;

/* Chooses the target that the options name. With `to_run`, fails unless this machine can execute
 * the code. */
qcc_status cg_open_target(ir_arena *arena, const cg_options *options, bool to_run, cg_target *out,
                          qcc_error *error);

/* Makes LLVM's target machine for `t->triple`, given LLVM's names for a CPU and its features. */
qcc_status cg_make_machine(ir_arena *arena, cg_target *t, const char *cpu, const char *features,
                           bool optimize, qcc_error *error);

/* Copies one of LLVM's messages into the arena, and frees it. */
const char *cg_take_message(ir_arena *arena, char *message);

#endif
