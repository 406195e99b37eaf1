/* Which of a plan's tensors are read only in packed forms, so that their plain elements can go. */
#ifndef QCC_CODEGEN_PLAN_NEEDED_FORMS_H
#define QCC_CODEGEN_PLAN_NEEDED_FORMS_H

#include "ir/support/arena.h"
#include "runtime/plan.h"

/* Works out rt_program.needed_forms, for a plan that runs on a CPU. */
const unsigned *cg_needed_forms(ir_arena *arena, const rt_plan *plan);

#endif
