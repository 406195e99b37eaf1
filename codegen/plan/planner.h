/* Filling in the tables of a plan. */
#ifndef QCC_CODEGEN_PLAN_PLANNER_H
#define QCC_CODEGEN_PLAN_PLANNER_H

#include "codegen/kernel/kernel.h"
#include "codegen/tiles/tiles.h"
#include "ir/placement.h"

typedef struct cg_planner {
    ir_context *ctx;
    const ir_method *method;
    rt_plan *plan;
    ir_arena *keep, *scratch; /* For what the plan points to, and for all else. */
    ir_table sizes, guards, slots;
    bool overflows; /* Whether some size was too large to express. */

    const ir_place *places; /* By value. */
    int *buffers;           /* By root. */

    cg_builder *b;
    cg_schemes float_schemes, integer_schemes;
    bool may_use_winograd, has_winograd;
    ir_table windows;   /* To the names of their functions. */
    ir_table functions; /* By cg_kernel_key. */
} cg_planner;

qcc_status cg_open_builder(ir_arena *arena, const cg_options *options, bool to_run,
                           cg_builder **out, qcc_error *error);
/* Makes the method's plan in `keep`, and adds its functions to the builder. */
qcc_status cg_plan_method(cg_builder *b, const ir_method *method, const cg_options *options,
                          ir_arena *keep, rt_plan *plan);

/* Starts a plan with the method's inputs and outputs. */
qcc_status cg_begin_plan(cg_planner *p, const ir_method *method, ir_arena *keep, ir_arena *scratch,
                         rt_plan *plan);
void cg_plan_guards(cg_planner *p, const ir_graph *graph);
void cg_plan_buffers(cg_planner *p);
/* Emits each group's kernels, and adds the step that calls them. */
void cg_plan_steps(cg_planner *p);
void cg_plan_extents(cg_planner *p);

rt_size cg_size(cg_planner *p, ir_dim dim);
/* A size that needs no dimension to stand for it. */
rt_size cg_combine_sizes(cg_planner *p, rt_size_op op, rt_size a, rt_size b);
/* These append a word. */
void cg_pass_size(cg_planner *p, ir_dim dim);
void cg_pass_number(cg_planner *p, int64_t number);
void cg_pass_address(cg_planner *p, const ir_value *value);

/* The nodes of a group from one contraction, or the start, up to the next or the end. */
typedef struct cg_stage {
    const ir_node *group;
    const ir_node *begin;
    const ir_node *contraction; /* NULL in a group that has none. */
    const ir_node *end;
} cg_stage;

/* The value outside a group for one of its parameters. */
const ir_value *cg_outer_value(const ir_node *group, const ir_value *param);
/* Emits the stage's kernel unless an equal one exists, and appends its words. The function is
 * exported to `call->kernel`, which must not move. Returns the kernel's domain. */
ir_shape cg_plan_call(cg_planner *p, const cg_stage *stage, const char *name, rt_call *call);
rt_check cg_blame(cg_planner *p, const ir_node *n, const char *message);

#endif
