/* The formula of one kernel, the memory that it reads and writes, and the order of its terms. It
 * covers all that is not a contraction's inner loop: elementwise maps, row reductions, epilogues
 * and attention's softmax. The CPU's and the GPU's generators both start from it. */
#ifndef QCC_CODEGEN_FORMULA_SCHEDULE_H
#define QCC_CODEGEN_FORMULA_SCHEDULE_H

#include "ir/formula/formula.h"
#include "ir/view.h"

typedef enum cg_memory {
    CG_TENSOR, /* A tensor, whose address is among the kernel's words, in the order of accesses. */
    CG_SUMS,   /* The contraction's sums. This and the next two are fields of rt_block. */
    CG_WEIGHT_SUMS,
    CG_NEXT,
} cg_memory;

/* A read or a write. */
typedef struct cg_access {
    ir_term term; /* The IR_ELEMENT or IR_LOAD that reads, or the value that is written. */
    bool writes;
    cg_memory memory;
    const ir_value *value; /* The IR's value, from which the planner finds the address. */
    ir_view view;          /* Strides over the domain; but for an IR_LOAD, the tensor's own. */
} cg_access;

/* How often a term's value changes. */
typedef enum cg_rate { CG_ONCE, CG_EACH_ROW, CG_EACH_COLUMN } cg_rate;

typedef struct cg_term_schedule {
    bool live;
    cg_rate rate;
    bool differs_by_row;
    int pass;   /* How many passes over the row come before the term. */
    int access; /* For an IR_ELEMENT or IR_LOAD: the index of its access. */
    int axis;   /* For an IR_COORDINATE: its axis. */
    /* If the term is kept for a later pass, its byte offset in each column's spill; else -1. */
    int spill;
    int check; /* The number of an IR_CHECK, from 1. */
} cg_term_schedule;

typedef struct cg_kernel {
    ir_formula formula;
    ir_shape domain;
    bool keeps_rows; /* Whether the last axis must stay as it is. */
    IR_LIST(cg_access) accesses;

    /* cg_schedule sets the rest. */
    cg_term_schedule *schedule; /* When and how often each term is computed. */
    int passes, checks;
    bool reduces;
    int spill_size, cost;
} cg_kernel;

/* Whether the access's view has a stride for each axis of the domain. */
bool cg_follows_domain(const cg_kernel *k, const cg_access *access);
/* Merges the domain's axes as far as strides allow, leaving at least one, and decides in which loop
 * each term is computed. */
void cg_schedule(cg_kernel *k);
/* Whether pass number `pass` over a row gathers the reduction `term`. */
bool cg_is_reduced_in(const cg_kernel *k, ir_term term, int pass);
/* Whether pass number `pass` makes this write: for each column, or else once for the row. */
bool cg_is_written_in(const cg_kernel *k, const cg_access *access, int pass, bool each_column);
/* Writes a key that is equal for two kernels if their code would be equal. */
void cg_kernel_key(const cg_kernel *k, ir_text *key);

#endif
