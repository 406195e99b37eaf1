/* From a fused group to a gpu_work, and the words that its kernels' arguments stand for. */
#ifndef QCC_CODEGEN_CUDA_DESCRIBE_H
#define QCC_CODEGEN_CUDA_DESCRIBE_H

#include "codegen/cuda/work.h"
#include "codegen/plan/planner.h"

typedef struct gpu_task {
    gpu_work work;
    IR_LIST(rt_word_rule) arguments;
    /* If the weights are not constant, the task that first computes their sums; else NULL. */
    struct gpu_task *weight_sums;
} gpu_task;

/* Describes a group's work. This may add buffers and checks to the plan. */
gpu_task gpu_describe(cg_planner *p, const cg_segment *segment, ir_arena *arena);
/* Writes a key that is equal for two pieces of work if their kernels would be equal. */
void gpu_work_key(const gpu_work *work, ir_text *key);

#endif
