/* What the planners of the CPU's steps share. maps.c takes elementwise work and copies; layers.c
 * takes linear layers, convolutions and pools, for which windows.c chooses a driver; stacks.c takes
 * matmuls and attention. */
#ifndef QCC_CODEGEN_CPU_BACK_END_H
#define QCC_CODEGEN_CPU_BACK_END_H

#include "codegen/cpu/tiles/tiles.h"
#include "codegen/plan/planner.h"
#include "ir/ops/window.h"

#include <stddef.h>

enum { CG_WINOGRAD_SCHEMES = 2 };

/* The CPU's back end. The plan's table of schemes has the float ones, then the integer ones, then
 * Winograd's, which only some convolutions reach; and then any others, as steps first need them. */
typedef struct cg_cpu {
    cg_back_end base;
    cg_planner *p;
    cg_builder *b;
    cg_schemes floats, integers;
    struct {
        cg_schemes schemes;
        rt_items planned; /* Their place in the plan; empty until a step needs them. */
    } int4[2];            /* The 4-bit schemes: without zero points, and with them. */
    rt_items hadamard;    /* The Hadamard scheme in the plan; empty until a step needs it. */
    bool may_use_winograd;
    ir_table windows;         /* From a kind of window tile to the index of its scheme. */
    ir_table kernels;         /* From cg_kernel_key to the emitted kernel. */
    ir_table attention_tiles; /* From the name of an attention tile to its function. */
    rt_items attention_schemes;
} cg_cpu;

/* Emits the segment's kernel unless an equal one exists, and adds a call of it to the step. Returns
 * the kernel's domain. */
ir_shape cg_plan_call(cg_cpu *cpu, const cg_segment *segment, rt_step *step);
/* Adds words for a structure of `size` bytes, all 0, and returns them. */
rt_word_rule *cg_begin_args(cg_planner *p, rt_step *step, size_t size);
/* Among the words of a structure, the first of one of its fields. */
#define CG_ARG(words, type, name) (&(words)[offsetof(type, name) / sizeof(rt_word)])
void cg_set_sizes(cg_planner *p, rt_word_rule *words, const ir_dim *dims, int count);

/* Each fills in the step for one kind of group. */
void cg_plan_map(cg_cpu *cpu, const cg_segment *segment, rt_step *step);
void cg_plan_linear(cg_cpu *cpu, const cg_segment *segment, rt_step *step);
void cg_plan_int4(cg_cpu *cpu, const cg_segment *segment, rt_step *step);
void cg_plan_hadamard(cg_cpu *cpu, const cg_segment *segment, rt_step *step);
void cg_plan_window(cg_cpu *cpu, const cg_segment *segment, rt_step *step);
void cg_plan_matmul(cg_cpu *cpu, const cg_segment *segment, rt_step *step);
void cg_plan_attention(cg_cpu *cpu, const cg_segment *segment, rt_step *step);

/* Gives a step the schemes for rows of its type, and emits what a product of this size may call. */
void cg_offer_row_schemes(cg_cpu *cpu, rt_step *step, ir_dim rows, ir_dim depth);

rt_window_operation cg_window_operation(const ir_node *n);
/* Whether a convolution reads a planar input, because the pass `read-planes` has put the input's
 * permute into its group. */
bool cg_reads_planes(const ir_node *n);
/* Sets the driver and the schemes of a step whose type and weights are known. */
void cg_choose_window_driver(cg_cpu *cpu, const ir_node *n, ir_dim depth, rt_step *step);

#endif
