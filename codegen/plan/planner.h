/* Filling in the tables of a plan. */
#ifndef QCC_CODEGEN_PLAN_PLANNER_H
#define QCC_CODEGEN_PLAN_PLANNER_H

#include "codegen/emit.h"
#include "codegen/formula/schedule.h"
#include "ir/placement.h"

/* A size or guard that is worked out in a region holds only until the planner leaves the region. */
typedef struct cg_lifetime {
    bool has_ended;
} cg_lifetime;

/* The graph that is being planned: the method's, or a region. */
typedef struct cg_frame {
    const ir_place *places; /* Where each value lies, by its id. */
    int *buffers; /* The buffer of each root value, by its id; RT_NONE until it has one. */
    cg_lifetime *lifetime;
    ir_table waiting; /* From a symbol that is not bound yet, to the guards that need it. */
} cg_frame;

typedef struct cg_planner {
    ir_context *ctx;
    const ir_method *method;
    const cg_options *options;
    cg_program *program;
    rt_plan *plan; /* The program's plan. */
    /* `keep` lasts as long as the program, and `scratch` while planning. */
    ir_arena *keep, *scratch;
    ir_table texts, sizes, guards, slot_numbers;
    IR_LIST(rt_slot *) slots;
    int host_count;
    bool overflows; /* Whether some size was too large to express. */

    cg_frame frame;
    ir_table shared_scratch; /* The open block's buffers, by the numbers that `plan-memory` gave. */
} cg_planner;

/* ---- planner.c ---- */

/* Starts a plan with the method's inputs and outputs, and opens its first block. */
qcc_status cg_begin_plan(cg_planner *p, const ir_method *method, const cg_options *options,
                         ir_arena *keep, ir_arena *scratch, cg_program *program);
/* Adds text to the plan, and returns its offset; 0 for NULL. */
rt_text cg_text(cg_planner *p, const char *text);
rt_check cg_blame(cg_planner *p, const ir_node *n, const char *message);
/* Adds a cg_blame to the plan's checks, and returns its index. */
int cg_add_check(cg_planner *p, const ir_node *n, const char *message);

/* Whatever is added to the plan's tables belongs to its last block. Both functions return that
 * block's index. */
int cg_open_block(cg_planner *p);
int cg_close_block(cg_planner *p, rt_exit exit, int subject);
/* Adds to the last block the sizes of the outputs that the first block could not know. */
void cg_plan_late_outputs(cg_planner *p);

/* ---- sizes.c ---- */

rt_size cg_size(cg_planner *p, ir_dim dim);
rt_size cg_fixed_size(cg_planner *p, int64_t number);
/* Adds the size `a op b`, for which the IR has no dimension. */
rt_size cg_combine_sizes(cg_planner *p, rt_size_op op, rt_size a, rt_size b);
/* Gives a symbol its size: an axis of an input, or with RT_NONE a variable. */
void cg_define_symbol(cg_planner *p, ir_dim symbol, int input, int axis);
/* Whether all the dimension's symbols have been defined. */
bool cg_is_known(const cg_planner *p, ir_dim dim);

/* Guards are checked as early as their sizes are known: when a graph starts, or else after the node
 * that binds the last of their symbols. */
void cg_plan_guards(cg_planner *p, const ir_graph *graph);
void cg_plan_guards_after(cg_planner *p, const ir_node *binder);
/* Has every run check that `size` is at most `most`, and blame the node if not. */
void cg_limit_size(cg_planner *p, const ir_node *n, const char *subject, ir_dim size, int64_t most);

/* ---- buffers.c ---- */

/* Plans the buffers of the method's inputs, outputs and stores. */
void cg_plan_outer_buffers(cg_planner *p);
/* Plans the buffers of a node's results. The node has no regions. */
void cg_plan_buffers(cg_planner *p, const ir_node *n);
/* Each returns the number of a new buffer. cg_add_constant is for a tensor that the IR lacks. */
int cg_add_buffer(cg_planner *p, rt_buffer_rule rule);
int cg_add_constant(cg_planner *p, rt_tensor *tensor);
/* Adds a buffer for one part of a packed weight that a slot holds. */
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
/* Adds a word to the plan, and returns its index. */
int cg_add_word(cg_planner *p, rt_word_rule rule);

/* ---- segments.c and compose.c ---- */

/* A *segment* of a fused group: its nodes from the start or from one contraction, up to the next
 * contraction or the end. Each segment becomes one formula. */
typedef struct cg_segment {
    const ir_node *group;
    const ir_node *begin;
    const ir_node *contraction; /* NULL in a group that has none. */
    const ir_node *end;
} cg_segment;

/* The value outside a group for one of its parameters. */
const ir_value *cg_outer_value(const ir_node *group, const ir_value *param);
/* The value outside the group for an operand of a node inside it. */
const ir_value *cg_operand(const cg_segment *segment, const ir_node *inner, int index);
cg_segment cg_first_segment(const ir_node *group);
/* The second segment of float attention. Its contraction is NULL in any other group. */
cg_segment cg_next_segment(const cg_segment *segment);
/* The segment's nodes as one scheduled formula. */
cg_kernel cg_compose(const cg_planner *p, const cg_segment *segment, ir_arena *arena);
/* Adds the kernel's checks to the plan, and returns the index of the first. */
int cg_add_checks(cg_planner *p, const cg_kernel *k);
/* Whether a contraction is a pool or a depthwise convolution. */
bool cg_keeps_channels(const ir_op *op);
/* The product of all axes but the last. */
ir_dim cg_row_count(ir_context *ctx, const ir_shape *shape);

/* ---- routines.c ---- */

void cg_plan_routine(cg_planner *p, const cg_segment *segment, rt_step *step);
void cg_plan_host_call(cg_planner *p, const ir_node *n, rt_step *step);

/* ---- steps.c and workloads.c ---- */

typedef struct cg_back_end {
    /* Fills in the step of a group that is no routine, given its first segment. */
    void (*plan_step)(struct cg_back_end *self, const cg_segment *segment, rt_step *step);
    /* Is called when a block has all its steps. May be NULL. */
    void (*end_steps)(struct cg_back_end *self);
} cg_back_end;

/* Plans the step for a fused group, or for a node that the host runs. */
void cg_plan_step(cg_planner *p, const ir_node *n, cg_back_end *back_end);
rt_workload cg_workload_of(cg_planner *p, const ir_node *group);

/* ---- blocks.c ---- */

/* Plans all the method's nodes, and closes the last block. */
void cg_plan_blocks(cg_planner *p, cg_back_end *back_end);

#endif
