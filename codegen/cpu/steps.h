#ifndef QCC_CODEGEN_CPU_STEPS_H
#define QCC_CODEGEN_CPU_STEPS_H

#include "codegen/plan/planner.h"

/* Plans each group as a step for one of the CPU's drivers, and emits the functions that it calls.
 */
void cg_plan_cpu_steps(cg_planner *p, cg_builder *b);

#endif
