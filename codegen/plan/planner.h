/* Filling in the tables of a plan. */
#ifndef QCC_CODEGEN_PLAN_PLANNER_H
#define QCC_CODEGEN_PLAN_PLANNER_H

#include "codegen/emit.h"
#include "codegen/formula/schedule.h"
#include "ir/placement.h"

/* What is worked out in a region holds only until the planner leaves it. */
typedef struct cg_lifetime {
    bool has_ended;
} cg_lifetime;

/* The graph that is being planned: the method's, or a region. */
typedef struct cg_frame {
    const ir_place *places; /* By value. */
    int *buffers;           /* By root; RT_NONE until it has one. */
    cg_lifetime *lifetime;
    ir_table waiting; /* From a symbol that is not bound yet, to the guards that need it. */
} cg_frame;

typedef struct cg_planner {
    ir_context *ctx;
    const ir_method *method;
    const cg_options *options;
    cg_program *program;
    rt_plan *plan;            /* The program's. */
    ir_arena *keep, *scratch; /* For the program, and for all else. */
    ir_table texts, sizes, guards, slot_numbers;
    IR_LIST(rt_slot *) slots;
    int host_count;
    bool overflows; /* Whether some size was too large to express. */

    cg_frame frame;
    ir_table shared_scratch; /* Of the open block, by the numbers that `plan-memory` gave. */
} cg_planner;

/* ---- planner.c ---- */

/* Starts a plan with the method's inputs and outputs, and opens its first block. */
qcc_status cg_begin_plan(cg_planner *p, const ir_method *method, const cg_options *options,
                         ir_arena *keep, ir_arena *scratch, cg_program *program);
/* 0 for NULL. */
rt_text cg_text(cg_planner *p, const char *text);
rt_check cg_blame(cg_planner *p, const ir_node *n, const char *message);
/* The same, as an index into the plan's checks. */
int cg_add_check(cg_planner *p, const ir_node *n, const char *message);

/* All that is added to the plan's tables belongs to its last block. These return that one's index.
 */
int cg_open_block(cg_planner *p);
int cg_close_block(cg_planner *p, rt_exit exit, int subject);
/* In the last block, adds the sizes of the outputs that the first could not know. */
void cg_plan_late_outputs(cg_planner *p);

/* ---- sizes.c ---- */

rt_size cg_size(cg_planner *p, ir_dim dim);
rt_size cg_fixed_size(cg_planner *p, int64_t number);
/* A size that needs no dimension to stand for it. */
rt_size cg_combine_sizes(cg_planner *p, rt_size_op op, rt_size a, rt_size b);
/* Gives a symbol its size: an axis of an input, or with RT_NONE a variable. */
void cg_define_symbol(cg_planner *p, ir_dim symbol, int input, int axis);
/* Whether all its symbols have been defined. */
bool cg_is_known(const cg_planner *p, ir_dim dim);

/* Guards are checked as early as their sizes are known: when a graph starts, or else after the node
 * that binds the last of their symbols. */
void cg_plan_guards(cg_planner *p, const ir_graph *graph);
void cg_plan_guards_after(cg_planner *p, const ir_node *binder);
/* Has every run check that `size` is at most `most`, and blame the node if not. */
void cg_limit_size(cg_planner *p, const ir_node *n, const char *subject, ir_dim size, int64_t most);

/* ---- buffers.c ---- */

/* For the method's inputs and outputs, and what it stores. */
void cg_plan_outer_buffers(cg_planner *p);
/* For the node's results, unless it has regions. */
void cg_plan_buffers(cg_planner *p, const ir_node *n);
/* These return the number of a new buffer. The second is for a constant that the IR lacks. */
int cg_add_buffer(cg_planner *p, rt_buffer_rule rule);
int cg_add_constant(cg_planner *p, rt_tensor *tensor);
/* For one part of a packed weight that a slot holds. */
int cg_add_part(cg_planner *p, const ir_value *packed, rt_part part);

static inline const ir_place *cg_place_of(const cg_planner *p, const ir_value *value)
{
    return &p->frame.places[value->id];
}

static inline int cg_buffer_of(const cg_planner *p, const ir_value *value)
{
    return p->frame.buffers[cg_place_of(p, value)->root->id];
}

/* The words for a size, and for the address of a value's first element. */
rt_word_rule cg_size_word(cg_planner *p, ir_dim dim);
rt_word_rule cg_address_of(cg_planner *p, const ir_value *value);
/* Returns its index. */
int cg_add_word(cg_planner *p, rt_word_rule rule);

/* ---- steps.c and compose.c ---- */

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
/* Adds the kernel's checks to the plan, and returns the index of the first. */
int cg_add_checks(cg_planner *p, const cg_kernel *k);
/* Whether a contraction is a pool or a depthwise convolution. */
bool cg_keeps_channels(const ir_op *op);
/* The number of rows along all axes but the last. */
ir_dim cg_row_count(ir_context *ctx, const ir_shape *shape);

typedef struct cg_back_end {
    /* Fills in the step of a group that is no routine, given its first stage. */
    void (*plan_step)(struct cg_back_end *self, const cg_stage *stage, rt_step *step);
    /* Hears that the block will have no more steps. May be NULL. */
    void (*end_steps)(struct cg_back_end *self);
} cg_back_end;

/* For a fused group, or a node of the host's. */
void cg_plan_step(cg_planner *p, const ir_node *n, cg_back_end *back_end);
rt_extent cg_extent_of(cg_planner *p, const ir_node *group);

/* ---- blocks.c ---- */

/* Plans all the method's nodes, and closes the last block. */
void cg_plan_blocks(cg_planner *p, cg_back_end *back_end);

#endif
