/* A fused group as the GPU's generators see it, and how they offer kernels for it.
 *
 * Sizes are mostly unknown until a run, and the best tile depends on them. So a generator offers a
 * few kernels, best first, each with a condition; a run launches the first whose condition holds.
 * All give the same bits. */
#ifndef QCC_CODEGEN_CUDA_WORK_H
#define QCC_CODEGEN_CUDA_WORK_H

#include "codegen/cuda/kernel.h"
#include "codegen/formula/schedule.h"
#include "ir/ops/window.h"

/* A tensor that a kernel is given. Kernels are shared by all the steps whose work is equal but for
 * addresses, so this says how its address is aligned and not what it is. */
typedef struct gpu_operand {
    int argument; /* -1 if there is no such operand. */
    qcc_dtype dtype;
    ir_view view;     /* The strides and sizes, with an offset of 0. */
    int alignment;    /* The first element's alignment, in elements. */
    bool is_constant; /* Whether the tensor stays the same throughout a run. */
} gpu_operand;

/* A segment's formula and its operands. Each access but CG_SUMS and CG_NEXT is a CG_TENSOR. */
typedef struct gpu_segment {
    cg_kernel kernel;
    gpu_operand *operands; /* An operand for each access. */
    /* The arguments with the rt_device_fault, and with what to add to a check's number. */
    int fault_argument, check_argument;
} gpu_segment;

typedef struct gpu_work {
    gpu_segment segments[2]; /* Only attention has a second segment. */
    const ir_op *op;         /* The first contraction's op; NULL if there is none. */
    ir_shape result;         /* The shape of the first contraction's result. */
    gpu_operand left, right;
    /* An integer convolution's, unless it is 0; or those of 4-bit weights. */
    gpu_operand zero_point;
    gpu_operand scales; /* The scales of 4-bit weights. */
    gpu_operand values; /* The right operand of attention's second product. */
    bool has_window;
    ir_window window;
} gpu_work;

/* The number of terms in each sum of a product's first contraction. */
ir_dim gpu_depth_of(const gpu_work *work);

/* The kernels that have been offered for one gpu_work. */
typedef struct gpu_menu {
    ir_context *ctx;
    const gpu_level *level;
    const gpu_work *work;
    cg_builder *b;
    int siblings; /* How many steps with this work share each launch. */
    IR_LIST(struct gpu_offering) offerings;
    bool is_complete; /* Whether the last offering suits every run. */
} gpu_menu;

typedef struct gpu_offering {
    gpu_kernel kernel;
    const char *name, *algorithm;
    ir_dim suits; /* 1 in the runs that the kernel suits, else 0. */
} gpu_offering;

/* Starts the kernel, emits its body, and sets its `blocks`. */
typedef void (*gpu_emit_fn)(gpu_kernel *k, const gpu_work *work, const void *tile);
/* Offers a kernel for the runs in which `suits` is 1, or with NULL for all. Emits nothing if no run
 * could choose the kernel. */
void gpu_offer(gpu_menu *menu, ir_dim suits, gpu_emit_fn emit, const void *tile,
               const char *algorithm);
/* The blocks that this work needs, beside its siblings', to give each multiprocessor `each`
 * blocks. */
int gpu_blocks_to_fill(const gpu_menu *menu, double each);
/* 1 if size >= least, else 0. */
ir_dim gpu_at_least(ir_context *ctx, ir_dim size, int64_t least);
/* gpu_at_least for a condition that only speed depends on. It is always 1 if it holds when each
 * named size is 1, which saves making a kernel for empty inputs alone. */
ir_dim gpu_usually_at_least(ir_context *ctx, ir_dim size, int64_t least);

/* The generators, each of which offers the kernels for one kind of work. */
void gpu_offer_map(gpu_menu *menu);
void gpu_offer_rows(gpu_menu *menu);
void gpu_offer_window(gpu_menu *menu);
void gpu_offer_integer_product(gpu_menu *menu);
void gpu_offer_int4(gpu_menu *menu);
void gpu_offer_float_product(gpu_menu *menu);
void gpu_offer_attention(gpu_menu *menu);

#endif
