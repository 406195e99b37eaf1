#ifndef QCC_CODEGEN_CUDA_STEPS_H
#define QCC_CODEGEN_CUDA_STEPS_H

#include "codegen/plan/planner.h"

/* Plans each group as launches on a GPU, and emits their kernels. It leaves the plan's code unset.
 */
qcc_status gpu_plan_steps(cg_planner *p, cg_builder *b);

#endif
