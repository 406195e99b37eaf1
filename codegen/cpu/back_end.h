/* What steps.c, which fills in a step's arguments, shares with windows.c, which chooses how a
 * convolution or a pool is done. */
#ifndef QCC_CODEGEN_CPU_BACK_END_H
#define QCC_CODEGEN_CPU_BACK_END_H

#include "codegen/cpu/tiles/tiles.h"
#include "codegen/plan/planner.h"
#include "ir/ops/window.h"

enum { CG_WINOGRAD_SCHEMES = 2 };

/* The plan's table of schemes has the float ones, then the integer ones, then Winograd's, which
 * only some convolutions reach; and then one for each kind of window. */
typedef struct cg_cpu {
    cg_back_end base;
    cg_planner *p;
    cg_builder *b;
    cg_schemes floats, integers;
    bool may_use_winograd;
    ir_table windows; /* To the indices of their schemes. */
    ir_table kernels; /* By cg_kernel_key. */
} cg_cpu;

/* Gives a step the schemes for rows of its type, and emits what a product of this size may call. */
void cg_offer_row_schemes(cg_cpu *cpu, rt_step *step, ir_dim rows, ir_dim depth);

rt_window_operation cg_window_operation(const ir_node *n);
/* Sets the driver and the schemes of a step whose type and weights are known. */
void cg_choose_window_driver(cg_cpu *cpu, const ir_node *n, ir_dim depth, rt_step *step);

#endif
