/* The formula of one kernel, the memory that it reads and writes, and the order of its steps. It
 * covers all that is not a contraction's inner loop: elementwise maps, row reductions, epilogues
 * and attention's softmax. The CPU's and the GPU's generators both start from it. */
#ifndef QCC_CODEGEN_FORMULA_SCHEDULE_H
#define QCC_CODEGEN_FORMULA_SCHEDULE_H

#include "ir/formula.h"
#include "ir/view.h"

typedef enum cg_memory {
    CG_TENSOR, /* Its address is among the kernel's words, in the order of the accesses. */
    CG_SUMS,   /* The rest come from the contraction around the formula. */
    CG_WEIGHT_SUMS,
    CG_NEXT,
} cg_memory;

/* A read or a write. */
typedef struct cg_access {
    ir_term term; /* The IR_ELEMENT or IR_LOAD that reads, or the value that is written. */
    bool writes;
    cg_memory memory;
    const ir_value *value; /* For the planner. */
    ir_view view;          /* Over the domain; but for an IR_LOAD, the tensor's own. */
} cg_access;

/* How often a step's value changes. */
typedef enum cg_rate { CG_ONCE, CG_EACH_ROW, CG_EACH_COLUMN } cg_rate;

typedef struct cg_slot {
    bool live;
    cg_rate rate;
    bool differs_by_row;
    int pass;   /* How many passes over the row come before it. */
    int access; /* Of an IR_ELEMENT or IR_LOAD. */
    int axis;   /* Of an IR_COORDINATE. */
    int spill;  /* If it is kept for a later pass, the bytes for each column before it; else -1. */
    int check;  /* The number of an IR_CHECK, from 1. */
} cg_slot;

typedef struct cg_kernel {
    ir_formula formula;
    ir_shape domain;
    bool keeps_rows; /* Whether the last axis must stay as it is. */
    IR_LIST(cg_access) accesses;

    /* From cg_schedule. */
    cg_slot *slots; /* By step. */
    int passes, checks;
    bool reduces;
    int spill_size, cost;
} cg_kernel;

/* Whether the access's view has a stride for each axis of the domain. */
bool cg_follows_domain(const cg_kernel *k, const cg_access *access);
/* Merges the domain's axes as far as strides allow, leaving at least one, and decides in which loop
 * each step is computed. */
void cg_schedule(cg_kernel *k);
/* Whether pass number `pass` over a row gathers the reduction `term`. */
bool cg_is_reduced_in(const cg_kernel *k, ir_term term, int pass);
/* Whether that pass makes this write: for each column, or else once for the row. */
bool cg_is_written_in(const cg_kernel *k, const cg_access *access, int pass, bool each_column);
/* Text that is equal for kernels whose code would be. */
void cg_kernel_key(const cg_kernel *k, ir_text *key);

#endif
