/* Which of a plan's tensors are read only in packed forms, so that their plain elements can go. */
#ifndef QCC_CODEGEN_PLAN_NEEDED_FORMS_H
#define QCC_CODEGEN_PLAN_NEEDED_FORMS_H

#include "ir/arena.h"
#include "runtime/plan.h"

/* The `needed_forms` of an rt_program for a CPU. */
const unsigned *cg_needed_forms(ir_arena *arena, const rt_plan *plan);

#endif
