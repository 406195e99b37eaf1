/* Filling in the tables of a plan. */
#ifndef QCC_CODEGEN_PLAN_PLANNER_H
#define QCC_CODEGEN_PLAN_PLANNER_H

#include "codegen/emit.h"
#include "codegen/formula/schedule.h"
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
} cg_planner;

/* Starts a plan with the method's inputs and outputs. */
qcc_status cg_begin_plan(cg_planner *p, const ir_method *method, ir_arena *keep, ir_arena *scratch,
                         rt_plan *plan);
void cg_plan_guards(cg_planner *p, const ir_graph *graph);
/* Has every run check that `size` is at most `most`, and blame the node if not. */
void cg_limit_size(cg_planner *p, const ir_node *n, const char *subject, ir_dim size, int64_t most);
void cg_plan_buffers(cg_planner *p);
void cg_plan_extents(cg_planner *p);

rt_size cg_size(cg_planner *p, ir_dim dim);
/* A size that needs no dimension to stand for it. */
rt_size cg_combine_sizes(cg_planner *p, rt_size_op op, rt_size a, rt_size b);
/* These return the number of a new buffer. The second is for a constant that the IR lacks. */
int cg_add_buffer(cg_planner *p, rt_buffer_rule rule);
int cg_add_constant(cg_planner *p, rt_tensor *tensor);
/* The word for the address of a value's first element. */
rt_word_rule cg_address_of(cg_planner *p, const ir_value *value);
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
/* The same for an operand of a node inside the group. */
const ir_value *cg_operand(const cg_stage *stage, const ir_node *inner, int index);
/* The stage that follows in attention; its contraction is NULL if there is none. */
cg_stage cg_next_stage(const cg_stage *stage);
/* The stage's nodes as one scheduled formula. */
cg_kernel cg_compose(const cg_planner *p, const cg_stage *stage, ir_arena *arena);
/* Whom to blame for each of the kernel's checks; NULL if it has none. */
const rt_check *cg_list_checks(cg_planner *p, const cg_kernel *k);
rt_check cg_blame(cg_planner *p, const ir_node *n, const char *message);
/* Whether a contraction is a pool or a depthwise convolution. */
bool cg_keeps_channels(const ir_op *op);
/* The number of rows along all axes but the last. */
ir_dim cg_row_count(ir_context *ctx, const ir_shape *shape);

/* Adds a step for each group. A back end's function fills in those that are not routines, given
 * the group's first stage. */
typedef void (*cg_step_fn)(void *back_end, const cg_stage *stage, rt_step *step);
void cg_plan_steps(cg_planner *p, cg_step_fn plan_kernels, void *back_end);

#endif
