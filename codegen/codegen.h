/* From a lowered method to machine code and the plan that runs it. */
#ifndef QCC_CODEGEN_CODEGEN_H
#define QCC_CODEGEN_CODEGEN_H

#include "ir/module.h"
#include "runtime/program.h"

/* The most that a named size of the inputs may be. */
typedef struct cg_bound {
    const char *name;
    int64_t most;
} cg_bound;

typedef struct cg_options {
    const char *cpu, *triple; /* NULL for this machine's. */
    int optimize;
    /* For tests: uses the tiles and packing of `cpu` on this machine, with plain IR standing in for
     * any instruction that it lacks. */
    bool emulate;
    bool no_winograd;
    bool profile;    /* Whether the JIT's plan needs its table of workloads. */
    bool perf_map;   /* Whether to tell perf the names of the JIT's functions. */
    rt_cache *cache; /* A cache for the JIT's code and packed weights; may be NULL. */
    bool on_gpu;     /* Whether the kernels are for an NVIDIA GPU; `cpu` then names a GPU level. */
    int gpu_ordinal;
    int multiprocessors; /* For tests: chooses tiles as if the GPU had this many, unless 0. */
    int context;         /* The most tokens in a decoder's sequence; 0 for any other model. */
    bool private_state;  /* Whether each context has attributes of its own to write. */
    const cg_bound *bounds;
    int bound_count;
    int threads; /* How many threads LLVM may use for the JIT; 0 means 1. */
} cg_options;

/* A compiled method. Its plan, code and weights belong to one arena, and need nothing else. The
 * structure must not move. */
typedef struct cg_program {
    rt_program runnable; /* If the plan has steps for the host, the caller must add `hosts`. */
    const char *cpu;
    IR_LIST(const ir_node *) nodes; /* Each step's node, which lasts only as long as the method. */
} cg_program;

/* Whether the target CPU has VNNI. False if the options name no known CPU. */
bool cg_targets_vnni(const cg_options *options, ir_arena *arena);

/* Compiles and loads a method, which must have been through a lowering pipeline. */
qcc_status cg_compile(const ir_method *method, const cg_options *options, ir_arena *arena,
                      cg_program *out);

typedef enum cg_listing { CG_LLVM_IR, CG_ASSEMBLY } cg_listing;
qcc_status cg_list(const ir_method *method, const cg_options *options, cg_listing listing,
                   ir_text *out);

/* A plan with inputs and outputs but no steps, which is enough for rt_bind. Any method will do. */
qcc_status cg_plan_signature(const ir_method *method, const cg_options *options, ir_arena *arena,
                             cg_program *out);

#endif
